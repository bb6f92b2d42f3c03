/* The commands that undo our changes to the machine, as fields of label and command. Each is on
 * disk before its change is made, so the next supervisor can finish for one that was killed. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runner/supervisor/session.h"

#define UNDO_TIMEOUT_NS (15 * IM_NS_PER_S)

enum { MAX_JOURNAL_BYTES = 16 << 20 };

static void load(const struct im_session *session, struct im_buf *entries) {
    IM_AUTO_BUF path = im_files_path(session, "journal");

    im_files_read(im_buf_text(&path), MAX_JOURNAL_BYTES, entries);
}

static bool save(const struct im_session *session, const struct im_buf *entries) {
    IM_AUTO_BUF path = im_files_path(session, "journal");
    IM_AUTO_BUF partial = im_files_path(session, "scratch/journal");

    if (!entries->size)
        return unlink(im_buf_text(&path)) == 0;
    int descriptor = open(im_buf_text(&partial), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = descriptor >= 0 && im_files_write_all(descriptor, entries->data, entries->size) &&
              fsync(descriptor) == 0 && rename(im_buf_text(&partial), im_buf_text(&path)) == 0;

    im_descriptor_close(&descriptor);
    return ok;
}

bool im_journal_add(const struct im_session *session, const char *label, const char *undo,
                    struct im_error *err) {
    IM_AUTO_BUF entries = {0};

    /* Newest first, which is the order to undo them in. */
    im_fields_add(&entries, label, undo);
    load(session, &entries);
    return save(session, &entries) ||
           im_fail(err, IM_ERR_TARGET, "cannot note the old value: %s", strerror(errno));
}

void im_journal_replay(struct im_session *session, struct im_buf *answer) {
    IM_AUTO_BUF entries = {0};
    IM_AUTO_BUF failed = {0};

    load(session, &entries);
    for (struct im_field entry = {0}; im_fields_next(&entries, &entry);) {
        struct im_shell undo = {
            .command = entry.value, .timeout_ns = UNDO_TIMEOUT_NS, .must_finish = true};
        struct im_error ignored = {0};
        bool restored = im_shell_run(&session->wire, &undo, &ignored) && undo.status == 0;

        im_fields_add(answer, restored ? "restored" : "unrestored", entry.key);
        if (!restored)
            im_fields_add(&failed, entry.key, entry.value);
        im_buf_free(&undo.output);
    }
    if (entries.size)
        save(session, &failed);
}
