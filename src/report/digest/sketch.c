#include "report/digest/sketch.h"

#include <math.h>

#include "result/generation.h"

/* The samples of all rounds as one sequence, read from front to back. */
struct cursor {
    const struct im_round *round;
    size_t offset;
};

static const struct im_round *rounds_of(const struct im_result *result) {
    return (const struct im_round *)(const void *)result->rounds->data;
}

static size_t loaded(const struct im_round *round) {
    return round->samples ? round->count : 0;
}

/* Steps over up to `*count` samples of one round, and says how many those were. Some must be left.
 */
static const struct im_sample *take(struct cursor *cursor, size_t *count) {
    while (cursor->offset == loaded(cursor->round))
        *cursor = (struct cursor){cursor->round + 1, 0};
    *count = MIN(*count, cursor->round->count - cursor->offset);
    cursor->offset += *count;
    return cursor->round->samples + cursor->offset - *count;
}

static size_t share(size_t total, size_t parts, size_t index) {
    return total * (index + 1) / parts - total * index / parts;
}

static double seconds_between(int64_t from_ns, int64_t to_ns) {
    return ((double)to_ns - (double)from_ns) / 1e9;
}

/* A few slow calls must not squeeze all others into one bin. */
static void choose_range(const struct im_figures *latency, struct im_sketch *sketch) {
    double body_ms = latency->p90_ms - latency->min_ms;

    sketch->low_ms = latency->min_ms >= 0 ? latency->min_ms : 0;
    sketch->high_ms = fmin(latency->max_ms, latency->min_ms + 3 * body_ms);
    if (!(sketch->high_ms > sketch->low_ms))
        sketch->high_ms = sketch->low_ms * 1.01 + 1e-6;
}

static void fill_slice(struct im_sketch *sketch, struct cursor *cursor, size_t count,
                       int64_t epoch_ns, struct im_slice *slice) {
    /* The last factor keeps the slowest sample inside the last bin. */
    const double bins_per_ns = IM_SKETCH_BINS / (sketch->high_ms - sketch->low_ms) / 1e6 * 0.999999;
    const double low_ns = sketch->low_ms * 1e6;
    int64_t least_ns = INT64_MAX, most_ns = 0;
    double sum_ns = 0;

    for (size_t left = count, taken; left > 0; left -= taken) {
        taken = left;
        const struct im_sample *samples = take(cursor, &taken);

        if (left == count)
            slice->at_s = seconds_between(epoch_ns, samples[0].start_ns);
        for (size_t i = 0; i < taken; i++) {
            int64_t duration_ns = samples[i].duration_ns;
            double bin = ((double)duration_ns - low_ns) * bins_per_ns;

            least_ns = MIN(least_ns, duration_ns);
            most_ns = MAX(most_ns, duration_ns);
            sum_ns += (double)duration_ns;
            if (bin < IM_SKETCH_BINS)
                sketch->bins[bin > 0 ? (int)bin : 0]++;
            else
                sketch->beyond++;
        }
    }
    slice->min_ms = (double)least_ns / 1e6;
    slice->max_ms = (double)most_ns / 1e6;
    slice->mean_ms = sum_ns / (double)count / 1e6;
}

static void add_reading(struct im_sketch *sketch, const json_t *sensors, double at_s) {
    const json_t *clocks = json_object_get(sensors, "clocks_mhz");
    struct im_sketch_reading *reading = &sketch->readings[sketch->reading_count];

    if (!sensors)
        return;
    sketch->reading_count++;
    reading->at_s = at_s;
    reading->temperature_c = im_json_get_number(sensors, "temperature_c");
    for (size_t i = 0; i < IM_SKETCH_CLUSTERS; i++) {
        const json_t *clock = json_array_get(clocks, i);

        reading->clocks_mhz[i] = json_is_number(clock) ? json_number_value(clock) : NAN;
    }
}

static void fill_readings(const struct im_result *result, int64_t epoch_ns,
                          struct im_sketch *sketch) {
    size_t rounds = result->rounds->len, shown = MIN(rounds, IM_SKETCH_READINGS / 2);

    for (size_t i = 0; i < shown; i++) {
        const struct im_round *round = rounds_of(result) + (i ? i * (rounds - 1) / (shown - 1) : 0);

        if (loaded(round) == 0)
            continue;
        double start_s = seconds_between(epoch_ns, round->samples[0].start_ns);

        add_reading(sketch, round->before, start_s);
        add_reading(sketch, round->after, start_s + (double)MAX(round->wall_ns, 0) / 1e9);
    }
}

/* The first token's time is the prompt's, so it is left out. */
static void fill_tokens(const struct im_result *result, struct im_sketch *sketch,
                        struct im_arena *arena) {
    size_t later = MAX(rounds_of(result)->tokens_each, 1) - 1;
    double before = (double)result->generation.depth + (double)result->generation.prompt_tokens;

    if (later == 0)
        return;
    sketch->token_count = MIN(later, IM_SKETCH_TOKENS);
    sketch->tokens = im_arena_array(arena, sketch->token_count, sizeof *sketch->tokens);
    for (size_t i = 0, first = 1; i < sketch->token_count; i++) {
        size_t end = first + share(later, sketch->token_count, i);

        sketch->tokens[i] = (struct im_token_time){
            before + (double)(first + end - 1) / 2,
            im_rounds_token_ms(rounds_of(result), result->rounds->len, first, end)};
        first = end;
    }
}

struct im_sketch *im_sketch_of(const struct im_result *result, struct im_arena *arena) {
    struct cursor cursor = {rounds_of(result), 0}, start = cursor;
    size_t samples = 0, one = 1;

    for (size_t i = 0; i < result->rounds->len; i++)
        samples += loaded(rounds_of(result) + i);
    if (samples == 0)
        return NULL;
    struct im_sketch *sketch = im_arena_alloc(arena, sizeof *sketch);
    int64_t epoch_ns = take(&start, &one)->start_ns;

    sketch->samples = samples;
    sketch->slice_count = MIN(samples, IM_SKETCH_SLICES);
    choose_range(&result->figures, sketch);
    for (size_t i = 0; i < sketch->slice_count; i++)
        fill_slice(sketch, &cursor, share(samples, sketch->slice_count, i), epoch_ns,
                   &sketch->slices[i]);
    fill_readings(result, epoch_ns, sketch);
    fill_tokens(result, sketch, arena);
    return sketch;
}
