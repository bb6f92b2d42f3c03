#include <unistd.h>

#include "target/runners.h"
#include "target/transport.h"

static bool connect_local(struct im_target *target, const char *address,
                          const struct im_settings *settings, struct im_error *err) {
    g_autofree char *runner = im_runner_local(err);
    g_autofree char *platform = im_runner_local_platform();
    g_autofree char *name = g_strdup_printf("infermeter-%u", (unsigned)geteuid());
    g_autofree char *temporary = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *folder = g_build_filename(temporary, name, NULL);
    /* No limit on silence: a closed pipe cannot be missed, and Ctrl-Z must do no harm. */
    const char *argv[] = {runner, "--serve", folder, "0", NULL};
    IM_AUTO_BUF hello = {0};

    if (address)
        return im_fail(err, IM_ERR_USAGE, "--on local takes no address");
    if (!runner)
        return false;
    target->name = "local";
    target->platform = im_arena_strdup(target->arena, platform);
    target->link = im_link_start(
        &(struct im_command_line){.argv = argv},
        &(struct im_link_options){.name = target->name, .trace = settings->trace_link}, err);
    if (!target->link || !im_link_greet(target->link, &hello, err))
        return false;
    return g_strcmp0(im_fields_get(&hello, "revision"), im_runner_revision()) == 0 ||
           im_fail(err, IM_ERR_TARGET,
                   "%s is from another version of infermeter; build or install both again", runner);
}

static struct im_target_entry *check_local(const char *address,
                                           const struct im_settings *settings) {
    g_autofree char *platform = im_runner_local_platform();

    (void)address, (void)settings;
    return im_target_entry_new("local", NULL, "ready", platform, true);
}

static bool list_local(GPtrArray *entries, struct im_error *err) {
    (void)err;
    g_ptr_array_add(entries, check_local(NULL, NULL));
    return true;
}

const struct im_transport im_transport_local = {
    .kind = "local", .connect = connect_local, .list = list_local, .check = check_local};
