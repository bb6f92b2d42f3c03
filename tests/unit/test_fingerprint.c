#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "judge/fingerprint.h"

enum { TRIALS = 400 };

/* Returns the true cosine of two random outputs, and what their fingerprints say. */
static double trial(GRand *random, int count, struct im_agreement *found) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_fingerprint prints[2] = {0};
    double noise = pow(10, g_rand_double_range(random, -2, 0.5)), aa = 0, bb = 0, ab = 0;

    for (int i = 0; i < count; i++) {
        double a = g_rand_double(random), b = a + noise * g_rand_double_range(random, -1, 1);

        im_fingerprint_add(&prints[0], 0, a);
        im_fingerprint_add(&prints[1], 0, b);
        aa += a * a, bb += b * b, ab += a * b;
    }
    g_autofree char *before = im_fingerprint_text(&prints[0], &(struct im_tensor_infos){0});
    g_autofree char *after = im_fingerprint_text(&prints[1], &(struct im_tensor_infos){0});

    *found = *im_fingerprint_compare(&(struct im_repeats){.output_fingerprint = before},
                                     &(struct im_repeats){.output_fingerprint = after}, arena);
    return ab / sqrt(aa * bb);
}

static void test_a_small_output_is_kept_exactly(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct im_agreement found;

    (void)state;
    for (int count = 2; count <= IM_FINGERPRINT_SUMS; count++) {
        double cosine = trial(random, count, &found);

        assert_float_equal(found.cosine_low, cosine, 1e-5);
        assert_float_equal(found.cosine_high, cosine, 1e-5);
    }
}

static void test_the_bounds_hold_the_true_cosine(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int held = 0;

    (void)state;
    for (int i = 0; i < TRIALS; i++) {
        struct im_agreement found;
        double cosine = trial(random, g_rand_int_range(random, 33, 3000), &found);

        assert_true(1 - found.cosine_low < 4 * (1 - found.cosine_high));
        held += found.cosine_low <= cosine && cosine <= found.cosine_high;
    }
    assert_in_range(held, TRIALS * 97 / 100, TRIALS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_small_output_is_kept_exactly),
        cmocka_unit_test(test_the_bounds_hold_the_true_cosine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
