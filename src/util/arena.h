/* Things that die together share an arena. Running out of memory aborts. */
#ifndef IM_UTIL_ARENA_H
#define IM_UTIL_ARENA_H

#include <glib.h>

#include "protocol/error.h"

/* Lets g_autoptr(name) hold a `struct name *`. */
#define IM_DEFINE_AUTOPTR(name, free_function)                                                     \
    typedef struct name name;                                                                      \
    G_DEFINE_AUTOPTR_CLEANUP_FUNC(name, free_function)

struct im_arena;

struct im_arena *im_arena_new(void);
void im_arena_free(struct im_arena *arena);
IM_DEFINE_AUTOPTR(im_arena, im_arena_free)

/* Zeroed and aligned for any type; never NULL. */
void *im_arena_alloc(struct im_arena *arena, size_t size);
void *im_arena_array(struct im_arena *arena, size_t count, size_t element_bytes);
void *im_arena_copy(struct im_arena *arena, const void *bytes, size_t size);
/* NULL gives NULL. */
char *im_arena_strdup(struct im_arena *arena, const char *text);
char *im_arena_strndup(struct im_arena *arena, const char *text, size_t length);
char *im_arena_printf(struct im_arena *arena, const char *format, ...) IM_PRINTF(2, 3);

/* A list that lives in an arena. Start from {0}. Adding may move the items. */
#define IM_LIST_OF(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
/* Appends a zeroed item, and gives a pointer to it. */
#define IM_LIST_ADD(list, arena)                                                                   \
    ((list)->items = im_arena_grow(arena, (list)->items, (list)->count, sizeof *(list)->items),    \
     &(list)->items[(list)->count++])
/* For IM_LIST_ADD: the items, with room for one more and a zeroed one after that. */
void *im_arena_grow(struct im_arena *arena, void *items, size_t count, size_t element_bytes);

#endif
