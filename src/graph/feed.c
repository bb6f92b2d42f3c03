#include "graph/feed.h"

#include <string.h>

#include "protocol/decoder_ports.h"

static struct im_tensor *find_input(const struct im_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->input_count; i++) {
        struct im_tensor *input = graph->inputs[i];

        if (strcmp(input->name, name) == 0 ||
            (input->aliases && g_strv_contains(input->aliases, name)))
            return input;
    }
    return NULL;
}

/* Sizes the one axis that the trait leaves open. */
static void size_input(const struct im_graph *graph, const struct im_decoder_trait *trait,
                       int64_t held, int64_t count) {
    const char *name = trait->name + strlen(IM_DECODER_INPUT_TRAIT);
    struct im_tensor *input = find_input(graph, name);
    enum im_decoder_role role = im_decoder_role_of(name);
    g_auto(GStrv) words = g_strsplit(trait->value, " ", 3);

    if (!input || g_strv_length(words) < 2 || !im_shape_parse(words[1], &input->shape))
        return;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (input->shape.dims[axis] < 0)
            input->shape.dims[axis] = role == IM_ROLE_PADDING_MASK ? held + count
                                      : role                       ? count
                                                                   : held;
    }
}

/* OpenVINO's state is no input, and only the file states its shape: [batch, ..., tokens, ...]. */
static void size_state(struct im_graph *graph, struct im_tensor *state, int64_t held) {
    if (!state || !state->stated_shape)
        return;
    state->shape = *state->stated_shape;
    for (int axis = 0; axis < state->shape.rank; axis++) {
        if (state->shape.dims[axis] < 0)
            state->shape.dims[axis] = axis == 0 ? 1 : held;
    }
    state->stated_shape = im_arena_copy(graph->arena, &state->shape, sizeof state->shape);
}

void im_graph_size_feed(struct im_graph *graph, int64_t held, int64_t count) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        if (strcmp(graph->layers[i]->op, "ReadValue") == 0)
            size_state(graph, im_layer_output(graph->layers[i], 0), held);
    }
    for (size_t i = 0; graph->decoder && i < graph->decoder->trait_count; i++) {
        if (g_str_has_prefix(graph->decoder->traits[i].name, IM_DECODER_INPUT_TRAIT))
            size_input(graph, &graph->decoder->traits[i], held, count);
    }
}
