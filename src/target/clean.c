/* Finds every push folder that holds something of ours, and has the runner remove that. The list of
 * push folders is kept on this machine, so that a target gets no file outside them. */
#include <string.h>

#include "target/state.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

/* In INFERMETER_HOME: a folder for each name of a target, with a file for each push folder. */
#define NOTES "push-folders"

enum { NAME_DIGITS = 16 };

static char *hashed_path(const char *folder, const char *text) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    return g_strdup_printf("%s/%.*s", folder, NAME_DIGITS, hash);
}

static char *notes_folder(const struct im_target *target) {
    g_autofree char *notes = im_home_path(NOTES);

    return hashed_path(notes, target->name);
}

/* Best effort: without the note, `clean` may need --push-dir. */
void im_target_note_push_folder(const struct im_target *target) {
    g_autofree char *folder = notes_folder(target);
    g_autofree char *note = hashed_path(folder, target->push_folder);
    struct im_error ignored = {0};

    if (!g_file_test(note, G_FILE_TEST_EXISTS) && im_folder_make(folder, &ignored))
        im_file_replace(note, target->push_folder, strlen(target->push_folder), &ignored);
}

/* Those of all targets, since one machine goes by many names: an alias, an address, a serial. */
static void add_noted_folders(const char *path, GHashTable *folders) {
    struct im_error ignored = {0};
    g_autofree char *folder = NULL;

    if (g_file_get_contents(path, &folder, NULL, NULL)) {
        if (g_path_is_absolute(folder))
            g_hash_table_add(folders, g_steal_pointer(&folder));
        return;
    }
    g_auto(GStrv) names = im_folder_list(path, &ignored);

    for (char **name = names; name && *name; name++) {
        g_autofree char *child = g_build_filename(path, *name, NULL);

        add_noted_folders(child, folders);
    }
}

static void add_other_folders(const struct im_target *target, struct im_buf *request) {
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *notes = im_home_path(NOTES);
    g_autofree char *base = g_path_get_dirname(target->push_folder);
    GHashTableIter iterator;
    void *folder;

    /* What other hosts deployed is mostly beside the default push folder. */
    im_fields_add(request, "search", base);
    add_noted_folders(notes, folders);
    for (g_hash_table_iter_init(&iterator, folders);
         g_hash_table_iter_next(&iterator, &folder, NULL);)
        im_fields_add(request, "push_folder", folder);
}

static void forget_push_folders(const struct im_target *target) {
    g_autofree char *folder = notes_folder(target);
    g_autofree char *note = hashed_path(folder, target->push_folder);
    struct im_error ignored = {0};

    im_folder_remove(target->chose_push_folder ? note : folder, &ignored);
}

static void tell_what_is_left(const struct im_target *target, const struct im_buf *answer) {
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);

    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        const char *why = g_str_equal(field.key, "changed")   ? "was changed there"
                          : g_str_equal(field.key, "foreign") ? "only its own user can clean"
                                                              : NULL;
        g_autofree char *path = im_text_printable(field.value);

        if (why && g_hash_table_add(told, (void *)field.value))
            im_log(IM_LOG_NOTICE, "%s: left %s, which %s", target->name, path, why);
    }
}

bool im_target_clean(struct im_target *target, int64_t *removed_bytes, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};
    int64_t bytes;

    im_fields_add(&request, "push_folder", target->push_folder);
    if (target->remote && !target->chose_push_folder)
        add_other_folders(target, &request);
    if (!im_link_ask(target->link, IM_MSG_CLEAN, &request, &reply, err))
        return false;
    *removed_bytes = 0;
    for (struct im_field field = {0}; im_fields_next(&reply.fields, &field);) {
        if (g_str_equal(field.key, "removed_bytes") && im_parse_int(field.value, &bytes))
            *removed_bytes += bytes;
        if (g_str_equal(field.key, "push_folder"))
            im_log(IM_LOG_DETAIL, "%s: cleaned %s", target->name, field.value);
    }
    tell_what_is_left(target, &reply.fields);
    const char *stuck = im_fields_get(&reply.fields, "stuck");

    if (stuck)
        return im_fail(err, IM_ERR_TARGET,
                       "cannot remove %s from %s; check its permissions, and clean again", stuck,
                       target->name);
    if (target->remote)
        forget_push_folders(target);
    return true;
}
