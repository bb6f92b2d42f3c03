/* The texts that come from a runtime: its error messages, and OpenVINO's nested properties. */
#include <stdlib.h>

#include "runner/backend/openvino/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    IM_AUTO_BUF text = {0};
    IM_AUTO_BUF tidy = {0};
    IM_AUTO_BUF records = {0};

    im_buf_append(&text, bytes, size);
    im_message_tidy(im_buf_text(&text), &tidy);
    im_ov_parse_device_properties(im_buf_text(&text), "a},B:{", &records);
    if (!im_fields_valid(&records))
        abort();
    return 0;
}
