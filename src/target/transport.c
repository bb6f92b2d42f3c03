#include "target/transport.h"

#include <string.h>

#include "util/log.h"

static const struct im_transport *const transports[] = {&im_transport_local, &im_transport_adb,
                                                        &im_transport_ssh};

const struct im_transport *im_transport_find(const char *on, const char **address,
                                             struct im_error *err) {
    on = on ? on : "local";
    size_t length = strcspn(on, ":");

    *address = on[length] ? on + length + 1 : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(transports); i++) {
        if (strlen(transports[i]->kind) == length &&
            g_ascii_strncasecmp(on, transports[i]->kind, length) == 0)
            return transports[i];
    }
    im_error_set(err, IM_ERR_USAGE,
                 "'%s' is no target: expected local, ssh:[USER@]HOST[:PORT] or adb[:SERIAL]", on);
    return NULL;
}

struct im_target_entry *im_target_entry_new(const char *kind, const char *address,
                                            const char *state, const char *details, bool ready) {
    struct im_target_entry entry = {.name = g_strjoin(":", kind, address, NULL),
                                    .kind = g_strdup(kind),
                                    .address = g_strdup(address),
                                    .state = g_strdup(state),
                                    .details =
                                        details ? g_strndup(details, strcspn(details, "\n")) : NULL,
                                    .ready = ready};

    return g_memdup2(&entry, sizeof entry);
}

void im_target_entry_free(struct im_target_entry *entry) {
    if (!entry)
        return;
    g_free(entry->name);
    g_free(entry->kind);
    g_free(entry->address);
    g_free(entry->state);
    g_free(entry->details);
    g_free(entry);
}

GPtrArray *im_target_entries_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)im_target_entry_free);
}

GPtrArray *im_targets_list(const char *kind, struct im_error *err) {
    g_autoptr(GPtrArray) entries = im_target_entries_new();

    for (size_t i = 0; i < G_N_ELEMENTS(transports); i++) {
        if ((kind && !g_str_equal(kind, transports[i]->kind)) || transports[i]->list(entries, err))
            continue;
        if (kind || err->kind == IM_ERR_INTERRUPTED)
            return NULL;
        im_log(IM_LOG_NOTICE, "no %s targets are listed: %s", transports[i]->kind, err->message);
    }
    return g_steal_pointer(&entries);
}

struct im_target_entry *im_targets_check(const struct im_settings *settings) {
    struct im_error err = {0};
    const char *address;
    const struct im_transport *transport = im_transport_find(settings->on, &address, &err);

    return transport ? transport->check(address, settings)
                     : im_target_entry_new(settings->on, NULL, "unreachable", err.message, false);
}
