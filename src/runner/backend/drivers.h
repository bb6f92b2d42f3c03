/* The part of the drivers' interfaces that names their hardware. Each object is an opaque pointer,
 * and a call that returns int gives 0 when it worked. */
#ifndef IM_RUNNER_BACKEND_DRIVERS_H
#define IM_RUNNER_BACKEND_DRIVERS_H

#include <stddef.h>
#include <stdint.h>

enum { IM_VULKAN_INSTANCE_REQUEST = 1 };
enum { IM_VULKAN_INTEGRATED = 1, IM_VULKAN_DISCRETE = 2, IM_VULKAN_SOFTWARE = 4 };
enum { IM_OPENCL_GPU = 4, IM_OPENCL_NAME = 0x102B };
enum { IM_NNAPI_CPU = 2 };

struct im_vulkan_request {
    int kind;
    const void *next;
    uint32_t flags;
    const void *application;
    uint32_t layer_count;
    const char *const *layers;
    uint32_t extension_count;
    const char *const *extensions;
};

struct im_vulkan_properties {
    uint32_t api_version, driver_version, vendor, model;
    int type;
    char name[256];
    uint64_t rest[68];
};

// clang-format off
#define IM_DRIVER_FUNCTIONS(X) /* result, name, parameters */ \
    X(int, vkCreateInstance, (const struct im_vulkan_request *request, const void *allocator, void **instance)) \
    X(int, vkEnumeratePhysicalDevices, (void *instance, uint32_t *count, void **devices)) \
    X(void, vkGetPhysicalDeviceProperties, (void *device, struct im_vulkan_properties *properties)) \
    X(int, clGetPlatformIDs, (uint32_t room, void **platforms, uint32_t *count)) \
    X(int, clGetDeviceIDs, (void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *count)) \
    X(int, clGetDeviceInfo, (void *device, uint32_t key, size_t room, void *value, size_t *size)) \
    X(int, cuInit, (unsigned flags)) \
    X(int, cuDeviceGet, (int *device, int index)) \
    X(int, cuDeviceGetName, (char *name, int room, int device)) \
    X(int, ANeuralNetworks_getDeviceCount, (uint32_t *count)) \
    X(int, ANeuralNetworks_getDevice, (uint32_t index, void **device)) \
    X(int, ANeuralNetworksDevice_getType, (const void *device, int32_t *type)) \
    X(int, ANeuralNetworksDevice_getName, (const void *device, const char **name))
// clang-format on

/* Of one driver; the others' functions are NULL. */
struct im_driver_api {
#define X(result, name, parameters) result(*name) parameters; // NOLINT
    IM_DRIVER_FUNCTIONS(X)
#undef X
};

#endif
