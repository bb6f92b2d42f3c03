#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "runner/supervisor/state.h"

enum { TAIL_BYTES = 64 * 1024, READS_PER_DRAIN = 16, EXIT_CANNOT_RUN = 127 };

void im_descriptor_prepare(int descriptor) {
    fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

void im_descriptor_close(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void become_child(pid_t parent, int output) {
    static const int changed[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    for (size_t i = 0; i < sizeof changed / sizeof *changed; i++)
        signal(changed[i], SIG_DFL);
    /* A session, not just a group: without a terminal, sudo and su cannot stop to ask. */
    setsid();
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    if (getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
}

pid_t im_fork_child(int *output) {
    pid_t parent = getpid();
    int ends[2];

    if (pipe(ends) != 0)
        return -1;
    pid_t pid = fork();
    int saved_errno = errno;

    if (pid == 0)
        become_child(parent, ends[1]);
    close(ends[1]);
    if (pid > 0)
        im_descriptor_prepare(*output = ends[0]);
    else
        close(ends[0]);
    errno = saved_errno;
    return pid;
}

void im_drain(int *descriptor, struct im_buf *tail) {
    char block[TAIL_BYTES];

    /* Bounded, so that a child that never stops printing cannot starve the link. */
    for (int i = 0; i < READS_PER_DRAIN && *descriptor >= 0; i++) {
        ssize_t got = read(*descriptor, block, sizeof block);

        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (got <= 0) {
            im_descriptor_close(descriptor);
            return;
        }
        im_buf_append(tail, block, (size_t)got);
        if (tail->size > TAIL_BYTES)
            im_buf_consume(tail, tail->size - TAIL_BYTES);
    }
}

static _Noreturn void exec_shell(const struct im_shell *shell) {
    if (!shell->folder || chdir(shell->folder) == 0) {
        execlp("sh", "sh", "-c", shell->command, (char *)NULL);
        execl("/bin/sh", "sh", "-c", shell->command, (char *)NULL);
    }
    perror(shell->folder ? shell->folder : "sh");
    _exit(EXIT_CANNOT_RUN);
}

bool im_shell_run(struct im_wire *wire, struct im_shell *shell, struct im_error *err) {
    int64_t until_ns = shell->timeout_ns > 0 ? im_clock_ns() + shell->timeout_ns : 0;
    struct pollfd output = {-1, POLLIN, 0};
    pid_t pid = im_fork_child(&output.fd);
    int status = 0;

    if (pid < 0)
        return im_fail(err, IM_ERR_TARGET, "cannot start a shell: %s", strerror(errno));
    if (pid == 0)
        exec_shell(shell);
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if ((until_ns && im_clock_ns() >= until_ns) ||
            ((wire->over || wire->aborted) && !shell->must_finish)) {
            kill(-pid, SIGKILL);
            /* What has become root cannot be killed, and is then not waited for. */
            if (kill(pid, SIGKILL) == 0)
                waitpid(pid, &status, 0);
            im_descriptor_close(&output.fd);
            return im_fail(err, IM_ERR_TARGET, "the command did not finish within %g s",
                           (double)shell->timeout_ns / 1e9);
        }
        im_wire_wait(wire, &output, 1, until_ns);
        im_drain(&output.fd, &shell->output);
    }
    im_drain(&output.fd, &shell->output);
    im_descriptor_close(&output.fd);
    shell->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}
