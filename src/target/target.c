#include "target/target.h"

#include <string.h>

#include "protocol/clock.h"
#include "protocol/supervisor_protocol.h"
#include "target/phone.h"
#include "target/transport.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

#define LOCK_RETRY_NS (200 * IM_NS_PER_MS)
#define QUERY_TIMEOUT_NS (10 * IM_NS_PER_S)

bool im_target_read(struct im_target *target, const char *const *paths, struct im_buf *files,
                    struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    for (; *paths; paths++)
        im_fields_add(&request, "read", *paths);
    if (!im_link_ask(target->link, IM_MSG_SENSE, &request, &reply, err))
        return false;
    im_buf_append(files, reply.data.data, reply.data.size);
    return true;
}

bool im_target_shell(struct im_target *target, const char *command, int64_t timeout_ns, int *status,
                     struct im_buf *output, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add(&request, "command", command);
    im_fields_add(&request, "folder", target->push_folder);
    im_fields_add_int(&request, "timeout_ns", timeout_ns);
    bool ok = im_link_ask(target->link, IM_MSG_SHELL, &request, &reply, err);

    im_buf_append(output, reply.data.data, reply.data.size);
    *status = (int)im_fields_get_int(&reply.fields, "status", -1);
    return ok;
}

char *im_target_query(struct im_target *target, const char *command) {
    IM_AUTO_BUF output = {0};
    struct im_error ignored = {0};
    int status;

    if (!im_target_shell(target, command, QUERY_TIMEOUT_NS, &status, &output, &ignored) || status)
        return NULL;
    return g_strstrip(im_text_decode(im_buf_text(&output), output.size));
}

static bool read_facts(struct im_target *target, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};
    IM_AUTO_BUF files = {0};

    if (!im_link_ask(target->link, IM_MSG_PROBE, NULL, &reply, err) ||
        !im_target_read(target, im_machine_paths, &files, err))
        return false;
    im_buf_append(&target->probe, reply.fields.data, reply.fields.size);
    target->folder = im_arena_strdup(target->arena, im_fields_get(&target->probe, "folder"));
    if (!target->folder)
        return im_fail(err, IM_ERR_TARGET, "the runner on %s names no folder", target->name);
    if (target->remote) {
        g_autofree char *parent = g_path_get_dirname(target->folder);

        target->push_folder = im_arena_strdup(target->arena, parent);
        if (target->chose_push_folder)
            im_target_note_push_folder(target);
    }
    if (target->android) {
        g_autofree char *properties = im_target_query(
            target, "getprop | grep -E '^.ro[.](product|soc|board|build|kernel|boot[.]qemu)'");

        im_fields_add(&files, "getprop", properties);
    }
    im_topology_read(&target->probe, &files, &target->topology);
    im_json_set_text(target->facts, "name", target->name);
    im_json_set_text(target->facts, "kind", target->kind);
    im_json_set_text(target->facts, "platform", target->platform);
    im_json_set_text(target->facts, "arch", strchr(target->platform, '-') + 1);
    im_machine_describe(&target->probe, &files, &target->topology, target->facts);
    return true;
}

struct im_target *im_target_connect(const struct im_settings *settings, struct im_error *err) {
    const char *address;
    const struct im_transport *transport = im_transport_find(settings->on, &address, err);

    if (!transport)
        return NULL;
    g_autoptr(im_target) target = g_new0(struct im_target, 1);

    target->arena = im_arena_new();
    target->kind = transport->kind;
    target->facts = json_object();
    if (!transport->connect(target, address, settings, err) || !read_facts(target, err))
        return NULL;
    return g_steal_pointer(&target);
}

/* The values under `key`, joined; NULL if there are none. */
static char *join_values(const struct im_buf *fields, const char *key) {
    GString *list = g_string_new(NULL);

    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (g_str_equal(field.key, key))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", field.value);
    }
    return g_string_free(list, list->len == 0);
}

bool im_target_try_lock(struct im_target *target, bool *locked, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add_int(&request, "limit_bytes", target->cache_limit_bytes);
    if (!im_link_ask(target->link, IM_MSG_LOCK, &request, &reply, err))
        return err->kind == IM_ERR_TARGET && im_context(err, "%s", target->name);
    g_autofree char *restored = join_values(&reply.fields, "restored");

    if (restored)
        im_log(IM_LOG_NOTICE, "%s: restored what an earlier run left changed: %s", target->name,
               restored);
    *locked = im_fields_get_int(&reply.fields, "locked", 0);
    return true;
}

bool im_target_lock(struct im_target *target, struct im_error *err) {
    bool locked = false;

    for (int attempt = 0; im_target_try_lock(target, &locked, err) && !locked; attempt++) {
        if (attempt == 0)
            im_log(IM_LOG_NOTICE, "%s is busy with another measurement; waiting for it to end",
                   target->name);
        if (!im_interrupt_sleep(LOCK_RETRY_NS, err))
            break;
    }
    return locked;
}

struct im_target *im_target_open(const struct im_settings *settings, struct im_error *err) {
    g_autoptr(im_target) target = im_target_connect(settings, err);

    if (!target || !im_target_lock(target, err))
        return NULL;
    /* The screen may go off by itself in any run. */
    im_phone_hold_wake_lock(target);
    if (settings->stabilize && !im_target_stabilize(target, err))
        return NULL;
    return g_steal_pointer(&target);
}

void im_target_close(struct im_target *target) {
    IM_AUTO_BUF report = {0};

    if (!target)
        return;
    bool reported = im_link_close(target->link, &report);
    g_autofree char *unrestored = join_values(&report, "unrestored");

    if (unrestored)
        im_log(IM_LOG_WARNING, "%s: could not restore %s; the next contact tries again",
               target->name, unrestored);
    if (target->tuned && !reported)
        im_log(IM_LOG_WARNING,
               "%s may still have changed settings. Its runner restores them, or else the next "
               "contact does, such as 'infermeter doctor'.",
               target->name);
    im_buf_free(&target->probe);
    im_buf_free(&target->sensor_paths);
    g_free(target->thermal_report);
    json_decref(target->facts);
    im_arena_free(target->arena);
    g_free(target);
}

json_t *im_target_facts(const struct im_target *target) {
    return target->facts;
}

const char *im_target_platform(const struct im_target *target) {
    return target->platform;
}

bool im_target_lost(const struct im_target *target) {
    return im_link_lost(target->link);
}

void im_target_ignore_interrupt(struct im_target *target) {
    im_link_ignore_interrupt(target->link);
}

char *im_target_cpus(const struct im_target *target, const char *wanted, struct im_error *err) {
    return im_topology_select(&target->topology, wanted, err);
}

/* The loader splits its path at ':' and ';', and expands '$'. A worker starts in the runner's
 * folder, so a push folder with those in its name can be left out. */
static void add_library_folder(const struct im_target *target, const char *folder, GString *path) {
    if (!folder)
        return;
    if (path->len)
        g_string_append_c(path, ':');
    if (target->remote && strpbrk(target->push_folder, ":;$") &&
        g_str_has_prefix(folder, target->push_folder))
        g_string_append_printf(path, "..%s", folder + strlen(target->push_folder));
    else
        g_string_append(path, folder);
}

uint16_t im_target_spawn(struct im_target *target, const char *library_folder,
                         const struct im_strings *env, struct im_error *err) {
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};
    g_autofree char *lent = im_target_lend_cxx_library(target);
    g_autofree char *caches =
        g_strconcat("XDG_CACHE_HOME=", target->folder, "/" IM_RUNTIME_CACHES, NULL);
    g_autoptr(GString) path = g_string_new(NULL);

    add_library_folder(target, library_folder, path);
    add_library_folder(target, lent, path);
    im_fields_add(&request, "library_folder", path->str);
    /* Runtimes and GPU drivers would otherwise leave files in the home folder. */
    im_fields_add(&request, "env", target->remote ? caches : NULL);
    /* So a relative --cache-dir is the user's on this machine, and ours to clean on another. */
    im_fields_add(&request, "folder", target->remote ? target->folder : NULL);
    for (size_t i = 0; env && i < env->count; i++)
        im_fields_add(&request, "env", env->items[i]);
    if (!im_link_ask(target->link, IM_MSG_SPAWN, &request, &reply, err))
        return 0;
    return (uint16_t)im_fields_get_int(&reply.fields, "worker", 0);
}

bool im_target_ask(struct im_target *target, uint16_t worker, enum im_message type,
                   const struct im_buf *fields, int64_t timeout_ns, struct im_reply *reply,
                   struct im_error *err) {
    return im_link_send(target->link, type, worker, fields ? fields->data : NULL,
                        fields ? fields->size : 0, err) &&
           im_link_await(target->link, worker, timeout_ns, reply, err);
}
