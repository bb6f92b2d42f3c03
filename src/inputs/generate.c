/* A recipe's bytes. The generator is our own so that a seed means the same on every host. */
#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "inputs/plan.h"

/* Fractions k/2048 are exact in float16 too, and none is zero or denormal. */
enum { REAL_STEPS = 2048, WORD_LETTERS = 6 };

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static uint64_t first_state(int64_t seed, const char *name) {
    uint64_t state = (uint64_t)MAX(seed, 0);

    for (const char *at = name; *at; at++)
        state = next_random(&state) ^ (uint8_t)*at;
    return state;
}

static double next_value(const struct im_recipe *recipe, uint64_t *state, size_t index,
                         size_t row_length) {
    double fraction;

    switch (recipe->pattern) {
    case IM_PATTERN_REALS:
        fraction = (double)(next_random(state) % REAL_STEPS + 1) / REAL_STEPS;
        return recipe->low * (1 - fraction) + recipe->high * fraction;
    case IM_PATTERN_INTEGERS:
        return recipe->low +
               (double)(next_random(state) % ((uint64_t)(recipe->high - recipe->low) + 1));
    case IM_PATTERN_RAMP:
        return fmin(recipe->low + (double)(index % row_length), recipe->high);
    default:
        return recipe->list_count ? recipe->list[index % recipe->list_count] : 0;
    }
}

static GBytes *generate_text(const char *text, size_t count, uint64_t state) {
    GString *out = g_string_new(NULL);

    for (size_t i = 0; i < count; i++) {
        for (int letter = 0; !text && letter < WORD_LETTERS; letter++)
            g_string_append_c(out, (char)('a' + next_random(&state) % 26));
        g_string_append_len(out, text ? text : "", text ? (gssize)strlen(text) + 1 : 1);
    }
    return g_string_free_to_bytes(out);
}

/* In every 4- and 8-bit float format this byte is finite and normal; so is a float made of it. */
static GBytes *generate_opaque(const struct im_input *input, enum im_dtype type, size_t count,
                               struct im_error *err) {
    size_t size = im_element_bytes(type, count);

    if (input->plan->filled || im_dtype_bits(type) == 0) {
        im_error_set(err, IM_ERR_FILE,
                     "cannot make values of type %s for '%s'; give its raw bytes with --input",
                     type ? im_dtype_name(type) : "unknown", input->tensor->name);
        return NULL;
    }
    return g_bytes_new_take(memset(g_malloc(size + 1), 0x3c, size), size);
}

GBytes *im_input_generate(const struct im_inputs *inputs, const struct im_input *input,
                          const struct im_input_set *set, enum im_dtype type,
                          struct im_error *err) {
    const struct im_shape *shape = &set->shapes[input - inputs->items];
    struct im_recipe recipe = set->recipes[input - inputs->items];
    uint64_t state = first_state(inputs->settings->seed, input->tensor->name);
    size_t count = (size_t)im_shape_elements(shape);
    size_t row_length = shape->rank ? (size_t)shape->dims[shape->rank - 1] : 1;

    if (type == IM_DTYPE_STRING)
        return generate_text(recipe.text, count, state);
    if (!im_element_supported(type))
        return generate_opaque(input, type, count, err);
    if (recipe.generic && !im_dtype_is_float(type)) {
        recipe.pattern = IM_PATTERN_INTEGERS;
        im_element_range(type, &recipe.low, &recipe.high);
        recipe.low = 0;
        recipe.high = fmin(recipe.high, 255);
    }
    size_t size = im_element_bytes(type, count);
    uint8_t *bytes = g_malloc0(size + 1);

    for (size_t i = 0; i < count; i++)
        im_element_write(bytes, type, i, next_value(&recipe, &state, i, row_length));
    return g_bytes_new_take(bytes, size);
}
