#include "graph/reader.h"

extern const struct im_reader im_reader_acl, im_reader_blob, im_reader_coreml, im_reader_gguf,
    im_reader_ir, im_reader_onnx, im_reader_ort, im_reader_paddle, im_reader_saved_model,
    im_reader_tensorflow, im_reader_tflite;

/* Those with a signature go first: protobuf has none. A frozen graph may begin like text, and a
 * SavedModel like Core ML or ONNX. */
const struct im_reader *const im_readers[] = {
    &im_reader_gguf,        &im_reader_tflite, &im_reader_ort,  &im_reader_tensorflow,
    &im_reader_saved_model, &im_reader_ir,     &im_reader_acl,  &im_reader_coreml,
    &im_reader_onnx,        &im_reader_paddle, &im_reader_blob, NULL,
};
