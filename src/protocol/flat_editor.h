/* Changes a FlatBuffer. Its references only point forward, so new tables go in front of the old
 * file, and refer to all that they keep of it. A table is thus added before its new children.
 *
 * Positions count from the start of `bytes`; 0 is absent. A read outside the old file gives 0 and
 * sets `damaged`. Writes are not checked: the caller asks for enough room. */
#ifndef IM_PROTOCOL_FLAT_EDITOR_H
#define IM_PROTOCOL_FLAT_EDITOR_H

#include "protocol/buf.h"

enum {
    IM_EDITOR_WORD = 4,
    IM_EDITOR_MAX_FIELDS = 10,
    IM_EDITOR_TABLE_BYTES =
        2 * (IM_EDITOR_MAX_FIELDS + 2) + IM_EDITOR_WORD * (IM_EDITOR_MAX_FIELDS + 1),
};

struct im_editor {
    uint8_t *bytes;
    size_t size, room, free_at; /* the new tables take the first `room` bytes */
    bool damaged;
};

/* For reading. */
struct im_editor im_editor_open(const uint8_t *file, size_t size);
/* Goes on with a copy in `out`, in which every position is greater by `room`. False if the file is
 * damaged or would pass 2 GiB. */
bool im_editor_make_room(struct im_editor *editor, size_t needed, struct im_buf *out);

size_t im_editor_get(struct im_editor *editor, size_t at, size_t width);
size_t im_editor_follow(struct im_editor *editor, size_t at);
size_t im_editor_find_field(struct im_editor *editor, size_t table, size_t field);
size_t im_editor_get_scalar(struct im_editor *editor, size_t table, size_t field, size_t width);
size_t im_editor_get_child(struct im_editor *editor, size_t table, size_t field);
/* Of a vector of words. */
size_t im_editor_get_length(struct im_editor *editor, size_t vector);
size_t im_editor_item(size_t vector, size_t index);

void im_editor_put(struct im_editor *editor, size_t at, size_t value);
/* Each field has a word of its own, and is absent until it is set. */
size_t im_editor_add_table(struct im_editor *editor);
size_t im_editor_set_scalar(struct im_editor *editor, size_t table, size_t field, size_t value);
size_t im_editor_set_child(struct im_editor *editor, size_t table, size_t field, size_t child);
void im_editor_set_text(struct im_editor *editor, size_t table, size_t field, const char *text);
void im_editor_keep_child(struct im_editor *editor, size_t table, size_t old_table, size_t field);
size_t im_editor_add_vector(struct im_editor *editor, size_t table, size_t field, size_t length);
size_t im_editor_set_item(struct im_editor *editor, size_t vector, size_t index, size_t child);
/* The old table's vector of tables, with room for `extra` more. */
size_t im_editor_extend(struct im_editor *editor, size_t table, size_t old_table, size_t field,
                        size_t extra);

#endif
