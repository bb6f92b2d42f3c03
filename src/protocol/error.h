/* Errors travel up as a kind and a message, gain context on the way, and are printed once. */
#ifndef IM_PROTOCOL_ERROR_H
#define IM_PROTOCOL_ERROR_H

#include <stdbool.h>

#define IM_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(printf, format_index, first_argument)))

/* The values cross the link: append only. */
enum im_error_kind {
    IM_ERR_NONE,
    IM_ERR_USAGE,       /* a wrong flag, value or experiment file: exit 2 */
    IM_ERR_FILE,        /* a model, input or result file */
    IM_ERR_RUNTIME,     /* the runtime refused, crashed or hung: costs one case */
    IM_ERR_TARGET,      /* the machine or the link to it */
    IM_ERR_INTERRUPTED, /* exit 130 */
};

enum { IM_ERROR_BYTES = 4096 };

/* Start from {0}. Owns no memory. */
struct im_error {
    enum im_error_kind kind;
    char message[IM_ERROR_BYTES];
};

/* In all three, the arguments may point into err->message. */
void im_error_set(struct im_error *err, enum im_error_kind kind, const char *format, ...)
    IM_PRINTF(3, 4);
void im_error_prepend(struct im_error *err, const char *format, ...) IM_PRINTF(2, 3);
void im_error_append(struct im_error *err, const char *format, ...) IM_PRINTF(2, 3);

static inline bool im_false(void) {
    return false;
}

/* Macros, so that compilers and analyzers see that each gives false. */
#define im_fail(err, kind, ...) (im_error_set(err, kind, __VA_ARGS__), im_false())
/* Puts "context: " before the message. */
#define im_context(err, ...) (im_error_prepend(err, __VA_ARGS__), im_false())
/* Adds a line after the message, usually the next step. */
#define im_advise(err, ...) (im_error_append(err, __VA_ARGS__), im_false())

#endif
