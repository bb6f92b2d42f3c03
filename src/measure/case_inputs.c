#include "measure/case_inputs.h"

#include <math.h>
#include <string.h>

/* A converted model often has float16 for float32, or int32 for int64. Narrower integers are
 * quantized values, which mean something else. */
static bool takes_same_values(const struct im_tensor *first, const struct im_tensor *second) {
    enum im_dtype a = first->type, b = second->type;
    bool wide = im_dtype_bits(a) >= 32 && im_dtype_bits(b) >= 32;

    if (first->scale > 0 && second->scale > 0 &&
        (first->scale != second->scale || first->zero_point != second->zero_point))
        return false;
    return a == b || (im_dtype_is_float(a) && im_dtype_is_float(b)) ||
           (wide && im_dtype_is_integer(a) && im_dtype_is_integer(b));
}

/* By name if every name is found, else by position. */
static bool pair_inputs(const struct im_inputs *own, const struct im_inputs *owner, size_t *index) {
    bool named = true, vary = own->group_count > 1 || owner->group_count > 1;

    if (own->count != owner->count || (vary && own->set_count != owner->set_count))
        return false;
    for (size_t i = 0; i < own->count; i++)
        named &= im_inputs_find(owner, own->items[i].tensor->name) != NULL;
    for (size_t i = 0; i < own->count; i++) {
        index[i] =
            named ? (size_t)(im_inputs_find(owner, own->items[i].tensor->name) - owner->items) : i;
        if (!takes_same_values(own->items[i].tensor, owner->items[index[i]].tensor))
            return false;
        for (size_t set = 0; set < (vary ? own->set_count : 1); set++) {
            if (!im_shape_equal(&own->sets[set].shapes[i], &owner->sets[set].shapes[index[i]]))
                return false;
        }
    }
    return true;
}

static bool same_input_options(const struct im_settings *a, const struct im_settings *b) {
    for (const struct im_option *option = im_options; option->name; option++) {
        if (option->group != IM_OPTIONS_INPUT && strcmp(option->name, "input-type") != 0)
            continue;
        g_autoptr(json_t) first = im_option_json(option, a);
        g_autoptr(json_t) second = im_option_json(option, b);

        if (!json_equal(first, second))
            return false;
    }
    return true;
}

bool im_case_share_inputs(struct im_case *subject, const struct im_case *owner) {
    if (!same_input_options(subject->settings, owner->settings))
        return false;
    subject->shared = im_arena_alloc(subject->settings->arena, sizeof *subject->shared);
    subject->shared->owner = owner;
    return true;
}

void im_case_pair_inputs(const struct im_case *subject) {
    const struct im_inputs *owner = subject->shared->owner->inputs;
    size_t *index =
        im_arena_array(subject->inputs->arena, subject->inputs->count + 1, sizeof *index);

    im_inputs_follow(subject->inputs, owner);
    subject->shared->index = pair_inputs(subject->inputs, owner, index) ? index : NULL;
}

static double macs_of(const struct im_input_set *set) {
    return set->macs_complete ? (double)set->macs : NAN;
}

static void add_shape(const struct im_inputs *inputs, const struct im_input_set *set,
                      struct im_result *result) {
    struct im_shape_figures *shape = IM_LIST_ADD(&result->shapes, result->arena);

    *shape = (struct im_shape_figures){.batch = set->batch, .figures = im_figures_unknown()};
    shape->figures.macs = macs_of(set);
    shape->figures.sound_s = set->sound_seconds;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_tensor *tensor = inputs->items[i].tensor;

        *IM_LIST_ADD(&shape->inputs, result->arena) =
            (struct im_tensor_info){.name = im_arena_strdup(result->arena, tensor->name),
                                    .type = im_dtype_name(tensor->type),
                                    .shape = set->shapes[i]};
    }
}

static void record_shapes(const struct im_inputs *inputs, struct im_result *result) {
    for (const struct im_input_set *set = inputs->sets; set < inputs->sets + inputs->set_count;
         set++) {
        if (set->group == result->shapes.count)
            add_shape(inputs, set, result);
        result->shapes.items[set->group].sets++;
        result->batch = set->batch == result->batch ? result->batch : IM_UNKNOWN;
    }
    result->figures.macs = im_result_traffic_mean(result, IM_METRIC(macs));
    result->figures.sound_s = im_result_traffic_mean(result, IM_METRIC(sound_s));
}

void im_case_record_inputs(const struct im_case *subject, struct im_result *result) {
    const struct im_inputs *inputs = subject->inputs;
    g_autofree char *preprocessing = im_inputs_preprocessing(im_case_fed(subject));

    if (subject->generation) {
        result->generation.prompt_tokens = subject->generation->prompt_tokens;
        result->generation.new_tokens = subject->generation->new_tokens;
        result->generation.depth = subject->generation->depth;
    }
    result->preprocessing = im_arena_strdup(result->arena, preprocessing);
    result->batch = inputs->batch;
    result->figures.macs = macs_of(inputs->sets);
    result->figures.sound_s = inputs->sets->sound_seconds;
    result->sample_rate_hz = subject->sample_rate_hz;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].sample_rate_hz)
            result->sample_rate_hz = inputs->items[i].sample_rate_hz;
    }
    memset(&result->shapes, 0, sizeof result->shapes);
    if (inputs->group_count > 1)
        record_shapes(inputs, result);
    result->notes = (struct im_strings){0};
    for (size_t i = 0; i < inputs->notes.count; i++)
        im_result_note(result, inputs->notes.items[i]);
}

bool im_case_is_stateful(const struct im_case *subject) {
    const struct im_graph *graph = subject->graph;

    for (size_t i = 0; i < graph->layer_count; i++) {
        if (strcmp(graph->layers[i]->op, "ReadValue") == 0)
            return true;
    }
    return graph->opaque;
}
