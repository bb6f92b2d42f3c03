/* The commands that undo our changes to the machine, as fields of label and command. Each is on
 * disk before its change is made, so the next supervisor can finish for one that was killed. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/io.h"
#include "runner/supervisor/state.h"

#define UNDO_TIMEOUT_NS (15 * IM_NS_PER_S)

enum { MAX_JOURNAL_BYTES = 16 << 20 };

/* It lies in the folder that is locked, so that a contact through any push folder finds it. */
static struct im_buf journal_name(const char *suffix) {
    struct im_buf name = {0};

    im_buf_printf(&name, "infermeter-%u.undo%s", (unsigned)geteuid(), suffix);
    return name;
}

static void load(const struct im_supervisor *supervisor, struct im_buf *entries) {
    IM_AUTO_BUF name = journal_name("");
    int descriptor = openat(supervisor->lock, im_buf_text(&name),
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    /* Anyone may write in a temporary folder, and these are commands that we run. */
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        status.st_nlink == 1 && !(status.st_mode & (S_IWGRP | S_IWOTH)))
        im_read_all(descriptor, MAX_JOURNAL_BYTES, entries);
    im_descriptor_close(&descriptor);
}

static bool save(const struct im_supervisor *supervisor, const struct im_buf *entries) {
    IM_AUTO_BUF name = journal_name("");
    IM_AUTO_BUF partial = journal_name(".partial");
    int folder = supervisor->lock;

    unlinkat(folder, im_buf_text(&partial), 0);
    if (!entries->size)
        return unlinkat(folder, im_buf_text(&name), 0) == 0;
    int descriptor =
        openat(folder, im_buf_text(&partial), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = descriptor >= 0 && im_write_all(descriptor, entries->data, entries->size) &&
              fsync(descriptor) == 0 &&
              renameat(folder, im_buf_text(&partial), folder, im_buf_text(&name)) == 0;
    int failure = errno;

    im_descriptor_close(&descriptor);
    unlinkat(folder, im_buf_text(&partial), 0);
    errno = failure;
    return ok;
}

bool im_journal_add(const struct im_supervisor *supervisor, const char *label, const char *undo,
                    struct im_error *err) {
    IM_AUTO_BUF entries = {0};

    /* Newest first, which is the order to undo them in. */
    im_fields_add(&entries, label, undo);
    load(supervisor, &entries);
    return save(supervisor, &entries) ||
           im_fail(err, IM_ERR_TARGET, "cannot note the old value: %s", strerror(errno));
}

void im_journal_replay(struct im_supervisor *supervisor, struct im_buf *answer) {
    IM_AUTO_BUF entries = {0};
    IM_AUTO_BUF failed = {0};

    load(supervisor, &entries);
    for (struct im_field entry = {0}; im_fields_next(&entries, &entry);) {
        struct im_shell undo = {
            .command = entry.value, .timeout_ns = UNDO_TIMEOUT_NS, .must_finish = true};
        struct im_error ignored = {0};
        bool restored = im_shell_run(&supervisor->wire, &undo, &ignored) && undo.status == 0;

        im_fields_add(answer, restored ? "restored" : "unrestored", entry.key);
        if (!restored)
            im_fields_add(&failed, entry.key, entry.value);
        im_buf_free(&undo.output);
    }
    if (entries.size)
        save(supervisor, &failed);
}
