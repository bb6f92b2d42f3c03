#define _GNU_SOURCE
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "protocol/clock.h"
#include "util/interrupt.h"

enum { WIDE_PIPE_BYTES = 1 << 18 };

static void prepare_child(void *unused) {
    (void)unused;
    /* Ctrl-C then reaches only us, and we end the children in order. */
    setpgid(0, 0);
    signal(SIGPIPE, SIG_DFL);
}

static char **child_environment(const char *const *additions) {
    char **env = g_get_environ();

    for (; additions && *additions; additions++) {
        g_auto(GStrv) pair = g_strsplit(*additions, "=", 2);

        env = g_environ_setenv(env, pair[0], pair[1] ? pair[1] : "", TRUE);
    }
    return env;
}

bool im_child_start(const struct im_command_line *command, struct im_child *child,
                    struct im_error *err) {
    g_auto(GStrv) env = child_environment(command->env);
    g_autoptr(GError) failure = NULL;

    *child = (struct im_child){0, -1, -1, -1};
    /* A child that exits early must give us EPIPE, not a signal. */
    signal(SIGPIPE, SIG_IGN);
    if (!g_spawn_async_with_pipes(
            command->folder, (char **)command->argv, env,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_CLOEXEC_PIPES, prepare_child,
            NULL, &child->pid, &child->input, &child->output, &child->errors, &failure)) {
        if (g_error_matches(failure, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT))
            return im_fail(err, IM_ERR_FILE, "'%s' is not installed, or not on PATH",
                           command->argv[0]);
        return im_fail(err, IM_ERR_FILE, "%s", failure->message);
    }
    g_unix_set_fd_nonblocking(child->input, TRUE, NULL);
    g_unix_set_fd_nonblocking(child->output, TRUE, NULL);
    g_unix_set_fd_nonblocking(child->errors, TRUE, NULL);
    return true;
}

void im_child_widen_input(const struct im_child *child) {
#ifdef F_SETPIPE_SZ
    fcntl(child->input, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
#else
    (void)child;
#endif
}

static void close_pipe(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static bool has_exited(pid_t pid) {
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int im_child_finish(struct im_child *child, int64_t grace_ns) {
    int64_t end_ns = im_clock_ns() + grace_ns;
    int status = 0;

    close_pipe(&child->input);
    if (child->pid > 0) {
        for (gulong pause_us = 100; !has_exited(child->pid) && im_clock_ns() < end_ns;) {
            g_usleep(pause_us);
            pause_us = MIN(pause_us * 2, 10000);
        }
        if (!has_exited(child->pid))
            kill(-child->pid, SIGKILL);
        while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    child->pid = 0;
    close_pipe(&child->output);
    close_pipe(&child->errors);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Returns whether anything was read. */
static bool collect(struct im_process *process, pid_t pid, int *descriptor, struct im_buf *buf) {
    char block[65536];
    ssize_t got = *descriptor < 0 ? 0 : read(*descriptor, block, sizeof block);

    if (got > 0 && process->on_data && buf == &process->output) {
        if (!process->on_data(block, (size_t)got, process->context)) {
            kill(-pid, SIGKILL);
            close_pipe(descriptor);
        }
    } else if (got > 0 && process->on_output) {
        process->on_output(block, (size_t)got, process->context);
    } else if (got > 0) {
        im_buf_append(buf, block, (size_t)got);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_pipe(descriptor);
    }
    return got > 0;
}

static void feed(const struct im_process *process, int *descriptor, size_t *sent_bytes) {
    if (*descriptor >= 0 && *sent_bytes < process->input_bytes) {
        ssize_t written = write(*descriptor, (const char *)process->input + *sent_bytes,
                                process->input_bytes - *sent_bytes);

        if (written >= 0)
            *sent_bytes += (size_t)written;
        else if (errno != EAGAIN && errno != EINTR)
            close_pipe(descriptor);
    }
    if (*sent_bytes == process->input_bytes)
        close_pipe(descriptor);
}

bool im_process_run(struct im_process *process, struct im_error *err) {
    int64_t start_ns = im_clock_ns();
    size_t sent_bytes = 0;
    struct im_child child;

    if (!im_child_start(&process->command, &child, err))
        return false;
    for (;;) {
        /* A daemon that the child left, such as adb's server, may hold the pipes for ever. */
        bool exited = has_exited(child.pid);

        feed(process, &child.input, &sent_bytes);
        bool got_output = collect(process, child.pid, &child.output, &process->output);
        bool got_errors = collect(process, child.pid, &child.errors, &process->errors);
        bool late = process->timeout_ns && im_clock_ns() - start_ns > process->timeout_ns;

        if (exited && !got_output && !got_errors)
            break;
        if (late || im_interrupted()) {
            kill(-child.pid, SIGTERM);
            process->status = im_child_finish(&child, IM_NS_PER_S);
            return im_interrupt_check(err) &&
                   im_fail(err, IM_ERR_TARGET, "'%s' did not finish within %g s",
                           process->command.argv[0], (double)process->timeout_ns / 1e9);
        }
        struct pollfd watch[] = {{child.input, POLLOUT, 0},
                                 {child.output, POLLIN, 0},
                                 {child.errors, POLLIN, 0},
                                 {im_interrupt_descriptor(), POLLIN, 0}};
        poll(watch, G_N_ELEMENTS(watch), child.output < 0 && child.errors < 0 ? 1 : 50);
    }
    process->status = im_child_finish(&child, 0);
    return true;
}

void im_process_clear(struct im_process *process) {
    im_buf_free(&process->output);
    im_buf_free(&process->errors);
}

static void *find_own_path(void *unused) {
    (void)unused;
#ifdef __APPLE__
    char path[4096];
    uint32_t size = sizeof path;
    char *found = _NSGetExecutablePath(path, &size) == 0 ? realpath(path, NULL) : NULL;
#else
    char *found = g_file_read_link("/proc/self/exe", NULL);
#endif
    return found ? found : g_strdup("infermeter");
}

const char *im_process_own_path(void) {
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, find_own_path, NULL);
}
