/* Writes a .tflite file with further outputs and inputs. */
#include "graph/expose.h"

#include "graph/tflite/tflite.h"
#include "protocol/flat_editor.h"

enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_NAME = 3, TENSOR_QUANTIZATION };
enum { TENSOR_SIGNATURE = 7, TENSOR_HAS_RANK };
enum { OPERATOR_INPUTS = 1, BUFFER_OFFSET = 1, OFFSET_BYTES = 8 };
enum { WORD = IM_EDITOR_WORD, MAX_NAME_BYTES = 64 };

/* The reader keeps both numbers in the storage key. */
static size_t index_of(const struct im_tensor *tensor) {
    return (uint32_t)tensor->storage_key - 1;
}

static size_t subgraph_of(const struct im_graph *graph) {
    return graph->output_count ? (size_t)(graph->outputs[0]->storage_key >> 32) : 0;
}

static size_t child_length(struct im_editor *editor, size_t table, size_t field) {
    return im_editor_get_length(editor, im_editor_get_child(editor, table, field));
}

static size_t child_at(struct im_editor *editor, size_t table, size_t field, size_t index) {
    size_t vector = im_editor_get_child(editor, table, field);

    editor->damaged |= index >= im_editor_get_length(editor, vector);
    return editor->damaged ? 0 : im_editor_follow(editor, im_editor_item(vector, index));
}

static size_t room_needed(struct im_editor *editor, size_t model, size_t subgraph,
                          const struct im_exposure *exposure) {
    size_t words = child_length(editor, model, MODEL_SUBGRAPHS) +
                   child_length(editor, subgraph, SUBGRAPH_TENSORS) +
                   child_length(editor, subgraph, SUBGRAPH_INPUTS) +
                   child_length(editor, subgraph, SUBGRAPH_OUTPUTS);
    size_t tables = exposure->outputs.count + exposure->cuts.count + 2;

    return WORD * words +
           tables * (IM_EDITOR_TABLE_BYTES + MAX_NAME_BYTES + WORD * (2 * IM_MAX_RANK + 8));
}

/* Weights behind the FlatBuffer are found by their distance from the start of the file. */
static void move_appended_weights(struct im_editor *editor, size_t model) {
    for (size_t i = 0; i < child_length(editor, model, MODEL_BUFFERS); i++) {
        size_t at =
            im_editor_find_field(editor, child_at(editor, model, MODEL_BUFFERS, i), BUFFER_OFFSET);
        size_t offset = at ? im_editor_get(editor, at, OFFSET_BYTES) : 0;

        if (offset > 1)
            im_write_le(editor->bytes + at, offset + editor->room, OFFSET_BYTES);
    }
}

/* The old subgraph's inputs or outputs. Returns where the `extra` ones go. */
static size_t extend_ports(struct im_editor *editor, size_t subgraph, size_t old, size_t field,
                           size_t extra) {
    size_t from = im_editor_get_child(editor, old, field);
    size_t count = im_editor_get_length(editor, from);
    size_t to = im_editor_add_vector(editor, subgraph, field, count + extra);

    for (size_t i = 0; i < count; i++)
        im_editor_put(editor, im_editor_item(to, i),
                      im_editor_get(editor, im_editor_item(from, i), WORD));
    return im_editor_item(to, count);
}

/* LiteRT finds a port by its name, which a file need not make unique. */
static size_t copy_tensor(struct im_editor *editor, size_t old, const char *name) {
    size_t tensor = im_editor_add_table(editor);
    g_autofree char *fitting = g_strndup(name, MAX_NAME_BYTES);

    im_editor_set_text(editor, tensor, TENSOR_NAME, fitting);
    im_editor_set_scalar(editor, tensor, TENSOR_TYPE,
                         im_editor_get_scalar(editor, old, TENSOR_TYPE, 1));
    im_editor_set_scalar(editor, tensor, TENSOR_HAS_RANK, 1);
    im_editor_keep_child(editor, tensor, old, TENSOR_QUANTIZATION);
    return tensor;
}

static void set_shape(struct im_editor *editor, size_t tensor, size_t field,
                      const struct im_shape *shape, int64_t open) {
    size_t dims = im_editor_add_vector(editor, tensor, field, (size_t)shape->rank);

    for (int axis = 0; axis < shape->rank; axis++)
        im_editor_put(editor, im_editor_item(dims, (size_t)axis),
                      (size_t)(shape->dims[axis] < 0 ? open : shape->dims[axis]));
}

/* `new_indexes` has, for each old tensor, the input that takes its place, or 0. */
static void redirect_operators(struct im_editor *editor, size_t old, const size_t *new_indexes) {
    size_t tensor_count = child_length(editor, old, SUBGRAPH_TENSORS);

    for (size_t i = 0; i < child_length(editor, old, SUBGRAPH_OPERATORS); i++) {
        size_t inputs = im_editor_get_child(editor, child_at(editor, old, SUBGRAPH_OPERATORS, i),
                                            OPERATOR_INPUTS);

        for (size_t j = 0; j < im_editor_get_length(editor, inputs); j++) {
            size_t index = im_editor_get(editor, im_editor_item(inputs, j), WORD);

            if (!editor->damaged && index < tensor_count && new_indexes[index])
                im_editor_put(editor, im_editor_item(inputs, j), new_indexes[index]);
        }
    }
}

static void add_inputs(struct im_editor *editor, size_t subgraph, size_t old, size_t tensors,
                       const struct im_exposure *exposure) {
    size_t ports = extend_ports(editor, subgraph, old, SUBGRAPH_INPUTS, exposure->cuts.count);
    size_t count = child_length(editor, old, SUBGRAPH_TENSORS);
    g_autofree size_t *new_indexes = g_new0(size_t, count + 1);

    for (size_t i = 0; i < exposure->cuts.count; i++) {
        const struct im_cut *cut = &exposure->cuts.items[i];
        size_t like = child_at(editor, old, SUBGRAPH_TENSORS, index_of(cut->tensor));

        if (editor->damaged)
            return;
        size_t tensor =
            im_editor_set_item(editor, tensors, count + i, copy_tensor(editor, like, cut->name));

        set_shape(editor, tensor, TENSOR_SHAPE, &cut->shape, 1);
        set_shape(editor, tensor, TENSOR_SIGNATURE, &cut->shape, -1);
        im_editor_put(editor, ports + WORD * i, count + i);
        new_indexes[index_of(cut->tensor)] = count + i;
    }
    redirect_operators(editor, old, new_indexes);
}

static void add_outputs(struct im_editor *editor, size_t subgraph, size_t old, size_t tensors,
                        const struct im_exposure *exposure) {
    size_t ports = extend_ports(editor, subgraph, old, SUBGRAPH_OUTPUTS, exposure->outputs.count);

    for (size_t i = 0; i < exposure->outputs.count; i++) {
        size_t index = index_of(exposure->outputs.items[i]);
        size_t like = child_at(editor, old, SUBGRAPH_TENSORS, index);
        g_autofree char *name = g_strdup_printf("infermeter_output_%zu", i);

        if (editor->damaged)
            return;
        size_t tensor = im_editor_set_item(editor, tensors, index, copy_tensor(editor, like, name));

        im_editor_keep_child(editor, tensor, like, TENSOR_SHAPE);
        im_editor_keep_child(editor, tensor, like, TENSOR_SIGNATURE);
        im_editor_put(editor, ports + WORD * i, index);
    }
}

/* Signatures list only the old ports. Without them, the first subgraph runs. */
static void write_model(struct im_editor *editor, size_t old_model, size_t old,
                        const struct im_exposure *exposure) {
    size_t model = im_editor_add_table(editor);

    im_editor_put(editor, 0, model);
    im_editor_set_scalar(editor, model, MODEL_VERSION,
                         im_editor_get_scalar(editor, old_model, MODEL_VERSION, WORD));
    for (size_t field = MODEL_CODES; field < IM_EDITOR_MAX_FIELDS; field++) {
        if (field != MODEL_SIGNATURES)
            im_editor_keep_child(editor, model, old_model, field);
    }
    size_t subgraphs = im_editor_extend(editor, model, old_model, MODEL_SUBGRAPHS, 0);
    size_t subgraph = im_editor_set_item(editor, subgraphs, 0, im_editor_add_table(editor));
    size_t tensors =
        im_editor_extend(editor, subgraph, old, SUBGRAPH_TENSORS, exposure->cuts.count);

    im_editor_keep_child(editor, subgraph, old, SUBGRAPH_OPERATORS);
    im_editor_keep_child(editor, subgraph, old, SUBGRAPH_NAME);
    add_outputs(editor, subgraph, old, tensors, exposure);
    add_inputs(editor, subgraph, old, tensors, exposure);
    move_appended_weights(editor, old_model);
}

bool im_tflite_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                      const struct im_exposure *exposure, struct im_buf *out,
                      struct im_error *err) {
    struct im_editor editor = im_editor_open(bytes, size);
    size_t model = im_editor_get(&editor, 0, WORD);
    size_t subgraph = child_at(&editor, model, MODEL_SUBGRAPHS, subgraph_of(graph));
    bool moved = im_editor_make_room(&editor, room_needed(&editor, model, subgraph, exposure), out);

    if (moved)
        write_model(&editor, model + editor.room, subgraph + editor.room, exposure);
    return (moved && !editor.damaged) ||
           im_fail(err, IM_ERR_FILE, "the file is corrupt, or larger than 2 GiB");
}
