/* The numbers and names of Core ML's protobuf schema. */
#ifndef IM_GRAPH_COREML_SCHEMA_H
#define IM_GRAPH_COREML_SCHEMA_H

#include <stdint.h>

enum im_coreml_field_type {
    IM_COREML_INTEGER,
    IM_COREML_INTEGERS,
    IM_COREML_BOOL,
    IM_COREML_FLOAT,
    IM_COREML_FLOATS,
    IM_COREML_TEXT,
    IM_COREML_ENUM,    /* `words` has the values' names from 0 on, parted by spaces */
    IM_COREML_BORDERS, /* becomes [top, bottom, left, right] */
    IM_COREML_WEIGHTS,
    IM_COREML_NETWORK,
    IM_COREML_MESSAGE, /* whose `fields` count as its parent's */
    IM_COREML_CHOICE,  /* the same, and its name is the value of the attribute `words` */
};

/* Tables end with the number 0. */
struct im_coreml_field {
    uint32_t number;
    enum im_coreml_field_type type;
    const char *name;
    const struct im_coreml_field *fields; /* may be NULL */
    const char *words;
};

/* The members of Model that say what it is, and those of NeuralNetworkLayer. */
extern const struct im_coreml_field im_coreml_model_types[], im_coreml_layer_types[];

#endif
