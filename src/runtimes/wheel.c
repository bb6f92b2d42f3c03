#include "runtimes/wheel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtimes/binary.h"
#include "runtimes/tree.h"
#include "util/file.h"
#include "util/log.h"
#include "util/process.h"

enum { OLDEST_GLIBC = 17, NEWEST_GLIBC = 45, MAX_RECORD_BYTES = 16 << 20 };

/* The C library is the same in the wheels for every Python, so any that the release has will do,
 * whichever Python runs pip. The first is one that current releases have. */
static const char *const python_versions[] = {"3.13", "3.11", "3.15"};

bool im_wheel_exists_for(const char *platform) {
    return strcmp(platform, "linux-x86_64") == 0 || strcmp(platform, "linux-aarch64") == 0 ||
           g_str_has_prefix(platform, "macos-");
}

/* The minor version. That of another machine is checked when the runtime is deployed. */
static int newest_glibc(const char *platform) {
#ifdef _CS_GNU_LIBC_VERSION
    char text[64];

    if (strcmp(platform, im_platform_local()) == 0 &&
        confstr(_CS_GNU_LIBC_VERSION, text, sizeof text) > 0 && g_str_has_prefix(text, "glibc 2."))
        return (int)strtol(text + strlen("glibc 2."), NULL, 10);
#endif
    (void)platform;
    return NEWEST_GLIBC;
}

/* pip takes a manylinux_2_N tag literally, and prefers those given first: the most portable. */
static void add_platform_tags(GPtrArray *argv, const char *platform) {
    const char *arch = im_platform_arch(platform);

    if (g_str_has_prefix(platform, "macos-")) {
        g_ptr_array_add(argv, g_strdup_printf("--platform=macosx_26_0_%s",
                                              strcmp(arch, "aarch64") == 0 ? "arm64" : arch));
        return;
    }
    g_ptr_array_add(argv, g_strdup_printf("--platform=manylinux2014_%s", arch));
    for (int minor = OLDEST_GLIBC, newest = newest_glibc(platform); minor <= newest; minor++)
        g_ptr_array_add(argv, g_strdup_printf("--platform=manylinux_2_%d_%s", minor, arch));
}

static bool add_pip(GPtrArray *argv, struct im_error *err) {
    char *pip = g_find_program_in_path("pip3");

    pip = pip ? pip : g_find_program_in_path("pip");
    if (!pip) {
        im_fail(err, IM_ERR_RUNTIME, "pip is needed to download a runtime, and is not installed");
        return im_advise(err, "Install it (apt install python3-pip), or fetch the wheel elsewhere "
                              "and run: infermeter runtimes add FILE.whl");
    }
    g_ptr_array_add(argv, pip);
    return true;
}

static char *requirement(const struct im_runtime_spec *spec) {
    const char *extras = spec->package->extras ? spec->package->extras : "";

    if (!spec->version)
        return g_strconcat(spec->package->wheel, extras, NULL);
    bool prefix = strchr(spec->version, '.') == strrchr(spec->version, '.');

    return g_strconcat(spec->package->wheel, extras, "==", spec->version, prefix ? ".*" : "", NULL);
}

static bool run_pip(struct im_process *pip, const char *wanted, const char *python,
                    const char *platform, const char *folder, struct im_error *err) {
    static const char *const words[] = {"download",

                                        "--only-binary=:all:",
                                        "--no-input",
                                        "--disable-pip-version-check",
                                        "--implementation=cp",
                                        "--quiet"};
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);

    if (!add_pip(argv, err))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_ptr_array_add(argv, g_strdup(words[i]));
    /* Only extras are needed of a wheel's dependencies. */
    if (!strchr(wanted, '['))
        g_ptr_array_add(argv, g_strdup("--no-deps"));
    add_platform_tags(argv, platform);
    g_ptr_array_add(argv, g_strconcat("--python-version=", python, NULL));
    g_ptr_array_add(argv, g_strconcat("--dest=", folder, NULL));
    g_ptr_array_add(argv, g_strdup(wanted));
    g_ptr_array_add(argv, NULL);
    pip->command.argv = (const char *const *)argv->pdata;
    bool ran = im_process_run(pip, err);

    pip->command.argv = NULL;
    return ran;
}

/* Another Python version may help only if the index answered. */
static bool lacks_release(const char *errors) {
    return strstr(errors, "No matching distribution") && !strstr(errors, "Retrying");
}

static void fail_download(const char *wanted, const char *platform, const char *errors,
                          struct im_error *err) {
    const char *offered = strstr(errors, "(from versions: ");

    if (lacks_release(errors) && offered && !g_str_has_prefix(offered, "(from versions: none")) {
        offered += strlen("(from versions: ");
        im_fail(err, IM_ERR_RUNTIME, "pip finds no wheel of %s for %s", wanted, platform);
        im_advise(err, "Among its versions: %.*s", (int)strcspn(offered, ")"), offered);
        return;
    }
    g_autofree char *tail = g_strchomp(g_strdup(errors + MAX(strlen(errors), 700) - 700));

    im_fail(err, IM_ERR_RUNTIME, "pip could not download %s for %s:\n%s", wanted, platform, tail);
    im_advise(err, "Check the network and pip's index, or fetch the wheel elsewhere and run: "
                   "infermeter runtimes add FILE.whl");
}

/* Adds the paths of the matching names, and says whether there was any. */
static bool find(const char *folder, const char *pattern, GPtrArray *paths, struct im_error *err) {
    g_auto(GStrv) names = im_folder_list(folder, err);
    guint before = paths->len;

    for (char **name = names; name && *name; name++)
        if (im_name_matches(*name, IM_LIST(pattern)))
            g_ptr_array_add(paths, g_build_filename(folder, *name, NULL));
    return paths->len > before ||
           im_fail(err, IM_ERR_FILE, "the wheel is incomplete: there is no %s", pattern);
}

bool im_wheel_download(const struct im_runtime_spec *spec, const char *platform, const char *folder,
                       GPtrArray *paths, struct im_error *err) {
    g_autofree char *wanted = requirement(spec);
    g_autofree char *own = g_strconcat(spec->package->wheel, "-*.whl", NULL);
    struct im_error ignored = {0};

    im_log_progress(-1, "downloading %s for %s", wanted, platform);
    for (size_t i = 0; i < G_N_ELEMENTS(python_versions); i++) {
        IM_AUTO_PROCESS pip = {0};

        if (!run_pip(&pip, wanted, python_versions[i], platform, folder, err))
            return false;
        if (pip.status == 0) {
            bool found = find(folder, own, paths, err);

            if (spec->package->extra_wheels)
                find(folder, spec->package->extra_wheels, paths, &ignored);
            return found;
        }
        const char *errors = im_buf_text(&pip.errors);

        if (i == 0 || !lacks_release(errors))
            fail_download(wanted, platform, errors, err);
        if (!lacks_release(errors))
            break;
    }
    return false;
}

/* As a wheel's record has it: URL-safe Base64 without padding. */
static char *record_hash(FILE *stream) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar block[65536];
    gsize size;

    while ((size = fread(block, 1, sizeof block, stream)) > 0)
        g_checksum_update(checksum, block, (gssize)size);
    size = sizeof block;
    g_checksum_get_digest(checksum, block, &size);
    g_autofree char *text = g_base64_encode(block, size);

    g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
    return g_strdup_printf("sha256=%.*s", (int)strcspn(text, "="), text);
}

static bool verify_line(const char *folder, const char *line, struct im_error *err) {
    g_auto(GStrv) cells = g_strsplit(line, ",", 3);

    if (g_strv_length(cells) < 2 || !g_str_has_prefix(cells[1], "sha256=") ||
        strstr(cells[0], ".."))
        return true;
    g_autofree char *path = g_build_filename(folder, cells[0], NULL);
    FILE *stream = fopen(path, "rbe");

    if (!stream)
        return !im_tree_wants(cells[0]) ||
               im_fail(err, IM_ERR_FILE, "the wheel is damaged: it lacks %s", cells[0]);
    g_autofree char *hash = record_hash(stream);

    fclose(stream);
    return strcmp(hash, cells[1]) == 0 ||
           im_fail(err, IM_ERR_FILE, "the wheel is damaged: %s does not have its recorded SHA-256",
                   cells[0]);
}

bool im_wheel_verify(const char *folder, struct im_error *err) {
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = find(folder, "*.dist-info", found, err)
                                ? g_build_filename(found->pdata[0], "RECORD", NULL)
                                : NULL;
    g_autofree char *record = path ? im_file_read_text(path, MAX_RECORD_BYTES, err) : NULL;
    g_auto(GStrv) lines = record ? g_strsplit(record, "\n", -1) : NULL;

    for (char **line = lines; line && *line; line++)
        if (!verify_line(folder, *line, err))
            return false;
    return lines != NULL;
}
