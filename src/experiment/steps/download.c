/* Fetches and unpacks an archive of OpenVINO. */
#include <stdio.h>
#include <string.h>

#include "experiment/steps/obtain.h"
#include "runtimes/binary.h"
#include "util/archive.h"
#include "util/download.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/log.h"

enum { STAMP_LIMIT_BYTES = 1 << 20, SHA256_DIGITS = IM_SHA256_TEXT_BYTES - 1 };

static bool mentions(const char *words, const char *pattern) {
    return g_regex_match_simple(pattern, words, G_REGEX_CASELESS, 0);
}

/* Android's archives are filed under linux too. */
static bool is_for(const char *words, const char *platform) {
    const char *arch = im_platform_arch(platform);
    const char *system = mentions(words, "android")        ? "android"
                         : mentions(words, "macos|darwin") ? "macos"
                         : mentions(words, "windows")      ? "windows"
                                                           : "linux";

    return g_str_has_prefix(platform, system) &&
           mentions(words, strcmp(arch, "aarch64") == 0  ? "arm64|aarch64"
                           : strcmp(arch, "x86_64") == 0 ? "x86_64|intel64"
                           : strcmp(arch, "armv7") == 0  ? "armhf|armv7|armeabi"
                                                         : arch);
}

/* No target is connected yet, so a board is taken for arm64. */
static char *first_platform(const struct im_experiment *experiment, struct im_error *err) {
    const struct im_device_entry *first = experiment->targets.items;
    g_autofree char *phone = g_strconcat("android-", experiment->openvino.abi, NULL);

    return im_platform_parse(strcmp(first->kind, "local") == 0     ? NULL
                             : strcmp(first->kind, "android") == 0 ? phone
                                                                   : "aarch64",
                             err);
}

/* The list's layout is not documented, so any archive in it counts, judged by its keys and name. */
static void find_archive(json_t *value, const char *trail, const char *platform,
                         const char **best) {
    const char *key, *url = json_string_value(value);
    json_t *child;
    size_t index;

    if (url && strstr(url, "://") &&
        (g_str_has_suffix(url, ".tgz") || g_str_has_suffix(url, ".tar.gz"))) {
        g_autofree char *words = g_strconcat(trail, strrchr(url, '/'), NULL);

        if (is_for(words, platform) &&
            (!*best || (!strstr(*best, "ubuntu") && strstr(url, "ubuntu"))))
            *best = url;
    }
    json_object_foreach (value, key, child) {
        g_autofree char *longer = g_strconcat(trail, " ", key, NULL);

        find_archive(child, longer, platform, best);
    }
    json_array_foreach (value, index, child)
        find_archive(child, trail, platform, best);
}

static char *resolve_latest(const struct im_experiment *experiment, const char *folder,
                            struct im_error *err) {
    g_autofree char *platform = first_platform(experiment, err);
    g_autofree char *shown = im_download_shown_url(experiment->openvino.index_url);
    g_autofree char *text =
        platform ? im_download_text(experiment->openvino.index_url, folder, err) : NULL;
    g_autoptr(json_t) index = text ? im_json_parse(text, strlen(text), shown, err) : NULL;
    const char *url = NULL;

    find_archive(index, "", platform, &url);
    if (index && !url)
        im_fail(err, IM_ERR_FILE, "%s lists no archive for %s", shown, platform);
    if (!url)
        im_advise(err, "Give the archive's own URL in openvino.archive_url, or use 'mode: build'.");
    return g_strdup(url);
}

static bool check_hash(const char *path, const char *expected, struct im_error *err) {
    char hex[IM_SHA256_TEXT_BYTES];

    return im_hash_file(path, hex, err) &&
           (g_ascii_strncasecmp(hex, expected, SHA256_DIGITS) == 0 ||
            im_fail(err, IM_ERR_FILE, "the archive's SHA-256 checksum is %s, and should be %.64s",
                    hex, expected));
}

static bool check_download(const char *url, const char *expected, const char *path,
                           const char *folder, struct im_error *err) {
    if (expected)
        return check_hash(path, expected, err);
    int stem = (int)strcspn(url, "?");
    g_autofree char *beside = g_strdup_printf("%.*s.sha256%s", stem, url, url + stem);
    g_autofree char *published = im_download_text(beside, folder, err);

    if (published && strspn(published, "0123456789abcdefABCDEF") == SHA256_DIGITS)
        return check_hash(path, published, err);
    if (!published && err->kind == IM_ERR_INTERRUPTED)
        return false;
    im_log(IM_LOG_WARNING, "no checksum is published beside the archive; to have it checked, set "
                           "openvino.archive_sha256");
    return true;
}

static bool download(const struct im_experiment *experiment, const char *folder,
                     const char *archive, struct im_error *err) {
    const struct im_runtime_source *source = &experiment->openvino;
    g_autofree char *url = strcmp(source->archive_url, "latest") == 0
                               ? resolve_latest(experiment, folder, err)
                               : g_strdup(source->archive_url);
    g_autofree char *partial = g_strconcat(archive, ".incomplete", NULL);
    bool whole = url && im_download(url, partial, err) &&
                 check_download(url, source->archive_sha256, partial, folder, err) &&
                 im_file_move(partial, archive, err);

    remove(partial);
    return whole;
}

/* An archive that cannot be unpacked is removed, or it would be reused for ever. */
static bool unpack(const char *archive, const char *extracted, struct im_error *err) {
    g_autofree char *partial = g_strconcat(extracted, ".incomplete", NULL);
    struct im_error ignored;

    im_log_progress(-1, "unpacking %s", archive);
    if (im_folder_remove(partial, err) && im_archive_unpack(archive, partial, NULL, err))
        return im_file_move(partial, extracted, err);
    im_folder_remove(partial, &ignored);
    if (err->kind != IM_ERR_INTERRUPTED)
        remove(archive);
    return false;
}

bool im_obtain_by_download(const struct im_experiment *experiment, GString *summary,
                           struct im_error *err) {
    const struct im_runtime_source *source = &experiment->openvino;
    g_autofree char *folder = im_experiment_path(experiment, "openvino_download");
    g_autofree char *archive = g_build_filename(folder, "openvino.tgz", NULL);
    g_autofree char *extracted = g_build_filename(folder, "extracted", NULL);
    g_autofree char *stamp = g_build_filename(folder, "source.txt", NULL);
    g_autofree char *shown = im_download_shown_url(source->archive_url);
    /* The query may be what tells two archives apart. */
    g_autofree char *query = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, source->archive_url + strcspn(source->archive_url, "?"), -1);
    g_autofree char *wanted = g_strdup_printf("%s\n%.8s\n", shown, query);
    struct im_error ignored;
    g_autofree char *last = im_file_read_text(stamp, STAMP_LIMIT_BYTES, &ignored);
    bool reused =
        g_file_test(archive, G_FILE_TEST_IS_REGULAR) && (!last || strcmp(last, wanted) == 0) &&
        (!source->archive_sha256 || check_hash(archive, source->archive_sha256, &ignored));

    if (!reused && !(im_folder_make(folder, err) && im_folder_remove(extracted, err) &&
                     im_folder_remove(archive, err) && download(experiment, folder, archive, err)))
        return false;
    g_string_append_printf(summary, "%s %s", reused ? "reused" : "downloaded", archive);
    return im_file_replace(stamp, wanted, strlen(wanted), err) &&
           (g_file_test(extracted, G_FILE_TEST_IS_DIR) || unpack(archive, extracted, err));
}
