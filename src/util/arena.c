#include "util/arena.h"

#include <stdalign.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 256, LARGEST_BLOCK_BYTES = 256 * 1024 };

struct im_arena {
    GSList *blocks;
    char *next;
    size_t free_bytes;
    size_t block_bytes;
};

struct im_arena *im_arena_new(void) {
    struct im_arena *arena = g_new0(struct im_arena, 1);

    arena->block_bytes = FIRST_BLOCK_BYTES;
    return arena;
}

void im_arena_free(struct im_arena *arena) {
    if (!arena)
        return;
    g_slist_free_full(arena->blocks, g_free);
    g_free(arena);
}

static void *add_block(struct im_arena *arena, size_t size) {
    arena->blocks = g_slist_prepend(arena->blocks, g_malloc0(MAX(size, 1)));
    return arena->blocks->data;
}

void *im_arena_alloc(struct im_arena *arena, size_t size) {
#ifdef __SANITIZE_ADDRESS__
    /* A block each, so that an overrun is seen. */
    return add_block(arena, size);
#endif
    if (size > arena->block_bytes / 2)
        return add_block(arena, size);
    size = (MAX(size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->free_bytes) {
        arena->next = add_block(arena, arena->block_bytes);
        arena->free_bytes = arena->block_bytes;
        arena->block_bytes = MIN(arena->block_bytes * 2, LARGEST_BLOCK_BYTES);
    }
    arena->next += size;
    arena->free_bytes -= size;
    return arena->next - size;
}

void *im_arena_array(struct im_arena *arena, size_t count, size_t element_bytes) {
    size_t size;

    if (!g_size_checked_mul(&size, count, element_bytes))
        g_error("out of memory");
    return im_arena_alloc(arena, size);
}

void *im_arena_copy(struct im_arena *arena, const void *bytes, size_t size) {
    void *copy = im_arena_alloc(arena, size);

    return size ? memcpy(copy, bytes, size) : copy;
}

char *im_arena_strdup(struct im_arena *arena, const char *text) {
    return text ? im_arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *im_arena_strndup(struct im_arena *arena, const char *text, size_t length) {
    char *copy = im_arena_alloc(arena, length + 1);

    return length ? memcpy(copy, text, length) : copy;
}

char *im_arena_printf(struct im_arena *arena, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return im_arena_strdup(arena, text);
}

void *im_arena_grow(struct im_arena *arena, void *items, size_t count, size_t element_bytes) {
    /* The capacity is the next power of two, so a list is full when its count is one. */
    if (count & (count - 1))
        return items;
    void *grown = im_arena_array(arena, MAX(count * 2, 1) + 1, element_bytes);

    return count ? memcpy(grown, items, count * element_bytes) : grown;
}
