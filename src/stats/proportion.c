#include "stats/proportion.h"

#include <math.h>

#include "stats/student.h"

/* How far a normal value lies from its mean with the chance `alpha`, by bisection. */
static double normal_radius(double alpha) {
    double low = 0, high = 40;

    while (high - low > 1e-12) {
        double middle = (low + high) / 2;

        *(erfc(middle / sqrt(2)) > alpha ? &low : &high) = middle;
    }
    return low;
}

struct im_interval im_stats_wilson(int64_t hits, int64_t count, double alpha) {
    double z = normal_radius(alpha), n = (double)count, share = (double)hits / n;
    double centre = ((double)hits + z * z / 2) / (n + z * z);
    double radius = z * sqrt(n * share * (1 - share) + z * z / 4) / (n + z * z);

    return (struct im_interval){share, hits == 0 ? 0 : centre - radius,
                                hits == count ? 1 : centre + radius};
}

struct im_interval im_stats_paired_change(int64_t lost, int64_t gained, int64_t count,
                                          double alpha) {
    /* Half an item is added to each of the four outcomes. */
    double n = (double)count + 2, moved = (double)(lost + gained) + 1;
    double net = (double)(gained - lost), change = net / (double)count;
    double radius = normal_radius(alpha) * sqrt(moved - net * net / n) / n;

    return (struct im_interval){change, fmin(fmax(net / n - radius, -1), change),
                                fmax(fmin(net / n + radius, 1), change)};
}

double im_stats_mcnemar(int64_t lost, int64_t gained) {
    double fewer = fmin((double)lost, (double)gained), more = fmax((double)lost, (double)gained);

    return more == fewer ? 1 : fmin(2 * im_stats_beta_cdf(0.5, more, fewer + 1), 1);
}
