#include "evaluate/layers/findings.h"

#include <math.h>
#include <string.h>

#include "evaluate/layers/flow.h"
#include "util/text.h"

enum { MOST_COVERED = 32 };

/* By so much, the error may change with tensors exposed before the rows are in doubt. */
static const double tolerated_db = 3;

struct findings {
    struct im_study *study;
    struct im_arena *arena;
    GHashTable *paired; /* the tensors that the pairs' layers write */
};

static bool has_weights(const struct im_layer *layer) {
    return layer->op_class == IM_CLASS_CONVOLUTION || layer->op_class == IM_CLASS_MATMUL ||
           layer->op_class == IM_CLASS_ATTENTION || layer->op_class == IM_CLASS_RECURRENT;
}

/* The tap's layer and those before it that no other row shows, nearest first. */
static GPtrArray *layers_of(const struct findings *findings, const struct im_tap *tap) {
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    GPtrArray *layers = g_ptr_array_new();

    g_ptr_array_add(layers, (void *)tap->layer);
    im_layer_walk_back(tap->layer, findings->paired, unused, layers);
    return layers;
}

static bool is_worth_naming(const struct im_layer *layer) {
    return layer->op_class != IM_CLASS_PORT && layer->op_class != IM_CLASS_QUANTIZE &&
           layer->op_class != IM_CLASS_SHAPE && im_layer_output(layer, 0) &&
           layer->outputs[0]->carries_data;
}

/* The nearest with weights; else the last, or what that is the activation of. */
static const struct im_layer *main_layer(const GPtrArray *layers) {
    const struct im_layer *last = layers->pdata[0];
    bool activates = last->operation && last->operation->kind == IM_OPERATION_ACTIVATION;

    for (guint i = 0; i < layers->len; i++) {
        if (has_weights(layers->pdata[i]))
            return layers->pdata[i];
    }
    return activates && layers->len > 1 && is_worth_naming(layers->pdata[1]) ? layers->pdata[1]
                                                                             : last;
}

static bool any_in(const GPtrArray *layers, GHashTable *set) {
    for (guint i = 0; i < layers->len; i++) {
        if (g_hash_table_contains(set, layers->pdata[i]))
            return true;
    }
    return false;
}

static const char *tensor_name(const struct im_tensor *tensor) {
    return tensor->aliases && strcmp(tensor->graph->format, "ir") == 0 ? tensor->aliases[0]
                                                                       : tensor->name;
}

static double decibels(double noise_ratio) {
    return isnan(noise_ratio) ? NAN : im_sqnr_db(1, noise_ratio);
}

static struct im_layer_error make_row(const struct findings *findings,
                                      const struct im_tap_pair *pair) {
    const struct im_study *study = findings->study;
    const struct im_sums *sums = &pair->sums;
    struct im_arena *arena = findings->arena;
    g_autoptr(GPtrArray) layers = layers_of(findings, pair->reference);
    g_autoptr(GPtrArray) others = layers_of(findings, pair->candidate);
    bool replayed = !study->not_replayed && sums->count && (sums->replayed > 0 || sums->own == 0);
    struct im_layer_error row = {
        .name = im_arena_strdup(arena, main_layer(layers)->name),
        .op = im_arena_strdup(arena, im_op_bare(main_layer(layers)->op)),
        .tensor = im_arena_strdup(arena, tensor_name(pair->reference->tensor)),
        .candidate_name = im_arena_strdup(arena, main_layer(others)->name),
        .candidate_tensor = im_arena_strdup(arena, tensor_name(pair->candidate->tensor)),
        .matched_by = pair->matched_by,
        .transposed = pair->layout != IM_LAYOUT_SAME,
        .clipped_next = !pair->cut,
        .fusion_changed = any_in(layers, study->unfused[IM_STUDY_REFERENCE]) ||
                          any_in(others, study->unfused[IM_STUDY_CANDIDATE]),
        .cosine = im_sums_cosine(sums),
        .worst_cosine = sums->count ? sums->worst_cosine : NAN,
        .sqnr_db = sums->count ? decibels(im_sums_noise_ratio(sums)) : NAN,
        .max_abs_diff = sums->count ? sums->max_abs_diff : NAN,
        .own_sqnr_db = replayed ? im_sqnr_db(sums->replayed, sums->own) : NAN,
        .error_share = pair->share,
        .not_finite = sums->not_finite,
    };

    for (guint i = MIN(layers->len, MOST_COVERED); i-- > 0;) {
        if (is_worth_naming(layers->pdata[i]))
            im_strings_add(&row.covers, arena, ((struct im_layer *)layers->pdata[i])->name);
    }
    return row;
}

static const char *summarize(const struct im_layer_errors *layers,
                             const struct im_layer_error *source, bool absorbed,
                             struct im_arena *arena) {
    if (!source)
        return "No layer adds more than rounding to the outputs.";
    const char *start =
        absorbed ? "The outputs agree on these samples, but inner tensors differ. " : "";
    g_autofree char *name = im_text_brief_name(source->name);

    if (source->not_finite && source->error_share == 1)
        return im_arena_printf(arena, "NaN or infinity first appears at %s (%s).", name,
                               source->op);
    if (source->error_share >= 0.5)
        return im_arena_printf(arena, "%sMost of the error, %.0f%%, enters at %s (%s).", start,
                               100 * source->error_share, name, source->op);
    g_autoptr(GPtrArray) ranked = im_layer_errors_ranked(layers, layers->count);
    guint count = 0;

    for (double sum = 0; sum < 0.5 && count < ranked->len; count++)
        sum += ((struct im_layer_error *)ranked->pdata[count])->error_share;
    return im_arena_printf(arena,
                           "%sThe error is spread: half of it enters at %u layers, and the largest "
                           "part, %.0f%%, at %s (%s).",
                           start, count, 100 * source->error_share, name, source->op);
}

#define NOTE(check, arena, ...)                                                                    \
    im_strings_add(&(check)->notes, arena, im_arena_printf(arena, __VA_ARGS__))

static void note_matching(const struct findings *findings, struct im_evaluated *model) {
    const struct im_taps *taps = &findings->study->sides[IM_STUDY_REFERENCE]->taps;
    struct im_layer_check *check = model->layer_check;
    size_t by[G_N_ELEMENTS(im_matched_by_names)] = {0}, transposed = 0, rows = model->layers.count;
    g_autoptr(GString) ways = g_string_new(NULL);

    for (size_t i = 0; i < rows; i++) {
        by[model->layers.items[i].matched_by]++;
        transposed += model->layers.items[i].transposed;
    }
    if (rows < taps->count)
        NOTE(check, findings->arena,
             "%zu of the reference's %zu tensors have no counterpart, so their layers count with "
             "the next row.",
             taps->count - rows, taps->count);
    for (size_t i = 0; i < G_N_ELEMENTS(by); i++) {
        if (by[i])
            g_string_append_printf(ways, "%s%zu by %s", ways->len ? ", " : "", by[i],
                                   im_matched_by_names[i]);
    }
    if (by[IM_MATCHED_BY_NAME] < rows)
        NOTE(check, findings->arena, "Tensors were matched: %s.", ways->str);
    if (transposed)
        NOTE(check, findings->arena,
             "%zu tensors have their channels on another axis, and were transposed.", transposed);
    if (findings->study->masked)
        NOTE(check, findings->arena, "Padded positions are left out.");
}

static char *describe_effect(double usual_db, double exposed_db) {
    const double shown_db = 0.05;

    if (isnan(usual_db) || fmin(usual_db, exposed_db) >= decibels(IM_ROUNDING_NOISE))
        return g_strdup("");
    if (fabs(usual_db - exposed_db) < shown_db)
        return g_strdup_printf(" The outputs' SNR stays at %.1f dB.", usual_db);
    return g_strdup_printf(" The outputs' SNR goes from %.1f to %.1f dB.", usual_db, exposed_db);
}

static void note_fusion(const struct findings *findings, struct im_evaluation *evaluation,
                        struct im_evaluated *model) {
    const struct im_study *study = findings->study;
    struct im_layer_check *check = model->layer_check;
    size_t changed = 0;
    double usual = check->output_sqnr_db, exposed = check->exposed_output_sqnr_db;
    double rounding = decibels(IM_ROUNDING_NOISE);
    g_autofree char *effect = describe_effect(usual, exposed);

    for (size_t i = 0; i < model->layers.count; i++)
        changed += model->layers.items[i].fusion_changed;
    check->fusion_changed = changed > 0;
    if (changed)
        NOTE(check, findings->arena,
             "Exposing the tensors changed the fusion at %zu of the %zu rows.%s", changed,
             model->layers.count, effect);
    else if (study->fusion_unknown)
        NOTE(check, findings->arena,
             "The runtime does not tell whether exposing the tensors changed the fusion.%s",
             effect);
    if (fabs(fmin(usual, rounding) - fmin(exposed, rounding)) > tolerated_db)
        im_warnings_add(&evaluation->warnings, evaluation->arena, "exposure_changed_error",
                        "With its tensors exposed, %s is %.1f dB from the reference, and else %.1f "
                        "dB. The runtime then takes other kernels, so the layers %s.",
                        model->label, exposed, usual,
                        exposed > usual ? "miss a part of the error"
                                        : "show an error that is usually not there");
}

void im_findings_record(struct im_study *study, struct im_evaluation *evaluation,
                        struct im_evaluated *model) {
    g_autoptr(GHashTable) paired = g_hash_table_new(NULL, NULL);
    struct findings findings = {.study = study, .arena = evaluation->arena, .paired = paired};
    const struct im_tap_pair *pairs = study->pairs.items;
    bool absorbed;
    const struct im_tap_pair *source =
        im_flow_attribute(&study->pairs, !study->not_replayed, &absorbed);

    for (size_t i = 0; i < study->pairs.count; i++) {
        g_hash_table_add(paired, (void *)pairs[i].reference->written);
        g_hash_table_add(paired, (void *)pairs[i].candidate->written);
    }
    for (size_t i = 0; i < study->pairs.count; i++)
        *IM_LIST_ADD(&model->layers, findings.arena) = make_row(&findings, &pairs[i]);
    const struct im_layer_error *row = source ? &model->layers.items[source - pairs] : NULL;

    model->error_source = row ? row->name : NULL;
    model->layer_check = im_arena_alloc(findings.arena, sizeof *model->layer_check);
    *model->layer_check =
        (struct im_layer_check){.summary = summarize(&model->layers, row, absorbed, findings.arena),
                                .samples = study->samples,
                                .replayed = !study->not_replayed,
                                .output_sqnr_db = decibels(study->output_noise),
                                .exposed_output_sqnr_db = decibels(study->exposed_output_noise)};
    if (study->samples < evaluation->samples)
        NOTE(model->layer_check, findings.arena,
             "The layers cover %s of the %s samples, evenly spread; --layer-samples takes more.",
             im_format_count((double)study->samples).text,
             im_format_count((double)evaluation->samples).text);
    note_matching(&findings, model);
    note_fusion(&findings, evaluation, model);
    g_autofree char *reason = study->not_replayed ? im_text_one_line(study->not_replayed) : NULL;

    if (reason)
        im_warnings_add(&evaluation->warnings, evaluation->arena, "layers_not_replayed",
                        "The reference's layers could not be run on the tensors of %s, so a layer "
                        "that only amplifies an error may be named as its source. The cause: %s",
                        model->label, reason);
}
