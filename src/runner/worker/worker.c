#include "runner/worker/worker.h"
#include "runner/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "protocol/fields.h"
#include "protocol/worker_protocol.h"
#include "runner/worker/requests.h"

/* Small, because the pieces count as the worker's memory. */
enum { PIECE_BYTES = 1 << 16, PIECE_SAMPLES = PIECE_BYTES / IM_SAMPLE_BYTES };

static bool send_frame(enum im_message type, uint16_t worker, const void *payload, size_t size) {
    IM_AUTO_BUF frame = {0};

    im_frame_encode(&frame, type, worker, payload, size);
    return im_write_all(IM_WORKER_DESCRIPTOR, frame.data, frame.size);
}

static bool send_samples(uint16_t worker, const struct im_loop_round *round) {
    IM_AUTO_BUF piece = {0};

    for (int64_t i = 0; i < round->count; i++) {
        uint8_t *bytes = im_buf_grow(&piece, IM_SAMPLE_BYTES);

        im_write_le(bytes, (uint64_t)round->samples[i].start_ns, 8);
        im_write_le(bytes + 8, (uint64_t)round->samples[i].duration_ns, 8);
        if ((i + 1) % PIECE_SAMPLES != 0 && i + 1 != round->count)
            continue;
        if (!send_frame(IM_MSG_DATA, worker, piece.data, piece.size))
            return false;
        im_buf_truncate(&piece, 0);
    }
    return true;
}

static bool send_answer(uint16_t worker, const struct im_answer *answer) {
    for (size_t done = 0; done < answer->data.size; done += PIECE_BYTES) {
        size_t left = answer->data.size - done;

        if (!send_frame(IM_MSG_DATA, worker, answer->data.data + done,
                        left < PIECE_BYTES ? left : PIECE_BYTES))
            return false;
    }
    return send_samples(worker, &answer->round) &&
           send_frame(IM_MSG_OK, worker, answer->fields.data, answer->fields.size);
}

/* IM_FRAME_PARTIAL at EOF. */
static enum im_frame_status receive(struct im_buf *pending, struct im_frame *frame) {
    enum im_frame_status status;

    while ((status = im_frame_decode(pending, frame)) == IM_FRAME_PARTIAL) {
        static uint8_t bytes[PIECE_BYTES];
        ssize_t got = read(IM_WORKER_DESCRIPTOR, bytes, sizeof bytes);

        if (got > 0)
            im_buf_append(pending, bytes, (size_t)got);
        else if (got == 0 || errno != EINTR)
            break;
    }
    return status;
}

static bool await_loaded(struct im_buf *pending) {
    struct im_frame next = {0};
    bool asked = receive(pending, &next) == IM_FRAME_WHOLE && next.type == IM_MSG_LOADED;

    im_buf_free(&next.payload);
    return asked;
}

static bool serve(struct im_worker_state *state, const struct im_frame *request,
                  struct im_buf *pending) {
    struct im_answer answer = {0};
    struct im_error err = {0};
    IM_AUTO_BUF refusal = {0};
    bool ahead = request->type == IM_MSG_LOAD && im_fields_get(&request->payload, "ahead");

    if (ahead && !send_frame(IM_MSG_OK, request->worker, NULL, 0))
        return false;
    bool ok = im_requests_handle(state, request->type, &request->payload, &answer, &err);

    if (ok && answer.fields.size > IM_FRAME_MAX_PAYLOAD_BYTES)
        ok = im_fail(&err, IM_ERR_RUNTIME, "the model's input or output names exceed 1 MiB");
    if (!ok)
        im_frame_encode_error(&refusal, request->worker, &err);
    fflush(NULL); /* what the runtime printed belongs before the answer */
    bool sent = (!ahead || await_loaded(pending)) &&
                (ok ? send_answer(request->worker, &answer)
                    : im_write_all(IM_WORKER_DESCRIPTOR, refusal.data, refusal.size));

    im_answer_free(&answer);
    return sent;
}

int im_worker_main(void) {
    struct im_worker_state state = {0};
    struct im_frame request = {0};
    struct im_buf pending = {0};
    enum im_frame_status status;

    /* A program that the runtime starts must not keep the link open. */
    if (fcntl(IM_WORKER_DESCRIPTOR, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("infermeter-runner: only the runner itself starts --worker\n", stderr);
        return 2;
    }
    /* So that the runtime's last lines survive its crash. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    while ((status = receive(&pending, &request)) == IM_FRAME_WHOLE) {
        if (!serve(&state, &request, &pending))
            break;
    }
    im_requests_exit(status == IM_FRAME_PARTIAL ? 0 : 1);
}
