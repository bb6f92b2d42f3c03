/* Workers that start alike must not all get the same heap layout. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "runner/worker/scatter.h"

enum { PROCESSES = 64, LINE_BYTES = 64, LINES_IN_PAGE = 64, BUFFER_BYTES = 16400 };

/* The cache line, within its page, at which a copy of this process gets its next buffer. */
static int line_in_child(uint64_t seed) {
    pid_t child = fork();
    int status = 0;

    assert_true(child >= 0);
    if (child == 0) {
        struct im_scatter scatter;

        im_scatter_heap(&scatter, seed);
        void *buffer = malloc(BUFFER_BYTES);

        _exit((int)((uintptr_t)buffer / LINE_BYTES % LINES_IN_PAGE));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int lines_reached(uint64_t seed_step) {
    bool reached[LINES_IN_PAGE] = {0};
    int count = 0;

    for (uint64_t i = 0; i < PROCESSES; i++) {
        int line = line_in_child(1 + i * seed_step);

        count += !reached[line];
        reached[line] = true;
    }
    return count;
}

static void the_seed_moves_the_next_buffer_around_its_page(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* That allocator rounds buffers of this size to whole pages. */
#endif
    assert_int_equal(lines_reached(0), 1);
    assert_in_range(lines_reached(1), LINES_IN_PAGE / 2, LINES_IN_PAGE);
}

static void it_leaves_both_blocks_and_holes(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < PROCESSES; seed++) {
        struct im_scatter scatter;
        int kept = 0;

        im_scatter_heap(&scatter, seed);
        for (size_t i = 0; i < IM_SCATTER_BLOCKS; i++) {
            kept += scatter.blocks[i] != NULL;
            free(scatter.blocks[i]);
        }
        assert_in_range(kept, IM_SCATTER_BLOCKS / 4, 3 * IM_SCATTER_BLOCKS / 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seed_moves_the_next_buffer_around_its_page),
        cmocka_unit_test(it_leaves_both_blocks_and_holes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
