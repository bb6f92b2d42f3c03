#include "profile/findings.h"

#include <math.h>
#include <string.h>

#include "profile/kinds.h"
#include "result/generation.h"
#include "util/text.h"

enum { MOST_NAMES = 20 };

/* Rows that add up to less of even the fastest inference do not show where the time goes. */
static const double least_coverage = 0.25;
/* Efficiencies: under the first, a stage is far from its limit; tuned f32 kernels reach the second.
 */
static const double poor_efficiency = 0.25, tuned_efficiency = 0.8;
/* A rate must be this many times another to be worth having. */
static const double worthwhile_gain = 1.25;

/* What the model as a whole runs in and on. */
struct norm {
    enum im_dtype precision; /* the narrowest of its convolutions and products */
    bool quantized;          /* the model has such layers with integer weights */
    bool generates;
    const char *accelerator;        /* NULL if all is on the CPU's plain kernels */
    const struct im_limits *limits; /* set if any stage has a limit */
};

struct rule {
    const char *code;
    double least_share;
    bool (*applies)(const struct im_stage *stage, const struct norm *norm);
    /* Completes "<who> <share> of the time ..."; `worst` is the slowest stage concerned. */
    char *(*describe)(const struct im_stage *worst, const struct norm *norm);
    const char *next_step;
    const char *generating_step; /* for a language model, if that differs: it has no batch */
};

static bool is_reference(const struct im_stage *stage, const struct norm *norm) {
    (void)norm;
    return stage->untuned && !stage->conversion;
}

static char *describe_reference(const struct im_stage *worst, const struct norm *norm) {
    (void)norm;
    return g_strdup_printf("in a reference kernel (%s), which is not tuned for this processor",
                           worst->kernel);
}

static enum im_dtype product_precision(const struct im_stage *stage) {
    return im_kind_of(stage->op) == IM_KIND_PRODUCT ? im_dtype_from_name(stage->precision)
                                                    : IM_DTYPE_UNKNOWN;
}

static bool is_wider(const struct im_stage *stage, const struct norm *norm) {
    enum im_dtype precision = product_precision(stage);

    return (norm->quantized && im_dtype_is_float(precision)) ||
           (norm->precision && im_dtype_bits(precision) > im_dtype_bits(norm->precision));
}

static char *describe_wider(const struct im_stage *worst, const struct norm *norm) {
    if (norm->quantized && im_dtype_is_float(norm->precision))
        return g_strdup_printf("in %s, although the model is quantized", worst->precision);
    return g_strdup_printf("in %s, while other layers run in %s", worst->precision,
                           im_precision_name(norm->precision));
}

static bool on_plain_cpu(const struct im_stage *stage) {
    return g_strcmp0(stage->device, "CPU") == 0;
}

/* The row of a whole signature does not tell where its layers ran. */
static bool fell_back(const struct im_stage *stage, const struct norm *norm) {
    return norm->accelerator && on_plain_cpu(stage) && !stage->conversion && !stage->has_body &&
           strcmp(stage->op, "Signature") != 0;
}

static char *describe_fallback(const struct im_stage *worst, const struct norm *norm) {
    return g_strdup_printf("in the runtime's own CPU kernels, as %s did not take %s",
                           norm->accelerator, worst->op);
}

static bool converts(const struct im_stage *stage, const struct norm *norm) {
    (void)norm;
    return stage->conversion;
}

static char *describe_conversions(const struct im_stage *worst, const struct norm *norm) {
    (void)worst, (void)norm;
    return g_strdup("converting layout or type, which the runtime inserted");
}

static bool is_far_from_limit(const struct im_stage *stage, const struct norm *norm) {
    (void)norm;
    return stage->limit.bound && stage->limit.bound != IM_BOUND_OVERHEAD && !stage->conversion &&
           stage->limit.time_ms < poor_efficiency * stage->time_ms;
}

static char *describe_far(const struct im_stage *worst, const struct norm *norm) {
    (void)norm;
    return g_strdup_printf("far under both the compute and the memory limit: up to %s for work "
                           "that needs %s",
                           im_format_ms(worst->time_ms).text,
                           im_format_ms(worst->limit.time_ms).text);
}

static bool waits_for_memory(const struct im_stage *stage, const struct norm *norm) {
    return stage->limit.bound == IM_BOUND_MEMORY && !is_far_from_limit(stage, norm);
}

static char *describe_memory(const struct im_stage *worst, const struct norm *norm) {
    const struct im_peak_rate *own = im_peak_level(&norm->limits->own, worst->limit.level);
    const struct im_peak_rate *all = im_peak_level(&norm->limits->all, worst->limit.level);
    g_autofree char *start = g_strdup_printf("bound by the bandwidth of %s", worst->limit.level);

    if (!own || !all)
        return g_steal_pointer(&start);
    if (all->threads <= own->threads)
        return g_strdup_printf("%s, %s GB/s with every core in use, so more threads will not help",
                               start, im_format_rate(own->gb_per_s).text);
    return g_strdup_printf("%s, %s GB/s; all %jd cores get %s GB/s, so more threads %s help", start,
                           im_format_rate(own->gb_per_s).text, (intmax_t)all->threads,
                           im_format_rate(all->gb_per_s).text,
                           all->gb_per_s < worthwhile_gain * own->gb_per_s ? "will not" : "can");
}

/* Only where arithmetic would set the time in f32, with its four times as many bytes. */
static bool gains_nothing_from_int8(const struct im_stage *stage, const struct norm *norm) {
    enum im_dtype type = im_dtype_from_name(stage->precision);
    const struct im_peak_rate *f32 =
        stage->limit.bound ? im_peak_compute(&norm->limits->own, "f32") : NULL;

    if (!f32 || (type != IM_DTYPE_INT8 && type != IM_DTYPE_UINT8) || stage->macs <= 0)
        return false;
    double f32_ms = (double)stage->macs / f32->gmacs_per_s / 1e6;

    return f32_ms > sizeof(float) * stage->limit.memory_ms &&
           stage->time_ms > f32_ms / tuned_efficiency;
}

static char *describe_int8(const struct im_stage *worst, const struct norm *norm) {
    double f32 = im_peak_compute(&norm->limits->own, "f32")->gmacs_per_s;
    double int8 = im_peak_compute(&norm->limits->own, worst->precision)->gmacs_per_s;

    return g_strdup_printf(
        "in int8 that is no faster than f32 can be: '%s' runs at %s GMAC/s, and the "
        "limits are %s in f32 and %s in int8",
        im_stage_label(worst), im_format_rate((double)worst->macs / worst->time_ms / 1e6).text,
        im_format_rate(f32).text, im_format_rate(int8).text);
}

static bool is_overhead(const struct im_stage *stage, const struct norm *norm) {
    (void)norm;
    return stage->limit.bound == IM_BOUND_OVERHEAD;
}

static char *describe_overhead(const struct im_stage *worst, const struct norm *norm) {
    (void)worst, (void)norm;
    return g_strdup("on calls that have next to no work to do");
}

static const struct rule rules[] = {
    {
        .code = "reference_kernel",
        .least_share = 0.05,
        .applies = is_reference,
        .describe = describe_reference,
        .next_step =
            "Try another --precision or a newer runtime, or replace the operator in the model.",
    },
    {
        .code = "precision_fallback",
        .least_share = 0.05,
        .applies = is_wider,
        .describe = describe_wider,
        .next_step = "Check that these layers were quantized or converted with the rest, and that "
                     "the device has kernels for their types and shapes.",
    },
    {
        .code = "device_fallback",
        .least_share = 0.05,
        .applies = fell_back,
        .describe = describe_fallback,
        .next_step = "Rewrite these layers with operators, types and fixed shapes that it "
                     "supports, or compare with another --runtime.",
    },
    {
        .code = "conversions",
        .least_share = 0.10,
        .applies = converts,
        .describe = describe_conversions,
        .next_step = "See between which layers they stand with --by stage. Channel counts that are "
                     "multiples of 16, one precision throughout and inputs in the runtime's own "
                     "type avoid most.",
    },
    {
        .code = "far_from_limit",
        .least_share = 0.10,
        .applies = is_far_from_limit,
        .describe = describe_far,
        .next_step = "See what each can win with --sort headroom. Try another --runtime or fewer "
                     "--threads, or give these layers operators and sizes that have tuned kernels.",
    },
    {
        .code = "memory_bound",
        .least_share = 0.50,
        .applies = waits_for_memory,
        .describe = describe_memory,
        .next_step = "Move fewer bytes: use narrower types, fuse neighbouring layers, or use each "
                     "weight for a larger --batch.",
        .generating_step = "Move fewer bytes: use narrower weights, or a narrower cache.",
    },
    {
        .code = "int8_no_faster",
        .least_share = 0.25,
        .applies = gains_nothing_from_int8,
        .describe = describe_int8,
        .next_step = "Set it against the f32 model with 'infermeter compare', and try another "
                     "--runtime or static quantization.",
    },
    {
        .code = "overhead_bound",
        .least_share = 0.50,
        .applies = is_overhead,
        .describe = describe_overhead,
        .next_step = "Fuse or remove small layers, fix the shapes so that they can be folded, or "
                     "give each call more work with --batch.",
        .generating_step = "Export the model with its attention and norms fused, or try another "
                           "--runtime.",
    },
};

/* Follows weights back through what unpacks them. TFLite also "dequantizes" f16 weights. */
static bool is_quantized(const struct im_tensor *tensor) {
    enum { MOST_UNPACKING_LAYERS = 8, MOST_QUANTIZED_BITS = 16 };

    for (int i = 0; tensor && i < MOST_UNPACKING_LAYERS; i++) {
        const struct im_layer *producer = tensor->producer;

        if ((im_dtype_is_integer(tensor->type) &&
             im_dtype_bits(tensor->type) <= MOST_QUANTIZED_BITS) ||
            (producer && strcmp(producer->op, "FakeQuantize") == 0))
            return true;
        tensor = producer && tensor->constant ? im_layer_input(producer, 0) : NULL;
    }
    return false;
}

static struct norm find_norm(const struct im_stages *stages) {
    struct norm norm = {.accelerator = stages->accelerator};

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        /* A language model's weights alone are narrow. Its products are meant to be wider. */
        enum im_dtype precision =
            stages->phase == IM_PHASE_BOTH ? product_precision(stage) : IM_DTYPE_UNKNOWN;

        if (im_dtype_bits(precision) &&
            (!norm.precision || im_dtype_bits(precision) < im_dtype_bits(norm.precision)))
            norm.precision = precision;
        if (precision && stage->main_layer)
            norm.quantized |= is_quantized(im_layer_input(stage->main_layer, 1));
        if (stage->device && !on_plain_cpu(stage))
            norm.accelerator = stage->device;
    }
    return norm;
}

static int slowest_first(const void *first, const void *second) {
    double a = (*(struct im_stage *const *)first)->time_ms,
           b = (*(struct im_stage *const *)second)->time_ms;

    return (a < b) - (a > b);
}

static struct im_finding describe(const struct rule *rule, GPtrArray *found, double share,
                                  const struct norm *norm, struct im_arena *arena) {
    struct im_finding finding = {.code = rule->code,
                                 .next_step = norm->generates && rule->generating_step
                                                  ? rule->generating_step
                                                  : rule->next_step,
                                 .share = share};

    g_ptr_array_sort(found, slowest_first);
    for (size_t i = 0; i < MIN(found->len, MOST_NAMES); i++)
        im_strings_add(&finding.layers, arena, im_stage_label(found->pdata[i]));
    g_autofree char *others = g_strdup_printf(" and %u more spend", found->len - 1);
    g_autofree char *what = rule->describe(found->pdata[0], norm);

    finding.message =
        im_arena_printf(arena, "'%s'%s %.0f%% of the time %s.", im_stage_label(found->pdata[0]),
                        found->len > 1 ? others : " spends", share * 100, what);
    return finding;
}

void im_profile_findings(const struct im_stages *stages, const struct im_limits *limits,
                         double total_ms, struct im_result *result) {
    struct norm norm = find_norm(stages);
    double fastest_ms = fmin(result->figures.min_ms, im_profile_latency_ms(result));

    norm.limits = limits;
    norm.generates = stages->phase != IM_PHASE_BOTH;
    result->profile->findings.items = NULL;
    result->profile->findings.count = 0;
    if (stages->times_only_launch || total_ms < least_coverage * fastest_ms)
        return;
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        g_autoptr(GPtrArray) found = g_ptr_array_new();
        double time_ms = 0;

        for (size_t i = 0; i < stages->count; i++) {
            if (stages->items[i]->time_ms > 0 && rule->applies(stages->items[i], &norm)) {
                g_ptr_array_add(found, stages->items[i]);
                time_ms += stages->items[i]->time_ms;
            }
        }
        if (found->len && time_ms >= rule->least_share * total_ms)
            *IM_LIST_ADD(&result->profile->findings, result->arena) =
                describe(rule, found, time_ms / total_ms, &norm, result->arena);
    }
}
