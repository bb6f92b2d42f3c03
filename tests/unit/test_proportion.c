#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "stats/proportion.h"

enum { TRIALS = 2000 };

static void test_the_exact_test_is_a_sum_of_binomial_terms(void **state) {
    (void)state;
    for (int moved = 0; moved < 200; moved += 7) {
        double term = pow(0.5, moved), tail = 0;

        for (int lost = 0; lost <= moved / 2; lost++) {
            tail += term;
            term *= (double)(moved - lost) / (lost + 1);
            assert_true(fabs(im_stats_mcnemar(lost, moved - lost) / fmin(2 * tail, 1) - 1) < 1e-9);
            assert_true(im_stats_mcnemar(lost, moved - lost) ==
                        im_stats_mcnemar(moved - lost, lost));
        }
    }
}

static void test_intervals_hold_the_truth_as_often_as_they_say(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int shares_held = 0, changes_held = 0, false_alarms = 0;

    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        int count = g_rand_int_range(random, 20, 400), lost = 0, gained = 0, also_lost = 0;
        double losing = g_rand_double_range(random, 0, 0.3), gaining = losing / 3;

        for (int i = 0; i < count; i++) {
            double draw = g_rand_double(random);

            lost += draw < losing;
            also_lost += draw >= losing && draw < 2 * losing;
            gained += draw > 1 - gaining;
        }
        struct im_interval share = im_stats_wilson(lost, count, 0.05);
        struct im_interval change = im_stats_paired_change(lost, gained, count, 0.05);

        assert_true(0 <= share.low && share.low <= share.estimate && share.estimate <= share.high);
        shares_held += share.low <= losing && losing <= share.high;
        changes_held += change.low <= gaining - losing && gaining - losing <= change.high;
        false_alarms += im_stats_mcnemar(lost, also_lost) < 0.05;
    }
    assert_in_range(shares_held, TRIALS * 93 / 100, TRIALS * 98 / 100);
    assert_in_range(changes_held, TRIALS * 93 / 100, TRIALS * 98 / 100);
    assert_in_range(false_alarms, 1, TRIALS * 5 / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_exact_test_is_a_sum_of_binomial_terms),
        cmocka_unit_test(test_intervals_hold_the_truth_as_often_as_they_say),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
