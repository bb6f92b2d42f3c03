#include "evaluate/match.h"

#include <string.h>

enum { TOP = 5 };

/* As in the PASCAL VOC and COCO benchmarks. */
static const double least_overlap = 0.5;

/* Both sides' real values, in the baseline's shape. */
struct pair {
    double *a, *b;
    struct im_shape shape;
    size_t count;
};

/* The sizes before an axis, of it, and after it. */
struct split {
    size_t outer, size, inner;
};

struct im_match im_match_none(void) {
    return (struct im_match){.max_abs_diff = NAN, .cosine = NAN, .sqnr_db = NAN};
}

void im_match_add(struct im_match *all, const struct im_match *one) {
    all->max_abs_diff = fmax(all->max_abs_diff, one->max_abs_diff);
    all->cosine = fmin(all->cosine, one->cosine);
    all->sqnr_db = fmin(all->sqnr_db, one->sqnr_db);
    all->error = fmax(all->error, one->error);
    all->scale_error = fmax(all->scale_error, one->scale_error);
    all->rows += one->rows;
    all->top1_rows += one->top1_rows;
    all->ranked_rows += one->ranked_rows;
    all->top5_rows += one->top5_rows;
    all->boxes += one->boxes;
    all->matched_boxes += one->matched_boxes;
    all->baseline_nan += one->baseline_nan;
    all->candidate_nan += one->candidate_nan;
    all->compared |= one->compared;
    all->nan_differs |= one->nan_differs;
    all->masked |= one->masked;
}

static struct im_shape without_ones(const struct im_shape *shape) {
    struct im_shape squeezed = {0};

    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] != 1)
            squeezed.dims[squeezed.rank++] = shape->dims[i];
    }
    return squeezed;
}

static bool is_real(const struct im_output *output) {
    return im_dtype_is_float(output->type) || output->scale > 0;
}

const char *im_match_obstacle(const struct im_output *baseline, const struct im_output *candidate) {
    if (!candidate)
        return "the candidate has no such output";
    struct im_shape first = without_ones(&baseline->shape);
    struct im_shape second = without_ones(&candidate->shape);
    bool narrow = MIN(im_dtype_bits(baseline->type), im_dtype_bits(candidate->type)) <= 8;

    if (im_output_count(baseline) < 0 || im_output_count(candidate) < 0)
        return "its values are not numbers that can be read";
    if (is_real(baseline) != is_real(candidate) ||
        (!is_real(baseline) && baseline->type != candidate->type && narrow))
        return "the types differ";
    return im_shape_equal(&first, &second) ? NULL : "the shapes differ";
}

static struct split split_at(const struct im_shape *shape, int axis) {
    struct split split = {1, 1, 1};

    for (int a = 0; a < shape->rank; a++)
        *(a < axis    ? &split.outer
          : a == axis ? &split.size
                      : &split.inner) *= (size_t)shape->dims[a];
    return split;
}

static void drop_padding(struct pair *pair, int axis, const bool *kept) {
    struct split split = split_at(&pair->shape, axis);
    size_t to = 0, bytes = split.inner * sizeof(double);

    for (size_t block = 0; block < split.outer * split.size; block++) {
        if (!kept[block % split.size])
            continue;
        memmove(pair->a + to, pair->a + block * split.inner, bytes);
        memmove(pair->b + to, pair->b + block * split.inner, bytes);
        to += split.inner;
    }
    for (size_t i = 0; i < split.size; i++)
        pair->shape.dims[axis] -= !kept[i];
    pair->count = to;
}

/* Values that are not finite on both sides are counted, and left out of the figures. */
static struct im_match match_values(const double *a, const double *b, size_t count) {
    struct im_match match = {.compared = true};
    double product = 0, squares_a = 0, squares_b = 0, noise = 0;
    size_t finite = 0;

    for (size_t i = 0; i < count; i++) {
        double x = a[i], y = b[i], difference = fabs(y - x);

        if (!isfinite(x) || !isfinite(y)) {
            match.baseline_nan += !isfinite(x);
            match.candidate_nan += !isfinite(y);
            match.nan_differs |= x != y && !(isnan(x) && isnan(y));
            continue;
        }
        finite++;
        match.max_abs_diff = MAX(match.max_abs_diff, difference);
        product += x * y;
        squares_a += x * x;
        squares_b += y * y;
        noise += difference * difference;
    }
    match.error = noise == 0 ? 0 : sqrt(noise / squares_a);
    match.scale_error = noise == 0 ? 0 : fabs(sqrt(squares_b / squares_a) - 1);
    match.sqnr_db = im_sqnr_db(squares_a, noise);
    match.cosine = noise == 0     ? 1
                   : product == 0 ? 0
                                  : CLAMP(product / sqrt(squares_a) / sqrt(squares_b), -1, 1);
    if (count > 0 && finite == 0)
        match.max_abs_diff = match.cosine = match.sqnr_db = NAN;
    return match;
}

size_t im_scores_rank(const double *scores, size_t count, size_t step, size_t index) {
    double own = scores[index * step];
    size_t rank = 0;

    for (size_t i = 0; i < count; i++)
        rank += scores[i * step] > own || (scores[i * step] == own && i < index);
    return isnan(own) ? SIZE_MAX : rank;
}

size_t im_scores_best(const double *scores, size_t count, size_t step) {
    size_t best = 0;

    for (size_t i = 1; i < count; i++) {
        if (scores[i * step] > scores[best * step] || isnan(scores[best * step]))
            best = i;
    }
    return best;
}

static void match_scores(const struct pair *pair, int axis, struct im_match *match) {
    struct split split = split_at(&pair->shape, axis);

    for (size_t row = 0; split.size > 1 && row < split.outer * split.inner; row++) {
        size_t first = row / split.inner * split.size * split.inner + row % split.inner;
        size_t best = im_scores_best(pair->a + first, split.size, split.inner);
        size_t rank = im_scores_rank(pair->b + first, split.size, split.inner, best);

        if (isnan(pair->a[first + best * split.inner]))
            continue;
        match->rows++;
        match->ranked_rows++;
        match->top1_rows += rank == 0;
        match->top5_rows += rank < TOP;
    }
}

/* The numbers of classes have no direction and no distance. */
static void match_classes(const struct pair *pair, struct im_match *match) {
    match->cosine = match->sqnr_db = NAN;
    match->error = match->scale_error = 0;
    match->rows = (int64_t)pair->count;
    for (size_t i = 0; i < pair->count; i++)
        match->top1_rows += pair->a[i] == pair->b[i];
}

/* A vector for each item along the first axis: the mean over its tokens or pixels, or the first. */
static void match_embeddings(const struct pair *pair, const struct im_output_role *role,
                             struct im_match *match) {
    struct split split = split_at(&pair->shape, role->class_axis);
    size_t items = pair->shape.rank > 2 ? (size_t)pair->shape.dims[0] : split.outer;

    if (pair->count > 0 && role->class_axis > 0 && role->class_axis < pair->shape.rank) {
        g_autofree double *a = g_new0(double, items *split.size);
        g_autofree double *b = g_new0(double, items *split.size);
        size_t blocks = split.outer / items;

        for (size_t i = 0; i < pair->count; i++) {
            size_t block = i / split.inner / split.size;
            size_t at = block / blocks * split.size + i / split.inner % split.size;

            if (role->kind == IM_OUTPUT_FIRST_TOKEN && (block % blocks || i % split.inner))
                continue;
            a[at] += pair->a[i];
            b[at] += pair->b[i];
        }
        struct im_match pooled = match_values(a, b, items * split.size);

        match->cosine = pooled.cosine;
        match->sqnr_db = pooled.sqnr_db;
        match->scale_error = pooled.scale_error;
    }
    /* The cosine already says how far its direction is off. */
    match->error = match->scale_error;
}

struct im_match im_match_outputs(const struct im_output *baseline,
                                 const struct im_output *candidate,
                                 const struct im_output_role *role, struct im_mask mask) {
    g_autofree double *a = im_output_reals(baseline), *b = im_output_reals(candidate);
    struct pair pair = {a, b, baseline->shape, (size_t)im_output_count(baseline)};
    unsigned token_axes = im_output_token_axes(role, &pair.shape, mask);

    for (int axis = 0; axis < pair.shape.rank; axis++) {
        if (token_axes >> axis & 1)
            drop_padding(&pair, axis, mask.kept);
    }
    struct im_match match = match_values(a, b, pair.count);

    match.masked = pair.count < (size_t)im_output_count(baseline);
    if (role->kind == IM_OUTPUT_SCORES)
        match_scores(&pair, role->class_axis, &match);
    else if (role->kind == IM_OUTPUT_CLASSES)
        match_classes(&pair, &match);
    else if (role->kind == IM_OUTPUT_EMBEDDING || role->kind == IM_OUTPUT_FIRST_TOKEN)
        match_embeddings(&pair, role, &match);
    return match;
}

/* The free box of its class that overlaps it most, or NULL. */
static const struct im_box *partner_of(const struct im_box *box, const GArray *others,
                                       bool *taken) {
    const struct im_box *boxes = (const void *)others->data, *best = NULL;
    double most = 0;

    for (size_t i = 0; i < others->len; i++) {
        double overlap =
            taken[i] || boxes[i].label != box->label ? 0 : im_box_overlap(box, &boxes[i]);

        if (overlap >= least_overlap && overlap > most) {
            most = overlap;
            best = &boxes[i];
        }
    }
    if (best)
        taken[best - boxes] = true;
    return best;
}

static void add_values(GArray *values, const struct im_box *box) {
    g_array_append_val(g_array_append_vals(values, box->corners, 4), box->score);
}

struct im_match im_match_boxes(const GArray *baseline, const GArray *candidate,
                               double least_score) {
    g_autoptr(GArray) a = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) b = g_array_new(FALSE, FALSE, sizeof(double));
    g_autofree bool *taken = g_new0(bool, candidate->len + 1);
    int64_t matched = 0, lone = 0;

    for (size_t i = 0; i < baseline->len; i++) {
        const struct im_box *box = &g_array_index(baseline, struct im_box, i);
        const struct im_box *partner = partner_of(box, candidate, taken);

        lone += !partner && box->score >= least_score;
        if (!partner || MAX(box->score, partner->score) < least_score)
            continue;
        matched++;
        add_values(a, box);
        add_values(b, partner);
    }
    for (size_t i = 0; i < candidate->len; i++)
        lone += !taken[i] && g_array_index(candidate, struct im_box, i).score >= least_score;
    struct im_match match = matched
                                ? match_values((const void *)a->data, (const void *)b->data, a->len)
                                : im_match_none();

    /* Their overlap has shown that they are close enough. */
    match.error = match.scale_error = 0;
    match.compared = true;
    match.boxes = matched + lone;
    match.matched_boxes = matched;
    return match;
}
