#include "result/generation.h"

#include <math.h>

#include "stats/summary.h"

const char *const im_phase_names[] = {NULL, "prefill", "decode"};

bool im_result_generates(const struct im_result *result) {
    return result->generation.new_tokens >= 0 || !isnan(result->figures.prefill_tokens_per_s) ||
           !isnan(result->figures.decode_tokens_per_s);
}

double im_result_phase_ms(const struct im_result *result, enum im_phase phase) {
    const struct im_figures *figures = &result->figures;

    return phase == IM_PHASE_PREFILL  ? figures->ttft_ms
           : phase == IM_PHASE_DECODE ? 1e3 / figures->decode_tokens_per_s
                                      : figures->median_ms;
}

double im_profile_latency_ms(const struct im_result *result) {
    return im_result_phase_ms(result, im_phase_named(result->profile->phase));
}

enum im_phase im_phase_named(const char *name) {
    enum im_phase phase = IM_PHASE_DECODE;

    while (phase != IM_PHASE_BOTH && g_strcmp0(name, im_phase_names[phase]) != 0)
        phase--;
    return phase;
}

static struct im_sample phase_of(const struct im_round *round, size_t index, enum im_phase phase) {
    struct im_sample request = round->samples[index];
    int64_t first_ns = round->token_ns[index * round->tokens_each];

    if (phase == IM_PHASE_PREFILL)
        return (struct im_sample){request.start_ns, first_ns};
    return (struct im_sample){request.start_ns + first_ns,
                              (request.duration_ns - first_ns) / (int64_t)(round->tokens_each - 1)};
}

GArray *im_rounds_of_phase(const struct im_round *rounds, size_t count, enum im_phase phase) {
    GArray *parts = im_rounds_new();

    for (const struct im_round *round = rounds; round < rounds + count; round++) {
        if (!round->samples || !round->token_ns ||
            (phase == IM_PHASE_DECODE && round->tokens_each < 2))
            continue;
        struct im_round part = {.samples = g_new(struct im_sample, round->count),
                                .count = round->count,
                                .wall_ns = round->wall_ns,
                                .cpu_ns = IM_UNKNOWN,
                                .process = round->process};

        if (round->other_work)
            part.other_work =
                g_memdup2(round->other_work, round->count * sizeof *round->other_work);
        for (size_t i = 0; i < round->count; i++)
            part.samples[i] = phase_of(round, i, phase);
        g_array_append_val(parts, part);
    }
    return parts;
}

/* Sorted. */
static GArray *tokens_ms(const struct im_round *rounds, size_t count, size_t first, size_t end) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));

    for (const struct im_round *round = rounds; round < rounds + count; round++) {
        for (size_t i = 0; round->token_ns && i < round->count; i++) {
            for (size_t token = first; token < MIN(end, round->tokens_each); token++) {
                double ms = (double)round->token_ns[i * round->tokens_each + token] / 1e6;

                g_array_append_val(values, ms);
            }
        }
    }
    im_stats_sort((void *)values->data, values->len);
    return values;
}

void im_rounds_summarize_tokens(const struct im_round *rounds, size_t count,
                                struct im_figures *figures) {
    g_autoptr(GArray) values = tokens_ms(rounds, count, 1, SIZE_MAX);
    const double *sorted = (const void *)values->data;

    figures->token_median_ms = im_stats_quantile(sorted, values->len, 0.5);
    figures->token_p90_ms = im_stats_quantile(sorted, values->len, 0.9);
    figures->token_p99_ms = im_stats_quantile(sorted, values->len, 0.99);
}

double im_rounds_token_ms(const struct im_round *rounds, size_t count, size_t first, size_t end) {
    g_autoptr(GArray) values = tokens_ms(rounds, count, first, end);

    return im_stats_quantile((const void *)values->data, values->len, 0.5);
}
