/* Child processes, started from an argument list and never through a shell. */
#ifndef IM_UTIL_PROCESS_H
#define IM_UTIL_PROCESS_H

#include <stdint.h>
#include <sys/types.h>

#include "protocol/buf.h"

struct im_command_line {
    const char *const *argv; /* ends with NULL; argv[0] is looked up in PATH */
    const char *const *env;  /* "NAME=VALUE" on top of ours; ends with NULL; may be NULL */
    const char *folder;      /* NULL: ours */
};

/* A child in its own process group, holding no descriptor but its three pipes. */
struct im_child {
    pid_t pid;
    int input, output, errors; /* our ends, non-blocking; set one to -1 after closing it */
};

bool im_child_start(const struct im_command_line *command, struct im_child *child,
                    struct im_error *err);
/* For a child that is sent files: a larger pipe wakes both sides less often. Best effort. */
void im_child_widen_input(const struct im_child *child);
/* Closes the child's input, gives it `grace_ns` to exit, then kills its group. Closes the pipes.
 * Returns the exit status, or 128 plus the signal. */
int im_child_finish(struct im_child *child, int64_t grace_ns);

struct im_process {
    struct im_command_line command;
    const void *input;
    size_t input_bytes;
    int64_t timeout_ns; /* 0: none */
    /* Optional: gets stdout and stderr as they come, in place of the two buffers. */
    void (*on_output)(const char *bytes, size_t size, void *context);
    /* Optional: the same for stdout alone. Returning false kills the command. */
    bool (*on_data)(const char *bytes, size_t size, void *context);
    void *context;

    int status; /* as from im_child_finish() */
    struct im_buf output, errors;
};

/* Runs the command to its end. Fails only if it cannot start, times out or is interrupted: the
 * caller judges `status`, and in every case calls im_process_clear(). */
bool im_process_run(struct im_process *process, struct im_error *err);
void im_process_clear(struct im_process *process);

#define IM_AUTO_PROCESS __attribute__((cleanup(im_process_clear))) struct im_process

/* The path of this program. Valid until exit. */
const char *im_process_own_path(void);

#endif
