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
#include "runner/supervisor/files.h"

#ifdef __APPLE__
#define LIBRARY_PATH "DYLD_LIBRARY_PATH"
#else
#define LIBRARY_PATH "LD_LIBRARY_PATH"
#endif

#define EXIT_GRACE_NS (5 * IM_NS_PER_S)

enum { READ_BYTES = 1 << 18 };

static void set_environment(const struct im_supervisor *supervisor, const struct im_buf *fields) {
    const char *libraries = im_fields_get(fields, "library_folder");
    IM_AUTO_BUF scratch = im_files_path(supervisor, IM_SCRATCH);
    IM_AUTO_BUF path = {0};

    /* What a crashed runtime leaves there is removed with the session. */
    setenv("TMPDIR", im_buf_text(&scratch), 1);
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

static _Noreturn void exec_worker(const struct im_supervisor *supervisor,
                                  const struct im_buf *fields, int channel) {
    const char *folder = im_fields_get(fields, "folder");

    set_environment(supervisor, fields);
    if (dup2(channel, IM_WORKER_DESCRIPTOR) >= 0 && fcntl(IM_WORKER_DESCRIPTOR, F_SETFD, 0) == 0 &&
        (!folder || chdir(folder) == 0))
        execl(supervisor->program, supervisor->program, "--worker", (char *)NULL);
    perror("cannot start the worker");
    _exit(1);
}

static struct im_worker_process *find_worker(struct im_supervisor *supervisor, uint16_t number) {
    for (size_t i = 0; i < IM_MAX_WORKERS; i++) {
        if (supervisor->workers[i].number == number)
            return &supervisor->workers[i];
    }
    return NULL;
}

static struct im_worker_process *addressed_worker(struct im_supervisor *supervisor,
                                                  const struct im_frame *request,
                                                  struct im_error *err) {
    struct im_worker_process *worker =
        request->worker ? find_worker(supervisor, request->worker) : NULL;

    if (!worker)
        im_error_set(err, IM_ERR_RUNTIME, "there is no worker %u", request->worker);
    return worker;
}

bool im_workers_spawn(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct im_worker_process *worker = find_worker(supervisor, 0);
    int ends[2], output = -1;

    if (!worker)
        return im_fail(err, IM_ERR_RUNTIME, "at most %d workers run at once", IM_MAX_WORKERS);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return im_fail(err, IM_ERR_TARGET, "cannot start a worker: %s", strerror(errno));
    im_descriptor_prepare(ends[0]);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t pid = im_fork_child(&output);

    if (pid == 0)
        exec_worker(supervisor, &request->payload, ends[1]);
    if (pid < 0) {
        im_error_set(err, IM_ERR_TARGET, "cannot start a worker: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    if (pid < 0)
        return false;
    /* Number 0 is skipped too, as it finds the free place. */
    while (find_worker(supervisor, ++supervisor->last_number))
        continue;
    *worker = (struct im_worker_process){
        .number = supervisor->last_number, .pid = pid, .channel = ends[0], .output = output};
    im_fields_add_int(answer, "worker", worker->number);
    return true;
}

void im_workers_wait(struct im_supervisor *supervisor, struct pollfd *extra, int64_t until_ns) {
    struct pollfd watch[IM_WIRE_MAX_EXTRA];
    struct im_worker_process *owners[IM_MAX_WORKERS];
    size_t count = 0;

    for (struct im_worker_process *worker = supervisor->workers;
         worker < supervisor->workers + IM_MAX_WORKERS; worker++) {
        if (worker->number && worker->output >= 0) {
            owners[count] = worker;
            watch[count++] = (struct pollfd){worker->output, POLLIN, 0};
        }
    }
    watch[count] = extra ? *extra : (struct pollfd){-1, 0, 0};
    im_wire_wait(&supervisor->wire, watch, count + 1, until_ns);
    if (extra)
        *extra = watch[count];
    for (size_t i = 0; i < count; i++) {
        if (watch[i].revents)
            im_drain(&owners[i]->output, &owners[i]->log);
    }
}

static bool has_ended(const struct im_worker_process *worker) {
    siginfo_t info = {0};

    return !worker->pid ||
           waitid(P_PID, (id_t)worker->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

/* Also ends whatever the worker started. */
static void reap(struct im_worker_process *worker) {
    if (worker->pid) {
        kill(-worker->pid, SIGKILL);
        kill(worker->pid, SIGKILL);
        waitpid(worker->pid, &worker->status, 0);
    }
    worker->pid = 0;
    im_drain(&worker->output, &worker->log);
    im_descriptor_close(&worker->output);
    im_descriptor_close(&worker->channel);
}

static void await_end(struct im_supervisor *supervisor, struct im_worker_process *worker) {
    int64_t until_ns = im_clock_ns() + EXIT_GRACE_NS;

    while (!has_ended(worker) && !supervisor->wire.over && im_clock_ns() < until_ns)
        im_workers_wait(supervisor, NULL, until_ns);
    reap(worker);
}

static void send_log(struct im_supervisor *supervisor, struct im_worker_process *worker) {
    im_drain(&worker->output, &worker->log);
    if (worker->log.size)
        im_wire_send(&supervisor->wire, IM_MSG_LOG, worker->number, worker->log.data,
                     worker->log.size);
    im_buf_truncate(&worker->log, 0);
}

static bool explain_end(const struct im_worker_process *worker, struct im_error *err) {
    static const struct {
        int number;
        const char *story;
    } signals[] = {
        {.number = SIGSEGV, .story = "crashed with SIGSEGV (segmentation fault)"},
        {.number = SIGABRT, .story = "crashed with SIGABRT (it aborted)"},
        {.number = SIGBUS, .story = "crashed with SIGBUS (bus error)"},
        {.number = SIGFPE, .story = "crashed with SIGFPE (arithmetic error)"},
        {.number = SIGILL,
         .story = "crashed with SIGILL: it uses an instruction that this CPU lacks"},
        {.number = SIGKILL,
         .story = "was killed by SIGKILL; the machine may have run out of memory"},
        {.number = SIGTERM, .story = "was ended by SIGTERM"},
    };

    if (!WIFSIGNALED(worker->status))
        return im_fail(err, IM_ERR_RUNTIME, "the runtime exited with status %d",
                       WEXITSTATUS(worker->status));
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        if (signals[i].number == WTERMSIG(worker->status))
            return im_fail(err, IM_ERR_RUNTIME, "the runtime %s", signals[i].story);
    }
    return im_fail(err, IM_ERR_RUNTIME, "the runtime crashed with signal %d (%s)",
                   WTERMSIG(worker->status), strsignal(WTERMSIG(worker->status)));
}

static bool report_end(struct im_supervisor *supervisor, struct im_worker_process *worker,
                       struct im_buf *answer, struct im_error *err) {
    await_end(supervisor, worker);
    send_log(supervisor, worker);
    im_fields_add_int(answer, "ended", 1);
    return explain_end(worker, err);
}

static void resume(struct im_worker_process *worker) {
    if (worker->paused && worker->pid)
        kill(worker->pid, SIGCONT);
    worker->paused = false;
}

static void release(struct im_worker_process *worker) {
    im_buf_free(&worker->log);
    worker->number = 0;
}

bool im_workers_control(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err) {
    struct im_worker_process *worker = addressed_worker(supervisor, request, err);
    siginfo_t info;

    if (!worker)
        return false;
    if (request->type == IM_MSG_CLOSE) {
        resume(worker);
        im_descriptor_close(&worker->channel);
        await_end(supervisor, worker);
        send_log(supervisor, worker);
        if (WIFEXITED(worker->status))
            im_fields_add_int(answer, "status", WEXITSTATUS(worker->status));
        release(worker);
        return true;
    }
    if (has_ended(worker))
        return report_end(supervisor, worker, answer, err);
    if (request->type == IM_MSG_RESUME) {
        resume(worker);
    } else if (!worker->paused) {
        /* The answer waits until every thread has stopped, as another worker runs next. */
        kill(worker->pid, SIGSTOP);
        waitid(P_PID, (id_t)worker->pid, &info, WSTOPPED | WEXITED | WNOWAIT);
        worker->paused = true;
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

static void pass_frames(struct exchange *exchange, struct im_wire *wire,
                        struct im_worker_process *worker) {
    struct im_frame *frame = &exchange->frame;

    while (!exchange->answered) {
        enum im_frame_status status = im_frame_decode(&exchange->received, frame);

        if (status == IM_FRAME_PARTIAL)
            return;
        exchange->answered =
            status == IM_FRAME_WHOLE && (frame->type == IM_MSG_OK || frame->type == IM_MSG_ERROR);
        if (status == IM_FRAME_WHOLE && (frame->type == IM_MSG_DATA || frame->type == IM_MSG_LOG)) {
            im_wire_send(wire, (enum im_message)frame->type, worker->number, frame->payload.data,
                         frame->payload.size);
        } else if (!exchange->answered) {
            im_buf_printf(&worker->log, "\nthe worker's answer was garbled\n");
            exchange->closed = true;
            return;
        }
    }
}

static void run_exchange(struct im_supervisor *supervisor, struct im_worker_process *worker,
                         struct exchange *exchange, struct im_series *series) {
    struct im_wire *wire = &supervisor->wire;

    while (!wire->over && !wire->aborted) {
        bool ended = has_ended(worker);
        bool got = transfer(exchange, worker->channel);

        pass_frames(exchange, wire, worker);
        if (exchange->answered || exchange->closed || (ended && !got))
            return;
        /* A large answer moves at the link's pace, and is never held whole. */
        bool congested = wire->out.size > IM_FRAME_MAX_PAYLOAD_BYTES;
        struct pollfd channel = {congested ? -1 : worker->channel,
                                 exchange->unsent.size ? POLLIN | POLLOUT : POLLIN, 0};

        im_workers_wait(supervisor, &channel, series ? series->due_ns : 0);
        if (series && im_clock_ns() >= series->due_ns)
            im_series_record(series);
    }
}

bool im_workers_relay(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct im_worker_process *worker = addressed_worker(supervisor, request, err);
    bool watched = request->type == IM_MSG_RUN && supervisor->series.patterns.size;
    struct exchange exchange = {0};
    bool ok = false;

    if (!worker)
        return false;
    if (!worker->pid)
        return report_end(supervisor, worker, answer, err);
    resume(worker);
    if (watched)
        im_series_record(&supervisor->series);
    im_frame_encode(&exchange.unsent, (enum im_message)request->type, worker->number,
                    request->payload.data, request->payload.size);
    run_exchange(supervisor, worker, &exchange, watched ? &supervisor->series : NULL);
    if (watched) {
        im_series_record(&supervisor->series);
        im_buf_truncate(&supervisor->series.patterns, 0);
    }

    if (exchange.answered) {
        send_log(supervisor, worker);
        ok = exchange.frame.type == IM_MSG_OK;
        if (ok)
            im_buf_append(answer, exchange.frame.payload.data, exchange.frame.payload.size);
        else
            im_frame_decode_error(&exchange.frame.payload, err);
    } else {
        if (supervisor->wire.aborted)
            reap(worker);
        report_end(supervisor, worker, answer, err);
    }
    im_buf_free(&exchange.unsent);
    im_buf_free(&exchange.received);
    im_buf_free(&exchange.frame.payload);
    return ok;
}

void im_workers_kill(struct im_supervisor *supervisor) {
    for (struct im_worker_process *worker = supervisor->workers;
         worker < supervisor->workers + IM_MAX_WORKERS; worker++) {
        if (worker->number) {
            reap(worker);
            release(worker);
        }
    }
}
