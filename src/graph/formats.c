#include "graph/reader.h"

extern const struct im_reader im_reader_onnx;

const struct im_reader *const im_readers[] = {&im_reader_onnx, NULL};
