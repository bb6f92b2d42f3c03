/* Libraries that more than one runtime loads. */
#ifndef IM_RUNTIMES_KINDS_VENDORS_H
#define IM_RUNTIMES_KINDS_VENDORS_H

#include "runtimes/kinds.h"

#define IM_MAVEN_CENTRAL "https://repo.maven.apache.org/maven2"

/* clang-format off */
/* A *Skel.so runs on the Hexagon DSP, whose loader has a path of its own. If it does not find the
 * file there, the whole model runs on the CPU. */
#define IM_QNN_COMPANIONS(for_devices)                                                             \
    {.files = IM_LIST("libQnn*.so"), .devices = (for_devices), .come_apart = true},                \
    {.files = IM_LIST("libQnn*Skel.so"), .devices = (for_devices),                                 \
     .path_variable = "ADSP_LIBRARY_PATH", .path_end = ";/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp"}

/* They go with libopenvino, whichever runtime links it. */
#define IM_OPENVINO_COMPANIONS(only_with)                                                          \
    {.files = IM_LIST("libopenvino_*_plugin.*", "libopenvino_ir_frontend.*",                       \
                      "libopenvino_onnx_frontend.*", "libopenvino_tensorflow_lite_frontend.*",     \
                      "libopenvino_tensorflow_frontend.*", "libopenvino_paddle_frontend.*",        \
                      "libtbbmalloc.*", "libtbbbind_2_5.*", "plugins.xml"),                        \
     .with = (only_with)},                                                                         \
    {.files = IM_LIST("libopenvino_*_gpu_plugin.*", "cache.json"), .with = (only_with),            \
     .devices = "GPU|AUTO(,|$)"},                                                                  \
    {.files = IM_LIST("libopenvino_intel_npu_*"), .with = (only_with), .devices = "NPU|AUTO(,|$)"}
/* clang-format on */

#endif
