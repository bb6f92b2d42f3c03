/* A FlatBuffer's references only point forward, so the new tables go in front of the old file, and
 * refer to all that they keep of it. */
#include "runner/backend/litert/rewrite.h"

#include <string.h>

/* Field numbers and constants of the TFLite schema. */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_NAME = 3, TENSOR_QUANTIZATION, TENSOR_IS_VARIABLE };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS };
enum { OPERATOR_MUTATED_INPUTS = 7, OPERATOR_INTERMEDIATES };
enum { CODE_OLD = 0, CODE_NEW = 3, BUFFER_OFFSET = 1, CAST = 53, STRING = 5 };
enum { WORD = 4, MAX_FIELDS = 10, TABLE_BYTES = 2 * (MAX_FIELDS + 2) + WORD * (MAX_FIELDS + 1) };
enum { ALIGNMENT = 64 };

/* Positions count from the start of `bytes`; 0 is absent. */
struct editor {
    uint8_t *bytes;
    size_t size, room, free_at; /* the new tables take the first `room` bytes */
    bool damaged;
};

static size_t get(struct editor *editor, size_t at, size_t width) {
    if (at >= editor->room && at <= editor->size && width <= editor->size - at)
        return (size_t)im_read_le(editor->bytes + at, width);
    editor->damaged = true;
    return 0;
}

static size_t find_field(struct editor *editor, size_t table, size_t field) {
    size_t layout = table - (size_t)(int32_t)get(editor, table, WORD), entry = WORD + 2 * field;
    size_t offset = entry < get(editor, layout, 2) ? get(editor, layout + entry, 2) : 0;

    return offset ? table + offset : 0;
}

static size_t get_scalar(struct editor *editor, size_t table, size_t field, size_t width) {
    size_t at = find_field(editor, table, field);

    return at ? get(editor, at, width) : 0;
}

static size_t follow(struct editor *editor, size_t at) {
    size_t distance = at ? get(editor, at, WORD) : 0;

    editor->damaged = editor->damaged || distance > editor->size - at;
    return editor->damaged ? 0 : at + distance;
}

static size_t get_child(struct editor *editor, size_t table, size_t field) {
    return follow(editor, find_field(editor, table, field));
}

static size_t get_length(struct editor *editor, size_t vector) {
    size_t length = vector ? get(editor, vector, WORD) : 0;

    editor->damaged = editor->damaged || length > editor->size / WORD;
    return editor->damaged ? 0 : length;
}

static size_t item(size_t vector, size_t index) {
    return vector + WORD * (index + 1);
}

static void put(struct editor *editor, size_t at, size_t value) {
    im_write_le(editor->bytes + at, value, WORD);
}

static size_t take(struct editor *editor, size_t size) {
    editor->free_at += size;
    return editor->free_at - size;
}

/* Each field has a word of its own, and is absent until it is set. */
static size_t add_table(struct editor *editor) {
    size_t layout = take(editor, TABLE_BYTES), table = layout + 2 * (MAX_FIELDS + 2);

    im_write_le(editor->bytes + layout, table - layout, 2);
    im_write_le(editor->bytes + layout + 2, WORD * (MAX_FIELDS + 1), 2);
    put(editor, table, table - layout);
    return table;
}

static size_t set_scalar(struct editor *editor, size_t table, size_t field, size_t value) {
    size_t at = item(table, field);

    im_write_le(editor->bytes + table - 2 * (MAX_FIELDS - field), at - table, 2);
    put(editor, at, value);
    return at;
}

static size_t set_child(struct editor *editor, size_t table, size_t field, size_t child) {
    if (child)
        set_scalar(editor, table, field, child - item(table, field));
    return child;
}

static void keep_child(struct editor *editor, size_t table, size_t old_table, size_t field) {
    set_child(editor, table, field, get_child(editor, old_table, field));
}

static size_t add_vector(struct editor *editor, size_t table, size_t field, size_t length) {
    size_t vector = take(editor, WORD * (length + 1));

    put(editor, vector, length);
    return set_child(editor, table, field, vector);
}

static size_t set_item(struct editor *editor, size_t vector, size_t index, size_t child) {
    put(editor, item(vector, index), child - item(vector, index));
    return child;
}

/* The old table's vector of tables, with room for `extra` more. */
static size_t extend(struct editor *editor, size_t table, size_t old_table, size_t field,
                     size_t extra) {
    size_t old = get_child(editor, old_table, field), length = get_length(editor, old);
    size_t vector = add_vector(editor, table, field, length + extra);

    for (size_t i = 0; i < length; i++)
        set_item(editor, vector, i, follow(editor, item(old, i)));
    return vector;
}

static void fill_tensor(struct editor *editor, size_t tensor, size_t old) {
    keep_child(editor, tensor, old, TENSOR_SHAPE);
    set_scalar(editor, tensor, TENSOR_TYPE, get_scalar(editor, old, TENSOR_TYPE, 1));
    keep_child(editor, tensor, old, TENSOR_NAME);
    keep_child(editor, tensor, old, TENSOR_QUANTIZATION);
}

static void fill_operator(struct editor *editor, size_t op, size_t code, size_t from, size_t to) {
    set_scalar(editor, op, OPERATOR_CODE, code);
    put(editor, item(add_vector(editor, op, OPERATOR_INPUTS, 1), 0), from);
    put(editor, item(add_vector(editor, op, OPERATOR_OUTPUTS, 1), 0), to);
}

static void fill_subgraph(struct editor *editor, size_t subgraph, size_t old, size_t code) {
    size_t old_outputs = get_child(editor, old, SUBGRAPH_OUTPUTS);
    size_t count = get_length(editor, old_outputs);
    size_t tensors = extend(editor, subgraph, old, SUBGRAPH_TENSORS, count);
    size_t operators = extend(editor, subgraph, old, SUBGRAPH_OPERATORS, count);
    size_t outputs = add_vector(editor, subgraph, SUBGRAPH_OUTPUTS, count);
    size_t old_tensors = get_child(editor, old, SUBGRAPH_TENSORS);
    size_t old_count = get_length(editor, old_tensors), next_tensor = old_count;
    size_t next_operator = get_length(editor, get_child(editor, old, SUBGRAPH_OPERATORS));

    keep_child(editor, subgraph, old, SUBGRAPH_INPUTS);
    keep_child(editor, subgraph, old, SUBGRAPH_NAME);
    for (size_t i = 0; i < count; i++) {
        size_t from = get(editor, item(old_outputs, i), WORD);

        editor->damaged = editor->damaged || from >= old_count;
        if (editor->damaged)
            return;
        size_t tensor = follow(editor, item(old_tensors, from));
        bool is_string = get_scalar(editor, tensor, TENSOR_TYPE, 1) == STRING;

        put(editor, item(outputs, i), is_string ? from : next_tensor);
        if (is_string)
            continue;
        fill_tensor(editor, set_item(editor, tensors, next_tensor, add_table(editor)), tensor);
        fill_operator(editor, set_item(editor, operators, next_operator++, add_table(editor)), code,
                      from, next_tensor++);
    }
    put(editor, tensors, next_tensor);
    put(editor, operators, next_operator);
}

static size_t subgraph_at(struct editor *editor, size_t model, size_t index) {
    size_t subgraphs = get_child(editor, model, MODEL_SUBGRAPHS);

    editor->damaged = editor->damaged || get_length(editor, subgraphs) <= index;
    return follow(editor, item(subgraphs, index));
}

/* Such weights are found by their distance from the start of the file. */
static bool has_appended_weights(struct editor *editor, size_t model) {
    size_t buffers = get_child(editor, model, MODEL_BUFFERS);

    for (size_t i = 0; i < get_length(editor, buffers); i++) {
        if (get_scalar(editor, follow(editor, item(buffers, i)), BUFFER_OFFSET, WORD) > 1)
            return true;
    }
    return false;
}

static size_t room_needed(struct editor *editor, size_t model, size_t index) {
    size_t subgraph = subgraph_at(editor, model, index);
    size_t count = get_length(editor, get_child(editor, subgraph, SUBGRAPH_OUTPUTS));
    size_t references = get_length(editor, get_child(editor, model, MODEL_CODES)) +
                        get_length(editor, get_child(editor, model, MODEL_SUBGRAPHS)) +
                        get_length(editor, get_child(editor, subgraph, SUBGRAPH_TENSORS)) +
                        get_length(editor, get_child(editor, subgraph, SUBGRAPH_OPERATORS));
    size_t size = WORD * references + (count + 2) * (2 * TABLE_BYTES + 7 * WORD);

    return (size / ALIGNMENT + 1) * ALIGNMENT;
}

bool im_litert_copy_outputs(const uint8_t *file, size_t size, size_t subgraph, struct im_buf *out) {
    struct editor editor = {.bytes = (uint8_t *)file, .size = size, .damaged = size < 2 * WORD};
    size_t old = get(&editor, 0, WORD), room = room_needed(&editor, old, subgraph);

    if (has_appended_weights(&editor, old) || editor.damaged || size + room > INT32_MAX)
        return false;
    editor = (struct editor){.bytes = im_buf_grow(out, room + size),
                             .size = room + size,
                             .room = room,
                             .free_at = 2 * WORD};
    memset(editor.bytes, 0, room);
    memcpy(editor.bytes + WORD, file + WORD, WORD); /* "TFL3" */
    memcpy(editor.bytes + room, file, size);
    old += room;
    size_t model = add_table(&editor);

    put(&editor, 0, model);
    set_scalar(&editor, model, MODEL_VERSION, get_scalar(&editor, old, MODEL_VERSION, WORD));
    /* Signatures name the old outputs. Without them, the first subgraph runs. */
    for (size_t field = MODEL_SUBGRAPHS + 1; field < MAX_FIELDS; field++) {
        if (field != MODEL_SIGNATURES)
            keep_child(&editor, model, old, field);
    }
    size_t codes = extend(&editor, model, old, MODEL_CODES, 1);
    size_t code_index = get_length(&editor, get_child(&editor, old, MODEL_CODES));
    size_t code = set_item(&editor, codes, code_index, add_table(&editor));
    size_t subgraphs = extend(&editor, model, old, MODEL_SUBGRAPHS, 0);

    set_scalar(&editor, code, CODE_OLD, CAST);
    set_scalar(&editor, code, CODE_NEW, CAST);
    if (!editor.damaged)
        fill_subgraph(&editor, set_item(&editor, subgraphs, 0, add_table(&editor)),
                      subgraph_at(&editor, old, subgraph), code_index);
    return !editor.damaged;
}

struct change {
    size_t at;
    uint8_t byte;
};

/* Zeroes a flag, or the length of a vector. */
static void hide(struct editor *editor, size_t at, size_t width, struct im_buf *undo) {
    if (!at || !get(editor, at, width) || editor->damaged)
        return;
    for (size_t i = at; i < at + width; i++) {
        im_buf_append(undo, &(struct change){.at = i, .byte = editor->bytes[i]},
                      sizeof(struct change));
        editor->bytes[i] = 0;
    }
}

void im_litert_hide_variables(uint8_t *file, size_t size, struct im_buf *undo) {
    struct editor editor = {.size = size, .damaged = size < 2 * WORD};
    size_t visits_left = size / WORD; /* a damaged file may list the same tables over and over */

    editor.bytes = file;
    size_t model = get(&editor, 0, WORD);

    for (size_t g = 0; g < get_length(&editor, get_child(&editor, model, MODEL_SUBGRAPHS)); g++) {
        size_t subgraph = subgraph_at(&editor, model, g);
        size_t tensors = get_child(&editor, subgraph, SUBGRAPH_TENSORS);
        size_t operators = get_child(&editor, subgraph, SUBGRAPH_OPERATORS);

        for (size_t i = 0; i < get_length(&editor, tensors) && visits_left; i++, visits_left--)
            hide(&editor,
                 find_field(&editor, follow(&editor, item(tensors, i)), TENSOR_IS_VARIABLE), 1,
                 undo);
        for (size_t i = 0; i < get_length(&editor, operators) && visits_left; i++, visits_left--) {
            size_t op = follow(&editor, item(operators, i));

            hide(&editor, get_child(&editor, op, OPERATOR_MUTATED_INPUTS), WORD, undo);
            hide(&editor, get_child(&editor, op, OPERATOR_INTERMEDIATES), WORD, undo);
        }
    }
}

void im_litert_restore(uint8_t *file, const struct im_buf *undo) {
    const struct change *changes = (const struct change *)undo->data;

    for (size_t i = undo->size / sizeof *changes; i-- > 0;)
        file[changes[i].at] = changes[i].byte;
}
