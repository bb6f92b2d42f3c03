/* How requests and threads share a machine that is larger than the one under the tests. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runner/backend/support.h"

enum { CORES = 16 };

static struct im_core_plan plan_for(enum im_pools pools, int64_t requests, int64_t threads) {
    struct im_load_request request = {.async = true, .requests = requests, .threads = threads};

    return im_plan_cores(&request, pools, CORES);
}

static int64_t busy_cores(enum im_pools pools, struct im_core_plan plan) {
    return pools == IM_ONE_POOL ? plan.slots + plan.threads - 1 : plan.slots * plan.threads;
}

static void what_is_left_open_fills_the_cores(void **state) {
    (void)state;
    for (enum im_pools pools = IM_POOL_PER_SLOT; pools <= IM_ONE_POOL; pools++) {
        assert_int_equal(plan_for(pools, 0, 0).slots, CORES);
        for (int64_t given = 2; given <= CORES; given *= 2) {
            assert_int_equal(plan_for(pools, given, 0).slots, given);
            assert_int_equal(busy_cores(pools, plan_for(pools, given, 0)), CORES);
            assert_int_equal(plan_for(pools, 0, given).threads, given);
            assert_int_equal(busy_cores(pools, plan_for(pools, 0, given)), CORES);
        }
        assert_int_equal(plan_for(pools, 2 * (int64_t)CORES, 0).threads, 1);
        assert_int_equal(plan_for(pools, 1, 0).threads, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_left_open_fills_the_cores)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
