#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "experiment/steps/steps.h"
#include "protocol/clock.h"
#include "util/file.h"
#include "util/interrupt.h"

static bool take(int descriptor, const char *run_id, int64_t patience_ns, struct im_error *err) {
    int64_t start_ns = im_clock_ns();

    /* Any other failure means a file system without locks, where nothing can be done. */
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (im_clock_ns() - start_ns >= patience_ns)
            return im_fail(err, IM_ERR_FILE,
                           "another process is running '%s'; wait for it, or change project.run_id",
                           run_id);
        if (!im_interrupt_sleep(50 * IM_NS_PER_MS, err))
            return false;
    }
    return true;
}

static int lock(const struct im_experiment *experiment, const char *name, int64_t patience_ns,
                struct im_error *err) {
    g_autofree char *folder = im_experiment_path(experiment, ".locks");
    g_autofree char *path = g_build_filename(folder, name, NULL);

    if (!im_folder_make(folder, err))
        return -1;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

    if (descriptor < 0) {
        im_fail(err, IM_ERR_FILE, "cannot write %s: %s", path, g_strerror(errno));
    } else if (!take(descriptor, experiment->run_id, patience_ns, err)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

int im_step_lock(const struct im_experiment *experiment, const char *name, bool wait,
                 struct im_error *err) {
    /* A process that was just killed may need a moment to let go. */
    return lock(experiment, name, wait ? INT64_MAX : 2 * IM_NS_PER_S, err);
}

int im_step_try_lock(const struct im_experiment *experiment, const char *name) {
    struct im_error ignored;

    return lock(experiment, name, 0, &ignored);
}

void im_step_unlock(const int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
}
