/* Seeded simulations of whole comparisons, with the product's own estimate and stop rule. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "compare/tally.h"

enum { TURNS = 4, TURN_SAMPLES = 3, MOST_PAIRS = 40, RUNS = 300, SEQUENCES = 1000 };

static const struct im_criteria criteria = IM_CRITERIA_DEFAULT;
static GRand *generator;

static double uniform(void) {
    return g_rand_double_range(generator, 1e-12, 1);
}

static double normal(void) {
    return sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());
}

static double cauchy(void) {
    return tan(M_PI * (uniform() - 0.5));
}

/* A process that lands on one of two kinds of core. */
static double two_cores(void) {
    return (uniform() < 0.5 ? 0 : 10) + normal();
}

static double rarely_unlucky(void) {
    return (uniform() < 0.1 ? 30 : 0) + normal();
}

static double skewed(void) {
    return exp(normal());
}

static double (*const offsets[])(void) = {normal, cauchy, two_cores, rarely_unlucky, skewed};

static int seed(void **state) {
    (void)state;
    if (!generator)
        generator = g_rand_new();
    g_rand_set_seed(generator, 7);
    return 0;
}

static void the_interval_holds_at_every_look(void **state) {
    size_t strict_misses = 0;

    (void)state;
    for (size_t kind = 0; kind < G_N_ELEMENTS(offsets); kind++) {
        size_t misses[2] = {0};

        for (size_t run = 0; run < SEQUENCES; run++) {
            double values[MOST_PAIRS];
            bool missed[2] = {false};

            for (size_t count = 1; count <= MOST_PAIRS; count++) {
                values[count - 1] = 3 + offsets[kind]() - offsets[kind]();
                for (size_t strict = 0; strict < 2 && (strict == 0 || missed[0]); strict++) {
                    struct im_interval found =
                        im_stats_sequence(values, count, strict ? 0.01 : 0.05);

                    missed[strict] |= found.low > 3 || found.high < 3;
                }
            }
            misses[0] += missed[0];
            misses[1] += missed[1];
        }
        print_message("offsets %zu: %zu and %zu misses\n", kind, misses[0], misses[1]);
        assert_in_range(misses[0], 1, SEQUENCES * 5 / 100);
        strict_misses += misses[1];
    }
    /* Together, as a thousand runs are too few to measure 1%. */
    assert_in_range(strict_misses, 1, G_N_ELEMENTS(offsets) * SEQUENCES / 100);
}

/* The reason for a sequence: what looking again and again does. */
static void an_ordinary_interval_does_not(void **state) {
    size_t misses = 0;

    (void)state;
    for (size_t run = 0; run < 100; run++) {
        double values[MOST_PAIRS];
        bool missed = false;

        for (size_t count = 1; count <= MOST_PAIRS && !missed; count++) {
            values[count - 1] = normal();
            struct im_interval found = im_stats_student(values, count, 0.05);

            missed = found.low > 0 || found.high < 0;
        }
        misses += missed;
    }
    assert_true(misses > 15);
}

struct machine {
    double (*offset)(void); /* of a process, in half percents */
    double speed;           /* a logarithm, which drifts */
    int64_t now_ns;
};

struct model {
    double ratio;
    double stall_share; /* of its inferences, which take five times as long */
};

static void clear_turn(void *turn) {
    im_round_clear(turn);
}

/* The machine heats up, wanders, and stalls with Pareto's tail. */
static void run_turn(struct machine *machine, struct model model, double offset, GArray *turns) {
    struct im_round turn = {g_new(struct im_sample, TURN_SAMPLES), .count = TURN_SAMPLES};

    machine->speed += 0.001 + 0.003 * normal();
    for (size_t i = 0; i < TURN_SAMPLES; i++) {
        double stall = uniform() < 0.1 ? pow(uniform(), -1 / 1.5) : 1 + 0.01 * uniform();
        double ns = 1e6 * model.ratio * exp(machine->speed + offset) * stall;

        turn.samples[i] = (struct im_sample){machine->now_ns,
                                             llround(uniform() < model.stall_share ? 5 * ns : ns)};
        machine->now_ns += turn.samples[i].duration_ns;
        turn.wall_ns += turn.samples[i].duration_ns;
    }
    g_array_append_val(turns, turn);
}

static void run_pair(struct machine *machine, struct model candidate, size_t turn_count,
                     struct im_tally *tally) {
    const struct model models[] = {{1, 0}, candidate};
    g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(struct im_round));
    g_autoptr(GArray) second = g_array_new(FALSE, FALSE, sizeof(struct im_round));
    GArray *turns[] = {first, second};
    double offset[2];

    for (size_t side = 0; side < 2; side++) {
        offset[side] = fmax(fmin(0.005 * machine->offset(), 2), -2);
        g_array_set_clear_func(turns[side], clear_turn);
    }
    for (size_t opener = g_rand_boolean(generator), i = opener; i < opener + 2 * turn_count; i++)
        run_turn(machine, models[i % 2], offset[i % 2], turns[i % 2]);
    im_tally_add(tally, (struct im_turns){first, 1}, (struct im_turns){second, 1});
}

struct outcome {
    struct im_interval change;
    enum im_verdict verdict, tail;
    size_t pairs;
    enum im_gate gate;
};

struct trial {
    double (*offset)(void);
    struct model candidate;
    const struct im_criteria *criteria;
    size_t candidates, turns, most_pairs;
};

static struct outcome compare(struct trial trial) {
    struct machine machine = {.offset = trial.offset};
    struct im_tally tally;

    im_tally_init(&tally, trial.criteria, trial.candidates);
    while (tally.typical->len < trial.most_pairs && !im_tally_is_clear(&tally))
        run_pair(&machine, trial.candidate, trial.turns, &tally);
    struct im_time_changes changes = im_tally_final_changes(&tally);
    struct outcome outcome = {changes.typical, im_time_verdict(&changes, trial.criteria->tolerance),
                              im_verdict_beyond(changes.tail, IM_TAIL_TOLERANCE),
                              tally.typical->len,
                              im_time_gate(&changes, trial.criteria->fail_if_slower, NULL)};

    im_tally_clear(&tally);
    return outcome;
}

static struct trial usual(size_t run, double ratio) {
    return (struct trial){
        offsets[run % G_N_ELEMENTS(offsets)], {ratio, 0}, &criteria, 1, TURNS, MOST_PAIRS};
}

static bool misses(struct outcome outcome, double ratio) {
    return !(outcome.change.low <= log(ratio) && log(ratio) <= outcome.change.high);
}

static void a_model_is_seldom_called_different_from_itself(void **state) {
    size_t alarms = 0, tail_alarms = 0;

    (void)state;
    for (size_t run = 0; run < RUNS; run++) {
        struct outcome outcome = compare(usual(run, 1));

        alarms += outcome.verdict == IM_VERDICT_FASTER || outcome.verdict == IM_VERDICT_SLOWER;
        tail_alarms += outcome.tail == IM_VERDICT_FASTER || outcome.tail == IM_VERDICT_SLOWER;
    }
    print_message("%zu alarms, %zu in the tail\n", alarms, tail_alarms);
    assert_in_range(alarms + tail_alarms, 0, RUNS * 5 / 100);
}

static void two_percent_is_found_and_covered(void **state) {
    size_t found = 0, missed = 0, pairs = 0;

    (void)state;
    for (size_t run = 0; run < RUNS; run++) {
        struct trial trial = usual(run, 1.02);

        trial.offset = run % 2 ? normal : skewed;
        struct outcome outcome = compare(trial);

        assert_int_not_equal(outcome.verdict, IM_VERDICT_FASTER);
        found += outcome.verdict == IM_VERDICT_SLOWER;
        missed += misses(outcome, 1.02);
        pairs += outcome.pairs;
    }
    print_message("%zu found, %zu missed, %zu pairs\n", found, missed, pairs);
    assert_in_range(found, RUNS * 98 / 100, RUNS);
    assert_in_range(missed, 0, RUNS * 5 / 100);
    assert_in_range(pairs, 5 * RUNS, 12 * RUNS);
}

static void the_error_rate_holds_over_several_candidates(void **state) {
    static const double ratios[] = {1, 1, 0.9, 1.03, 2};
    size_t wrong = 0;

    (void)state;
    for (size_t run = 0; run < RUNS / 3; run++) {
        bool missed = false;

        for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
            struct trial trial = usual(run, ratios[i]);

            trial.candidates = G_N_ELEMENTS(ratios);
            missed |= misses(compare(trial), ratios[i]);
        }
        wrong += missed;
    }
    assert_in_range(wrong, 0, RUNS / 3 * 5 / 100);
}

static void a_budget_that_ends_early_still_gives_a_true_interval(void **state) {
    size_t missed = 0;

    (void)state;
    for (size_t run = 0; run < SEQUENCES; run++) {
        struct trial trial = usual(run, 1.1);

        trial.most_pairs = 2 + run % 3;
        missed += misses(compare(trial), 1.1);
    }
    /* Student's interval has no rate to spare: 50 misses are expected, give or take 7. */
    assert_in_range(missed, 30, 64);
}

static void a_gate_seldom_trips_at_its_limit_and_does_beyond_it(void **state) {
    const struct im_criteria gated = {criteria.confidence, criteria.tolerance,
                                      .fail_if_slower = 0.03};
    size_t trips[2] = {0};

    (void)state;
    for (size_t run = 0; run < RUNS; run++) {
        struct trial trial = usual(run, run % 2 ? 1.06 : 1.03);

        trial.offset = normal;
        trial.criteria = &gated;
        trips[run % 2] += compare(trial).gate == IM_GATE_TRIPPED;
    }
    assert_in_range(trips[0], 0, RUNS / 2 * 5 / 100);
    assert_int_equal(trips[1], RUNS / 2);
}

static void a_proven_loss_in_the_tail_is_never_the_same(void **state) {
    size_t told = 0, excused = 0;

    (void)state;
    for (size_t run = 0; run < 40; run++) {
        struct outcome outcome =
            compare((struct trial){normal, {1, 0.08}, &criteria, 1, 32, MOST_PAIRS});

        told += outcome.tail == IM_VERDICT_SLOWER;
        excused += outcome.verdict == IM_VERDICT_SAME;
    }
    print_message("%zu told, %zu excused\n", told, excused);
    assert_in_range(told, 30, 40);
    assert_in_range(excused, 0, 40 - told);
}

static void the_pairs_said_to_be_needed_mostly_suffice(void **state) {
    size_t asked = 0, sufficed = 0;

    (void)state;
    for (size_t run = 0; run < 100; run++) {
        struct machine machine = {.offset = skewed};
        struct im_tally tally;

        im_tally_init(&tally, &criteria, 1);
        while (tally.typical->len < 6)
            run_pair(&machine, (struct model){1.005, 0}, TURNS, &tally);
        double needed = im_tally_is_clear(&tally) ? 0 : im_tally_pairs_needed(&tally);

        while (tally.typical->len < needed && !im_tally_is_clear(&tally))
            run_pair(&machine, (struct model){1.005, 0}, TURNS, &tally);
        asked += needed > 0;
        sufficed += needed > 0 && im_tally_is_clear(&tally);
        im_tally_clear(&tally);
    }
    print_message("%zu of %zu\n", sufficed, asked);
    assert_true(asked > 80 && sufficed > asked / 2);
}

/* Single inferences 1 ms apart, in rounds of three sides of which the last is not in the pair. */
static double change_of(double (*log_time)(size_t turn), size_t baseline_place, double ratio) {
    g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(struct im_round));
    g_autoptr(GArray) second = g_array_new(FALSE, FALSE, sizeof(struct im_round));
    struct im_sample samples[90];

    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        bool baseline = i % 3 == baseline_place;
        struct im_round turn = {&samples[i], .count = 1};

        samples[i] = (struct im_sample){(int64_t)i * 1000000,
                                        llround(1e9 * exp(log_time(i)) * (baseline ? 1 : ratio))};
        if (i % 3 < 2)
            g_array_append_val(baseline ? first : second, turn);
    }
    return im_turns_change((struct im_turns){first, 1}, (struct im_turns){second, 1}, false);
}

static double heating_up(size_t turn) {
    return 0.05 * (double)turn;
}

static void steady_drift_cancels_whoever_goes_first(void **state) {
    (void)state;
    for (size_t place = 0; place < 2; place++)
        assert_true(fabs(change_of(heating_up, place, 1.02) - log(1.02)) < 1e-6);
}

static double calm_only_at_first(size_t turn) {
    return (turn < 30 ? 0.002 : 0.3) * normal();
}

/* With equal weights the error is above 0.01. */
static void a_calm_spell_outweighs_a_longer_noisy_one(void **state) {
    double squares = 0;

    (void)state;
    for (size_t run = 0; run < RUNS; run++)
        squares += pow(change_of(calm_only_at_first, run % 2, 1.02) - log(1.02), 2);
    print_message("%g\n", sqrt(squares / RUNS));
    assert_true(sqrt(squares / RUNS) < 0.002);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_interval_holds_at_every_look, seed),
        cmocka_unit_test_setup(an_ordinary_interval_does_not, seed),
        cmocka_unit_test_setup(a_model_is_seldom_called_different_from_itself, seed),
        cmocka_unit_test_setup(two_percent_is_found_and_covered, seed),
        cmocka_unit_test_setup(the_error_rate_holds_over_several_candidates, seed),
        cmocka_unit_test_setup(a_budget_that_ends_early_still_gives_a_true_interval, seed),
        cmocka_unit_test_setup(a_gate_seldom_trips_at_its_limit_and_does_beyond_it, seed),
        cmocka_unit_test_setup(a_proven_loss_in_the_tail_is_never_the_same, seed),
        cmocka_unit_test_setup(the_pairs_said_to_be_needed_mostly_suffice, seed),
        cmocka_unit_test_setup(steady_drift_cancels_whoever_goes_first, seed),
        cmocka_unit_test_setup(a_calm_spell_outweighs_a_longer_noisy_one, seed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
