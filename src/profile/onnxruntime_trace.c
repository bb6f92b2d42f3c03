/* The file looks like JSON with an event on each line, but most releases write the names of nodes
 * unescaped. So events are cut at the fixed text around their fields. */
#include "profile/onnxruntime_trace.h"

#include <string.h>

#include "protocol/decoder_ports.h"
#include "util/json.h"

#define EVENT_START "\n{\"cat\" : \""
#define NAME_START "\"name\" :\""
#define NAME_END "\",\"args\" : {"
#define KERNEL_SUFFIX "_kernel_time"
#define INPUTS_START "\"input_type_shape\" : "
#define OUTPUTS_START "\"output_type_shape\" : "

enum { MOST_SAMPLES = 1 << 24, MOST_DIGITS = 15, PROFILER_EVENT_LIMIT = 1000000 };
enum { MOST_FURTHER_SHAPES = 1 << 16 };

struct span {
    const char *start, *end;
};

struct event {
    struct span name, args;
    int64_t start_us, duration_us, thread;
    int64_t device_us;   /* of the CUDA kernels that it launched */
    struct span program; /* the slowest of them */
    int64_t program_us;
    size_t body_events; /* so many of the events before it ran within it */
};

/* A WebGPU kernel. These come at the end of the file, named "node&operator&program". */
struct dispatch {
    struct span program;
    int64_t duration_us;
};

struct parser {
    struct im_arena *arena;
    struct im_trace *trace;
    size_t warmup, capacity, runs_seen;
    const char *calls;      /* marks of those yet to end; NULL if each is an inference */
    bool mixed;             /* a call was not timed, or was only a part of an inference */
    GArray *events;         /* of the inference that is being read */
    GHashTable *nodes;      /* by parent, index and name */
    GHashTable *shapes;     /* struct im_call_shapes, by node and text */
    GHashTable *dispatches; /* arrays of struct dispatch, by "node&operator" */
};

static const char *find(struct span text, const char *word) {
    size_t length = strlen(word);

    for (const char *at = text.start; (size_t)(text.end - at) >= length; at++) {
        at = memchr(at, word[0], (size_t)(text.end - at) - length + 1);
        if (!at || memcmp(at, word, length) == 0)
            return at;
    }
    return NULL;
}

/* From after `opening` up to `closing`; `start` is NULL if either is missing. */
static struct span between(struct span text, const char *opening, const char *closing) {
    const char *start = find(text, opening);
    const char *end =
        start ? find((struct span){start + strlen(opening), text.end}, closing) : NULL;

    return (struct span){end ? start + strlen(opening) : NULL, end};
}

static size_t length_of(struct span text) {
    return (size_t)(text.end - text.start);
}

static bool equals(struct span text, const char *word) {
    return text.start && length_of(text) == strlen(word) && !memcmp(text.start, word, strlen(word));
}

/* Negative if it is none. */
static int64_t count_in(struct span text) {
    int64_t value = 0;

    if (!text.start || length_of(text) == 0 || length_of(text) > MOST_DIGITS)
        return -1;
    for (const char *at = text.start; at < text.end; at++) {
        if (!g_ascii_isdigit(*at))
            return -1;
        value = value * 10 + (*at - '0');
    }
    return value;
}

static const char *keep(struct parser *parser, struct span text) {
    return text.start ? im_arena_strndup(parser->arena, text.start, length_of(text)) : NULL;
}

static struct span op_of(const struct event *event) {
    return between(event->args, "\"op_name\" : \"", "\"");
}

/* [{"float":[1,3,224,224]},{"int64":[]}] */
static size_t read_ports(struct parser *parser, struct span args, const char *opening,
                         struct im_stage_output **ports) {
    const char *start = find(args, opening);
    size_t skipped = strlen(opening);
    g_autoptr(json_t) list = start
                                 ? json_loadb(start + skipped, (size_t)(args.end - start) - skipped,
                                              JSON_DISABLE_EOF_CHECK, NULL)
                                 : NULL;

    *ports = im_arena_array(parser->arena, json_array_size(list), sizeof **ports);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *port = json_array_get(list, i);
        const char *type = json_object_iter_key(json_object_iter(port));

        (*ports)[i] =
            (struct im_stage_output){"", im_dtype_from_name(type), {.rank = IM_UNKNOWN}, NULL};
        if (type)
            im_json_as_shape(json_object_get(port, type), &(*ports)[i].shape);
    }
    return json_array_size(list);
}

static const char *unquote(struct parser *parser, const char *name) {
    g_autofree char *quoted = g_strconcat("\"", name, "\"", NULL);
    g_autoptr(json_t) text = json_loads(quoted, JSON_DECODE_ANY, NULL);

    return json_is_string(text) ? im_arena_strdup(parser->arena, json_string_value(text)) : name;
}

static struct im_trace_node *add_node(struct parser *parser, struct im_trace_node *parent,
                                      const struct event *event, int64_t index) {
    struct im_trace_node *node = im_arena_alloc(parser->arena, sizeof *node);

    node->name = keep(parser, event->name);
    node->unquoted = unquote(parser, node->name);
    node->op = keep(parser, op_of(event));
    node->provider = keep(parser, between(event->args, "\"provider\" : \"", "\""));
    node->index = index;
    node->number = g_hash_table_size(parser->nodes);
    node->samples_ms = im_arena_array(parser->arena, parser->capacity, sizeof(double));
    *(parent->body ? &parent->last_in_body->next : &parent->body) = node;
    parent->last_in_body = node;
    return node;
}

static struct im_trace_node *node_of(struct parser *parser, struct im_trace_node *parent,
                                     const struct event *event) {
    int64_t index = count_in(between(event->args, "\"node_index\" : \"", "\""));
    g_autofree char *key = g_strdup_printf("%p %jd %.*s", (void *)parent, (intmax_t)index,
                                           (int)length_of(event->name), event->name.start);
    struct im_trace_node *node = g_hash_table_lookup(parser->nodes, key);

    if (!node && g_hash_table_size(parser->nodes) < MOST_SAMPLES / parser->capacity) {
        node = add_node(parser, parent, event, index);
        g_hash_table_insert(parser->nodes, g_steal_pointer(&key), node);
    }
    return node;
}

static void append_ports(GString *key, struct span args, const char *opening) {
    struct span ports = between(args, opening, "}]");

    if (ports.start && !g_str_has_prefix(ports.start, "[]"))
        g_string_append_len(key, ports.start, (gssize)length_of(ports));
    g_string_append_c(key, ';');
}

/* Values can decide sizes, so each call may have other shapes. */
static void note_shapes(struct parser *parser, struct im_trace_node *node,
                        const struct event *event) {
    g_autoptr(GString) key = g_string_new(NULL);

    g_string_printf(key, "%zu", node->number);
    append_ports(key, event->args, INPUTS_START);
    append_ports(key, event->args, OUTPUTS_START);
    struct im_call_shapes *shapes = g_hash_table_lookup(parser->shapes, key->str);

    if (!shapes && node->seen.count &&
        g_hash_table_size(parser->shapes) >=
            g_hash_table_size(parser->nodes) + MOST_FURTHER_SHAPES) {
        node->shapes_lost = true;
        return;
    }
    if (!shapes) {
        shapes = im_arena_alloc(parser->arena, sizeof *shapes);
        shapes->input_count = read_ports(parser, event->args, INPUTS_START, &shapes->inputs);
        shapes->output_count = read_ports(parser, event->args, OUTPUTS_START, &shapes->outputs);
        *IM_LIST_ADD(&node->seen, parser->arena) = shapes;
        g_hash_table_insert(parser->shapes, g_strdup(key->str), shapes);
    }
    shapes->calls++;
}

static void add_device_time(struct parser *parser, struct im_trace_node *node, size_t inference,
                            int64_t duration_us) {
    if (!node->device_ms)
        node->device_ms = im_arena_array(parser->arena, parser->capacity, sizeof(double));
    node->device_ms[inference] += (double)duration_us / 1e3;
    parser->trace->has_device_times = true;
}

static void note_program(struct parser *parser, struct im_trace_node *node, struct span program,
                         int64_t duration_us) {
    if (node->program && duration_us <= node->program_us)
        return;
    if (!node->program || !equals(program, node->program))
        node->program = keep(parser, program);
    node->program_us = duration_us;
}

/* Adds `count` events that end at `end`. Each is written when it ends, so after its body. Returns
 * the time that they took together, or a negative one past our limits. */
static int64_t add_events(struct parser *parser, struct im_trace_node *parent,
                          const struct event *end, size_t count, int depth) {
    g_autoptr(GPtrArray) outermost = g_ptr_array_new();
    int64_t sum_us = 0;

    for (size_t back = 1; back <= count; back += (end - back)->body_events + 1)
        g_ptr_array_add(outermost, (void *)(end - back));
    for (size_t i = outermost->len; i-- > 0;) {
        const struct event *event = outermost->pdata[i];
        struct im_trace_node *node =
            depth <= IM_MAX_NESTING ? node_of(parser, parent, event) : NULL;
        int64_t body_us = node && event->body_events
                              ? add_events(parser, node, event, event->body_events, depth + 1)
                              : 0;

        if (!node || body_us < 0 || __builtin_add_overflow(sum_us, event->duration_us, &sum_us))
            return -1;
        node->samples_ms[parser->trace->inferences] +=
            (double)MAX(event->duration_us - body_us, 0) / 1e3;
        node->calls++;
        note_shapes(parser, node, event);
        im_path_add(&parser->trace->paths[parser->trace->inferences], node->number);
        if (event->program.start) {
            add_device_time(parser, node, parser->trace->inferences, event->device_us);
            note_program(parser, node, event->program, event->program_us);
        }
    }
    return sum_us;
}

static bool runs_a_body(const struct event *event) {
    static const char *const ops[] = {
        "If", "Loop", "Scan", "BeamSearch", "Sampling", "GreedySearch", "WhisperBeamSearch"};
    struct span op = op_of(event);

    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++) {
        if (equals(op, ops[i]))
            return true;
    }
    return false;
}

static size_t count_body(const GArray *events, const struct event *outer) {
    size_t count = 0;

    while (count < events->len) {
        const struct event *inner = &g_array_index(events, struct event, events->len - 1 - count);

        /* One that starts in the same microsecond and takes none ran before it. */
        if (inner->thread != outer->thread || inner->start_us < outer->start_us ||
            (inner->start_us == outer->start_us && inner->duration_us == 0))
            break;
        count += inner->body_events + 1;
    }
    return count;
}

static bool end_inference(struct parser *parser) {
    GArray *events = parser->events;

    if (parser->runs_seen++ >= parser->warmup) {
        if (parser->trace->inferences == parser->capacity ||
            (events->len &&
             add_events(parser, &parser->trace->root,
                        &g_array_index(events, struct event, events->len), events->len, 0) < 0))
            return false;
        parser->trace->inferences++;
    }
    g_array_set_size(events, 0);
    return true;
}

static bool end_call(struct parser *parser) {
    int mark = parser->calls && *parser->calls ? *parser->calls++ : IM_CALL_LAST;

    parser->mixed |= mark != IM_CALL_LAST;
    if (mark == IM_CALL_UNTIMED)
        g_array_set_size(parser->events, 0);
    return mark != IM_CALL_LAST || end_inference(parser);
}

/* CUDA's and ROCm's kernels follow the node that launched them. */
static void read_kernel(struct parser *parser, const struct event *kernel) {
    GArray *events = parser->events;
    struct event *node = events->len ? &g_array_index(events, struct event, events->len - 1) : NULL;

    if (!node || __builtin_add_overflow(node->device_us, kernel->duration_us, &node->device_us))
        return;
    if (kernel->duration_us >= node->program_us) {
        node->program = kernel->name;
        node->program_us = kernel->duration_us;
    }
}

static void read_dispatch(struct parser *parser, const struct event *event) {
    const char *mark = g_strrstr_len(event->name.start, (gssize)length_of(event->name), "&");

    if (!mark)
        return;
    g_autofree char *key = g_strndup(event->name.start, (size_t)(mark - event->name.start));
    GArray *list = g_hash_table_lookup(parser->dispatches, key);
    struct dispatch dispatch = {{mark + 1, event->name.end}, event->duration_us};

    if (!list) {
        list = g_array_new(FALSE, FALSE, sizeof dispatch);
        g_hash_table_insert(parser->dispatches, g_steal_pointer(&key), list);
    }
    g_array_append_val(list, dispatch);
}

/* Each inference has equally many, but the first may have more to prepare the weights. Nodes that
 * share a key take equal turns. False if they cannot. */
static bool share_dispatches(struct parser *parser, const GArray *list, const GPtrArray *nodes) {
    size_t inferences = parser->trace->inferences;
    size_t per_inference = list->len / MAX(parser->runs_seen, 1);
    /* Of a branch that ran only at times, just the sum is known. */
    size_t used = per_inference ? per_inference * inferences : list->len;

    if (nodes->len > 1 && (per_inference == 0 || per_inference % nodes->len != 0))
        return false;
    for (size_t i = 0; i < used; i++) {
        const struct dispatch *dispatch =
            &g_array_index(list, struct dispatch, list->len - used + i);
        size_t turn = per_inference ? i % per_inference * nodes->len / per_inference : 0;

        add_device_time(parser, nodes->pdata[turn], i * inferences / used, dispatch->duration_us);
        note_program(parser, nodes->pdata[turn], dispatch->program, dispatch->duration_us);
    }
    return true;
}

/* A dispatch has the node's own name, where the profiler made one up for a node that has none. */
static void list_by_key(const struct parser *parser, struct im_trace_node *node,
                        GHashTable *by_key) {
    for (; node; node = node->next) {
        g_autofree char *named = g_strconcat(node->name, "&", node->op, NULL);
        g_autofree char *made_up = g_strdup_printf("%s_%jd", node->op, (intmax_t)node->index);
        bool nameless = !g_hash_table_contains(parser->dispatches, named) &&
                        strcmp(node->name, made_up) == 0 &&
                        g_strcmp0(node->provider, "CPUExecutionProvider") != 0;
        const char *key = named + (nameless ? strlen(node->name) : 0);

        if (!g_hash_table_contains(by_key, key))
            g_hash_table_insert(by_key, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_key, key), node);
        list_by_key(parser, node->body, by_key);
    }
}

static void add_dispatches(struct parser *parser) {
    g_autoptr(GHashTable) by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter keys;
    void *key, *list;

    list_by_key(parser, parser->trace->root.body, by_key);
    g_hash_table_iter_init(&keys, parser->dispatches);
    while (g_hash_table_iter_next(&keys, &key, &list)) {
        const GPtrArray *nodes = g_hash_table_lookup(by_key, key);

        if (nodes && !share_dispatches(parser, list, nodes)) {
            parser->trace->has_device_times = false;
            return;
        }
    }
}

static bool read_event(struct parser *parser, struct span text) {
    struct span category = between(text, EVENT_START, "\"");
    struct event event = {
        .name = between(text, NAME_START, NAME_END),
        .start_us = count_in(between(text, "\"ts\" :", ",")),
        .duration_us = count_in(between(text, "\"dur\" :", ",")),
        .thread = count_in(between(text, "\"tid\" :", ",")),
    };
    bool is_node = equals(category, "Node");

    if (category.start && !is_node && !equals(category, "Session")) {
        if (event.name.start && event.duration_us >= 0 && equals(category, "Kernel"))
            read_kernel(parser, &event);
        else if (event.name.start && event.duration_us >= 0 && equals(category, "Api"))
            read_dispatch(parser, &event);
        return true;
    }
    if (!event.name.start || event.start_us < 0 || event.duration_us < 0 || text.end[-1] != '}' ||
        text.end[-2] != '}')
        return false;
    if (!is_node)
        return !equals(event.name, "model_run") || end_call(parser);
    event.args = (struct span){event.name.end, text.end};
    event.name.end -= MIN(length_of(event.name), strlen(KERNEL_SUFFIX));
    if (!equals((struct span){event.name.end, event.args.start}, KERNEL_SUFFIX))
        return true;
    event.body_events = runs_a_body(&event) ? count_body(parser->events, &event) : 0;
    g_array_append_val(parser->events, event);
    return op_of(&event).start != NULL;
}

static bool read_events(struct parser *parser, struct span file, struct im_error *err) {
    size_t number = 0;

    while (file.end > file.start && g_ascii_isspace(file.end[-1]))
        file.end--;
    if (length_of(file) < 3 || *file.start != '[' ||
        !equals((struct span){file.end - 2, file.end}, "\n]"))
        return im_fail(err, IM_ERR_RUNTIME, "it is cut short; is the target's disk full?");
    file = (struct span){file.start + 1, file.end - 2};
    while (file.start < file.end) {
        const char *next = find((struct span){file.start + 1, file.end}, "," EVENT_START);

        number++;
        if (!read_event(parser, (struct span){file.start, next ? next : file.end}))
            return im_fail(err, IM_ERR_RUNTIME, "event %zu is corrupt", number);
        file.start = next ? next + 1 : file.end;
    }
    /* The profiler stops recording at a million events, and so may end within an inference. */
    if (parser->trace->inferences == 0 ||
        (parser->trace->inferences < parser->capacity && number < PROFILER_EVENT_LIMIT))
        return im_fail(err, IM_ERR_RUNTIME,
                       "its %zu events hold %zu of the %zu inferences that ran", number,
                       parser->runs_seen, parser->warmup + parser->capacity);
    for (const struct im_trace_node *node = parser->trace->root.body; node; node = node->next) {
        if (parser->mixed ? node->calls % parser->trace->inferences != 0
                          : node->calls != parser->trace->inferences)
            return im_fail(err, IM_ERR_RUNTIME, "'%.200s' has %zu events in %zu inferences",
                           node->name, node->calls, parser->trace->inferences);
    }
    /* Nothing tells which of them belong to the calls that were not timed. */
    if (g_hash_table_size(parser->dispatches) > 0 && !parser->mixed)
        add_dispatches(parser);
    return true;
}

bool im_trace_parse(const struct im_capture *capture, struct im_arena *arena,
                    struct im_trace *trace, struct im_error *err) {
    const struct im_buf *file = capture->times;
    size_t inferences = (size_t)capture->inferences;
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) dispatches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    struct parser parser = {.arena = arena,
                            .trace = trace,
                            .warmup = (size_t)capture->warmup,
                            .calls = capture->calls,
                            .capacity = inferences,
                            .events = events,
                            .nodes = nodes,
                            .shapes = shapes,
                            .dispatches = dispatches};
    const char *text = im_buf_text(file);

    *trace = (struct im_trace){.paths = im_arena_array(arena, inferences, sizeof *trace->paths)};
    return read_events(&parser, (struct span){text, text + file->size}, err) ||
           im_context(err, "ONNX Runtime's profile cannot be used");
}
