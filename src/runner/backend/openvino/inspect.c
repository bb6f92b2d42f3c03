/* Looking inside a compiled model: its counters and its graph. */
#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/backend/files.h"
#include "runner/backend/openvino/model.h"

bool im_ov_read_counters(const struct im_ov_model *model, struct im_ov_counters *counters,
                         struct im_error *err) {
    const struct im_ov_api *ov = model->ov;

    return im_ov_check(ov, ov->infer_request_get_profiling_info(model->slots[0].handle, counters),
                       err) ||
           im_context(err, "%s gives no time for each layer", model->device);
}

bool im_ov_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                   struct im_error *err) {
    static const char *const statuses[] = {[IM_OV_NOT_RUN] = "not_run",
                                           [IM_OV_OPTIMIZED_OUT] = "optimized_out",
                                           [IM_OV_EXECUTED] = "executed"};
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_ov_api *ov = model->ov;
    struct im_ov_counters counters = {0};

    if (!im_ov_read_counters(model, &counters, err))
        return false;
    for (size_t i = 0; i < counters.count; i++) {
        const struct im_ov_counter *counter = &counters.items[i];

        im_fields_add(data, "name", counter->name);
        im_fields_add(data, "op", counter->op);
        im_fields_add(data, "kernel", counter->kernel);
        im_fields_add(data, "status",
                      (size_t)counter->status < IM_COUNT(statuses) ? statuses[counter->status]
                                                                   : NULL);
        im_fields_add_int(data, "mean_us", im_ov_timed_mean_us(model, i, counter->real_us));
    }
    ov->profiling_info_list_free(&counters);
    im_fields_add(answer, "kind", "openvino-counters");
    return true;
}

/* The C interface cannot write a graph, but these C++ functions can. Their arguments hold no type
 * whose layout differs between releases or between libstdc++'s two string formats. */
struct serializer {
    void (*open_stream)(void *stream, const char *path, int mode);
    void (*close_stream)(void *stream);
    void (*construct)(void *pass, void *xml, void *weights, int version);
    bool (*run)(void *pass, const void *shared_graph);
};

static const struct im_symbol serializer_symbols[] = {
    {.name = "_ZNSt14basic_ofstreamIcSt11char_traitsIcEEC1EPKcSt13_Ios_Openmode",
     .offset = offsetof(struct serializer, open_stream)},
    {.name = "_ZNSt14basic_ofstreamIcSt11char_traitsIcEED1Ev",
     .offset = offsetof(struct serializer, close_stream)},
    {.name = "_ZN2ov4pass9SerializeC1ERSoS2_NS1_7VersionE",
     .offset = offsetof(struct serializer, construct)},
    {.name = "_ZN2ov4pass9Serialize12run_on_modelERKSt10shared_ptrINS_5ModelEE",
     .offset = offsetof(struct serializer, run)},
};

enum { OBJECT_BYTES = 4096, WRITE_BINARY_TRUNCATE = 52, PATIENCE_S = 60 };

/* In a child, as C cannot catch what this may throw. */
static bool serialize(const struct serializer *serializer, const void *graph, const char *path) {
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        void *xml = im_allocate(1, OBJECT_BYTES), *weights = im_allocate(1, OBJECT_BYTES);
        void *pass = im_allocate(1, OBJECT_BYTES);

        alarm(PATIENCE_S);
        serializer->open_stream(xml, path, WRITE_BINARY_TRUNCATE);
        serializer->open_stream(weights, "/dev/null", WRITE_BINARY_TRUNCATE);
        serializer->construct(pass, xml, weights, 0);
        serializer->run(pass, graph); /* the C handle is a lone std::shared_ptr */
        serializer->close_stream(xml);
        _exit(0);
    }
    while (child > 0 && waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            return false;
    }
    return child > 0 && status == 0;
}

static bool read_graph(const struct im_ov_model *model, struct im_buf *data, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    struct serializer serializer;
    IM_AUTO_BUF folder = {0};
    IM_AUTO_BUF path = {0};
    void *graph;

    if (!im_library_bind(model->library, serializer_symbols, IM_COUNT(serializer_symbols),
                         &serializer, err))
        return im_fail(err, IM_ERR_RUNTIME,
                       "only builds of OpenVINO for Linux can be made to write their graph");
    if (!im_ov_check(ov, ov->compiled_model_get_runtime_model(model->compiled, &graph), err))
        return false;
    bool ok = im_scratch_create(NULL, &folder, err);

    if (ok) {
        im_buf_printf(&path, "%s/graph.xml", im_buf_text(&folder));
        ok = (serialize(&serializer, graph, im_buf_text(&path)) &&
              im_slurp(im_scratch_open(im_buf_text(&folder), "graph"), data) && data->size) ||
             im_fail(err, IM_ERR_RUNTIME, "OpenVINO could not write its graph");
        im_scratch_remove(im_buf_text(&folder));
    }
    ov->model_free(graph);
    return ok;
}

bool im_ov_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err) {
    bool written = read_graph((struct im_ov_model *)base, data, err);

    im_fields_add(answer, "kind", written ? "openvino-xml" : "none");
    im_fields_add(answer, "reason", written ? NULL : err->message);
    return true;
}
