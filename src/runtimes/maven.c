#include "runtimes/maven.h"

#include <string.h>

#include "runtimes/kinds.h"
#include "util/download.h"
#include "util/file.h"

enum { VERSIONS_SHOWN = 12 };

static void take_version(GMarkupParseContext *context, const char *text, gsize length,
                         gpointer versions, GError **error) {
    g_autofree char *version = g_strstrip(g_strndup(text, length));
    const GSList *open = g_markup_parse_context_get_element_stack(context);

    (void)error;
    if (open && open->next && strcmp(open->next->data, "versions") == 0 &&
        im_version_valid(version))
        g_ptr_array_add(versions, g_steal_pointer(&version));
}

static gint newest_first(gconstpointer a, gconstpointer b) {
    return im_version_order(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_versions(const char *base, const char *folder, struct im_error *err) {
    static const GMarkupParser parser = {.text = take_version};
    g_autofree char *url = g_strconcat(base, "/maven-metadata.xml", NULL);
    g_autofree char *text = im_download_text(url, folder, err);
    g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMarkupParseContext) xml = g_markup_parse_context_new(&parser, 0, versions, NULL);
    g_autofree char *shown = im_download_shown_url(url);

    if (!text)
        return NULL;
    if (!g_markup_parse_context_parse(xml, text, -1, NULL) ||
        !g_markup_parse_context_end_parse(xml, NULL) || versions->len == 0) {
        im_fail(err, IM_ERR_FILE, "%s is no list of versions", shown);
        return NULL;
    }
    g_ptr_array_sort(versions, newest_first);
    return g_steal_pointer(&versions);
}

/* A preview, such as 1.26.0-rc.1, is taken only by its whole name. */
static const char *choose(const GPtrArray *versions, const char *coordinates, const char *wanted,
                          struct im_error *err) {
    g_autoptr(GString) offered = g_string_new(NULL);

    for (guint i = 0; i < versions->len; i++) {
        const char *version = versions->pdata[i];
        bool release = !version[strspn(version, "0123456789.")];

        if (release ? im_version_matches(version, wanted) : g_strcmp0(version, wanted) == 0)
            return version;
        if (i < VERSIONS_SHOWN)
            g_string_append_printf(offered, "%s%s", i ? ", " : "", version);
    }
    im_fail(err, IM_ERR_RUNTIME, "%s has no release%s%s\nAmong its versions: %s", coordinates,
            wanted ? " " : "", wanted ? wanted : "", offered->str);
    return NULL;
}

/* Every repository has SHA-1; not all have SHA-256 for every release. */
static bool verify(const char *url, const char *path, const char *folder, struct im_error *err) {
    static const struct {
        const char *suffix, *title;
        GChecksumType type;
    } sums[] = {{.suffix = ".sha256", .title = "SHA-256", .type = G_CHECKSUM_SHA256},
                {.suffix = ".sha1", .title = "SHA-1", .type = G_CHECKSUM_SHA1}};
    const char *name = strrchr(path, '/') + 1;

    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
        g_autofree char *beside = g_strconcat(url, sums[i].suffix, NULL);
        g_autofree char *published = im_download_text(beside, folder, err);
        size_t digits = 2 * (size_t)g_checksum_type_get_length(sums[i].type);

        if (!published && err->kind == IM_ERR_INTERRUPTED)
            return false;
        if (!published || strspn(published, "0123456789abcdefABCDEF") != digits)
            continue;
        g_autoptr(GBytes) bytes = im_file_map(path, err);
        g_autofree char *actual = bytes ? g_compute_checksum_for_bytes(sums[i].type, bytes) : NULL;

        return actual && (g_ascii_strncasecmp(actual, published, digits) == 0 ||
                          im_fail(err, IM_ERR_FILE,
                                  "%s is damaged: its %s is %s, and the repository says %.*s", name,
                                  sums[i].title, actual, (int)digits, published));
    }
    return im_fail(err, IM_ERR_FILE, "the repository gives no checksum for %s", name);
}

char *im_maven_download(const char *repository, const char *coordinates, const char *version,
                        const char *folder, struct im_error *err) {
    const char *mirror = g_getenv("INFERMETER_MAVEN_URL"), *artifact = strchr(coordinates, ':') + 1;
    g_autofree char *group = g_strndup(coordinates, strcspn(coordinates, ":"));
    g_autofree char *base = g_build_path("/", mirror && *mirror ? mirror : repository,
                                         g_strdelimit(group, ".", '/'), artifact, NULL);
    g_autoptr(GPtrArray) versions = list_versions(base, folder, err);

    if (versions) {
        const char *chosen = choose(versions, coordinates, version, err);

        if (!chosen)
            return NULL;
        g_autofree char *name = g_strdup_printf("%s-%s.aar", artifact, chosen);
        g_autofree char *url = g_build_path("/", base, chosen, name, NULL);
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (im_download(url, path, err) && verify(url, path, folder, err))
            return g_steal_pointer(&path);
    }
    if (err->kind != IM_ERR_INTERRUPTED)
        im_advise(err, "Try again, set INFERMETER_MAVEN_URL to a mirror, or fetch the AAR "
                       "elsewhere and run: infermeter runtimes add FILE.aar");
    return NULL;
}
