#include "util/download.h"

#include <stdio.h>
#include <string.h>

#include "util/file.h"
#include "util/log.h"
#include "util/process.h"

enum { TEXT_LIMIT_BYTES = 4 << 20 };

char *im_download_shown_url(const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = g_strrstr_len(host, (gssize)strcspn(host, "/"), "@");
    const char *rest = at ? at + 1 : host;

    return g_strdup_printf("%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

/* The URL goes to curl's input, so that a password in it is on no command line. */
bool im_download(const char *url, const char *path, struct im_error *err) {
    g_autoptr(GString) config = g_string_new(url);
    g_autofree char *shown = im_download_shown_url(url);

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

char *im_download_text(const char *url, const char *folder, struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, "answer.incomplete", NULL);
    char *text =
        im_download(url, path, err) ? im_file_read_text(path, TEXT_LIMIT_BYTES, err) : NULL;

    remove(path);
    return text;
}
