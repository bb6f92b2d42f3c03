#include "runner/worker/requests.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "protocol/worker_protocol.h"
#include "runner/backend/cache.h"
#include "runner/backend/process.h"
#include "runner/backend/support.h"

enum { MAX_THREADS = 4096 };

static void add_known(struct im_buf *fields, const char *key, int64_t value) {
    if (value != IM_UNKNOWN)
        im_fields_add_int(fields, key, value);
}

static bool require(const struct im_buf *request, const char *key, const char **value,
                    struct im_error *err) {
    *value = im_fields_get(request, key);
    return *value || im_fail(err, IM_ERR_TARGET, "the request has no '%s'", key);
}

/* An absent key gives 0. */
static bool get_count(const struct im_buf *request, const char *key, int64_t most, int64_t *value,
                      struct im_error *err) {
    const char *text = im_fields_get(request, key);

    *value = 0;
    if (text && (!im_parse_int(text, value) || *value < 0 || *value > most))
        return im_fail(err, IM_ERR_USAGE, "%s must be a whole number from 0 to %lld, not '%s'", key,
                       (long long)most, text);
    return true;
}

static void describe_cpus(struct im_buf *answer) {
    struct im_process_cpus cpus;
    IM_AUTO_BUF list = {0};

    im_process_allowed_cpus(&cpus);
    for (int i = 0; i < cpus.count; i++)
        im_buf_printf(&list, "%s%d", i ? "," : "", cpus.ids[i]);
    if (list.size)
        im_fields_add(answer, "cpus", im_buf_text(&list));
}

static bool describe(struct im_worker_state *state, const struct im_buf *request,
                     struct im_answer *answer, struct im_error *err) {
    struct im_library *library = &state->library;
    const char *cpus = im_fields_get(request, "cpus"), *path;

    if (library->handle)
        return im_fail(err, IM_ERR_TARGET, "the worker already holds a runtime");
    if (!require(request, "library", &path, err) || (cpus && !im_process_pin(cpus, err)) ||
        !im_library_open(library, im_fields_get(request, "runtime"), im_duplicate(path), err))
        return false;
    state->opened = true;
    im_fields_add(&answer->fields, "runtime", library->backend->name);
    im_fields_add(&answer->fields, "version", *library->version ? library->version : NULL);
    describe_cpus(&answer->fields);
    add_known(&answer->fields, "baseline_rss_bytes", im_process_rss_bytes());
    if (!im_fields_get_int(request, "list_devices", 0))
        return true;
    if (library->backend->list_devices)
        library->backend->list_devices(library, &answer->fields);
    else
        im_fields_add(&answer->fields, "device", "CPU");
    return true;
}

static bool peak(struct im_worker_state *state, const struct im_buf *request,
                 struct im_answer *answer, struct im_error *err) {
    return im_peak_answer(&state->peak, im_tuned_kernels, request, &answer->fields, &answer->data,
                          err);
}

static bool add_pair(struct im_buf *pairs, const struct im_field *field, struct im_error *err) {
    /* A value may hold '=', and so may a dimension's name. */
    const char *equals =
        strcmp(field->key, "dim") == 0 ? strrchr(field->value, '=') : strchr(field->value, '=');
    IM_AUTO_BUF key = {0};

    if (!equals || equals == field->value)
        return im_fail(err, IM_ERR_USAGE, "the %s '%s' is not NAME=VALUE", field->key,
                       field->value);
    im_buf_append(&key, field->value, (size_t)(equals - field->value));
    im_fields_put(pairs, im_buf_text(&key), equals + 1);
    return true;
}

static bool parse_whole_shape(const char *text, struct im_shape *shape, struct im_error *err) {
    return (im_shape_parse(text, shape) && im_shape_elements(shape) >= 0) ||
           im_fail(err, IM_ERR_USAGE, "'%s' is not a whole shape, such as [1,3,224,224]", text);
}

static bool parse_lists(const struct im_buf *fields, struct im_load_request *request,
                        struct im_error *err) {
    const char *input = "";
    struct im_shape shape;

    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, "property") == 0 && !add_pair(&request->properties, &field, err))
            return false;
        if (strcmp(field.key, "dim") == 0 && !add_pair(&request->dims, &field, err))
            return false;
        if (strcmp(field.key, "trait") == 0 && !add_pair(&request->decoder.traits, &field, err))
            return false;
        if (strcmp(field.key, "input") == 0)
            input = field.value;
        if (strcmp(field.key, "common_shape") == 0)
            im_fields_add(&request->common_shapes, input, field.value);
        if (strcmp(field.key, "key") == 0)
            im_fields_add(&request->map_keys, input, field.value);
        if (strcmp(field.key, "shape") != 0)
            continue;
        if (!parse_whole_shape(field.value, &shape, err))
            return false;
        im_fields_put(&request->shapes, input, field.value);
    }
    return true;
}

static bool parse_load(const struct im_buf *fields, struct im_load_request *request,
                       struct im_error *err) {
    const char *api = im_fields_get(fields, "api");
    bool pin;

    request->device = im_fields_get(fields, "device");
    request->streams = im_fields_get(fields, "streams");
    request->hint = im_fields_get(fields, "hint");
    request->precision = im_fields_get(fields, "precision");
    request->pin = im_fields_get(fields, "pin");
    request->cache_dir = im_fields_get(fields, "cache_dir");
    request->content = im_fields_get(fields, "content");
    request->input_type = im_fields_get(fields, "input_type");
    request->output_type = im_fields_get(fields, "output_type");
    request->signature = im_fields_get(fields, "signature");
    request->cache_type = im_fields_get(fields, "cache_type");
    request->flash_attention = im_fields_get(fields, "flash_attention");
    request->gpu_layers = im_fields_get_int(fields, "gpu_layers", IM_UNKNOWN);
    request->async = im_same_word(api, "async");
    request->profile = im_fields_get_int(fields, "profile", 0) != 0;
    request->finalize = im_fields_get_int(fields, "finalize", 0) != 0;
    request->stateful = im_fields_get_int(fields, "stateful", 0) != 0;
    request->inputs_only = im_fields_get_int(fields, "inputs_only", 0) != 0;
    if (api && !request->async && !im_same_word(api, "sync"))
        return im_fail(err, IM_ERR_USAGE, "api must be sync or async, not '%s'", api);
    if (request->pin) {
        if (!im_parse_switch(request->pin, &pin))
            return im_fail(err, IM_ERR_USAGE, "pin must be yes or no, not '%s'", request->pin);
        request->pin = pin ? "yes" : "no";
    }
    return require(fields, "model", &request->model, err) &&
           get_count(fields, "threads", MAX_THREADS, &request->threads, err) &&
           get_count(fields, "requests", IM_MAX_SLOTS, &request->requests, err) &&
           get_count(fields, "batch", INT32_MAX, &request->batch, err) &&
           get_count(fields, "model_offset", INT64_MAX / 2, &request->model_offset, err) &&
           get_count(fields, "model_bytes", INT64_MAX / 2, &request->model_bytes, err) &&
           get_count(fields, "prompt_batch", INT32_MAX, &request->prompt_batch, err) &&
           get_count(fields, "ubatch", INT32_MAX, &request->ubatch, err) &&
           get_count(fields, "open_dim", INT32_MAX, &request->open_dim, err) &&
           parse_lists(fields, request, err);
}

static bool parse_generation(const struct im_buf *fields, struct im_generator_plan *plan,
                             struct im_decoder_request *request, struct im_error *err) {
    const char *phase = im_fields_get(fields, "phase");

    plan->phase = im_same_word(phase, "prefill")  ? IM_PHASE_PREFILL
                  : im_same_word(phase, "decode") ? IM_PHASE_DECODE
                                                  : IM_PHASE_BOTH;
    if (!get_count(fields, "prompt_tokens", IM_MAX_PROMPT_TOKENS, &plan->prompt_tokens, err) ||
        !get_count(fields, "new_tokens", IM_MAX_NEW_TOKENS, &plan->new_tokens, err) ||
        !get_count(fields, "depth", IM_MAX_PROMPT_TOKENS, &plan->depth, err) ||
        !get_count(fields, "vocabulary", INT32_MAX, &request->vocabulary, err))
        return false;
    if (plan->prompt_tokens == 0)
        return true;
    if (plan->new_tokens < (plan->phase == IM_PHASE_DECODE ? 2 : 1))
        return im_fail(err, IM_ERR_USAGE,
                       "decoding begins with the second token: raise --new-tokens");
    int64_t fill = plan->depth < IM_FILL_TOKENS ? plan->depth : IM_FILL_TOKENS;

    request->context = plan->depth + plan->prompt_tokens + plan->new_tokens;
    request->longest_feed = plan->prompt_tokens > fill ? plan->prompt_tokens : fill;
    return true;
}

static bool check_inputs(const struct im_model *model, struct im_error *err) {
    for (size_t i = 0; i < model->input_count; i++) {
        const struct im_port *port = &model->inputs[i];

        if (port->type != IM_DTYPE_STRING && im_port_bytes(port) == IM_UNKNOWN)
            return im_fail(err, IM_ERR_RUNTIME, "input '%s' %s", port->name,
                           port->type ? "is too large" : "has a type that infermeter cannot fill");
    }
    return true;
}

static bool load_model(struct im_worker_state *state, const struct im_load_request *request,
                       const char *workload, struct im_error *err) {
    const struct im_backend *backend = state->library.backend;

    if (request->profile && !backend->profile)
        return im_fail(err, IM_ERR_RUNTIME,
                       "%s does not tell the time of each layer\nTry another --runtime.",
                       backend->title);
    /* Some runtimes call a missing file an unsupported format. */
    if (access(request->model, R_OK) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", request->model, strerror(errno));
    if (request->cache_dir && !im_cache_prepare(request->cache_dir, err))
        return false;
    im_scatter_heap(&state->scatter, (uint64_t)im_clock_ns() ^ (uint64_t)getpid() << 32);
    state->model = backend->load(&state->library, request, err);
    if (!state->model || request->inputs_only)
        return state->model != NULL;
    if (!check_inputs(state->model, err))
        return false;
    if (!state->model->async && request->requests > 1)
        im_model_ignore(state->model, "--requests",
                        "--api sync runs one request at a time; use --api async");
    state->profile = request->profile;
    state->finalize = request->finalize;
    if (request->decoder.context &&
        !(state->generator = im_generator_new(backend, state->model, &state->generation, err)))
        return false;
    state->feed = im_feed_new(backend, state->model);
    state->loop = im_loop_new(backend, state->model, state->feed, state->generator, workload, err);
    return state->loop != NULL;
}

static void add_new_reports(struct im_worker_state *state, struct im_buf *answer) {
    const struct im_buf *report = &state->model->report;

    im_buf_append(answer, im_buf_text(report) + state->reported_bytes,
                  report->size - state->reported_bytes);
    state->reported_bytes = report->size;
}

static void describe_model(struct im_worker_state *state, struct im_buf *answer) {
    const struct im_model *model = state->model;

    im_fields_add_int(answer, "load_ns", model->load_ns);
    add_known(answer, "loaded_rss_bytes", im_process_rss_bytes());
    add_known(answer, "load_peak_rss_bytes", im_loop_peak_rss_bytes(state->loop));
    im_fields_add_int(answer, "requests", (int64_t)model->slot_count);
    im_fields_add_int(answer, "group", (int64_t)model->group);
    im_fields_add(answer, "api", model->async ? "async" : "sync");
    if (state->generator) {
        im_fields_add_int(answer, "vocabulary", model->decoder.vocabulary);
        im_fields_add_int(answer, "cache_bytes", model->decoder.cache_bytes);
    }
    add_new_reports(state, answer);
}

static void describe_inputs(const struct im_model *model, bool with_names, struct im_buf *answer) {
    for (const struct im_port *port = model->inputs; port < model->inputs + model->input_count;
         port++) {
        im_port_describe(port, "input", answer);
        for (int a = 0; with_names && port->dim_names && a < port->shape.rank; a++)
            im_fields_add(answer, "dim_name", port->dim_names[a]);
    }
}

static bool load(struct im_worker_state *state, const struct im_buf *fields,
                 struct im_answer *answer, struct im_error *err) {
    struct im_load_request request = {0};

    if (!state->opened || state->load_tried)
        return im_fail(err, IM_ERR_TARGET, "LOAD comes once, after DESCRIBE");
    state->load_tried = true;
    bool ok = parse_load(fields, &request, err) &&
              parse_generation(fields, &state->generation, &request.decoder, err) &&
              load_model(state, &request, im_fields_get(fields, "workload"), err);

    if (ok && !request.inputs_only)
        describe_model(state, &answer->fields);
    if (ok)
        describe_inputs(state->model, request.inputs_only, &answer->fields);
    im_buf_free(&request.properties);
    im_buf_free(&request.dims);
    im_buf_free(&request.shapes);
    im_buf_free(&request.common_shapes);
    im_buf_free(&request.map_keys);
    im_buf_free(&request.decoder.traits);
    return ok;
}

static bool input(struct im_worker_state *state, const struct im_buf *request,
                  struct im_answer *answer, struct im_error *err) {
    const char *path, *shape_text = im_fields_get(request, "shape");
    struct im_shape shape;
    int64_t index, set;

    (void)answer;
    return require(request, "path", &path, err) &&
           get_count(request, "index", INT32_MAX, &index, err) &&
           get_count(request, "set", INT32_MAX, &set, err) &&
           (!shape_text || parse_whole_shape(shape_text, &shape, err)) &&
           im_feed_add(state->feed, index, set, shape_text ? &shape : NULL, path, err);
}

static bool run(struct im_worker_state *state, const struct im_buf *request,
                struct im_answer *answer, struct im_error *err) {
    const int64_t longest_period_ns = INT64_MAX / 2 / IM_MAX_ROUND_SAMPLES;
    struct im_loop_plan plan = {.continues = im_fields_get_int(request, "continues", 0) != 0};

    if (!get_count(request, "iterations", INT64_MAX, &plan.iterations, err) ||
        !get_count(request, "time_ns", INT64_MAX, &plan.time_ns, err) ||
        !get_count(request, "limit", INT64_MAX, &plan.limit, err) ||
        !get_count(request, "warmup", INT64_MAX, &plan.warmup, err) ||
        !get_count(request, "period_ns", longest_period_ns, &plan.period_ns, err) ||
        !im_loop_run(state->loop, &plan, &answer->round, &answer->fields, err))
        return false;
    im_fields_add_int(&answer->fields, "first_number", answer->round.first_number);
    im_fields_add_int(&answer->fields, "wall_ns", answer->round.wall_ns);
    im_fields_add_int(&answer->fields, "cpu_ns", answer->round.cpu_ns);
    im_fields_add_int(&answer->fields, "missed", answer->round.missed);
    if (state->generator) {
        im_fields_add_int(&answer->fields, "fill_ns", answer->round.fill_ns);
        im_generator_report(state->generator, &answer->fields, &answer->data);
    }
    add_known(&answer->fields, "peak_rss_bytes", im_loop_peak_rss_bytes(state->loop));
    add_new_reports(state, &answer->fields);
    return true;
}

static bool outputs(struct im_worker_state *state, const struct im_buf *request,
                    struct im_answer *answer, struct im_error *err) {
    int64_t set;

    return get_count(request, "set", INT32_MAX, &set, err) &&
           im_loop_outputs(state->loop, set, &answer->fields, &answer->data, err);
}

static bool has_generator(const struct im_worker_state *state, struct im_error *err) {
    return state->generator || im_fail(err, IM_ERR_TARGET, "the worker holds no decoder");
}

static bool prompt(struct im_worker_state *state, const struct im_buf *request,
                   struct im_answer *answer, struct im_error *err) {
    const char *path;

    (void)answer;
    return has_generator(state, err) && require(request, "path", &path, err) &&
           im_generator_read_prompt(state->generator, path, err);
}

static bool logits(struct im_worker_state *state, const struct im_buf *request,
                   struct im_answer *answer, struct im_error *err) {
    return has_generator(state, err) &&
           im_generator_logits(state->generator, request, &answer->fields, &answer->data, err);
}

static bool feed(struct im_worker_state *state, const struct im_buf *request,
                 struct im_answer *answer, struct im_error *err) {
    (void)answer, (void)err;
    im_buf_append(&state->fed, request->data, request->size);
    return true;
}

/* Where the next set of an INFER begins. */
struct fed_place {
    struct im_field field;
    size_t offset;
};

static bool lend_set(struct im_worker_state *state, const struct im_buf *request,
                     struct fed_place *place, struct im_error *err) {
    struct im_field *field = &place->field;
    struct im_shape shape = {0};
    size_t index = 0;
    int64_t size;

    while (index < state->model->input_count && im_fields_next(request, field)) {
        if (strcmp(field->key, "shape") == 0 && !parse_whole_shape(field->value, &shape, err))
            return false;
        if (strcmp(field->key, "bytes") != 0)
            continue;
        if (!im_parse_int(field->value, &size) || (uint64_t)size > state->fed.size - place->offset)
            break;
        if (!im_feed_lend(state->feed, index++, &shape,
                          size ? state->fed.data + place->offset : NULL, (size_t)size, err))
            return false;
        place->offset += (size_t)size;
    }
    return index == state->model->input_count ||
           im_fail(err, IM_ERR_TARGET, "INFER asks for more than was fed");
}

static bool infer(struct im_worker_state *state, const struct im_buf *request,
                  struct im_answer *answer, struct im_error *err) {
    struct fed_place place = {0};
    int64_t sets, done = 0;

    if (!get_count(request, "sets", INT32_MAX, &sets, err))
        return false;
    for (; done < sets && lend_set(state, request, &place, err) &&
           im_loop_outputs(state->loop, 0, &answer->fields, &answer->data, err);
         done++)
        im_fields_add(&answer->fields, "set_end", "");
    im_feed_take_back(state->feed);
    im_buf_truncate(&state->fed, 0);
    im_fields_add_int(&answer->fields, "sets", done);
    if (done < sets) {
        im_fields_add_int(&answer->fields, "kind", err->kind);
        im_fields_add(&answer->fields, "message", err->message);
    }
    return true;
}

static bool properties(struct im_worker_state *state, const struct im_buf *request,
                       struct im_answer *answer, struct im_error *err) {
    (void)request;
    return !state->library.backend->properties ||
           state->library.backend->properties(state->model, &answer->data, err);
}

static bool profile(struct im_worker_state *state, const struct im_buf *request,
                    struct im_answer *answer, struct im_error *err) {
    (void)request;
    if (!state->profile)
        return im_fail(err, IM_ERR_TARGET, "PROFILE needs a model loaded with profile=1");
    im_fields_add_int(&answer->fields, "inferences", im_loop_inferences(state->loop));
    return state->library.backend->profile(state->model, &answer->fields, &answer->data, err);
}

static bool finalized(struct im_worker_state *state, const struct im_buf *request,
                      struct im_answer *answer, struct im_error *err) {
    (void)request;
    if (!state->finalize)
        return im_fail(err, IM_ERR_TARGET, "FINALIZED needs a model loaded with finalize=1");
    if (state->library.backend->finalized)
        return state->library.backend->finalized(state->model, &answer->fields, &answer->data, err);
    im_fields_add(&answer->fields, "kind", "none");
    im_fields_add(&answer->fields, "reason", "the runtime writes none");
    return true;
}

static const struct handler {
    enum im_message type;
    bool needs_model;
    bool (*handle)(struct im_worker_state *state, const struct im_buf *request,
                   struct im_answer *answer, struct im_error *err);
    const char *keys; /* each between blanks; NULL if the request is bytes */
} handlers[] = {
    {IM_MSG_PEAK, false, peak, " time_ns cpu cache_bytes memory_bytes "},
    {IM_MSG_DESCRIBE, false, describe, " runtime library cpus list_devices "},
    {IM_MSG_LOAD, false, load,
     " model model_offset model_bytes device threads streams hint precision pin cache_dir "
     "input_type output_type property"
     " prompt_batch ubatch cache_type flash_attention gpu_layers"
     " profile finalize api requests input shape common_shape key dim batch open_dim content"
     " prompt_tokens new_tokens depth phase vocabulary trait"
     " workload signature stateful inputs_only ahead "},
    {IM_MSG_INPUT, true, input, " index set shape path "},
    {IM_MSG_RUN, true, run, " iterations time_ns limit warmup period_ns continues "},
    {IM_MSG_OUTPUTS, true, outputs, " set "},
    {IM_MSG_PROMPT, true, prompt, " path "},
    {IM_MSG_LOGITS, true, logits, " reset token "},
    {IM_MSG_FEED, true, feed, NULL},
    {IM_MSG_INFER, true, infer, " sets shape bytes "},
    {IM_MSG_PROPERTIES, true, properties, ""},
    {IM_MSG_PROFILE, true, profile, ""},
    {IM_MSG_FINALIZED, true, finalized, ""},
};

static bool check_keys(const struct im_buf *request, const char *keys, struct im_error *err) {
    if (!im_fields_valid(request))
        return im_fail(err, IM_ERR_TARGET, "the worker got a damaged request");
    const char *unknown = im_fields_unknown_key(request, keys);

    return !unknown ||
           im_fail(err, IM_ERR_TARGET, "the worker does not know the key '%s'", unknown);
}

bool im_requests_handle(struct im_worker_state *state, enum im_message type,
                        const struct im_buf *request, struct im_answer *answer,
                        struct im_error *err) {
    for (size_t i = 0; i < IM_COUNT(handlers); i++) {
        if (handlers[i].type != type)
            continue;
        if (handlers[i].needs_model && !state->loop)
            return im_fail(err, IM_ERR_TARGET, "the worker holds no model");
        return (!handlers[i].keys || check_keys(request, handlers[i].keys, err)) &&
               handlers[i].handle(state, request, answer, err);
    }
    return im_fail(err, IM_ERR_TARGET, "the worker does not know request %d", (int)type);
}

void im_answer_free(struct im_answer *answer) {
    im_buf_free(&answer->fields);
    im_buf_free(&answer->data);
    answer->round = (struct im_loop_round){0};
}

void im_requests_exit(int status) {
    fflush(NULL);
    _exit(status);
}
