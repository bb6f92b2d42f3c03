/* The hardware's limits: kernels that misbehave, other machines' cores, and exact figures. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "measure/peak/kept.h"
#include "profile/summary.h"
#include "protocol/clock.h"
#include "runner/peak/peak.h"

enum { MOST_STAGES = 4, PLAIN_MACS = 12 };

struct fixture {
    struct im_result *result;
    struct im_arena *arena; /* the result's */
    struct im_stage stages[MOST_STAGES], *items[MOST_STAGES];
    size_t stage_count;
    struct im_limits limits;
};

static int set_up(void **state) {
    struct fixture *f = *state = g_new0(struct fixture, 1);
    struct im_error err = {0};
    struct im_peak peak;

    f->result = im_result_new();
    f->arena = f->result->arena;
    if (!im_peak_open(IM_TEST_DATA "/peak.json", &peak, f->arena, &err))
        return 1;
    f->limits.own = im_peak_of_threads(&peak, 1, f->arena);
    f->limits.all = im_peak_of_threads(&peak, 2, f->arena);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *f = *state;

    im_result_free(f->result);
    g_free(f);
    return 0;
}

static void trap(const void *operands, size_t turns, void *sums) {
    (void)operands, (void)turns, (void)sums;
    __builtin_trap();
}

static void skip_a_turn(const void *operands, size_t turns, void *sums) {
    im_plain_kernels[0].multiply(operands, turns - 1, sums);
}

static void multiply(const void *operands, size_t turns, void *sums) {
    im_plain_kernels[0].multiply(operands, turns, sums);
}

static void a_kernel_that_traps_or_skips_work_costs_only_itself(void **state) {
    static const struct im_kernel tuned[] = {
        {"absent", IM_KERNEL_INT8(trap), .macs_per_turn = PLAIN_MACS},
        {"lazy", IM_KERNEL_F32(skip_a_turn), .macs_per_turn = PLAIN_MACS},
        {"sound", IM_KERNEL_F32(multiply), .macs_per_turn = PLAIN_MACS},
        {0},
    };
    static struct im_peak_state worker;
    struct fixture *f = *state;
    struct im_core core = {.caches = {{.bytes = 1 << 15}}, .cache_count = 1};
    struct im_cores cores = {.items = &core, .count = 1, .free_bytes = 1 << 22};
    struct im_peak_team team = im_peak_team_new(&cores, IM_UNKNOWN, 1, f->arena);
    g_autoptr(GString) kernels = g_string_new(NULL);
    struct im_error err = {0};
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    im_peak_team_request(&team, 100 * IM_NS_PER_MS, &request);
    assert_true(im_peak_answer(&worker, tuned, &request, &reply.fields, &reply.data, &err));
    assert_true(im_peak_team_read(&team, &reply, f->arena, &err));
    for (size_t i = 0; i < team.reading.kernels.count; i++) {
        const struct im_peak_rate *rate = &team.reading.kernels.items[i];

        g_string_append_printf(kernels, "%s %s %s%s, ", rate->type, rate->instructions,
                               rate->status, rate->lower_bound ? " (lower bound)" : "");
    }
    assert_string_equal(kernels->str, "int8 absent trapped, f32 lazy wrong, f32 sound ok, "
                                      "int8 plain ok (lower bound), ");
    assert_string_equal(team.reading.warnings.items[0].code, "kernel_trapped");
    assert_string_equal(team.reading.warnings.items[1].code, "kernel_wrong");
    assert_null(im_peak_compute(&team.reading, "u8"));
    /* A quarter of what is free. */
    assert_int_equal(team.reading.bandwidth.items[1].buffer_bytes, 1 << 20);
    assert_non_null(strstr(team.reading.notes.items[0], "little free memory"));
}

static void add_file(struct im_buf *files, int cpu, const char *name, const char *text) {
    g_autofree char *path = g_strdup_printf(IM_SYS_CPU "/cpu%d/%s", cpu, name);

    im_fields_add(files, path, text);
}

static void threads_take_strong_cores_first_and_siblings_last(void **state) {
    struct fixture *f = *state;
    struct im_topology topology = {.cluster_count = 2};
    IM_AUTO_BUF files = {0};

    im_cpu_set_parse("0-5", &topology.online);
    im_cpu_set_parse("4-5", &topology.clusters[0].cpus);
    im_cpu_set_parse("0-3", &topology.clusters[1].cpus);
    for (int cpu = 0; cpu < 4; cpu++) {
        add_file(&files, cpu, "topology/thread_siblings_list", cpu < 2 ? "0-1" : "2-3");
        add_file(&files, cpu, "cache/index0/level", "1");
        add_file(&files, cpu, "cache/index0/size", "48K");
    }
    im_fields_add(&files, "/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n");
    im_fields_add(&files, "/sys/fs/cgroup/memory.max", "4096000");
    struct im_cores cores = im_cores_parse(&topology, &topology.online, &files, f->arena);

    assert_string_equal(im_peak_team_new(&cores, IM_UNKNOWN, 3, f->arena).cpus, "0,2,4");
    assert_string_equal(im_peak_team_new(&cores, 1, 9, f->arena).cpus, "0-3");
    assert_int_equal(cores.items[0].caches[0].bytes, 48 << 10);
    assert_int_equal(cores.free_bytes, 4096000);
}

static void more_data_never_takes_less_time_to_read(void **state) {
    const struct im_peak *peak = &((struct fixture *)*state)->limits.own;
    const struct im_peak_rate *level;
    double before_ms = 0;

    for (int64_t size = 100; size < 1000000000; size += size / 10) {
        double bytes = (double)size;
        double time_ms = im_peak_read_ms(peak, &(struct im_peak_read){bytes, bytes}, 1, &level);

        assert_true(time_ms > before_ms && time_ms >= bytes / 200 / 1e6 &&
                    time_ms <= bytes / 10 / 1e6);
        before_ms = time_ms;
    }
    assert_string_equal(level->level, "memory");
}

static struct im_stage *add_stage(struct fixture *f, const char *op, const char *precision,
                                  int64_t macs, double input_bytes, double time_ms) {
    size_t index = f->stage_count++;

    f->stages[index] = (struct im_stage){.index = index,
                                         .name = op,
                                         .op = op,
                                         .precision = precision,
                                         .device = "CPU",
                                         .time_ms = time_ms,
                                         .calls = 1,
                                         .macs = macs,
                                         .bytes.inputs = input_bytes};
    return f->items[index] = &f->stages[index];
}

static const struct im_profile *summarize(struct fixture *f) {
    struct im_stages stages = {.arena = f->arena, .items = f->items, .count = f->stage_count};

    for (size_t i = 0; i < f->stage_count; i++) {
        stages.weight_bytes += f->stages[i].bytes.weights;
        f->stages[i].limit = (struct im_stage_limit){0};
    }
    im_profile_summarize(&stages, 1, f->result);
    im_limits_add(&stages, &f->limits, f->result);
    return f->result->profile;
}

static bool has_note(const struct fixture *f, const char *words) {
    g_autofree char *notes = g_strjoinv(" ", (char **)f->result->notes.items);

    return strstr(notes, words) != NULL;
}

static void assert_finding(struct fixture *f, const char *code, const char *words) {
    const struct im_profile *profile = summarize(f);

    assert_int_equal(profile->findings.count, 1);
    assert_string_equal(profile->findings.items[0].code, code);
    assert_non_null(strstr(profile->findings.items[0].message, words));
    assert_non_null(profile->findings.items[0].next_step);
}

static void a_row_over_its_limit_is_explained_and_not_clipped(void **state) {
    struct fixture *f = *state;

    add_stage(f, "Conv", "f32", 200000000, 1000, 1)->kernel = "winograd_acl_f32";
    const struct im_profile *profile = summarize(f);

    assert_float_equal(profile->layers.items[0].efficiency, 2, 1e-9);
    assert_non_null(strstr(profile->layers.items[0].over_limit, "Winograd"));
    assert_true(has_note(f, "'Conv' passes its limit, at 200%: Winograd"));
    assert_int_equal(profile->findings.count, 0);
}

static void another_device_and_an_unmeasured_type_have_no_limit(void **state) {
    struct fixture *f = *state;

    add_stage(f, "Conv", "f32", 900000000, 1000, 10);
    add_stage(f, "MatMul", "f16", 1000000, 1000, 1);
    const struct im_profile *profile = summarize(f);

    assert_true(isnan(profile->layers.items[1].limit_ms) && has_note(f, "for f16"));
    assert_float_equal(profile->limit_ms, 9, 1e-9);
    assert_float_equal(profile->limited_share, 10.0 / 11, 1e-6);
    add_stage(f, "Gemm", "f32", 1000000, 1000, 1)->device = "NPU";
    profile = summarize(f);
    assert_true(isnan(profile->layers.items[2].efficiency) && isnan(profile->limit_ms));
    assert_true(!profile->layers.items[2].bound && has_note(f, "other devices"));
}

static void weights_come_from_where_those_of_the_whole_model_fit(void **state) {
    struct fixture *f = *state;

    add_stage(f, "MatMul", "f32", 125000, 0, 1)->bytes.weights = 500000;
    assert_float_equal(summarize(f)->layers.items[0].limit_ms, 0.01, 1e-9);
    add_stage(f, "Gemm", "f32", 2500000, 0, 1)->bytes.weights = 10000000;
    assert_float_equal(summarize(f)->layers.items[0].limit_ms, 0.05, 1e-9);
}

static void a_layer_far_under_both_limits_is_a_finding(void **state) {
    add_stage(*state, "Gemm", "f32", 400000000, 1000, 5);
    add_stage(*state, "Conv", "f32", 10000000, 1000, 1);
    assert_finding(*state, "far_from_limit", "'Conv' spends 17% of the time far under both");
}

static void a_memory_bound_model_is_told_whether_threads_help(void **state) {
    struct fixture *f = *state;

    add_stage(f, "Add", "f32", 0, 1e8, 12);
    assert_finding(f, "memory_bound", "all 2 cores get 11.0 GB/s, so more threads will not help");
    f->limits.all.bandwidth.items[2].gb_per_s = 20;
    assert_finding(f, "memory_bound", "more threads can help");
    f->limits.all = f->limits.own;
    assert_finding(f, "memory_bound", "every core in use, so more threads will not help");
}

static void int8_that_f32_could_match_is_a_finding(void **state) {
    struct fixture *f = *state;
    struct im_stage *stage = add_stage(f, "QLinearConv", "u8", 100000000, 1000, 0.5);

    assert_int_equal(summarize(f)->findings.count, 0);
    f->limits.own.compute.items[1].gmacs_per_s = 110;
    stage->time_ms = 2;
    assert_finding(f, "int8_no_faster", "50.0 GMAC/s, and the limits are 100 in f32 and 110 in");
}

static void calls_without_work_are_overhead(void **state) {
    add_stage(*state, "Abs", "f32", 0, 128, 0.002);
    add_stage(*state, "Reshape", "f32", 0, 1e8, 0.001);
    assert_finding(*state, "overhead_bound", "'Abs' and 1 more spend 100%");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_that_traps_or_skips_work_costs_only_itself),
        TEST(threads_take_strong_cores_first_and_siblings_last),
        TEST(more_data_never_takes_less_time_to_read),
        TEST(a_row_over_its_limit_is_explained_and_not_clipped),
        TEST(another_device_and_an_unmeasured_type_have_no_limit),
        TEST(weights_come_from_where_those_of_the_whole_model_fit),
        TEST(a_layer_far_under_both_limits_is_a_finding),
        TEST(a_memory_bound_model_is_told_whether_threads_help),
        TEST(int8_that_f32_could_match_is_a_finding),
        TEST(calls_without_work_are_overhead),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
