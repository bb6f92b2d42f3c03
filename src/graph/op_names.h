/* For an operator that is known by its name alone, as in a runtime's profile. */
#ifndef IM_GRAPH_OP_NAMES_H
#define IM_GRAPH_OP_NAMES_H

#include "graph/classes.h"

/* The name without its domain, underscores, blanks and what stands in brackets, in lower case:
 * "CONV_2D" gives "conv2d". Free it with g_free(). */
char *im_op_word(const char *op);
/* The class of the ONNX, IR or TFLite operator of that name or, failing that, of the same word. */
enum im_op_class im_op_class_of(const char *op);

#endif
