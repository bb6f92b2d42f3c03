/* Properties of the KL divergence and of sampling, on seeded logits. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "stats/divergence.h"

enum { TRIALS = 300, MOST = 40, DRAWS = 2000 };

/* In eighths, so that a shift by a whole number is exact. */
static size_t draw_logits(GRand *random, float *logits, size_t count) {
    int spread = 1 << g_rand_int_range(random, 0, 14);

    for (size_t i = 0; i < count; i++)
        logits[i] = (float)g_rand_int_range(random, -spread, spread) / 8;
    return count;
}

static void a_known_pair(void **state) {
    const float half[] = {0, 0}, quarter[] = {0, logf(3)};

    (void)state;
    assert_float_equal(im_stats_kl_divergence(half, quarter, 2), 0.5 * log(4.0 / 3), 1e-6);
    assert_float_equal(im_stats_kl_divergence(quarter, half, 2), 0.25 * log(0.5) + 0.75 * log(1.5),
                       1e-6);
}

static void it_is_finite_and_ignores_a_shift(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    float a[MOST], b[MOST], shifted[MOST];

    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t count = draw_logits(random, a, (size_t)g_rand_int_range(random, 2, MOST));

        draw_logits(random, b, count);
        a[0] = trial % 3 ? a[0] : -INFINITY;
        b[1] = trial % 5 ? b[1] : -INFINITY;
        for (size_t i = 0; i < count; i++)
            shifted[i] = b[i] + 1000;
        double kl = im_stats_kl_divergence(a, b, count);

        assert_true(isfinite(kl) && kl >= 0);
        assert_true(fabs(im_stats_kl_divergence(a, shifted, count) - kl) < 1e-9);
        assert_true(im_stats_kl_divergence(b, shifted, count) < 1e-9);
        assert_true(im_stats_kl_divergence(a, a, count) == 0);
    }
}

static void samples_follow_the_probabilities(void **state) {
    const float logits[] = {0, -INFINITY, logf(3)};
    int picked[3] = {0};

    (void)state;
    for (int i = 0; i < DRAWS; i++)
        picked[im_stats_sample(logits, 3, (i + 0.5) / DRAWS)]++;
    assert_int_equal(picked[0], DRAWS / 4);
    assert_int_equal(picked[1], 0);
    assert_int_equal(im_stats_top((const float[]){1, 2, 2}, 3), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_known_pair),
        cmocka_unit_test(it_is_finite_and_ignores_a_shift),
        cmocka_unit_test(samples_follow_the_probabilities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
