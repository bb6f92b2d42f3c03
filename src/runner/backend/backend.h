/* The seam between the worker and the back ends. A back end drives one runtime's C library, and is
 * a folder here and a row in library.c.
 *
 * A worker holds one library and one model until it exits, so nothing here is ever unloaded. */
#ifndef IM_RUNNER_BACKEND_BACKEND_H
#define IM_RUNNER_BACKEND_BACKEND_H

#include "protocol/dtype.h"
#include "protocol/fields.h"
#include "protocol/shape.h"
#include "runner/backend/decoder.h"

/* A slot holds the tensors of one inference in flight. Users give their number with --requests. */
enum { IM_MAX_SLOTS = 1024 };

struct im_library {
    const struct im_backend *backend;
    const char *path;
    void *handle;
    void *api;         /* the back end's functions and library-wide objects */
    char version[128]; /* empty if the library does not tell */
};

/* LOAD of protocol/worker_protocol.h. What the user did not choose is NULL or 0. */
struct im_load_request {
    const char *model, *device, *streams, *hint, *precision, *pin, *cache_dir;
    const char *input_type, *output_type, *signature;
    const char *content; /* changes with the model or its weights */
    int64_t threads, requests, batch;
    int64_t model_offset, model_bytes; /* where a bundle holds the model; else 0 */
    const char *cache_type, *flash_attention;
    int64_t prompt_batch, ubatch;
    int64_t gpu_layers; /* IM_UNKNOWN if the user did not choose */
    int64_t open_dim;   /* the size of a dimension that nothing else settles; 0: an error */
    bool async, profile, finalize, stateful, inputs_only;
    struct im_buf properties;    /* fields: KEY, VALUE; no key twice */
    struct im_buf dims;          /* fields: NAME, N */
    struct im_buf shapes;        /* fields: input name, shape */
    struct im_buf common_shapes; /* the same, for an input whose shape will vary */
    struct im_buf map_keys;      /* fields: input name, one of its keys */
    struct im_decoder_request decoder;
};

struct im_port {
    char *name;
    enum im_dtype type;
    struct im_shape shape;
    const char **dim_names; /* NULL, or one for each axis */
};

/* What a model keeps from one inference to the next. Only what grows changes the work, so only that
 * is reset before every inference. */
enum im_state { IM_STATE_NONE, IM_STATE_FIXED, IM_STATE_MAY_GROW };

/* The first member of each back end's own model. */
struct im_model {
    struct im_port *inputs;
    size_t input_count;
    size_t slot_count;
    size_t group; /* slots [k x group, (k + 1) x group) must be started together */
    bool async;
    enum im_state state;
    struct im_decoder_facts decoder;
    int64_t load_ns;
    struct im_buf report; /* fields: effective.<name>, and the warnings */

    /* Set by the loop; called on any thread when a slot that was start()ed ends. */
    void (*on_done)(void *listener, size_t slot);
    void *listener;
};

enum im_outcome {
    IM_INFER_DONE,
    IM_INFER_AGAIN, /* the back end had to adapt to the model: drop the sample and repeat */
    IM_INFER_FAILED,
};

/* Calls for different slots may come from different threads at once. */
struct im_backend {
    const char *name;       /* as --runtime takes it */
    const char *title;      /* as its makers write it */
    const char *markers[2]; /* the runtime's library exports one of these symbols */
    /* May replace library->backend with one that suits this release. */
    bool (*open)(struct im_library *library, struct im_error *err);
    /* Optional: adds a `device` field for each. Without it there is only the CPU. */
    void (*list_devices)(const struct im_library *library, struct im_buf *answer);
    /* Returns NULL on failure. Keeps no pointer into request. With `inputs_only`, the model need
     * hold nothing but its inputs. */
    struct im_model *(*load)(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err);
    /* Optional: gives the slot's inputs other shapes, one for each. All are then set again. */
    bool (*reshape)(struct im_model *model, size_t slot, const struct im_shape *shapes,
                    struct im_error *err);
    /* For a model with state: makes the slot's next inference like its first. Keeps the inputs. */
    bool (*reset)(struct im_model *model, size_t slot, struct im_error *err);
    /* Copies. The size has been checked against the input's present shape. */
    bool (*set_input)(struct im_model *model, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err);
    /* Timed: from inputs in the CPU's memory to outputs there. It holds the runtime's call, the
     * copies to and from an accelerator, and nothing else. */
    enum im_outcome (*infer)(struct im_model *model, size_t slot, struct im_error *err);
    /* Optional: the untimed work after each infer(). */
    bool (*settle)(struct im_model *model, size_t slot, struct im_error *err);
    /* Optional, as a pair: the runtime's own asynchronous calls. Without them each slot gets a
     * thread. finish() follows on_done and tells whether the inference worked. */
    bool (*start)(struct im_model *model, size_t slot, struct im_error *err);
    bool (*finish)(struct im_model *model, size_t slot, struct im_error *err);
    /* Optional: for a model that was loaded as a decoder. */
    const struct im_decoder_hooks *decoder;

    /* These fill the fields and the DATA of the request of the same name. The last three are
     * optional. */
    bool (*outputs)(struct im_model *model, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err); /* of slot 0, before settle() */
    bool (*properties)(struct im_model *model, struct im_buf *data, struct im_error *err);
    bool (*profile)(struct im_model *model, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err);
    bool (*finalized)(struct im_model *model, struct im_buf *answer, struct im_buf *data,
                      struct im_error *err);
};

/* A NULL name takes whichever runtime the library is. `path` must outlive the library. */
bool im_library_open(struct im_library *library, const char *name, const char *path,
                     struct im_error *err);
/* Appends the folder of the library, where its plugins are. */
void im_library_folder(const struct im_library *library, struct im_buf *folder);

struct im_symbol {
    const char *name;
    size_t offset; /* of its function pointer in the table */
    bool optional;
};

bool im_library_bind(const struct im_library *library, const struct im_symbol *symbols,
                     size_t count, void *table, struct im_error *err);
/* Stores one function's address in `*function`; false and NULL if the library lacks it. */
bool im_library_find(const struct im_library *library, const char *name, void *function);

#endif
