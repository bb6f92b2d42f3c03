#include "compare/outputs.h"

#include <math.h>
#include <string.h>

#include "compare/verdict.h"
#include "inputs/elements.h"
#include "protocol/fields.h"

/* Rounding in float16 or bfloat16 stays within both; a wrong result seldom does. */
static const double agreeing_cosine = 0.99, agreeing_error = 0.1;

struct tensor {
    char *name;
    enum im_dtype type;
    struct im_shape shape; /* without its dimensions of 1 */
    size_t classes;        /* per row, if it looks like scores; else 0 */
    size_t offset, bytes;
};

struct im_outputs {
    GArray *tensors;
    struct im_buf data;
};

/* Of one output, or of all. */
struct agreement {
    double max_abs_diff, cosine, error; /* `error`: the difference's norm over the baseline's */
    double rows, agreeing_rows;
    int64_t baseline_nan, candidate_nan, mismatched_nan;
};

static void clear_tensor(void *tensor) {
    g_free(((struct tensor *)tensor)->name);
}

/* Scores are [classes], [rows, classes] or [rows, classes, 1, 1]. */
static void read_shape(struct tensor *tensor, const char *text) {
    struct im_shape stated = {.rank = IM_UNKNOWN};
    int wide_after_first = 0;

    im_shape_parse(text, &stated);
    for (int i = 0; i < stated.rank; i++) {
        if (stated.dims[i] == 1)
            continue;
        tensor->shape.dims[tensor->shape.rank++] = stated.dims[i];
        wide_after_first += i > 0 || stated.rank == 1;
    }
    if (wide_after_first == 1)
        tensor->classes = (size_t)MAX(tensor->shape.dims[tensor->shape.rank - 1], 0);
}

struct im_outputs *im_outputs_new(const struct im_buf *fields, struct im_buf *data) {
    struct im_outputs *outputs = g_new(struct im_outputs, 1);
    struct tensor *tensor = NULL;
    size_t offset = 0;
    int64_t bytes;

    *outputs = (struct im_outputs){g_array_new(FALSE, TRUE, sizeof *tensor), *data};
    *data = (struct im_buf){0};
    g_array_set_clear_func(outputs->tensors, clear_tensor);
    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, "output") == 0) {
            g_array_set_size(outputs->tensors, outputs->tensors->len + 1);
            tensor = &g_array_index(outputs->tensors, struct tensor, outputs->tensors->len - 1);
            tensor->name = g_strdup(field.value);
        } else if (tensor && strcmp(field.key, "type") == 0) {
            tensor->type = im_dtype_from_name(field.value);
        } else if (tensor && strcmp(field.key, "shape") == 0 && tensor->shape.rank == 0) {
            read_shape(tensor, field.value);
        } else if (tensor && strcmp(field.key, "bytes") == 0) {
            if (!im_parse_int(field.value, &bytes) ||
                (uint64_t)bytes > outputs->data.size - offset) {
                im_outputs_free(outputs);
                return NULL;
            }
            tensor->offset = offset;
            tensor->bytes = (size_t)bytes;
            offset += tensor->bytes;
        }
    }
    return outputs;
}

void im_outputs_free(struct im_outputs *outputs) {
    if (!outputs)
        return;
    g_array_unref(outputs->tensors);
    im_buf_free(&outputs->data);
    g_free(outputs);
}

static const struct tensor *tensor_at(const struct im_outputs *outputs, size_t index) {
    return &g_array_index(outputs->tensors, struct tensor, index);
}

static const struct tensor *tensor_named(const struct im_outputs *outputs, const char *name) {
    for (size_t i = 0; *name && i < outputs->tensors->len; i++) {
        if (strcmp(tensor_at(outputs, i)->name, name) == 0)
            return tensor_at(outputs, i);
    }
    return NULL;
}

/* One side's output, to read values from. */
struct view {
    const struct im_outputs *outputs;
    const struct tensor *tensor;
};

static double value_at(struct view view, size_t index) {
    return im_element_read(view.outputs->data.data + view.tensor->offset, view.tensor->type, index);
}

static size_t element_count(const struct tensor *tensor) {
    return (size_t)MAX(im_shape_elements(&tensor->shape), 0);
}

static bool is_readable(const struct tensor *tensor) {
    size_t count = element_count(tensor);

    return im_element_supported(tensor->type) && count / 8 <= tensor->bytes &&
           im_element_bytes(tensor->type, count) == tensor->bytes;
}

static const char *mismatch(const struct tensor *a, const struct tensor *b) {
    if (!b)
        return "the candidate has no such output";
    if (!is_readable(a) || !is_readable(b))
        return "its values are not numbers that can be read";
    if (im_dtype_is_float(a->type) != im_dtype_is_float(b->type) ||
        (a->type != b->type && MIN(im_dtype_bits(a->type), im_dtype_bits(b->type)) <= 8))
        return "the types differ";
    if (a->shape.rank != b->shape.rank ||
        memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof *a->shape.dims) != 0)
        return "the shapes differ";
    return NULL;
}

static size_t top_class(struct view view, size_t first, size_t classes) {
    size_t best = 0;

    for (size_t i = 1; i < classes; i++) {
        if (value_at(view, first + i) > value_at(view, first + best))
            best = i;
    }
    return best;
}

static struct agreement agreement_of(struct view a, struct view b) {
    struct agreement found = {0};
    double product = 0, squares_a = 0, squares_b = 0, squares_between = 0;
    size_t count = element_count(a.tensor), classes = a.tensor->classes;

    for (size_t i = 0; i < count; i++) {
        double x = value_at(a, i), y = value_at(b, i);

        if (!isfinite(x) || !isfinite(y)) {
            found.baseline_nan += !isfinite(x);
            found.candidate_nan += !isfinite(y);
            found.mismatched_nan += x != y && !(isnan(x) && isnan(y));
            continue;
        }
        found.max_abs_diff = fmax(found.max_abs_diff, fabs(y - x));
        product += x * y;
        squares_a += x * x;
        squares_b += y * y;
        squares_between += (y - x) * (y - x);
    }
    found.error = squares_between == 0 ? 0 : sqrt(squares_between / squares_a);
    found.cosine = squares_between == 0 ? 1
                   : product == 0       ? 0
                                        : CLAMP(product / sqrt(squares_a) / sqrt(squares_b), -1, 1);
    if (count > 0 && MAX(found.baseline_nan, found.candidate_nan) == (int64_t)count)
        found.max_abs_diff = found.cosine = NAN;
    /* Wide integers are indices or counts, not scores. */
    bool scores = im_dtype_is_float(a.tensor->type) || im_dtype_bits(a.tensor->type) == 8;

    for (size_t first = 0; scores && classes && first < count; first += classes) {
        found.rows++;
        found.agreeing_rows += top_class(a, first, classes) == top_class(b, first, classes);
    }
    return found;
}

static void add_agreement(struct agreement *all, const struct agreement *one) {
    all->max_abs_diff = fmax(all->max_abs_diff, one->max_abs_diff);
    all->cosine = fmin(all->cosine, one->cosine);
    all->error = fmax(all->error, one->error);
    all->rows += one->rows;
    all->agreeing_rows += one->agreeing_rows;
    all->baseline_nan = MAX(all->baseline_nan, 0) + one->baseline_nan;
    all->candidate_nan = MAX(all->candidate_nan, 0) + one->candidate_nan;
    all->mismatched_nan += one->mismatched_nan;
}

static double top1_of(const struct agreement *found) {
    return found->rows > 0 ? found->agreeing_rows / found->rows : NAN;
}

static void record(json_t *object, const struct agreement *found) {
    im_json_set_number(object, "max_abs_diff", found->max_abs_diff);
    im_json_set_number(object, "cosine", found->cosine);
    im_json_set_number(object, "top1_agreement", top1_of(found));
    im_json_set_count(object, "baseline_nan", found->baseline_nan);
    im_json_set_count(object, "candidate_nan", found->candidate_nan);
}

static const struct agreement unknown = {NAN, NAN, .baseline_nan = IM_UNKNOWN,
                                         .candidate_nan = IM_UNKNOWN};

/* Converters rename outputs, and mostly keep their order. */
static bool goes_by_position(const struct im_outputs *a, const struct im_outputs *b) {
    for (size_t i = 0; i < a->tensors->len; i++) {
        if (tensor_named(b, tensor_at(a, i)->name))
            return false;
    }
    return a->tensors->len == b->tensors->len;
}

/* Returns why the first output that has no match has none, or NULL. */
static char *compare_each(const struct im_outputs *a, const struct im_outputs *b,
                          struct agreement *all, json_t *list) {
    bool by_position = goes_by_position(a, b);
    char *first_reason = NULL;

    for (size_t i = 0; i < a->tensors->len; i++) {
        const struct tensor *own = tensor_at(a, i);
        const struct tensor *other = by_position ? tensor_at(b, i) : tensor_named(b, own->name);
        const char *reason = mismatch(own, other);
        struct agreement found =
            reason ? unknown : agreement_of((struct view){a, own}, (struct view){b, other});
        json_t *item = json_object();

        im_json_set_text(item, "name", own->name);
        im_json_set_text(item, "candidate_name", other ? other->name : NULL);
        im_json_set_text(item, "reason", reason);
        record(item, &found);
        json_array_append_new(list, item);
        if (!reason)
            add_agreement(all, &found);
        else if (!first_reason)
            first_reason = g_strdup_printf("for output '%s', %s", own->name, reason);
    }
    return first_reason;
}

static enum im_gate gate_of(const struct agreement *all, bool complete,
                            const struct im_output_limits *limits) {
    if (isnan(limits->max_abs_diff) && isnan(limits->min_cosine) && isnan(limits->min_top1))
        return IM_GATE_NONE;
    bool within = (isnan(limits->max_abs_diff) || all->max_abs_diff <= limits->max_abs_diff) &&
                  (isnan(limits->min_cosine) || all->cosine >= limits->min_cosine) &&
                  !(top1_of(all) < limits->min_top1);

    return complete && within && all->mismatched_nan == 0 ? IM_GATE_PASSED : IM_GATE_TRIPPED;
}

static const char *status_of(const struct agreement *all, bool complete) {
    if (all->mismatched_nan > 0 || all->cosine < agreeing_cosine || all->error > agreeing_error)
        return "different";
    if (isnan(all->max_abs_diff))
        return "not_possible";
    return !complete ? "partial" : all->max_abs_diff == 0 ? "identical" : "close";
}

json_t *im_outputs_compare(const struct im_outputs *baseline, const struct im_outputs *candidate,
                           const char *obstacle, const struct im_output_limits *limits) {
    json_t *object = json_object(), *list = json_array();
    struct agreement all = unknown;

    if (!obstacle && (!baseline || !candidate))
        obstacle = "the runtime did not hand them over";
    g_autofree char *reason =
        obstacle ? g_strdup(obstacle) : compare_each(baseline, candidate, &all, list);

    if (!reason && isnan(all.max_abs_diff) && all.mismatched_nan == 0)
        reason = g_strdup("neither side gives a finite value");
    im_json_set_text(object, "status", status_of(&all, !reason));
    if (!reason && !isnan(limits->min_top1) && all.rows == 0)
        reason = g_strdup("--min-top1 finds no output that is rows of scores");
    im_json_set_text(object, "reason", reason);
    record(object, &all);
    im_json_set_text(object, "gate", im_gate_name(gate_of(&all, !reason, limits)));
    im_json_set(object, "tensors", list);
    return object;
}
