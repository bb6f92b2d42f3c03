#include "profile/limits.h"

#include <math.h>
#include <string.h>

#include "profile/kinds.h"
#include "profile/summary.h"
#include "result/generation.h"

/* Of one call. Work that needs less than the first is too little to matter beside any call. Under
 * the second, a call that is mostly not work is mostly the runtime's dispatching. */
static const double least_work_ms = 1e-4, short_call_ms = 0.01, short_call_efficiency = 0.1;
static const double clock_step_ms = 1e-3, measuring_error = 0.05;
/* With less of the time in rows that have a limit, their sum says little of the model. */
static const double least_limited_share = 0.5;

/* Devices have names such as "CPU", "Xnnpack", "AUTO:CPU" and "BATCH:CPU(4)". */
static bool runs_on_cpu(const struct im_stage *stage) {
    static const char *const names[] = {"CPU", "XNNPACK", "DNNL", "ACL", NULL};
    const char *colon = stage->device ? strrchr(stage->device, ':') : NULL;
    const char *last = colon ? colon + 1 : stage->device ? stage->device : "";
    g_autofree char *name = g_ascii_strup(last, (gssize)strcspn(last, "("));

    return g_strv_contains(names, name);
}

bool im_limits_apply_to(const struct im_stages *stages) {
    for (size_t i = 0; i < stages->count; i++) {
        if (runs_on_cpu(stages->items[i]))
            return true;
    }
    return false;
}

/* A reshape needs no copy. A concatenation or a slice that took no time made none either: its
 * neighbours use parts of one buffer. */
static bool needs_no_work(const struct im_stage *stage, enum im_kind kind) {
    if (stage->has_body || kind == IM_KIND_RESHAPE || kind == IM_KIND_IDENTITY)
        return stage->macs <= 0;
    return stage->time_ms == 0 && stage->macs == 0;
}

/* Of one call. An elementwise stage can write over what an earlier stage gave it, and its output
 * then needs no fetching. */
static double data_bytes(const struct im_stage *stage, enum im_kind kind) {
    bool in_place = false;

    for (size_t i = 0; kind == IM_KIND_ELEMENTWISE && i < stage->input_count; i++)
        in_place |= stage->inputs[i].stage && stage->bytes.inputs >= stage->bytes.outputs;
    return (stage->bytes.inputs + (in_place ? 0 : stage->bytes.outputs)) / stage->calls;
}

static bool kernel_is(const struct im_stage *stage, const char *word) {
    g_autofree char *kernel = g_ascii_strdown(stage->kernel ? stage->kernel : "", -1);

    return strstr(kernel, word) != NULL;
}

static const char *explain_excess(const struct im_stage *stage, const struct im_peak *peak) {
    const struct im_stage_limit *limit = &stage->limit;

    if (kernel_is(stage, "winograd"))
        return "Winograd's method needs fewer multiplications than are counted";
    if (kernel_is(stage, "sparse") || kernel_is(stage, "spmm"))
        return "a sparse kernel skips the weights that are 0";
    if (peak->disturbed)
        return "other work lowered the measured limits";
    if (limit->time_ms - stage->time_ms <= clock_step_ms * stage->calls)
        return "the profiler counts whole microseconds";
    if (limit->time_ms <= stage->time_ms * (1 + measuring_error))
        return "the excess is within the error of measuring";
    if (limit->bound == IM_BOUND_COMPUTE)
        return "the kernel does less arithmetic than is counted, as by skipping padding or zeros, "
               "by Winograd's method or in a narrower type";
    return "the kernel moves fewer bytes than are counted, or finds more of them in a cache";
}

static bool is_overhead(const struct im_stage *stage) {
    return stage->limit.time_ms < least_work_ms * stage->calls ||
           (stage->time_ms < short_call_ms * stage->calls &&
            stage->limit.time_ms < short_call_efficiency * stage->time_ms);
}

/* ggml quantizes the data for quantized weights, and widens floats that it has no instructions for.
 */
static const struct im_peak_rate *rate_of(const struct im_stage *stage,
                                          const struct im_peak *peak) {
    const struct im_peak_rate *rate = im_peak_compute(peak, stage->precision);

    if (rate || !stage->precision_of_weights)
        return rate;
    return im_peak_compute(peak, im_dtype_is_float(im_dtype_from_name(stage->precision)) ? "f32"
                                                                                         : "int8");
}

static void set_limit(const struct im_stages *stages, struct im_stage *stage,
                      const struct im_peak *peak) {
    const struct im_peak_rate *rate = rate_of(stage, peak), *level;
    struct im_stage_limit *limit = &stage->limit;
    enum im_kind kind = im_kind_of(stage->op);

    if (needs_no_work(stage, kind)) {
        *limit = (struct im_stage_limit){.bound = IM_BOUND_OVERHEAD};
        return;
    }
    /* A stage's data may be fresh in a cache, but all the other weights were read since its own. */
    double data = data_bytes(stage, kind);
    const struct im_peak_read reads[] = {{data * stage->calls, data},
                                         {stage->bytes.weights, stages->weight_bytes}};
    double memory_ms = im_peak_read_ms(peak, reads, G_N_ELEMENTS(reads), &level);
    double compute_ms = stage->macs == 0          ? 0
                        : stage->macs > 0 && rate ? (double)stage->macs / rate->gmacs_per_s / 1e6
                                                  : NAN;

    if (isnan(memory_ms + compute_ms))
        return;
    *limit = (struct im_stage_limit){
        .time_ms = fmax(memory_ms, compute_ms),
        .memory_ms = memory_ms,
        .level = level->level,
        .bound = compute_ms > memory_ms ? IM_BOUND_COMPUTE : IM_BOUND_MEMORY,
    };
    if (limit->time_ms > stage->time_ms)
        limit->excess = explain_excess(stage, peak);
    if (is_overhead(stage))
        limit->bound = IM_BOUND_OVERHEAD;
}

static const char *reason_for_none(const struct im_stage *stage, const struct im_peak *peak,
                                   struct im_arena *arena) {
    if (!runs_on_cpu(stage))
        return "Only the CPU has measured limits, so the rows of other devices have none.";
    if (!im_peak_memory(peak))
        return "The measured rates are only lower bounds on this processor, so rows have no limit.";
    if (stage->macs > 0 && stage->precision && !rate_of(stage, peak))
        return im_arena_printf(arena,
                               "This processor's fastest instructions for %s were not measured, so "
                               "rows that multiply in it have no limit.",
                               stage->precision);
    return "Rows whose bytes, MACs or type the runtime does not tell have no limit.";
}

/* One for each cause, which names the row that passes its limit most. */
static void note_excesses(struct im_result *result) {
    const struct im_profile_rows *rows = &result->profile->layers;
    g_autoptr(GHashTable) noted = g_hash_table_new(g_str_hash, g_str_equal);

    for (const struct im_profile_row *row = rows->items; row && row < rows->items + rows->count;
         row++) {
        const struct im_profile_row *most = row;
        size_t others = 0;

        if (!row->over_limit || !g_hash_table_add(noted, (char *)row->over_limit))
            continue;
        for (const struct im_profile_row *other = row + 1; other < rows->items + rows->count;
             other++) {
            if (g_strcmp0(other->over_limit, row->over_limit) != 0)
                continue;
            others++;
            most = other->efficiency > most->efficiency ? other : most;
        }
        g_autofree char *more =
            g_strdup_printf(" and %zu more pass their limits, at up to", others);
        g_autofree char *note = g_strdup_printf("'%s'%s %.0f%%: %s.", most->name,
                                                others ? more : " passes its limit, at",
                                                most->efficiency * 100, row->over_limit);

        im_result_note(result, note);
    }
}

static void add_model_limit(const struct im_stages *stages, struct im_result *result) {
    struct im_profile *profile = result->profile;
    double limit_ms = 0, limited_ms = 0;
    bool all_on_cpu = true;

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        all_on_cpu &= runs_on_cpu(stage);
        if (stage->limit.bound) {
            limit_ms += stage->limit.time_ms;
            limited_ms += stage->time_ms;
        }
    }
    profile->limited_share = profile->total_ms > 0 ? fmin(limited_ms / profile->total_ms, 1) : NAN;
    if (!all_on_cpu || !profile->limits)
        return;
    if (!(profile->limited_share < least_limited_share))
        profile->limit_ms = limit_ms;
    if (stages->phase == IM_PHASE_DECODE)
        profile->bandwidth_share = result->figures.token_bytes / im_profile_latency_ms(result) /
                                   1e6 / im_peak_memory(profile->limits)->gb_per_s;
}

void im_limits_add(struct im_stages *stages, const struct im_limits *limits,
                   struct im_result *result) {
    const struct im_peak *peak = &limits->own;

    for (size_t i = 0; i < stages->count; i++) {
        struct im_stage *stage = stages->items[i];

        if (runs_on_cpu(stage) && im_peak_memory(peak))
            set_limit(stages, stage, peak);
        if (!stage->limit.bound && stage->time_ms > 0)
            im_result_note(result, reason_for_none(stage, peak, stages->arena));
    }
    if (im_peak_memory(peak))
        result->profile->limits = im_arena_copy(result->arena, peak, sizeof *peak);
    im_profile_tabulate(stages, limits, result);
    add_model_limit(stages, result);
    note_excesses(result);
    for (size_t i = 0; i < peak->notes.count; i++)
        im_result_note(result, peak->notes.items[i]);
    if (peak->disturbed)
        im_result_warn(result, "limits_disturbed",
                       "The target was disturbed while its limits were measured, so rows may seem "
                       "nearer to them than they are. The next profile measures them again.");
}
