#include "evaluate/prefetch.h"

#include "util/interrupt.h"

struct column {
    const struct im_input *input;
    enum im_dtype type;
};

struct im_prefetch {
    struct im_dataset *dataset;
    size_t most_bytes;
    GArray *columns;
    struct im_chunk present;
    /* While there is a thread, these are its own. */
    GThread *thread;
    struct im_chunk next;
    size_t most_sets;
    struct im_error failure;
};

static struct im_chunk new_chunk(size_t first_set) {
    return (struct im_chunk){.first_set = first_set,
                             .bytes =
                                 g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
}

struct im_prefetch *im_prefetch_new(struct im_dataset *dataset, size_t most_bytes) {
    struct im_prefetch *prefetch = g_new(struct im_prefetch, 1);

    *prefetch = (struct im_prefetch){.dataset = dataset,
                                     .most_bytes = most_bytes,
                                     .columns = g_array_new(FALSE, FALSE, sizeof(struct column)),
                                     .present = new_chunk(SIZE_MAX),
                                     .next = new_chunk(0),
                                     .most_sets = 1};
    return prefetch;
}

void im_prefetch_free(struct im_prefetch *prefetch) {
    if (!prefetch)
        return;
    if (prefetch->thread)
        g_thread_join(prefetch->thread);
    g_ptr_array_unref(prefetch->present.bytes);
    g_ptr_array_unref(prefetch->next.bytes);
    g_array_unref(prefetch->columns);
    g_free(prefetch);
}

size_t im_prefetch_column(struct im_prefetch *prefetch, const struct im_input *input,
                          enum im_dtype type) {
    struct column wanted = {input, type};

    for (size_t i = 0; i < prefetch->columns->len; i++) {
        const struct column *column = &g_array_index(prefetch->columns, struct column, i);

        if (column->input == input && column->type == type)
            return i;
    }
    return g_array_append_val(prefetch->columns, wanted)->len - 1;
}

static bool decode_set(struct im_prefetch *prefetch, size_t index, size_t *total_bytes) {
    struct im_dataset_set set = im_dataset_set(prefetch->dataset, index);

    for (size_t i = 0; i < prefetch->columns->len; i++) {
        const struct column *column = &g_array_index(prefetch->columns, struct column, i);
        GBytes *bytes = im_dataset_bytes(prefetch->dataset, &set, column->input, column->type,
                                         &prefetch->failure);

        if (!bytes)
            return false;
        *total_bytes += g_bytes_get_size(bytes);
        g_ptr_array_add(prefetch->next.bytes, bytes);
    }
    return im_interrupt_check(&prefetch->failure);
}

static void *decode_next(void *context) {
    struct im_prefetch *prefetch = context;
    struct im_chunk *chunk = &prefetch->next;
    size_t wanted = MIN(prefetch->most_sets, prefetch->dataset->set_count - chunk->first_set);
    size_t total_bytes = 0;

    while (chunk->set_count < wanted && total_bytes < prefetch->most_bytes &&
           decode_set(prefetch, chunk->first_set + chunk->set_count, &total_bytes))
        chunk->set_count++;
    return NULL;
}

const struct im_chunk *im_prefetch_chunk(struct im_prefetch *prefetch, size_t first_set,
                                         size_t sets_after, struct im_error *err) {
    if (prefetch->present.first_set == first_set)
        return &prefetch->present;
    if (prefetch->thread)
        g_thread_join(g_steal_pointer(&prefetch->thread));
    else if (!prefetch->failure.kind)
        decode_next(prefetch);
    if (prefetch->failure.kind) {
        *err = prefetch->failure;
        return NULL;
    }
    g_assert(prefetch->next.first_set == first_set);
    g_ptr_array_unref(prefetch->present.bytes);
    prefetch->present = prefetch->next;
    prefetch->next = new_chunk(first_set + prefetch->present.set_count);
    prefetch->most_sets = MAX(sets_after, 1);
    if (prefetch->next.first_set < prefetch->dataset->set_count)
        prefetch->thread = g_thread_new("prefetch", decode_next, prefetch);
    return &prefetch->present;
}

GBytes *im_prefetch_bytes(const struct im_prefetch *prefetch, size_t set, size_t column) {
    const struct im_chunk *chunk = &prefetch->present;

    return chunk->bytes->pdata[(set - chunk->first_set) * prefetch->columns->len + column];
}
