/* What a compiled model says of itself, and how many slots follow from that. */
#include <stdlib.h>
#include <string.h>

#include "runner/backend/adapter.h"
#include "runner/backend/openvino/model.h"

static const char key_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

/* Empty if the model does not answer. Some keys answer without being listed. */
static bool ask(const struct im_ov_model *model, const char *key, struct im_buf *value) {
    char *text = NULL;

    im_buf_truncate(value, 0);
    if (model->ov->compiled_model_get_property(model->compiled, key, &text) != 0)
        return false;
    im_buf_printf(value, "%s", text);
    model->ov->free(text);
    return true;
}

static bool starts_entry(const char *text) {
    size_t length = strspn(text, key_letters);

    return length > 0 && text[length] == ':';
}

static const char *skip_value(const char *text) {
    for (int depth = 0; *text; text++) {
        if (depth == 0 && (*text == '}' || (*text == ',' && starts_entry(text + 1))))
            break;
        depth += (*text == '{') - (*text == '}');
    }
    return text;
}

static const char *parse_entries(const char *text, const char *device, const char *network_name,
                                 struct im_buf *records) {
    while (starts_entry(text)) {
        IM_AUTO_BUF key = {0};
        IM_AUTO_BUF value = {0};

        im_buf_append(&key, text, strspn(text, key_letters));
        const char *start = text + key.size + 1;
        bool named = strcmp(im_buf_text(&key), "NETWORK_NAME") == 0 &&
                     strncmp(start, network_name, strlen(network_name)) == 0;

        text = skip_value(start + (named ? strlen(network_name) : 0));
        im_buf_append(&value, start, (size_t)(text - start));
        im_property_add(records, im_buf_text(&key), im_buf_text(&value), device);
        text += *text == ',';
    }
    return text;
}

void im_ov_parse_device_properties(const char *text, const char *network_name,
                                   struct im_buf *records) {
    for (const char *entries; (entries = strstr(text, ":{"));) {
        IM_AUTO_BUF device = {0};

        text += strspn(text, "{},");
        im_buf_append(&device, text, (size_t)(entries - text));
        text = parse_entries(entries + 2, im_buf_text(&device), network_name, records);
    }
}

void im_ov_read_properties(struct im_ov_model *model) {
    IM_AUTO_BUF keys = {0};
    IM_AUTO_BUF value = {0};
    IM_AUTO_BUF network_name = {0};
    IM_AUTO_BUF answerer = {0};
    IM_AUTO_BUF hardware = {0};
    char *rest = NULL;

    im_buf_append(&answerer, model->device, strcspn(model->device, ":"));
    ask(model, "NETWORK_NAME", &network_name);
    if (ask(model, "DEVICE_PROPERTIES", &value))
        im_ov_parse_device_properties(im_buf_text(&value), im_buf_text(&network_name), &hardware);
    /* A GPU that batches by itself answers through BATCH. */
    if (hardware.size && !strchr(model->device, ':') && ask(model, "AUTO_BATCH_TIMEOUT", &value)) {
        im_buf_truncate(&answerer, 0);
        im_buf_printf(&answerer, "BATCH");
    }
    ask(model, "SUPPORTED_PROPERTIES", &keys);
    for (const char *key = keys.data ? strtok_r((char *)keys.data, " ", &rest) : NULL; key;
         key = strtok_r(NULL, " ", &rest)) {
        bool answered = ask(model, key, &value);

        /* Its entries follow one by one. */
        if (strcmp(key, "DEVICE_PROPERTIES") == 0 && hardware.size) {
            im_buf_truncate(&value, 0);
            im_buf_printf(&value, "(listed by device)");
        }
        im_property_add(&model->properties, key, answered ? im_buf_text(&value) : NULL,
                        im_buf_text(&answerer));
    }
    im_buf_append(&model->properties, im_buf_text(&hardware), hardware.size);
}

/* The first answer is the named device's own; the last is from the hardware behind it. */
enum level { OUTER, HARDWARE };

static const char *find(const struct im_ov_model *model, const char *key, enum level level) {
    const char *value = NULL;
    bool wanted = false;

    for (struct im_field field = {0}; im_fields_next(&model->properties, &field);) {
        if (strcmp(field.key, "name") == 0)
            wanted = strcmp(field.value, key) == 0;
        else if (wanted && strcmp(field.key, "value") == 0 && (!value || level == HARDWARE))
            value = field.value;
    }
    return value;
}

const char *im_ov_hardware_property(const struct im_ov_model *model, const char *key) {
    return find(model, key, HARDWARE);
}

static int64_t find_count(const struct im_ov_model *model, const char *key, enum level level) {
    const char *text = find(model, key, level);
    int64_t count;

    return text && im_parse_int(text, &count) && count > 0 ? count : 0;
}

static void report_word(struct im_ov_model *model, const char *name, const char *value) {
    char *word = value ? im_duplicate(value) : NULL;

    im_model_effective(&model->base, name, word ? im_lower_case(word) : NULL);
    free(word);
}

/* `devices` is such as "GPU.0 CPU". */
static void report_hardware(struct im_ov_model *model, const char *devices) {
    const struct im_ov_api *ov = model->ov;
    IM_AUTO_BUF names = {0};

    im_model_effective(&model->base, "execution_devices", devices);
    for (const char *next = devices; next && *next; next += strspn(next, " ,()")) {
        IM_AUTO_BUF device = {0};
        char *name;

        im_buf_append(&device, next, strcspn(next, " ,()"));
        next += device.size;
        if (!device.size ||
            ov->core_get_property(ov->core, im_buf_text(&device), "FULL_DEVICE_NAME", &name) != 0)
            continue;
        /* A CPU's name is padded with blanks. */
        for (size_t length = strlen(name); length && name[length - 1] == ' ';)
            name[--length] = '\0';
        im_list_add(&names, name);
        ov->free(name);
    }
    im_adapter_report(&model->base, im_buf_text(&names), false);
}

static void report(struct im_ov_model *model) {
    struct im_model *base = &model->base;
    int64_t threads = find_count(model, "INFERENCE_NUM_THREADS", HARDWARE);
    const char *hint = find(model, "PERFORMANCE_HINT", OUTER);
    IM_AUTO_BUF cached = {0};

    im_model_effective(base, "device", model->device);
    if (strcmp(model->device, "CPU") != 0)
        report_hardware(model, find(model, "EXECUTION_DEVICES", OUTER));
    if (threads)
        im_model_effective_int(base, "threads", threads);
    im_model_effective(base, "streams", find(model, "NUM_STREAMS", HARDWARE));
    im_model_effective(base, "precision", find(model, "INFERENCE_PRECISION_HINT", HARDWARE));
    report_word(model, "hint", hint);
    report_word(model, "pin", find(model, "ENABLE_CPU_PINNING", HARDWARE));
    if (base->group > 1)
        im_model_effective_int(base, "auto_batch", (int64_t)base->group);
    if (model->caches && ask(model, "LOADED_FROM_CACHE", &cached))
        im_model_effective(base, "loaded_from_cache", im_buf_text(&cached));
}

/* No property gives the size of BATCH's batches, but it wants that many times the slots of the
 * hardware, unless it was told a number. */
static int64_t batch_size(const struct im_ov_model *model, int64_t optimum) {
    int64_t hardware = find_count(model, "OPTIMAL_NUMBER_OF_INFER_REQUESTS", HARDWARE);
    const char *bracket = strchr(model->device, '(');
    int64_t named = bracket ? strtoll(bracket + 1, NULL, 10) : 0;

    if (!find(model, "AUTO_BATCH_TIMEOUT", OUTER))
        return 1;
    if (find_count(model, "PERFORMANCE_HINT_NUM_REQUESTS", HARDWARE))
        return named > 0 && named <= optimum ? named : optimum;
    return hardware && optimum > hardware ? optimum / hardware : 1;
}

bool im_ov_plan_slots(struct im_ov_model *model, const struct im_load_request *request,
                      struct im_error *err) {
    struct im_model *base = &model->base;
    int64_t optimum = find_count(model, "OPTIMAL_NUMBER_OF_INFER_REQUESTS", OUTER);

    optimum = optimum ? optimum : 1;
    int64_t group = batch_size(model, optimum);
    int64_t slots = !request->async ? 1 : request->requests ? request->requests : optimum;

    /* Part of a batch would wait for AUTO_BATCH_TIMEOUT. */
    slots = (slots + group - 1) / group * group;
    if (slots > IM_MAX_SLOTS)
        return im_fail(err, IM_ERR_USAGE, "at most %d requests can be in flight", IM_MAX_SLOTS);
    base->slot_count = (size_t)slots;
    base->group = (size_t)group;
    base->async = request->async || group > 1;
    if (group == 1 && im_ov_device_is(model, "BATCH"))
        im_model_warn(base, "batching_not_engaged",
                      "%s did not batch, so each request runs alone. It needs a size, as in "
                      "BATCH:CPU(4), and a model with fixed shapes whose inputs and outputs all "
                      "start with a batch dimension of 1. Or try --batch.",
                      model->device);
    report(model);
    return true;
}
