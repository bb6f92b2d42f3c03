#include "experiment/lab/hosts.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "common/clock.h"
#include "experiment/model_files.h"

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
    static const char *const start[] = {"ssh", "-oBatchMode=yes", "-oConnectTimeout=15",
                                        "-oServerAliveInterval=10", "-oServerAliveCountMax=3"};
    struct im_strings words = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        im_strings_add(&words, lab->arena, start[i]);
    if (host->port)
        im_strings_add(&words, lab->arena, im_arena_printf(lab->arena, "-p%" PRId64, host->port));
    if (host->key_filename)
        im_strings_add(&words, lab->arena, im_arena_printf(lab->arena, "-i%s", host->key_filename));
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
static const char *write_ssh_script(struct im_lab *lab, size_t index, const char *scripts,
                                    struct im_error *err) {
    const char *name = im_arena_printf(lab->arena, "infermeter-ssh-%zu", index + 1);
    const char *path = im_arena_printf(lab->arena, "%s/%s", scripts, name);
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

static bool write_hosts(struct im_lab *lab, const char *scripts, struct im_error *err) {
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
        const char *script = write_ssh_script(lab, i, scripts, err);

        if (!script)
            return false;
        g_string_append_printf(text, "/%" PRId64 "/%s %s\n", host->jobs, script, host->host);
    }
    return im_file_replace(in_folder(lab, "hosts.txt"), text->str, text->len, err);
}

/* Paths outside the working folder are the hosts' own. */
static void add_transfer(struct im_lab *lab, struct im_strings *argv, GHashTable *sent,
                         const char *path) {
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);

    if (g_path_is_absolute(path) || strstr(framed, "/../") ||
        !g_file_test(path, G_FILE_TEST_EXISTS) ||
        !g_hash_table_add(sent, im_arena_strdup(lab->arena, path)))
        return;
    im_strings_add(argv, lab->arena, "--transferfile");
    im_strings_add(argv, lab->arena, im_arena_printf(lab->arena, "./%s", path));
}

static void add_option_files(struct im_lab *lab, struct im_strings *argv, GHashTable *sent,
                             const struct im_choices *choices) {
    for (size_t i = 0; i < choices->count; i++) {
        const char *name = choices->items[i].option->name, *text = choices->items[i].text;

        if (strcmp(name, "config") != 0 && strcmp(name, "input") != 0)
            continue;
        add_transfer(lab, argv, sent, text);
        if (strchr(text, '='))
            add_transfer(lab, argv, sent, strchr(text, '=') + 1);
    }
}

/* Every host gets every model, so that searching a folder gives the same plan there. */
static void add_transfers(struct im_lab *lab, struct im_strings *argv) {
    const struct im_experiment *experiment = lab->plan->experiment;
    g_autoptr(GHashTable) sent = g_hash_table_new(g_str_hash, g_str_equal);
    struct im_model_files files;
    struct im_error ignored;

    add_transfer(lab, argv, sent, in_folder(lab, "experiment.yaml"));
    for (guint i = 0; i < lab->plan->models->len; i++) {
        const struct im_model_entry *model = im_plan_model(lab->plan, i);

        add_option_files(lab, argv, sent, &model->options);
        if (g_str_has_prefix(model->path, "builtin:"))
            continue;
        im_model_files_find(model->path, lab->arena, &files, &ignored);
        add_transfer(lab, argv, sent, model->path);
        for (size_t k = 0; k < files.weights.count; k++) {
            g_autofree char *path = im_model_files_weights_path(&files, k);

            add_transfer(lab, argv, sent, path);
        }
    }
    add_option_files(lab, argv, sent, &experiment->run.options);
    for (size_t i = 0; i < experiment->run.axis_count; i++)
        add_option_files(lab, argv, sent, &experiment->run.axes[i].values);
}

/* The variables that the file uses go along, but for those that may hold a secret. */
static void add_variables(struct im_lab *lab, const struct im_yaml *node, GString *command) {
    static const char *const secret_keys[] = {
        "password",       "archive_url",      "index_url",   "env", "env_vars",
        "setup_commands", "cleanup_commands", "custom_args", NULL};

    for (size_t i = 0; i < node->count; i++) {
        if (node->kind != IM_YAML_MAP || !g_strv_contains(secret_keys, node->keys[i]->text))
            add_variables(lab, node->items[i], command);
    }
    for (const char *at = node->text; (at = strstr(at, "${")) != NULL;) {
        at += strlen("${");
        g_autofree char *name =
            g_strndup(at, strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"));
        const char *value = g_getenv(name);

        if (value &&
            !g_regex_match_simple("PASS|SECRET|TOKEN|CREDENTIAL", name, G_REGEX_CASELESS, 0))
            g_string_append_printf(command, "env %s ",
                                   quoted(lab, im_arena_printf(lab->arena, "%s=%s", name, value)));
    }
}

/* No text of the user's can hold this, so parallel replaces nothing in it. */
static const char *placeholder(struct im_lab *lab) {
    return im_arena_printf(lab->arena, "SHARD%s", lab->series);
}

static const char *shard_command(struct im_lab *lab) {
    g_autoptr(GString) command = g_string_new(NULL);
    const char *shard = placeholder(lab);

    add_variables(lab, lab->plan->experiment->root, command);
    g_string_append_printf(
        command, "%s all -q -c %s --resume --series %s --shard %s --store %s/%s.db",
        quoted(lab, lab->options->program), quoted(lab, in_folder(lab, "experiment.yaml")),
        lab->series, shard, quoted(lab, lab->folder), shard);
    return im_arena_strdup(lab->arena, command->str);
}

static struct im_strings parallel_command(struct im_lab *lab) {
    g_autofree char *name = im_experiment_file_name(lab->plan->experiment->name);
    const char *shard = placeholder(lab);
    /* clang-format off */
    const char *start[] = {
        "parallel", "--plain", "--will-cite", "--hostgroups", "--line-buffer", "--tag",
        "-I", shard,
        "--sshloginfile", in_folder(lab, "hosts.txt"),
        "--joblog", im_arena_printf(lab->arena, "+%s", in_folder(lab, "jobs.log")),
        "--workdir", im_arena_printf(lab->arena, "infermeter-lab/%s", name),
        "--rsync-opts", "-rLptzR",
        "--return", im_arena_printf(lab->arena, "./%s/%s.db", lab->folder, shard),
    };
    /* clang-format on */
    struct im_strings argv = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        im_strings_add(&argv, lab->arena, start[i]);
    add_transfers(lab, &argv);
    im_strings_add(&argv, lab->arena, shard_command(lab));
    return argv;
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

bool im_lab_run_parallel(struct im_lab *lab, const GPtrArray *shards, struct im_error *err) {
    g_autofree char *scripts = g_canonicalize_filename(lab->folder, NULL);
    g_autoptr(GString) jobs = g_string_new(NULL), line = g_string_new(NULL);
    const char *env[] = {im_arena_printf(lab->arena, "PATH=%s:%s", scripts, g_getenv("PATH")),
                         "PARALLEL_SHELL=/bin/sh", NULL};

    for (guint i = 0; i < shards->len; i++) {
        const struct im_shard *shard = shards->pdata[i];

        g_string_append_printf(jobs, "%s@class%u\n", shard->id,
                               group_of(lab->plan, shard->class_name));
    }
    IM_AUTO_PROCESS parallel = {.command = {parallel_command(lab).items, env},
                                .input = jobs->str,
                                .input_bytes = jobs->len,
                                .on_output = show_output,
                                .context = line};

    return write_hosts(lab, scripts, err) && im_process_run(&parallel, err);
}
