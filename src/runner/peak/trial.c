#include "runner/peak/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/backend/process.h"

bool im_pin_to_cpu(int cpu, struct im_error *err) {
    char list[16];

    snprintf(list, sizeof list, "%d", cpu);
    return cpu < 0 || im_process_pin(list, err);
}

/* Dying of the signal would leave a core file, or on Android a crash report. */
static void end_quietly(int number) {
    (void)number;
    _exit(IM_TRIAL_TRAPPED);
}

static enum im_trial try_on_each(const struct im_kernel *kernel, const int *cpus, size_t count) {
    struct im_error reported_later;

    signal(SIGILL, end_quietly);
    signal(SIGSEGV, end_quietly);
    for (size_t i = 0; i < count; i++) {
        im_pin_to_cpu(cpus[i], &reported_later);
        if (!im_kernel_is_right(kernel))
            return IM_TRIAL_WRONG;
    }
    return IM_TRIAL_PASSED;
}

bool im_kernel_try(const struct im_kernel *kernel, const int *cpus, size_t count,
                   enum im_trial *outcome, struct im_error *err) {
    pid_t child = fork();
    int status = 0;

    if (child == 0)
        _exit((int)try_on_each(kernel, cpus, count));
    while (child > 0 && waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            child = -1;
    }
    if (child < 0)
        return im_fail(err, IM_ERR_RUNTIME, "cannot try the kernels: %s", strerror(errno));
    *outcome = WIFEXITED(status) && WEXITSTATUS(status) <= IM_TRIAL_WRONG
                   ? (enum im_trial)WEXITSTATUS(status)
                   : IM_TRIAL_TRAPPED;
    return true;
}
