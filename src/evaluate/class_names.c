#include "evaluate/class_names.h"

#include <string.h>

#include "inputs/readers.h"
#include "util/file.h"

#define AMBIGUOUS GINT_TO_POINTER(-1)

/* Whole lines and parts of lines have keys apart, so that a part never hides a line. */
static char *key_of(const char *text, size_t length, bool whole) {
    g_autofree char *part = g_strstrip(g_strdelimit(g_strndup(text, length), "_", ' '));
    g_autofree char *valid = g_utf8_make_valid(part, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);

    return g_strconcat(whole ? "=" : "~", folded, NULL);
}

static void add_key(GHashTable *by_key, char *key, const void *line) {
    const void *held = g_hash_table_lookup(by_key, key);

    g_hash_table_insert(by_key, key, held && held != line ? AMBIGUOUS : (void *)line);
}

static void add_line(struct im_class_names *names, char **place) {
    const char *line = g_strstrip(*place);
    size_t word = strcspn(line, " \t:,");
    bool starts_with_id = word > 0 && g_ascii_isdigit(line[word - 1]) && line[word];
    const char *name = starts_with_id ? line + word + 1 : line;

    add_key(names->by_key, key_of(line, strlen(line), true), place);
    add_key(names->by_key, key_of(name, strlen(name), false), place);
    add_key(names->by_key, key_of(name, strcspn(name, ","), false), place);
    if (starts_with_id)
        add_key(names->by_key, key_of(line, word, false), place);
}

struct im_class_names *im_class_names_read(const char *path, struct im_error *err) {
    g_autofree char *text = im_file_read_text(path, IM_MAX_TEXT_BYTES, err);

    if (!text)
        return NULL;
    struct im_class_names *names = g_new(struct im_class_names, 1);

    *names = (struct im_class_names){
        path, g_strsplit(g_strstrip(text), "\n", -1),
        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (; names->lines[names->count]; names->count++)
        add_line(names, &names->lines[names->count]);
    return names;
}

void im_class_names_free(struct im_class_names *names) {
    if (!names)
        return;
    g_strfreev(names->lines);
    g_hash_table_unref(names->by_key);
    g_free(names);
}

bool im_class_names_find(const struct im_class_names *names, const char *name, size_t *index,
                         struct im_error *err) {
    g_autofree char *whole = key_of(name, strlen(name), true);
    g_autofree char *part = key_of(name, strlen(name), false);
    char **line = g_hash_table_lookup(names->by_key, whole);

    line = line ? line : g_hash_table_lookup(names->by_key, part);
    if (!line || line == AMBIGUOUS)
        return im_fail(err, IM_ERR_FILE, "the class '%.200s' is on %s line of %s", name,
                       line ? "more than one" : "no", names->path);
    *index = (size_t)(line - names->lines);
    return true;
}
