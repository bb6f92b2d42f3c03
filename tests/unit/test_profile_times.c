/* Made-up samples, whose true times are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/times.h"

enum { STAGES = 3, INFERENCES = 200, SEEDS = 50 };

struct fixture {
    struct im_stages stages;
    struct im_stage items[STAGES], *pointers[STAGES];
    double samples_ms[STAGES][INFERENCES], latencies_ms[INFERENCES];
    uint64_t input_groups[INFERENCES], paths[INFERENCES];
};

static void fill(struct fixture *f, const double *times_ms) {
    *f = (struct fixture){0};
    f->stages = (struct im_stages){
        .items = f->pointers, .count = STAGES, .inferences = INFERENCES, .paths = f->paths};
    for (size_t i = 0; i < STAGES; i++) {
        f->items[i] = (struct im_stage){.samples_ms = f->samples_ms[i], .calls = 1};
        f->pointers[i] = &f->items[i];
        for (size_t j = 0; j < INFERENCES; j++)
            f->samples_ms[i][j] = times_ms[i];
    }
}

static struct im_steady_pass remove_pauses(struct fixture *f, double between_ms) {
    for (size_t j = 0; j < INFERENCES; j++) {
        f->latencies_ms[j] = between_ms;
        for (size_t i = 0; i < STAGES; i++)
            f->latencies_ms[j] += f->samples_ms[i][j];
    }
    return im_stages_remove_pauses(&f->stages,
                                   &(struct im_inferences){f->latencies_ms, f->input_groups});
}

static void assert_near(double value, double expected, double share) {
    if (!(fabs(value - expected) <= share * expected + 1e-9))
        fail_msg("%g is not near %g", value, expected);
}

static void pauses_in_half_the_samples_change_no_time(void **state G_GNUC_UNUSED) {
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        double times_ms[STAGES], sum_ms = 0;
        struct fixture f;

        for (size_t i = 0; i < STAGES; i++)
            sum_ms += times_ms[i] = g_rand_double_range(random, 0.05, 3);
        fill(&f, times_ms);
        for (size_t i = 0; i < STAGES; i++) {
            for (size_t j = 0; j < INFERENCES; j++) {
                f.samples_ms[i][j] *= g_rand_double_range(random, 0.95, 1.05);
                f.samples_ms[i][j] += g_rand_boolean(random) * g_rand_double_range(random, 2, 20);
            }
        }
        struct im_steady_pass pass = remove_pauses(&f, 0.1);

        for (size_t i = 0; i < STAGES; i++)
            assert_near(f.items[i].time_ms, times_ms[i], 0.02);
        assert_near(pass.latency_ms, sum_ms + 0.1, 0.02);
        assert_int_equal(pass.stalled + f.stages.inferences, INFERENCES);
        assert_false(pass.noisy || pass.work_varies);
    }
}

static void a_time_under_the_clocks_step_is_resolved(void **state G_GNUC_UNUSED) {
    const double times_ms[] = {0, 0, 0.001, 0, 0, 0, 3, 0, 0.001, 0, 0};

    assert_near(im_steady_time(times_ms, NULL, G_N_ELEMENTS(times_ms), 0.002).mean_ms, 0.0002, 0);
}

static void rare_slow_work_keeps_its_weight(void **state G_GNUC_UNUSED) {
    for (int by_path = 0; by_path < 2; by_path++) {
        struct fixture f;

        fill(&f, (double[]){1, 0, 1});
        for (size_t j = 0; j < INFERENCES; j += 10) {
            f.samples_ms[1][j] = 50;
            (by_path ? f.paths : f.input_groups)[j] = 7;
        }
        struct im_steady_pass pass = remove_pauses(&f, 0);

        assert_near(f.items[1].time_ms, 5, 0);
        assert_true(pass.work_varies && pass.stalled == 0);
    }
}

static void too_many_pauses_are_told(void **state G_GNUC_UNUSED) {
    struct fixture f;

    fill(&f, (double[]){5, 0.1, 0.1});
    for (size_t j = 0; j < INFERENCES; j++)
        f.samples_ms[0][j] += j % 10 < 7 ? 3 : 0;
    assert_true(remove_pauses(&f, 0).noisy);
}

static void each_event_loses_the_profilers_cost(void **state G_GNUC_UNUSED) {
    struct fixture f;

    /* 1, 2 and 30 us, and 4 us for each event. */
    fill(&f, (double[]){0.005, 0.006, 0.034});
    im_stages_remove_profiler_cost(&f.stages, remove_pauses(&f, 0.012).latency_ms, 0.033);
    assert_near(f.items[0].time_ms, 0.001, 0);
    assert_near(f.items[2].time_ms, 0.030, 0);
    assert_near(f.samples_ms[1][0], 0.002, 0);
}

static void a_slow_spell_is_not_taken_for_the_profilers_cost(void **state G_GNUC_UNUSED) {
    struct fixture f;

    fill(&f, (double[]){1, 2, 3});
    im_stages_remove_profiler_cost(&f.stages, remove_pauses(&f, 0.012).latency_ms, 4);
    assert_near(f.items[0].time_ms, 1, 0.01);
}

static void a_loop_keeps_only_what_its_body_leaves(void **state G_GNUC_UNUSED) {
    struct fixture f;

    fill(&f, (double[]){4, 0.06, 0.02});
    f.items[0].has_body = true;
    im_stages_remove_profiler_cost(&f.stages, remove_pauses(&f, 0.1).latency_ms, 0.09);
    assert_near(f.items[0].time_ms, 0.01, 0);
    assert_near(f.items[1].time_ms, 0.06, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_in_half_the_samples_change_no_time),
        cmocka_unit_test(a_time_under_the_clocks_step_is_resolved),
        cmocka_unit_test(rare_slow_work_keeps_its_weight),
        cmocka_unit_test(too_many_pauses_are_told),
        cmocka_unit_test(each_event_loses_the_profilers_cost),
        cmocka_unit_test(a_slow_spell_is_not_taken_for_the_profilers_cost),
        cmocka_unit_test(a_loop_keeps_only_what_its_body_leaves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
