/* The hardware behind a device such as "GPU". Most runtimes do not tell, so its driver is asked. */
#ifndef IM_RUNNER_BACKEND_ADAPTER_H
#define IM_RUNNER_BACKEND_ADAPTER_H

#include "runner/backend/backend.h"

enum im_driver {
    IM_DRIVER_NONE,
    IM_DRIVER_APPLE,
    IM_DRIVER_WEBGPU,
    IM_DRIVER_OPENCL,
    IM_DRIVER_CUDA,
    IM_DRIVER_NNAPI,
};

struct im_adapter_choice {
    enum im_driver driver;
    int index;      /* CUDA's number for the GPU */
    bool low_power; /* WebGPU takes an integrated GPU before a discrete one */
};

/* Reports the adapter that the runtime is about to get, and keeps the runtime from taking a
 * software one in its place. Fails if there is no accelerator, and the driver would use the CPU
 * without a word. */
bool im_adapter_choose(struct im_model *model, struct im_adapter_choice choice,
                       struct im_error *err);
/* Reports the name, and warns if the adapter is only a program on the CPU. */
void im_adapter_report(struct im_model *model, const char *name, bool software);

#endif
