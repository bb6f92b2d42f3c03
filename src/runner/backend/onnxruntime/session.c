/* Creating an ONNX Runtime session, and the files that it writes: cache, profile, final graph. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "runner/backend/cache.h"
#include "runner/backend/files.h"
#include "runner/backend/onnxruntime/model.h"

static const char graph_name[] = "model.onnx";

static bool create(struct im_ort_model *model, const char *path, const void *options,
                   struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    int64_t start_ns = im_clock_ns();
    void *status = ort->CreateSession(ort->env, path, options, &model->session);

    model->base.load_ns = im_clock_ns() - start_ns;
    return im_ort_check(ort, status, err);
}

/* Also writes the optimized graph into the folder, with its large weights in a file beside it. */
static bool create_and_save(struct im_ort_model *model, const char *path, const char *folder,
                            struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    IM_AUTO_BUF saved = {0};
    void *options;

    im_buf_printf(&saved, "%s/%s", folder, graph_name);
    if (!im_ort_check(ort, ort->CloneSessionOptions(model->options, &options), err))
        return false;
    bool ok =
        im_ort_check(ort, ort->SetOptimizedModelFilePath(options, im_buf_text(&saved)), err) &&
        im_ort_check(
            ort,
            ort->AddSessionConfigEntry(
                options, "session.optimized_model_external_initializers_file_name", "weights.bin"),
            err) &&
        create(model, path, options, err);

    ort->ReleaseSessionOptions(options);
    return ok;
}

static bool create_from_cache(struct im_ort_model *model, const char *entry) {
    const struct im_ort_api *ort = model->ort;
    IM_AUTO_BUF saved = {0};
    struct im_error err;
    void *options;

    im_buf_printf(&saved, "%s/%s", entry, graph_name);
    if (!im_cache_filled(im_buf_text(&saved)) ||
        !im_ort_check(ort, ort->CloneSessionOptions(model->options, &options), &err))
        return false;
    bool ok =
        im_ort_check(ort, ort->SetSessionGraphOptimizationLevel(options, IM_ORT_OPTIMIZE_NOTHING),
                     &err) &&
        create(model, im_buf_text(&saved), options, &err);

    ort->ReleaseSessionOptions(options);
    return ok;
}

static bool create_through_cache(struct im_ort_model *model, const struct im_load_request *request,
                                 struct im_error *err) {
    IM_AUTO_BUF entry = {0};
    IM_AUTO_BUF folder = {0};
    struct im_error unsaved;

    im_cache_entry(model->library, request, request->cache_dir, &entry);
    bool hit = create_from_cache(model, im_buf_text(&entry));

    im_model_effective(&model->base, "loaded_from_cache", hit ? "true" : "false");
    if (hit)
        return true;
    im_scratch_remove(im_buf_text(&entry)); /* it may be damaged */
    if (!im_scratch_create(request->cache_dir, &folder, err))
        return false;
    bool saved = create_and_save(model, request->model, im_buf_text(&folder), &unsaved);

    if (!saved || rename(im_buf_text(&folder), im_buf_text(&entry)) != 0)
        im_scratch_remove(im_buf_text(&folder));
    if (!saved)
        im_model_ignore(&model->base, "--cache-dir", unsaved.message);
    return saved || create(model, request->model, model->options, err);
}

static bool create_and_keep_graph(struct im_ort_model *model, const char *path,
                                  struct im_error *err) {
    IM_AUTO_BUF folder = {0};
    struct im_error unsaved;

    if (!im_scratch_create(NULL, &folder, err))
        return false;
    bool saved = create_and_save(model, path, im_buf_text(&folder), &unsaved);

    /* A provider that compiles its nodes cannot save them. */
    if (!saved)
        im_buf_printf(&model->why_not_finalized, "%s", unsaved.message);
    else if (!im_slurp(im_scratch_open(im_buf_text(&folder), graph_name), &model->finalized))
        im_buf_printf(&model->why_not_finalized, "ONNX Runtime wrote no optimized model");
    im_scratch_remove(im_buf_text(&folder));
    return saved || create(model, path, model->options, err);
}

static bool enable_profiling(struct im_ort_model *model, struct im_error *err) {
    IM_AUTO_BUF prefix = {0};

    if (!im_scratch_create(NULL, &model->trace_folder, err))
        return false;
    im_buf_printf(&prefix, "%s/trace", im_buf_text(&model->trace_folder));
    return im_ort_check(model->ort,
                        model->ort->EnableProfiling(model->options, im_buf_text(&prefix)), err);
}

static void remove_trace_folder(struct im_ort_model *model) {
    if (model->trace_folder.size)
        im_scratch_remove(im_buf_text(&model->trace_folder));
    im_buf_free(&model->trace_folder);
}

bool im_ort_create_session(struct im_ort_model *model, const struct im_load_request *request,
                           struct im_error *err) {
    bool cached = request->cache_dir && !model->provider_caches;
    bool ok = !request->profile || enable_profiling(model, err);

    if (cached && !im_ort_on_cpu(model) && !im_same_word(model->provider, "CUDA")) {
        im_model_ignore(&model->base, "--cache-dir", "this ONNX Runtime provider has no cache");
        cached = false;
    }
    /* A profile takes the model as written, as a saved graph numbers its nodes in another way. */
    if (request->finalize)
        ok = ok && create_and_keep_graph(model, request->model, err);
    else if (cached && !request->profile)
        ok = ok && create_through_cache(model, request, err);
    else
        ok = ok && create(model, request->model, model->options, err);

    /* The profiler has its file open by now. Without a name, it is gone however we end. */
    if (ok && request->profile)
        model->trace = im_scratch_open(im_buf_text(&model->trace_folder), "trace");
    if (!ok || model->trace >= 0)
        remove_trace_folder(model);
    return ok;
}

bool im_ort_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    struct im_ort_model *model = (struct im_ort_model *)base;
    const struct im_ort_api *ort = model->ort;
    char *path;

    if (!im_ort_check(ort, ort->SessionEndProfiling(model->session, ort->allocator, &path), err))
        return false;
    if (!*path)
        return im_fail(err, IM_ERR_RUNTIME, "ONNX Runtime gave no profile");
    bool ok = im_slurp(model->trace >= 0 ? model->trace : open(path, O_RDONLY | O_CLOEXEC), data) ||
              im_fail(err, IM_ERR_RUNTIME, "cannot read ONNX Runtime's profile %s: %s", path,
                      strerror(errno));

    model->trace = -1;
    remove_trace_folder(model);
    im_fields_add(answer, "kind", "onnxruntime-trace");
    im_fields_add(answer, "calls", im_ort_decoder_calls(model));
    return ok;
}

bool im_ort_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                      struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;

    (void)err;
    if (model->why_not_finalized.size) {
        im_fields_add(answer, "kind", "none");
        im_fields_add(answer, "reason", im_buf_text(&model->why_not_finalized));
        return true;
    }
    im_fields_add(answer, "kind", "onnx");
    im_buf_append(data, model->finalized.data, model->finalized.size);
    return true;
}
