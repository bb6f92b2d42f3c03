/* A graph is a decoder if it gives logits, keeps a cache, and has no input that we cannot fill. */
#include <inttypes.h>
#include <string.h>

#include "graph/decoders/config.h"
#include "graph/decoders/decoders.h"
#include "protocol/decoder_ports.h"

/* Far above any real model's, and low enough that sums and products of sizes cannot overflow. */
enum { MOST_CACHES = 4096, MOST_CACHE_ELEMENTS = INT32_MAX };
enum { ATTENTION_PAST_KEY = 3, ATTENTION_PAST_VALUE = 4, ATTENTION_PRESENT_KEY = 1 };

struct description {
    struct im_graph *graph;
    struct im_decoder_config config;
    struct im_decoder decoder;
    IM_LIST_OF(struct im_decoder_trait) traits;
    unsigned roles;      /* a bit for each that an input has */
    int64_t cache_count; /* of tensors that hold something for each token */
    bool copies_cache;
};

static bool has_name(const struct im_tensor *tensor, const char *name) {
    return strcmp(tensor->name, name) == 0 ||
           (tensor->aliases && g_strv_contains(tensor->aliases, name));
}

static const struct im_tensor *find_output(const struct im_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->output_count; i++) {
        if (has_name(graph->outputs[i], name))
            return graph->outputs[i];
    }
    return NULL;
}

/* The name that the converter gave an input. A runtime may list another first. */
static const char *own_name(const struct im_tensor *input) {
    for (const char **alias = input->aliases; alias && *alias; alias++) {
        if (im_decoder_role_of(*alias) || g_str_has_prefix(*alias, "past") ||
            strstr(*alias, "_cache_"))
            return *alias;
    }
    return input->name;
}

static void add_trait(struct description *found, const char *name, const char *value) {
    *IM_LIST_ADD(&found->traits, found->graph->arena) =
        (struct im_decoder_trait){.name = name, .value = value};
}

static void add_count(struct description *found, const char *name, int64_t count) {
    add_trait(found, name, im_arena_printf(found->graph->arena, "%" PRId64, count));
}

static void add_input(struct description *found, const struct im_tensor *input,
                      const struct im_shape *shape, const char *output) {
    struct im_arena *arena = found->graph->arena;
    IM_AUTO_BUF text = {0};

    im_buf_printf(&text, "%s ", im_dtype_name(input->type));
    im_shape_print(shape, &text);
    if (output)
        im_buf_printf(&text, " %s", output);
    add_trait(found, im_arena_printf(arena, IM_DECODER_INPUT_TRAIT "%s", own_name(input)),
              im_arena_strdup(arena, im_buf_text(&text)));
}

static int count_open_axes(const struct im_shape *shape) {
    int count = 0;

    for (int axis = 0; axis < shape->rank; axis++)
        count += shape->dims[axis] < 0;
    return count;
}

/* With each open axis taken as 1. IM_UNKNOWN if it is none that a cache could have. */
static int64_t cache_elements(struct im_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] < 0 ? 1 : shape.dims[axis];
    int64_t elements = im_shape_elements(&shape);

    return elements > 0 && elements <= MOST_CACHE_ELEMENTS ? elements : IM_UNKNOWN;
}

static void count_cache(struct description *found, enum im_dtype type, int64_t token_elements) {
    found->cache_count++;
    found->decoder.cache_bytes_per_token += token_elements * im_dtype_bits(type) / 8;
}

/* A batch of one, and any number of tokens along the last axis. */
static bool describe_open_input(struct description *found, const struct im_tensor *input,
                                enum im_decoder_role role) {
    bool per_token =
        role == IM_ROLE_TOKENS || role == IM_ROLE_POSITIONS || role == IM_ROLE_PADDING_MASK;
    struct im_shape shape = input->shape;

    if (role == IM_ROLE_CAUSAL_MASK || role == IM_ROLE_CACHE_SPAN || shape.rank < per_token ||
        shape.rank > 1 + per_token || (per_token && shape.dims[shape.rank - 1] >= 0))
        return false;
    if (shape.rank > per_token) {
        if (shape.dims[0] >= 0 && shape.dims[0] != 1)
            return false;
        shape.dims[0] = 1;
    }
    add_input(found, input, &shape, NULL);
    return true;
}

/* The name of the output that continues the input: "present.0.key" for "past_key_values.0.key",
 * or "present_0" for "past_0". NULL if there is none. */
static const char *find_present(const struct im_graph *graph, const char *input) {
    static const char *const prefixes[] = {"past_key_values", "past"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (!g_str_has_prefix(input, prefixes[i]))
            continue;
        const char *name = im_arena_printf(graph->arena, "present%s", input + strlen(prefixes[i]));

        if (find_output(graph, name))
            return name;
    }
    return NULL;
}

/* GroupQueryAttention takes the length of the cache from the mask, and appends in place if past
 * and present are one buffer. */
static bool appends_in_place(const struct im_tensor *past, const struct im_tensor *present) {
    const struct im_layer *layer = past->consumer_count == 1 ? past->consumers[0] : NULL;

    if (!layer || strcmp(im_op_bare(layer->op), "GroupQueryAttention") != 0)
        return false;
    bool is_value = im_layer_input(layer, ATTENTION_PAST_VALUE) == past;

    return (is_value || im_layer_input(layer, ATTENTION_PAST_KEY) == past) &&
           im_layer_output(layer, ATTENTION_PRESENT_KEY + is_value) == present;
}

/* Leaves open only the axis that counts tokens. A recurrent state has none. */
static void close_cache_axes(struct description *found, struct im_tensor *past,
                             struct im_shape *shape) {
    int last = shape->rank - 1;

    if (past->dim_names && g_strcmp0(past->dim_names[last], "kv_cache_dim") == 0) {
        shape->dims[last] = MAX(found->config.head_size, 1);
        if (found->config.head_size)
            past->shape.dims[last] = found->config.head_size; /* for a single call too */
        else
            found->decoder.obstacle =
                "the size of its attention heads is not in the file\nPut the genai_config.json "
                "that was made with the model beside it.";
    }
    int batch = 0;

    while (batch < last && shape->dims[batch] >= 0)
        batch++;
    if (batch == 0 || count_open_axes(shape) > 1)
        shape->dims[batch] = 1;
}

static bool describe_growing_cache(struct description *found, struct im_tensor *past) {
    const char *present = find_present(found->graph, own_name(past));
    struct im_shape shape = past->shape;

    if (!present || shape.rank < 2 || im_dtype_bits(past->type) < 8)
        return false;
    close_cache_axes(found, past, &shape);
    if (count_open_axes(&shape) > 1 || cache_elements(shape) == IM_UNKNOWN)
        return false;
    if (count_open_axes(&shape) == 1)
        count_cache(found, past->type, cache_elements(shape));
    found->copies_cache |= !appends_in_place(past, find_output(found->graph, present));
    add_input(found, past, &shape, present);
    return true;
}

/* OpenVINO's stateful form, in which the cache is no input. */
static void describe_state(struct description *found) {
    const struct im_graph *graph = found->graph;
    enum im_dtype type = IM_DTYPE_UNKNOWN;
    int64_t elements = 0;
    bool fused = false;

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        const struct im_tensor *state = im_layer_output(layer, 0);

        fused |= strcmp(layer->op, "ScaledDotProductAttention") == 0;
        if (strcmp(layer->op, "ReadValue") != 0 || !state || cache_elements(state->shape) < 0 ||
            count_open_axes(&state->shape) != 1 + (state->shape.dims[0] < 0))
            continue;
        type = state->type;
        elements += cache_elements(state->shape);
        count_cache(found, type, cache_elements(state->shape));
    }
    if (elements)
        add_count(found, "state_elements", elements);
    if (!fused && im_dtype_short_name(type))
        add_trait(found, "state_type", im_dtype_short_name(type));
}

/* Optimum's and onnxruntime-genai's forms, in which a call takes any number of tokens. */
static bool describe_open(struct description *found, const struct im_tensor *logits) {
    const struct im_graph *graph = found->graph;

    for (size_t i = 0; i < graph->input_count; i++) {
        struct im_tensor *input = graph->inputs[i];
        enum im_decoder_role role = im_decoder_role_of(own_name(input));

        if (role ? !describe_open_input(found, input, role) : !describe_growing_cache(found, input))
            return false;
    }
    if (!found->cache_count)
        describe_state(found);
    else if (!found->copies_cache && (found->roles & 1U << IM_ROLE_PADDING_MASK))
        add_trait(found, "shared_cache", "1");
    bool only_last = (found->roles & 1U << IM_ROLE_LOGIT_ROWS) || logits->shape.rank == 2 ||
                     (logits->shape.rank == 3 && logits->shape.dims[1] == 1);

    add_trait(found, "prompt_logits", only_last ? "last" : "all");
    return true;
}

/* The last axis of the mask. A model that makes its own has caches of [batch, tokens, ...]. */
static int64_t fixed_cache_length(const struct im_graph *graph) {
    int64_t length = 0;

    for (size_t i = 0; i < graph->input_count; i++) {
        const struct im_shape *shape = &graph->inputs[i]->shape;
        enum im_decoder_role role = im_decoder_role_of(own_name(graph->inputs[i]));

        if (role == IM_ROLE_CAUSAL_MASK && shape->rank > 0)
            return shape->dims[shape->rank - 1];
        if (!role && shape->rank == 4)
            length = shape->dims[1];
    }
    return length;
}

/* Not a ring buffer or a recurrent state, which the padding of a prefill would spoil. */
static bool describe_fixed_cache(struct description *found, const struct im_tensor *input,
                                 int64_t length) {
    const char *name = own_name(input);
    bool has_length = false;

    for (int axis = 0; axis < input->shape.rank; axis++)
        has_length |= input->shape.dims[axis] == length;
    if (!has_length ||
        !g_regex_match_simple("^(kv_cache_[kv]|[kv]_cache)_", name, G_REGEX_RAW, 0) ||
        !find_output(found->graph, name) || cache_elements(input->shape) == IM_UNKNOWN)
        return false;
    count_cache(found, input->type, cache_elements(input->shape) / length);
    return true;
}

/* LiteRT's form, in which every size is fixed. */
static bool describe_fixed(struct description *found) {
    const struct im_graph *graph = found->graph;
    int64_t length = fixed_cache_length(graph);

    if (length <= 0 || !(found->roles & 1U << IM_ROLE_POSITIONS))
        return false;
    for (size_t i = 0; i < graph->input_count; i++) {
        const struct im_tensor *input = graph->inputs[i];
        enum im_decoder_role role = im_decoder_role_of(own_name(input));
        int64_t elements = im_shape_elements(&input->shape);

        if (elements <= 0 || role == IM_ROLE_PADDING_MASK ||
            (role == IM_ROLE_TOKENS && elements != 1) ||
            (!role && !describe_fixed_cache(found, input, length)))
            return false;
    }
    found->decoder.context = length;
    add_count(found, "cache_length", length);
    return true;
}

static bool gather_roles(struct description *found) {
    for (size_t i = 0; i < found->graph->input_count; i++) {
        const struct im_tensor *input = found->graph->inputs[i];
        enum im_decoder_role role = im_decoder_role_of(own_name(input));

        if (role && !im_decoder_role_takes(role, input->type))
            return false;
        found->roles |= 1U << role;
    }
    return found->roles & 1U << IM_ROLE_TOKENS;
}

bool im_decoder_has_signatures(const struct im_graph *graph) {
    bool decodes = false, prefills = false;

    for (size_t i = 0; i < graph->signature_count; i++) {
        decodes |= strcmp(graph->signatures[i], IM_DECODE_SIGNATURE) == 0;
        prefills |= g_str_has_prefix(graph->signatures[i], IM_PREFILL_SIGNATURE);
    }
    return decodes && prefills;
}

void im_decoder_recognise(struct im_graph *graph) {
    const struct im_tensor *logits = find_output(graph, IM_DECODER_LOGITS);
    bool fixed = strcmp(graph->format, "tflite") == 0;
    struct description found = {.graph = graph};

    if (graph->decoder || !logits || !im_decoder_reads_logits(logits->type) ||
        graph->input_count > MOST_CACHES || !gather_roles(&found) ||
        (fixed && g_strcmp0(graph->signature, IM_DECODE_SIGNATURE) != 0))
        return;
    int64_t stated = logits->shape.rank > 0 ? logits->shape.dims[logits->shape.rank - 1] : 0;

    found.config = im_decoder_read_config(graph);
    /* It is then that of another model in the folder. */
    if (stated > 0 && found.config.vocabulary && found.config.vocabulary != stated)
        found.config = (struct im_decoder_config){0};
    found.decoder = (struct im_decoder){
        .architecture = found.config.architecture,
        .vocabulary = stated > 0 ? stated : found.config.vocabulary,
        .context = found.config.context,
    };
    if (found.decoder.vocabulary <= 0 || found.decoder.vocabulary > INT32_MAX ||
        !(fixed ? describe_fixed(&found) : describe_open(&found, logits)) || !found.cache_count)
        return;
    found.decoder.blocks = found.config.blocks ? found.config.blocks : found.cache_count / 2;
    if (found.decoder.obstacle)
        found.decoder.cache_bytes_per_token = 0;
    found.decoder.traits = found.traits.items;
    found.decoder.trait_count = found.traits.count;
    graph->decoder = im_arena_copy(graph->arena, &found.decoder, sizeof found.decoder);
}
