#include "experiment/run/connection.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/clock.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

#define COMMAND_PATIENCE_NS (600 * IM_NS_PER_S)

/* What it printed, or NULL. */
static char *run_command(struct im_connection *connection, const char *command,
                         struct im_error *err) {
    const char *password = connection->queue->target->entry->password;
    IM_AUTO_BUF output = {0};
    int status;

    if (!im_target_shell(connection->session.target, command, COMMAND_PATIENCE_NS, &status, &output,
                         err))
        return NULL;
    g_autofree char *text = g_strstrip(im_text_decode(im_buf_text(&output), output.size));

    if (status == 0)
        return g_steal_pointer(&text);
    g_autofree char *hidden = im_experiment_hide(connection->queue->run->plan->experiment, text);
    g_autoptr(GString) shown = g_string_new(hidden);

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
    const struct im_strings *commands = &connection->queue->target->entry->setup_commands;
    int64_t node = connection->queue->run->plan->experiment->run.numa_node;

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
    if (connection->numa_cpus || node > 0 || im_target_lost(connection->session.target))
        return connection->numa_cpus || im_context(err, "run.advanced.numa_node");
    /* Without NUMA, the whole machine is node 0. */
    return true;
}

static bool connect_to(struct im_connection *connection, const struct im_settings *settings,
                       struct im_error *err) {
    const char *bundle = connection->queue->run->plan->experiment->package.bundle_name;

    connection->stabilized = settings->stabilize;
    if (!im_session_open(&connection->session, settings, err))
        return false;
    im_target_quiet(connection->session.target);
    return im_target_use_bundle(connection->session.target, bundle, err) &&
           (connection->set_up || set_up(connection, err));
}

bool im_connection_ready(struct im_connection *connection, struct im_settings *settings,
                         struct im_error *err) {
    struct im_session *session = &connection->session;
    bool lost = session->target && im_target_lost(session->target);

    if (session->target && !session->failure.kind &&
        (lost || connection->stabilized != settings->stabilize)) {
        /* It may have restarted. */
        connection->set_up = connection->set_up && !lost;
        im_session_close(session);
    }
    if (!session->target && !connect_to(connection, settings, err))
        session->failure = *err;
    if (session->failure.kind) {
        *err = session->failure;
        return false;
    }
    return !connection->numa_cpus || settings->cpus ||
           im_settings_set(settings, "cpus", connection->numa_cpus, "run.advanced.numa_node", err);
}

void im_connection_release(struct im_connection *connection) {
    const struct im_plan_target *target = connection->queue->target;
    const struct im_strings *commands = &target->entry->cleanup_commands;
    struct im_error err = {0};

    if (connection->session.target && commands->count && im_interrupted())
        im_target_ignore_interrupt(connection->session.target);
    for (size_t i = 0; connection->set_up && connection->session.target && i < commands->count;
         i++) {
        if (!run_listed(connection, commands, i, "cleanup_commands", &err))
            im_log(IM_LOG_WARNING, "%s: %s", target->name, err.message);
    }
    im_session_close(&connection->session);
    g_free(connection->numa_cpus);
}
