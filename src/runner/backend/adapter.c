#include "runner/backend/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/backend/drivers.h"
#include "runner/backend/files.h"
#include "runner/backend/support.h"
#include "runner/io.h"

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

enum { MAX_DEVICES = 32, PATIENCE_S = 20 };

struct adapter {
    char name[256]; /* empty if there is none, or the driver does not tell */
    bool software;
};

static int preference(int type, bool low_power) {
    if (type == IM_VULKAN_INTEGRATED || type == IM_VULKAN_DISCRETE)
        return (type == IM_VULKAN_INTEGRATED) == low_power ? 3 : 2;
    return type != IM_VULKAN_SOFTWARE;
}

/* Takes the one that WebGPU takes. */
static void ask_vulkan(const struct im_driver_api *api, struct im_adapter_choice choice,
                       struct adapter *adapter) {
    const struct im_vulkan_request request = {.kind = IM_VULKAN_INSTANCE_REQUEST};
    void *instance, *devices[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    int best = -1;

    if (!api->vkCreateInstance || api->vkCreateInstance(&request, NULL, &instance) != 0 ||
        api->vkEnumeratePhysicalDevices(instance, &count, devices) != 0)
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct im_vulkan_properties properties;

        api->vkGetPhysicalDeviceProperties(devices[i], &properties);
        if (preference(properties.type, choice.low_power) <= best)
            continue;
        best = preference(properties.type, choice.low_power);
        snprintf(adapter->name, sizeof adapter->name, "%s", properties.name);
        adapter->software = properties.type == IM_VULKAN_SOFTWARE;
    }
}

__attribute__((unused)) static void ask_opencl(const struct im_driver_api *api,
                                               struct im_adapter_choice choice,
                                               struct adapter *adapter) {
    void *platform, *device;

    (void)choice;
    if (api->clGetPlatformIDs && api->clGetPlatformIDs(1, &platform, NULL) == 0 &&
        api->clGetDeviceIDs(platform, IM_OPENCL_GPU, 1, &device, NULL) == 0)
        api->clGetDeviceInfo(device, IM_OPENCL_NAME, sizeof adapter->name, adapter->name, NULL);
}

static void ask_cuda(const struct im_driver_api *api, struct im_adapter_choice choice,
                     struct adapter *adapter) {
    int device;

    if (api->cuInit && api->cuInit(0) == 0 && api->cuDeviceGet(&device, choice.index) == 0)
        api->cuDeviceGetName(adapter->name, sizeof adapter->name, device);
}

/* NNAPI shares a model among all its accelerators. It lists them since Android 10. */
static void ask_nnapi(const struct im_driver_api *api, struct im_adapter_choice choice,
                      struct adapter *adapter) {
    IM_AUTO_BUF names = {0};
    uint32_t count = 0;

    (void)choice;
    if (api->ANeuralNetworks_getDeviceCount)
        api->ANeuralNetworks_getDeviceCount(&count);
    for (uint32_t i = 0; i < count; i++) {
        const char *name;
        void *device;
        int32_t type;

        if (api->ANeuralNetworks_getDevice(i, &device) == 0 &&
            api->ANeuralNetworksDevice_getType(device, &type) == 0 && type != IM_NNAPI_CPU &&
            api->ANeuralNetworksDevice_getName(device, &name) == 0)
            im_list_add(&names, name);
    }
    snprintf(adapter->name, sizeof adapter->name, "%s", im_buf_text(&names));
}

static const struct driver {
    const char *library;
    void (*ask)(const struct im_driver_api *api, struct im_adapter_choice choice,
                struct adapter *adapter);
} drivers[] = {
#ifdef __ANDROID__
    /* A phone has one GPU, and only Vulkan is sure to be there and to give its model. */
    [IM_DRIVER_WEBGPU] = {.library = "libvulkan.so", .ask = ask_vulkan},
    [IM_DRIVER_OPENCL] = {.library = "libvulkan.so", .ask = ask_vulkan},
#else
    [IM_DRIVER_WEBGPU] = {.library = "libvulkan.so.1", .ask = ask_vulkan},
    [IM_DRIVER_OPENCL] = {.library = "libOpenCL.so.1", .ask = ask_opencl},
#endif
    [IM_DRIVER_CUDA] = {.library = "libcuda.so.1", .ask = ask_cuda},
    [IM_DRIVER_NNAPI] = {.library = "libneuralnetworks.so", .ask = ask_nnapi},
};

static void ask(struct im_adapter_choice choice, struct adapter *adapter) {
    const struct driver *driver = &drivers[choice.driver];
    struct im_library library = {.handle = dlopen(driver->library, RTLD_NOW | RTLD_LOCAL)};
    struct im_driver_api api;

    if (!library.handle)
        return;
#define X(result, name, parameters) im_library_find(&library, #name, (void *)&api.name);
    IM_DRIVER_FUNCTIONS(X)
#undef X
    driver->ask(&api, choice, adapter);
}

/* In a child, so that starting the driver stays part of the runtime's load time and memory. */
static struct adapter find(struct im_adapter_choice choice) {
    struct adapter adapter = {0};
    IM_AUTO_BUF answer = {0};
    int ends[2];

#if defined(__APPLE__) && defined(__aarch64__)
    /* The GPU is part of the chip. */
    size_t room = sizeof adapter.name;

    sysctlbyname("machdep.cpu.brand_string", adapter.name, &room, NULL, 0);
#endif
    if (*adapter.name || !drivers[choice.driver].library || pipe(ends) != 0)
        return adapter;
    pid_t child = fork();

    if (child == 0) {
        alarm(PATIENCE_S);
        ask(choice, &adapter);
        _exit(!im_write_all(ends[1], &adapter, sizeof adapter));
    }
    close(ends[1]);
    if (im_slurp(ends[0], &answer) && answer.size == sizeof adapter)
        memcpy(&adapter, answer.data, sizeof adapter);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return adapter;
}

bool im_adapter_choose(struct im_model *model, struct im_adapter_choice choice,
                       struct im_error *err) {
    if (choice.driver == IM_DRIVER_NONE)
        return true;
    struct adapter adapter = find(choice);

    if (choice.driver == IM_DRIVER_NNAPI && !*adapter.name)
        return im_fail(err, IM_ERR_RUNTIME,
                       "NNAPI lists no accelerator here (before Android 10 it never does), so the "
                       "model might run on the CPU under its name\nChoose another with --device.");
    /* WebGPU passes over a GPU that lacks a feature, and would go on to a software driver. */
    if (choice.driver == IM_DRIVER_WEBGPU && *adapter.name && !adapter.software)
        setenv("VK_LOADER_DRIVERS_DISABLE", "*lvp*,*swiftshader*", 0);
    im_adapter_report(model, adapter.name, adapter.software);
    return true;
}

void im_adapter_report(struct im_model *model, const char *name, bool software) {
    im_model_effective(model, "device_name", name);
    if (software)
        im_model_warn(model, "software_device",
                      "The device is %s, a program that runs on the CPU. These times say nothing "
                      "of real hardware.",
                      name);
}
