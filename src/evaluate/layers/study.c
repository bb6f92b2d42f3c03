#include "evaluate/layers/study.h"

#include <math.h>

#include "evaluate/layers/axes.h"
#include "evaluate/layers/flow.h"
#include "evaluate/layers/fusion.h"
#include "util/log.h"

enum { REFERENCE = IM_STUDY_REFERENCE, CANDIDATE = IM_STUDY_CANDIDATE, SIDES = IM_STUDY_SIDES };

/* One reading of the samples, for the pairs from `first` to before `end`. */
struct pass {
    struct im_study *study;
    struct im_tap_pair *first, *end;
    struct im_model_copy *copies[SIDES];
    struct im_model_copy *replay; /* the reference, whose layers read the candidate's tensors */
    struct im_sums *at_outputs;   /* by pair, of those that are outputs of both models */
    bool *mask;                   /* of the present set; NULL if nothing is padding */
    const struct im_shape *mask_shape;
};

static void clear_pass(struct pass *pass) {
    im_model_copy_free(pass->copies[REFERENCE]);
    im_model_copy_free(pass->copies[CANDIDATE]);
    im_model_copy_free(pass->replay);
    g_free(pass->at_outputs);
    g_free(pass->mask);
}

#define AUTO_PASS __attribute__((cleanup(clear_pass))) struct pass

/* As float32. One that is not known is taken to be like those before it. */
static size_t bytes_of(const struct im_shape *shape, size_t *latest) {
    int64_t count = im_shape_elements(shape);

    *latest = count < 0 ? *latest : (size_t)MIN(count, INT32_MAX) * sizeof(float);
    return *latest;
}

static struct im_dataset *dataset_of(const struct im_study *study,
                                     const struct im_study_side *side) {
    return im_case_fed(side->subject) == side->subject->inputs ? side->dataset
                                                               : study->sides[REFERENCE]->dataset;
}

static bool sketch_taps(const struct im_study *study, struct im_study_side *side,
                        struct im_tap *first, struct im_tap *end, struct im_error *err) {
    g_autoptr(im_model_copy) copy = im_model_copy_new(side->subject);
    struct im_output output;

    for (struct im_tap *tap = first; tap < end; tap++)
        im_model_copy_expose(copy, tap);
    if (!im_model_copy_start(copy, study->target, side->result, err) ||
        !im_model_copy_run(copy, dataset_of(study, side), 0, err))
        return false;
    for (struct im_tap *tap = first; tap < end; tap++) {
        g_autofree double *values =
            im_model_copy_read(copy, tap, &output) ? im_output_reals(&output) : NULL;

        if (values)
            im_tap_sketch(tap, output.type, &output.shape, values);
    }
    return true;
}

bool im_study_probe(const struct im_study *study, struct im_study_side *side,
                    struct im_error *err) {
    g_autoptr(im_model_copy) unchanged = im_model_copy_new(side->subject);
    size_t latest = 0;

    im_log_progress(-1, "Finding the layers of %s", side->subject->name);
    side->taps = im_taps_find(side->subject->graph, side->result->arena);
    struct im_tap *last = side->taps.items + side->taps.count;

    for (struct im_tap *first = side->taps.items, *end = first; first < last; first = end) {
        for (size_t bytes = bytes_of(&end++->tensor->shape, &latest);
             end < last && (bytes += bytes_of(&end->tensor->shape, &latest)) <= study->most_bytes;)
            end++;
        if (!sketch_taps(study, side, first, end, err))
            return false;
    }
    side->stages = im_model_copy_stages(unchanged, study->target, err);
    return (side->stages || err->kind == IM_ERR_RUNTIME) &&
           im_axes_trace(&side->taps, side->subject->inputs, err);
}

static bool is_output(const struct im_tap_pair *pair) {
    return im_tensor_output_index(pair->reference->tensor) >= 0 &&
           im_tensor_output_index(pair->candidate->tensor) >= 0;
}

/* The candidate's values in the reference's order, and the reference's shape. NULL if they do not
 * line up on this sample. */
static double *read_candidate(const struct pass *pass, const struct im_tap_pair *pair,
                              struct im_output *reference) {
    struct im_output output;

    if (!im_model_copy_read(pass->copies[REFERENCE], pair->reference, reference) ||
        !im_model_copy_read(pass->copies[CANDIDATE], pair->candidate, &output) ||
        im_output_count(&output) != im_output_count(reference))
        return NULL;
    return im_layout_apply(&output.shape, pair->layout, im_output_reals(&output));
}

/* Without the replay the figures stand, and only the shares become an estimate. */
static bool give_up_replay(struct pass *pass, struct im_error *err) {
    g_clear_pointer(&pass->replay, im_model_copy_free);
    pass->study->not_replayed = im_arena_strdup(pass->study->arena, err->message);
    return err->kind == IM_ERR_RUNTIME;
}

static bool run_replay(struct pass *pass, size_t set, struct im_error *err) {
    const struct im_study *study = pass->study;
    struct im_output reference;

    for (const struct im_tap_pair *pair = study->pairs.items; pair < pass->end; pair++) {
        double *values = im_model_copy_has_cut(pass->replay, pair->reference)
                             ? read_candidate(pass, pair, &reference)
                             : NULL;

        if (values)
            im_model_copy_feed(pass->replay, pair->reference, &reference.shape, values);
    }
    return im_model_copy_run(pass->replay, study->sides[REFERENCE]->dataset, set, err) ||
           give_up_replay(pass, err);
}

static bool read_mask(struct pass *pass, const struct im_dataset_set *set, struct im_error *err) {
    struct im_dataset *dataset = pass->study->sides[REFERENCE]->dataset;
    const struct im_input *input = im_inputs_mask(dataset->inputs);

    g_clear_pointer(&pass->mask, g_free);
    if (!input)
        return true;
    g_autoptr(GBytes) bytes = im_dataset_bytes(dataset, set, input, input->tensor->type, err);

    if (!bytes)
        return false;
    pass->mask_shape = &set->shapes[input - dataset->inputs->items];
    size_t count = (size_t)im_shape_elements(pass->mask_shape), kept = 0;

    pass->mask = im_input_read_mask(input, bytes, input->tensor->type, count);
    for (size_t i = 0; i < count; i++)
        kept += pass->mask[i];
    if (kept == count)
        g_clear_pointer(&pass->mask, g_free);
    pass->study->masked |= kept < count;
    return true;
}

static void add_pair(struct pass *pass, struct im_tap_pair *pair) {
    bool own = pair >= pass->first && pair < pass->end;
    struct im_output output, again;
    g_autofree double *candidate =
        own || is_output(pair) ? read_candidate(pass, pair, &output) : NULL;

    if (!candidate)
        return;
    size_t count = (size_t)im_output_count(&output);
    g_autofree double *reference = im_output_reals(&output);
    g_autofree bool *kept = pass->mask
                                ? im_axes_spread_mask(pair->reference, &output.shape, pass->mask,
                                                      (size_t)pass->mask_shape->dims[0],
                                                      (size_t)pass->mask_shape->dims[1])
                                : NULL;
    g_autofree double *replayed =
        own && pass->replay && pair->sources.count &&
                im_model_copy_read(pass->replay, pair->reference, &again) &&
                im_output_count(&again) == (int64_t)count
            ? im_output_reals(&again)
            : NULL;

    /* A layer that reads only the model's inputs is its own replay. */
    if (own)
        im_sums_add(&pair->sums, reference, candidate, pair->sources.count ? replayed : reference,
                    kept, count);
    if (is_output(pair))
        im_sums_add(&pass->at_outputs[pair - pass->study->pairs.items], reference, candidate, NULL,
                    kept, count);
}

static bool run_set(struct pass *pass, const struct im_dataset_set *set, struct im_error *err) {
    struct im_study *study = pass->study;

    for (int side = 0; side < SIDES; side++) {
        if (!im_model_copy_run(pass->copies[side], dataset_of(study, study->sides[side]),
                               set->index, err))
            return false;
    }
    if ((pass->replay && !run_replay(pass, set->index, err)) || !read_mask(pass, set, err))
        return false;
    for (size_t i = 0; i < study->pairs.count; i++)
        add_pair(pass, &study->pairs.items[i]);
    return true;
}

static void expose(struct pass *pass, const struct im_tap_pair *pair) {
    im_model_copy_expose(pass->copies[REFERENCE], pair->reference);
    im_model_copy_expose(pass->copies[CANDIDATE], pair->candidate);
}

static bool start_pass(struct pass *pass, struct im_error *err) {
    struct im_study *study = pass->study;
    struct im_study_side *reference = study->sides[REFERENCE];
    bool has_cuts = false;

    pass->at_outputs = g_new0(struct im_sums, study->pairs.count);
    for (int side = 0; side < SIDES; side++)
        pass->copies[side] = im_model_copy_new(study->sides[side]->subject);
    pass->replay = im_model_copy_new(reference->subject);
    for (const struct im_tap_pair *pair = pass->first; pair < pass->end; pair++) {
        expose(pass, pair);
        im_model_copy_expose(pass->replay, pair->reference);
        for (size_t i = 0; i < pair->sources.count; i++) {
            expose(pass, pair->sources.items[i]);
            im_model_copy_cut(pass->replay, pair->sources.items[i]->reference);
            has_cuts = true;
        }
    }
    if (!has_cuts || study->not_replayed)
        g_clear_pointer(&pass->replay, im_model_copy_free);
    for (int side = 0; side < SIDES; side++) {
        if (!im_model_copy_start(pass->copies[side], study->target, study->sides[side]->result,
                                 err))
            return false;
    }
    return !pass->replay ||
           im_model_copy_start(pass->replay, study->target, reference->result, err) ||
           give_up_replay(pass, err);
}

/* Gives the noise ratio of the worst output; NaN if none is a pair. */
static bool run_pass(struct pass *pass, double *output_noise, struct im_error *err) {
    struct im_study *study = pass->study;
    const struct im_dataset *dataset = study->sides[REFERENCE]->dataset;
    double before = (double)(pass->first - study->pairs.items);

    if (!start_pass(pass, err))
        return false;
    study->samples = 0;
    for (size_t i = 0; i < study->set_count; i++) {
        struct im_dataset_set set =
            im_dataset_set(dataset, i * dataset->set_count / study->set_count);
        double done = (double)(pass->end - pass->first) * (double)i / (double)study->set_count;

        im_log_progress((before + done) / (double)study->pairs.count, "Comparing the layers of %s",
                        study->sides[CANDIDATE]->subject->name);
        if (!run_set(pass, &set, err))
            return false;
        study->samples += (int64_t)set.sample_count;
    }
    *output_noise = NAN;
    for (size_t i = 0; i < study->pairs.count; i++) {
        if (pass->at_outputs[i].count)
            *output_noise = fmax(*output_noise, im_sums_noise_ratio(&pass->at_outputs[i]));
    }
    return true;
}

static bool check_fusion(struct pass *pass, struct im_error *err) {
    struct im_study *study = pass->study;

    g_clear_pointer(&pass->replay, im_model_copy_free);
    for (int side = 0; side < SIDES; side++) {
        const struct im_stages *usual = study->sides[side]->stages;
        g_autoptr(im_stages) exposed =
            usual ? im_model_copy_stages(pass->copies[side], study->target, err) : NULL;

        if (usual && !exposed && err->kind != IM_ERR_RUNTIME)
            return false;
        study->fusion_unknown |= !exposed;
        if (exposed)
            im_fusion_compare(&study->sides[side]->taps, usual, exposed, study->unfused[side]);
    }
    return true;
}

static double decades_between(double noise, double other) {
    return fabs(log10((noise + IM_ROUNDING_NOISE) / (other + IM_ROUNDING_NOISE)));
}

static bool measure(struct im_study *study, struct im_tap_pair *first, struct im_tap_pair *end,
                    struct im_error *err) {
    AUTO_PASS pass = {.study = study, .first = first, .end = end};
    double noise;

    if (!run_pass(&pass, &noise, err))
        return false;
    if (first == end)
        study->output_noise = noise;
    if (first == end || decades_between(noise, study->output_noise) >=
                            decades_between(study->exposed_output_noise, study->output_noise))
        study->exposed_output_noise = noise;
    return first == end || check_fusion(&pass, err);
}

bool im_study_run(struct im_study *study, struct im_error *err) {
    const struct im_study_side *reference = study->sides[REFERENCE];
    size_t latest = 0;

    if (dataset_of(study, study->sides[CANDIDATE])->set_count != reference->dataset->set_count)
        return im_fail(err, IM_ERR_RUNTIME, "the models take batches of different sizes");
    study->pairs = im_taps_match(&reference->taps, &study->sides[CANDIDATE]->taps, study->arena);
    if (study->pairs.count == 0)
        return im_fail(err, IM_ERR_RUNTIME,
                       "the models have no tensor in common, by name, values or place");
    im_flow_link(&study->pairs, study->arena);
    struct im_tap_pair *first = study->pairs.items, *last = first + study->pairs.count;

    /* With nothing exposed, to see later whether exposing changes the error. */
    if (!measure(study, first, first, err))
        return false;
    for (struct im_tap_pair *end = first; first < last; first = end) {
        for (size_t bytes = bytes_of(&end++->reference->shape, &latest);
             end < last &&
             (bytes += bytes_of(&end->reference->shape, &latest)) <= study->most_bytes;)
            end++;
        if (!measure(study, first, end, err))
            return false;
    }
    return true;
}
