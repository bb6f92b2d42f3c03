#include "stats/levels.h"

#include <glib.h>
#include <math.h>

#include "stats/summary.h"

enum { PASSES = 8 };

/* How many degrees of freedom the prior is worth in the pooled variance, and that in an item's. */
static const double prior_degrees = 2, pooled_degrees = 4;
/* A residual counts in the pooled variance up to this many deviations. */
static const double widest_residual = 3;

struct fit {
    const struct im_observation *observations;
    size_t count, item_count, group_count;
    struct im_mean *levels;
    double *offsets; /* by observation */
    double *scratch, *ones;
};

static double middle(const struct fit *fit, size_t count) {
    return im_stats_middle_mean(fit->scratch, fit->ones, count);
}

/* An item that has no level yet takes it from its first group. */
static void fit_offsets(struct fit *fit) {
    const struct im_observation *all = fit->observations;

    fit->group_count = 0;
    for (size_t first = 0, end = 0; first < fit->count; first = end, fit->group_count++) {
        size_t known = 0;

        for (; end < fit->count && all[end].group == all[first].group; end++) {
            fit->scratch[known] = all[end].value - fit->levels[all[end].item].value;
            known += isnan(fit->scratch[known]) ? 0U : 1U;
        }
        double offset = known ? middle(fit, known) : 0;

        for (size_t i = first; i < end; i++) {
            fit->offsets[i] = offset;
            if (isnan(fit->levels[all[i].item].value))
                fit->levels[all[i].item].value = all[i].value - offset;
        }
    }
}

/* Leaves the item's values, less their offsets, in `scratch`. Returns how many there are. */
static size_t gather(const struct fit *fit, size_t item) {
    size_t count = 0;

    for (size_t i = 0; i < fit->count; i++) {
        if (fit->observations[i].item == item)
            fit->scratch[count++] = fit->observations[i].value - fit->offsets[i];
    }
    return count;
}

/* Returns how many items have one. */
static size_t fit_levels(const struct fit *fit) {
    size_t observed = 0;

    for (size_t item = 0; item < fit->item_count; item++) {
        size_t count = gather(fit, item);

        fit->levels[item].value = count ? middle(fit, count) : NAN;
        observed += count > 0;
    }
    return observed;
}

/* Wild residuals are cut to size, again and again as the variance settles. */
static double pooled_variance(const struct fit *fit, double degrees, double prior_deviation) {
    double variance = pow(prior_deviation, 2);

    for (int pass = 0; pass < PASSES; pass++) {
        double squares = prior_degrees * pow(prior_deviation, 2);

        for (size_t i = 0; i < fit->count; i++) {
            const struct im_observation *seen = &fit->observations[i];

            squares += fmin(pow(seen->value - fit->offsets[i] - fit->levels[seen->item].value, 2),
                            pow(widest_residual, 2) * variance);
        }
        variance = squares / (degrees + prior_degrees);
    }
    return variance;
}

/* An item that scatters more than the rest gets a wider error, but none a narrower one. */
static void find_errors(const struct fit *fit, size_t observed, double prior_deviation) {
    double degrees = fmax((double)fit->count + 1 - (double)(observed + fit->group_count), 0);
    double pooled = pooled_variance(fit, degrees, prior_deviation);

    for (size_t item = 0; item < fit->item_count; item++) {
        double count = (double)gather(fit, item), squares = pooled_degrees * pooled;

        for (size_t i = 0; i < (size_t)count; i++)
            squares += pow(fit->scratch[i] - fit->levels[item].value, 2);
        fit->levels[item].error =
            count > 0 ? sqrt(fmax(squares / (count - 1 + pooled_degrees), pooled) / count) : NAN;
        fit->levels[item].degrees = degrees + prior_degrees;
    }
}

void im_stats_levels(const struct im_observation *observations, size_t count,
                     double prior_deviation, struct im_mean *levels, size_t item_count) {
    g_autofree double *room = g_new0(double, 3 * count + 1);
    struct fit fit = {.observations = observations,
                      .count = count,
                      .item_count = item_count,
                      .levels = levels,
                      .offsets = room,
                      .scratch = room + count,
                      .ones = room + 2 * count};
    size_t observed = 0;

    for (size_t i = 0; i < count; i++)
        fit.ones[i] = 1;
    for (size_t item = 0; item < item_count; item++)
        levels[item].value = NAN;
    for (int pass = 0; pass < PASSES; pass++) {
        fit_offsets(&fit);
        observed = fit_levels(&fit);
    }
    find_errors(&fit, observed, prior_deviation);
}
