/* Measuring by hand on a target that has an unpacked bundle and no host. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/support.h"
#include "runner/worker/requests.h"
#include "runner/worker/worker.h"

enum { EXIT_USAGE = 2, DEFAULT_TIME_S = 3, DEFAULT_WARMUP = 5 };

static const char usage[] =
    "Usage: infermeter-runner --bench --library FILE --model FILE [OPTION...]\n"
    "\n"
    "Times a model on this machine, without the infermeter program.\n"
    "\n"
    "  --library FILE      the runtime's C library\n"
    "  --model FILE        the model\n"
    "  --iterations N      time N inferences\n"
    "  --time SECONDS      time for this long (default: 3, unless --iterations is given)\n"
    "  --warmup N          untimed inferences first (default: 5)\n"
    "  --shape NAME[1,3]   an input's shape; repeatable (default: 1 for an open dimension)\n"
    "  --input FILE        the raw bytes of the next input; repeatable (default: zeros)\n"
    "  --set KEY=VALUE     a property of the runtime; repeatable\n"
    "  --runtime, --device, --threads, --streams, --hint, --precision, --api, --requests,\n"
    "  --cache-dir, --cpus   as for 'infermeter bench'\n";

enum request { DESCRIBE, LOAD, INPUTS, RUN, REQUEST_COUNT };

static const struct flag {
    const char *name, *alias;
    enum request request;
    const char *key;
} flags[] = {
    {.name = "--library", .request = DESCRIBE, .key = "library"},
    {.name = "--runtime", .request = DESCRIBE, .key = "runtime"},
    {.name = "--cpus", .request = DESCRIBE, .key = "cpus"},
    {.name = "--model", .alias = "-m", .request = LOAD, .key = "model"},
    {.name = "--device", .alias = "-d", .request = LOAD, .key = "device"},
    {.name = "--threads", .alias = "-nthreads", .request = LOAD, .key = "threads"},
    {.name = "--streams", .alias = "-nstreams", .request = LOAD, .key = "streams"},
    {.name = "--requests", .alias = "-nireq", .request = LOAD, .key = "requests"},
    {.name = "--hint", .alias = "-hint", .request = LOAD, .key = "hint"},
    {.name = "--api", .alias = "-api", .request = LOAD, .key = "api"},
    {.name = "--precision", .alias = "-infer_precision", .request = LOAD, .key = "precision"},
    {.name = "--cache-dir", .alias = "-cache_dir", .request = LOAD, .key = "cache_dir"},
    {.name = "--set", .request = LOAD, .key = "property"},
    {.name = "--shape", .alias = "-shape", .request = LOAD, .key = "shape"},
    {.name = "--input", .alias = "-i", .request = INPUTS, .key = "path"},
    {.name = "--iterations", .alias = "-niter", .request = RUN, .key = "iterations"},
    {.name = "--time", .alias = "-t", .request = RUN, .key = "time_ns"},
    {.name = "--warmup", .request = RUN, .key = "warmup"},
};

static bool add_shape(struct im_buf *load, const char *text, struct im_error *err) {
    const char *bracket = strrchr(text, '[');
    IM_AUTO_BUF name = {0};

    if (!bracket || bracket == text)
        return im_fail(err, IM_ERR_USAGE, "--shape takes NAME[1,3,224,224], not '%s'", text);
    im_buf_append(&name, text, (size_t)(bracket - text));
    im_fields_add(load, "input", im_buf_text(&name));
    im_fields_add(load, "shape", bracket);
    return true;
}

static bool add_time(struct im_buf *run, const char *text, struct im_error *err) {
    char *end, number[24];
    double seconds = strtod(text, &end);

    if (*end || !(seconds > 0 && seconds < 1e9))
        return im_fail(err, IM_ERR_USAGE, "--time takes seconds, not '%s'", text);
    snprintf(number, sizeof number, "%.0f", seconds * (double)IM_NS_PER_S);
    im_fields_put(run, "time_ns", number);
    return true;
}

static bool add_flag(struct im_buf *requests, const char *name, const char *value,
                     struct im_error *err) {
    for (const struct flag *flag = flags; flag < flags + IM_COUNT(flags); flag++) {
        struct im_buf *request = &requests[flag->request];

        if (strcmp(name, flag->name) != 0 && !(flag->alias && strcmp(name, flag->alias) == 0))
            continue;
        if (!value)
            return im_fail(err, IM_ERR_USAGE, "%s needs a value", name);
        if (strcmp(flag->key, "shape") == 0)
            return add_shape(request, value, err);
        if (strcmp(flag->key, "time_ns") == 0)
            return add_time(request, value, err);
        if (strcmp(flag->key, "property") == 0 || strcmp(flag->key, "path") == 0)
            im_fields_add(request, flag->key, value);
        else
            im_fields_put(request, flag->key, value);
        return true;
    }
    return im_fail(err, IM_ERR_USAGE, "unknown option '%s'; --help lists them", name);
}

static bool parse(char **arguments, struct im_buf *requests, struct im_error *err) {
    im_fields_add_int(&requests[LOAD], "open_dim", 1);
    im_fields_add_int(&requests[RUN], "warmup", DEFAULT_WARMUP);
    for (; *arguments; arguments += 2) {
        if (!add_flag(requests, arguments[0], arguments[1], err))
            return false;
    }
    if (!im_fields_get(&requests[DESCRIBE], "library") || !im_fields_get(&requests[LOAD], "model"))
        return im_fail(err, IM_ERR_USAGE, "--bench needs --library and --model; see --help");
    if (!im_fields_get(&requests[RUN], "iterations") && !im_fields_get(&requests[RUN], "time_ns"))
        im_fields_add_int(&requests[RUN], "time_ns", DEFAULT_TIME_S * IM_NS_PER_S);
    if (!im_fields_get(&requests[LOAD], "api") &&
        im_fields_get_int(&requests[LOAD], "requests", 0) > 1)
        im_fields_add(&requests[LOAD], "api", "async");
    return true;
}

static bool send_inputs(struct im_worker_state *state, const struct im_buf *inputs,
                        struct im_error *err) {
    int64_t index = 0;

    for (struct im_field field = {0}; im_fields_next(inputs, &field); index++) {
        if (!im_feed_add(state->feed, index, 0, NULL, field.value, err))
            return false;
    }
    return true;
}

static void print_model(const struct im_worker_state *state, const struct im_buf *inputs) {
    const struct im_model *model = state->model;
    const size_t prefix = strlen("effective.");
    struct im_field file = {0};

    printf("Runtime      %s %s\n", state->library.backend->name, state->library.version);
    printf("Settings     api=%s requests=%zu", model->async ? "async" : "sync", model->slot_count);
    for (struct im_field field = {0}; im_fields_next(&model->report, &field);) {
        if (strncmp(field.key, "effective.", prefix) == 0)
            printf(" %s=%s", field.key + prefix, field.value);
    }
    putchar('\n');
    for (size_t i = 0; i < model->input_count; i++) {
        IM_AUTO_BUF shape = {0};

        im_shape_print(&model->inputs[i].shape, &shape);
        printf("Input        %s %s%s: %s\n", model->inputs[i].name,
               im_dtype_name(model->inputs[i].type), im_buf_text(&shape),
               im_fields_next(inputs, &file) ? file.value : "zeros");
    }
    printf("Load         %.3f ms\n", (double)model->load_ns / 1e6);
    fflush(stdout);
    for (struct im_field field = {0}; im_fields_next(&model->report, &field);) {
        if (strcmp(field.key, "message") == 0)
            fprintf(stderr, "warning: %s\n", field.value);
    }
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static void print_round(const struct im_answer *answer) {
    size_t count = (size_t)answer->round.count;
    int64_t peak_bytes = im_fields_get_int(&answer->fields, "peak_rss_bytes", IM_UNKNOWN);

    printf("Iterations   %zu\n", count);
    if (count == 0)
        return;
    double *ms = im_allocate(count, sizeof *ms), sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += ms[i] = (double)answer->round.samples[i].duration_ns / 1e6;
    qsort(ms, count, sizeof *ms, ascending);
    printf("Latency      median %.6f ms, min %.6f ms, mean %.6f ms, max %.6f ms\n",
           (ms[(count - 1) / 2] + ms[count / 2]) / 2, ms[0], sum / (double)count, ms[count - 1]);
    printf("Throughput   %.2f inferences/s\n", (double)count * 1e9 / (double)answer->round.wall_ns);
    if (peak_bytes != IM_UNKNOWN)
        printf("Peak memory  %.1f MiB\n", (double)peak_bytes / (1 << 20));
    free(ms);
}

static bool bench(const struct im_buf *requests, struct im_error *err) {
    struct im_worker_state state = {0};
    struct im_answer answer = {0};
    bool ok = im_requests_handle(&state, IM_MSG_DESCRIBE, &requests[DESCRIBE], &answer, err) &&
              im_requests_handle(&state, IM_MSG_LOAD, &requests[LOAD], &answer, err) &&
              send_inputs(&state, &requests[INPUTS], err);

    if (ok)
        print_model(&state, &requests[INPUTS]);
    ok = ok && im_requests_handle(&state, IM_MSG_RUN, &requests[RUN], &answer, err);
    if (ok)
        print_round(&answer);
    im_answer_free(&answer);
    return ok;
}

int im_standalone_main(int argc, char **argv) {
    struct im_buf requests[REQUEST_COUNT] = {{0}};
    struct im_error err = {0};
    int first = 0;

    while (first < argc && (strcmp(argv[first], "--bench") == 0 || (!first && *argv[0] != '-')))
        first++;
    for (int i = first; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) < 0;
    }
    if (parse(argv + first, requests, &err) && bench(requests, &err))
        im_requests_exit(EXIT_SUCCESS);
    fprintf(stderr, "infermeter-runner: %s\n", err.message);
    im_requests_exit(err.kind == IM_ERR_USAGE ? EXIT_USAGE : EXIT_FAILURE);
}
