#include "evaluate/kinds.h"

#include <string.h>

#include "measure/quantization.h"

enum {
    MOST_CHANNELS = 4,
    SMALLEST_PICTURE = 8,
    SHORTEST_SIGNAL = 256,
    EMBEDDING_STEP = 64, /* sizes of embeddings are multiples of it, and counts of classes seldom */
    SHORTEST_EMBEDDING = 128,
    LONGEST_EMBEDDING = 4096,
};

#define SCORE_NAMES "logit|prob|score|softmax|class|pred"
#define EMBEDDING_NAMES "embed|hidden|feature|pool|sentence|descriptor|latent"
#define PLACE_NAMES "landmark|keypoint|coord|bbox|angle|gaze"
#define SOUND_NAMES "audio|wav|pcm|sound|speech|mel|spectr"

/* What is known of one output. */
struct clues {
    const struct im_case *subject;
    const struct im_output *output;
    const struct im_layer *maker; /* the last layer that does more than pass values on; or NULL */
    int long_axes;                /* those above 1, after the first of several */
    int last_long_axis;
    bool has_tokens, wants_scores;
    bool squashed; /* by a sigmoid after the maker */
};

static enum im_output_kind kind_named(const char *name) {
    for (int kind = IM_OUTPUT_VALUES; im_output_kind_names[kind]; kind++) {
        if (g_ascii_strcasecmp(name, im_output_kind_names[kind]) == 0)
            return (enum im_output_kind)kind;
    }
    return IM_OUTPUT_UNKNOWN;
}

static const char *kind_part(const char *text) {
    return strrchr(text, '=') ? strrchr(text, '=') + 1 : text;
}

char *im_output_kind_check(const char *text, struct im_error *err) {
    g_autofree char *kinds = g_strjoinv(", ", (char **)im_output_kind_names + 1);

    if (kind_named(kind_part(text)))
        return g_strdup(text);
    im_fail(err, IM_ERR_USAGE, "'%.200s' is not one of: %s", kind_part(text), kinds);
    return NULL;
}

struct im_output_choice im_output_choice_for(const struct im_output_choice *choice,
                                             const struct im_criteria *criteria) {
    struct im_output_choice own = *choice;

    for (size_t i = 0; i < criteria->require.count; i++)
        own.wants_scores |=
            g_str_has_prefix(im_criteria_requirement(criteria, i).metric->key, "top");
    return own;
}

static void find_maker(struct clues *clues, const struct im_tensor *tensor) {
    const struct im_layer *layer = tensor ? tensor->producer : NULL;

    while (layer && im_layer_input(layer, 0) &&
           (layer->op_class == IM_CLASS_PORT || layer->op_class == IM_CLASS_QUANTIZE ||
            layer->op_class == IM_CLASS_CAST || layer->op_class == IM_CLASS_IDENTITY ||
            layer->op_class == IM_CLASS_RESHAPE ||
            (layer->operation && layer->operation->kind == IM_OPERATION_ACTIVATION))) {
        clues->squashed |= im_name_has(layer->op, "sigmoid|logistic");
        layer = im_layer_input(layer, 0)->producer;
    }
    clues->maker = layer;
}

static bool draws_lots(const struct im_layer *layer) {
    for (size_t i = 0; i < layer->attribute_count; i++) {
        const struct im_attribute *attribute = &layer->attributes[i];

        for (size_t j = 0; attribute->kind == IM_ATTRIBUTE_GRAPH && attribute->graph &&
                           j < attribute->graph->layer_count;
             j++) {
            if (draws_lots(attribute->graph->layers[j]))
                return true;
        }
    }
    return im_name_has(layer->op, "random|multinomial|bernoulli");
}

/* For each tensor that depends on a random layer, that layer. */
static GHashTable *trace_chance(const struct im_graph *graph) {
    GHashTable *sources = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i], *source = draws_lots(layer) ? layer : NULL;

        for (size_t j = 0; !source && j < layer->input_count; j++)
            source = g_hash_table_lookup(sources, layer->inputs[j]);
        for (size_t j = 0; source && j < layer->output_count; j++) {
            if (layer->outputs[j])
                g_hash_table_insert(sources, layer->outputs[j], source);
        }
    }
    return sources;
}

/* Where the length of the tokens is open, an axis that the file fixes has it only by chance. */
static unsigned find_fixed_axes(const struct im_inputs *inputs, const struct im_tensor *tensor,
                                const struct im_output *output) {
    const struct im_input *mask = im_inputs_mask(inputs);
    const struct im_shape *tokens = mask ? mask->tensor->stated_shape : NULL;
    const struct im_shape *stated = tensor ? tensor->stated_shape : NULL;
    bool open = tokens && tokens->rank == 2 && tokens->dims[1] < 0;
    unsigned fixed = 0;

    for (int a = 0; open && stated && a < stated->rank; a++)
        fixed |= stated->dims[a] >= 0 ? 1U << a : 0;
    /* A vector is one of classes or features, unless it is known to be one of tokens. */
    if (output->shape.rank <= 2 && !(open && stated) && !im_name_has(output->name, "start|end"))
        fixed |= 1U << MAX(output->shape.rank - 1, 0);
    return fixed;
}

unsigned im_output_token_axes(const struct im_output_role *role, const struct im_shape *shape,
                              struct im_mask mask) {
    unsigned axes = 0;

    for (int a = 0; mask.kept && mask.length > 1 && a < shape->rank; a++)
        axes |= shape->dims[a] == (int64_t)mask.length ? 1U << a : 0;
    axes &= ~role->fixed_axes;
    /* Attention has the tokens in its last two axes, and anything else in one. */
    return shape->rank == 4 && (axes & 0xc) == 0xc ? 0xc : axes & -axes;
}

static bool is_like_an_input(const struct clues *clues) {
    const struct im_inputs *inputs = clues->subject->inputs;
    int64_t length = clues->output->shape.dims[clues->last_long_axis];

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_tensor *tensor = inputs->items[i].tensor;

        if (tensor->shape.rank > 0 && tensor->shape.dims[tensor->shape.rank - 1] == length)
            return true;
    }
    return false;
}

struct spread {
    double least, most, sum, squares;
};

static struct spread spread_of(const struct im_output *output) {
    g_autofree double *values = im_output_reals(output);
    struct spread spread = {INFINITY, -INFINITY, 0, 0};

    for (int64_t i = 0, count = im_output_count(output); i < count; i++) {
        spread.least = fmin(spread.least, values[i]);
        spread.most = fmax(spread.most, values[i]);
        spread.sum += values[i];
        spread.squares += values[i] * values[i];
    }
    return spread;
}

static bool is_waveform(const struct clues *clues, int64_t length, struct spread spread) {
    const struct im_layer *maker = clues->maker;
    bool convolved = maker && maker->op_class == IM_CLASS_CONVOLUTION && maker->operation &&
                     maker->operation->output_channels == 1;

    return length >= SHORTEST_SIGNAL &&
           (convolved || is_like_an_input(clues) || clues->subject->sample_rate_hz > 0 ||
            (length > LONGEST_EMBEDDING && spread.least >= -1 && spread.least < 0 &&
             spread.most <= 1));
}

static enum im_output_kind guess_vector(const struct clues *clues) {
    const char *name = clues->output->name;
    int64_t length = clues->output->shape.dims[clues->last_long_axis];
    struct spread spread = spread_of(clues->output);

    if (im_name_has(name, SCORE_NAMES) ||
        (clues->maker && clues->maker->op_class == IM_CLASS_SOFTMAX))
        return IM_OUTPUT_SCORES;
    if (im_name_has(name, EMBEDDING_NAMES))
        return IM_OUTPUT_EMBEDDING;
    if (im_name_has(name, SOUND_NAMES))
        return IM_OUTPUT_SIGNAL;
    if (clues->wants_scores)
        return IM_OUTPUT_SCORES;
    if (is_waveform(clues, length, spread))
        return IM_OUTPUT_SIGNAL;
    /* Coordinates have no best one. After a sigmoid, many of them are high at once. */
    if (im_name_has(name, PLACE_NAMES) || (clues->squashed && spread.sum > 2))
        return IM_OUTPUT_VALUES;
    bool usual_size =
        length % EMBEDDING_STEP == 0 && length >= SHORTEST_EMBEDDING && length <= LONGEST_EMBEDDING;
    bool unit = spread.least < 0 && fabs(spread.squares - 1) < 1e-3;

    return usual_size || unit ? IM_OUTPUT_EMBEDDING : IM_OUTPUT_SCORES;
}

static bool is_picture(const struct clues *clues) {
    const struct im_shape *shape = &clues->output->shape;
    int sides = 0, others = 0;

    for (int a = 0; a < shape->rank; a++) {
        sides += shape->dims[a] >= SMALLEST_PICTURE;
        others += shape->dims[a] > MOST_CHANNELS && shape->dims[a] < SMALLEST_PICTURE;
    }
    return shape->rank >= 3 && sides == 2 && others == 0 &&
           (shape->rank > 3 || MIN(shape->dims[0], shape->dims[2]) == 3);
}

static enum im_output_kind guess_kind(const struct clues *clues) {
    const struct im_output *output = clues->output;
    const char *name = output->name;

    if (im_output_count(output) <= 0)
        return IM_OUTPUT_VALUES;
    if (!im_dtype_is_float(output->type) && output->scale == 0 && im_dtype_bits(output->type) != 8)
        return im_name_has(name, "label|class|pred|mask|seg") ||
                       (clues->maker && im_name_has(clues->maker->op, "argmax|arg_max")) ||
                       (clues->wants_scores && im_output_count(output) == 1)
                   ? IM_OUTPUT_CLASSES
                   : IM_OUTPUT_VALUES;
    if (clues->long_axes == 1 && !(clues->has_tokens && output->shape.rank > 2))
        return guess_vector(clues);
    if (clues->long_axes == 0)
        return IM_OUTPUT_VALUES;
    if (im_name_has(name, SOUND_NAMES))
        return IM_OUTPUT_SIGNAL;
    if (output->shape.rank == 3 && im_name_has(name, "logit|prob"))
        return IM_OUTPUT_SCORES;
    if (output->shape.rank == 3 && (clues->has_tokens || im_name_has(name, "embed|hidden")))
        return output->shape.dims[2] < EMBEDDING_STEP && !im_name_has(name, EMBEDDING_NAMES)
                   ? IM_OUTPUT_VALUES
                   : IM_OUTPUT_EMBEDDING;
    return is_picture(clues) ? IM_OUTPUT_SIGNAL : IM_OUTPUT_VALUES;
}

static int find_class_axis(const struct clues *clues) {
    bool channels_first = clues->output->shape.rank > 3 && clues->long_axes > 1 &&
                          strcmp(clues->subject->graph->format, "tflite") != 0;

    return channels_first ? 1 : clues->last_long_axis;
}

/* A choice by name wins over one for all. */
static enum im_output_kind chosen_kind(const struct im_output_choice *choice, const char *name) {
    enum im_output_kind kind = IM_OUTPUT_UNKNOWN;

    for (size_t i = 0; i < choice->kinds.count; i++) {
        const char *text = choice->kinds.items[i], *part = kind_part(text);

        if (part == text)
            kind = kind_named(part);
        else if ((size_t)(part - text) == strlen(name) + 1 && g_str_has_prefix(text, name))
            return kind_named(part);
    }
    return kind;
}

static bool check_names(const struct im_output_choice *choice, const struct im_outputs *outputs,
                        struct im_error *err) {
    for (size_t i = 0; i < choice->kinds.count; i++) {
        struct im_output_choice one = {.kinds = {&choice->kinds.items[i], 1}};
        g_autoptr(GString) names = g_string_new(NULL);
        bool used = false;

        for (size_t j = 0; j < outputs->tensors.count; j++) {
            used |= chosen_kind(&one, outputs->tensors.items[j].name) != IM_OUTPUT_UNKNOWN;
            g_string_append_printf(names, "%s'%s'", j ? ", " : "", outputs->tensors.items[j].name);
        }
        if (!used)
            return im_fail(err, IM_ERR_USAGE, "--output-kind %s names no output; there are %s",
                           choice->kinds.items[i], names->str);
    }
    return true;
}

static struct im_output_role find_role(const struct im_case *subject,
                                       const struct im_outputs *outputs, size_t index,
                                       struct im_mask mask, const struct im_output_choice *choice) {
    const struct im_output *output = &outputs->tensors.items[index];
    const struct im_tensor *tensor = im_outputs_source(outputs, index, subject->graph);
    struct im_output_role role = {.fixed_axes = find_fixed_axes(subject->inputs, tensor, output)};
    struct clues clues = {subject, output, .last_long_axis = output->shape.rank - 1,
                          .has_tokens = im_output_token_axes(&role, &output->shape, mask) != 0,
                          .wants_scores = choice->wants_scores};

    find_maker(&clues, tensor);
    for (int a = output->shape.rank > 1; a < output->shape.rank; a++) {
        clues.long_axes += output->shape.dims[a] > 1;
        clues.last_long_axis = output->shape.dims[a] > 1 ? a : clues.last_long_axis;
    }
    role.kind = chosen_kind(choice, output->name);
    role.kind = role.kind ? role.kind : guess_kind(&clues);
    role.class_axis = find_class_axis(&clues);
    return role;
}

static bool find_boxes(struct im_output_roles *roles, const struct im_case *subject,
                       const struct im_outputs *outputs, const struct im_output_choice *choice,
                       struct im_error *err) {
    bool wanted = false, found;

    for (size_t i = 0; i < roles->count; i++)
        wanted |= roles->items[i].kind == IM_OUTPUT_BOXES;
    found = im_box_layout_find(&roles->boxes, subject, outputs, wanted);
    for (size_t i = 0; found && !wanted && i < roles->count; i++)
        found = !im_box_layout_uses(&roles->boxes, i) ||
                !chosen_kind(choice, outputs->tensors.items[i].name);
    for (size_t i = 0; found && i < roles->count; i++) {
        if (im_box_layout_uses(&roles->boxes, i))
            roles->items[i].kind = IM_OUTPUT_BOXES;
        else if (roles->items[i].kind == IM_OUTPUT_BOXES)
            roles->items[i].kind = IM_OUTPUT_VALUES;
    }
    return found || !wanted ||
           im_fail(err, IM_ERR_USAGE,
                   "--output-kind boxes: the outputs are in no form of a detector that infermeter "
                   "knows\nIt knows rows of 5 to 7 values, boxes beside their scores, and YOLO's "
                   "grids.");
}

bool im_output_roles_find(struct im_output_roles *roles, const struct im_case *subject,
                          const struct im_outputs *outputs, struct im_mask mask,
                          const struct im_output_choice *choice, struct im_arena *arena,
                          struct im_error *err) {
    g_autoptr(GHashTable) chance = trace_chance(subject->graph);

    roles->count = outputs->tensors.count;
    roles->items = im_arena_array(arena, roles->count + 1, sizeof *roles->items);
    for (size_t i = 0; i < roles->count; i++) {
        roles->items[i] = find_role(subject, outputs, i, mask, choice);
        roles->items[i].random =
            g_hash_table_lookup(chance, im_outputs_source(outputs, i, subject->graph));
    }
    return check_names(choice, outputs, err) && find_boxes(roles, subject, outputs, choice, err);
}
