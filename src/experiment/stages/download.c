/* Fetches and unpacks an archive of OpenVINO. */
#include <stdio.h>
#include <string.h>

#include "experiment/stages/obtain.h"
#include "runtimes/binary.h"
#include "util/archive.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/process.h"

enum { SMALL_FILE_LIMIT_BYTES = 4 << 20, SHA256_DIGITS = IM_SHA256_TEXT_BYTES - 1 };

/* Without the login and the query, either of which may be a secret. */
static char *shown_url(const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = g_strrstr_len(host, (gssize)strcspn(host, "/"), "@");
    const char *rest = at ? at + 1 : host;

    return g_strdup_printf("%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

/* The URL goes to curl's input, so that a password in it is on no command line. */
static bool fetch(const char *url, const char *path, struct im_error *err) {
    g_autoptr(GString) config = g_string_new(url);
    g_autofree char *shown = shown_url(url);

    g_string_replace(config, "\\", "\\\\", 0);
    g_string_replace(config, "\"", "\\\"", 0);
    g_string_replace(config, "\n", "%0A", 0);
    g_string_append(g_string_prepend(config, "url = \""), "\"\n");
    IM_AUTO_PROCESS curl = {
        .command.argv =
            (const char *[]){"curl", "--fail", "--silent", "--show-error", "--location",
                             "--globoff", "--proto", "=http,https,ftp,file", "--connect-timeout",
                             "30", "--speed-time", "60", "--output", path, "--config", "-", NULL},
        .input = config->str,
        .input_bytes = config->len,
    };

    im_log_progress(-1, "downloading %s", shown);
    if (!im_process_run(&curl, err))
        return false;
    if (curl.status == 0)
        return true;
    g_autofree char *said = g_strndup((const char *)curl.errors.data, curl.errors.size);

    remove(path);
    return im_fail(err, IM_ERR_FILE, "cannot download %s: %s", shown, said ? g_strchomp(said) : "");
}

static char *fetch_text(const char *url, const char *folder, struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, "answer.incomplete", NULL);
    char *text =
        fetch(url, path, err) ? im_file_read_text(path, SMALL_FILE_LIMIT_BYTES, err) : NULL;

    remove(path);
    return text;
}

/* The list's layout is not documented, so any archive in it counts, judged by its keys and name. */
static void find_archive(json_t *value, const char *trail, bool arm, const char **best) {
    const char *key, *url = json_string_value(value);
    json_t *child;
    size_t index;

    if (url && strstr(url, "://") &&
        (g_str_has_suffix(url, ".tgz") || g_str_has_suffix(url, ".tar.gz"))) {
        g_autofree char *words = g_strconcat(trail, strrchr(url, '/'), NULL);
        bool fits = g_regex_match_simple(arm ? "arm64|aarch64" : "x86_64|intel64", words, 0, 0) &&
                    !g_regex_match_simple("macos|darwin|windows", words, G_REGEX_CASELESS, 0);

        if (fits && (!*best || (!strstr(*best, "ubuntu") && strstr(url, "ubuntu"))))
            *best = url;
    }
    json_object_foreach (value, key, child) {
        g_autofree char *longer = g_strconcat(trail, " ", key, NULL);

        find_archive(child, longer, arm, best);
    }
    json_array_foreach (value, index, child)
        find_archive(child, trail, arm, best);
}

static char *resolve_latest(const struct im_experiment *experiment, const char *folder,
                            struct im_error *err) {
    const struct im_device_entry *first = experiment->targets.items;
    bool arm = strcmp(first->kind, "local") != 0 || strstr(im_platform_local(), "aarch64");
    g_autofree char *shown = shown_url(experiment->openvino.index_url);
    g_autofree char *text = fetch_text(experiment->openvino.index_url, folder, err);
    g_autoptr(json_t) index = text ? im_json_parse(text, strlen(text), shown, err) : NULL;
    const char *url = NULL;

    find_archive(index, "", arm, &url);
    if (index && !url)
        im_fail(err, IM_ERR_FILE, "%s lists no Linux archive for %s", shown,
                arm ? "arm64" : "x86_64");
    if (!url)
        im_advise(err, "Give the archive's own URL in openvino.archive_url.");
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
    g_autofree char *published = fetch_text(beside, folder, err);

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
    bool whole = url && fetch(url, partial, err) &&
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
    g_autofree char *shown = shown_url(source->archive_url);
    /* The query may be what tells two archives apart. */
    g_autofree char *query = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, source->archive_url + strcspn(source->archive_url, "?"), -1);
    g_autofree char *wanted = g_strdup_printf("%s\n%.8s\n", shown, query);
    struct im_error ignored;
    g_autofree char *last = im_file_read_text(stamp, SMALL_FILE_LIMIT_BYTES, &ignored);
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
