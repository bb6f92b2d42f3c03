#include "protocol/frame.h"

#include <assert.h>

#include "protocol/fields.h"

enum { SIZE_BYTES = 4, TYPE_BYTES = 2, WORKER_BYTES = 2 };

void im_frame_encode(struct im_buf *out, enum im_message type, uint16_t worker, const void *payload,
                     size_t size) {
    assert(size <= IM_FRAME_MAX_PAYLOAD_BYTES);
    im_buf_append_le(out, size, SIZE_BYTES);
    im_buf_append_le(out, type, TYPE_BYTES);
    im_buf_append_le(out, worker, WORKER_BYTES);
    im_buf_append(out, payload, size);
}

void im_frame_encode_error(struct im_buf *out, uint16_t worker, const struct im_error *err) {
    IM_AUTO_BUF fields = {0};

    im_fields_add_int(&fields, "kind", err->kind);
    im_fields_add(&fields, "message", err->message);
    im_frame_encode(out, IM_MSG_ERROR, worker, fields.data, fields.size);
}

enum im_frame_status im_frame_peek(const struct im_buf *in, struct im_frame *frame) {
    *frame = (struct im_frame){0};
    if (in->size < IM_FRAME_HEADER_BYTES)
        return IM_FRAME_PARTIAL;
    frame->payload.size = (size_t)im_read_le(in->data, SIZE_BYTES);
    frame->type = (uint16_t)im_read_le(in->data + SIZE_BYTES, TYPE_BYTES);
    frame->worker = (uint16_t)im_read_le(in->data + SIZE_BYTES + TYPE_BYTES, WORKER_BYTES);
    frame->payload.data = in->data + IM_FRAME_HEADER_BYTES;
    if (frame->payload.size > IM_FRAME_MAX_PAYLOAD_BYTES || frame->type == 0 ||
        frame->type > UINT8_MAX)
        return IM_FRAME_BAD;
    return in->size - IM_FRAME_HEADER_BYTES < frame->payload.size ? IM_FRAME_PARTIAL
                                                                  : IM_FRAME_WHOLE;
}

enum im_frame_status im_frame_decode(struct im_buf *in, struct im_frame *frame) {
    struct im_frame first;
    enum im_frame_status status = im_frame_peek(in, &first);

    if (status != IM_FRAME_WHOLE)
        return status;
    frame->type = first.type;
    frame->worker = first.worker;
    im_buf_truncate(&frame->payload, 0);
    im_buf_append(&frame->payload, first.payload.data, first.payload.size);
    im_buf_consume(in, IM_FRAME_HEADER_BYTES + first.payload.size);
    return IM_FRAME_WHOLE;
}

void im_frame_decode_error(const struct im_buf *payload, struct im_error *err) {
    int64_t kind = im_fields_get_int(payload, "kind", IM_ERR_TARGET);
    const char *message = im_fields_get(payload, "message");

    if (kind <= IM_ERR_NONE || kind > IM_ERR_INTERRUPTED)
        kind = IM_ERR_TARGET;
    im_error_set(err, (enum im_error_kind)kind, "%s", message ? message : "the runner failed");
}

const char *im_frame_name(uint16_t type) {
    static const char *const names[] = {
        [IM_MSG_HELLO] = "HELLO",
        [IM_MSG_OK] = "OK",
        [IM_MSG_ERROR] = "ERROR",
        [IM_MSG_DATA] = "DATA",
        [IM_MSG_LOG] = "LOG",
        [IM_MSG_PING] = "PING",
        [IM_MSG_PONG] = "PONG",
        [IM_MSG_ABORT] = "ABORT",
        [IM_MSG_QUIT] = "QUIT",
        [IM_MSG_PROBE] = "PROBE",
        [IM_MSG_SENSE] = "SENSE",
        [IM_MSG_TUNE] = "TUNE",
        [IM_MSG_SPAWN] = "SPAWN",
        [IM_MSG_PAUSE] = "PAUSE",
        [IM_MSG_RESUME] = "RESUME",
        [IM_MSG_CLOSE] = "CLOSE",
        [IM_MSG_LOCK] = "LOCK",
        [IM_MSG_SHELL] = "SHELL",
        [IM_MSG_MISSING] = "MISSING",
        [IM_MSG_PUT] = "PUT",
        [IM_MSG_CLEAN] = "CLEAN",
        [IM_MSG_COPY] = "COPY",
        [IM_MSG_MAKE_ROOM] = "MAKE_ROOM",
        [IM_MSG_PEAK] = "PEAK",
        [IM_MSG_DESCRIBE] = "DESCRIBE",
        [IM_MSG_LOAD] = "LOAD",
        [IM_MSG_LOADED] = "LOADED",
        [IM_MSG_INPUT] = "INPUT",
        [IM_MSG_RUN] = "RUN",
        [IM_MSG_OUTPUTS] = "OUTPUTS",
        [IM_MSG_PROPERTIES] = "PROPERTIES",
        [IM_MSG_PROFILE] = "PROFILE",
        [IM_MSG_FINALIZED] = "FINALIZED",
        [IM_MSG_FEED] = "FEED",
        [IM_MSG_INFER] = "INFER",
        [IM_MSG_PROMPT] = "PROMPT",
        [IM_MSG_LOGITS] = "LOGITS",
    };

    return type < sizeof names / sizeof *names && names[type] ? names[type] : "?";
}
