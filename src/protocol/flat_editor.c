#include "protocol/flat_editor.h"

#include <string.h>

enum { WORD = IM_EDITOR_WORD, MAX_FIELDS = IM_EDITOR_MAX_FIELDS, ALIGNMENT = 64 };

size_t im_editor_get(struct im_editor *editor, size_t at, size_t width) {
    if (at >= editor->room && at <= editor->size && width <= editor->size - at)
        return (size_t)im_read_le(editor->bytes + at, width);
    editor->damaged = true;
    return 0;
}

size_t im_editor_find_field(struct im_editor *editor, size_t table, size_t field) {
    size_t layout = table - (size_t)(int32_t)im_editor_get(editor, table, WORD),
           entry = WORD + 2 * field;
    size_t offset =
        entry < im_editor_get(editor, layout, 2) ? im_editor_get(editor, layout + entry, 2) : 0;

    return offset ? table + offset : 0;
}

size_t im_editor_get_scalar(struct im_editor *editor, size_t table, size_t field, size_t width) {
    size_t at = im_editor_find_field(editor, table, field);

    return at ? im_editor_get(editor, at, width) : 0;
}

size_t im_editor_follow(struct im_editor *editor, size_t at) {
    size_t distance = at ? im_editor_get(editor, at, WORD) : 0;

    editor->damaged = editor->damaged || distance > editor->size - at;
    return editor->damaged ? 0 : at + distance;
}

size_t im_editor_get_child(struct im_editor *editor, size_t table, size_t field) {
    return im_editor_follow(editor, im_editor_find_field(editor, table, field));
}

size_t im_editor_get_length(struct im_editor *editor, size_t vector) {
    size_t length = vector ? im_editor_get(editor, vector, WORD) : 0;

    editor->damaged = editor->damaged || length > editor->size / WORD;
    return editor->damaged ? 0 : length;
}

size_t im_editor_item(size_t vector, size_t index) {
    return vector + WORD * (index + 1);
}

void im_editor_put(struct im_editor *editor, size_t at, size_t value) {
    im_write_le(editor->bytes + at, value, WORD);
}

static size_t take(struct im_editor *editor, size_t size) {
    editor->free_at += size;
    return editor->free_at - size;
}

size_t im_editor_add_table(struct im_editor *editor) {
    size_t layout = take(editor, IM_EDITOR_TABLE_BYTES), table = layout + 2 * (MAX_FIELDS + 2);

    im_write_le(editor->bytes + layout, table - layout, 2);
    im_write_le(editor->bytes + layout + 2, WORD * (MAX_FIELDS + 1), 2);
    im_editor_put(editor, table, table - layout);
    return table;
}

size_t im_editor_set_scalar(struct im_editor *editor, size_t table, size_t field, size_t value) {
    size_t at = im_editor_item(table, field);

    im_write_le(editor->bytes + table - 2 * (MAX_FIELDS - field), at - table, 2);
    im_editor_put(editor, at, value);
    return at;
}

size_t im_editor_set_child(struct im_editor *editor, size_t table, size_t field, size_t child) {
    if (child)
        im_editor_set_scalar(editor, table, field, child - im_editor_item(table, field));
    return child;
}

void im_editor_keep_child(struct im_editor *editor, size_t table, size_t old_table, size_t field) {
    im_editor_set_child(editor, table, field, im_editor_get_child(editor, old_table, field));
}

size_t im_editor_add_vector(struct im_editor *editor, size_t table, size_t field, size_t length) {
    size_t vector = take(editor, WORD * (length + 1));

    im_editor_put(editor, vector, length);
    return im_editor_set_child(editor, table, field, vector);
}

size_t im_editor_set_item(struct im_editor *editor, size_t vector, size_t index, size_t child) {
    im_editor_put(editor, im_editor_item(vector, index), child - im_editor_item(vector, index));
    return child;
}

size_t im_editor_extend(struct im_editor *editor, size_t table, size_t old_table, size_t field,
                        size_t extra) {
    size_t old = im_editor_get_child(editor, old_table, field),
           length = im_editor_get_length(editor, old);
    size_t vector = im_editor_add_vector(editor, table, field, length + extra);

    for (size_t i = 0; i < length; i++)
        im_editor_set_item(editor, vector, i, im_editor_follow(editor, im_editor_item(old, i)));
    return vector;
}

void im_editor_set_text(struct im_editor *editor, size_t table, size_t field, const char *text) {
    size_t length = strlen(text),
           vector = im_editor_add_vector(editor, table, field, length / WORD + 1);

    im_editor_put(editor, vector, length);
    memcpy(editor->bytes + im_editor_item(vector, 0), text, length + 1);
}

struct im_editor im_editor_open(const uint8_t *file, size_t size) {
    return (struct im_editor){.bytes = (uint8_t *)file, .size = size, .damaged = size < 2 * WORD};
}

bool im_editor_make_room(struct im_editor *editor, size_t needed, struct im_buf *out) {
    size_t room = (needed / ALIGNMENT + 1) * ALIGNMENT, size = editor->size;
    const uint8_t *file = editor->bytes;

    if (editor->damaged || size + room > INT32_MAX)
        return false;
    *editor = (struct im_editor){.bytes = im_buf_grow(out, room + size),
                                 .size = room + size,
                                 .room = room,
                                 .free_at = 2 * WORD};
    memset(editor->bytes, 0, room);
    memcpy(editor->bytes + WORD, file + WORD, WORD); /* the file's identifier */
    memcpy(editor->bytes + room, file, size);
    return true;
}
