/* The numbers and names of the TFLite schema. */
#ifndef IM_GRAPH_TFLITE_SCHEMA_H
#define IM_GRAPH_TFLITE_SCHEMA_H

#include "protocol/dtype.h"

enum im_tflite_field_type {
    IM_TFLITE_BOOL,
    IM_TFLITE_INT8,
    IM_TFLITE_INT32,
    IM_TFLITE_INT64,
    IM_TFLITE_FLOAT,
    IM_TFLITE_TEXT,
    IM_TFLITE_INT32_LIST,
    IM_TFLITE_INT64_LIST,
    IM_TFLITE_FLOAT_LIST,
    IM_TFLITE_SUBGRAPH, /* an index */
    /* Enumerations of one byte. */
    IM_TFLITE_PADDING,
    IM_TFLITE_ACTIVATION,
    IM_TFLITE_MIRROR_MODE,
    IM_TFLITE_TENSOR_TYPE,
};

/* Added to a member of the second options union, to give both one numbering. */
enum { IM_TFLITE_SECOND_UNION = 256 };

/* One field of one table of builtin options. */
struct im_tflite_option {
    unsigned slot;
    const char *name;
    enum im_tflite_field_type type;
    int absent; /* the default value */
};

/* The fields of a member of the options union, up to one without a name; NULL if we know none. */
const struct im_tflite_option *im_tflite_options(unsigned table);
/* These give NULL or IM_DTYPE_UNKNOWN for a number that is newer than we are. */
const char *im_tflite_operator_name(int64_t code);
const char *im_tflite_enum_name(enum im_tflite_field_type type, int64_t value);
enum im_dtype im_tflite_dtype(int64_t code);

#endif
