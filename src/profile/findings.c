#include "profile/findings.h"

#include <math.h>
#include <string.h>

#include "profile/kinds.h"
#include "result/generation.h"

enum { MOST_NAMES = 20 };

/* Rows that add up to less of even the fastest inference do not show where the time goes. */
static const double least_coverage = 0.25;

/* What the model as a whole runs in and on. */
struct norm {
    enum im_dtype precision; /* the narrowest of its convolutions and products */
    bool quantized;          /* the model has such layers with integer weights */
    const char *accelerator; /* NULL if all is on the CPU's plain kernels */
};

struct rule {
    const char *code;
    double least_share;
    bool (*applies)(const struct im_stage *stage, const struct norm *norm);
    /* Completes "<who> <share> of the time ..."; `worst` is the slowest stage concerned. */
    char *(*describe)(const struct im_stage *worst, const struct norm *norm);
    const char *next_step;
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

static bool fell_back(const struct im_stage *stage, const struct norm *norm) {
    return norm->accelerator && on_plain_cpu(stage) && !stage->conversion && !stage->has_body;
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
        enum im_dtype precision = product_precision(stage);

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
    struct im_finding finding = {.code = rule->code, .next_step = rule->next_step, .share = share};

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

void im_profile_findings(const struct im_stages *stages, double total_ms,
                         struct im_result *result) {
    struct norm norm = find_norm(stages);
    double fastest_ms = fmin(result->figures.min_ms, im_profile_latency_ms(result));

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
