/* Streams a data set through several cases at once, and hands over their outputs a sample at a
 * time. Memory does not grow with the data. */
#ifndef IM_EVALUATE_STREAM_H
#define IM_EVALUATE_STREAM_H

#include "inputs/dataset.h"
#include "measure/outputs.h"

/* A case whose inputs' open batch is 1, so that an array's rows are its samples. Unless `reference`
 * is NULL, it is fed that case's values wherever their inputs correspond, and else reads the files
 * in its own way. The reference must outlive it. */
struct im_case *im_stream_case_new(const char *model, const struct im_settings *settings,
                                   const struct im_case *reference, struct im_error *err);

struct im_stream_side {
    struct im_case *subject;  /* from im_stream_case_new(); NULL for one that is out */
    struct im_result *result; /* records what ran; an error in it takes the side out */
};

/* All of it lives only during the call that it is given to. */
struct im_stream_sample {
    size_t index;
    const char *name; /* "cat.jpg", "digits.npy[17]" or "generated" */
    struct im_mask mask;
    /* By side; NULL for one that is out. Of a batch, they hold only this sample's part. */
    const struct im_outputs *const *outputs;
};

struct im_stream_options {
    const char *doing; /* for the progress line: "Evaluating"; NULL shows none */
    bool reload;       /* only one side is loaded at a time, as is so anyway for many */
    /* Comes once, with the first side's data set, before any model is loaded. */
    bool (*begin)(const struct im_dataset *dataset, void *context, struct im_error *err);
    bool (*take)(const struct im_stream_sample *sample, void *context, struct im_error *err);
    void *context;
};

/* Starts a worker for each side, runs the samples in order, and stops the workers. Fails if the
 * first side, the data, the target or a callback does, and on Ctrl-C; the samples that were taken
 * until then stand. Any other side that fails gets the error in its result. */
bool im_stream_run(struct im_target *target, const struct im_stream_side *sides, size_t count,
                   const struct im_stream_options *options, struct im_error *err);

#endif
