/* Times ggml's nodes. Its scheduler asks about each node, runs the graph up to one that we want,
 * waits for the device, and calls again. */
#include <inttypes.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/llamacpp/model.h"

enum { MOST_FEEDS = 20000, MOST_NODES = 50000 };

struct node {
    /* Its own and the one that it writes into, only to tell the edges of the graph that added it.
     */
    const struct im_ggml_tensor *tensor, *target;
    const char *op;
    char name[sizeof((struct im_ggml_tensor){0}).name];
    struct im_buf description; /* fields */
    struct im_buf times_ns;    /* an int64_t for each feed */
    int64_t macs, bytes;       /* over all feeds; or IM_UNKNOWN */
};

struct im_llama_nodes {
    const struct im_llama_api *api;
    struct im_buf list; /* struct node, in the graph's order */
    size_t count, next;
    size_t feeds;
    bool recording, unreadable;
    int64_t start_ns;
};

struct im_llama_nodes *im_llama_nodes_new(const struct im_llama_api *api) {
    struct im_llama_nodes *nodes = im_allocate(1, sizeof *nodes);

    nodes->api = api;
    return nodes;
}

void im_llama_nodes_start_feed(struct im_llama_nodes *nodes, bool timed) {
    nodes->recording = timed && nodes->feeds < MOST_FEEDS;
    nodes->feeds += nodes->recording;
    nodes->next = 0;
}

static struct node *node_at(const struct im_llama_nodes *nodes, size_t index) {
    return (struct node *)(void *)nodes->list.data + index;
}

/* These only give another tensor's data a new shape. */
static bool is_view(const char *op) {
    return strcmp(op, "RESHAPE") == 0 || strcmp(op, "VIEW") == 0 || strcmp(op, "PERMUTE") == 0 ||
           strcmp(op, "TRANSPOSE") == 0;
}

/* Two of ggml's getters show whether its struct is the one that we declare. */
static bool is_readable(const struct im_llama_api *api, const struct im_ggml_tensor *tensor) {
    return api->ggml_get_name(tensor) == tensor->name &&
           api->ggml_nelements(tensor) ==
               tensor->ne[0] * tensor->ne[1] * tensor->ne[2] * tensor->ne[3];
}

static const struct im_ggml_tensor *weight_of(const struct im_ggml_tensor *tensor) {
    for (size_t i = 0; i < IM_GGML_MAX_SOURCES && tensor->src[i]; i++) {
        const char *name = tensor->src[i]->name;

        if (im_ends_with(name, ".weight") || im_ends_with(name, ".bias"))
            return tensor->src[i];
    }
    return NULL;
}

static void describe_sources(const struct im_llama_nodes *nodes, struct node *node) {
    IM_AUTO_BUF sources = {0};

    for (size_t i = 0; i < IM_GGML_MAX_SOURCES && node->tensor->src[i]; i++) {
        const struct im_ggml_tensor *source = node->tensor->src[i];
        size_t index = nodes->count;

        while (source->src[0] && is_view(nodes->api->ggml_op_desc(source)))
            source = source->src[0];
        /* A read of the cache follows the latest write to it. */
        while (index > 0 && node_at(nodes, index - 1)->tensor != source &&
               (source->src[0] || node_at(nodes, index - 1)->target != source))
            index--;
        if (index > 0)
            im_buf_printf(&sources, "%s%zu", sources.size ? " " : "", index - 1);
    }
    im_fields_add(&node->description, "sources", im_buf_text(&sources));
}

static void describe(const struct im_llama_nodes *nodes, struct node *node) {
    const struct im_llama_api *api = nodes->api;
    const struct im_ggml_tensor *tensor = node->tensor, *weight = weight_of(tensor);
    struct im_shape shape = {0};
    IM_AUTO_BUF text = {0};

    for (int axis = IM_GGML_MAX_DIMS; axis-- > 0;) {
        if (shape.rank || tensor->ne[axis] != 1 || axis < 2)
            shape.dims[shape.rank++] = tensor->ne[axis];
    }
    im_shape_print(&shape, &text);
    im_fields_add(&node->description, "name", node->name);
    im_fields_add(&node->description, "op", node->op);
    im_fields_add(&node->description, "type", api->ggml_type_name(tensor->type));
    im_fields_add(&node->description, "shape", im_buf_text(&text));
    if (tensor->buffer)
        im_fields_add(&node->description, "buffer", api->ggml_backend_buffer_name(tensor->buffer));
    if (weight) {
        im_fields_add(&node->description, "weight", weight->name);
        im_fields_add(&node->description, "weight_type", api->ggml_type_name(weight->type));
    }
    if (weight && weight->buffer)
        im_fields_add(&node->description, "weight_buffer",
                      api->ggml_backend_buffer_name(weight->buffer));
    describe_sources(nodes, node);
}

static bool is_node(const struct node *node, const struct im_ggml_tensor *tensor, const char *op) {
    return node->op == op && strcmp(node->name, tensor->name) == 0;
}

/* Names repeat within a graph, and a long feed runs the graph several times. So a node is looked
 * for where the last one was followed, and past the end only as the start of another run. */
static struct node *find_node(struct im_llama_nodes *nodes, const struct im_ggml_tensor *tensor) {
    const char *op = nodes->api->ggml_op_desc(tensor);
    size_t index = nodes->count && is_node(node_at(nodes, 0), tensor, op) ? 0 : nodes->next;

    while (index < nodes->count && !is_node(node_at(nodes, index), tensor, op))
        index++;
    if (index == MOST_NODES)
        return NULL;
    if (index == nodes->count) {
        struct node *node = (struct node *)(void *)im_buf_grow(&nodes->list, sizeof *node);

        *node = (struct node){.tensor = tensor, .target = tensor->view_src, .op = op};
        memcpy(node->name, tensor->name, sizeof node->name);
        describe(nodes, node);
        nodes->count++;
    }
    nodes->next = index + 1;
    return node_at(nodes, index);
}

static void count_work(const struct im_llama_api *api, struct node *node,
                       const struct im_ggml_tensor *tensor) {
    /* It skips the cache's unused cells, which no shape tells. */
    if (strcmp(node->op, "FLASH_ATTN_EXT") == 0) {
        node->macs = node->bytes = IM_UNKNOWN;
        return;
    }
    if (im_starts_with(node->op, "MUL_MAT"))
        node->macs += api->ggml_nelements(tensor) * tensor->src[0]->ne[0];
    /* These touch only some of the rows that their tensors hold. */
    if (strcmp(node->op, "MUL_MAT_ID") == 0) {
        node->bytes = IM_UNKNOWN;
    } else if (strcmp(node->op, "GET_ROWS") == 0) {
        node->bytes += 2 * (int64_t)api->ggml_nbytes(tensor);
    } else if (strcmp(node->op, "SET_ROWS") == 0 || strcmp(node->op, "CPY") == 0) {
        node->bytes += 2 * (int64_t)api->ggml_nbytes(tensor->src[0]);
    } else {
        node->bytes += (int64_t)api->ggml_nbytes(tensor);
        for (size_t i = 0; i < IM_GGML_MAX_SOURCES && tensor->src[i]; i++)
            node->bytes += api->ggml_nelements(tensor->src[i]) *
                           (int64_t)api->ggml_type_size(tensor->src[i]->type) /
                           api->ggml_blck_size(tensor->src[i]->type);
    }
}

static int64_t *times_of(struct node *node, size_t feeds) {
    size_t lacking = feeds * sizeof(int64_t) - node->times_ns.size;

    memset(im_buf_grow(&node->times_ns, lacking), 0, lacking);
    return (int64_t *)(void *)node->times_ns.data;
}

bool im_llama_nodes_observe(const struct im_ggml_tensor *tensor, bool ask, void *listener) {
    struct im_llama_nodes *nodes = listener;

    if (ask) {
        bool wanted = nodes->recording && !is_view(nodes->api->ggml_op_desc(tensor));

        nodes->start_ns = wanted ? im_clock_ns() : 0;
        return wanted;
    }
    int64_t elapsed_ns = im_clock_ns() - nodes->start_ns;
    struct node *node = is_readable(nodes->api, tensor) ? find_node(nodes, tensor) : NULL;

    nodes->unreadable |= !node;
    if (node) {
        times_of(node, nodes->feeds)[nodes->feeds - 1] += elapsed_ns;
        count_work(nodes->api, node, tensor);
    }
    return true;
}

bool im_llama_profile(struct im_model *model, struct im_buf *answer, struct im_buf *data,
                      struct im_error *err) {
    const struct im_llama_nodes *nodes = ((struct im_llama_model *)model)->nodes;

    if (nodes->unreadable)
        return im_fail(err, IM_ERR_RUNTIME,
                       "this build of llama.cpp lays its tensors out in an unknown way, or its "
                       "graph has over %d nodes",
                       MOST_NODES);
    im_fields_add(answer, "kind", "llamacpp-nodes");
    for (size_t i = 0; i < nodes->count; i++) {
        struct node *node = node_at(nodes, i);
        const int64_t *times_ns = times_of(node, nodes->feeds);
        IM_AUTO_BUF times = {0};

        for (size_t feed = 0; feed < nodes->feeds; feed++)
            im_buf_printf(&times, "%s%" PRId64, feed ? " " : "", times_ns[feed]);
        im_buf_append(data, node->description.data, node->description.size);
        im_fields_add_int(data, "macs", node->macs);
        im_fields_add_int(data, "bytes", node->bytes);
        im_fields_add(data, "times_ns", im_buf_text(&times));
    }
    return true;
}
