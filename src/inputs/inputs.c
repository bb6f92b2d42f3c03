#include "inputs/inputs.h"

#include <string.h>

#include "graph/values.h"
#include "inputs/plan.h"
#include "util/text.h"

enum { ADVISED_INPUTS = 4 };

static void start_input(struct im_inputs *inputs, struct im_input *input,
                        struct im_tensor *tensor) {
    struct im_input_plan *plan = im_arena_alloc(inputs->arena, sizeof *plan);

    input->tensor = tensor;
    input->plan = plan;
    plan->stated = tensor->shape;
    for (int a = 0; a < IM_MAX_RANK; a++) {
        const char *name =
            tensor->dim_names && a < tensor->shape.rank ? tensor->dim_names[a] : NULL;

        if (a >= tensor->shape.rank)
            plan->stated.dims[a] = IM_UNKNOWN;
        /* Some exporters write these for "open", without meaning that two sizes are equal. */
        if (name && *name && !im_name_has(name, "^?$|^-1$|^none$|^dynamic$|^unknown$"))
            plan->axes[a].name = name;
    }
    for (size_t c = 0; c < G_N_ELEMENTS(plan->scale); c++)
        plan->scale[c] = 1;
}

/* A flag or a count that is always the same decides branches and loops, and so their MACs. */
static bool infer_with_values(struct im_inputs *inputs, struct im_error *err) {
    g_autoptr(GPtrArray) fixed = g_ptr_array_new();
    struct im_error contradiction = {0};

    for (size_t i = 0; i < inputs->count; i++) {
        struct im_tensor *tensor = inputs->items[i].tensor;
        const struct im_recipe *recipe = &inputs->items[i].plan->recipe;
        bool whole = tensor->type == IM_DTYPE_BOOL || im_dtype_is_integer(tensor->type);

        if (whole && recipe->list_count == 1 && im_shape_elements(&tensor->shape) == 1) {
            im_values_fill(tensor, im_value_integer((int64_t)recipe->list[0]));
            g_ptr_array_add(fixed, tensor);
        }
    }
    if (!fixed->len || im_graph_infer(inputs->graph, &contradiction))
        return true;
    /* Whether the values are valid is for the runtime to say. */
    for (size_t i = 0; i < fixed->len; i++)
        ((struct im_tensor *)fixed->pdata[i])->integers = NULL;
    return im_graph_infer(inputs->graph, err);
}

static bool make_plan(struct im_inputs *inputs, enum im_open_dims open_dims, struct im_error *err) {
    if (!im_inputs_apply_shapes(inputs, err) || !im_inputs_assign_files(inputs, err))
        return false;
    for (size_t i = 0; i < inputs->count; i++) {
        bool had_rank = inputs->items[i].tensor->shape.rank >= 0;

        if (!im_input_shape_from_array(&inputs->items[i], err))
            return false;
        if (!had_rank)
            im_input_assign_roles(inputs, &inputs->items[i]);
    }
    if (!im_inputs_settle_shapes(inputs, open_dims, err) || !im_inputs_apply_fills(inputs, err))
        return false;
    if (open_dims == IM_DIMS_KEEP_OPEN)
        return true;
    im_inputs_count_sets(inputs);
    return im_inputs_choose_recipes(inputs, err) &&
           (inputs->graph->macs_complete || infer_with_values(inputs, err));
}

struct im_inputs *im_inputs_plan(struct im_graph *graph, const struct im_settings *settings,
                                 enum im_open_dims open_dims, struct im_error *err) {
    struct im_arena *arena = im_arena_new();
    g_autoptr(im_inputs) inputs = im_arena_alloc(arena, sizeof(struct im_inputs));

    *inputs = (struct im_inputs){
        .arena = arena,
        .graph = graph,
        .settings = settings,
        .items = im_arena_array(arena, graph->input_count, sizeof(struct im_input)),
        .count = graph->input_count,
        .set_count = 1,
    };
    for (size_t i = 0; i < inputs->count; i++)
        start_input(inputs, &inputs->items[i], graph->inputs[i]);
    return make_plan(inputs, open_dims, err) ? g_steal_pointer(&inputs) : NULL;
}

void im_inputs_free(struct im_inputs *inputs) {
    if (inputs)
        im_arena_free(inputs->arena);
}

GBytes *im_inputs_bytes(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                        enum im_dtype type, struct im_error *err) {
    g_assert(im_shape_elements(&input->tensor->shape) >= 0);
    if (type == IM_DTYPE_UNKNOWN)
        type = input->tensor->type;
    return input->plan->files.count ? im_input_load(inputs, input, set, type, err)
                                    : im_input_generate(inputs, input, type, err);
}

const char *im_input_describe(const struct im_input *input) {
    return input->plan->description;
}

/* A lone number or a text is often a setting, which a random value does not suit. */
static bool is_guess(const struct im_input *input) {
    const struct im_input_plan *plan = input->plan;
    bool like_a_setting =
        input->tensor->type == IM_DTYPE_STRING || im_shape_elements(&input->tensor->shape) == 1;

    return plan->recipe.guessed || (like_a_setting && !plan->filled && !plan->files.count);
}

void im_inputs_advise(const struct im_inputs *inputs, struct im_error *err) {
    size_t values = 0, shapes = 0;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        const char *name = input->tensor->name;
        g_autofree char *fill = g_strconcat(name, "=VALUE", NULL);
        g_autofree char *fill_word = im_text_shell_word(fill);

        if (is_guess(input) && values++ < ADVISED_INPUTS)
            im_error_append(err,
                            "The values of '%s' were a guess: %s. Set them with --fill %s or "
                            "--input.",
                            name, input->plan->description, fill_word);
        if (input->defaulted && shapes++ < ADVISED_INPUTS)
            im_error_append(err,
                            "The shape of '%s' was a guess: %s. Set it with --shape '%s[...]'.",
                            name, im_inputs_shape_text(inputs, &input->tensor->shape), name);
    }
}
