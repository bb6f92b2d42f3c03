#include "experiment/lab/hosts.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/clock.h"
#include "target/ssh_options.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/process.h"
#include "util/text.h"

#define CALL_PATIENCE_NS (60 * IM_NS_PER_S)

static const struct im_host_entry *host_at(const struct im_lab *lab, size_t index) {
    return (const struct im_host_entry *)lab->plan->experiment->hosts.items + index;
}

bool im_lab_host_has(const struct im_host_entry *host, const char *class_name) {
    return host->classes.count == 0 || g_strv_contains(host->classes.items, class_name);
}

static const char *quoted(struct im_lab *lab, const char *text) {
    g_autofree char *word = im_text_shell_word(text);

    return im_arena_strdup(lab->arena, word);
}

static const char *in_folder(struct im_lab *lab, const char *name) {
    return im_arena_printf(lab->arena, "%s/%s", lab->folder, name);
}

/* A silent link must end too, or its shard would never be given out again. */
static struct im_strings ssh_command(struct im_lab *lab, const struct im_host_entry *host) {
    static const char *const start[] = {"ssh",
                                        IM_SSH_UNATTENDED,
                                        "-oBatchMode=yes",
                                        "-oConnectTimeout=15",
                                        "-oServerAliveInterval=10",
                                        "-oServerAliveCountMax=3"};
    struct im_strings words = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        im_strings_add(&words, lab->arena, start[i]);
    if (host->port)
        im_strings_add(&words, lab->arena, im_arena_printf(lab->arena, "-p%" PRId64, host->port));
    if (host->key_filename) {
        g_autofree char *key = g_canonicalize_filename(host->key_filename, NULL);

        im_strings_add(&words, lab->arena, im_arena_printf(lab->arena, "-i%s", key));
        im_strings_add(&words, lab->arena, IM_SSH_ONLY_THIS_KEY);
    }
    return words;
}

static bool call_host(struct im_lab *lab, const struct im_host_entry *host, struct im_error *err) {
    struct im_strings argv = ssh_command(lab, host);

    im_strings_add(&argv, lab->arena, host->host);
    im_strings_add(&argv, lab->arena,
                   im_arena_printf(lab->arena,
                                   "perl -e 1 && rsync --version >/dev/null && %s --version",
                                   quoted(lab, lab->options->program)));
    IM_AUTO_PROCESS ssh = {.command.argv = argv.items, .timeout_ns = CALL_PATIENCE_NS};

    if (!im_process_run(&ssh, err))
        return false;
    g_autofree char *said = g_strstrip(im_text_decode(im_buf_text(&ssh.errors), ssh.errors.size));

    if (ssh.status != 0)
        return im_fail(err, IM_ERR_TARGET, "%s", said);
    return g_str_has_suffix(im_buf_text(&ssh.output), "infermeter " IM_VERSION "\n") ||
           im_fail(err, IM_ERR_TARGET, "its infermeter is not release " IM_VERSION);
}

bool im_lab_call_hosts(struct im_lab *lab, struct im_error *err) {
    for (size_t i = 0; i < lab->plan->experiment->hosts.count; i++) {
        im_log_progress(-1, "calling %s", host_at(lab, i)->host);
        lab->answered[i] = call_host(lab, host_at(lab, i), err);
        if (!im_interrupt_check(err))
            return false;
        if (!lab->answered[i])
            im_log(IM_LOG_WARNING, "the host %s is left out: %s", host_at(lab, i)->host,
                   err->message);
    }
    return true;
}

/* parallel splits a login at spaces and slashes, and hands it to a shell and to rsync. A script
 * for each host keeps the user's paths out of that. */
static const char *write_ssh_script(struct im_lab *lab, size_t index, struct im_error *err) {
    const char *name = im_arena_printf(lab->arena, "infermeter-ssh-%zu", index + 1);
    const char *path = in_folder(lab, name);
    struct im_strings words = ssh_command(lab, host_at(lab, index));
    g_autoptr(GString) text = g_string_new("#!/bin/sh\nexec");
    g_autoptr(GError) failure = NULL;

    for (size_t i = 0; i < words.count; i++)
        g_string_append_printf(text, " %s", quoted(lab, words.items[i]));
    g_string_append(text, " \"$@\"\n");
    if (im_folder_remove(path, err) &&
        g_file_set_contents_full(path, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0700, &failure))
        return name;
    if (failure)
        im_fail(err, IM_ERR_FILE, "%s", failure->message);
    return NULL;
}

/* A class goes by the number of its first target, as parallel gives meaning to some characters. */
static guint group_of(const struct im_plan *plan, const char *class_name) {
    guint index = 0;

    while (strcmp(im_plan_target(plan, index)->class_name, class_name) != 0)
        index++;
    return index + 1;
}

static bool write_hosts(struct im_lab *lab, struct im_error *err) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < lab->plan->experiment->hosts.count; i++) {
        const struct im_host_entry *host = host_at(lab, i);
        size_t start = text->len;

        for (guint t = 0; lab->answered[i] && t < lab->plan->targets->len; t++) {
            if (im_lab_host_has(host, im_plan_target(lab->plan, t)->class_name))
                g_string_append_printf(text, "%cclass%u", text->len == start ? '@' : '+', t + 1);
        }
        if (text->len == start)
            continue;
        const char *script = write_ssh_script(lab, i, err);

        if (!script)
            return false;
        g_string_append_printf(text, "/%" PRId64 "/%s %s\n", host->jobs, script, host->host);
    }
    return im_file_replace(in_folder(lab, "hosts.txt"), text->str, text->len, err);
}

static void show_output(const char *bytes, size_t size, void *context) {
    GString *line = context;

    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '\n') {
            g_string_append_c(line, bytes[i]);
            continue;
        }
        im_log(IM_LOG_NOTICE, "%s", line->str);
        g_string_truncate(line, 0);
    }
}

/* parallel evaluates some text in braces, so none of the user's is on its command line. */
static bool run_jobs(struct im_lab *lab, const char *files, const GString *jobs,
                     struct im_error *err) {
    g_autofree char *shards = g_path_get_dirname(lab->folder);
    g_autofree char *name = im_experiment_file_name(lab->plan->experiment->name);
    g_autoptr(GString) line = g_string_new(NULL);
    struct im_arena *arena = lab->arena;
    /* clang-format off */
    const char *argv[] = {
        "parallel", "--plain", "--will-cite", "--hostgroups", "--line-buffer", "--tag",
        "--sshloginfile", im_arena_printf(arena, "./%s/hosts.txt", lab->series),
        "--joblog", im_arena_printf(arena, "+%s/jobs.log", lab->series),
        "--workdir", im_arena_printf(arena, "infermeter-lab/%s", name),
        "--rsync-opts", "-rLptzR",
        "--transferfile", files,
        "--return", im_arena_printf(arena, "%s/{}.db", lab->series),
        im_arena_printf(arena, "sh %s/" IM_LAB_JOB " {}", files),
        NULL,
    };
    /* clang-format on */
    const char *env[] = {im_arena_printf(arena, "PATH=%s:%s", lab->series, g_getenv("PATH")),
                         "PARALLEL_SHELL=/bin/sh", NULL};
    IM_AUTO_PROCESS parallel = {.command = {argv, env, shards},
                                .input = jobs->str,
                                .input_bytes = jobs->len,
                                .on_output = show_output,
                                .context = line};

    return im_process_run(&parallel, err);
}

bool im_lab_run_parallel(struct im_lab *lab, const GPtrArray *shards, struct im_error *err) {
    g_autoptr(GString) jobs = g_string_new(NULL);
    const char *files = im_lab_files_name(lab);
    const char *folder = im_arena_printf(lab->arena, "%s/../%s", lab->folder, files);
    struct im_error ignored;

    for (guint i = 0; i < shards->len; i++) {
        const struct im_shard *shard = shards->pdata[i];

        g_string_append_printf(jobs, "%s@class%u\n", shard->id,
                               group_of(lab->plan, shard->class_name));
    }
    bool ran = write_hosts(lab, err) && im_lab_gather_files(lab, folder, err) &&
               run_jobs(lab, files, jobs, err);

    im_folder_remove(folder, &ignored);
    return ran;
}
