#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "result/result.h"

enum { SAMPLES = 400, NS_PER_MS = 1000000, MS_OF_WORK = 4 };

/* Each sample works for 4 ms. Of every ten, the first `hit` also wait for `wait_ms`. */
struct machine {
    int hit;
    double wait_ms, stolen_share, asleep_ms;
    double hit_work_ms; /* the work of those that wait, if it is longer */
    int beside;         /* of every ten, the first so many run beside other work, 1 ms slower */
    bool own_threads;   /* they wait for each other, while nobody else runs */
    bool keep;
};

static struct im_result *measured_on(struct machine machine) {
    struct im_result *result = im_result_new();
    struct im_round round = {.samples = g_new(struct im_sample, SAMPLES),
                             .other_work = g_new(struct im_other_work, SAMPLES),
                             .count = SAMPLES,
                             .waiting = {.known = true, .cores_known = true}};

    for (size_t i = 0; i < SAMPLES; i++) {
        bool hit = (int)(i % 10) < machine.hit, beside = (int)(i % 10) < machine.beside;
        int64_t work_ns =
            llround(fmax(hit ? machine.hit_work_ms : 0, MS_OF_WORK + beside) * NS_PER_MS);
        int64_t wait_ns = hit ? llround(machine.wait_ms * NS_PER_MS) : 0;

        round.samples[i] = (struct im_sample){round.wall_ns, work_ns + wait_ns};
        round.other_work[i] =
            (struct im_other_work){(float)wait_ns / (float)(work_ns + wait_ns), beside};
        round.wall_ns += work_ns + wait_ns;
        round.cpu_ns += work_ns;
        round.waiting.wait_ns += wait_ns;
    }
    round.waiting.own_ns = round.cpu_ns;
    round.waiting.busy_ns = machine.own_threads ? round.cpu_ns : round.wall_ns;
    round.waiting.stolen_ns = llround(machine.stolen_share * (double)round.wall_ns);
    round.waiting.asleep_ns = llround(machine.asleep_ms * NS_PER_MS);
    if (machine.keep)
        result->requested = json_pack("{sb}", "keep_disturbed", true);
    im_result_add_round(result, &round);
    im_result_summarize(result);
    return result;
}

static void test_the_median_is_of_undisturbed_samples_but_mean_and_tail_are_of_all(void **state) {
    g_autoptr(im_result) result = measured_on((struct machine){.hit = 6, .wait_ms = 4});

    (void)state;
    assert_true(result->contended && !result->disturbed);
    assert_float_equal(result->figures.median_ms, 4, 1e-6);
    assert_float_equal(result->figures.median_of_all_ms, 8, 1e-6);
    assert_float_equal(result->figures.mean_ms, 6.4, 1e-6);
    assert_float_equal(result->figures.p99_ms, 8, 1e-6);
    assert_float_equal(result->figures.undisturbed_samples, 160, 0);
    assert_float_equal(result->figures.iterations, SAMPLES, 0);
    assert_float_equal(result->figures.cpu_wait_share, 2.4 / 6.4, 1e-6);
}

static void test_what_counts_as_disturbed(void **state) {
    static const struct {
        struct machine machine;
        bool disturbed;
        double median_ms;
    } cases[] = {
        {{0}, false, 4},
        {{.hit = 1, .wait_ms = 1}, false, 4},
        {{.hit = 10, .wait_ms = 2}, true, 6},
        {{.hit = 10, .wait_ms = 2, .own_threads = true}, false, 6},
        {{.hit = 9, .wait_ms = 20}, true, 4},
        /* Only the model's quick inferences escape, and they must not stand for it. */
        {{.hit = 7, .wait_ms = 4, .hit_work_ms = 12}, true, 16},
        /* Most of those that do not wait are slowed from another core; then all are. */
        {{.hit = 2, .wait_ms = 4, .beside = 7}, false, 4},
        {{.hit = 2, .wait_ms = 4, .beside = 10}, false, 5},
        {{.stolen_share = 0.3}, true, 4},
        {{.asleep_ms = 500}, true, 4},
        {{.hit = 6, .wait_ms = 4, .keep = true}, true, 8},
    };

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(im_result) result = measured_on(cases[i].machine);

        if (result->disturbed != cases[i].disturbed)
            fail_msg("case %zu is judged otherwise", i);
        assert_float_equal(result->figures.median_ms, cases[i].median_ms, 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_median_is_of_undisturbed_samples_but_mean_and_tail_are_of_all),
        cmocka_unit_test(test_what_counts_as_disturbed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
