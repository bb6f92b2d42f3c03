#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/worker_protocol.h"
#include "runner/supervisor/session.h"

#ifdef __APPLE__
#define LIBRARY_PATH "DYLD_LIBRARY_PATH"
#else
#define LIBRARY_PATH "LD_LIBRARY_PATH"
#endif

#define EXIT_GRACE_NS (5 * IM_NS_PER_S)

enum { READ_BYTES = 1 << 18 };

static void set_environment(const struct im_session *session, const struct im_buf *fields) {
    const char *libraries = im_fields_get(fields, "library_folder");
    IM_AUTO_BUF scratch = im_files_path(session, "scratch");
    IM_AUTO_BUF path = {0};

    /* What a crashed runtime leaves there is removed with the session. */
    setenv("TMPDIR", im_buf_text(&scratch), 1);
    /* ONNX Runtime 1.32 otherwise starts its uploader and writes a device id before it can be told
     * not to. */
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, "env") == 0)
            putenv((char *)field.value);
    }
    if (libraries && *libraries) {
        const char *others = getenv(LIBRARY_PATH);

        im_buf_printf(&path, "%s", libraries);
        if (others && *others)
            im_buf_printf(&path, ":%s", others);
        setenv(LIBRARY_PATH, im_buf_text(&path), 1);
    }
}

static _Noreturn void exec_worker(const struct im_session *session, const struct im_buf *fields,
                                  int channel) {
    const char *folder = im_fields_get(fields, "folder");

    set_environment(session, fields);
    if (dup2(channel, IM_WORKER_DESCRIPTOR) >= 0 && fcntl(IM_WORKER_DESCRIPTOR, F_SETFD, 0) == 0 &&
        (!folder || chdir(folder) == 0))
        execl(session->program, session->program, "--worker", (char *)NULL);
    perror("cannot start the worker");
    _exit(1);
}

static struct im_slot *find_slot(struct im_session *session, uint16_t number) {
    for (size_t i = 0; i < IM_MAX_WORKERS; i++) {
        if (session->slots[i].number == number)
            return &session->slots[i];
    }
    return NULL;
}

static struct im_slot *addressed_slot(struct im_session *session, const struct im_frame *request,
                                      struct im_error *err) {
    struct im_slot *slot = request->worker ? find_slot(session, request->worker) : NULL;

    if (!slot)
        im_error_set(err, IM_ERR_RUNTIME, "there is no worker %u", request->worker);
    return slot;
}

bool im_workers_spawn(struct im_session *session, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct im_slot *slot = find_slot(session, 0);
    int ends[2], output = -1;

    if (!slot)
        return im_fail(err, IM_ERR_RUNTIME, "at most %d workers run at once", IM_MAX_WORKERS);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return im_fail(err, IM_ERR_TARGET, "cannot start a worker: %s", strerror(errno));
    im_descriptor_prepare(ends[0]);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t pid = im_fork_child(&output);

    if (pid == 0)
        exec_worker(session, &request->payload, ends[1]);
    if (pid < 0) {
        im_error_set(err, IM_ERR_TARGET, "cannot start a worker: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    if (pid < 0)
        return false;
    /* Number 0 is skipped too, as it finds the free slot. */
    while (find_slot(session, ++session->last_number))
        continue;
    *slot = (struct im_slot){
        .number = session->last_number, .pid = pid, .channel = ends[0], .output = output};
    im_fields_add_int(answer, "worker", slot->number);
    return true;
}

void im_workers_wait(struct im_session *session, struct pollfd *extra, int64_t until_ns) {
    struct pollfd watch[IM_WIRE_MAX_EXTRA];
    struct im_slot *owners[IM_MAX_WORKERS];
    size_t count = 0;

    for (struct im_slot *slot = session->slots; slot < session->slots + IM_MAX_WORKERS; slot++) {
        if (slot->number && slot->output >= 0) {
            owners[count] = slot;
            watch[count++] = (struct pollfd){slot->output, POLLIN, 0};
        }
    }
    watch[count] = extra ? *extra : (struct pollfd){-1, 0, 0};
    im_wire_wait(&session->wire, watch, count + 1, until_ns);
    if (extra)
        *extra = watch[count];
    for (size_t i = 0; i < count; i++) {
        if (watch[i].revents)
            im_drain(&owners[i]->output, &owners[i]->log);
    }
}

static bool has_ended(const struct im_slot *slot) {
    siginfo_t info = {0};

    return !slot->pid || waitid(P_PID, (id_t)slot->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

/* Also ends whatever the worker started. */
static void reap(struct im_slot *slot) {
    if (slot->pid) {
        kill(-slot->pid, SIGKILL);
        kill(slot->pid, SIGKILL);
        waitpid(slot->pid, &slot->status, 0);
    }
    slot->pid = 0;
    im_drain(&slot->output, &slot->log);
    im_descriptor_close(&slot->output);
    im_descriptor_close(&slot->channel);
}

static void await_end(struct im_session *session, struct im_slot *slot) {
    int64_t until_ns = im_clock_ns() + EXIT_GRACE_NS;

    while (!has_ended(slot) && !session->wire.over && im_clock_ns() < until_ns)
        im_workers_wait(session, NULL, until_ns);
    reap(slot);
}

static void send_log(struct im_session *session, struct im_slot *slot) {
    im_drain(&slot->output, &slot->log);
    if (slot->log.size)
        im_wire_send(&session->wire, IM_MSG_LOG, slot->number, slot->log.data, slot->log.size);
    im_buf_truncate(&slot->log, 0);
}

static bool explain_end(const struct im_slot *slot, struct im_error *err) {
    static const struct {
        int number;
        const char *story;
    } signals[] = {
        {SIGSEGV, "crashed with SIGSEGV (segmentation fault)"},
        {SIGABRT, "crashed with SIGABRT (it aborted)"},
        {SIGBUS, "crashed with SIGBUS (bus error)"},
        {SIGFPE, "crashed with SIGFPE (arithmetic error)"},
        {SIGILL, "crashed with SIGILL: it uses an instruction that this CPU lacks"},
        {SIGKILL, "was killed by SIGKILL; the machine may have run out of memory"},
        {SIGTERM, "was ended by SIGTERM"},
    };

    if (!WIFSIGNALED(slot->status))
        return im_fail(err, IM_ERR_RUNTIME, "the runtime exited with status %d",
                       WEXITSTATUS(slot->status));
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        if (signals[i].number == WTERMSIG(slot->status))
            return im_fail(err, IM_ERR_RUNTIME, "the runtime %s", signals[i].story);
    }
    return im_fail(err, IM_ERR_RUNTIME, "the runtime crashed with signal %d (%s)",
                   WTERMSIG(slot->status), strsignal(WTERMSIG(slot->status)));
}

static bool report_end(struct im_session *session, struct im_slot *slot, struct im_buf *answer,
                       struct im_error *err) {
    await_end(session, slot);
    send_log(session, slot);
    im_fields_add_int(answer, "ended", 1);
    return explain_end(slot, err);
}

static void resume(struct im_slot *slot) {
    if (slot->paused && slot->pid)
        kill(slot->pid, SIGCONT);
    slot->paused = false;
}

static void release(struct im_slot *slot) {
    im_buf_free(&slot->log);
    slot->number = 0;
}

bool im_workers_control(struct im_session *session, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err) {
    struct im_slot *slot = addressed_slot(session, request, err);
    siginfo_t info;

    if (!slot)
        return false;
    if (request->type == IM_MSG_CLOSE) {
        resume(slot);
        im_descriptor_close(&slot->channel);
        await_end(session, slot);
        send_log(session, slot);
        if (WIFEXITED(slot->status))
            im_fields_add_int(answer, "status", WEXITSTATUS(slot->status));
        release(slot);
        return true;
    }
    if (has_ended(slot))
        return report_end(session, slot, answer, err);
    if (request->type == IM_MSG_RESUME) {
        resume(slot);
    } else if (!slot->paused) {
        /* The answer waits until every thread has stopped, as another worker runs next. */
        kill(slot->pid, SIGSTOP);
        waitid(P_PID, (id_t)slot->pid, &info, WSTOPPED | WEXITED | WNOWAIT);
        slot->paused = true;
    }
    return true;
}

/* One request on its way through a worker. */
struct exchange {
    struct im_buf unsent, received;
    struct im_frame frame;
    bool closed, answered;
};

static bool transfer(struct exchange *exchange, int channel) {
    size_t held = exchange->received.size;

    if (exchange->unsent.size) {
        ssize_t written = write(channel, exchange->unsent.data, exchange->unsent.size);

        if (written > 0)
            im_buf_consume(&exchange->unsent, (size_t)written);
    }
    ssize_t got = read(channel, im_buf_grow(&exchange->received, READ_BYTES), READ_BYTES);

    exchange->closed = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
    im_buf_truncate(&exchange->received, held + (got > 0 ? (size_t)got : 0));
    return got > 0;
}

static void pass_frames(struct exchange *exchange, struct im_wire *wire, struct im_slot *slot) {
    struct im_frame *frame = &exchange->frame;

    while (!exchange->answered) {
        enum im_frame_status status = im_frame_decode(&exchange->received, frame);

        if (status == IM_FRAME_PARTIAL)
            return;
        exchange->answered =
            status == IM_FRAME_WHOLE && (frame->type == IM_MSG_OK || frame->type == IM_MSG_ERROR);
        if (status == IM_FRAME_WHOLE && (frame->type == IM_MSG_DATA || frame->type == IM_MSG_LOG)) {
            im_wire_send(wire, (enum im_message)frame->type, slot->number, frame->payload.data,
                         frame->payload.size);
        } else if (!exchange->answered) {
            im_buf_printf(&slot->log, "\nthe worker's answer was garbled\n");
            exchange->closed = true;
            return;
        }
    }
}

static void run_exchange(struct im_session *session, struct im_slot *slot,
                         struct exchange *exchange, struct im_series *series) {
    struct im_wire *wire = &session->wire;

    while (!wire->over && !wire->aborted) {
        bool ended = has_ended(slot);
        bool got = transfer(exchange, slot->channel);

        pass_frames(exchange, wire, slot);
        if (exchange->answered || exchange->closed || (ended && !got))
            return;
        /* A large answer moves at the link's pace, and is never held whole. */
        bool congested = wire->out.size > IM_FRAME_MAX_PAYLOAD_BYTES;
        struct pollfd channel = {congested ? -1 : slot->channel,
                                 exchange->unsent.size ? POLLIN | POLLOUT : POLLIN, 0};

        im_workers_wait(session, &channel, series ? series->due_ns : 0);
        if (series && im_clock_ns() >= series->due_ns)
            im_series_record(series);
    }
}

bool im_workers_relay(struct im_session *session, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct im_slot *slot = addressed_slot(session, request, err);
    bool watched = request->type == IM_MSG_RUN && session->series.patterns.size;
    struct exchange exchange = {0};
    bool ok = false;

    if (!slot)
        return false;
    if (!slot->pid)
        return report_end(session, slot, answer, err);
    resume(slot);
    if (watched)
        im_series_record(&session->series);
    im_frame_encode(&exchange.unsent, (enum im_message)request->type, slot->number,
                    request->payload.data, request->payload.size);
    run_exchange(session, slot, &exchange, watched ? &session->series : NULL);
    if (watched) {
        im_series_record(&session->series);
        im_buf_truncate(&session->series.patterns, 0);
    }

    if (exchange.answered) {
        send_log(session, slot);
        ok = exchange.frame.type == IM_MSG_OK;
        if (ok)
            im_buf_append(answer, exchange.frame.payload.data, exchange.frame.payload.size);
        else
            im_frame_decode_error(&exchange.frame.payload, err);
    } else {
        if (session->wire.aborted)
            reap(slot);
        report_end(session, slot, answer, err);
    }
    im_buf_free(&exchange.unsent);
    im_buf_free(&exchange.received);
    im_buf_free(&exchange.frame.payload);
    return ok;
}

void im_workers_kill(struct im_session *session) {
    for (struct im_slot *slot = session->slots; slot < session->slots + IM_MAX_WORKERS; slot++) {
        if (slot->number) {
            reap(slot);
            release(slot);
        }
    }
}
