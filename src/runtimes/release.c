#include "runtimes/release.h"

#include <string.h>

#include "util/download.h"

const char *im_release_platform(const struct im_runtime_package *package, const char *platform) {
    for (const struct im_runtime_archive *archive = package->archives; archive && archive->platform;
         archive++)
        if (strcmp(archive->platform, platform) == 0)
            return archive->name;
    return NULL;
}

/* A numbered release, such as 1.0.0, holds no archives, but names the build that does. */
static char *find_build(const char *base, const char *release, const char *folder,
                        struct im_error *err) {
    g_autofree char *url = release
                               ? g_strdup_printf("%s/download/v%s/nightly-tag.txt", base, release)
                               : g_strdup_printf("%s/latest/download/nightly-tag.txt", base);
    g_autofree char *tag = im_download_text(url, folder, err);
    g_autofree char *shown = im_download_shown_url(url);

    if (tag && g_regex_match_simple("^b[0-9]{1,9}$", g_strstrip(tag), 0, 0))
        return g_strdup(tag + 1);
    if (tag)
        im_error_set(err, IM_ERR_FILE, "%s names no build", shown);
    return NULL;
}

/* Until the end of 2025 they were zip files. The error is that of today's kind. */
static char *download_build(const char *base, const char *build, const char *platform,
                            const char *folder, struct im_error *err) {
    static const char *const suffixes[] = {".tar.gz", ".zip"};

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *name = g_strdup_printf("llama-b%s-bin-%s%s", build, platform, suffixes[i]);
        g_autofree char *url = g_strdup_printf("%s/download/b%s/%s", base, build, name);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct im_error failure = {0};

        if (im_download(url, path, &failure))
            return g_steal_pointer(&path);
        if (i == 0 || failure.kind == IM_ERR_INTERRUPTED)
            *err = failure;
        if (err->kind == IM_ERR_INTERRUPTED)
            break;
    }
    return NULL;
}

char *im_release_download(const struct im_runtime_spec *spec, const char *platform,
                          const char *folder, char **version, struct im_error *err) {
    const char *mirror = g_getenv("INFERMETER_LLAMACPP_URL");
    g_autofree char *base = g_strdup(mirror && *mirror ? mirror : spec->package->repository);
    const char *wanted = im_version_untagged(spec->version);
    bool is_build = wanted && !strchr(wanted, '.');

    if (g_str_has_suffix(base, "/"))
        base[strlen(base) - 1] = '\0';
    g_autofree char *build = is_build ? g_strdup(wanted) : find_build(base, wanted, folder, err);
    char *path = build ? download_build(base, build, im_release_platform(spec->package, platform),
                                        folder, err)
                       : NULL;
    g_autofree char *numbered = wanted && !is_build ? g_strconcat("+", wanted, NULL) : g_strdup("");

    if (path)
        *version = g_strconcat(build, numbered, spec->package->variant, NULL);
    else if (err->kind != IM_ERR_INTERRUPTED)
        im_advise(err, "Check the version, set INFERMETER_LLAMACPP_URL to a mirror, or fetch the "
                       "archive elsewhere and run: infermeter runtimes add FILE.tar.gz");
    return path;
}
