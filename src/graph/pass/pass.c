#include "graph/pass/pass.h"

#include "graph/builder.h"
#include "graph/pass/bodies.h"

static GHashTable *rows_by_name(struct im_pass *pass, const struct im_dialect *dialect) {
    GHashTable *rows = g_hash_table_lookup(pass->tables, dialect);

    if (rows)
        return rows;
    rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const struct im_op *op = dialect->ops; op->names; op++) {
        g_autofree char **names = g_strsplit(op->names, " ", -1);

        for (size_t i = 0; names[i]; i++)
            g_hash_table_insert(rows, names[i], (void *)op);
    }
    g_hash_table_insert(pass->tables, (void *)dialect, rows);
    return rows;
}

static void mark_settings(const struct im_step *step) {
    for (const char *at = step->op->arguments; at && *at; at++) {
        bool may_be_data = *at == '+';

        if (!g_ascii_isdigit(at[may_be_data]) || (at > step->op->arguments && at[-1] != ' '))
            continue;

        guint64 index = g_ascii_strtoull(at + may_be_data, NULL, 10);
        const struct im_tensor *input = im_step_input(step, index);
        if (!may_be_data || (input->constant && !im_dtype_is_float(input->type)))
            step->layer->setting_inputs |= UINT32_C(1) << MIN(index, 31);
    }
}

static void forget_outputs(const struct im_step *step) {
    for (size_t i = 0; step->layer->input_count > 0 && i < step->layer->output_count; i++) {
        if (im_step_output(step, i))
            im_tensor_forget(step->layer->outputs[i]);
    }
}

/* Then a rule that fails is no reason to refuse the model: whoever wrote the file knew better. */
static bool file_settles_outputs(const struct im_step *step) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        const struct im_tensor *output = step->layer->outputs[i];

        if (output && (!output->stated_shape || im_shape_elements(output->stated_shape) < 0))
            return false;
    }
    for (size_t i = 0; i < step->layer->input_count; i++) {
        const struct im_tensor *input = step->layer->inputs[i];

        if (input && (!input->stated_shape || !im_shape_equal(&input->shape, input->stated_shape)))
            return false;
    }
    return step->stated_holds;
}

static bool apply_rule(struct im_step *step) {
    struct im_layer *layer = step->layer;

    forget_outputs(step);
    layer->operation = NULL;
    layer->macs = step->op ? 0 : IM_UNKNOWN;
    if (!step->op)
        return true;
    mark_settings(step);
    if ((step->dialect->apply ? step->dialect->apply : step->op->apply)(step))
        return true;
    if (step->ran_bodies)
        return false;
    if (!file_settles_outputs(step))
        return im_layer_blame(layer, step->err);
    *step->err = (struct im_error){0};
    forget_outputs(step);
    layer->macs = IM_UNKNOWN;
    return true;
}

static bool settle_outputs(struct im_step *step) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        struct im_tensor *output = im_step_output(step, i);

        if (!output)
            continue;
        if (output->stated_type != IM_DTYPE_UNKNOWN)
            output->type = output->stated_type;
        step->stated_holds &= !im_tensor_contradicts_file(output);
        if (step->stated_holds || output->constant)
            im_tensor_use_stated(output);
        if (!im_tensor_check_size(output, step->err))
            return false;
    }
    return true;
}

bool im_pass_run(struct im_pass *pass, const struct im_dialect *dialect, struct im_graph *graph,
                 bool stated_holds) {
    for (size_t i = 0; i < graph->input_count; i++)
        stated_holds &= !im_tensor_contradicts_file(graph->inputs[i]);
    for (size_t i = 0; stated_holds && i < graph->input_count; i++)
        im_tensor_use_stated(graph->inputs[i]);
    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i];
        const struct im_dialect *own = dialect->choose ? dialect->choose(layer) : dialect;
        struct im_tensor spare = {.name = "", .shape.rank = IM_UNKNOWN, .graph = graph};
        struct im_step step = {
            .pass = pass,
            .dialect = own,
            .op = g_hash_table_lookup(rows_by_name(pass, own), layer->op),
            .graph = graph,
            .layer = layer,
            .operand_count = layer->input_count,
            .stated_holds = stated_holds,
            .err = pass->err,
        };

        step.in = im_step_input(&step, 0);
        step.out = im_step_output(&step, 0) ? layer->outputs[0] : &spare;
        pass->work += 1 + layer->input_count + layer->output_count + layer->attribute_count;
        if (!apply_rule(&step) || (!step.ran_bodies && !im_step_run_unbound(&step)) ||
            !settle_outputs(&step))
            return false;
        stated_holds = step.stated_holds;
    }
    return true;
}

bool im_pass_infer(const struct im_dialect *dialect, struct im_graph *graph, struct im_error *err) {
    g_autoptr(GHashTable) tables =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);

    return im_pass_run(&(struct im_pass){.tables = tables, .err = err}, dialect, graph, true);
}
