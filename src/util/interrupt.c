#include "util/interrupt.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "protocol/clock.h"

enum { SIGNALS_TO_FORCE_EXIT = 3, EXIT_INTERRUPTED = 130 };

static int signal_pipe[2] = {-1, -1};
static atomic_int signals_seen;

static void on_signal(int number) {
    int saved_errno = errno;

    (void)number;
    if (atomic_fetch_add(&signals_seen, 1) + 1 >= SIGNALS_TO_FORCE_EXIT ||
        write(signal_pipe[1], "", 1) < 0)
        _exit(EXIT_INTERRUPTED);
    errno = saved_errno;
}

void im_interrupt_catch(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct sigaction hangup;

    if (signal_pipe[0] >= 0 || !g_unix_open_pipe(signal_pipe, FD_CLOEXEC, NULL))
        return;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup, a closed terminal must not end the run. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    /* A link that closes is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
}

bool im_interrupted(void) {
    return atomic_load(&signals_seen) > 0;
}

int im_interrupt_descriptor(void) {
    return signal_pipe[0];
}

bool im_interrupt_check(struct im_error *err) {
    return !im_interrupted() || im_fail(err, IM_ERR_INTERRUPTED, "interrupted");
}

bool im_interrupt_sleep(int64_t duration_ns, struct im_error *err) {
    int64_t end_ns = im_clock_ns() + duration_ns;

    for (int64_t left_ns = duration_ns; left_ns > 0 && !im_interrupted();
         left_ns = end_ns - im_clock_ns()) {
        struct pollfd watch = {.fd = signal_pipe[0], .events = POLLIN};

        poll(&watch, 1, (int)MIN(left_ns / IM_NS_PER_MS + 1, 60000));
    }
    return im_interrupt_check(err);
}
