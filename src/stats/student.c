#include "stats/student.h"

#include <math.h>

/* lgamma() writes a global, so threads cannot share it. Stirling's series, from 12 up. */
static double log_gamma(double x) {
    double shift = 0;

    while (x < 12)
        shift -= log(x++);
    double r = 1 / (x * x);
    double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188))));

    return shift + (x - 0.5) * log(x) - x + 0.5 * log(2 * M_PI) + series / x;
}

/* The regularized incomplete beta function I(x; a, b), with y = 1 - x given exactly. Its continued
 * fraction (DLMF 8.17.22), by Lentz's method. */
static double incomplete_beta(double x, double y, double a, double b) {
    if (x > (a + 1) / (a + b + 2))
        return 1 - incomplete_beta(y, x, b, a);
    double fraction = 1, c = 1, d = 0;

    for (int i = 1; i < 2000; i++) {
        double m = floor(i / 2.0);
        double term = i % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                            : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));

        d = 1 / (1 + term * d);
        c = 1 + term / c;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-15)
            break;
    }
    return exp(a * log(x) + b * log(y) + log_gamma(a + b) - log_gamma(a) - log_gamma(b)) /
           (a * fraction);
}

double im_stats_beta_cdf(double x, double a, double b) {
    return incomplete_beta(x, 1 - x, a, b);
}

/* The chance of a value above |t|. */
static double tail(double t, double degrees) {
    double square = t * t;

    if (isinf(square))
        return 0;
    return incomplete_beta(degrees / (degrees + square), square / (degrees + square), degrees / 2,
                           0.5) /
           2;
}

double im_stats_t_cdf(double t, double degrees) {
    if (isnan(t) || !(degrees > 0))
        return NAN;
    return t > 0 ? 1 - tail(t, degrees) : tail(t, degrees);
}

static double log_density(double t, double degrees) {
    return log_gamma((degrees + 1) / 2) - log_gamma(degrees / 2) - log(degrees * M_PI) / 2 -
           (degrees + 1) / 2 * log1p(t * t / degrees);
}

/* Newton's method on the logarithms of t and of its tail, which are close to a straight line. A
 * step that would leave what is known to hold the root halves that instead. */
double im_stats_t_quantile(double probability, double degrees) {
    double wanted = fmin(probability, 1 - probability), low = 0, high = INFINITY, t = 2;

    if (!(probability >= 0 && probability <= 1 && degrees > 0))
        return NAN;
    if (wanted == 0 || wanted == 0.5)
        return wanted == 0 ? copysign(INFINITY, probability - 0.5) : 0;
    for (int i = 0; i < 200; i++) {
        double chance = tail(t, degrees);
        double step = log(chance / wanted) * chance / (t * exp(log_density(t, degrees)));
        double next = t * exp(step);

        if (fabs(step) < 1e-8)
            return copysign(next, probability - 0.5);
        *(chance > wanted ? &low : &high) = t;
        t = next > low && next < high ? next : isinf(high) ? 2 * t : (low + high) / 2;
    }
    return copysign(t, probability - 0.5);
}
