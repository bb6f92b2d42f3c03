#include "runner/backend/litert/rewrite.h"

#include "protocol/flat_editor.h"

/* Field numbers and constants of the TFLite schema. */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_NAME = 3, TENSOR_QUANTIZATION, TENSOR_IS_VARIABLE };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS };
enum { OPERATOR_MUTATED_INPUTS = 7, OPERATOR_INTERMEDIATES };
enum { CODE_OLD = 0, CODE_NEW = 3, BUFFER_OFFSET = 1, CAST = 53, STRING = 5 };
enum { WORD = IM_EDITOR_WORD };

static void fill_tensor(struct im_editor *editor, size_t tensor, size_t old) {
    im_editor_keep_child(editor, tensor, old, TENSOR_SHAPE);
    im_editor_set_scalar(editor, tensor, TENSOR_TYPE,
                         im_editor_get_scalar(editor, old, TENSOR_TYPE, 1));
    im_editor_keep_child(editor, tensor, old, TENSOR_NAME);
    im_editor_keep_child(editor, tensor, old, TENSOR_QUANTIZATION);
}

static void fill_operator(struct im_editor *editor, size_t op, size_t code, size_t from,
                          size_t to) {
    im_editor_set_scalar(editor, op, OPERATOR_CODE, code);
    im_editor_put(editor, im_editor_item(im_editor_add_vector(editor, op, OPERATOR_INPUTS, 1), 0),
                  from);
    im_editor_put(editor, im_editor_item(im_editor_add_vector(editor, op, OPERATOR_OUTPUTS, 1), 0),
                  to);
}

static void fill_subgraph(struct im_editor *editor, size_t subgraph, size_t old, size_t code) {
    size_t old_outputs = im_editor_get_child(editor, old, SUBGRAPH_OUTPUTS);
    size_t count = im_editor_get_length(editor, old_outputs);
    size_t tensors = im_editor_extend(editor, subgraph, old, SUBGRAPH_TENSORS, count);
    size_t operators = im_editor_extend(editor, subgraph, old, SUBGRAPH_OPERATORS, count);
    size_t outputs = im_editor_add_vector(editor, subgraph, SUBGRAPH_OUTPUTS, count);
    size_t old_tensors = im_editor_get_child(editor, old, SUBGRAPH_TENSORS);
    size_t old_count = im_editor_get_length(editor, old_tensors), next_tensor = old_count;
    size_t next_operator =
        im_editor_get_length(editor, im_editor_get_child(editor, old, SUBGRAPH_OPERATORS));

    im_editor_keep_child(editor, subgraph, old, SUBGRAPH_INPUTS);
    im_editor_keep_child(editor, subgraph, old, SUBGRAPH_NAME);
    for (size_t i = 0; i < count; i++) {
        size_t from = im_editor_get(editor, im_editor_item(old_outputs, i), WORD);

        editor->damaged = editor->damaged || from >= old_count;
        if (editor->damaged)
            return;
        size_t tensor = im_editor_follow(editor, im_editor_item(old_tensors, from));
        bool is_string = im_editor_get_scalar(editor, tensor, TENSOR_TYPE, 1) == STRING;

        im_editor_put(editor, im_editor_item(outputs, i), is_string ? from : next_tensor);
        if (is_string)
            continue;
        fill_tensor(editor,
                    im_editor_set_item(editor, tensors, next_tensor, im_editor_add_table(editor)),
                    tensor);
        fill_operator(
            editor,
            im_editor_set_item(editor, operators, next_operator++, im_editor_add_table(editor)),
            code, from, next_tensor++);
    }
    im_editor_put(editor, tensors, next_tensor);
    im_editor_put(editor, operators, next_operator);
}

static size_t subgraph_at(struct im_editor *editor, size_t model, size_t index) {
    size_t subgraphs = im_editor_get_child(editor, model, MODEL_SUBGRAPHS);

    editor->damaged = editor->damaged || im_editor_get_length(editor, subgraphs) <= index;
    return im_editor_follow(editor, im_editor_item(subgraphs, index));
}

/* Such weights are found by their distance from the start of the file. */
static bool has_appended_weights(struct im_editor *editor, size_t model) {
    size_t buffers = im_editor_get_child(editor, model, MODEL_BUFFERS);

    for (size_t i = 0; i < im_editor_get_length(editor, buffers); i++) {
        if (im_editor_get_scalar(editor, im_editor_follow(editor, im_editor_item(buffers, i)),
                                 BUFFER_OFFSET, WORD) > 1)
            return true;
    }
    return false;
}

static size_t room_needed(struct im_editor *editor, size_t model, size_t index) {
    size_t subgraph = subgraph_at(editor, model, index);
    size_t count =
        im_editor_get_length(editor, im_editor_get_child(editor, subgraph, SUBGRAPH_OUTPUTS));
    size_t references =
        im_editor_get_length(editor, im_editor_get_child(editor, model, MODEL_CODES)) +
        im_editor_get_length(editor, im_editor_get_child(editor, model, MODEL_SUBGRAPHS)) +
        im_editor_get_length(editor, im_editor_get_child(editor, subgraph, SUBGRAPH_TENSORS)) +
        im_editor_get_length(editor, im_editor_get_child(editor, subgraph, SUBGRAPH_OPERATORS));

    return WORD * references + (count + 2) * (2 * IM_EDITOR_TABLE_BYTES + 7 * WORD);
}

bool im_litert_copy_outputs(const uint8_t *file, size_t size, size_t subgraph, struct im_buf *out) {
    struct im_editor editor = im_editor_open(file, size);
    size_t old = im_editor_get(&editor, 0, WORD);

    if (has_appended_weights(&editor, old) ||
        !im_editor_make_room(&editor, room_needed(&editor, old, subgraph), out))
        return false;
    old += editor.room;
    size_t model = im_editor_add_table(&editor);

    im_editor_put(&editor, 0, model);
    im_editor_set_scalar(&editor, model, MODEL_VERSION,
                         im_editor_get_scalar(&editor, old, MODEL_VERSION, WORD));
    /* Signatures name the old outputs. Without them, the first subgraph runs. */
    for (size_t field = MODEL_SUBGRAPHS + 1; field < IM_EDITOR_MAX_FIELDS; field++) {
        if (field != MODEL_SIGNATURES)
            im_editor_keep_child(&editor, model, old, field);
    }
    size_t codes = im_editor_extend(&editor, model, old, MODEL_CODES, 1);
    size_t code_index =
        im_editor_get_length(&editor, im_editor_get_child(&editor, old, MODEL_CODES));
    size_t code = im_editor_set_item(&editor, codes, code_index, im_editor_add_table(&editor));
    size_t subgraphs = im_editor_extend(&editor, model, old, MODEL_SUBGRAPHS, 0);

    im_editor_set_scalar(&editor, code, CODE_OLD, CAST);
    im_editor_set_scalar(&editor, code, CODE_NEW, CAST);
    if (!editor.damaged)
        fill_subgraph(&editor,
                      im_editor_set_item(&editor, subgraphs, 0, im_editor_add_table(&editor)),
                      subgraph_at(&editor, old, subgraph), code_index);
    return !editor.damaged;
}

struct change {
    size_t at;
    uint8_t byte;
};

/* Zeroes a flag, or the length of a vector. */
static void hide(struct im_editor *editor, size_t at, size_t width, struct im_buf *undo) {
    if (!at || !im_editor_get(editor, at, width) || editor->damaged)
        return;
    for (size_t i = at; i < at + width; i++) {
        im_buf_append(undo, &(struct change){.at = i, .byte = editor->bytes[i]},
                      sizeof(struct change));
        editor->bytes[i] = 0;
    }
}

void im_litert_hide_variables(uint8_t *file, size_t size, struct im_buf *undo) {
    struct im_editor editor = im_editor_open(file, size);
    size_t visits_left = size / WORD; /* a damaged file may list the same tables over and over */

    size_t model = im_editor_get(&editor, 0, WORD);

    for (size_t g = 0;
         g < im_editor_get_length(&editor, im_editor_get_child(&editor, model, MODEL_SUBGRAPHS));
         g++) {
        size_t subgraph = subgraph_at(&editor, model, g);
        size_t tensors = im_editor_get_child(&editor, subgraph, SUBGRAPH_TENSORS);
        size_t operators = im_editor_get_child(&editor, subgraph, SUBGRAPH_OPERATORS);

        for (size_t i = 0; i < im_editor_get_length(&editor, tensors) && visits_left;
             i++, visits_left--)
            hide(&editor,
                 im_editor_find_field(&editor,
                                      im_editor_follow(&editor, im_editor_item(tensors, i)),
                                      TENSOR_IS_VARIABLE),
                 1, undo);
        for (size_t i = 0; i < im_editor_get_length(&editor, operators) && visits_left;
             i++, visits_left--) {
            size_t op = im_editor_follow(&editor, im_editor_item(operators, i));

            hide(&editor, im_editor_get_child(&editor, op, OPERATOR_MUTATED_INPUTS), WORD, undo);
            hide(&editor, im_editor_get_child(&editor, op, OPERATOR_INTERMEDIATES), WORD, undo);
        }
    }
}

void im_litert_restore(uint8_t *file, const struct im_buf *undo) {
    const struct change *changes = (const struct change *)undo->data;

    for (size_t i = undo->size / sizeof *changes; i-- > 0;)
        file[changes[i].at] = changes[i].byte;
}
