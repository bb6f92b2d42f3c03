/* What the parts of the supervisor share. A function that serves a request appends to `answer`,
 * the fields of its OK. */
#ifndef IM_RUNNER_SUPERVISOR_STATE_H
#define IM_RUNNER_SUPERVISOR_STATE_H

#include <poll.h>
#include <sys/types.h>

#include "protocol/clock.h"
#include "protocol/fields.h"
#include "protocol/frame.h"

enum { IM_MAX_WORKERS = 128, IM_WIRE_MAX_EXTRA = IM_MAX_WORKERS + 1 };

/* The supervisor's end of the link. Nothing in it blocks. */
struct im_wire {
    struct im_buf in, out;
    int64_t silence_ns, heard_ns, sent_ns;
    bool over;    /* by QUIT, EOF, a signal, silence or a bad frame */
    bool aborted; /* ABORT came since the last request */
};

struct im_worker_process {
    uint16_t number; /* 0: free */
    pid_t pid;       /* 0: it has ended, with `status` */
    int status;
    int channel, output;
    bool paused;
    struct im_buf log;
};

struct im_series {
    struct im_buf patterns; /* fields; empty unless the next RUN is to be watched */
    struct im_buf records;
    int64_t period_ns, due_ns, count;
};

struct im_supervisor {
    const char *program;
    struct im_buf folder; /* the cache; absolute */
    int lock;             /* on the temporary folder; -1 until it is held */
    int64_t limit_bytes;  /* on the cache and the bundles; 0: none */
    int64_t began_ns;     /* when the lock was taken, by the file system's clock; 0: unknown */
    struct im_buf used;   /* fields: the paths that are not to be evicted */
    struct im_wire wire;
    struct im_series series;
    struct im_worker_process workers[IM_MAX_WORKERS];
    uint16_t last_number;
};

/* wire.c */
bool im_wire_open(struct im_wire *wire, int64_t silence_ns);
void im_wire_send(struct im_wire *wire, enum im_message type, uint16_t worker, const void *payload,
                  size_t size);
/* As DATA frames. */
void im_wire_send_data(struct im_wire *wire, const struct im_buf *data);
/* Serves the link until something happens on it or on `extra`, a child ends, or `until_ns` comes
 * (0: no limit). */
void im_wire_wait(struct im_wire *wire, struct pollfd *extra, size_t count, int64_t until_ns);
/* The next frame that is not a PING, ABORT or QUIT, if one has arrived. */
bool im_wire_take(struct im_wire *wire, struct im_frame *frame);
/* The same frame, left at the front of `in`, as by im_frame_peek(). */
bool im_wire_peek(struct im_wire *wire, struct im_frame *frame);
/* Gives what is unsent a moment to leave, and frees the buffers. */
void im_wire_close(struct im_wire *wire);

/* children.c */
void im_descriptor_prepare(int descriptor); /* non-blocking, and closed by exec */
void im_descriptor_close(int *descriptor);
/* Forks. The child has its own group, default signals and no stdin, writes to the pipe `output`,
 * and on Linux dies with us. */
pid_t im_fork_child(int *output);
/* Keeps the end of what can be read now. Closes the descriptor at EOF. */
void im_drain(int *descriptor, struct im_buf *tail);
/* `output` gets the end of what the command printed. Unless it `must_finish`, the end of the link
 * ends it. */
struct im_shell {
    const char *command, *folder;
    int64_t timeout_ns;
    bool must_finish;
    int status;
    struct im_buf output;
};
bool im_shell_run(struct im_wire *wire, struct im_shell *shell, struct im_error *err);

/* workers.c */
bool im_workers_spawn(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err);
/* PAUSE, RESUME and CLOSE. */
bool im_workers_control(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err);
bool im_workers_relay(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err);
/* im_wire_wait() that also collects what the workers print. */
void im_workers_wait(struct im_supervisor *supervisor, struct pollfd *extra, int64_t until_ns);
void im_workers_kill(struct im_supervisor *supervisor);

/* probe.c */
bool im_probe_machine(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err);
bool im_probe_sense(struct im_supervisor *supervisor, const struct im_frame *request,
                    struct im_buf *answer, struct im_error *err);
void im_series_record(struct im_series *series);

/* journal.c */
bool im_journal_add(const struct im_supervisor *supervisor, const char *label, const char *undo,
                    struct im_error *err);
/* Runs the undo commands, newest first. Those that fail stay for the next time. */
void im_journal_replay(struct im_supervisor *supervisor, struct im_buf *answer);

#endif
