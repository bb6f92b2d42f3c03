#include "hub/client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "options/secrets.h"
#include "protocol/clock.h"
#include "util/download.h"
#include "util/log.h"
#include "util/text.h"

enum { LISTING_LIMIT_BYTES = 32 << 20, PROGRESS_EVERY_MS = 100 };

static char *variable(const char *name, const char *fallback) {
    g_autofree char *value = g_strdup(g_getenv(name));

    return value && *g_strstrip(value) ? g_steal_pointer(&value) : g_strdup(fallback);
}

bool im_hub_is_offline(void) {
    g_autofree char *value = variable("HF_HUB_OFFLINE", "0");

    return g_regex_match_simple("^(1|on|yes|true)$", value, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

void im_hub_hide_token(GString *text) {
    g_autofree char *token = variable("HF_TOKEN", NULL);

    if (token)
        g_string_replace(text, token, IM_HIDDEN_MARK, 0);
}

static void hide_token_in(struct im_error *err) {
    g_autoptr(GString) message = g_string_new(err->message);

    im_hub_hide_token(message);
    im_error_set(err, err->kind, "%s", message->str);
}

static enum im_hub_answer refusal(const struct im_hub_name *name, const struct im_http_head *head,
                                  bool has_token, struct im_error *err) {
    const char *code = im_http_header(head, "x-error-code");
    const char *said = im_http_header(head, "x-error-message");
    const char *repository = name->repository;
    enum im_hub_answer answer = IM_HUB_FAILED;

    if (g_strcmp0(code, "GatedRepo") == 0) {
        im_error_set(err, IM_ERR_FILE,
                     "%s is gated\nAccept its terms on its page, and set HF_TOKEN to a token of "
                     "that account.",
                     repository);
    } else if (g_strcmp0(code, "RevisionNotFound") == 0) {
        im_error_set(err, IM_ERR_FILE, "%s has no revision '%s'", repository, name->revision);
    } else if (head->status == 404) {
        im_error_set(err, IM_ERR_FILE,
                     "the hub has no repository %s, or no revision '%s' of it\nCheck the name. A "
                     "private repository needs an HF_TOKEN that may read it.",
                     repository, name->revision);
        return IM_HUB_ABSENT;
    } else if ((head->status == 401 || head->status == 403) && has_token) {
        im_error_set(err, IM_ERR_FILE,
                     "the hub refuses HF_TOKEN for %s (HTTP %d)\nCheck the repository's name, and "
                     "that the token is valid and may read it.",
                     repository, head->status);
    } else if (head->status == 401 || head->status == 403) {
        /* The hub does not tell strangers whether a private repository exists. */
        im_error_set(err, IM_ERR_FILE,
                     "the hub has no public repository %s (HTTP %d)\nCheck the name. For a private "
                     "one, set HF_TOKEN.",
                     repository, head->status);
        return IM_HUB_FAILED;
    } else {
        im_error_set(err, IM_ERR_FILE, "the hub answers HTTP %d for %s", head->status, repository);
        answer = head->status >= 500 || head->status == 429 ? IM_HUB_UNREACHABLE : IM_HUB_FAILED;
    }
    if (said)
        im_error_append(err, "It says: %s", said);
    return answer;
}

/* `resource` follows the hub's address. */
static enum im_hub_answer ask(const struct im_hub_name *name, const char *resource,
                              struct im_request request, struct im_http_head *head,
                              struct im_error *err) {
    g_autofree char *endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
    g_autofree char *token = variable("HF_TOKEN", NULL);
    g_autofree char *url = g_build_path("/", endpoint, resource, NULL);
    enum im_hub_answer answer = IM_HUB_FOUND;

    request.url = url;
    request.token = token;
    if (token && g_regex_match_simple("[^!-~]", token, G_REGEX_RAW, 0)) {
        im_error_set(err, IM_ERR_USAGE, "HF_TOKEN holds a blank or a character that no token has");
        return IM_HUB_FAILED;
    }
    if (!im_download_request(&request, head, err))
        answer = err->kind == IM_ERR_INTERRUPTED ? IM_HUB_FAILED : IM_HUB_UNREACHABLE;
    else if (head->status / 100 != 2 && !(head->status / 100 == 3 && request.final_header &&
                                          im_http_header(head, request.final_header)))
        answer = refusal(name, head, token != NULL, err);
    if (answer != IM_HUB_FOUND)
        hide_token_in(err);
    return answer;
}

static char *file_resource(const struct im_hub_name *name) {
    g_autofree char *revision = g_uri_escape_string(name->revision, NULL, FALSE);
    g_autofree char *path = g_uri_escape_string(name->path, "/", FALSE);

    return g_strconcat(name->repository, "/resolve/", revision, "/", path, NULL);
}

/* A proxy may weaken the tag, as in W/"...". */
static void read_checksum(const char *tag, struct im_hub_file *file) {
    const char *digits = tag ? tag + strspn(tag, "W/\"") : "";
    size_t count = strspn(digits, "0123456789abcdef");

    if ((count == 40 || count == 64) && (digits[count] == '"' || !digits[count]))
        g_strlcpy(file->checksum, digits, count + 1);
}

enum im_hub_answer im_hub_describe(const struct im_hub_name *name, struct im_hub_file *file,
                                   struct im_error *err) {
    g_autofree char *resource = file_resource(name);
    IM_AUTO_HTTP_HEAD head = {0};
    /* The redirect to a file's storage describes it; that of a renamed repository does not. */
    enum im_hub_answer answer =
        ask(name, resource, (struct im_request){.final_header = "x-repo-commit"}, &head, err);
    const char *commit = im_http_header(&head, "x-repo-commit");
    const char *tag = im_http_header(&head, "x-linked-etag");

    if (answer != IM_HUB_FOUND)
        return answer;
    if (!commit || !im_hub_is_commit(commit)) {
        im_error_set(err, IM_ERR_FILE,
                     "the answer for %s names no commit, so it is not the hub's\nCheck HF_ENDPOINT "
                     "and any proxy.",
                     name->repository);
        return IM_HUB_UNREACHABLE;
    }
    *file = (struct im_hub_file){.size_bytes = im_http_count(&head, "x-linked-size")};
    if (file->size_bytes == IM_UNKNOWN && head.status == 200)
        file->size_bytes = im_http_count(&head, "content-length");
    g_strlcpy(file->commit, commit, sizeof file->commit);
    read_checksum(tag ? tag : im_http_header(&head, "etag"), file);
    return IM_HUB_FOUND;
}

static bool take_listing(const struct im_http_head *head G_GNUC_UNUSED, const char *bytes,
                         size_t size, void *context, struct im_error *err) {
    return g_string_append_len(context, bytes, (gssize)size)->len <= LISTING_LIMIT_BYTES ||
           im_fail(err, IM_ERR_FILE, "the list of files is past the limit of %d MiB",
                   LISTING_LIMIT_BYTES >> 20);
}

enum im_hub_answer im_hub_list(const struct im_hub_name *name, json_t **listing,
                               struct im_error *err) {
    g_autofree char *revision = g_uri_escape_string(name->revision, NULL, FALSE);
    g_autofree char *resource =
        g_strconcat("api/models/", name->repository, "/revision/", revision, "?blobs=true", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    IM_AUTO_HTTP_HEAD head = {0};
    enum im_hub_answer answer =
        ask(name, resource, (struct im_request){.take = take_listing, .context = text}, &head, err);

    if (answer != IM_HUB_FOUND)
        return answer;
    *listing = im_json_parse(text->str, text->len, "the hub's list of files", err);
    return *listing ? IM_HUB_FOUND : IM_HUB_UNREACHABLE;
}

struct transfer {
    const char *label, *path;
    FILE *stream;
    int64_t size_bytes, total_bytes; /* so far; and in all, or IM_UNKNOWN */
    int64_t shown_ns;
    bool begun, cannot_write;
};

static bool fail_writing(struct transfer *transfer, struct im_error *err) {
    transfer->cannot_write = true;
    im_error_set(err, IM_ERR_FILE, "cannot write %s: %s", transfer->path, g_strerror(errno));
    return im_advise(err, "Set INFERMETER_HOME to a writable folder with enough space.");
}

static void show_progress(struct transfer *transfer) {
    double size = (double)transfer->size_bytes, total = (double)transfer->total_bytes;

    if (im_clock_ns() - transfer->shown_ns < (int64_t)PROGRESS_EVERY_MS * IM_NS_PER_MS)
        return;
    transfer->shown_ns = im_clock_ns();
    im_log_progress(total > 0 ? size / total : -1, "%s%s%s, %s", im_format_bytes(size).text,
                    total > 0 ? " of " : "", total > 0 ? im_format_bytes(total).text : "",
                    transfer->label);
}

static bool take_file(const struct im_http_head *head, const char *bytes, size_t size,
                      void *context, struct im_error *err) {
    struct transfer *transfer = context;

    /* A server may ignore the range, and send all. */
    if (!transfer->begun && head->status != 206) {
        transfer->size_bytes = 0;
        if (ftruncate(fileno(transfer->stream), 0) != 0)
            return fail_writing(transfer, err);
    }
    transfer->begun = true;
    transfer->size_bytes += (int64_t)size;
    if (transfer->total_bytes != IM_UNKNOWN && transfer->size_bytes > transfer->total_bytes)
        return im_fail(err, IM_ERR_FILE, "the hub sends more of %s than it announced",
                       transfer->label);
    show_progress(transfer);
    return (fwrite(bytes, 1, size, transfer->stream) == size && fflush(transfer->stream) == 0) ||
           fail_writing(transfer, err);
}

bool im_hub_download(const struct im_hub_name *name, const struct im_hub_file *file,
                     const char *partial, struct im_error *err) {
    g_autofree char *resource = file_resource(name);
    struct transfer transfer = {.label = name->path,
                                .path = partial,
                                .stream = fopen(partial, "abe"),
                                .total_bytes = file->size_bytes};
    struct im_request request = {.take = take_file, .context = &transfer};
    IM_AUTO_HTTP_HEAD head = {0};
    struct stat info;

    if (!transfer.stream)
        return fail_writing(&transfer, err);
    /* Without a size, nothing tells whether there is a rest to ask for. */
    if (fstat(fileno(transfer.stream), &info) == 0 && info.st_size < file->size_bytes)
        request.offset_bytes = transfer.size_bytes = info.st_size;
    enum im_hub_answer answer = ask(name, resource, request, &head, err);
    bool whole = answer == IM_HUB_FOUND &&
                 (fsync(fileno(transfer.stream)) == 0 || fail_writing(&transfer, err));

    fclose(transfer.stream);
    im_log_progress(-1, "%s", "");
    /* A disk must not be left full. */
    if (transfer.cannot_write || head.status == 416)
        remove(partial);
    else if (answer == IM_HUB_UNREACHABLE && transfer.size_bytes > 0)
        im_error_append(err, "The same command goes on from the %s that arrived.",
                        im_format_bytes((double)transfer.size_bytes).text);
    return whole;
}
