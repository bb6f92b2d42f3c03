#include "graph/reader.h"

extern const struct im_reader im_reader_acl, im_reader_coreml, im_reader_ir, im_reader_onnx,
    im_reader_tflite;

/* Those with a signature go first: protobuf has none. */
const struct im_reader *const im_readers[] = {
    &im_reader_tflite, &im_reader_ir, &im_reader_acl, &im_reader_coreml, &im_reader_onnx, NULL,
};
