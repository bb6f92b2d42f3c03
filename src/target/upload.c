#include "target/upload.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "protocol/checksum.h"
#include "protocol/clock.h"
#include "protocol/supervisor_protocol.h"
#include "target/needs.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#define PROGRESS_PERIOD_NS (100 * IM_NS_PER_MS)

enum {
    BLOCK_BYTES = 1 << 17,
    FILES_PER_QUESTION = 200,
    /* A smaller file is sent sooner than a copy is asked for. */
    COPY_FROM_BYTES = 1 << 16,
    SPARE_BYTES = 1 << 16,
};

struct transfer {
    struct im_target *target;
    int64_t total_bytes, done_bytes, sent_bytes, shown_ns;
};

/* A time of modification that stands for the content. */
static int64_t stamp_of(const struct im_upload *file) {
    g_autofree char *start = g_strndup(file->sha256, IM_STAMP_DIGITS);

    return IM_FIRST_STAMP + 2 * g_ascii_strtoll(start, NULL, 16);
}

static void add_record(struct im_buf *fields, const struct im_upload *file) {
    im_fields_add(fields, "path", file->path);
    im_fields_add_int(fields, "size", file->size);
    im_fields_add_int(fields, "stamp", stamp_of(file));
    im_fields_add_int(fields, "beside", file->beside);
}

static const char *label(const struct im_upload *file) {
    return file->source ? strrchr(file->source, '/') + 1 : "an input";
}

static bool find_missing(struct im_target *target, const struct im_upload *files, size_t count,
                         GPtrArray *missing, int64_t *free_bytes, struct im_error *err) {
    for (size_t first = 0; first < count; first += FILES_PER_QUESTION) {
        size_t asked = MIN(count - first, FILES_PER_QUESTION);
        IM_AUTO_BUF request = {0};
        IM_AUTO_REPLY reply = {0};
        int64_t index;

        for (size_t i = 0; i < asked; i++)
            add_record(&request, &files[first + i]);
        if (!im_link_ask(target->link, IM_MSG_MISSING, &request, &reply, err))
            return false;
        for (struct im_field field = {0}; im_fields_next(&reply.fields, &field);) {
            if (g_str_equal(field.key, "missing") && im_parse_int(field.value, &index) &&
                (uint64_t)index < asked)
                g_ptr_array_add(missing, (void *)&files[first + (size_t)index]);
        }
        *free_bytes = im_fields_get_int(&reply.fields, "free_bytes", IM_UNKNOWN);
    }
    return true;
}

static bool check_loadable(const struct im_target *target, const struct im_upload *file,
                           struct im_error *err) {
    const char *glibc = im_fields_get(&target->probe, "glibc");
    int64_t page_bytes = im_fields_get_int(&target->probe, "page_bytes", 0);
    g_autoptr(GBytes) bytes = im_file_map(file->source, err);

    if (!bytes)
        return false;
    struct im_needs needs = im_needs_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

    if (glibc && needs.glibc_minor > im_needs_glibc_minor(glibc))
        return im_fail(err, IM_ERR_RUNTIME,
                       "%s needs glibc 2.%jd, but %s has %s\nUse an older release of the runtime, "
                       "or a newer system on the target.",
                       label(file), (intmax_t)needs.glibc_minor, target->name, glibc);
    if (needs.largest_page_bytes > 1 && needs.largest_page_bytes < page_bytes)
        return im_fail(err, IM_ERR_RUNTIME,
                       "%s is built for memory pages of %jd bytes, but %s has %jd\nUse a newer "
                       "release of the runtime, or link it with -z max-page-size=%jd.",
                       label(file), (intmax_t)needs.largest_page_bytes, target->name,
                       (intmax_t)page_bytes, (intmax_t)page_bytes);
    return true;
}

static void show_progress(struct transfer *transfer, const struct im_upload *file) {
    if (im_clock_ns() - transfer->shown_ns < PROGRESS_PERIOD_NS)
        return;
    transfer->shown_ns = im_clock_ns();
    im_log_progress((double)transfer->done_bytes / (double)transfer->total_bytes,
                    "Sending %s to %s: %s of %s", label(file), transfer->target->name,
                    im_format_bytes((double)transfer->done_bytes).text,
                    im_format_bytes((double)transfer->total_bytes).text);
}

/* Whether what was read from `stream` is what was hashed. `digest` is of those bytes, or NULL if
 * the file's times can tell. */
static bool is_unchanged(const struct im_upload *file, FILE *stream, GChecksum *digest) {
    const struct stat *then = &file->status;
    struct stat now;

    if (digest)
        return g_str_equal(g_checksum_get_string(digest), file->sha256);
    return !file->source || (fstat(fileno(stream), &now) == 0 && now.st_dev == then->st_dev &&
                             now.st_ino == then->st_ino && now.st_size == then->st_size &&
                             now.st_mtime == then->st_mtime && now.st_ctime == then->st_ctime);
}

static bool send_content(struct transfer *transfer, const struct im_upload *file, FILE *stream,
                         struct im_error *err) {
    struct im_link *link = transfer->target->link;
    g_autofree uint8_t *block = g_malloc(BLOCK_BYTES);
    struct im_checksum checksum = {0};
    /* SHA-256 is slower than a link can be, so it is used only where the times prove nothing. */
    g_autoptr(GChecksum) digest =
        file->source && !file->settled ? g_checksum_new(G_CHECKSUM_SHA256) : NULL;
    IM_AUTO_BUF end = {0};
    IM_AUTO_REPLY reply = {0};

    for (size_t got = BLOCK_BYTES; stream && got == BLOCK_BYTES;) {
        got = fread(block, 1, BLOCK_BYTES, stream);
        im_checksum_add(&checksum, block, got);
        if (digest)
            g_checksum_update(digest, block, (gssize)got);
        if (!im_link_send(link, IM_MSG_DATA, 0, block, got, err))
            return false;
        transfer->done_bytes += (int64_t)got;
        transfer->sent_bytes += (int64_t)got;
        show_progress(transfer, file);
    }
    bool unchanged = is_unchanged(file, stream, digest);

    im_fields_add(&end, "checksum", unchanged ? im_checksum_text(&checksum).text : "none");
    return im_link_ask(link, IM_MSG_OK, &end, &reply, err) ||
           (!unchanged &&
            im_fail(err, IM_ERR_FILE, "it changed while it was being sent; try again"));
}

static bool put(struct transfer *transfer, const struct im_upload *file,
                const struct im_buf *request, struct im_error *err) {
    FILE *stream = NULL;

    if (file->source || file->size > 0) {
        stream = file->source ? fopen(file->source, "rbe")
                              : fmemopen((void *)g_bytes_get_data(file->bytes, NULL),
                                         (size_t)file->size, "r");
        if (!stream)
            return im_fail(err, IM_ERR_FILE, "%s", g_strerror(errno));
    }
    bool ok =
        im_link_send(transfer->target->link, IM_MSG_PUT, 0, request->data, request->size, err) &&
        send_content(transfer, file, stream, err);

    if (stream)
        fclose(stream);
    return ok;
}

static bool copy_or_put(struct transfer *transfer, const struct im_upload *file,
                        struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    add_record(&request, file);
    im_fields_add_int(&request, "executable", (file->status.st_mode & S_IXUSR) != 0);
    im_fields_add(&request, "sha256", file->sha256);
    if (file->size >= COPY_FROM_BYTES &&
        !im_link_ask(transfer->target->link, IM_MSG_COPY, &request, &reply, err))
        return false;
    if (!im_fields_get_int(&reply.fields, "copied", 0))
        return put(transfer, file, &request, err);
    transfer->done_bytes += file->size;
    return true;
}

static bool make_room(struct im_target *target, int64_t needed_bytes, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add_int(&request, "needed_bytes", needed_bytes);
    if (!im_link_ask(target->link, IM_MSG_MAKE_ROOM, &request, &reply, err))
        return false;
    int64_t removed_bytes = im_fields_get_int(&reply.fields, "removed_bytes", 0);
    int64_t free_bytes = im_fields_get_int(&reply.fields, "free_bytes", 0);

    if (removed_bytes > 0)
        im_log(IM_LOG_NOTICE, "%s is short of space; removed %s that earlier runs deployed",
               target->name, im_format_bytes((double)removed_bytes).text);
    return free_bytes >= needed_bytes ||
           im_fail(err, IM_ERR_TARGET,
                   "not enough space on %s: %s are needed in %s, and %s are free\n%s", target->name,
                   im_format_bytes((double)needed_bytes).text, target->push_folder,
                   im_format_bytes((double)free_bytes).text, target->no_room);
}

bool im_upload_keep(struct im_target *target, const char *name, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    add_record(&request, &(struct im_upload){.path = name, .beside = true});
    return im_link_ask(target->link, IM_MSG_MISSING, &request, &reply, err);
}

bool im_upload_missing(struct im_target *target, const struct im_upload *files, size_t count,
                       struct im_error *err) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    struct transfer transfer = {.target = target};
    int64_t free_bytes = IM_UNKNOWN, start_ns = im_clock_ns();

    if (!find_missing(target, files, count, missing, &free_bytes, err))
        return false;
    for (guint i = 0; i < missing->len; i++) {
        const struct im_upload *file = missing->pdata[i];

        transfer.total_bytes += file->size;
        if (file->source && !file->beside && !check_loadable(target, file, err))
            return false;
    }
    int64_t needed_bytes = transfer.total_bytes + SPARE_BYTES;

    if (missing->len && free_bytes >= 0 && needed_bytes > free_bytes &&
        !make_room(target, needed_bytes, err))
        return false;
    for (guint i = 0; i < missing->len; i++) {
        if (!copy_or_put(&transfer, missing->pdata[i], err))
            return err->kind != IM_ERR_INTERRUPTED &&
                   im_context(err, "sending %s to %s", label(missing->pdata[i]), target->name);
    }
    if (transfer.sent_bytes)
        im_log(IM_LOG_DETAIL, "%s: sent %jd bytes in %.3f s", target->name,
               (intmax_t)transfer.sent_bytes, (double)(im_clock_ns() - start_ns) / 1e9);
    return true;
}
