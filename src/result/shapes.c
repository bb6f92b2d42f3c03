/* The samples of a result whose input shapes vary. */
#include <math.h>

#include "result/result.h"

GArray *im_rounds_of_shape(const struct im_round *rounds, size_t count, size_t shape) {
    GArray *chosen = im_rounds_new();

    for (const struct im_round *round = rounds; round < rounds + count; round++) {
        struct im_round part = {.wall_ns = IM_UNKNOWN, .cpu_ns = IM_UNKNOWN};
        size_t room = 0;

        for (size_t i = 0; round->shapes && i < round->count; i++)
            room += round->shapes[i] == shape;
        part.samples = g_new(struct im_sample, room);
        part.other_work = g_new0(struct im_other_work, room);
        for (size_t i = 0; part.count < room; i++) {
            if (round->shapes[i] != shape)
                continue;
            if (round->other_work)
                part.other_work[part.count] = round->other_work[i];
            part.samples[part.count++] = round->samples[i];
        }
        g_array_append_val(chosen, part);
    }
    return chosen;
}

GArray *im_result_level_rounds(const struct im_result *result) {
    GArray *level = im_rounds_new();

    for (guint r = 0; r < result->rounds->len; r++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, r);
        struct im_round copy = {.process = round->process};

        im_round_extend(&copy, round);
        for (size_t i = 0; copy.shapes && i < copy.count; i++) {
            double scale =
                result->figures.median_ms / result->shapes.items[copy.shapes[i]].figures.median_ms;

            if (isfinite(scale))
                copy.samples[i].duration_ns = llround((double)copy.samples[i].duration_ns * scale);
        }
        g_array_append_val(level, copy);
    }
    return level;
}

double im_result_traffic_mean(const struct im_result *result, const struct im_metric *metric) {
    double sum = 0, sets = 0;

    for (size_t i = 0; i < result->shapes.count; i++) {
        const struct im_shape_figures *shape = &result->shapes.items[i];

        sum += (double)shape->sets * im_figure_get(&shape->figures, metric);
        sets += (double)shape->sets;
    }
    return sum / sets;
}
