#include "target/change.h"

#include <string.h>

#include "protocol/clock.h"
#include "util/text.h"

#define CHANGE_TIMEOUT_NS (15 * IM_NS_PER_S)

enum { QUOTED_BYTES = 300 };

void im_change_note_failure(struct im_target *target, const char *what) {
    im_strings_add(&target->not_stabilized, target->arena, what);
}

const char *im_change_quote(struct im_target *target, const char *text) {
    g_autofree char *word = g_shell_quote(text);

    return im_arena_strdup(target->arena, word);
}

/* Clocks and screens take a moment to follow. */
static const char *confirmed(struct im_target *target, const char *command, const char *check) {
    if (!check)
        return command;
    return IM_TEXT(
        target,
        "%s && { for try in 1 2 3 4 5 6 7 8 9 10; do %s && exit; sleep 0.1 || sleep 1; done;"
        " echo it did not take effect; exit 1; }",
        command, check);
}

static const char *explain(struct im_target *target, const struct im_buf *output, int64_t status) {
    g_autofree char *said = im_text_decode(im_buf_text(output), MIN(output->size, QUOTED_BYTES));
    g_autofree char *line = im_text_one_line(g_strstrip(said));

    if (g_str_has_suffix(line, "."))
        line[strlen(line) - 1] = 0;
    return *line ? IM_TEXT(target, "%s", line)
                 : IM_TEXT(target, "the command gave exit status %jd", (intmax_t)status);
}

static const char *first_line(struct im_target *target, const struct im_error *err) {
    return IM_TEXT(target, "%.*s", (int)strcspn(err->message, "\n"), err->message);
}

const char *im_change_refusal(struct im_target *target, const char *command) {
    IM_AUTO_BUF output = {0};
    struct im_error err = {0};
    int status;

    if (!im_target_shell(target, command, CHANGE_TIMEOUT_NS, &status, &output, &err))
        return first_line(target, &err);
    return status || output.size ? explain(target, &output, status) : NULL;
}

const char *im_change_try(struct im_target *target, const struct im_device_change *change) {
    const char *undo = confirmed(target, change->undo, change->is_old);
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};
    struct im_error err = {0};

    if (g_str_equal(change->old, change->new))
        return NULL;
    im_fields_add(&request, "label", change->label);
    im_fields_add(&request, "command", confirmed(target, change->command, change->is_new));
    /* A change that was refused needs no undoing, which would be refused too. */
    im_fields_add(&request, "undo",
                  change->is_old ? IM_TEXT(target, "%s && exit; %s", change->is_old, undo) : undo);
    im_fields_add_int(&request, "timeout_ns", CHANGE_TIMEOUT_NS);
    target->tuned = true;
    if (!im_link_ask(target->link, IM_MSG_TUNE, &request, &reply, &err))
        return first_line(target, &err);
    int64_t status = im_fields_get_int(&reply.fields, "status", -1);

    return status ? explain(target, &reply.data, status) : NULL;
}

bool im_change_make(struct im_target *target, const struct im_device_change *change) {
    const char *why = im_change_try(target, change);

    if (why)
        im_change_note_failure(
            target, IM_TEXT(target, "set %s to %s: %s", change->label, change->new, why));
    else
        im_strings_add(&target->stabilized, target->arena,
                       IM_TEXT(target, "%s: %s", change->label, change->new));
    return !why;
}

const char *im_change_find_privilege(struct im_target *target, const char *path) {
    /* Magisk's su, and that of Android's debug builds. On a board, su would ask for a password. */
    static const char *const on_phones[] = {"sh -c", "su -c", "su 0 sh -c", NULL};
    static const char *const elsewhere[] = {"sh -c", "sudo -n sh -c", NULL};
    const char *test = im_change_quote(
        target, IM_TEXT(target, "test -w %s && echo writable", im_change_quote(target, path)));

    for (const char *const *way = target->android ? on_phones : elsewhere; *way; way++) {
        g_autofree char *said = im_target_query(target, IM_TEXT(target, "%s %s", *way, test));

        if (said && g_str_has_suffix(said, "writable"))
            return *way;
        if (!target->stabilizing)
            break;
    }
    return NULL;
}
