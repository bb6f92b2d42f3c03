#include "graph/pass/pass.h"

#include "graph/builder.h"
#include "graph/bytes.h"
#include "graph/pass/bodies.h"
#include "graph/pass/ops.h"

static GHashTable *index_rows(const struct im_dialect *dialect) {
    GHashTable *rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (const struct im_op *const *table = dialect->tables; *table; table++) {
        for (const struct im_op *op = *table; op->names; op++) {
            g_autofree char **names = g_strsplit(op->names, " ", -1);

            for (size_t i = 0; names[i]; i++)
                g_hash_table_insert(rows, names[i], (void *)op);
        }
    }
    return rows;
}

static const struct im_op *find_row(struct im_pass *pass, const struct im_dialect *dialect,
                                    const char *name) {
    if (dialect->any_op)
        return dialect->any_op;
    GHashTable *rows = g_hash_table_lookup(pass->rows, dialect);

    if (!rows) {
        rows = index_rows(dialect);
        g_hash_table_insert(pass->rows, (void *)dialect, rows);
    }
    return g_hash_table_lookup(rows, name);
}

static uint32_t input_of(const struct im_argument_source *source) {
    return source && source->is_input ? IM_INPUT(source->input) : 0;
}

static void mark_settings(const struct im_step *step) {
    const struct im_op *op = step->op;
    uint32_t if_integers = op->integer_settings | input_of(op->indices);

    step->layer->setting_inputs |= op->settings | input_of(op->axis) | input_of(op->axes) |
                                   input_of(op->sizes) | input_of(op->starts) | input_of(op->ends) |
                                   input_of(op->steps);
    for (size_t i = 0; if_integers; i++, if_integers >>= 1) {
        const struct im_tensor *input = im_step_input(step, i);

        if (if_integers & 1 && input->constant && !im_dtype_is_float(input->type))
            step->layer->setting_inputs |= IM_INPUT(i);
    }
}

static bool has_hints(const struct im_pass *pass) {
    return pass->dialect->stated_are_hints;
}

/* A layer without inputs, such as IR's Parameter, keeps the shapes that its outputs were given. */
static void forget_outputs(const struct im_step *step) {
    if (step->layer->input_count == 0 && !has_hints(step->pass))
        return;
    for (size_t i = 0; i < step->layer->output_count; i++) {
        if (step->layer->outputs[i])
            im_tensor_forget(step->layer->outputs[i]);
    }
}

static bool is_fixed(const struct im_shape *shape) {
    return shape && im_shape_elements(shape) >= 0;
}

/* Whether the layer's inputs are as the file states them, and the file gives all its outputs. */
static bool file_settles_outputs(const struct im_step *step) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        if (step->layer->outputs[i] && !is_fixed(step->layer->outputs[i]->stated_shape))
            return false;
    }
    for (size_t i = 0; i < step->layer->input_count; i++) {
        const struct im_tensor *input = step->layer->inputs[i];

        if (input && (!input->stated_shape || !im_shape_equal(&input->shape, input->stated_shape)))
            return false;
    }
    return step->pass->stated_holds && !has_hints(step->pass);
}

static bool apply_rule(struct im_step *step) {
    mark_settings(step);
    step->layer->macs = 0;
    if ((step->dialect->apply ? step->dialect->apply : step->op->apply)(step))
        return true;
    if (step->ran_bodies || !file_settles_outputs(step))
        return false;
    /* The converter that wrote these shapes knew the operator better than our rule does. */
    *step->err = (struct im_error){0};
    forget_outputs(step);
    step->layer->macs = IM_UNKNOWN;
    return true;
}

/* Hints go stale in two ways. People open an input's dimension by hand and leave the fixed shapes
 * behind it in the file; and in a loop, a stated shape is often that of the first turn alone. In
 * both cases a hint is used only for an operator that has no rule for its shapes. */
static bool believes_file(const struct im_step *step, const struct im_tensor *output) {
    const struct im_pass *pass = step->pass;

    if (!has_hints(pass))
        return pass->stated_holds || output->constant;
    if (!step->op || step->op->apply == im_op_stated)
        return pass->stated_holds;
    return pass->stated_holds && pass->loop_depth == 0 &&
           (pass->inputs_fixed || !is_fixed(output->stated_shape));
}

static bool settle_outputs(const struct im_step *step) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        struct im_tensor *output = im_step_output(step, i);

        if (!output)
            continue;
        if (output->type == IM_DTYPE_UNKNOWN ||
            (output->stated_type != IM_DTYPE_UNKNOWN && !has_hints(step->pass)))
            output->type = output->stated_type;
        step->pass->stated_holds &= !im_tensor_contradicts_file(output);
        if (believes_file(step, output))
            im_tensor_use_stated(output);
        if (!im_tensor_check_size(output, step->err))
            return false;
    }
    return true;
}

static bool visit(struct im_step *step) {
    struct im_layer *layer = step->layer;

    forget_outputs(step);
    layer->op_class = step->op ? step->op->op_class : IM_CLASS_OTHER;
    layer->arithmetic = step->op ? step->op->arithmetic : IM_ARITHMETIC_NONE;
    layer->operation = NULL;
    layer->macs = IM_UNKNOWN;

    bool applied = !step->op || apply_rule(step);

    if (!step->ran_bodies)
        im_step_run_unbound(step);
    if (applied && settle_outputs(step))
        return true;
    forget_outputs(step);
    layer->macs = IM_UNKNOWN;
    return im_layer_blame(layer, step->err);
}

bool im_pass_run(struct im_pass *pass, struct im_graph *graph, struct im_error *err) {
    enum { PORTS_PER_UNIT_OF_WORK = 8 };
    bool ok = true;

    if (!has_hints(pass)) {
        for (size_t i = 0; i < graph->input_count; i++)
            pass->stated_holds &= !im_tensor_contradicts_file(graph->inputs[i]);
        for (size_t i = 0; pass->stated_holds && i < graph->input_count; i++)
            im_tensor_use_stated(graph->inputs[i]);
    }
    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i];
        const struct im_dialect *own =
            pass->dialect->choose ? pass->dialect->choose(layer) : pass->dialect;
        struct im_step step = {
            .pass = pass,
            .dialect = own,
            .op = find_row(pass, own, layer->op),
            .graph = graph,
            .layer = layer,
            .operand_count = layer->input_count,
            .err = ok ? err : &pass->ignored,
        };
        struct im_tensor spare;

        step.in = im_step_input(&step, 0);
        step.out = im_step_output(&step, 0);
        if (!step.out) {
            spare = im_absent_tensor;
            spare.graph = graph;
            step.out = &spare;
        }
        if (pass->loop_depth > 0)
            pass->loop_work +=
                1 + (layer->input_count + layer->output_count + layer->attribute_count) /
                        PORTS_PER_UNIT_OF_WORK;
        ok &= visit(&step);
    }
    return ok;
}

static bool run_pass(const struct im_dialect *dialect, struct im_graph *graph, bool use_stated,
                     struct im_error *err) {
    g_autoptr(GHashTable) rows =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    struct im_pass pass = {
        .dialect = dialect, .rows = rows, .stated_holds = use_stated, .inputs_fixed = true};

    for (size_t i = 0; i < graph->input_count; i++) {
        if (!im_tensor_check_size(graph->inputs[i], err))
            return false;
        pass.inputs_fixed &= is_fixed(graph->inputs[i]->stated_shape);
        pass.stated_holds &= !im_tensor_contradicts_file(graph->inputs[i]);
    }
    return im_pass_run(&pass, graph, err);
}

bool im_pass_infer(const struct im_dialect *dialect, struct im_graph *graph, struct im_error *err) {
    struct im_error ignored = {0};
    bool hints = dialect->stated_are_hints;

    /* A contradiction may come from a stale hint, so try again without any. */
    if (!run_pass(dialect, graph, true, hints ? &ignored : err) &&
        (!hints || !run_pass(dialect, graph, false, err)))
        return false;
    if (hints && im_graph_inputs_as_stated(graph)) {
        for (size_t i = 0; i < graph->output_count; i++)
            im_tensor_use_stated(graph->outputs[i]);
    }
    im_graph_count_bytes(graph);
    return true;
}
