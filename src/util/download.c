#include "util/download.h"

#include <stdio.h>
#include <string.h>

#include "util/file.h"
#include "util/log.h"
#include "util/process.h"

enum { TEXT_LIMIT_BYTES = 4 << 20, MOST_REDIRECTS = 10 };
enum { CURL_BAD_CERTIFICATE = 60, CURL_NO_CERTIFICATES = 77 };

char *im_download_shown_url(const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = g_strrstr_len(host, (gssize)strcspn(host, "/"), "@");
    const char *rest = at ? at + 1 : host;

    return g_strdup_printf("%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

/* A line of curl's config file. */
static void set(GString *config, const char *option, const char *value) {
    g_autoptr(GString) quoted = g_string_new(value);

    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    g_string_replace(quoted, "\n", "\\n", 0);
    g_string_append_printf(config, "%s = \"%s\"\n", option, quoted->str);
}

/* The config goes to curl's input, so that a password or token in it is on no command line. */
static bool run_curl(struct im_process *curl, const char *url, GString *config,
                     struct im_error *err) {
    static const char *const argv[] = {
        "curl", "--silent",     "--show-error", "--globoff", "--connect-timeout",
        "30",   "--speed-time", "60",           "--config",  "-",
        NULL};
    g_autofree char *program = g_find_program_in_path("curl");

    if (!program)
        return im_fail(err, IM_ERR_FILE,
                       "downloads need curl, which is not in PATH\n"
                       "Install it (apt install curl ca-certificates).");
    set(config, "url", url);
    curl->command.argv = argv;
    curl->input = config->str;
    curl->input_bytes = config->len;
    return im_process_run(curl, err);
}

static bool fail_as_curl_says(struct im_process *curl, const char *url, struct im_error *err) {
    g_autofree char *shown = im_download_shown_url(url);
    g_autofree char *said = g_strchomp(g_strdup(im_buf_text(&curl->errors)));
    /* A .curlrc may have it print the request before, with its token. */
    const char *reason = g_strrstr(said, "curl: ");

    reason = reason ? reason : "curl failed";
    im_error_set(err, IM_ERR_FILE, "cannot download %s: %.*s", shown, (int)strcspn(reason, "\n"),
                 reason);
    if (curl->status == CURL_BAD_CERTIFICATE || curl->status == CURL_NO_CERTIFICATES)
        im_error_append(err, "Install the usual certificates (apt install ca-certificates), or "
                             "name a file of your own in CURL_CA_BUNDLE.");
    return false;
}

bool im_download(const char *url, const char *path, struct im_error *err) {
    g_autoptr(GString) config = g_string_new("fail\nlocation\n");
    g_autofree char *shown = im_download_shown_url(url);
    IM_AUTO_PROCESS curl = {0};

    set(config, "proto", "=http,https,ftp,file");
    set(config, "output", path);
    im_log_progress(-1, "downloading %s", shown);
    if (!run_curl(&curl, url, config, err))
        return false;
    if (curl.status == 0)
        return true;
    remove(path);
    return fail_as_curl_says(&curl, url, err);
}

char *im_download_text(const char *url, const char *folder, struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, "answer.incomplete", NULL);
    char *text =
        im_download(url, path, err) ? im_file_read_text(path, TEXT_LIMIT_BYTES, err) : NULL;

    remove(path);
    return text;
}

struct exchange {
    const struct im_request *request;
    struct im_http_head *head;
    struct im_error *err;
    bool failed;
};

static bool is_success(const struct im_http_head *head) {
    return head->status / 100 == 2;
}

static bool take_answer(const char *bytes, size_t size, void *context) {
    struct exchange *exchange = context;
    const struct im_request *request = exchange->request;
    size_t taken = im_http_head_feed(exchange->head, bytes, size);

    if (!is_success(exchange->head))
        return exchange->head->status == 0;
    exchange->failed = request->take && !request->take(exchange->head, bytes + taken, size - taken,
                                                       request->context, exchange->err);
    return !exchange->failed;
}

static bool same_origin(const char *first, const char *second) {
    GUriFlags flags = G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE;
    g_autoptr(GUri) a = g_uri_parse(first, flags, NULL);
    g_autoptr(GUri) b = g_uri_parse(second, flags, NULL);

    return a && b && g_uri_get_host(a) && g_uri_get_host(b) &&
           strcmp(g_uri_get_scheme(a), g_uri_get_scheme(b)) == 0 &&
           g_ascii_strcasecmp(g_uri_get_host(a), g_uri_get_host(b)) == 0 &&
           g_uri_get_port(a) == g_uri_get_port(b) &&
           g_strcmp0(g_uri_get_userinfo(a), g_uri_get_userinfo(b)) == 0;
}

static bool ask_once(const struct im_request *request, const char *url, struct im_http_head *head,
                     struct im_error *err) {
    g_autoptr(GString) config = g_string_new("no-location\nno-buffer\nsuppress-connect-headers\n");
    g_autofree char *range = g_strdup_printf("%jd-", (intmax_t)request->offset_bytes);
    g_autofree char *bearer = g_strconcat("Authorization: Bearer ", request->token, NULL);
    g_autofree char *shown = im_download_shown_url(url);
    struct exchange exchange = {.request = request, .head = head, .err = err};
    IM_AUTO_PROCESS curl = {.on_data = take_answer, .context = &exchange};

    g_string_append(config, request->take ? "include\n" : "head\n");
    set(config, "proto", "=http,https");
    set(config, "user-agent", "infermeter/" IM_VERSION);
    if (request->offset_bytes > 0)
        set(config, "range", range);
    if (request->token && same_origin(request->url, url))
        set(config, "header", bearer);
    im_http_head_clear(head);
    if (!run_curl(&curl, url, config, err) || exchange.failed)
        return false;
    if (head->status < 0 || (head->status == 0 && curl.status == 0))
        return im_fail(err, IM_ERR_FILE, "the answer from %s cannot be read as HTTP", shown);
    return (head->status && !is_success(head)) || curl.status == 0 ||
           fail_as_curl_says(&curl, url, err);
}

/* NULL if the answer is final. A whole URL stays as it is, since its spelling may be signed. */
static char *next_url(const struct im_request *request, const char *url,
                      const struct im_http_head *head) {
    const char *location = im_http_header(head, "location");

    if (head->status / 100 != 3 || !location ||
        (request->final_header && im_http_header(head, request->final_header)))
        return NULL;
    return g_uri_peek_scheme(location)
               ? g_strdup(location)
               : g_uri_resolve_relative(url, location,
                                        G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
}

/* Redirects are followed here, as curl before 7.83 hands a token on to other ports of a host. */
bool im_download_request(const struct im_request *request, struct im_http_head *head,
                         struct im_error *err) {
    g_autofree char *url = g_strdup(request->url);
    g_autofree char *shown = im_download_shown_url(url);

    for (int count = 0; count <= MOST_REDIRECTS; count++) {
        if (!ask_once(request, url, head, err))
            return false;
        char *next = next_url(request, url, head);

        if (!next)
            return true;
        g_free(url);
        url = next;
    }
    return im_fail(err, IM_ERR_FILE, "%s redirects more than %d times", shown, MOST_REDIRECTS);
}
