#include "compare/agreement.h"

#include <string.h>

/* Of one output, or of several. */
struct tally {
    struct im_agreement_figures figures;
    double error, scale_error;
    double rows, agreeing_rows;
    bool nan_differs;
};

struct im_agreement_sum {
    struct im_agreement *agreement;
    const struct im_criteria *criteria;
    struct im_arena *arena;
    struct tally *by_tensor;
    double cosine_total, cosines;
    double worst; /* 1 - cosine */
};

static struct tally new_tally(void) {
    return (struct tally){.figures = im_agreement_figures_unknown()};
}

/* Keeps the worst of each figure. */
static void add_tally(struct tally *all, const struct tally *one) {
    struct im_agreement_figures *figures = &all->figures;

    if (one->figures.baseline_nan < 0)
        return;
    figures->max_abs_diff = fmax(figures->max_abs_diff, one->figures.max_abs_diff);
    figures->cosine = fmin(figures->cosine, one->figures.cosine);
    figures->baseline_nan = MAX(figures->baseline_nan, 0) + one->figures.baseline_nan;
    figures->candidate_nan = MAX(figures->candidate_nan, 0) + one->figures.candidate_nan;
    all->error = fmax(all->error, one->error);
    all->scale_error = fmax(all->scale_error, one->scale_error);
    all->rows += one->rows;
    all->agreeing_rows += one->agreeing_rows;
    all->nan_differs |= one->nan_differs;
    figures->top1_agreement = all->rows > 0 ? all->agreeing_rows / all->rows : NAN;
}

static void keep_tally(struct im_agreement *agreement, const struct tally *tally) {
    agreement->figures = tally->figures;
    agreement->error = tally->error;
    agreement->scale_error = tally->scale_error;
    agreement->nan_differs = tally->nan_differs;
}

static struct im_shape without_ones(const struct im_shape *shape) {
    struct im_shape squeezed = {0};

    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] != 1)
            squeezed.dims[squeezed.rank++] = shape->dims[i];
    }
    return squeezed;
}

/* Scores are [classes], [rows, classes] or [rows, classes, 1, 1]; wide integers are indices or
 * counts. 0 for anything else. */
static size_t classes_of(const struct im_output *output) {
    size_t classes = 0, wide = 0;

    for (int i = output->shape.rank > 1; i < output->shape.rank; i++) {
        wide += output->shape.dims[i] != 1;
        classes = output->shape.dims[i] != 1 ? (size_t)output->shape.dims[i] : classes;
    }
    bool scores = im_dtype_is_float(output->type) || im_dtype_bits(output->type) == 8;

    return scores && wide == 1 ? classes : 0;
}

static const char *mismatch(const struct im_output *a, const struct im_output *b) {
    if (!b)
        return "the candidate has no such output";
    struct im_shape first = without_ones(&a->shape), second = without_ones(&b->shape);

    if (im_output_count(a) < 0 || im_output_count(b) < 0)
        return "its values are not numbers that can be read";
    if (im_dtype_is_float(a->type) != im_dtype_is_float(b->type) ||
        (a->type != b->type && MIN(im_dtype_bits(a->type), im_dtype_bits(b->type)) <= 8))
        return "the types differ";
    if (first.rank != second.rank ||
        memcmp(first.dims, second.dims, (size_t)first.rank * sizeof *first.dims) != 0)
        return "the shapes differ";
    return NULL;
}

static size_t top_class(const struct im_output *output, size_t first, size_t classes) {
    size_t best = 0;

    for (size_t i = 1; i < classes; i++) {
        if (im_output_value(output, first + i) > im_output_value(output, first + best))
            best = i;
    }
    return best;
}

static struct tally tally_of(const struct im_output *a, const struct im_output *b) {
    struct tally found = {0};
    struct im_agreement_figures *figures = &found.figures;
    double product = 0, squares_a = 0, squares_b = 0, squares_between = 0;
    size_t count = (size_t)im_output_count(a), classes = classes_of(a);

    for (size_t i = 0; i < count; i++) {
        double x = im_output_value(a, i), y = im_output_value(b, i);

        if (!isfinite(x) || !isfinite(y)) {
            figures->baseline_nan += !isfinite(x);
            figures->candidate_nan += !isfinite(y);
            found.nan_differs |= x != y && !(isnan(x) && isnan(y));
            continue;
        }
        figures->max_abs_diff = fmax(figures->max_abs_diff, fabs(y - x));
        product += x * y;
        squares_a += x * x;
        squares_b += y * y;
        squares_between += (y - x) * (y - x);
    }
    found.error = squares_between == 0 ? 0 : sqrt(squares_between / squares_a);
    found.scale_error = squares_between == 0 ? 0 : fabs(sqrt(squares_b / squares_a) - 1);
    figures->cosine = squares_between == 0 ? 1
                      : product == 0       ? 0
                                     : CLAMP(product / sqrt(squares_a) / sqrt(squares_b), -1, 1);
    if (count > 0 && MAX(figures->baseline_nan, figures->candidate_nan) == (int64_t)count)
        figures->max_abs_diff = figures->cosine = NAN;
    for (size_t first = 0; classes && first < count; first += classes) {
        found.rows++;
        found.agreeing_rows += top_class(a, first, classes) == top_class(b, first, classes);
    }
    return found;
}

static const struct im_output *output_named(const struct im_outputs *outputs, const char *name) {
    for (size_t i = 0; *name && i < outputs->tensors.count; i++) {
        if (strcmp(outputs->tensors.items[i].name, name) == 0)
            return &outputs->tensors.items[i];
    }
    return NULL;
}

/* Converters rename outputs, and mostly keep their order. */
static bool goes_by_position(const struct im_outputs *a, const struct im_outputs *b) {
    for (size_t i = 0; i < a->tensors.count; i++) {
        if (output_named(b, a->tensors.items[i].name))
            return false;
    }
    return a->tensors.count == b->tensors.count;
}

/* Adds one set to the tally of each of the agreement's tensors, and returns the set's own. */
static struct tally add_set(struct im_agreement *agreement, struct tally *by_tensor,
                            const struct im_outputs *a, const struct im_outputs *b,
                            struct im_arena *arena) {
    bool by_position = goes_by_position(a, b);
    struct tally set = new_tally();

    for (size_t i = 0; i < MIN(a->tensors.count, agreement->tensors.count); i++) {
        const struct im_output *own = &a->tensors.items[i];
        const struct im_output *other =
            by_position ? &b->tensors.items[i] : output_named(b, own->name);
        struct im_tensor_agreement *tensor = &agreement->tensors.items[i];
        const char *reason = mismatch(own, other);
        struct tally found = reason ? new_tally() : tally_of(own, other);

        add_tally(&set, &found);
        add_tally(&by_tensor[i], &found);
        tensor->figures = by_tensor[i].figures;
        tensor->name = im_arena_strdup(arena, own->name);
        tensor->candidate_name = im_arena_strdup(arena, other ? other->name : NULL);
        tensor->reason = tensor->reason ? tensor->reason : reason;
        if (reason && !agreement->reason)
            agreement->reason = im_arena_printf(arena, "for output '%s', %s", own->name, reason);
    }
    return set;
}

struct im_agreement_sum *im_agreement_sum_new(const struct im_criteria *criteria,
                                              struct im_arena *arena) {
    struct im_agreement_sum *sum = im_arena_alloc(arena, sizeof *sum);

    *sum = (struct im_agreement_sum){im_agreement_new(arena), criteria, arena, .worst = -1};
    return sum;
}

void im_agreement_sum_stop(struct im_agreement_sum *sum, const char *reason) {
    if (!sum->agreement->reason)
        sum->agreement->reason = reason;
}

static void start_tensors(struct im_agreement_sum *sum, size_t count) {
    struct im_agreement *agreement = sum->agreement;

    sum->by_tensor = im_arena_array(sum->arena, count + 1, sizeof *sum->by_tensor);
    agreement->tensors.items = im_arena_array(sum->arena, count, sizeof *agreement->tensors.items);
    agreement->tensors.count = count;
    for (size_t i = 0; i < count; i++)
        sum->by_tensor[i] = new_tally();
    agreement->samples = agreement->agreeing_samples = 0;
}

bool im_agreement_sum_add(struct im_agreement_sum *sum, const GPtrArray *baseline,
                          const GPtrArray *candidate, const struct im_inputs *inputs) {
    struct im_agreement *agreement = sum->agreement;

    if (baseline->len != inputs->set_count || candidate->len != inputs->set_count) {
        im_agreement_sum_stop(sum, "the runtime did not hand them over");
        return false;
    }
    if (!sum->by_tensor)
        start_tensors(sum, ((const struct im_outputs *)baseline->pdata[0])->tensors.count);
    for (guint i = 0; i < baseline->len; i++) {
        struct tally set =
            add_set(agreement, sum->by_tensor, baseline->pdata[i], candidate->pdata[i], sum->arena);
        double distance = set.nan_differs ? INFINITY : 1 - set.figures.cosine;

        if (isnan(distance))
            continue;
        keep_tally(agreement, &set);
        agreement->samples++;
        agreement->agreeing_samples += !im_agreement_differs(agreement, sum->criteria);
        if (distance > sum->worst) {
            sum->worst = distance;
            agreement->worst_input = im_arena_strdup(sum->arena, im_inputs_set_name(inputs, i));
        }
        sum->cosine_total += isnan(set.figures.cosine) ? 0 : set.figures.cosine;
        sum->cosines += !isnan(set.figures.cosine);
    }
    return true;
}

struct im_agreement *im_agreement_sum_finish(struct im_agreement_sum *sum) {
    struct im_agreement *agreement = sum->agreement;
    struct tally all = new_tally();

    for (size_t i = 0; i < agreement->tensors.count; i++)
        add_tally(&all, &sum->by_tensor[i]);
    keep_tally(agreement, &all);
    agreement->mean_cosine = sum->cosine_total / sum->cosines;
    if (isnan(agreement->figures.max_abs_diff) && !agreement->nan_differs)
        im_agreement_sum_stop(sum, "neither side gives a finite value");
    return agreement;
}
