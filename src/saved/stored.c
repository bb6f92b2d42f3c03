/* Parsing a store's results costs as much as loading and digesting their samples, so a second
 * thread, with a connection of its own, parses a few results ahead. */
#include "saved/stored.h"

#include "store/attempt.h"
#include "store/store.h"

/* Results change hands in batches, as waking a thread costs about as much as parsing one. */
enum { BATCH_RESULTS = 16, BATCHES_AHEAD = 3 };

struct parser {
    struct im_store_reader *reader;
    GAsyncQueue *permits; /* any pointer, for one more batch */
    GAsyncQueue *batches; /* each a GPtrArray of results; a short one is the last */
    int stopped;
    struct im_error failure;
};

static GPtrArray *parse_batch(struct parser *parser) {
    GPtrArray *batch = g_ptr_array_new();
    struct im_result *result;

    while (batch->len < BATCH_RESULTS && !g_atomic_int_get(&parser->stopped) &&
           im_store_next(parser->reader, &result, &parser->failure) && result)
        g_ptr_array_add(batch, result);
    return batch;
}

static void *parse_ahead(void *context) {
    struct parser *parser = context;

    for (bool more = true; more && g_async_queue_pop(parser->permits);) {
        GPtrArray *batch = parse_batch(parser);

        more = batch->len == BATCH_RESULTS;
        g_async_queue_push(parser->batches, batch);
    }
    return NULL;
}

static bool take_parsed(struct parser *parser, struct im_store *samples,
                        const struct im_results_sink *sink, struct im_error *err) {
    bool taken = true;

    for (size_t i = 0; i < BATCHES_AHEAD; i++)
        g_async_queue_push(parser->permits, parser);
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) batch = g_async_queue_pop(parser->batches);

        for (guint i = 0; i < batch->len; i++) {
            g_autoptr(im_result) result = batch->pdata[i];

            if (sink->run_id && g_strcmp0(result->run.id, sink->run_id) != 0)
                continue;
            taken = taken && im_store_load_samples(samples, result, err) &&
                    sink->result(g_steal_pointer(&result), sink->context, err);
        }
        more = batch->len == BATCH_RESULTS;
        g_atomic_int_set(&parser->stopped, !taken);
        g_async_queue_push(parser->permits, parser);
    }
    if (taken && parser->failure.kind)
        *err = parser->failure;
    return taken && !parser->failure.kind;
}

static bool name_missing(struct im_store *store, const struct im_results_sink *sink,
                         struct im_error *err) {
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    struct im_store_tally tally;

    if (!sink->missing)
        return true;
    if (!im_store_tally(store, sink->run_id, &tally, labels, err))
        return false;
    for (guint i = 0; i < labels->len; i++)
        sink->missing(labels->pdata[i], sink->context);
    return true;
}

bool im_stored_read(const char *path, const struct im_results_sink *sink, struct im_error *err) {
    enum im_store_scope scope = sink->history ? IM_STORE_HISTORY : IM_STORE_LATEST;
    g_autoptr(im_store) documents = im_store_open(path, IM_STORE_READ, err);
    /* Its view of a growing store begins with the first load, and so is never the older one. */
    g_autoptr(im_store) samples =
        documents ? im_store_open(path, IM_STORE_READ_SAMPLES, err) : NULL;
    g_autoptr(im_store_reader) reader =
        samples ? im_store_read(documents, scope, IM_WITHOUT_SAMPLES, err) : NULL;

    if (!reader)
        return false;
    if (sink->without_properties)
        im_store_skip_properties(reader);
    g_autoptr(GAsyncQueue) permits = g_async_queue_new();
    g_autoptr(GAsyncQueue) batches = g_async_queue_new();
    struct parser parser = {reader, .permits = permits, .batches = batches};
    GThread *thread = g_thread_new("parse", parse_ahead, &parser);
    bool taken = take_parsed(&parser, samples, sink, err);

    g_thread_join(thread);
    return taken && name_missing(documents, sink, err);
}
