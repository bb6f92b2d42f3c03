/* Which results are of the same case, whatever wrote them. */
#ifndef IM_SAVED_IDENTITY_H
#define IM_SAVED_IDENTITY_H

#include "result/result.h"

/* What was run, as an object of standard spellings in the order of its keys: {"precision": "f16",
 * "threads": "4"}. It leaves out how long it ran (iterations, rounds, time, warm-up), how the
 * target is reached, and values that are the default (device CPU, one synchronous request). */
json_t *im_identity_settings(const struct im_result *result);
/* The same, with the default values that the result states. */
json_t *im_identity_stated(const struct im_result *result);
/* A setting's value in its standard spelling. Free it with g_free(). */
char *im_identity_spelling(const char *key, const char *value);
/* The value that counts as not set, or NULL. */
const char *im_identity_default(const char *key);

enum im_identity_part {
    IM_IDENTITY_MODEL = 1 << 0,    /* its name */
    IM_IDENTITY_TARGET = 1 << 1,   /* its name */
    IM_IDENTITY_RUNTIME = 1 << 2,  /* its name */
    IM_IDENTITY_SETTINGS = 1 << 3, /* im_identity_settings() */
    IM_IDENTITY_VERSION = 1 << 4,  /* of the runtime */
    IM_IDENTITY_CONTENT = 1 << 5,  /* the model's hash, or else its path */
    /* What stays the same from a baseline to a later run. */
    IM_IDENTITY_CASE =
        IM_IDENTITY_MODEL | IM_IDENTITY_TARGET | IM_IDENTITY_RUNTIME | IM_IDENTITY_SETTINGS,
    /* Results that agree in this are repeats of one measurement. */
    IM_IDENTITY_EXACT = IM_IDENTITY_CASE | IM_IDENTITY_VERSION | IM_IDENTITY_CONTENT,
};

/* Equal for results that agree in these parts. A part that a file does not state, as the target in
 * OVMobileBench's, is equal only to another unstated one. Free it with g_free(). */
char *im_identity_key(const struct im_result *result, unsigned parts);
/* For people: "resnet50, pixel8, openvino, threads=4". Not yet escaped; free it with g_free(). */
char *im_identity_label(const struct im_result *result, unsigned parts);

#endif
