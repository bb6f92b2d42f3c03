#include "runner/supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/checksum.h"
#include "protocol/supervisor_protocol.h"
#include "runner/supervisor/files.h"
#include "runner_revision.h"

enum { MAX_PROGRAM_BYTES = 64 << 20 };

const char im_supervisor_signature[] = IM_RUNNER_SIGNATURE IM_RUNNER_REVISION;

/* The lock is on the temporary folder itself: every user and every push folder then meets the same
 * one, and no file is left behind. */
static int open_lock(const struct im_supervisor *supervisor) {
    const char *const candidates[] = {getenv("TMPDIR"), "/data/local/tmp", "/tmp",
                                      im_buf_text(&supervisor->folder)};
    int descriptor = -1;

    for (size_t i = 0; descriptor < 0 && i < sizeof candidates / sizeof *candidates; i++) {
        if (candidates[i])
            descriptor = open(candidates[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return descriptor;
}

static bool take_lock(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    int lock = open_lock(supervisor);

    supervisor->limit_bytes = im_fields_get_int(&request->payload, "limit_bytes", 0);
    /* While we wait, the session that has the lock must not evict our program. */
    if (supervisor->limit_bytes)
        im_cache_touch(supervisor->program);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0) {
        int failure = errno;

        im_descriptor_close(&lock);
        im_fields_add_int(answer, "locked", 0);
        return failure == EWOULDBLOCK ||
               im_fail(err, IM_ERR_TARGET,
                       "cannot lock the temporary folder: %s; set TMPDIR to one on a local disk",
                       strerror(failure));
    }
    if (!im_files_prepare(supervisor, err)) {
        close(lock);
        return false;
    }
    supervisor->lock = lock;
    im_cache_begin(supervisor);
    im_fields_add_int(answer, "locked", 1);
    im_journal_replay(supervisor, answer);
    return true;
}

static bool run_command(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err) {
    const char *label = im_fields_get(&request->payload, "label");
    const char *undo = im_fields_get(&request->payload, "undo");
    struct im_shell shell = {
        .command = im_fields_get(&request->payload, "command"),
        .folder = im_fields_get(&request->payload, "folder"),
        .timeout_ns = im_fields_get_int(&request->payload, "timeout_ns", 0),
        /* A change that is cut short could land after its undo. */
        .must_finish = request->type == IM_MSG_TUNE,
    };

    if (!shell.command || (request->type == IM_MSG_TUNE && !(label && undo)))
        return im_fail(err, IM_ERR_TARGET, "%s lacks a key", im_frame_name(request->type));
    bool ok = (request->type != IM_MSG_TUNE || im_journal_add(supervisor, label, undo, err)) &&
              im_shell_run(&supervisor->wire, &shell, err);

    im_wire_send_data(&supervisor->wire, &shell.output);
    im_fields_add_int(answer, "status", shell.status);
    im_buf_free(&shell.output);
    return ok;
}

static const struct service {
    bool (*serve)(struct im_supervisor *supervisor, const struct im_frame *request,
                  struct im_buf *answer, struct im_error *err);
    const char *keys; /* each between spaces */
    enum im_message type;
    bool needs_lock;
} services[] = {
    {.type = IM_MSG_PROBE, .serve = im_probe_machine, .keys = ""},
    {.type = IM_MSG_SENSE, .serve = im_probe_sense, .keys = " read watch "},
    {.type = IM_MSG_LOCK, .serve = take_lock, .keys = " limit_bytes "},
    {.type = IM_MSG_SHELL, .serve = run_command, .keys = " command timeout_ns folder "},
    {.type = IM_MSG_TUNE,
     .serve = run_command,
     .keys = " command timeout_ns label undo ",
     .needs_lock = true},
    {.type = IM_MSG_MISSING,
     .serve = im_uploads_missing,
     .keys = " path size stamp beside ",
     .needs_lock = true},
    {.type = IM_MSG_PUT,
     .serve = im_uploads_put,
     .keys = " path size stamp beside executable sha256 ",
     .needs_lock = true},
    {.type = IM_MSG_COPY,
     .serve = im_uploads_copy,
     .keys = " path size stamp beside executable sha256 ",
     .needs_lock = true},
    {.type = IM_MSG_MAKE_ROOM,
     .serve = im_cache_make_room,
     .keys = " needed_bytes ",
     .needs_lock = true},
    {.type = IM_MSG_CLEAN, .serve = im_clean, .keys = " push_folder search ", .needs_lock = true},
    {.type = IM_MSG_SPAWN,
     .serve = im_workers_spawn,
     .keys = " library_folder folder env ",
     .needs_lock = true},
    {.type = IM_MSG_PAUSE, .serve = im_workers_control, .keys = "", .needs_lock = true},
    {.type = IM_MSG_RESUME, .serve = im_workers_control, .keys = "", .needs_lock = true},
    {.type = IM_MSG_CLOSE, .serve = im_workers_control, .keys = "", .needs_lock = true},
};

static bool check_keys(const struct service *service, const struct im_frame *request,
                       struct im_error *err) {
    if (!im_fields_valid(&request->payload))
        return im_fail(err, IM_ERR_TARGET, "%s is garbled", im_frame_name(request->type));
    const char *unknown = im_fields_unknown_key(&request->payload, service->keys);

    return !unknown || im_fail(err, IM_ERR_TARGET, "%s has no key '%.100s'",
                               im_frame_name(request->type), unknown);
}

static bool serve(struct im_supervisor *supervisor, const struct im_frame *request,
                  struct im_buf *answer, struct im_error *err) {
    const char *cache_dir =
        request->type == IM_MSG_LOAD ? im_fields_get(&request->payload, "cache_dir") : NULL;

    /* A worker starts in the cache, so a relative --cache-dir is one of its entries. */
    if (cache_dir)
        im_cache_use(supervisor, cache_dir + (strncmp(cache_dir, "./", 2) == 0 ? 2 : 0), false);
    if (request->type >= IM_MSG_DESCRIBE)
        return im_workers_relay(supervisor, request, answer, err);
    for (size_t i = 0; i < sizeof services / sizeof *services; i++) {
        if (services[i].type != request->type)
            continue;
        if (services[i].needs_lock && supervisor->lock < 0)
            return im_fail(err, IM_ERR_TARGET, "%s needs the lock", im_frame_name(request->type));
        return check_keys(&services[i], request, err) &&
               services[i].serve(supervisor, request, answer, err);
    }
    return im_fail(err, IM_ERR_TARGET, "request %u is unknown", request->type);
}

static void answer_request(struct im_supervisor *supervisor, const struct im_frame *request) {
    IM_AUTO_BUF answer = {0};
    struct im_error err = {0};
    bool ok = serve(supervisor, request, &answer, &err);

    if (!ok) {
        im_fields_add_int(&answer, "kind", err.kind);
        im_fields_add(&answer, "message", err.message);
    }
    /* What our own end did to a worker is not the runtime's failure. */
    if (!supervisor->wire.over)
        im_wire_send(&supervisor->wire, ok ? IM_MSG_OK : IM_MSG_ERROR, request->worker, answer.data,
                     answer.size);
}

static void say_hello(struct im_supervisor *supervisor) {
    struct im_checksum checksum = {0};
    IM_AUTO_BUF program = {0};
    IM_AUTO_BUF hello = {0};

    im_files_read(supervisor->program, MAX_PROGRAM_BYTES, &program);
    im_checksum_add(&checksum, program.data, program.size);
    im_fields_add(&hello, "revision", IM_RUNNER_REVISION);
    im_fields_add(&hello, "checksum", im_checksum_text(&checksum).text);
    im_wire_send(&supervisor->wire, IM_MSG_HELLO, 0, hello.data, hello.size);
}

static void finish(struct im_supervisor *supervisor) {
    IM_AUTO_BUF report = {0};

    im_workers_kill(supervisor);
    if (supervisor->lock >= 0) {
        im_journal_replay(supervisor, &report);
        im_cache_trim(supervisor);
        im_files_tidy(supervisor);
    }
    im_descriptor_close(&supervisor->lock);
    im_wire_send(&supervisor->wire, IM_MSG_QUIT, 0, report.data, report.size);
    im_wire_close(&supervisor->wire);
    im_buf_free(&supervisor->folder);
    im_buf_free(&supervisor->used);
    im_buf_free(&supervisor->series.patterns);
    im_buf_free(&supervisor->series.records);
}

int im_supervisor_main(const char *program, const char *folder, int64_t silence_ms) {
    struct im_supervisor supervisor = {.program = program, .lock = -1};
    struct im_frame request = {0};

    if (!im_wire_open(&supervisor.wire, silence_ms * IM_NS_PER_MS))
        return 1;
    /* adbd starts us with a mask of 0. */
    umask(umask(0) | 022);
    im_buf_printf(&supervisor.folder, "%s", folder);
    say_hello(&supervisor);
    while (!supervisor.wire.over) {
        if (im_wire_take(&supervisor.wire, &request))
            answer_request(&supervisor, &request);
        else if (!supervisor.wire.over)
            im_workers_wait(&supervisor, NULL, 0);
    }
    im_buf_free(&request.payload);
    finish(&supervisor);
    return 0;
}
