/* What the files of the OpenVINO IR reader share. */
#ifndef IM_GRAPH_IR_IR_H
#define IM_GRAPH_IR_IR_H

#include "graph/builder.h"
#include "graph/expose.h"
#include "graph/pass/table.h"

/* One row of a port map: ties a port of If, Loop or TensorIterator to a tensor of its body. */
struct im_ir_binding {
    const struct im_ir_binding *next;
    struct im_graph *body;
    struct im_tensor *inner;
    const struct im_tensor *fed_back; /* the body's result that is its next value, or NULL */
    bool is_output;
    bool sliced;      /* each iteration takes, or adds, `part_size` along `axis` */
    bool whole_axis;  /* and all of that axis is walked */
    int64_t external; /* which input or output of the layer; negative if none */
    int64_t axis, part_size;
};

/* A layer's `reader_data` is its first binding, or NULL. */

extern const struct im_dialect im_ir_dialect;

bool im_ir_infer(struct im_graph *graph, struct im_error *err);
bool im_ir_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                  const struct im_exposure *exposure, struct im_buf *out, struct im_error *err);

/* XML has only text: this gives it the type that it looks like. */
void im_ir_add_attribute(struct im_builder *builder, struct im_layer *layer, const char *name,
                         const char *text);
/* Reads "1,3,?,1..10", "" (a scalar) or "..." (any rank). */
bool im_ir_read_shape(struct im_tensor *tensor, const char *text, struct im_error *err);
bool im_ir_read_dimension(struct im_tensor *tensor, const char *text, struct im_error *err);
/* A port's `names`: parted by commas, with "\," for a comma within one. */
const char **im_ir_split_names(struct im_arena *arena, const char *text);

#endif
