/* Captures that no runtime here gives: other devices, exact figures and damage. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "profile/capture.h"
#include "profile/summary.h"
#include "protocol/fields.h"
#include "report/profile/profile_formats.h"

#define PORT(id) "<port id='" #id "' precision='FP32'><dim>4</dim><dim>4</dim></port>"
#define LAYER(id, name, type)                                                                      \
    "<layer id='" #id "' name='" name "' type='" type                                              \
    "'><input>" PORT(0) "</input><output>" PORT(1) "</output></layer>"
#define EDGE(from, to) "<edge from-layer='" #from "' from-port='1' to-layer='" #to "' to-port='0'/>"

static const char chain[] =
    "<net version='11'><layers>"
    "<layer id='0' name='x' type='Parameter'><output>" PORT(1) "</output></layer>" LAYER(
        1, "conv1", "First") LAYER(2, "relu1", "Relu") LAYER(3, "pool1", "Second")
        LAYER(4, "prob", "Third") "<layer id='5' name='y' type='Result'><input>" PORT(
            0) "</input></layer>"
               "</layers><edges>" EDGE(0, 1) EDGE(1, 2) EDGE(2, 3) EDGE(3, 4)
                   EDGE(4, 5) "</edges></net>";

enum { BURSTS = 20 };

struct fixture {
    struct im_graph *source;
    struct im_buf times;
    struct im_counter_reading earlier[BURSTS];
    struct im_capture capture;
    struct im_stages *stages;
    struct im_result *result;
    struct im_error err;
};

static int set_up(void **state) {
    struct fixture *f = *state = g_new0(struct fixture, 1);

    f->source = im_graph_parse((const uint8_t *)chain, strlen(chain), "chain", &f->err);
    f->capture = (struct im_capture){.times = &f->times, .earlier = f->earlier, .inferences = 1};
    f->result = im_result_new();
    return !f->source || !im_graph_infer(f->source, &f->err);
}

static int tear_down(void **state) {
    struct fixture *f = *state;

    im_stages_free(f->stages);
    im_result_free(f->result);
    im_graph_free(f->source);
    im_buf_free(&f->times);
    for (size_t i = 0; i < BURSTS; i++)
        im_buf_free(&f->earlier[i].times);
    g_free(f);
    return 0;
}

static bool trace(struct fixture *f, const char *kind) {
    im_stages_free(f->stages);
    f->capture.times_kind = kind;
    f->stages = im_stages_from_capture(f->source, &f->capture, &f->err);
    return f->stages != NULL;
}

static void add_counter(struct im_buf *times, const char *name, const char *op, const char *kernel,
                        int mean_us) {
    im_fields_add(times, "name", name);
    im_fields_add(times, "op", op);
    im_fields_add(times, "kernel", kernel);
    im_fields_add_int(times, "mean_us", mean_us);
}

static void add_event(struct im_buf *times, int run, const char *name, int index, int elapsed_us) {
    im_fields_add_int(times, "run", run);
    im_fields_add(times, "name", name);
    im_fields_add(times, "type", "operator");
    im_fields_add_int(times, "index", index);
    im_fields_add_int(times, "subgraph", 0);
    im_fields_add_int(times, "elapsed_us", elapsed_us);
}

static const char *finding_codes(struct fixture *f) {
    g_autoptr(GString) codes = g_string_new(NULL);

    im_profile_summarize(f->stages, 1, f->result);
    for (size_t i = 0; i < f->result->profile->findings.count; i++) {
        const struct im_finding *finding = &f->result->profile->findings.items[i];

        assert_non_null(finding->next_step);
        g_string_append_printf(codes, "%s:%s ", finding->code, finding->layers.items[0]);
    }
    return im_arena_strdup(f->result->arena, codes->str);
}

static void the_vpu_table_is_exact(void **state) {
    struct fixture *f = *state;
    g_autoptr(GString) out = g_string_new(NULL);

    add_counter(&f->times, "conv1/tile1", "First", "MyriadXHwOp", 1000);
    add_counter(&f->times, "conv1/tile2", "First", "Copy", 250);
    add_counter(&f->times, "relu1", "Relu", "undef", 0);
    add_counter(&f->times, "pool1", "Second", "MaxPool", 80);
    add_counter(&f->times, "prob", "Third", "SoftMax", 1000);
    assert_true(trace(f, "openvino-counters"));
    im_vpu_write_table(f->stages, false, "per_layer", out);
    assert_string_equal(out->str, "\nDetailed per_layer Profile\n"
                                  "===========================================\n"
                                  "Index  Name      Type             Time (ms)\n"
                                  "-------------------------------------------\n"
                                  "1      conv1     MyriadXHwOp           1.25\n"
                                  "3      pool1     MaxPool               0.08\n"
                                  "4      prob      SoftMax                  1\n"
                                  "-------------------------------------------\n"
                                  "Total inference time:                  2.33\n"
                                  "-------------------------------------------\n");
    assert_string_equal(f->stages->items[1]->layers[1]->name, "relu1");
    assert_ptr_equal(f->stages->items[2]->inputs[0].stage, f->stages->items[1]);
}

/* A cold inference of 9,100 us, then nine of 100. */
static void the_warm_up_is_taken_out_of_running_means(void **state) {
    struct fixture *f = *state;

    add_counter(&f->earlier[0].times, "conv1", "First", "jit_f32", 9100);
    f->earlier[0].inferences = 1;
    f->capture.earlier_count = 1;
    add_counter(&f->times, "conv1", "First", "jit_f32", 1000);
    f->capture.warmup = 1;
    f->capture.inferences = 9;
    assert_true(trace(f, "openvino-counters"));
    assert_true(fabs(f->stages->items[0]->time_ms - 0.1) < 1e-12);
    assert_null(f->stages->items[0]->samples_ms);
}

/* Bursts of 30 inferences. A pause of 4 ms hits the first stage in every third. */
static void pauses_are_taken_out_of_running_means(void **state) {
    struct fixture *f = *state;
    int paused_us = 0;

    for (int i = 0; i <= BURSTS; i++) {
        struct im_buf *times = i < BURSTS ? &f->earlier[i].times : &f->times;
        int inferences = 30 * (i + 1);

        paused_us += i % 3 == 1 ? 4000 : 0;
        add_counter(times, "conv1", "First", "jit_f32", 100 + paused_us / inferences);
        add_counter(times, "pool1", "Second", "jit_f32", 7);
        if (i < BURSTS)
            f->earlier[i].inferences = inferences;
    }
    f->capture.earlier_count = BURSTS;
    f->capture.warmup = 30;
    f->capture.inferences = 30 * BURSTS;
    assert_true(trace(f, "openvino-counters"));
    assert_true(fabs(f->stages->items[0]->time_ms - 0.1) < 0.0025);
    assert_true(fabs(f->stages->items[1]->time_ms - 0.007) < 1e-12);
}

static void add_trace_event(struct im_buf *file, const char *category, int duration_us,
                            const char *name, const char *args) {
    im_buf_printf(
        file,
        "%s\n{\"cat\" : \"%s\",\"pid\" :1,\"tid\" :1,\"dur\" :%d,\"ts\" :5,\"ph\" : \"X\","
        "\"name\" :\"%s\",\"args\" : {%s}}",
        file->size ? "," : "[", category, duration_us, name, args);
}

static void add_trace_run(struct im_buf *file, int duration_us) {
    add_trace_event(file, "Node", duration_us, "conv1_kernel_time",
                    "\"op_name\" : \"First\",\"node_index\" : \"0\"");
    add_trace_event(file, "Session", duration_us, "model_run", "");
}

#define GPU_NODE(op, index, provider)                                                              \
    "\"op_name\" : \"" op "\",\"node_index\" : \"" index "\",\"provider\" : \"" provider           \
    "ExecutionProvider\""

static void a_node_on_cuda_takes_the_time_of_its_kernels(void **state) {
    struct fixture *f = *state;

    add_trace_event(&f->times, "Node", 9, "conv1_kernel_time", GPU_NODE("First", "0", "CUDA"));
    add_trace_event(&f->times, "Kernel", 100, "transpose", "");
    add_trace_event(&f->times, "Kernel", 700, "sgemm", "");
    add_trace_event(&f->times, "Node", 790, "copy_kernel_time",
                    GPU_NODE("MemcpyToHost", "1", "CUDA"));
    add_trace_event(&f->times, "Node", 50, "prob_kernel_time", GPU_NODE("Third", "2", "CPU"));
    add_trace_event(&f->times, "Session", 900, "model_run", "");
    im_buf_printf(&f->times, "\n]");
    assert_true(trace(f, "onnxruntime-trace"));
    assert_true(fabs(f->stages->items[0]->time_ms - 0.8) < 1e-12);
    assert_string_equal(f->stages->items[0]->kernel, "sgemm");
    assert_true(f->stages->items[1]->time_ms == 0 && f->stages->items[2]->time_ms == 0.05);
}

/* The nodes have no names, and the first inference also prepares weights. */
static void nodes_on_webgpu_take_the_times_of_their_dispatches(void **state) {
    struct fixture *f = *state;
    static const int durations_us[] = {5000, 900, 900, 100, 300};

    for (int run = 0; run < 2; run++) {
        add_trace_event(&f->times, "Node", 9, "First_0_kernel_time",
                        GPU_NODE("First", "0", "WebGpu"));
        add_trace_event(&f->times, "Node", 9, "First_1_kernel_time",
                        GPU_NODE("First", "1", "WebGpu"));
        add_trace_event(&f->times, "Session", 900, "model_run", "");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(durations_us); i++)
        add_trace_event(&f->times, "Api", durations_us[i], "&First&Program", "");
    im_buf_printf(&f->times, "\n]");
    f->capture.warmup = 1;
    assert_true(trace(f, "onnxruntime-trace"));
    assert_true(f->stages->items[0]->time_ms == 0.1 && f->stages->items[1]->time_ms == 0.3);
    assert_false(f->stages->times_only_launch);
}

static void times_of_launches_are_named_and_give_no_finding(void **state) {
    struct fixture *f = *state;

    add_trace_event(&f->times, "Node", 900, "to_kernel_time", GPU_NODE("Transpose", "0", "WebGpu"));
    add_trace_event(&f->times, "Session", 900, "model_run", "");
    im_buf_printf(&f->times, "\n]");
    assert_true(trace(f, "onnxruntime-trace"));
    assert_non_null(strstr(f->stages->caveat, "took to queue"));
    assert_string_equal(finding_codes(f), "");
}

static void a_device_without_counters_is_an_error(void **state) {
    struct fixture *f = *state;

    assert_false(trace(f, "openvino-counters"));
    assert_non_null(strstr(f->err.message, "no per-layer counters"));
    assert_false(trace(f, NULL));
    assert_non_null(strstr(f->err.message, "no per-layer counters"));
}

static void a_trace_leaves_out_the_warm_up(void **state) {
    struct fixture *f = *state;

    add_trace_run(&f->times, 9000);
    add_trace_run(&f->times, 10);
    add_trace_run(&f->times, 30);
    im_buf_printf(&f->times, "\n]\n");
    f->capture.warmup = 1;
    f->capture.inferences = 2;
    assert_true(trace(f, "onnxruntime-trace"));
    assert_true(fabs(f->stages->items[0]->time_ms - 0.02) < 1e-12);
    assert_string_equal(f->stages->items[0]->main_layer->name, "conv1");
}

static void a_broken_trace_is_never_used(void **state) {
    struct fixture *f = *state;

    add_trace_run(&f->times, 10);
    add_trace_run(&f->times, 30);
    im_buf_printf(&f->times, "\n]");
    for (f->capture.inferences = 1; f->capture.inferences <= 3; f->capture.inferences++)
        assert_int_equal(trace(f, "onnxruntime-trace"), f->capture.inferences == 2);
    f->capture.inferences = 2;
    char *duration = strstr((char *)f->times.data, ":30");

    duration[1] = 'x';
    assert_false(trace(f, "onnxruntime-trace"));
    assert_non_null(strstr(f->err.message, "event 3 is corrupt"));
    duration[1] = '3';
    while (f->times.size) {
        im_buf_truncate(&f->times, f->times.size - 1);
        assert_false(trace(f, "onnxruntime-trace"));
    }
}

static void a_trace_that_lacks_a_node_is_never_used(void **state) {
    struct fixture *f = *state;

    add_trace_run(&f->times, 10);
    add_trace_run(&f->times, 30);
    im_buf_printf(&f->times, "\n]");
    *g_strrstr((char *)f->times.data, "kernel_time") = 'X';
    f->capture.inferences = 2;
    assert_false(trace(f, "onnxruntime-trace"));
}

static void a_delegate_without_kernels_is_one_row_with_its_layers(void **state) {
    struct fixture *f = *state;

    add_event(&f->times, 0, "TfLiteGpuDelegateV2", 6, 700);
    add_event(&f->times, 0, "Third", 4, 300);
    f->capture.device = "GPU";
    assert_true(trace(f, "litert-events"));
    assert_int_equal(f->stages->items[0]->layer_count, 3);
    assert_null(f->stages->items[0]->main_layer);
    assert_non_null(strstr(f->stages->caveat, "only together"));
    assert_string_equal(finding_codes(f), "device_fallback:prob ");
}

static void events_are_averaged_over_the_inferences_captured(void **state) {
    struct fixture *f = *state;

    add_event(&f->times, 0, "First", 1, 10);
    add_event(&f->times, 1, "First", 1, 30);
    f->capture.inferences = 100;
    assert_true(trace(f, "litert-events"));
    assert_int_equal(f->stages->inferences, 2);
    assert_true(fabs(f->stages->items[0]->time_ms - 0.02) < 1e-12);
    add_event(&f->times, 3, "First", 1, 30);
    assert_false(trace(f, "litert-events"));
}

static void findings_follow_from_the_rows(void **state) {
    struct fixture *f = *state;

    add_counter(&f->times, "conv1", "Convolution", "jit_avx2_I8", 400);
    assert_true(trace(f, "openvino-counters"));
    assert_string_equal(finding_codes(f), "");
    add_counter(&f->times, "to_f32", "Reorder", "ref_any_f32", 200);
    add_counter(&f->times, "pool1", "Convolution", "jit_avx2_f32", 300);
    add_counter(&f->times, "prob", "Third", "ref_any_f32", 100);
    assert_true(trace(f, "openvino-counters"));
    assert_string_equal(finding_codes(f),
                        "reference_kernel:prob precision_fallback:pool1 conversions:to_f32 ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_vpu_table_is_exact),
        TEST(the_warm_up_is_taken_out_of_running_means),
        TEST(pauses_are_taken_out_of_running_means),
        TEST(a_node_on_cuda_takes_the_time_of_its_kernels),
        TEST(nodes_on_webgpu_take_the_times_of_their_dispatches),
        TEST(times_of_launches_are_named_and_give_no_finding),
        TEST(a_device_without_counters_is_an_error),
        TEST(a_trace_leaves_out_the_warm_up),
        TEST(a_broken_trace_is_never_used),
        TEST(a_trace_that_lacks_a_node_is_never_used),
        TEST(a_delegate_without_kernels_is_one_row_with_its_layers),
        TEST(events_are_averaged_over_the_inferences_captured),
        TEST(findings_follow_from_the_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
