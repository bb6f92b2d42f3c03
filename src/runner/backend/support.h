/* What the back ends have in common. */
#ifndef IM_RUNNER_BACKEND_SUPPORT_H
#define IM_RUNNER_BACKEND_SUPPORT_H

#include "runner/backend/backend.h"

#define IM_COUNT(array) (sizeof(array) / sizeof *(array))

/* Zeroed and never NULL: running out of memory aborts. */
void *im_allocate(size_t count, size_t size);
char *im_duplicate(const char *text);

/* Ignores letter case. NULL equals nothing. */
bool im_same_word(const char *a, const char *b);
bool im_starts_with(const char *text, const char *prefix);
bool im_ends_with(const char *text, const char *suffix);
/* Changes the text in place, and returns it. */
char *im_lower_case(char *text);
/* Takes yes/no, true/false, on/off and 1/0. */
bool im_parse_switch(const char *text, bool *value);
/* Appends the item, after ", " unless it is the first. */
void im_list_add(struct im_buf *list, const char *item);
/* Adds a field, or replaces the value of an earlier one with that key. */
void im_fields_put(struct im_buf *fields, const char *key, const char *value);
void im_fields_put_int(struct im_buf *fields, const char *key, int64_t value);

/* Appends a runtime's error text without source locations and C++ signatures. */
void im_message_tidy(const char *text, struct im_buf *out);
/* Sets the error "WHO: tidied text" and returns false. */
bool im_runtime_fail(struct im_error *err, const char *who, const char *text);

/* A NULL or empty value adds nothing. */
void im_model_effective(struct im_model *model, const char *name, const char *value);
void im_model_effective_int(struct im_model *model, const char *name, int64_t value);
void im_model_warn(struct im_model *model, const char *code, const char *format, ...)
    IM_PRINTF(3, 4);
/* Warns that an option has no effect, and why. */
void im_model_ignore(struct im_model *model, const char *flag, const char *reason);
/* Of the graph's nodes, `on_cpu` were not taken by the device. Some is a warning; all, an error. */
bool im_model_check_placement(struct im_model *model, const char *device, size_t on_cpu,
                              size_t nodes, struct im_error *err);

enum im_pools { IM_POOL_PER_SLOT, IM_ONE_POOL };

struct im_core_plan {
    int64_t slots;
    int64_t threads; /* of a pool; 0 leaves it open */
};

/* Chooses whichever of the two the request leaves open, so that together they fill the cores. */
struct im_core_plan im_plan_cores(const struct im_load_request *request, enum im_pools pools,
                                  int64_t cores);
/* For the runtimes that get a thread for each slot: sets slot_count, group, async and `*threads` by
 * that plan, and warns of the options that such runtimes lack. */
bool im_model_plan_threads(struct im_model *model, const struct im_load_request *request,
                           enum im_pools pools, int64_t *threads, struct im_error *err);

/* The input's shape in the fields `shapes`; false if they hold none. */
bool im_shapes_find(const struct im_buf *shapes, const char *name, struct im_shape *shape);
/* Whether `given` differs from `own` only where that is open. */
bool im_shape_fits(const struct im_shape *own, const struct im_shape *given);
/* Refuses a rank above IM_MAX_RANK. */
bool im_port_set_rank(struct im_port *port, int64_t rank, struct im_error *err);
/* Copies, unless the runtime's tensor has too little room. */
bool im_tensor_fill(void *tensor, size_t room, const void *bytes, size_t size,
                    struct im_error *err);
/* Fills the open dimensions of a port for which the request has no shape, or says what to pass. */
bool im_port_close_shape(struct im_port *port, const struct im_load_request *request,
                         struct im_error *err);
/* Refuses a shape given for an input that the model lacks. */
bool im_model_check_shape_names(const struct im_model *model, const struct im_load_request *request,
                                struct im_error *err);
/* IM_UNKNOWN for strings, unknown types, and sizes that do not fit in memory. */
int64_t im_port_bytes(const struct im_port *port);
/* Adds the record {KEY (name), type, shape}. */
void im_port_describe(const struct im_port *port, const char *key, struct im_buf *fields);
/* Adds one output to the answer of OUTPUTS. */
void im_output_add(const struct im_port *port, const void *bytes, size_t size,
                   struct im_buf *answer, struct im_buf *data);
/* Adds one record to the DATA of PROPERTIES. */
void im_property_add(struct im_buf *data, const char *name, const char *value, const char *device);
/* The NUL-ended strings of a string tensor. The caller frees the array. */
const char **im_strings_split(const void *bytes, size_t size, size_t *count);

#endif
