#include "measure/devices.h"

#include <string.h>

#include "protocol/clock.h"
#include "protocol/fields.h"

#define PATIENCE_NS (120 * IM_NS_PER_S)

bool im_devices_is_cpu(const struct im_settings *settings) {
    return !settings->device || g_ascii_strcasecmp(settings->device, "CPU") == 0;
}

static bool describe(struct im_target *target, uint16_t worker, const char *runtime,
                     const char *library, struct im_reply *reply, struct im_error *err) {
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY closed = {0};
    struct im_error ignored; /* closing the target still ends the process */

    im_fields_add(&fields, "runtime", runtime);
    im_fields_add(&fields, "library", library);
    im_fields_add(&fields, "list_devices", "1");
    bool told = im_target_ask(target, worker, IM_MSG_DESCRIBE, &fields, PATIENCE_NS, reply, err);

    im_target_ask(target, worker, IM_MSG_CLOSE, NULL, PATIENCE_NS, &closed, &ignored);
    return told;
}

bool im_devices_list(struct im_target *target, const struct im_runtime_copy *runtime,
                     const struct im_strings *env, struct im_strings *devices,
                     struct im_arena *arena, struct im_error *err) {
    g_autofree char *folder =
        im_target_place(target, runtime->folder, (const char *const *)runtime->files, err);

    if (!folder)
        return false;
    g_autofree char *library =
        g_build_filename(folder, runtime->library + strlen(runtime->folder), NULL);
    g_autofree char *library_folder = g_path_get_dirname(library);
    struct im_strings all = im_runtime_copy_environment(runtime, library_folder, env, arena);
    uint16_t worker = im_target_spawn(target, library_folder, &all, err);
    IM_AUTO_REPLY reply = {0};

    if (!worker || !describe(target, worker, runtime->name, library, &reply, err))
        return false;
    for (struct im_field field = {0}; im_fields_next(&reply.fields, &field);) {
        if (strcmp(field.key, "device") == 0 &&
            !(devices->count && g_strv_contains(devices->items, field.value)))
            im_strings_add(devices, arena, field.value);
    }
    return true;
}
