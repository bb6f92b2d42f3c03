#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "protocol/supervisor_protocol.h"
#include "runner/supervisor/state.h"

enum { READ_BYTES = 1 << 18, MAX_WAIT_MS = 3600 * 1000 };

static int signal_pipe[2] = {-1, -1};
static volatile sig_atomic_t told_to_end;

static void on_signal(int number) {
    int saved_errno = errno;

    if (number != SIGCHLD)
        told_to_end = 1;
    ssize_t ignored = write(signal_pipe[1], "", 1);
    (void)ignored;
    errno = saved_errno;
}

bool im_wire_open(struct im_wire *wire, int64_t silence_ns) {
    static const int caught[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigset_t none;

    if (pipe(signal_pipe) != 0)
        return false;
    im_descriptor_prepare(signal_pipe[0]);
    im_descriptor_prepare(signal_pipe[1]);
    im_descriptor_prepare(STDIN_FILENO);
    im_descriptor_prepare(STDOUT_FILENO);
#ifdef F_SETPIPE_SZ
    /* Where sshd gives us a pipe, a larger one wakes both sides less often during a push. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, READ_BYTES);
#endif
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        sigaction(caught[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    *wire = (struct im_wire){.silence_ns = silence_ns, .heard_ns = im_clock_ns()};
    im_buf_append(&wire->out, IM_LINK_MAGIC, strlen(IM_LINK_MAGIC));
    return true;
}

/* Returns how much is still unsent. */
static size_t flush(struct im_wire *wire) {
    ssize_t written = wire->out.size ? write(STDOUT_FILENO, wire->out.data, wire->out.size) : 0;

    if (written > 0) {
        im_buf_consume(&wire->out, (size_t)written);
    } else if (written < 0 && errno != EAGAIN && errno != EINTR) {
        im_buf_truncate(&wire->out, 0);
        wire->over = true;
    }
    return wire->out.size;
}

void im_wire_send(struct im_wire *wire, enum im_message type, uint16_t worker, const void *payload,
                  size_t size) {
    im_frame_encode(&wire->out, type, worker, payload, size);
    wire->sent_ns = im_clock_ns();
}

void im_wire_send_data(struct im_wire *wire, const struct im_buf *data) {
    for (size_t at = 0; at < data->size; at += IM_FRAME_MAX_PAYLOAD_BYTES) {
        size_t left = data->size - at;

        im_wire_send(wire, IM_MSG_DATA, 0, data->data + at,
                     left < IM_FRAME_MAX_PAYLOAD_BYTES ? left : IM_FRAME_MAX_PAYLOAD_BYTES);
    }
}

/* Acts on the frames at the front that need no answer. */
static void take_signals(struct im_wire *wire) {
    struct im_frame frame;

    while (im_frame_peek(&wire->in, &frame) == IM_FRAME_WHOLE && !frame.payload.size) {
        uint16_t type = frame.type;

        if (type == IM_MSG_QUIT)
            wire->over = true;
        else if (type == IM_MSG_ABORT)
            wire->aborted = true;
        else if (type != IM_MSG_PING)
            return;
        im_buf_consume(&wire->in, IM_FRAME_HEADER_BYTES);
    }
}

/* A read that ends with the next header leaves next to nothing to move when a frame is dropped. */
static size_t wanted_bytes(const struct im_buf *in) {
    struct im_frame frame;

    if (im_frame_peek(in, &frame) != IM_FRAME_PARTIAL || !frame.payload.size)
        return READ_BYTES;
    return IM_FRAME_HEADER_BYTES + frame.payload.size - in->size + IM_FRAME_HEADER_BYTES;
}

static void receive(struct im_wire *wire) {
    size_t held = wire->in.size;
    size_t wanted = wanted_bytes(&wire->in);
    ssize_t got = read(STDIN_FILENO, im_buf_grow(&wire->in, wanted), wanted);

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        wire->over = true;
    im_buf_truncate(&wire->in, held + (got > 0 ? (size_t)got : 0));
    if (got <= 0)
        return;
    wire->heard_ns = im_clock_ns();
    /* Any bytes earn a PONG: on a slow link, a PING queues behind megabytes of a file. */
    if (wire->silence_ns &&
        wire->heard_ns - wire->sent_ns > wire->silence_ns / IM_PINGS_PER_SILENCE / 2)
        im_wire_send(wire, IM_MSG_PONG, 0, NULL, 0);
    take_signals(wire);
}

static int wait_ms(const struct im_wire *wire, int64_t until_ns) {
    int64_t silent_at_ns = wire->heard_ns + wire->silence_ns;

    if (wire->silence_ns && !wire->over && (!until_ns || silent_at_ns < until_ns))
        until_ns = silent_at_ns;
    if (!until_ns)
        return -1;
    int64_t left_ms = (until_ns - im_clock_ns() + IM_NS_PER_MS - 1) / IM_NS_PER_MS;
    return left_ms < 0 ? 0 : left_ms > MAX_WAIT_MS ? MAX_WAIT_MS : (int)left_ms;
}

void im_wire_wait(struct im_wire *wire, struct pollfd *extra, size_t count, int64_t until_ns) {
    enum { INPUT, OUTPUT, SIGNALS, OWN };
    struct pollfd watch[OWN + IM_WIRE_MAX_EXTRA];
    char signals[64];

    watch[INPUT] = (struct pollfd){wire->over ? -1 : STDIN_FILENO, POLLIN, 0};
    watch[OUTPUT] = (struct pollfd){wire->out.size ? STDOUT_FILENO : -1, POLLOUT, 0};
    watch[SIGNALS] = (struct pollfd){signal_pipe[0], POLLIN, 0};
    for (size_t i = 0; i < count; i++)
        watch[OWN + i] = (struct pollfd){extra[i].fd, extra[i].events, 0};
    int ready = poll(watch, (nfds_t)(OWN + count), wait_ms(wire, until_ns));

    for (size_t i = 0; i < count; i++)
        extra[i].revents = watch[OWN + i].revents;
    while (watch[SIGNALS].revents && read(signal_pipe[0], signals, sizeof signals) > 0)
        continue;
    if (watch[OUTPUT].revents)
        flush(wire);
    if (watch[INPUT].revents)
        receive(wire);
    if (told_to_end ||
        (ready >= 0 && wire->silence_ns && im_clock_ns() - wire->heard_ns >= wire->silence_ns))
        wire->over = true;
}

bool im_wire_peek(struct im_wire *wire, struct im_frame *frame) {
    take_signals(wire);
    enum im_frame_status status = im_frame_peek(&wire->in, frame);

    if (status == IM_FRAME_BAD)
        wire->over = true;
    return !wire->over && status == IM_FRAME_WHOLE;
}

bool im_wire_take(struct im_wire *wire, struct im_frame *frame) {
    struct im_frame next;

    if (!im_wire_peek(wire, &next))
        return false;
    im_frame_decode(&wire->in, frame);
    wire->aborted = false;
    take_signals(wire);
    return true;
}

void im_wire_close(struct im_wire *wire) {
    int64_t until_ns = im_clock_ns() + IM_NS_PER_S;

    while (flush(wire) && im_clock_ns() < until_ns) {
        struct pollfd watch = {STDOUT_FILENO, POLLOUT, 0};

        poll(&watch, 1, 100);
    }
    im_buf_free(&wire->in);
    im_buf_free(&wire->out);
}
