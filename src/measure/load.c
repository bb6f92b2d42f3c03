#include "measure/load.h"

#include <string.h>

#include "measure/case_inputs.h"
#include "measure/decoder.h"
#include "measure/effective.h"
#include "measure/infer.h"
#include "measure/values.h"
#include "protocol/clock.h"
#include "protocol/fields.h"
#include "result/identity.h"
#include "runtimes/kinds.h"
#include "runtimes/runtimes.h"
#include "util/log.h"

#define LOAD_PATIENCE_NS (600 * IM_NS_PER_S)
#define STEP_PATIENCE_NS (120 * IM_NS_PER_S)

static const char *keep(struct im_worker *worker, const char *text) {
    return im_arena_strdup(worker->result->arena, text);
}

static bool record_runtime(struct im_worker *worker, const struct im_runtime_copy *runtime,
                           struct im_error *err) {
    struct im_result *result = worker->result;

    result->runtime.name = keep(worker, runtime->name);
    result->runtime.version = keep(worker, runtime->version);
    result->runtime.library = keep(worker, runtime->library);
    result->runtime.sha256 = im_content_of_runtime(runtime, result->arena, err);
    return result->runtime.sha256 != NULL;
}

static bool open_runtime(struct im_worker *worker, const struct im_runtime_copy *runtime,
                         struct im_error *err) {
    const struct im_settings *settings = worker->subject->settings;
    g_autofree char *cpus =
        settings->cpus ? im_target_cpus(worker->target, settings->cpus, err) : NULL;

    if (settings->cpus && !cpus)
        return false;
    g_autofree char *folder =
        im_target_place(worker->target, runtime->folder, (const char *const *)runtime->files, err);

    if (!folder)
        return false;
    g_autofree char *library =
        g_build_filename(folder, runtime->library + strlen(runtime->folder), NULL);
    g_autofree char *library_folder = g_path_get_dirname(library);
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_strings env =
        im_runtime_copy_environment(runtime, library_folder, &settings->env, arena);
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    worker->spawned_ns = im_clock_ns();
    if (settings->timeout_s > 0)
        worker->deadline_ns = worker->spawned_ns + (int64_t)(settings->timeout_s * 1e9);
    worker->number = im_target_spawn(worker->target, library_folder, &env, err);
    im_fields_add(&fields, "runtime", runtime->name);
    im_fields_add(&fields, "library", library);
    im_fields_add(&fields, "cpus", cpus);
    if (!worker->number)
        return false;
    if (!im_worker_request(worker, IM_MSG_DESCRIBE, &fields, STEP_PATIENCE_NS, &reply, err))
        return im_context(err, "starting %s", runtime->name);
    if (worker->records) {
        struct im_result *result = worker->result;
        const char *version = im_fields_get(&reply.fields, "version");

        result->runtime.version = version ? keep(worker, version) : result->runtime.version;
        result->figures.baseline_rss_bytes =
            im_effective_figure(&reply.fields, "baseline_rss_bytes");
        result->effective = json_object();
        if (cpus)
            im_json_set_text(result->effective, "cpus", im_fields_get(&reply.fields, "cpus"));
    }
    return true;
}

static char *place_model(struct im_worker *worker, struct im_error *err) {
    const struct im_case *subject = worker->subject;
    g_autofree char *folder = g_path_get_dirname(subject->path);
    g_autofree char *name = g_path_get_basename(subject->path);
    g_autofree const char **files = g_new0(const char *, subject->graph->external_file_count + 2);

    files[0] = name;
    for (size_t i = 0; i < subject->graph->external_file_count; i++)
        files[i + 1] = subject->graph->external_files[i];
    g_autofree char *placed = im_target_place(worker->target, folder, files, err);

    if (!placed || strcmp(subject->graph->format, "savedmodel") == 0)
        return g_steal_pointer(&placed); /* such a model is its folder */
    return g_build_filename(placed, name, NULL);
}

static void add_settings(struct im_buf *fields, const struct im_case *subject,
                         const char *runtime) {
    const struct im_settings *settings = subject->settings;
    const char *api = im_case_api(subject, runtime);

    im_fields_add(fields, "device", settings->device);
    if (settings->threads > 0)
        im_fields_add_int(fields, "threads", settings->threads);
    im_fields_add(fields, "streams", settings->streams);
    im_fields_add(fields, "hint", settings->hint);
    im_fields_add(fields, "precision", settings->precision);
    im_fields_add(fields, "cache_dir", subject->inputs->pending ? NULL : settings->cache_dir);
    im_fields_add(fields, "content", subject->sha256);
    im_fields_add(fields, "input_type", settings->input_type);
    im_fields_add(fields, "output_type", settings->output_type);
    im_fields_add(fields, "pin", settings->pin);
    im_fields_add(fields, "signature",
                  subject->graph->decoder ? subject->graph->signature : settings->signature);
    for (size_t i = 0; i < subject->properties.count; i++)
        im_fields_add(fields, "property", subject->properties.items[i]);
    im_fields_add(fields, "api", api);
    im_fields_add_int(fields, "requests",
                      strcmp(api, "sync") == 0 ? 1 : MAX(settings->requests, 0));
    if (settings->batch > 0)
        im_fields_add_int(fields, "batch", settings->batch);
}

/* Only some runtimes have these, and the others would not know to warn. */
static void add_decoder_settings(struct im_buf *fields, struct im_worker *worker) {
    static const char *const names[] = {"prompt-batch", "ubatch", "cache-type", "flash-attention",
                                        "gpu-layers"};
    const struct im_runtime_kind *kind = im_runtime_kind_named(worker->result->runtime.name);
    const struct im_settings *settings = worker->subject->settings;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!im_settings_has(settings, names[i]))
            continue;
        const struct im_option *option = im_option_find(im_options, names[i]);
        g_autoptr(json_t) value = im_option_json(option, settings);
        g_autofree char *key = im_option_key(option), *text = im_json_plain(value);

        if (im_runtime_kind_honours(kind, names[i]) && worker->subject->graph->decoder)
            im_fields_add(fields, key, text);
        else
            im_result_warn(worker->result, "setting_ignored",
                           "--%s has no effect: %s has no such setting for this model", names[i],
                           kind->name);
    }
}

static void add_shape(struct im_buf *fields, const char *key, const struct im_shape *shape) {
    IM_AUTO_BUF text = {0};

    im_shape_print(shape, &text);
    im_fields_add(fields, key, im_buf_text(&text));
}

static void add_shapes(struct im_buf *fields, const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->dims.count; i++)
        im_fields_add(fields, "dim", inputs->dims.items[i]);
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (!input->reshaped && !input->container)
            continue;
        im_fields_add(fields, "input", input->tensor->name);
        add_shape(fields, "shape", &input->tensor->shape);
        if (!im_shape_equal(&input->common_shape, &input->tensor->shape))
            add_shape(fields, "common_shape", &input->common_shape);
        for (size_t i = 0; i < input->keys.count; i++)
            im_fields_add(fields, "key", input->keys.items[i]);
    }
}

/* The names point into the answer. */
static GArray *read_ports(const struct im_buf *answer, struct im_arena *arena) {
    GArray *ports = g_array_new(FALSE, TRUE, sizeof(struct im_port));
    struct im_port *port = NULL;
    int axis = 0;

    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        if (strcmp(field.key, "input") == 0) {
            g_array_set_size(ports, ports->len + 1);
            port = &g_array_index(ports, struct im_port, ports->len - 1);
            *port =
                (struct im_port){.name = field.value,
                                 .shape.rank = IM_UNKNOWN,
                                 .dim_names = im_arena_array(arena, IM_MAX_RANK, sizeof(char *))};
            axis = 0;
        } else if (port && strcmp(field.key, "type") == 0) {
            port->type = im_dtype_from_name(field.value);
        } else if (port && strcmp(field.key, "shape") == 0) {
            im_shape_parse(field.value, &port->shape);
        } else if (port && strcmp(field.key, "dim_name") == 0 && axis < IM_MAX_RANK) {
            port->dim_names[axis++] = field.value;
        }
    }
    return ports;
}

bool im_worker_send_input(struct im_worker *worker, size_t port, size_t set, GBytes *bytes,
                          struct im_error *err) {
    const struct im_inputs *fed = im_case_fed(worker->subject);
    struct im_infer_port own = im_infer_port(worker, port);
    const struct im_input *input = own.input;
    g_autoptr(GBytes) sent =
        bytes ? g_bytes_ref(bytes) : im_inputs_bytes(fed, input, set, own.type, err);
    g_autofree char *path = sent ? im_target_place_bytes(worker->target, sent, err) : NULL;
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add_int(&fields, "index", (int64_t)port);
    im_fields_add_int(&fields, "set", (int64_t)set);
    if (!im_shape_equal(im_inputs_shape(fed, input, set), im_inputs_shape(fed, input, 0)))
        add_shape(&fields, "shape", im_inputs_shape(fed, input, set));
    im_fields_add(&fields, "path", path);
    return path && im_worker_request(worker, IM_MSG_INPUT, &fields, STEP_PATIENCE_NS, &reply, err);
}

static void record_input(struct im_worker *worker, struct im_worker_port port) {
    *IM_LIST_ADD(&worker->result->inputs, worker->result->arena) = (struct im_tensor_info){
        keep(worker, port.input->tensor->name), im_dtype_name(port.type),
        worker->subject->inputs->group_count > 1 ? port.input->common_shape
                                                 : port.input->tensor->shape,
        keep(worker, im_input_describe(port.input))};
}

static bool send_inputs(struct im_worker *worker, const struct im_buf *answer,
                        struct im_error *err) {
    const struct im_inputs *inputs = worker->subject->inputs;
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GArray) ports = read_ports(answer, arena);
    size_t sets = worker->flags & IM_WORKER_STREAM ? 0 : im_case_set_count(worker->subject);

    for (size_t i = 0; i < ports->len; i++) {
        const struct im_port *port = &g_array_index(ports, struct im_port, i);
        /* An IR file need not name its tensors. */
        struct im_worker_port own = {.input = !*port->name && ports->len == inputs->count
                                                  ? &inputs->items[i]
                                                  : im_inputs_find(inputs, port->name),
                                     .type = port->type};

        if (!own.input)
            return im_fail(err, IM_ERR_RUNTIME,
                           "the runtime wants an input '%s', which the model file does not list",
                           port->name);
        g_array_append_val(worker->ports, own);
        for (size_t set = 0; set < sets; set++) {
            if (!im_worker_send_input(worker, i, set, NULL, err))
                return false;
        }
        if (worker->records)
            record_input(worker, own);
    }
    return true;
}

static bool record_load(struct im_worker *worker, const struct im_buf *answer,
                        struct im_error *err) {
    struct im_result *result = worker->result;
    IM_AUTO_REPLY reply = {0};

    result->figures.load_ms = im_effective_figure(answer, "load_ns") / 1e6;
    result->figures.loaded_rss_bytes = im_effective_figure(answer, "loaded_rss_bytes");
    im_effective_record(result, answer);
    if (json_is_true(json_object_get(result->effective, "loaded_from_cache")))
        result->figures.cached_load_ms = result->figures.load_ms;
    if (!im_worker_request(worker, IM_MSG_PROPERTIES, NULL, STEP_PATIENCE_NS, &reply, err))
        return im_context(err, "reading the properties");
    result->properties = im_effective_properties(&reply.data);
    im_effective_check_properties(result, &worker->subject->properties);
    im_effective_hide_secrets(result, worker->subject);
    return true;
}

static bool ask_loader(struct im_worker *worker, enum im_message type, const struct im_buf *fields,
                       struct im_reply *reply, struct im_error *err) {
    return im_worker_request(worker, type, fields, LOAD_PATIENCE_NS, reply, err) ||
           im_context(err, "loading %s on %s", worker->subject->model,
                      worker->result->runtime.name);
}

static bool ask_to_load(struct im_worker *worker, const char *model, struct im_buf *fields,
                        struct im_reply *reply, struct im_error *err) {
    const struct im_file_part *bundled = &worker->subject->graph->bundled;

    im_fields_add(fields, "model", model);
    if (bundled->size) {
        im_fields_add_int(fields, "model_offset", (int64_t)bundled->offset);
        im_fields_add_int(fields, "model_bytes", (int64_t)bundled->size);
    }
    add_settings(fields, worker->subject, worker->result->runtime.name);
    add_decoder_settings(fields, worker);
    return ask_loader(worker, IM_MSG_LOAD, fields, reply, err);
}

static bool take_model(struct im_worker *worker, const struct im_buf *answer,
                       struct im_error *err) {
    worker->load_ns = im_fields_get_int(answer, "load_ns", IM_UNKNOWN);
    worker->requests = MAX(im_fields_get_int(answer, "requests", 1), 1);
    worker->group = MAX(im_fields_get_int(answer, "group", 1), 1);
    return (!worker->records || record_load(worker, answer, err)) &&
           (worker->subject->generation ? im_worker_send_prompt(worker, answer, err)
                                        : send_inputs(worker, answer, err));
}

bool im_worker_await(struct im_worker *worker, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};
    bool loaded = ask_loader(worker, IM_MSG_LOADED, NULL, &reply, err) &&
                  take_model(worker, &reply.fields, err);

    return im_content_check(worker->subject->files, err) && loaded;
}

static bool load_model(struct im_worker *worker, const char *model, struct im_error *err) {
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add(&fields, "profile", worker->flags & IM_WORKER_PROFILE ? "1" : NULL);
    im_fields_add(&fields, "finalize", worker->flags & IM_WORKER_FINALIZE ? "1" : NULL);
    im_fields_add(&fields, "stateful", im_case_is_stateful(worker->subject) ? "1" : NULL);
    im_fields_add(&fields, "ahead", worker->flags & IM_WORKER_AHEAD ? "1" : NULL);
    add_shapes(&fields, worker->subject->inputs);
    if (worker->subject->generation)
        im_worker_ask_for_decoder(worker->subject->generation, &fields);
    else
        im_fields_add(&fields, "workload", worker->subject->settings->workload);
    return ask_to_load(worker, model, &fields, &reply, err) &&
           (worker->flags & IM_WORKER_AHEAD || take_model(worker, &reply.fields, err));
}

struct im_runtime_copy *im_worker_runtime(const struct im_target *target,
                                          const struct im_case *subject, struct im_error *err) {
    const struct im_decoder *decoder = subject->graph->decoder;
    struct im_runtime_need need = {.wanted = subject->settings->runtime,
                                   .format = subject->graph->format,
                                   .platform = im_target_platform(target),
                                   .device = subject->settings->device,
                                   .architecture = decoder ? decoder->architecture : NULL,
                                   .ask = im_log_ask};

    if (!need.device && subject->settings->gpu_layers > 0)
        need.device = "GPU";
    return im_runtimes_obtain(&need, err);
}

/* Starts the process, with the runtime open. Returns where the model is on the target. */
static char *start_process(struct im_worker *worker, struct im_error *err) {
    g_autoptr(im_runtime_copy) runtime = im_worker_runtime(worker->target, worker->subject, err);

    if (!runtime || (worker->records && !record_runtime(worker, runtime, err)))
        return NULL;
    g_autofree char *model = place_model(worker, err);

    return model && open_runtime(worker, runtime, err) ? g_steal_pointer(&model) : NULL;
}

/* Only a runtime can tell the inputs of a model that we cannot read. That takes a process of its
 * own, as the shapes must be chosen before the load that counts. */
static bool complete_plan(struct im_target *target, const struct im_case *subject,
                          struct im_error *err) {
    if (!subject->inputs->pending)
        return true;
    g_autoptr(im_result) unused = im_result_new();
    struct im_worker scout = {
        .target = target, .subject = subject, .result = unused, .records = true};
    g_autofree char *model = start_process(&scout, err);
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add(&fields, "inputs_only", "1");
    bool told = model && ask_to_load(&scout, model, &fields, &reply, err);
    g_autoptr(GArray) ports = read_ports(&reply.fields, unused->arena);

    im_worker_close(&scout);
    return told &&
           im_inputs_adopt_ports(subject->inputs, (const void *)ports->data, ports->len, err);
}

bool im_worker_plan(struct im_target *target, const struct im_case *subject, struct im_error *err) {
    if (!complete_plan(target, subject, err) ||
        (subject->shared && !complete_plan(target, subject->shared->owner, err)))
        return false;
    if (subject->shared)
        im_case_pair_inputs(subject);
    return true;
}

static bool settle_plan(struct im_worker *worker, struct im_error *err) {
    const struct im_case *subject = worker->subject;

    if (!im_worker_plan(worker->target, subject, err))
        return false;
    im_case_record_inputs(subject, worker->result);
    im_values_warn(subject, worker->result);
    return true;
}

bool im_worker_load(struct im_worker *worker, struct im_error *err) {
    struct im_result *result = worker->result;

    worker->records = !result->effective;
    g_array_set_size(worker->ports, 0);
    if (!result->target)
        result->target = json_deep_copy(im_target_facts(worker->target));
    if (worker->subject->generation &&
        !im_generation_check_memory(worker->subject->generation, worker->subject->model,
                                    im_json_get_count(result->target, "memory_bytes"), err))
        return false;
    g_autofree char *model =
        !worker->records || settle_plan(worker, err) ? start_process(worker, err) : NULL;
    bool loaded = model && load_model(worker, model, err);

    if (worker->records && result->runtime.sha256)
        im_identity_stamp(result);
    /* A file that has changed is the likelier cause of a failed load too. */
    return im_content_check(worker->subject->files, err) && loaded;
}
