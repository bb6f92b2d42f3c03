/* The race's rules on simulated machines: sets with offsets of their own, and unlucky processes. */
#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "stats/levels.h"
#include "tune/cores.h"
#include "tune/standing.h"

enum { CANDIDATES = 24, IN_SET = 8, TRIALS = 60 };

static const struct im_criteria criteria = IM_CRITERIA_DEFAULT;

static double normal(GRand *random) {
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

struct race {
    GRand *random;
    double truth[CANDIDATES], deviation;
    struct im_score scores[CANDIDATES];
    GArray *seen;
    size_t leader, sets;
};

static void run_process(struct race *race, size_t item, double offset) {
    double luck = g_rand_double(race->random) < 0.03 ? 0.15 : 0;
    struct im_observation seen = {item, race->sets,
                                  race->truth[item] + offset + luck +
                                      race->deviation * normal(race->random)};

    g_array_append_val(race->seen, seen);
    race->scores[item].calm_processes = ++race->scores[item].processes;
}

/* Those with the fewest processes go first. False once none is open. */
static bool run_set(struct race *race) {
    double offset = 0.2 * normal(race->random);
    struct im_mean levels[CANDIDATES];
    size_t members[IN_SET] = {race->leader}, count = 1;

    for (size_t processes = 0; processes < IM_MOST_RACED_PROCESSES; processes++) {
        for (size_t i = 0; i < CANDIDATES && count < IN_SET; i++) {
            const struct im_score *own = &race->scores[i];

            if (i != race->leader && own->processes == processes &&
                (!processes || im_score_is_open(own, &race->scores[race->leader], &criteria)))
                members[count++] = i;
        }
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        run_process(race, members[i], offset);
    race->sets++;
    im_stats_levels((const void *)race->seen->data, race->seen->len, IM_PROCESS_DEVIATION, levels,
                    CANDIDATES);
    for (size_t i = 0; i < CANDIDATES; i++) {
        race->scores[i].level = levels[i];
        race->leader = levels[i].value < levels[race->leader].value ? i : race->leader;
    }
    return count > 1;
}

/* One is the best, and the others are from `nearest` behind it upward, in steps. Returns how often
 * it led in the end. */
static int count_wins(double nearest, double step, double deviation, double *processes) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int wins = 0;

    *processes = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(struct im_observation));
        struct race race = {random, .deviation = deviation, .seen = seen};
        size_t best = trial % CANDIDATES;

        for (size_t i = 1; i < CANDIDATES; i++)
            race.truth[(best + 7 * i) % CANDIDATES] = log1p(nearest + step * (double)(i - 1));
        while (run_set(&race))
            continue;
        wins += race.leader == best;
        *processes += (double)seen->len / TRIALS;
    }
    return wins;
}

static void test_a_best_that_is_three_percent_ahead_is_found(void **state) {
    double processes;

    (void)state;
    assert_true(count_wins(0.03, 0.03, 0.015, &processes) >= 0.95 * TRIALS);
    assert_true(processes < 3 * CANDIDATES);
}

static void test_those_far_behind_get_one_process(void **state) {
    double processes;

    (void)state;
    assert_int_equal(count_wins(0.6, 0.1, 0.01, &processes), TRIALS);
    assert_true(processes < 1.5 * CANDIDATES);
}

static void test_levels_are_exact_without_noise_whatever_the_offsets(void **state) {
    const struct im_observation seen[] = {{0, 0, 1}, {1, 0, 3},  {1, 1, 13},
                                          {2, 1, 9}, {2, 2, -6}, {3, 2, 0}};
    struct im_mean levels[5];

    (void)state;
    im_stats_levels(seen, G_N_ELEMENTS(seen), 0.02, levels, G_N_ELEMENTS(levels));
    assert_true(fabs(levels[1].value - levels[0].value - 2) < 1e-9);
    assert_true(fabs(levels[2].value - levels[0].value + 2) < 1e-9);
    assert_true(fabs(levels[3].value - levels[0].value - 4) < 1e-9);
    assert_true(isnan(levels[4].value));
}

static void test_a_process_that_was_disturbed_throughout_puts_nobody_out(void **state) {
    struct im_score leader = {{0, 0.01, 10}, 3, 3}, own = {{1, 0.02, 10}, 1, 0};

    (void)state;
    assert_false(im_score_is_behind(&own, &leader, &criteria));
    own.calm_processes = 1;
    assert_true(im_score_is_behind(&own, &leader, &criteria));
}

static void test_counts_of_threads(void **state) {
    static const int64_t expected[][8] = {
        {1}, {2, 1}, {3, 2, 1}, {6, 4, 3, 2, 1}, {12, 8, 6, 4, 2, 1}};

    (void)state;
    for (size_t row = 0; row < G_N_ELEMENTS(expected); row++) {
        for (const int64_t *count = expected[row]; *count; count++)
            assert_int_equal(im_cores_next_count(*expected[row], *count), count[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_best_that_is_three_percent_ahead_is_found),
        cmocka_unit_test(test_those_far_behind_get_one_process),
        cmocka_unit_test(test_levels_are_exact_without_noise_whatever_the_offsets),
        cmocka_unit_test(test_a_process_that_was_disturbed_throughout_puts_nobody_out),
        cmocka_unit_test(test_counts_of_threads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
