#include "inputs/inputs.h"

#include <math.h>
#include <string.h>

#include "inputs/plan.h"
#include "util/text.h"

enum { ADVISED_INPUTS = 4 };

static void start_input(struct im_inputs *inputs, struct im_input *input,
                        struct im_tensor *tensor) {
    struct im_input_plan *plan = im_arena_alloc(inputs->arena, sizeof *plan);

    input->tensor = tensor;
    input->plan = plan;
    im_input_open_container(inputs, input);
    tensor = input->tensor;
    plan->sources = g_array_new(FALSE, FALSE, sizeof(struct im_source));
    plan->samples_per_set = 1;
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

static void give_ports(struct im_graph *graph, const struct im_port *ports, size_t count) {
    graph->inputs = im_arena_array(graph->arena, count, sizeof(struct im_tensor *));
    graph->input_count = count;
    for (size_t i = 0; i < count; i++) {
        struct im_tensor *tensor = im_arena_alloc(graph->arena, sizeof *tensor);

        *tensor = (struct im_tensor){
            .name = im_arena_strdup(graph->arena, ports[i].name),
            .type = ports[i].type,
            .shape = ports[i].shape,
            .dim_names = im_arena_array(graph->arena, IM_MAX_RANK, sizeof(char *)),
            .graph = graph,
        };
        for (int a = 0; ports[i].dim_names && a < tensor->shape.rank; a++)
            tensor->dim_names[a] = im_arena_strdup(graph->arena, ports[i].dim_names[a]);
        graph->inputs[i] = tensor;
    }
}

bool im_inputs_infer(struct im_inputs *inputs, struct im_error *err) {
    return inputs->graph->opaque || im_graph_infer(inputs->graph, err);
}

/* An open first axis that reaches no output counts something else, such as points or nodes. */
static bool batch_reaches_outputs(const struct im_graph *graph) {
    for (size_t i = 0; i < graph->output_count; i++) {
        if (graph->outputs[i]->shape.rank < 0 ||
            (graph->outputs[i]->shape.rank && graph->outputs[i]->shape.dims[0] < 0))
            return true;
    }
    return graph->output_count == 0;
}

static bool all_begin_open(const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_shape *given = &inputs->items[i].plan->given;

        if (given->rank > 1 && given->dims[0] >= 0)
            return false;
    }
    return true;
}

/* An unnamed axis is the batch only if all inputs have it: a graph's nodes are no batch. */
static void close_batches(struct im_inputs *inputs) {
    bool shared = all_begin_open(inputs);

    for (struct im_input *input = inputs->items; input < inputs->items + inputs->count; input++) {
        struct im_input_plan *plan = input->plan;

        if (plan->sources->len && !input->container && !plan->listed_count &&
            im_input_axis(input, IM_AXIS_BATCH) == 0 && plan->given.dims[0] < 0 &&
            ((shared && plan->given.rank > 1) || im_name_has(plan->axes[0].name, "batch")))
            plan->given.dims[0] = 1;
    }
}

static bool make_plan(struct im_inputs *inputs, struct im_error *err) {
    bool by_sample = inputs->settings->by_sample && batch_reaches_outputs(inputs->graph);

    inputs->count = inputs->graph->input_count;
    inputs->items = im_arena_array(inputs->arena, inputs->count, sizeof *inputs->items);
    for (size_t i = 0; i < inputs->count; i++)
        start_input(inputs, &inputs->items[i], inputs->graph->inputs[i]);
    if (!im_inputs_apply_shapes(inputs, err))
        return false;
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].plan->given = inputs->items[i].tensor->shape;
    if (!im_inputs_assign_files(inputs, err) || !im_pictures_apply_options(inputs, err))
        return false;
    if (by_sample)
        close_batches(inputs);
    if (!im_inputs_count_samples(inputs, err))
        return false;
    inputs->search->notes_before = inputs->notes.count;
    return im_inputs_plan_sets(inputs, err);
}

static void drop_items(struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        g_array_unref(inputs->items[i].plan->sources);
        im_array_clear(&inputs->items[i].plan->latest);
    }
    inputs->count = 0;
}

static void await_ports(struct im_inputs *inputs) {
    inputs->pending = true;
    inputs->batch = MAX(inputs->settings->batch, 1);
    inputs->set_count = inputs->group_count = 1;
    inputs->sets = im_arena_alloc(inputs->arena, sizeof *inputs->sets);
    *inputs->sets =
        (struct im_input_set){.name = "generated", .batch = inputs->batch, .sound_seconds = NAN};
    im_inputs_list_named_files(inputs);
}

bool im_inputs_adopt_ports(struct im_inputs *inputs, const struct im_port *ports, size_t count,
                           struct im_error *err) {
    struct im_inputs before = *inputs;

    g_assert(inputs->pending);
    give_ports(inputs->graph, ports, count);
    inputs->pending = false;
    if (make_plan(inputs, err))
        return true;
    drop_items(inputs);
    *inputs = before;
    return false;
}

struct im_inputs *im_inputs_plan(struct im_graph *graph, const struct im_settings *settings,
                                 enum im_open_dims open_dims, struct im_error *err) {
    struct im_arena *arena = im_arena_new();
    g_autoptr(im_inputs) inputs = im_arena_alloc(arena, sizeof(struct im_inputs));

    *inputs = (struct im_inputs){
        .arena = arena,
        .graph = graph,
        .settings = settings,
        .search = im_arena_alloc(arena, sizeof(struct im_size_search)),
    };
    inputs->search->open_dims = open_dims;
    if (graph->opaque)
        await_ports(inputs);
    return inputs->pending || make_plan(inputs, err) ? g_steal_pointer(&inputs) : NULL;
}

/* False if the first set had these shapes before. */
static bool remember_shapes(struct im_inputs *inputs) {
    struct im_strings *tried = &inputs->search->tried;
    IM_AUTO_BUF shapes = {0};

    for (size_t i = 0; i < inputs->count; i++)
        im_shape_print(&inputs->items[i].tensor->shape, &shapes);
    if (tried->count && g_strv_contains(tried->items, im_buf_text(&shapes)))
        return false;
    im_strings_add(tried, inputs->arena, im_buf_text(&shapes));
    return true;
}

static bool plan_from(struct im_inputs *inputs, size_t candidate) {
    struct im_error ignored = {0};

    inputs->search->first = inputs->search->chosen = candidate;
    inputs->search->silent = false;
    inputs->notes.count = inputs->search->notes_before;
    return im_inputs_plan_sets(inputs, &ignored);
}

void im_inputs_give_up_sizes(struct im_inputs *inputs) {
    plan_from(inputs, 0);
    inputs->search->chosen = im_inputs_candidate_count();
}

bool im_inputs_try_other_sizes(struct im_inputs *inputs) {
    bool any_default = false;

    for (size_t i = 0; i < inputs->count; i++)
        any_default |= inputs->items[i].defaulted;
    if (!any_default || inputs->proven)
        return false;
    remember_shapes(inputs);
    for (size_t next = inputs->search->chosen + 1; next < im_inputs_candidate_count();
         next = MAX(next, inputs->search->chosen) + 1) {
        if (plan_from(inputs, next) && remember_shapes(inputs))
            return true;
    }
    im_inputs_give_up_sizes(inputs);
    return false;
}

void im_inputs_follow(struct im_inputs *inputs, const struct im_inputs *leader) {
    if (!inputs->proven && inputs->search->first != leader->search->first &&
        !plan_from(inputs, leader->search->first))
        plan_from(inputs, 0);
}

void im_inputs_free(struct im_inputs *inputs) {
    if (!inputs)
        return;
    drop_items(inputs);
    im_arena_free(inputs->arena);
}

const struct im_shape *im_inputs_shape(const struct im_inputs *inputs, const struct im_input *input,
                                       size_t set) {
    return &inputs->sets[set].shapes[input - inputs->items];
}

const char *im_inputs_set_name(const struct im_inputs *inputs, size_t set) {
    return inputs->sets[set % inputs->set_count].name;
}

GBytes *im_inputs_bytes(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                        enum im_dtype type, struct im_error *err) {
    const struct im_shape *shape = im_inputs_shape(inputs, input, set);

    g_assert(set < inputs->set_count && im_shape_elements(shape) >= 0);
    if (type == IM_DTYPE_UNKNOWN)
        type = input->tensor->type;
    return input->plan->sources->len
               ? im_input_load(inputs, input, set, shape, type, err)
               : im_input_generate(inputs, input, &inputs->sets[set], type, err);
}

const char *im_input_describe(const struct im_input *input) {
    return input->plan->description;
}

bool im_input_is_arbitrary(const struct im_input *input) {
    return input->generated && !input->plan->recipe.required;
}

/* A lone number or a text is often a setting, which a random value does not suit. */
static bool is_guess(const struct im_input *input) {
    const struct im_input_plan *plan = input->plan;
    bool like_a_setting =
        input->tensor->type == IM_DTYPE_STRING || im_shape_elements(&input->tensor->shape) == 1;

    return plan->recipe.guessed || (like_a_setting && im_input_is_arbitrary(input));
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
