#include "target/link.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "protocol/fields.h"
#include "protocol/supervisor_protocol.h"
#include "target/trace.h"
#include "util/interrupt.h"

#define LOCAL_PATIENCE_NS (60 * IM_NS_PER_S)

enum {
    READ_BYTES = 1 << 16,
    UNSENT_BYTES = 1 << 16,
    MAX_BANNER_BYTES = 1 << 20,
    MAX_ERRORS_BYTES = 1 << 14,
    LAST_WORDS_MS = 200,
    MAX_WAIT_MS = 3600 * 1000,
};

struct im_link {
    char *name;
    int64_t silence_ns, heard_ns;
    bool trace, greeted;
    bool crlf, held_return;
    bool interruptible, asking;
    struct im_child child;
    struct im_error failure; /* set once the link is lost */
    struct im_buf in, errors;
    struct im_frame frame;

    GMutex mutex; /* guards `out`, `closing` and child.input, which the pinger shares */
    GCond closing_changed;
    GThread *pinger;
    struct im_buf out;
    bool closing;
};

void im_reply_clear(struct im_reply *reply) {
    im_buf_free(&reply->fields);
    im_buf_free(&reply->data);
    im_buf_free(&reply->log);
}

struct im_link *im_link_start(const struct im_command_line *command,
                              const struct im_link_options *options, struct im_error *err) {
    struct im_child child;

    if (!im_child_start(command, &child, err)) {
        err->kind = IM_ERR_TARGET;
        return NULL;
    }
    struct im_link *link = g_new0(struct im_link, 1);

    link->name = g_strdup(options->name);
    link->silence_ns = options->silence_ns;
    link->trace = options->trace;
    link->child = child;
    im_child_widen_input(&child);
    link->interruptible = true;
    g_mutex_init(&link->mutex);
    g_cond_init(&link->closing_changed);
    return link;
}

bool im_link_lost(const struct im_link *link) {
    return link->failure.kind != IM_ERR_NONE;
}

/* With the mutex held. A closed pipe is left for the reading side to report. */
static void flush(struct im_link *link) {
    size_t sent_bytes = 0;

    while (sent_bytes < link->out.size) {
        ssize_t written =
            write(link->child.input, link->out.data + sent_bytes, link->out.size - sent_bytes);

        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        sent_bytes = written < 0 ? link->out.size : sent_bytes + (size_t)written;
    }
    if (sent_bytes)
        im_buf_consume(&link->out, sent_bytes);
}

static size_t unsent_bytes(struct im_link *link) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&link->mutex);

    return link->out.size;
}

static void *keep_pinging(void *context) {
    struct im_link *link = context;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&link->mutex);
    int64_t period_us = link->silence_ns / IM_PINGS_PER_SILENCE / IM_NS_PER_US;

    while (!link->closing) {
        if (g_cond_wait_until(&link->closing_changed, &link->mutex,
                              g_get_monotonic_time() + period_us))
            continue;
        im_frame_encode(&link->out, IM_MSG_PING, 0, NULL, 0);
        flush(link);
    }
    return NULL;
}

static void stop_pinging(struct im_link *link) {
    g_mutex_lock(&link->mutex);
    link->closing = true;
    g_cond_signal(&link->closing_changed);
    g_mutex_unlock(&link->mutex);
    if (link->pinger)
        g_thread_join(g_steal_pointer(&link->pinger));
}

/* Returns false at the end of the pipe. */
static bool read_more(int descriptor, struct im_buf *buf) {
    size_t held = buf->size;
    ssize_t got = read(descriptor, im_buf_grow(buf, READ_BYTES), READ_BYTES);

    im_buf_truncate(buf, held + (size_t)MAX(got, 0));
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

/* Every LF got one CR before it, so taking that off loses nothing. A last CR waits for the next
 * read. */
static void undo_crlf(struct im_link *link, size_t from) {
    struct im_buf *in = &link->in;
    size_t kept = from;

    link->held_return = in->size > from && in->data[in->size - 1] == '\r';
    for (size_t at = from; at < in->size; at++) {
        if (in->data[at] != '\r' || (at + 1 < in->size && in->data[at + 1] != '\n'))
            in->data[kept++] = in->data[at];
    }
    im_buf_truncate(in, kept);
}

static bool read_output(struct im_link *link) {
    size_t held = link->in.size;

    if (link->held_return)
        im_buf_append(&link->in, "\r", 1);
    bool open = read_more(link->child.output, &link->in);

    if (link->crlf)
        undo_crlf(link, held);
    return open;
}

void im_link_expect_crlf(struct im_link *link) {
    link->crlf = true;
}

static void read_errors(struct im_link *link) {
    if (link->child.errors >= 0 && !read_more(link->child.errors, &link->errors)) {
        close(link->child.errors);
        link->child.errors = -1;
    }
    if (link->errors.size > MAX_ERRORS_BYTES)
        im_buf_consume(&link->errors, link->errors.size - MAX_ERRORS_BYTES);
}

static bool lose(struct im_link *link, const char *why, int64_t grace_ns, struct im_error *err) {
    struct pollfd last_words = {link->child.errors, POLLIN, 0};

    stop_pinging(link);
    if (grace_ns && link->child.errors >= 0)
        poll(&last_words, 1, LAST_WORDS_MS);
    read_errors(link);
    int errors = link->child.errors;

    link->child.errors = -1;
    im_child_finish(&link->child, grace_ns);
    link->child.errors = errors;
    read_errors(link);
    im_error_set(&link->failure, IM_ERR_TARGET, "%s %s: %s",
                 link->greeted ? "lost the link to" : "no link to", link->name, why);
    im_trace_quote(&link->errors, &link->failure);
    *err = link->failure;
    return false;
}

/* One turn of reading and writing, which waits at most until `until_ns` (0: no limit). */
static bool pump(struct im_link *link, int64_t silence_ns, int64_t until_ns, struct im_error *err) {
    enum { OUTPUT, ERRORS, INPUT, INTERRUPT };

    if (im_link_lost(link)) {
        *err = link->failure;
        return false;
    }
    if (silence_ns && (!until_ns || link->heard_ns + silence_ns < until_ns))
        until_ns = link->heard_ns + silence_ns;
    int64_t left_ms = (until_ns - im_clock_ns()) / IM_NS_PER_MS + 1;
    struct pollfd watch[] = {
        [OUTPUT] = {.fd = link->child.output, .events = POLLIN},
        [ERRORS] = {.fd = link->child.errors, .events = POLLIN},
        [INPUT] = {.fd = unsent_bytes(link) ? link->child.input : -1, .events = POLLOUT},
        [INTERRUPT] = {.fd = link->interruptible ? im_interrupt_descriptor() : -1,
                       .events = POLLIN},
    };
    int ready =
        poll(watch, G_N_ELEMENTS(watch), until_ns ? (int)CLAMP(left_ms, 0, MAX_WAIT_MS) : -1);

    if (link->interruptible && !im_interrupt_check(err))
        return false;
    if (watch[ERRORS].revents)
        read_errors(link);
    if (watch[INPUT].revents) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&link->mutex);

        flush(link);
    }
    if (watch[OUTPUT].revents) {
        link->heard_ns = im_clock_ns();
        return read_output(link) ||
               lose(link,
                    !link->silence_ns ? "the runner ended"
                    : link->greeted   ? "the connection closed, or the runner was killed"
                                      : "the connection closed",
                    IM_NS_PER_S, err);
    }
    if (ready >= 0 && silence_ns && im_clock_ns() - link->heard_ns >= silence_ns) {
        g_autofree char *why = g_strdup_printf("no answer for %g s", (double)silence_ns / 1e9);

        return lose(link, why, 0, err);
    }
    return true;
}

static int64_t patience_ns(const struct im_link *link) {
    return link->silence_ns ? link->silence_ns : LOCAL_PATIENCE_NS;
}

void im_link_write(struct im_link *link, const void *bytes, size_t size) {
    im_buf_append(&link->out, bytes, size);
}

static size_t find(const struct im_buf *buf, size_t from, const char *text) {
    size_t length = strlen(text);

    for (size_t at = from; at + length <= buf->size; at++) {
        if (memcmp(buf->data + at, text, length) == 0)
            return at;
    }
    return SIZE_MAX;
}

/* Consumes through `end`, and returns what stood between it and `start`. */
static char *read_between(struct im_link *link, const char *start, const char *end,
                          struct im_error *err) {
    link->heard_ns = im_clock_ns();
    for (;;) {
        size_t from = find(&link->in, 0, start);
        size_t to = from == SIZE_MAX ? SIZE_MAX : find(&link->in, from += strlen(start), end);

        if (to != SIZE_MAX) {
            char *text = g_strndup((const char *)link->in.data + from, to - from);

            im_buf_consume(&link->in, to + strlen(end));
            return text;
        }
        if (link->in.size > MAX_BANNER_BYTES) {
            lose(link, "its login prints without end", 0, err);
            return NULL;
        }
        if (!pump(link, patience_ns(link), 0, err)) {
            if (err->kind == IM_ERR_TARGET)
                im_trace_quote(&link->in, err);
            return NULL;
        }
    }
}

char *im_link_read_line(struct im_link *link, const char *marker, struct im_error *err) {
    return read_between(link, marker, "\n", err);
}

/* Fills link->frame. Its type is 0 if `until_ns` came first. */
static bool receive(struct im_link *link, int64_t silence_ns, int64_t until_ns,
                    struct im_error *err) {
    for (;;) {
        enum im_frame_status status = im_frame_decode(&link->in, &link->frame);

        if (status == IM_FRAME_BAD)
            return lose(link, "what came from the runner was garbled", 0, err);
        if (status == IM_FRAME_WHOLE && link->frame.type == IM_MSG_PONG)
            continue;
        if (status == IM_FRAME_WHOLE) {
            if (link->trace)
                im_trace_frame(link->name, "<", &link->frame);
            return true;
        }
        link->frame.type = 0;
        if (until_ns && im_clock_ns() >= until_ns)
            return true;
        if (!pump(link, silence_ns, until_ns, err))
            return false;
    }
}

bool im_link_greet(struct im_link *link, struct im_buf *hello, struct im_error *err) {
    g_autofree char *nothing = read_between(link, IM_LINK_MAGIC, "", err);

    if (!nothing || !receive(link, patience_ns(link), 0, err))
        return false;
    if (link->frame.type != IM_MSG_HELLO)
        return lose(link, "the runner did not greet", 0, err);
    im_buf_append(hello, link->frame.payload.data, link->frame.payload.size);
    im_buf_truncate(&link->errors, 0);
    link->greeted = true;
    if (link->silence_ns)
        link->pinger = g_thread_new("pinger", keep_pinging, link);
    return true;
}

static void post(struct im_link *link, enum im_message type, uint16_t worker, const void *payload,
                 size_t size) {
    struct im_frame frame = {.type = (uint16_t)type,
                             .worker = worker,
                             .payload = {.data = (uint8_t *)payload, .size = size}};

    if (link->trace)
        im_trace_frame(link->name, ">", &frame);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&link->mutex);

    im_frame_encode(&link->out, type, worker, payload, size);
    flush(link);
}

bool im_link_send(struct im_link *link, enum im_message type, uint16_t worker, const void *payload,
                  size_t size, struct im_error *err) {
    if (link->interruptible && !im_interrupt_check(err))
        return false;
    if (im_link_lost(link)) {
        *err = link->failure;
        return false;
    }
    if (size > IM_FRAME_MAX_PAYLOAD_BYTES)
        return im_fail(err, IM_ERR_USAGE, "the settings take %zu bytes, and the limit is %d", size,
                       IM_FRAME_MAX_PAYLOAD_BYTES);
    post(link, type, worker, payload, size);
    link->asking = true;
    link->heard_ns = im_clock_ns();
    while (unsent_bytes(link) > UNSENT_BYTES) {
        if (!pump(link, link->silence_ns, 0, err))
            return false;
    }
    return true;
}

static bool take_error(const struct im_link *link, int64_t passed_timeout_ns,
                       const struct im_reply *reply, struct im_error *err) {
    im_frame_decode_error(&link->frame.payload, err);
    if (!im_fields_get(&link->frame.payload, "ended"))
        return false;
    if (passed_timeout_ns)
        im_error_set(err, IM_ERR_RUNTIME, "the runtime timed out after %.3g s and was stopped",
                     (double)passed_timeout_ns / 1e9);
    if (reply->log.size) {
        im_error_append(err, "Its last output:");
        im_trace_quote(&reply->log, err);
    }
    return false;
}

bool im_link_await(struct im_link *link, uint16_t worker, int64_t timeout_ns,
                   struct im_reply *reply, struct im_error *err) {
    int64_t until_ns = timeout_ns > 0 ? im_clock_ns() + MIN(timeout_ns, INT64_MAX / 2) : 0;
    const struct im_buf *payload = &link->frame.payload;
    bool aborted = false;

    im_buf_truncate(&reply->fields, 0);
    im_buf_truncate(&reply->data, 0);
    im_buf_truncate(&reply->log, 0);
    link->heard_ns = im_clock_ns();
    while (receive(link, aborted ? patience_ns(link) : link->silence_ns, aborted ? 0 : until_ns,
                   err)) {
        link->asking &= link->frame.type != IM_MSG_OK && link->frame.type != IM_MSG_ERROR;
        switch (link->frame.type) {
        case 0:
            post(link, IM_MSG_ABORT, worker, NULL, 0);
            link->heard_ns = im_clock_ns();
            aborted = true;
            break;
        case IM_MSG_DATA:
            im_buf_append(&reply->data, payload->data, payload->size);
            break;
        case IM_MSG_LOG:
            im_buf_append(&reply->log, payload->data, payload->size);
            break;
        case IM_MSG_OK:
            im_buf_append(&reply->fields, payload->data, payload->size);
            return true;
        case IM_MSG_ERROR:
            return take_error(link, aborted ? timeout_ns : 0, reply, err);
        case IM_MSG_QUIT:
            return lose(link, "the runner was told to stop, or did not hear from us in time",
                        IM_NS_PER_S, err);
        default:
            return lose(link, "what came from the runner was garbled", 0, err);
        }
    }
    return false;
}

bool im_link_ask(struct im_link *link, enum im_message type, const struct im_buf *fields,
                 struct im_reply *reply, struct im_error *err) {
    return im_link_send(link, type, 0, fields ? fields->data : NULL, fields ? fields->size : 0,
                        err) &&
           im_link_await(link, 0, 0, reply, err);
}

void im_link_ignore_interrupt(struct im_link *link) {
    IM_AUTO_REPLY reply = {0};
    struct im_error ignored = {0};

    link->interruptible = false;
    if (link->asking)
        im_link_await(link, 0, 1, &reply, &ignored);
}

static bool say_goodbye(struct im_link *link, struct im_buf *report) {
    struct im_error ignored = {0};

    link->interruptible = false;
    post(link, IM_MSG_QUIT, 0, NULL, 0);
    link->heard_ns = im_clock_ns();
    while (receive(link, patience_ns(link), 0, &ignored)) {
        if (link->frame.type == IM_MSG_QUIT) {
            im_buf_append(report, link->frame.payload.data, link->frame.payload.size);
            return true;
        }
    }
    return false;
}

bool im_link_close(struct im_link *link, struct im_buf *report) {
    if (!link)
        return false;
    bool reported = link->greeted && !im_link_lost(link) && say_goodbye(link, report);

    stop_pinging(link);
    im_child_finish(&link->child, reported ? 5 * IM_NS_PER_S : IM_NS_PER_S / 2);
    g_mutex_clear(&link->mutex);
    g_cond_clear(&link->closing_changed);
    im_buf_free(&link->in);
    im_buf_free(&link->out);
    im_buf_free(&link->errors);
    im_buf_free(&link->frame.payload);
    g_free(link->name);
    g_free(link);
    return reported;
}
