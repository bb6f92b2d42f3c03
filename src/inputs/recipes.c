/* Which values a generated input gets: --fill, else what its uses and its name call for. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "inputs/plan.h"
#include "util/text.h"

enum { SAMPLE_RATE_HZ = 16000, MOST_STEERING_ELEMENTS = 64 };

#define SAMPLE_RATE_NAMES "^sr$|sample_rate|sampling_rate|samplerate"

static struct im_recipe constant(double value) {
    return (struct im_recipe){.pattern = IM_PATTERN_LIST, .list = {value}, .list_count = 1};
}

static struct im_recipe span(enum im_pattern pattern, double low, double high) {
    return (struct im_recipe){.pattern = pattern, .low = low, .high = high};
}

static bool parse_value(const struct im_tensor *tensor, char *text, double *value,
                        struct im_error *err) {
    double low = -INFINITY, high = INFINITY;

    g_strstrip(text);
    if (g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0)
        *value = g_ascii_tolower(*text) == 't';
    else if (!im_text_to_double(text, value))
        return im_fail(err, IM_ERR_USAGE,
                       "--fill: '%s' is no number; write NAME=VALUE or NAME=LOW..HIGH", text);
    if (!im_element_supported(tensor->type))
        return true;
    im_element_range(tensor->type, &low, &high);
    if (*value < low || *value > high ||
        (!im_dtype_is_float(tensor->type) && *value != floor(*value)))
        return im_fail(err, IM_ERR_USAGE, "--fill: '%s' is of type %s, which cannot hold %s",
                       tensor->name, im_dtype_name(tensor->type), text);
    return true;
}

static bool parse_fill(struct im_inputs *inputs, struct im_input *input, char *text,
                       struct im_error *err) {
    struct im_recipe *recipe = &input->plan->recipe;
    char *dots = strstr(text, "..");

    input->plan->filled = true;
    if (input->tensor->type == IM_DTYPE_STRING) {
        *recipe = span(IM_PATTERN_TEXT, 0, 0);
        recipe->text = im_arena_strdup(inputs->arena, text);
        return true;
    }
    if (dots) {
        *dots = '\0';
        *recipe = span(
            im_dtype_is_float(input->tensor->type) ? IM_PATTERN_REALS : IM_PATTERN_INTEGERS, 0, 0);
        return parse_value(input->tensor, text, &recipe->low, err) &&
               parse_value(input->tensor, dots + 2, &recipe->high, err) &&
               (recipe->low <= recipe->high ||
                im_fail(err, IM_ERR_USAGE, "--fill: in the range for '%s', LOW is above HIGH",
                        input->tensor->name));
    }
    g_auto(GStrv) values = g_strsplit(*text ? text : " ", ",", -1);
    size_t count = g_strv_length(values);
    int64_t elements = im_shape_elements(&input->tensor->shape);

    /* This also keeps a decimal comma from being read as two values. */
    if (count > 1 && (count > IM_MAX_RANK || (elements >= 0 && (size_t)elements != count)))
        return im_fail(err, IM_ERR_USAGE,
                       "--fill: '%s' has %" PRId64 " elements; give one value for all, or one for "
                       "each (at most %d). Decimals take a point.",
                       input->tensor->name, elements, IM_MAX_RANK);
    *recipe = constant(0);
    recipe->list_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!parse_value(input->tensor, values[i], &recipe->list[i], err))
            return false;
    }
    return true;
}

/* Where the next ",NAME=" starts, or the end. */
static const char *end_of_fill(const struct im_inputs *inputs, const char *at) {
    const char *rest;

    while (*(at += strcspn(at, ",")) && !im_inputs_match(inputs, at + 1, "=", &rest))
        at++;
    return at;
}

bool im_inputs_apply_fills(struct im_inputs *inputs, struct im_error *err) {
    for (size_t i = 0; i < inputs->settings->fill.count; i++) {
        for (const char *at = inputs->settings->fill.items[i]; *at;) {
            const char *equals = strchr(at, '=');
            struct im_input *input = im_inputs_match(inputs, at, "=", &equals);

            if (!input && (equals || inputs->count != 1))
                return im_inputs_fail_name(inputs, "--fill", at, equals ? (size_t)(equals - at) : 0,
                                           err);
            const char *start = input ? equals + 1 : at, *end = end_of_fill(inputs, start);
            g_autofree char *text = g_strndup(start, (size_t)(end - start));

            input = input ? input : inputs->items;
            if (input->plan->sources->len)
                return im_fail(err, IM_ERR_USAGE, "'%s' has both --input and --fill; keep one",
                               input->tensor->name);
            if (!parse_fill(inputs, input, text, err))
                return false;
            at = *end ? end + 1 : end;
        }
    }
    return true;
}

/* OpenVINO answers an index outside the table with zeros, so we look before it runs. */
bool im_input_check_index(const struct im_input *input, double value, struct im_error *err) {
    const struct im_uses *uses = &input->plan->uses;
    double rows = (double)uses->checked_rows;

    if (!uses->checker || (value < rows && value >= -rows))
        return true;
    return im_fail(err, IM_ERR_FILE,
                   "input '%s' holds the index %.15g, but layer '%s' (%s) has only %" PRId64
                   " rows to pick from; keep to 0..%" PRId64,
                   input->tensor->name, value, uses->checker->name, uses->checker->op,
                   uses->checked_rows, uses->checked_rows - 1);
}

static bool check_fill(const struct im_input *input, struct im_error *err) {
    const struct im_recipe *recipe = &input->plan->recipe;
    bool valid = im_input_check_index(input, recipe->low, err) &&
                 im_input_check_index(input, recipe->high, err);

    for (size_t i = 0; valid && i < recipe->list_count; i++)
        valid = im_input_check_index(input, recipe->list[i], err);
    return valid || im_context(err, "--fill");
}

/* In [1,80,300], either of two axes may be the time. */
static bool has_rival(const struct im_input *input, int axis) {
    for (int a = axis + 1; input->plan->stated.dims[axis] >= 0 && a < input->tensor->shape.rank;
         a++) {
        if (input->plan->axes[a].role == input->plan->axes[axis].role)
            return true;
    }
    return false;
}

static struct im_recipe whole_length(const struct im_inputs *inputs) {
    static const enum im_axis_role roles[] = {IM_AXIS_SAMPLES, IM_AXIS_SEQUENCE, IM_AXIS_OTHER};

    for (size_t r = 0; r < G_N_ELEMENTS(roles); r++) {
        for (int open_only = 1; open_only >= 0; open_only--) {
            for (size_t i = 0; i < inputs->count; i++) {
                const struct im_input *input = &inputs->items[i];

                for (int a = 0; a < input->tensor->shape.rank; a++) {
                    if (input->plan->axes[a].role != roles[r] ||
                        (open_only && input->plan->stated.dims[a] >= 0))
                        continue;
                    struct im_recipe recipe = constant((double)input->tensor->shape.dims[a]);

                    recipe.guessed = has_rival(input, a);
                    return recipe;
                }
            }
        }
    }
    return constant(1);
}

static int64_t given_rate(const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].plan->sources->len && inputs->items[i].sample_rate_hz)
            return inputs->items[i].sample_rate_hz;
    }
    return MAX(inputs->settings->sample_rate_hz, 0);
}

/* A model that is told a sample rate has its first waveform at that rate. */
static void take_stated_rate(struct im_inputs *inputs, const struct im_input *rate) {
    const struct im_recipe *recipe = &rate->plan->recipe;

    if (!im_name_has(rate->tensor->name, SAMPLE_RATE_NAMES) || recipe->list_count != 1 ||
        recipe->list[0] < 1 || recipe->list[0] > INT32_MAX || given_rate(inputs))
        return;
    for (struct im_input *input = inputs->items; input < inputs->items + inputs->count; input++) {
        if (input != rate && input->tensor->shape.rank > 0 && im_input_time_axis(input) >= 0) {
            input->sample_rate_hz = (int64_t)recipe->list[0];
            return;
        }
    }
}

/* Names that exporters agree on. Returns what the input is taken for, or NULL. */
static const char *recipe_by_name(const struct im_inputs *inputs, const struct im_tensor *tensor,
                                  struct im_recipe *recipe) {
    const char *name = tensor->name;
    bool whole = !im_dtype_is_float(tensor->type);
    bool few = tensor->shape.rank <= 1 || im_shape_elements(&tensor->shape) <= inputs->batch;
    int64_t last = tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
    int64_t height = im_inputs_role_size(inputs, IM_AXIS_HEIGHT);

    if (im_name_has(name, "mask") && !im_name_has(name, "masked") &&
        (whole || tensor->shape.rank <= 2)) {
        *recipe = constant(im_name_has(name, "padding") ? 0 : 1);
        return "a mask";
    }
    if (whole && tensor->shape.rank <= 2 &&
        im_name_has(name, "token_type|segment|type_ids|beam_idx")) {
        *recipe = constant(0);
        return "the first segment or beam";
    }
    if (whole && im_name_has(name, "position|pos_ids|input_pos")) {
        double first = (double)MAX(im_inputs_role_size(inputs, IM_AXIS_CACHE), 0);

        *recipe = span(IM_PATTERN_RAMP, first, first + (double)MAX(last, 1) - 1);
        return "positions";
    }
    if (few && im_name_has(name, SAMPLE_RATE_NAMES)) {
        int64_t rate_hz = given_rate(inputs);

        *recipe = constant(rate_hz ? (double)rate_hz : SAMPLE_RATE_HZ);
        recipe->guessed = !rate_hz;
        return "a sample rate";
    }
    if (few && whole && im_name_has(name, "length|_len|^len|seqlen")) {
        *recipe = whole_length(inputs);
        return "the whole length";
    }
    if (height > 0 && last >= 2 && last <= 6 && tensor->shape.rank <= 2 &&
        im_name_has(name, "im_info|image_info|im_shape|image_shape|image_size|target_size")) {
        *recipe = (struct im_recipe){.pattern = IM_PATTERN_LIST,
                                     .list = {(double)height,
                                              (double)im_inputs_role_size(inputs, IM_AXIS_WIDTH), 1,
                                              1, 1, 1},
                                     .list_count = (size_t)last};
        return "the image's size";
    }
    if (!whole && tensor->shape.rank == 1 && last == 3 && im_name_has(name, "^scales$") &&
        im_inputs_find(inputs, "input_lengths")) {
        /* The noise, the length and the noise of durations, as Piper sets them. */
        *recipe = (struct im_recipe){
            .pattern = IM_PATTERN_LIST, .list = {0.667, 1, 0.8}, .list_count = 3};
        return "a voice's usual scales";
    }
    if (im_name_has(name, "scale_factor|^speed$|temperature")) {
        *recipe = constant(1);
        return "a factor";
    }
    return NULL;
}

static struct im_recipe recipe_by_type(const struct im_input *input) {
    enum im_dtype type = input->tensor->type;
    struct im_recipe recipe = span(IM_PATTERN_INTEGERS, input->plan->uses.divides, 1);

    if (type == IM_DTYPE_STRING)
        return span(IM_PATTERN_TEXT, 0, 0);
    if (type == IM_DTYPE_BOOL)
        return im_shape_elements(&input->tensor->shape) == 1 ? constant(1) : recipe;
    if (!im_dtype_is_integer(type)) {
        recipe = span(IM_PATTERN_REALS, 0, 1);
        recipe.generic = true;
    } else if (input->tensor->scale > 0 || im_dtype_bits(type) <= 8) {
        im_element_range(type, &recipe.low, &recipe.high);
        recipe.low = input->plan->uses.divides ? 1 : recipe.low;
    } else if (im_inputs_image_channels(input)) {
        recipe.high = 255;
    } else {
        recipe.guessed = true; /* 0 and 1 suit any table that the walk did not reach. */
    }
    return recipe;
}

static void keep_within(struct im_recipe *recipe, double low, double high) {
    recipe->low = CLAMP(recipe->low, low, high);
    recipe->high = CLAMP(recipe->high, low, high);
    for (size_t i = 0; i < recipe->list_count; i++)
        recipe->list[i] = CLAMP(recipe->list[i], low, high);
}

/* Returns the reason for the choice, or NULL. */
static const char *choose(const struct im_inputs *inputs, struct im_input *input) {
    const struct im_uses *uses = &input->plan->uses;
    struct im_recipe *recipe = &input->plan->recipe;
    bool numeric = im_element_supported(input->tensor->type);
    const char *reason = numeric ? recipe_by_name(inputs, input->tensor, recipe) : NULL;
    double low, high;

    if (numeric && uses->steering.required) {
        *recipe = uses->steering;
        return im_arena_printf(inputs->arena, "the length that '%s' attends to",
                               uses->steered->name);
    }
    if (numeric && uses->indexer) {
        im_element_range(input->tensor->type, &low, &high);
        low = (double)uses->index_low;
        high = MAX(MIN(high, (double)uses->index_high), low);
        if (!reason)
            *recipe = span(IM_PATTERN_INTEGERS, low, high);
        keep_within(recipe, low, high);
        return reason ? reason : im_arena_printf(inputs->arena, "indexes '%s'", uses->table);
    }
    if (reason)
        return reason;
    if (numeric && uses->steered &&
        im_shape_elements(&input->tensor->shape) <= MOST_STEERING_ELEMENTS) {
        *recipe = uses->steering;
        return im_arena_printf(inputs->arena, "steers '%s'", uses->steered->name);
    }
    *recipe = recipe_by_type(input);
    return NULL;
}

static const char *describe(const struct im_inputs *inputs, const struct im_recipe *recipe,
                            const char *reason) {
    g_autoptr(GString) text = g_string_new(NULL);

    if (recipe->pattern == IM_PATTERN_TEXT)
        g_string_append(text, recipe->text ? recipe->text : "random words");
    else if (recipe->pattern != IM_PATTERN_LIST)
        g_string_printf(text, "%s %.15g..%.15g",
                        recipe->pattern == IM_PATTERN_RAMP ? "counting" : "random", recipe->low,
                        recipe->high);
    for (size_t i = 0; i < recipe->list_count; i++)
        g_string_append_printf(text, "%s%.15g", i ? "," : "constant ", recipe->list[i]);
    if (reason)
        g_string_append_printf(text, " (%s)", reason);
    return im_arena_strdup(inputs->arena, text->str);
}

bool im_inputs_choose_recipes(struct im_inputs *inputs, struct im_error *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];
        struct im_input_plan *plan = input->plan;

        im_input_find_uses(inputs->graph, input);
        input->generated = !plan->sources->len && !plan->filled;
        if (plan->sources->len)
            continue;
        if (plan->filled && !check_fill(input, err))
            return false;
        const char *reason = plan->filled ? NULL : choose(inputs, input);

        take_stated_rate(inputs, input);
        plan->description = describe(inputs, &plan->recipe, reason);
        if (plan->recipe.guessed && reason && !inputs->search->silent)
            im_inputs_note(inputs, "input '%s' is a guess: %s; set it with --fill %s=VALUE",
                           input->tensor->name, plan->description, input->tensor->name);
    }
    return true;
}
