#include "runner/backend/support.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runner/backend/process.h"

void *im_allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);

    if (!memory) {
        fputs("infermeter-runner: out of memory\n", stderr);
        abort();
    }
    return memory;
}

char *im_duplicate(const char *text) {
    size_t size = strlen(text) + 1;

    return memcpy(im_allocate(size, 1), text, size);
}

bool im_same_word(const char *a, const char *b) {
    return a && b && strcasecmp(a, b) == 0;
}

bool im_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool im_ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

char *im_lower_case(char *text) {
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

bool im_parse_switch(const char *text, bool *value) {
    static const struct {
        const char *off, *on;
    } words[] = {
        {.off = "no", .on = "yes"},
        {.off = "false", .on = "true"},
        {.off = "off", .on = "on"},
        {.off = "0", .on = "1"},
    };

    for (size_t i = 0; i < IM_COUNT(words); i++) {
        if (im_same_word(text, words[i].off) || im_same_word(text, words[i].on)) {
            *value = im_same_word(text, words[i].on);
            return true;
        }
    }
    return false;
}

void im_list_add(struct im_buf *list, const char *item) {
    im_buf_printf(list, "%s%s", list->size ? ", " : "", item);
}

void im_fields_put(struct im_buf *fields, const char *key, const char *value) {
    struct im_buf kept = {0};

    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, key) != 0)
            im_fields_add(&kept, field.key, field.value);
    }
    im_fields_add(&kept, key, value);
    im_buf_free(fields);
    *fields = kept;
}

void im_fields_put_int(struct im_buf *fields, const char *key, int64_t value) {
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, value);
    im_fields_put(fields, key, text);
}

void im_model_effective(struct im_model *model, const char *name, const char *value) {
    char key[128];

    snprintf(key, sizeof key, "effective.%s", name);
    if (value && *value)
        im_fields_add(&model->report, key, value);
}

void im_model_effective_int(struct im_model *model, const char *name, int64_t value) {
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, value);
    im_model_effective(model, name, text);
}

void im_model_warn(struct im_model *model, const char *code, const char *format, ...) {
    char message[IM_ERROR_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    im_fields_add(&model->report, "warning", code);
    im_fields_add(&model->report, "message", message);
}

void im_model_ignore(struct im_model *model, const char *flag, const char *reason) {
    im_model_warn(model, "setting_ignored", "%s has no effect: %s", flag, reason);
}

bool im_model_check_placement(struct im_model *model, const char *device, size_t on_cpu,
                              size_t nodes, struct im_error *err) {
    if (nodes && on_cpu == nodes)
        return im_fail(err, IM_ERR_RUNTIME,
                       "%s takes no node of this model, so all of it would run on the CPU\n"
                       "Use --device CPU to measure that.",
                       device);
    if (on_cpu)
        im_model_warn(
            model, "device_fallback",
            "The CPU runs %zu node%s that %s does not take; 'infermeter profile' shows which.",
            on_cpu, on_cpu == 1 ? "" : "s", device);
    return true;
}

static int64_t share(int64_t cores, int64_t takers) {
    return cores > takers ? cores / takers : 1;
}

/* A pool's size counts the thread that calls it, and each slot has such a thread. */
static int64_t beside(int64_t cores, int64_t takers) {
    return cores > takers ? cores - takers + 1 : 1;
}

struct im_core_plan im_plan_cores(const struct im_load_request *request, enum im_pools pools,
                                  int64_t cores) {
    int64_t (*const fit)(int64_t, int64_t) = pools == IM_ONE_POOL ? beside : share;
    struct im_core_plan plan = {.slots = request->async ? request->requests : 1,
                                .threads = request->threads};

    if (plan.slots == 0)
        plan.slots = im_same_word(request->hint, "latency")
                         ? 1
                         : fit(cores, plan.threads ? plan.threads : 1);
    if (plan.threads == 0 && plan.slots > 1)
        plan.threads = fit(cores, plan.slots);
    return plan;
}

bool im_model_plan_threads(struct im_model *model, const struct im_load_request *request,
                           enum im_pools pools, int64_t *threads, struct im_error *err) {
    bool latency = im_same_word(request->hint, "latency");
    bool throughput = request->hint && !latency && !im_same_word(request->hint, "none");
    struct im_core_plan plan = im_plan_cores(request, pools, im_process_core_count());

    if (plan.slots > IM_MAX_SLOTS)
        return im_fail(err, IM_ERR_USAGE, "at most %d requests can be in flight", IM_MAX_SLOTS);
    *threads = plan.threads;
    model->slot_count = (size_t)plan.slots;
    model->group = 1;
    model->async = request->async;

    if (throughput && !request->async)
        im_model_ignore(model, "--hint",
                        "on this runtime it only sets how many requests --api async runs");
    else
        im_model_effective(model, "hint", request->hint);
    if (request->streams)
        im_model_ignore(model, "--streams",
                        "this runtime has no streams; use --api async with --requests");
    if (request->input_type)
        im_model_ignore(model, "--input-type", "this runtime does not convert inputs");
    if (request->output_type)
        im_model_ignore(model, "--output-type", "this runtime does not convert outputs");
    return true;
}

bool im_shapes_find(const struct im_buf *shapes, const char *name, struct im_shape *shape) {
    const char *text = im_fields_get(shapes, name);

    return text && im_shape_parse(text, shape);
}

bool im_shape_fits(const struct im_shape *own, const struct im_shape *given) {
    bool fits = own->rank == IM_UNKNOWN || own->rank == given->rank;

    for (int i = 0; fits && i < own->rank; i++)
        fits = own->dims[i] < 0 || own->dims[i] == given->dims[i];
    return fits;
}

bool im_port_set_rank(struct im_port *port, int64_t rank, struct im_error *err) {
    if (rank > IM_MAX_RANK)
        return im_fail(err, IM_ERR_RUNTIME, "'%s' has %" PRId64 " dimensions; the limit is %d",
                       port->name, rank, IM_MAX_RANK);
    port->shape.rank = (int)rank;
    return true;
}

bool im_tensor_fill(void *tensor, size_t room, const void *bytes, size_t size,
                    struct im_error *err) {
    if (size > room)
        return im_fail(err, IM_ERR_RUNTIME, "the runtime's tensor has %zu bytes, not %zu", room,
                       size);
    if (size)
        memcpy(tensor, bytes, size);
    return true;
}

bool im_port_close_shape(struct im_port *port, const struct im_load_request *request,
                         struct im_error *err) {
    IM_AUTO_BUF text = {0};

    for (int i = 0; i < port->shape.rank && request->open_dim > 0; i++) {
        if (port->shape.dims[i] < 0)
            port->shape.dims[i] = request->open_dim;
    }
    if (im_shape_elements(&port->shape) != IM_UNKNOWN)
        return true;
    im_shape_print(&port->shape, &text);
    return im_fail(err, IM_ERR_RUNTIME,
                   "input '%s' has the open shape %s\nGive its size with --shape '%s[...]'.",
                   port->name, im_buf_text(&text), port->name);
}

bool im_model_check_shape_names(const struct im_model *model, const struct im_load_request *request,
                                struct im_error *err) {
    for (struct im_field field = {0}; im_fields_next(&request->shapes, &field);) {
        IM_AUTO_BUF names = {0};
        bool found = false;

        for (size_t i = 0; i < model->input_count; i++) {
            found = found || strcmp(model->inputs[i].name, field.key) == 0;
            im_list_add(&names, model->inputs[i].name);
        }
        if (!found)
            return im_fail(err, IM_ERR_RUNTIME, "the runtime sees no input '%s'; it has: %s",
                           field.key, im_buf_text(&names));
    }
    return true;
}

int64_t im_port_bytes(const struct im_port *port) {
    int64_t elements = im_shape_elements(&port->shape), bits = im_dtype_bits(port->type);

    if (elements < 0 || bits == 0 || elements > (INT64_MAX - 7) / bits)
        return IM_UNKNOWN;
    int64_t bytes = (elements * bits + 7) / 8;

    return (uint64_t)bytes > SIZE_MAX / 2 ? IM_UNKNOWN : bytes;
}

void im_port_describe(const struct im_port *port, const char *key, struct im_buf *fields) {
    IM_AUTO_BUF shape = {0};

    im_shape_print(&port->shape, &shape);
    im_fields_add(fields, key, port->name);
    im_fields_add(fields, "type", im_dtype_name(port->type));
    im_fields_add(fields, "shape", im_buf_text(&shape));
}

void im_output_add(const struct im_port *port, const void *bytes, size_t size,
                   struct im_buf *answer, struct im_buf *data) {
    im_port_describe(port, "output", answer);
    im_fields_add_int(answer, "bytes", (int64_t)size);
    if (size)
        im_buf_append(data, bytes, size);
}

void im_property_add(struct im_buf *data, const char *name, const char *value, const char *device) {
    im_fields_add(data, "name", name);
    im_fields_add(data, "value", value);
    im_fields_add(data, "device", device);
}

const char **im_strings_split(const void *bytes, size_t size, size_t *count) {
    const char *next = bytes;

    *count = 0;
    for (size_t i = 0; i < size; i++)
        *count += next[i] == '\0';
    const char **strings = (const char **)im_allocate(*count, sizeof *strings);

    for (size_t i = 0; i < *count; i++) {
        strings[i] = next;
        next += strlen(next) + 1;
    }
    return strings;
}
