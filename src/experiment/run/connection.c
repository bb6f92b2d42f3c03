#include "experiment/run/connection.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/clock.h"
#include "runtimes/runtimes.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

#define COMMAND_PATIENCE_NS (600 * IM_NS_PER_S)

/* What it printed, or NULL. */
static char *run_command(struct im_connection *connection, const char *command,
                         struct im_error *err) {
    const char *password = connection->lane->target->entry->password;
    IM_AUTO_BUF output = {0};
    int status;

    if (!im_target_shell(connection->target, command, COMMAND_PATIENCE_NS, &status, &output, err))
        return NULL;
    g_autofree char *text = g_strstrip(im_text_decode(im_buf_text(&output), output.size));

    if (status == 0)
        return g_steal_pointer(&text);
    g_autoptr(GString) shown = g_string_new(text);

    if (password)
        g_string_replace(shown, password, "***", 0);
    im_fail(err, IM_ERR_TARGET, "exit status %d%s%s", status, shown->len ? ": " : "", shown->str);
    return NULL;
}

/* A command is named by its number, since it may hold a secret. */
static bool run_listed(struct im_connection *connection, const struct im_strings *commands,
                       size_t index, const char *key, struct im_error *err) {
    g_autofree char *output = run_command(connection, commands->items[index], err);

    return output || im_context(err, "command %zu of device.%s", index + 1, key);
}

static bool set_up(struct im_connection *connection, struct im_error *err) {
    const struct im_strings *commands = &connection->lane->target->entry->setup_commands;
    int64_t node = connection->lane->run->plan->experiment->run.numa_node;

    connection->set_up = true;
    for (size_t i = 0; i < commands->count; i++) {
        if (!run_listed(connection, commands, i, "setup_commands", err))
            return false;
    }
    if (node < 0 || connection->numa_cpus)
        return true;
    g_autofree char *command =
        g_strdup_printf("cat /sys/devices/system/node/node%" PRId64 "/cpulist", node);

    connection->numa_cpus = run_command(connection, command, err);
    if (connection->numa_cpus || node > 0 || im_target_lost(connection->target))
        return connection->numa_cpus || im_context(err, "run.advanced.numa_node");
    /* Without NUMA, the whole machine is node 0. */
    return true;
}

static bool connect_to(struct im_connection *connection, const struct im_settings *settings,
                       struct im_error *err) {
    connection->stabilized = settings->stabilize;
    connection->target = im_target_open(settings, err);
    if (!connection->target)
        return false;
    im_target_quiet(connection->target);
    return connection->set_up || set_up(connection, err);
}

/* A build tree is large, so it is searched once. */
static bool use_own_runtime(struct im_connection *connection, struct im_settings *settings,
                            struct im_error *err) {
    if (!connection->runtime_library) {
        g_autoptr(im_runtime_copy) copy =
            im_runtimes_from_tree(connection->lane->run->runtime_tree, "openvino",
                                  im_target_platform(connection->target), err);

        if (!copy)
            return false;
        connection->runtime_library = g_strdup(copy->library);
    }
    return im_settings_set(settings, "runtime", connection->runtime_library, "openvino", err);
}

bool im_connection_ready(struct im_connection *connection, const struct im_lane_case *view,
                         struct im_settings *settings, struct im_error *err) {
    bool lost = connection->target && im_target_lost(connection->target);

    if (connection->target && !connection->failure.kind &&
        (lost || connection->stabilized != settings->stabilize)) {
        /* It may have restarted. */
        connection->set_up = connection->set_up && !lost;
        g_clear_pointer(&connection->target, im_target_close);
    }
    if (!connection->target && !connection->failure.kind && !connect_to(connection, settings, err))
        connection->failure = *err;
    if (connection->failure.kind) {
        *err = connection->failure;
        return false;
    }
    return (!connection->numa_cpus || settings->cpus ||
            im_settings_set(settings, "cpus", connection->numa_cpus, "run.advanced.numa_node",
                            err)) &&
           (!im_plan_uses_own_runtime(connection->lane->run->plan, view->choices) ||
            use_own_runtime(connection, settings, err));
}

void im_connection_release(struct im_connection *connection) {
    const struct im_plan_target *target = connection->lane->target;
    const struct im_strings *commands = &target->entry->cleanup_commands;
    struct im_error err = {0};

    if (connection->target && commands->count && im_interrupted())
        im_target_ignore_interrupt(connection->target);
    for (size_t i = 0; connection->set_up && connection->target && i < commands->count; i++) {
        if (!run_listed(connection, commands, i, "cleanup_commands", &err))
            im_log(IM_LOG_WARNING, "%s: %s", target->name, err.message);
    }
    im_target_close(connection->target);
    g_free(connection->runtime_library);
    g_free(connection->numa_cpus);
}
