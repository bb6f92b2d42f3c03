#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "evaluate/layers/axes.h"
#include "evaluate/layers/sums.h"

enum { TRIALS = 200, MOST_VALUES = 1024 };

static struct im_shape random_shape(GRand *random) {
    struct im_shape shape = {.rank = g_rand_int_range(random, 3, 6)};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = g_rand_int_range(random, 1, 5);
    return shape;
}

static void test_channels_move_to_the_end_and_back(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct im_shape first = random_shape(random), last = first;
        size_t count = (size_t)im_shape_elements(&first), channels = (size_t)first.dims[1];
        size_t positions = count / MAX(channels * (size_t)first.dims[0], 1);
        double *values = g_new(double, count);

        for (int axis = 1; axis < first.rank; axis++)
            last.dims[axis] = first.dims[axis + 1 < first.rank ? axis + 1 : 1];
        assert_true(im_layout_fits(&first, IM_LAYOUT_TO_CHANNELS_LAST, &last));
        assert_true(im_layout_fits(&last, IM_LAYOUT_TO_CHANNELS_FIRST, &first));
        for (size_t i = 0; i < count; i++)
            values[i] = (double)i;
        values = im_layout_apply(&first, IM_LAYOUT_TO_CHANNELS_LAST, values);
        assert_true(channels && positions);
        for (size_t i = 0; channels && positions && i < count; i++) {
            size_t item = i / channels / positions, position = i / channels % positions;

            assert_int_equal(values[i], (item * channels + i % channels) * positions + position);
            assert_int_equal(values[i], im_layout_source(&first, IM_LAYOUT_TO_CHANNELS_LAST, i));
        }
        values = im_layout_apply(&last, IM_LAYOUT_TO_CHANNELS_FIRST, values);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(values[i], i);
        g_free(values);
    }
}

static void test_sums_do_not_depend_on_how_values_form_samples(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    double reference[MOST_VALUES], candidate[MOST_VALUES];

    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t split = (size_t)g_rand_int_range(random, 1, MOST_VALUES);
        double gain = g_rand_double_range(random, 0.1, 3);
        struct im_sums whole = {0}, parts = {0}, scaled = {0};

        for (size_t i = 0; i < MOST_VALUES; i++) {
            reference[i] = g_rand_double_range(random, -1, 1);
            candidate[i] = reference[i] + gain * g_rand_double_range(random, -1, 1);
        }
        im_sums_add(&whole, reference, candidate, NULL, NULL, MOST_VALUES);
        im_sums_add(&parts, reference, candidate, NULL, NULL, split);
        im_sums_add(&parts, reference + split, candidate + split, NULL, NULL, MOST_VALUES - split);
        assert_float_equal(im_sums_cosine(&parts), im_sums_cosine(&whole), 1e-6);
        assert_float_equal(im_sums_noise_ratio(&parts), im_sums_noise_ratio(&whole), 1e-6);
        assert_true(parts.max_abs_diff == whole.max_abs_diff);

        for (size_t i = 0; i < MOST_VALUES; i++)
            candidate[i] = gain * reference[i];
        im_sums_add(&scaled, reference, candidate, NULL, NULL, MOST_VALUES);
        assert_float_equal(im_sums_cosine(&scaled), 1, 1e-6);
        assert_float_equal(im_sums_noise_ratio(&scaled), pow(gain - 1, 2), 1e-6);
    }
}

/* Two texts of three tokens, which keep two and one. */
static size_t kept_of(struct im_shape shape, uint32_t position_axes) {
    static const bool mask[] = {true, true, false, true, false, false};
    struct im_tap tap = {.position_axes = position_axes};
    g_autofree bool *kept = im_axes_spread_mask(&tap, &shape, mask, 2, 3);
    size_t count = 0;

    for (int64_t i = 0; i < im_shape_elements(&shape); i++)
        count += !kept || kept[i];
    return count;
}

static void test_a_mask_follows_the_axes_of_tokens(void **state) {
    (void)state;
    for (int traced = 0; traced < 2; traced++) {
        uint32_t guessed = traced ? 0 : IM_ALL_AXES;

        /* As many features as tokens; attention's scores; heads in the batch; rows of tokens. */
        assert_int_equal(kept_of((struct im_shape){.rank = 3, .dims = {2, 3, 3}}, guessed | 2), 9);
        assert_int_equal(kept_of((struct im_shape){.rank = 4, .dims = {2, 5, 3, 3}}, guessed | 12),
                         25);
        assert_int_equal(kept_of((struct im_shape){.rank = 3, .dims = {10, 3, 4}}, guessed | 2),
                         60);
        assert_int_equal(kept_of((struct im_shape){.rank = 2, .dims = {6, 4}}, guessed | 1), 12);
        assert_int_equal(kept_of((struct im_shape){.rank = 2, .dims = {2, 3}}, guessed), 6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_channels_move_to_the_end_and_back),
        cmocka_unit_test(test_sums_do_not_depend_on_how_values_form_samples),
        cmocka_unit_test(test_a_mask_follows_the_axes_of_tokens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
