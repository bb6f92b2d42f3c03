#include <stdlib.h>
#include <string.h>

#include "protocol/fields.h"
#include "protocol/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* However the bytes are cut up, the frames that come out are encoded as the bytes that went in. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    IM_AUTO_BUF in = {0};
    IM_AUTO_BUF again = {0};
    struct im_frame frame = {0};
    size_t step = size % 13 + 1;

    for (size_t at = 0; at < size; at += step) {
        im_buf_append(&in, bytes + at, size - at < step ? size - at : step);
        while (im_frame_decode(&in, &frame) == IM_FRAME_WHOLE) {
            struct im_error err = {0};

            im_frame_name(frame.type);
            im_fields_valid(&frame.payload);
            im_frame_decode_error(&frame.payload, &err);
            im_frame_encode(&again, (enum im_message)frame.type, frame.worker, frame.payload.data,
                            frame.payload.size);
        }
    }
    im_buf_append(&again, in.data, in.size);
    im_buf_free(&frame.payload);
    if (again.size != size || (size && memcmp(again.data, bytes, size) != 0))
        abort();
    return 0;
}
