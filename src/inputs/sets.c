/* Plans each input set in turn on the one graph, and leaves that at the first set's shapes. */
#include <math.h>
#include <string.h>

#include "graph/values.h"
#include "inputs/elements.h"
#include "inputs/image.h"
#include "inputs/plan.h"

/* Every set stays in the worker's memory, where it would swell the memory figures. */
enum { MAX_SETS = 64, MAX_SET_BYTES = 64 << 20 };

bool im_inputs_count_samples(struct im_inputs *inputs, struct im_error *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (!im_input_count_samples(inputs, &inputs->items[i], MAX_SETS, err))
            return false;
    }
    return true;
}

/* What the options and the set's files say; the rest stays open. */
static bool start_set(struct im_inputs *inputs, size_t set, struct im_error *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];

        input->tensor->shape = input->plan->given;
        input->tensor->integers = NULL;
        if (!im_input_apply_listed_shape(inputs, input, set, err) ||
            !im_input_fit_set(inputs, input, set, err))
            return false;
    }
    return true;
}

static bool known_value(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                        int64_t *value) {
    const struct im_tensor *tensor = input->tensor;
    const struct im_recipe *recipe = &input->plan->recipe;
    struct im_error ignored = {0};

    if ((tensor->type != IM_DTYPE_BOOL && !im_dtype_is_integer(tensor->type)) || input->container ||
        (im_shape_elements(&tensor->shape) != 1 && !recipe->required))
        return false;
    if (!input->plan->sources->len) {
        *value = (int64_t)recipe->list[0];
        return recipe->list_count == 1;
    }
    g_autoptr(GBytes) bytes =
        im_input_load(inputs, input, set, &tensor->shape, IM_DTYPE_INT64, &ignored);

    if (bytes)
        *value = (int64_t)im_read_le(g_bytes_get_data(bytes, NULL), sizeof *value);
    return bytes && tensor->scale == 0;
}

/* A flag, a count or a length decides branches, loops and attention, and so their MACs. */
static bool infer_with_values(struct im_inputs *inputs, size_t set, struct im_error *err) {
    struct im_error contradiction = {0};
    bool any = false;
    int64_t value;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];

        if ((!inputs->graph->macs_complete || input->plan->uses.steering.required) &&
            known_value(inputs, input, set, &value)) {
            im_values_fill(input->tensor, im_value_integer(value));
            any = true;
        }
    }
    if (!any || im_inputs_infer(inputs, &contradiction))
        return true;
    /* Whether the values are valid is for the runtime to say. */
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].tensor->integers = NULL;
    return im_inputs_infer(inputs, err);
}

static const char *set_name(struct im_inputs *inputs, size_t set) {
    const struct im_input *most = NULL;

    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].plan->sample_count > (most ? most->plan->sample_count : 0))
            most = &inputs->items[i];
    }
    if (!most)
        return "generated";
    size_t sample = set * most->plan->samples_per_set;
    const struct im_source *source = im_input_source(most, sample);
    const char *name = source->set ? source->set : source->name;

    return source->sample_count == 1
               ? name
               : im_arena_printf(inputs->arena, "%s[%zu]", name,
                                 im_input_sample(most, sample) - source->first_sample);
}

static double sound_seconds(const struct im_inputs *inputs) {
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        int time = input->sample_rate_hz ? im_input_time_axis(input) : -1;

        if (time >= 0)
            return (double)(input->tensor->shape.dims[time] * inputs->batch) /
                   (double)input->sample_rate_hz;
    }
    return NAN;
}

static void record_set(struct im_inputs *inputs, size_t index, struct im_input_set *set) {
    struct im_shape *shapes = im_arena_array(inputs->arena, inputs->count, sizeof *shapes);
    struct im_recipe *recipes = im_arena_array(inputs->arena, inputs->count, sizeof *recipes);

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        int batch = input->plan->pictures ? im_input_axis(input, IM_AXIS_BATCH) : -1;

        shapes[i] = input->tensor->shape;
        recipes[i] = input->plan->recipe;
        if (index == 0)
            input->plan->samples_per_set = batch < 0 ? 1 : (size_t)MAX(shapes[i].dims[batch], 1);
    }
    *set = (struct im_input_set){
        .name = set_name(inputs, index),
        .shapes = shapes,
        .recipes = recipes,
        .batch = inputs->batch,
        .macs = inputs->graph->macs,
        .macs_complete = inputs->graph->macs_complete,
        .sound_seconds = sound_seconds(inputs),
    };
}

static bool finish_set(struct im_inputs *inputs, size_t set, struct im_input_set *plan,
                       struct im_error *err) {
    if (!im_inputs_settle_shapes(inputs, set, err) || !im_inputs_apply_fills(inputs, err))
        return false;
    if (inputs->search->open_dims != IM_DIMS_KEEP_OPEN) {
        if (set == 0)
            im_inputs_find_deciders(inputs);
        if (!im_inputs_choose_recipes(inputs, err) || !infer_with_values(inputs, set, err))
            return false;
    }
    record_set(inputs, set, plan);
    return true;
}

/* Whether what start_set() left is all that a set's plan depends on. */
static bool plan_follows_from_shapes(const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];

        if (input->plan->pictures
                ? input->plan->sized_by_picture
                : input->plan->sources->len && im_shape_elements(&input->tensor->shape) == 1)
            return false;
    }
    return true;
}

/* Sets that start alike share a plan, which saves inferring the graph again. */
static bool plan_set(struct im_inputs *inputs, size_t set, GHashTable *planned,
                     struct im_error *err) {
    IM_AUTO_BUF start = {0};

    if (!start_set(inputs, set, err))
        return false;
    for (size_t i = 0; i < inputs->count; i++)
        im_shape_print(&inputs->items[i].tensor->shape, &start);
    const struct im_input_set *same = g_hash_table_lookup(planned, im_buf_text(&start));

    if (same && plan_follows_from_shapes(inputs)) {
        inputs->sets[set] = *same;
        inputs->sets[set].name = set_name(inputs, set);
        return true;
    }
    g_hash_table_insert(planned, g_strdup(im_buf_text(&start)), &inputs->sets[set]);
    return finish_set(inputs, set, &inputs->sets[set], err) ||
           (set > 0 && inputs->settings->input.count &&
            im_context(err, "%s", set_name(inputs, set)));
}

static void count_sets(struct im_inputs *inputs) {
    size_t wanted = 1, listed = 1, set_bytes = 1;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        const struct im_input_plan *plan = input->plan;

        set_bytes +=
            im_element_bytes(input->tensor->type, (size_t)im_shape_elements(&input->tensor->shape));
        wanted =
            MAX(wanted, (plan->sample_count + plan->samples_per_set - 1) / plan->samples_per_set);
        listed = MAX(listed, plan->listed_count);
    }
    inputs->set_count = MAX(MIN(wanted, CLAMP(MAX_SET_BYTES / set_bytes, 2, MAX_SETS)), listed);
    inputs->sets_left = wanted - MIN(inputs->set_count, wanted);
    if (inputs->sets_left && !inputs->settings->by_sample)
        im_inputs_note(inputs,
                       "the files of --input make %zu sets of inputs; the first %zu are timed",
                       wanted, inputs->set_count);
}

static void list_files(struct im_inputs *inputs, const struct im_input *input, GHashTable *seen) {
    struct im_input_plan *plan = input->plan;
    const struct im_source *sources = (const struct im_source *)(void *)plan->sources->data;
    size_t count = plan->sources->len, used = inputs->set_count * plan->samples_per_set;

    for (size_t i = 0; i < count && sources[i].first_sample < used; i++) {
        if (g_hash_table_add(seen, (char *)sources[i].path))
            im_strings_add(&inputs->files, inputs->arena, sources[i].path);
    }
    if (count > 1)
        plan->description =
            im_arena_printf(inputs->arena, "%s and %zu more", sources->name, count - 1);
    else if (plan->sample_count > 1)
        plan->description =
            im_arena_printf(inputs->arena, "%s, %zu samples", sources->name, plan->sample_count);
    else if (count)
        plan->description = sources->name;
}

static bool same_shapes(const struct im_inputs *inputs, size_t a, size_t b) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (!im_shape_equal(&inputs->sets[a].shapes[i], &inputs->sets[b].shapes[i]))
            return false;
    }
    return true;
}

static void group_sets(struct im_inputs *inputs) {
    inputs->group_count = 0;
    for (size_t set = 0; set < inputs->set_count; set++) {
        size_t first = 0;

        while (!same_shapes(inputs, first, set))
            first++;
        inputs->sets[set].group = first == set ? inputs->group_count++ : inputs->sets[first].group;
    }
}

static void find_common_shape(const struct im_inputs *inputs, struct im_input *input) {
    /* A TFLite input may start with a size and still be open, which OpenVINO must be told. */
    const struct im_shape *in_file = input->tensor->stated_shape;

    input->common_shape = input->tensor->shape;
    for (size_t set = 1; set < inputs->set_count; set++) {
        for (int a = 0; a < input->common_shape.rank; a++) {
            if (im_inputs_shape(inputs, input, set)->dims[a] != input->common_shape.dims[a])
                input->common_shape.dims[a] = IM_UNKNOWN;
        }
    }
    for (int a = 0; a < input->common_shape.rank; a++) {
        if (input->plan->axes[a].stays_open)
            input->common_shape.dims[a] = IM_UNKNOWN;
    }
    input->reshaped = !im_shape_equal(&input->tensor->shape, &input->plan->stated) ||
                      !im_shape_equal(&input->tensor->shape, &input->common_shape) ||
                      (in_file && im_shape_elements(in_file) < 0);
}

bool im_inputs_plan_sets(struct im_inputs *inputs, struct im_error *err) {
    g_autoptr(GHashTable) planned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    inputs->sets =
        im_arena_array(inputs->arena, MAX(MAX_SETS, IM_MAX_LISTED_SHAPES), sizeof *inputs->sets);
    inputs->set_count = 1;
    inputs->files = (struct im_strings){0};
    if (!plan_set(inputs, 0, planned, err))
        return false;
    if (inputs->search->open_dims != IM_DIMS_KEEP_OPEN)
        count_sets(inputs);
    /* The first set's guesses speak for all. */
    inputs->search->silent = true;
    for (size_t set = 1; set < inputs->set_count; set++) {
        if (!plan_set(inputs, set, planned, err))
            return false;
    }
    if (inputs->set_count > 1 && !im_inputs_rewind(inputs, err))
        return false;
    inputs->search->silent = false;
    group_sets(inputs);
    for (size_t i = 0; i < inputs->count; i++) {
        find_common_shape(inputs, &inputs->items[i]);
        list_files(inputs, &inputs->items[i], seen);
    }
    im_inputs_list_named(inputs);
    return true;
}

bool im_inputs_rewind(struct im_inputs *inputs, struct im_error *err) {
    inputs->search->silent = true;
    bool planned =
        start_set(inputs, 0, err) && finish_set(inputs, 0, &(struct im_input_set){0}, err);

    inputs->search->silent = false;
    return planned;
}

/* After start_set(): all that the set's shapes depend on. Returns whether they are settled. */
static bool describe_start(const struct im_inputs *inputs, size_t set, struct im_buf *start) {
    struct im_error ignored;
    bool settled = true;

    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        int64_t width, height;

        im_shape_print(&input->tensor->shape, start);
        if (input->plan->sized_by_picture &&
            im_image_size(im_input_source(input, set * input->plan->samples_per_set)->path, &width,
                          &height, &ignored))
            im_buf_printf(start, "%jdx%jd", (intmax_t)width, (intmax_t)height);
        settled &= input->plan->sources->len && im_shape_elements(&input->tensor->shape) >= 0;
    }
    return settled;
}

const struct im_input_set *im_inputs_plan_further_set(struct im_inputs *inputs, size_t set,
                                                      GHashTable *planned, struct im_error *err) {
    IM_AUTO_BUF start = {0};

    if (!start_set(inputs, set, err))
        return NULL;
    bool settled = describe_start(inputs, set, &start), ok = true;
    struct im_input_set *plan = g_hash_table_lookup(planned, im_buf_text(&start));

    if (plan)
        return plan;
    plan = im_arena_alloc(inputs->arena, sizeof *plan);
    g_hash_table_insert(planned, g_strdup(im_buf_text(&start)), plan);
    inputs->search->silent = true;
    if (settled)
        record_set(inputs, set, plan);
    else
        ok = finish_set(inputs, set, plan, err) || im_context(err, "%s", set_name(inputs, set));
    inputs->search->silent = false;
    return ok ? plan : NULL;
}
