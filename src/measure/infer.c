#include "measure/infer.h"

#include "measure/load.h"
#include "protocol/clock.h"
#include "protocol/fields.h"

size_t im_infer_port_count(const struct im_worker *worker) {
    return worker->ports->len;
}

struct im_infer_port im_infer_port(const struct im_worker *worker, size_t index) {
    const struct im_case *subject = worker->subject;
    const struct im_inputs *fed = im_case_fed(subject);
    struct im_worker_port own = g_array_index(worker->ports, struct im_worker_port, index);

    return (struct im_infer_port){
        fed == subject->inputs
            ? own.input
            : &fed->items[subject->shared->index[own.input - subject->inputs->items]],
        own.type};
}

static bool send_piece(struct im_worker *worker, struct im_buf *piece, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};
    bool sent = piece->size == 0 || im_worker_request(worker, IM_MSG_FEED, piece,
                                                      im_worker_patience_ns(worker), &reply, err);

    im_buf_truncate(piece, 0);
    return sent;
}

static bool send_values(struct im_worker *worker, const struct im_infer_value *values, size_t count,
                        struct im_buf *fields, struct im_error *err) {
    IM_AUTO_BUF piece = {0};
    IM_AUTO_BUF shape = {0};

    for (const struct im_infer_value *value = values; value < values + count; value++) {
        size_t left;
        const uint8_t *bytes = g_bytes_get_data(value->bytes, &left);

        im_buf_truncate(&shape, 0);
        im_shape_print(value->shape, &shape);
        im_fields_add(fields, "shape", im_buf_text(&shape));
        im_fields_add_int(fields, "bytes", (int64_t)left);
        while (left) {
            size_t size = MIN(left, IM_FRAME_MAX_PAYLOAD_BYTES - piece.size);

            im_buf_append(&piece, bytes, size);
            bytes += size;
            left -= size;
            if (piece.size == IM_FRAME_MAX_PAYLOAD_BYTES && !send_piece(worker, &piece, err))
                return false;
        }
    }
    return send_piece(worker, &piece, err);
}

static bool take_refusal(const struct im_worker *worker, struct im_inferred *inferred,
                         struct im_error *err) {
    im_frame_decode_error(&inferred->reply.fields, err);
    g_autofree char *shown = im_case_scrub(worker->subject, err->message);

    inferred->refused = true;
    return im_fail(err, IM_ERR_RUNTIME, "%s", shown);
}

bool im_worker_infer(struct im_worker *worker, const struct im_infer_value *values,
                     size_t set_count, struct im_inferred *inferred, struct im_error *err) {
    double timeout_s = worker->subject->settings->timeout_s;
    struct im_outputs_cursor cursor = {.reply = &inferred->reply};
    IM_AUTO_BUF fields = {0};

    /* A data set takes as long as it is large, so the limit is for each step. */
    if (worker->deadline_ns)
        worker->deadline_ns = im_clock_ns() + (int64_t)(timeout_s * 1e9);
    im_inferred_clear(inferred);
    im_fields_add_int(&fields, "sets", (int64_t)set_count);
    if (!send_values(worker, values, set_count * worker->ports->len, &fields, err) ||
        !im_worker_request(worker, IM_MSG_INFER, &fields, im_worker_patience_ns(worker),
                           &inferred->reply, err))
        return false;
    size_t done =
        MIN((size_t)MAX(im_fields_get_int(&inferred->reply.fields, "sets", 0), 0), set_count);

    inferred->arena = im_arena_new();
    inferred->sets = im_arena_array(inferred->arena, set_count, sizeof *inferred->sets);
    for (; inferred->count < done; inferred->count++) {
        struct im_outputs *outputs = &inferred->sets[inferred->count];

        outputs->arena = inferred->arena;
        if (!im_outputs_read(&cursor, worker->subject->graph, outputs, err))
            return false;
    }
    return done == set_count || take_refusal(worker, inferred, err);
}

void im_inferred_clear(struct im_inferred *inferred) {
    im_reply_clear(&inferred->reply);
    im_arena_free(inferred->arena);
    *inferred = (struct im_inferred){0};
}
