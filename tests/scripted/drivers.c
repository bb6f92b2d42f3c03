/* Stands in for each driver that names hardware. IM_ADAPTERS lists what it has, as "2 Big,1 Small":
 * the type, in the numbers of the driver that is asked, and the name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/drivers.h"

#define X(result, name, parameters) result name parameters; // NOLINT
IM_DRIVER_FUNCTIONS(X)
#undef X

static struct adapter {
    int type;
    char name[64];
} adapters[8];
static uint32_t adapter_count;

__attribute__((constructor)) static void read_adapters(void) {
    char *list = getenv("IM_ADAPTERS");

    for (; list && *list; list += strspn(list, ",")) {
        struct adapter *adapter = &adapters[adapter_count++];

        adapter->type = (int)strtol(list, &list, 10);
        snprintf(adapter->name, sizeof adapter->name, "%.*s", (int)strcspn(list + 1, ","),
                 list + 1);
        list += strcspn(list, ",");
    }
}

int vkCreateInstance(const struct im_vulkan_request *request, const void *allocator,
                     void **instance) {
    (void)request, (void)allocator, (void)instance;
    return 0;
}

int vkEnumeratePhysicalDevices(void *instance, uint32_t *count, void **devices) {
    (void)instance;
    for (*count = 0; *count < adapter_count; ++*count)
        devices[*count] = &adapters[*count];
    return 0;
}

void vkGetPhysicalDeviceProperties(void *device, struct im_vulkan_properties *properties) {
    const struct adapter *adapter = device;

    properties->type = adapter->type;
    memcpy(properties->name, adapter->name, sizeof adapter->name);
}

int clGetPlatformIDs(uint32_t room, void **platforms, uint32_t *count) {
    (void)room, (void)platforms, (void)count;
    return 0;
}

int clGetDeviceIDs(void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *count) {
    (void)platform, (void)room, (void)count;
    *devices = adapters;
    return type != (uint64_t)adapters->type;
}

int clGetDeviceInfo(void *device, uint32_t key, size_t room, void *value, size_t *size) {
    (void)key, (void)size;
    return snprintf(value, room, "%s", ((struct adapter *)device)->name) < 0;
}

int cuInit(unsigned flags) {
    return (int)flags;
}

int cuDeviceGet(int *device, int index) {
    *device = index;
    return index >= (int)adapter_count;
}

int cuDeviceGetName(char *name, int room, int device) {
    return snprintf(name, (size_t)room, "%s", adapters[device].name) < 0;
}

int ANeuralNetworks_getDeviceCount(uint32_t *count) {
    *count = adapter_count;
    return 0;
}

int ANeuralNetworks_getDevice(uint32_t index, void **device) {
    *device = &adapters[index];
    return 0;
}

int ANeuralNetworksDevice_getType(const void *device, int32_t *type) {
    *type = ((const struct adapter *)device)->type;
    return 0;
}

int ANeuralNetworksDevice_getName(const void *device, const char **name) {
    *name = ((const struct adapter *)device)->name;
    return 0;
}
