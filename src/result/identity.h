/* Which results are of the same case, whatever measured or saved them. It follows from the rows of
 * the option table and from the content of the files that a case reads. */
#ifndef IM_RESULT_IDENTITY_H
#define IM_RESULT_IDENTITY_H

#include "result/result.h"

struct im_setting {
    const char *name;    /* "cache_dir" */
    const char *value;   /* in its standard spelling, without secrets; a list is parted by spaces */
    const char *content; /* NULL, or a hash of the files that it names, which then stands for it */
    enum im_option_role role;
    bool unset; /* the same as giving none */
};

/* What a result does not state is NULL. */
struct im_identity {
    const char *model, *model_path, *model_sha256;
    const char *content; /* the best that is known of the model's: its hash, else its place */
    const char *target, *runtime, *version, *runtime_sha256;
    IM_LIST_OF(struct im_setting) settings; /* by name; none has IM_ROLE_NONE */
    const char *const *statable;            /* as in the result */
};

/* Lives in `arena`, and keeps no pointer into the result. */
struct im_identity *im_identity_of(const struct im_result *result, struct im_arena *arena);
const struct im_setting *im_identity_setting(const struct im_identity *identity, const char *name);
/* A setting's value in its standard spelling, in `arena`; NULL for none or false. */
const char *im_identity_spelling(const char *name, const json_t *value, struct im_arena *arena);

enum im_identity_part {
    IM_IDENTITY_MODEL = 1 << 0,    /* its name */
    IM_IDENTITY_TARGET = 1 << 1,   /* its name */
    IM_IDENTITY_RUNTIME = 1 << 2,  /* its name */
    IM_IDENTITY_VERSION = 1 << 3,  /* of the runtime */
    IM_IDENTITY_SETTINGS = 1 << 4, /* those of IM_ROLE_SETTING */
    IM_IDENTITY_METHOD = 1 << 5,   /* those of IM_ROLE_METHOD */
    IM_IDENTITY_BUILD = 1 << 6,    /* the content of the runtime's libraries */
    IM_IDENTITY_CONTENT = 1 << 7,  /* of the model */
    IM_IDENTITY_PATH = 1 << 8,     /* of the model */
    /* What stays the same from a baseline to a later run. */
    IM_IDENTITY_CASE =
        IM_IDENTITY_MODEL | IM_IDENTITY_TARGET | IM_IDENTITY_RUNTIME | IM_IDENTITY_SETTINGS,
    /* Results that agree in this are repeats of one measurement. */
    IM_IDENTITY_EXACT = IM_IDENTITY_CASE | IM_IDENTITY_VERSION | IM_IDENTITY_METHOD |
                        IM_IDENTITY_BUILD | IM_IDENTITY_CONTENT,
};

/* Equal for results that agree in these parts. An unstated part is equal only to another unstated
 * one. Free it with g_free(). */
char *im_identity_key(const struct im_identity *identity, unsigned parts);
/* For people: "resnet50, pixel8, openvino, threads=4". Not yet escaped; free it with g_free(). */
char *im_identity_label(const struct im_identity *identity, unsigned parts);
/* Whether the settings agree as far as both state them. A file may lack some, or the content of the
 * files that they name. */
bool im_identity_settings_may_agree(const struct im_identity *a, const struct im_identity *b);

/* Sets `case_id`: a hash of IM_IDENTITY_EXACT, less the model's name if its content is known. */
void im_identity_stamp(struct im_result *result);

#endif
