#include "result/peak.h"

#include <math.h>

#include "protocol/dtype.h"

/* clang-format off */
#define IM_MAPPED struct im_peak_rate
#define WHO {IM_FIELD(COUNT, threads)}, {IM_FIELD(TEXT, cpus)}, {IM_FIELD(TEXT, instructions)}

static const struct im_mapping compute = {IM_MAPPING(
    {IM_FIELD(TEXT, type)},
    WHO,
    {IM_FIELD(NUMBER, gmacs_per_s)},
    {IM_FIELD(FLAG, lower_bound)})};

static const struct im_mapping bandwidth = {IM_MAPPING(
    {IM_FIELD(TEXT, level)},
    WHO,
    {IM_FIELD(NUMBER, gb_per_s)},
    {IM_FIELD(FLAG, lower_bound)},
    {IM_FIELD(COUNT, capacity_bytes)},
    {IM_FIELD(COUNT, buffer_bytes)})};

static const struct im_mapping kernel = {IM_MAPPING(
    {IM_FIELD(TEXT, type)},
    WHO,
    {IM_FIELD(TEXT, status)},
    {IM_FIELD(NUMBER, gmacs_per_s)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_peak
const struct im_mapping im_peak_mapping = {IM_MAPPING(
    {IM_FIELD(LIST, compute), .inner = &compute},
    {IM_FIELD(LIST, bandwidth), .inner = &bandwidth},
    {IM_FIELD(LIST, kernels), .inner = &kernel, .optional = true},
    {IM_FIELD(FLAG, disturbed)},
    {IM_FIELD(LIST, notes), .inner = &im_texts_mapping},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping})};
/* clang-format on */

void im_peak_note(struct im_peak *peak, struct im_arena *arena, const char *sentence) {
    if (!peak->notes.count || !g_strv_contains(peak->notes.items, sentence))
        im_strings_add(&peak->notes, arena, sentence);
}

static void append_rates(struct im_peak_rates *rates, const struct im_peak_rates *more,
                         struct im_arena *arena) {
    for (size_t i = 0; i < more->count; i++)
        *IM_LIST_ADD(rates, arena) = more->items[i];
}

void im_peak_append(struct im_peak *peak, const struct im_peak *more, struct im_arena *arena) {
    append_rates(&peak->compute, &more->compute, arena);
    append_rates(&peak->bandwidth, &more->bandwidth, arena);
    append_rates(&peak->kernels, &more->kernels, arena);
    peak->disturbed |= more->disturbed;
    for (size_t i = 0; i < more->notes.count; i++)
        im_peak_note(peak, arena, more->notes.items[i]);
    for (size_t i = 0; i < more->warnings.count; i++) {
        const struct im_warning *warning = &more->warnings.items[i];

        if (warning->code && warning->message)
            im_warnings_add(&peak->warnings, arena, warning->code, "%s", warning->message);
    }
}

/* A saved file may hold any number. */
static bool is_limit(const struct im_peak_rate *rate, double per_ns) {
    return per_ns > 1e-6 && per_ns < 1e12 && !rate->lower_bound;
}

const struct im_peak_rate *im_peak_level(const struct im_peak *peak, const char *level) {
    for (size_t i = 0; i < peak->bandwidth.count; i++) {
        const struct im_peak_rate *rate = &peak->bandwidth.items[i];

        if (g_strcmp0(rate->level, level) == 0 && is_limit(rate, rate->gb_per_s))
            return rate;
    }
    return NULL;
}

const struct im_peak_rate *im_peak_memory(const struct im_peak *peak) {
    return im_peak_level(peak, "memory");
}

static enum im_dtype type_of(const char *name) {
    enum im_dtype type = im_dtype_from_name(name);

    return type == IM_DTYPE_UINT8 ? IM_DTYPE_INT8 : type;
}

const struct im_peak_rate *im_peak_compute(const struct im_peak *peak, const char *precision) {
    for (size_t i = 0; type_of(precision) && i < peak->compute.count; i++) {
        const struct im_peak_rate *rate = &peak->compute.items[i];

        if (type_of(rate->type) == type_of(precision) && is_limit(rate, rate->gmacs_per_s))
            return rate;
    }
    return NULL;
}

/* Caches hold all of a set that fits. Of a larger one they keep less than they have room for, as
 * each line that is read pushes another out. */
static double missed_share(double held_bytes, double working_bytes) {
    enum { TIMES_TO_MISS_ALL = 4 };

    if (held_bytes == 0 || working_bytes >= TIMES_TO_MISS_ALL * held_bytes)
        return 1;
    if (working_bytes <= held_bytes)
        return 0;
    return 1 - (TIMES_TO_MISS_ALL * held_bytes / working_bytes - 1) / (TIMES_TO_MISS_ALL - 1);
}

double im_peak_read_ms(const struct im_peak *peak, const struct im_peak_read *reads, size_t count,
                       const struct im_peak_rate **level) {
    double longest_ms = NAN, held_bytes = 0;

    *level = NULL;
    for (size_t i = 0; im_peak_memory(peak) && i < peak->bandwidth.count; i++) {
        const struct im_peak_rate *rate = &peak->bandwidth.items[i];
        double bytes = 0;

        for (size_t j = 0; j < count; j++)
            bytes += reads[j].bytes * missed_share(held_bytes, reads[j].working_bytes);
        double time_ms = bytes / rate->gb_per_s / 1e6;

        if (is_limit(rate, rate->gb_per_s) && (!*level || time_ms > longest_ms)) {
            longest_ms = time_ms;
            *level = rate;
        }
        held_bytes += (double)MAX(rate->capacity_bytes, 0);
    }
    return longest_ms;
}
