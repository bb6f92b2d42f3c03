/* Arithmetic on the elements of small tensors, which is how exporters compute shapes. Some
 * elements may be known and others not. Set an output's type and shape before its values. */
#ifndef IM_GRAPH_VALUES_H
#define IM_GRAPH_VALUES_H

#include "graph/graph.h"

struct im_value {
    bool known;
    bool is_real;
    int64_t integer; /* booleans too */
    double real;     /* set for integers as well */
};

struct im_value im_value_integer(int64_t integer);
struct im_value im_value_real(double real);
struct im_value im_value_of_dim(int64_t dim); /* unknown if `dim` is */

/* How many elements a tensor has, if it is small enough to have values; else 0. */
size_t im_values_count(const struct im_tensor *tensor);
/* Whether any element is known. Takes NULL. */
bool im_values_present(const struct im_tensor *tensor);
/* Unknown for NULL or past the end. */
struct im_value im_value_at(const struct im_tensor *tensor, size_t index);
/* Takes im_values_count() values and converts them to the tensor's type. */
void im_values_set(struct im_tensor *tensor, const struct im_value *values);
/* For reshapes and casts. */
void im_values_copy(struct im_tensor *out, const struct im_tensor *in);
void im_values_fill(struct im_tensor *out, struct im_value value);
/* The element of `in` that broadcasting puts at `index` of a tensor of `shape`. */
struct im_value im_value_broadcast(const struct im_tensor *in, const struct im_shape *shape,
                                   size_t index);

/* Unknown on overflow or division by zero. */
struct im_value im_value_compute(enum im_arithmetic arithmetic, struct im_value a,
                                 struct im_value b);
/* Element by element, with broadcasting. `b` is NULL for one operand; `a` may be `out`. */
void im_values_compute(struct im_tensor *out, enum im_arithmetic arithmetic,
                       const struct im_tensor *a, const struct im_tensor *b);

/* An unknown item of a list. -1 and INT64_MIN are real values there. */
#define IM_UNKNOWN_ITEM (INT64_MIN + 0x5EED)

/* Axes, pads, a target shape and the like, from an input or an attribute. */
struct im_list {
    int count; /* or IM_UNKNOWN */
    int64_t items[IM_MAX_VALUES];
};

#define IM_LIST(...)                                                                               \
    ((struct im_list){.count = (int)G_N_ELEMENTS(((int64_t[]){__VA_ARGS__})),                      \
                      .items = {__VA_ARGS__}})
/* NULL gives an empty list. */
struct im_list im_list_from_tensor(const struct im_tensor *tensor);
struct im_list im_list_from_attribute(const struct im_attribute *attribute);
/* Whether its length and every item are. */
bool im_list_known(const struct im_list *list);
/* `fallback` past the end. */
int64_t im_list_item(const struct im_list *list, int index, int64_t fallback);
/* Negative items become unknown dimensions. */
struct im_shape im_list_to_shape(const struct im_list *list);
/* A tensor's first element, or IM_UNKNOWN_ITEM. */
int64_t im_tensor_item(const struct im_tensor *tensor);

#endif
