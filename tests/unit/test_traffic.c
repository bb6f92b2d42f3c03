/* The figures of a result whose input shapes vary. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "compare/turns.h"
#include "result/result.h"

enum { PASSES = 100, SHORT_NS = 1000000 };

/* A short shape and a long one in turn. Of the long one's samples, all but every `calm_every`th
 * waited for half as long again as they ran. */
static struct im_round make_round(int64_t start_ns, int64_t long_ns, size_t calm_every) {
    struct im_round round = {.count = (size_t)2 * PASSES, .waiting.known = true};

    round.samples = g_new(struct im_sample, round.count);
    round.shapes = g_new(uint16_t, round.count);
    round.other_work = g_new0(struct im_other_work, round.count);
    for (size_t i = 0; i < round.count; i++) {
        int64_t own_ns = i % 2 ? long_ns : SHORT_NS;
        int64_t wait_ns = i % 2 && (i / 2 + 1) % calm_every ? own_ns / 2 : 0;

        round.samples[i] = (struct im_sample){start_ns + round.wall_ns, own_ns + wait_ns};
        round.shapes[i] = (uint16_t)(i % 2);
        round.other_work[i].wait_share = (float)wait_ns / (float)(own_ns + wait_ns);
        round.wall_ns += own_ns + wait_ns;
        round.cpu_ns += own_ns;
        round.waiting.wait_ns += wait_ns;
    }
    return round;
}

static struct im_result *make_result(size_t calm_every) {
    struct im_result *result = im_result_new();
    struct im_round round = make_round(0, (int64_t)9 * SHORT_NS, calm_every);

    for (int i = 0; i < 2; i++)
        *IM_LIST_ADD(&result->shapes, result->arena) =
            (struct im_shape_figures){.sets = 1, .batch = 1, .figures = im_figures_unknown()};
    im_result_add_round(result, &round);
    im_result_summarize(result);
    return result;
}

static void waiting_that_hits_only_the_long_shape_leaves_the_mix_alone(void **state) {
    g_autoptr(im_result) quiet = make_result(1);
    g_autoptr(im_result) loaded = make_result(5);

    (void)state;
    assert_float_equal(quiet->figures.median_ms, 5, 1e-9);
    assert_true(loaded->contended && !loaded->disturbed);
    assert_float_equal(loaded->figures.median_ms, 5, 1e-9);
    assert_float_equal(loaded->shapes.items[1].figures.median_ms, 9, 1e-9);
    assert_float_equal(loaded->figures.median_of_all_ms, (1 + 13.5) / 2, 1e-9);
}

static void a_shape_that_always_waited_makes_the_result_disturbed(void **state) {
    g_autoptr(im_result) result = make_result(PASSES + 1);

    (void)state;
    assert_true(result->disturbed);
    assert_float_equal(result->shapes.items[1].figures.median_ms, 13.5, 1e-9);
}

static void the_shapes_are_read_back(void **state) {
    struct im_error err = {0};
    g_autoptr(im_result) result = make_result(1);
    g_autoptr(json_t) saved = im_result_to_json(result, IM_WITH_SAMPLES);
    g_autoptr(im_result) read = im_result_from_json(saved, &err);

    (void)state;
    assert_int_equal(read->shapes.count, 2);
    assert_float_equal(read->shapes.items[1].figures.median_ms, 9, 1e-9);
    assert_null(read->extra);
}

static void a_comparison_sees_a_change_of_the_long_shape_alone(void **state) {
    g_autoptr(GArray) before = im_rounds_new();
    g_autoptr(GArray) after = im_rounds_new();

    (void)state;
    for (int64_t turn = 0; turn < 8; turn++) {
        struct im_round round =
            make_round(turn * 10000 * SHORT_NS, (int64_t)(turn % 2 ? 19 : 9) * SHORT_NS, 1);

        g_array_append_val(turn % 2 ? after : before, round);
    }
    double change =
        im_turns_change((struct im_turns){before, 1}, (struct im_turns){after, 1}, false);

    assert_float_equal(exp(change), 2, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_that_hits_only_the_long_shape_leaves_the_mix_alone),
        cmocka_unit_test(a_shape_that_always_waited_makes_the_result_disturbed),
        cmocka_unit_test(the_shapes_are_read_back),
        cmocka_unit_test(a_comparison_sees_a_change_of_the_long_shape_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
