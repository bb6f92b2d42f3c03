/* Frames on the link: little-endian u32 payload length, u16 type, u16 worker, then the payload.
 *
 * One request is open at a time. Its payload is fields (protocol/fields.h). It is answered by any
 * number of DATA and LOG frames, then OK or ERROR. An unknown request key is an error, because an
 * ignored setting is a wrong measurement. protocol/supervisor_protocol.h and
 * protocol/worker_protocol.h have the keys. */
#ifndef IM_PROTOCOL_FRAME_H
#define IM_PROTOCOL_FRAME_H

#include "protocol/buf.h"

enum { IM_FRAME_HEADER_BYTES = 8, IM_FRAME_MAX_PAYLOAD_BYTES = 1 << 20 };

enum im_message {
    /* Answers. */
    IM_MSG_HELLO = 1,
    IM_MSG_OK,    /* fields */
    IM_MSG_ERROR, /* fields: kind (enum im_error_kind), message */
    IM_MSG_DATA,  /* bytes; the pieces of one answer are joined */
    IM_MSG_LOG,   /* what the worker wrote to stdout and stderr */
    IM_MSG_PING,
    IM_MSG_PONG,
    IM_MSG_ABORT, /* like PING, these two may come while a request is open */
    IM_MSG_QUIT,

    /* Requests to the supervisor. */
    IM_MSG_PROBE = 32,
    IM_MSG_SENSE,
    IM_MSG_TUNE,
    IM_MSG_SPAWN,
    IM_MSG_PAUSE,
    IM_MSG_RESUME,
    IM_MSG_CLOSE,
    IM_MSG_LOCK,
    IM_MSG_SHELL,
    IM_MSG_MISSING,
    IM_MSG_PUT,
    IM_MSG_CLEAN,
    IM_MSG_COPY,
    IM_MSG_MAKE_ROOM,

    /* Requests that the supervisor passes to a worker. */
    IM_MSG_DESCRIBE = 64,
    IM_MSG_LOAD,
    IM_MSG_INPUT,
    IM_MSG_RUN,
    IM_MSG_OUTPUTS,
    IM_MSG_PROPERTIES,
    IM_MSG_PROFILE,
    IM_MSG_FINALIZED,
    IM_MSG_FEED, /* bytes, not fields */
    IM_MSG_INFER,
    IM_MSG_LOADED,
    IM_MSG_PROMPT = 88,
    IM_MSG_LOGITS,

    /* The same, to a worker that holds no runtime. */
    IM_MSG_PEAK = 96,
};

struct im_frame {
    uint16_t type;
    uint16_t worker;
    struct im_buf payload; /* the caller frees it */
};

enum im_frame_status { IM_FRAME_WHOLE, IM_FRAME_PARTIAL, IM_FRAME_BAD };

/* `size` is at most IM_FRAME_MAX_PAYLOAD_BYTES. */
void im_frame_encode(struct im_buf *out, enum im_message type, uint16_t worker, const void *payload,
                     size_t size);
void im_frame_encode_error(struct im_buf *out, uint16_t worker, const struct im_error *err);
/* "RUN", or "?" for a type that has no name. */
const char *im_frame_name(uint16_t type);
/* The first frame of `in`, with no copy: its payload points into `in`, and is not to be freed. Of a
 * partial frame it gives the type and size, which are 0 until the header is there. */
enum im_frame_status im_frame_peek(const struct im_buf *in, struct im_frame *frame);
/* Moves the first frame out of `in`, if it is all there. */
enum im_frame_status im_frame_decode(struct im_buf *in, struct im_frame *frame);
/* Turns an ERROR payload back into an error. */
void im_frame_decode_error(const struct im_buf *payload, struct im_error *err);

#endif
