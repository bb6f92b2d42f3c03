#include "evaluate/agreement.h"

#include <string.h>

#include "evaluate/match.h"
#include "util/text.h"

enum { WORST_INPUTS = 10 };

static const double usual_box_score = 0.3;
/* A box may be matched by one that falls short of the score, so that rounding there is no loss. */
static const double partner_share = 0.5;
/* Rounding stays below this error, and a random layer that takes effect does not. */
static const double least_chance_error = 1e-3;

struct mean {
    double sum, count;
};

/* Of one output or of all, over the samples. */
struct tally {
    struct im_match all;
    struct mean max_abs_diff, cosine, sqnr_db;
    double worst_box_agreement;
};

struct worst {
    double badness;
    struct im_match match;
    char *name;
    size_t room; /* of `name` */
};

struct im_agreement_sum {
    struct im_agreement *agreement;
    const struct im_case *baseline;
    const struct im_output_choice *choice;
    const struct im_criteria *criteria;
    struct im_arena *arena;
    struct im_output_roles roles;
    const struct im_output **own, **paired; /* of the present sample, by the baseline's order */
    struct tally total, *by_tensor;
    struct worst worst[WORST_INPUTS];
    size_t worst_count;
    bool by_noise; /* the worst inputs are those with most noise, not with the lowest cosine */
    /* While a detector has found nothing, which shows nothing: its outputs as plain values. */
    struct im_agreement_sum *plain;
};

static struct tally new_tally(void) {
    return (struct tally){.all = im_match_none(), .worst_box_agreement = NAN};
}

static double share(int64_t part, int64_t whole) {
    return whole > 0 ? (double)part / (double)whole : NAN;
}

static void add_known(struct mean *mean, double value) {
    mean->sum += isnan(value) ? 0 : value;
    mean->count += !isnan(value);
}

static double mean_of(struct mean mean) {
    return mean.count > 0 ? mean.sum / mean.count : NAN;
}

static void add_to_tally(struct tally *tally, const struct im_match *match) {
    im_match_add(&tally->all, match);
    add_known(&tally->max_abs_diff, match->max_abs_diff);
    add_known(&tally->cosine, match->cosine);
    add_known(&tally->sqnr_db, match->sqnr_db);
    tally->worst_box_agreement =
        fmin(tally->worst_box_agreement, share(match->matched_boxes, match->boxes));
}

static struct tally tally_of(const struct im_match *match) {
    struct tally tally = new_tally();

    add_to_tally(&tally, match);
    return tally;
}

static struct im_agreement_figures figures_of(const struct tally *tally) {
    const struct im_match *all = &tally->all;

    if (!all->compared)
        return im_agreement_figures_unknown();
    return (struct im_agreement_figures){.max_abs_diff = all->max_abs_diff,
                                         .cosine = all->cosine,
                                         .sqnr_db = all->sqnr_db,
                                         .worst_box_agreement = tally->worst_box_agreement,
                                         .mean_max_abs_diff = mean_of(tally->max_abs_diff),
                                         .mean_cosine = mean_of(tally->cosine),
                                         .mean_sqnr_db = mean_of(tally->sqnr_db),
                                         .top1_agreement = share(all->top1_rows, all->rows),
                                         .top5_agreement = share(all->top5_rows, all->ranked_rows),
                                         .box_agreement = share(all->matched_boxes, all->boxes),
                                         .baseline_nan = all->baseline_nan,
                                         .candidate_nan = all->candidate_nan};
}

static void keep_tally(struct im_agreement *agreement, const struct tally *tally) {
    agreement->figures = figures_of(tally);
    agreement->error = tally->all.error;
    agreement->scale_error = tally->all.scale_error;
    agreement->nan_differs = tally->all.nan_differs;
    agreement->masked = tally->all.masked;
}

struct im_agreement_sum *im_agreement_sum_new(const struct im_case *baseline,
                                              const struct im_output_choice *choice,
                                              const struct im_criteria *criteria,
                                              struct im_arena *arena) {
    struct im_agreement_sum *sum = im_arena_alloc(arena, sizeof *sum);

    *sum = (struct im_agreement_sum){im_agreement_new(arena), baseline, choice, criteria, arena,
                                     .total = new_tally()};
    return sum;
}

void im_agreement_sum_stop(struct im_agreement_sum *sum, const char *reason) {
    if (!sum->agreement->reason)
        sum->agreement->reason = reason;
    sum->agreement->open = false;
    if (sum->plain)
        im_agreement_sum_stop(sum->plain, reason);
}

/* As a stop, but for a reason that says nothing against the candidate. */
static void leave_open(struct im_agreement_sum *sum, const char *reason) {
    if (!sum->agreement->reason) {
        sum->agreement->reason = reason;
        sum->agreement->open = true;
    }
    if (sum->plain)
        leave_open(sum->plain, reason);
}

void im_agreement_sum_interrupt(struct im_agreement_sum *sum, size_t done, size_t all) {
    leave_open(sum, done ? im_arena_printf(sum->arena, "it was interrupted after %s of %s inputs",
                                           im_format_count((double)done).text,
                                           im_format_count((double)all).text)
                         : "it was interrupted before they were checked");
}

static void start_tensors(struct im_agreement_sum *sum, const struct im_outputs *outputs) {
    struct im_agreement *agreement = sum->agreement;
    size_t count = sum->roles.count;

    sum->by_tensor = im_arena_array(sum->arena, count + 1, sizeof *sum->by_tensor);
    sum->own = im_arena_array(sum->arena, count + 1, sizeof(struct im_output *));
    sum->paired = im_arena_array(sum->arena, count + 1, sizeof(struct im_output *));
    agreement->samples = agreement->agreeing_samples = 0;
    for (size_t i = 0; i < count; i++) {
        sum->by_tensor[i] = new_tally();
        sum->by_noise |= sum->roles.items[i].kind == IM_OUTPUT_SIGNAL;
        *IM_LIST_ADD(&agreement->tensors, sum->arena) = (struct im_tensor_agreement){
            .name = im_arena_strdup(sum->arena, outputs->tensors.items[i].name),
            .kind = sum->roles.items[i].kind};
    }
}

static void start_plain(struct im_agreement_sum *sum, const struct im_outputs *outputs) {
    struct im_output_roles roles = sum->roles;
    bool any = false;

    roles.items = im_arena_copy(sum->arena, roles.items, (roles.count + 1) * sizeof *roles.items);
    for (size_t i = 0; i < roles.count; i++) {
        any |= roles.items[i].kind == IM_OUTPUT_BOXES;
        if (roles.items[i].kind == IM_OUTPUT_BOXES)
            roles.items[i].kind = IM_OUTPUT_VALUES;
    }
    if (!any)
        return;
    sum->plain = im_agreement_sum_new(sum->baseline, sum->choice, sum->criteria, sum->arena);
    sum->plain->roles = roles;
    start_tensors(sum->plain, outputs);
}

static const struct im_output *output_named(const struct im_outputs *outputs, const char *name) {
    for (size_t i = 0; *name && i < outputs->tensors.count; i++) {
        if (strcmp(outputs->tensors.items[i].name, name) == 0)
            return &outputs->tensors.items[i];
    }
    return NULL;
}

/* By name. Converters rename outputs, and mostly keep their order. */
static void pair_outputs(struct im_agreement_sum *sum, const struct im_outputs *a,
                         const struct im_outputs *b) {
    bool by_position = a->tensors.count == b->tensors.count;

    for (size_t i = 0; i < sum->roles.count; i++) {
        sum->own[i] = &a->tensors.items[i];
        sum->paired[i] = output_named(b, sum->own[i]->name);
        by_position &= !sum->paired[i];
    }
    for (size_t i = 0; i < sum->roles.count; i++) {
        struct im_tensor_agreement *tensor = &sum->agreement->tensors.items[i];

        if (by_position)
            sum->paired[i] = &b->tensors.items[i];
        if (sum->paired[i] && !tensor->candidate_name)
            tensor->candidate_name = im_arena_strdup(sum->arena, sum->paired[i]->name);
    }
}

static struct im_match give_up(struct im_agreement_sum *sum, size_t index, const char *obstacle) {
    struct im_tensor_agreement *tensor = &sum->agreement->tensors.items[index];
    const struct im_layer *random = sum->paired[index] ? sum->roles.items[index].random : NULL;

    if (tensor->reason)
        return im_match_none();
    tensor->reason =
        random ? im_arena_printf(sum->arena, "the random layer '%s' makes any two runs differ",
                                 random->name)
               : obstacle;
    (random ? leave_open : im_agreement_sum_stop)(
        sum, im_arena_printf(sum->arena, "for output '%s', %s", tensor->name, tensor->reason));
    return im_match_none();
}

static struct im_match match_output(struct im_agreement_sum *sum, size_t index,
                                    struct im_mask mask) {
    const struct im_output_role *role = &sum->roles.items[index];
    const char *obstacle = im_match_obstacle(sum->own[index], sum->paired[index]);

    if (obstacle)
        return give_up(sum, index, obstacle);
    struct im_match match = im_match_outputs(sum->own[index], sum->paired[index], role, mask);
    bool by_chance =
        role->random && !match.nan_differs &&
        (match.sqnr_db < -20 * log10(least_chance_error) || match.top1_rows < match.rows);

    return by_chance ? give_up(sum, index, NULL) : match;
}

static int64_t count_nan(const struct im_output *output) {
    g_autofree double *values = im_output_reals(output);
    int64_t found = 0;

    for (int64_t i = 0, count = im_output_count(output); i < count; i++)
        found += isnan(values[i]) != 0;
    return found;
}

static struct im_match match_boxes(struct im_agreement_sum *sum) {
    const struct im_box_layout *layout = &sum->roles.boxes;
    double score = sum->choice->box_score > 0 ? sum->choice->box_score : usual_box_score;
    g_autoptr(GArray) a = im_boxes_read(layout, sum->own, score * partner_share);
    g_autoptr(GArray) b = im_boxes_read(layout, sum->paired, score * partner_share);

    if (!a || !b)
        return give_up(sum, layout->corners.output, "the boxes are in another form");
    struct im_match match = im_match_boxes(a, b, score);

    for (size_t i = 0; i < sum->roles.count; i++) {
        if (!im_box_layout_uses(layout, i))
            continue;
        match.baseline_nan += count_nan(sum->own[i]);
        match.candidate_nan += count_nan(sum->paired[i]);
    }
    match.nan_differs |= (match.baseline_nan > 0) != (match.candidate_nan > 0);
    return match;
}

/* Lost boxes and classes come before any difference in values. */
static double badness_of(const struct im_agreement_sum *sum, const struct im_match *match) {
    double lost = fmax(1 - share(match->matched_boxes, match->boxes), 0);
    double noise = fmax(1 - match->sqnr_db / IM_HIGHEST_SQNR_DB, 0);

    if (match->nan_differs)
        return INFINITY;
    if (match->ranked_rows == 0)
        lost += fmax(1 - share(match->top1_rows, match->rows), 0);
    return 1e3 * lost + (sum->by_noise ? noise : fmax(1 - match->cosine, 0) + 1e-12 * noise);
}

/* The name's room is used again, so that memory does not grow. */
static void note_if_worst(struct im_agreement_sum *sum, const struct im_match *match,
                          const char *name) {
    double badness = badness_of(sum, match);
    size_t place = MIN(sum->worst_count, WORST_INPUTS - 1);
    struct worst entry = sum->worst[place];

    if (sum->worst_count == WORST_INPUTS && badness <= entry.badness)
        return;
    if (entry.room <= strlen(name)) {
        entry.room = 2 * strlen(name) + 1;
        entry.name = im_arena_alloc(sum->arena, entry.room);
    }
    g_strlcpy(entry.name, name, entry.room);
    entry.badness = badness;
    entry.match = *match;
    sum->worst_count = place + 1;
    for (; place > 0 && sum->worst[place - 1].badness < badness; place--)
        sum->worst[place] = sum->worst[place - 1];
    sum->worst[place] = entry;
}

static void add_sample(struct im_agreement_sum *sum, const struct im_stream_sample *sample,
                       size_t side) {
    struct im_match all = im_match_none();
    struct im_agreement alone = {0};

    pair_outputs(sum, sample->outputs[0], sample->outputs[side]);
    for (size_t i = 0; i < sum->roles.count; i++) {
        bool boxes = sum->roles.items[i].kind == IM_OUTPUT_BOXES;

        if (boxes && i != sum->roles.boxes.corners.output)
            continue;
        struct im_match match = boxes ? match_boxes(sum) : match_output(sum, i, sample->mask);

        add_to_tally(&sum->by_tensor[i], &match);
        im_match_add(&all, &match);
    }
    if (!all.compared)
        return;
    struct tally own = tally_of(&all);

    add_to_tally(&sum->total, &all);
    keep_tally(&alone, &own);
    sum->agreement->samples++;
    sum->agreement->agreeing_samples += !im_agreement_differs(&alone, sum->criteria);
    note_if_worst(sum, &all, sample->name);
}

bool im_agreement_sum_add(struct im_agreement_sum *sum, const struct im_stream_sample *sample,
                          size_t side, struct im_error *err) {
    const struct im_outputs *outputs = sample->outputs[0];

    if (!sum->by_tensor) {
        if (!im_output_roles_find(&sum->roles, sum->baseline, outputs, sample->mask, sum->choice,
                                  sum->arena, err))
            return false;
        start_tensors(sum, outputs);
        start_plain(sum, outputs);
    }
    if (outputs->tensors.count != sum->roles.count) {
        im_agreement_sum_stop(sum, "the number of outputs changes from one input to the next");
        return true;
    }
    add_sample(sum, sample, side);
    if (sum->total.all.boxes > 0)
        sum->plain = NULL;
    if (sum->plain)
        add_sample(sum->plain, sample, side);
    return true;
}

struct im_agreement *im_agreement_sum_finish(struct im_agreement_sum *sum) {
    struct im_agreement *agreement = sum->agreement;

    if (sum->plain)
        return im_agreement_sum_finish(sum->plain);
    keep_tally(agreement, &sum->total);
    for (size_t i = 0; i < agreement->tensors.count; i++)
        agreement->tensors.items[i].figures = figures_of(&sum->by_tensor[i]);
    agreement->worst_input = sum->worst->name;
    for (size_t i = 0; i < sum->worst_count && sum->worst[i].badness > 0; i++) {
        struct tally own = tally_of(&sum->worst[i].match);

        *IM_LIST_ADD(&agreement->worst_inputs, sum->arena) =
            (struct im_input_agreement){figures_of(&own), sum->worst[i].name};
    }
    if (!agreement->reason && isnan(agreement->figures.max_abs_diff) && !agreement->nan_differs &&
        sum->total.all.boxes == 0)
        im_agreement_sum_stop(sum, "neither side gives a finite value");
    return agreement;
}

void im_agreement_warn_of_inputs(const struct im_case *baseline, struct im_warnings *warnings,
                                 struct im_arena *arena) {
    if (baseline->settings->input.count == 0)
        im_warnings_add(warnings, arena, "generated_inputs",
                        "The inputs were generated, so the output check does not measure "
                        "accuracy. Give real ones with --input.");
    else if (im_inputs_take_raw_pixels(baseline->inputs))
        im_warnings_add(warnings, arena, "raw_pixels",
                        "The images went in as pixels from 0 to 255. If the model was trained on "
                        "normalized ones, these figures do not hold for it: add --preprocess "
                        "imagenet, or --mean-values and --scale-values.");
}
