/* A bare timing loop, the lowest latency that any tool can report: a clock read on each side of the
 * runtime's call. It shares no code with the product. Usage: LIBRARY MODEL THREADS ITERATIONS */
#ifndef IM_BENCHMARKS_FLOOR_H
#define IM_BENCHMARKS_FLOOR_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FLOOR_WARMUP = 20 };

/* Each program defines these two. */
static void floor_load(void *library, const char *model, const char *threads);
static void floor_infer(void);

static _Noreturn void floor_fail(const char *text) {
    fprintf(stderr, "%s\n", text);
    _Exit(1);
}

static void floor_bind(void *library, const char *name, void *pointer) {
    void *symbol = dlsym(library, name);

    if (!symbol)
        floor_fail(dlerror());
    memcpy(pointer, &symbol, sizeof symbol);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of a declaration. */
#define FLOOR_BIND(library, name, result, parameters)                                              \
    result(*name) parameters;                                                                      \
    floor_bind(library, #name, &name)
/* NOLINTEND(bugprone-macro-parentheses) */

static int64_t floor_now_ns(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int floor_ascending(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

    return (x > y) - (x < y);
}

static _Noreturn void floor_main(int argc, char **argv) {
    long count = argc == 5 ? strtol(argv[4], NULL, 10) : 0;

    if (count < 1)
        floor_fail("usage: LIBRARY MODEL THREADS ITERATIONS");
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int64_t *times_ns = calloc((size_t)count, sizeof *times_ns);

    if (!library || !times_ns)
        floor_fail(library ? "out of memory" : dlerror());
    floor_load(library, argv[2], argv[3]);
    for (long i = -FLOOR_WARMUP; i < count; i++) {
        int64_t start_ns = floor_now_ns();

        floor_infer();
        times_ns[i < 0 ? 0 : i] = floor_now_ns() - start_ns;
    }
    qsort(times_ns, (size_t)count, sizeof *times_ns, floor_ascending);
    int64_t twice_median_ns = times_ns[(count - 1) / 2] + times_ns[count / 2];

    printf("%.6f\n", (double)twice_median_ns / 2e6);
    fflush(stdout);
    _Exit(0);
}

#endif
