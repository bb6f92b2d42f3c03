/* ONNX's numbers for element types, which its files and ONNX Runtime's calls share. */
#ifndef IM_PROTOCOL_ONNX_TYPES_H
#define IM_PROTOCOL_ONNX_TYPES_H

#include "protocol/dtype.h"

/* 0 and codes that we do not know give IM_DTYPE_UNKNOWN. */
enum im_dtype im_onnx_dtype(int64_t code);
/* 0, which is ONNX's "undefined", for a type that it lacks. */
int im_onnx_type_code(enum im_dtype type);

#endif
