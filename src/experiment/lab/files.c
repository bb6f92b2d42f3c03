/* What each host is sent. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "experiment/lab/hosts.h"
#include "experiment/model_files.h"
#include "experiment/option_files.h"
#include "util/file.h"
#include "util/text.h"

#define CONFIG ".infermeter-experiment.yaml"

/* rsync deletes nothing, so other files need another folder. */
const char *im_lab_files_name(struct im_lab *lab) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GPtrArray) choices = im_option_files_choices(lab->plan);

    for (guint i = 0; i < lab->plan->models->len; i++)
        g_checksum_update(checksum, (const guchar *)im_plan_model(lab->plan, i)->path, -1);
    for (guint i = 0; i < choices->len; i++)
        im_option_files_hash(choices->pdata[i], checksum);
    return im_arena_printf(lab->arena, "files-%.8s", g_checksum_get_string(checksum));
}

/* Every host gets every model, so that searching a folder gives the same plan there. */
static struct im_strings list_paths(struct im_lab *lab) {
    g_autoptr(GPtrArray) choices = im_option_files_choices(lab->plan);
    struct im_strings paths = {0};
    struct im_model_files files;
    struct im_error ignored;

    for (guint i = 0; i < lab->plan->models->len; i++) {
        const struct im_model_entry *model = im_plan_model(lab->plan, i);

        if (g_str_has_prefix(model->path, "builtin:"))
            continue;
        im_model_files_find(model->path, lab->arena, &files, &ignored);
        im_strings_add(&paths, lab->arena, model->path);
        for (size_t k = 0; k < files.weights.count; k++) {
            g_autofree char *path = im_model_files_weights_path(&files, k);

            im_strings_add(&paths, lab->arena, path);
        }
    }
    for (guint i = 0; i < choices->len; i++)
        im_option_files_list(choices->pdata[i], lab->arena, &paths);
    return paths;
}

static bool add_link(const char *source, const char *folder, const char *name,
                     struct im_error *err) {
    g_autofree char *original = g_canonicalize_filename(source, NULL);
    g_autofree char *link = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(link);

    return im_folder_make(parent, err) &&
           (symlink(original, link) == 0 || errno == EEXIST ||
            im_fail(err, IM_ERR_FILE, "cannot write %s: %s", link, g_strerror(errno)));
}

/* A path outside the working folder is the hosts' own. */
static bool is_sent(const char *path) {
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);

    return !g_path_is_absolute(path) && !strstr(framed, "/../") &&
           g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The variables that the file uses go along, but for those that may hold a secret. */
static void add_variables(const struct im_yaml *node, GString *script) {
    static const char *const secret_keys[] = {
        "password",       "archive_url",      "index_url",   "env", "env_vars",
        "setup_commands", "cleanup_commands", "custom_args", NULL};

    for (size_t i = 0; i < node->count; i++) {
        if (node->kind != IM_YAML_MAP || !g_strv_contains(secret_keys, node->keys[i]->text))
            add_variables(node->items[i], script);
    }
    for (const char *at = node->text; (at = strstr(at, "${")) != NULL;) {
        at += strlen("${");
        g_autofree char *name =
            g_strndup(at, strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"));
        const char *value = g_getenv(name);

        if (value &&
            !g_regex_match_simple("PASS|SECRET|TOKEN|CREDENTIAL", name, G_REGEX_CASELESS, 0)) {
            g_autofree char *word = im_text_shell_word(value);

            g_string_append_printf(script, "export %s=%s\n", name, word);
        }
    }
}

static bool write_job(const struct im_lab *lab, const char *folder, struct im_error *err) {
    g_autoptr(GString) script = g_string_new("cd \"${0%/*}\" || exit\n");
    g_autofree char *path = g_build_filename(folder, IM_LAB_JOB, NULL);
    g_autofree char *program = im_text_shell_word(lab->options->program);
    bool from_home = strchr(program, '/') && !g_path_is_absolute(lab->options->program);

    add_variables(lab->plan->experiment->root, script);
    g_string_append_printf(script,
                           "exec %s%s all -q -c " CONFIG " --resume --series %s --shard \"$1\" "
                           "--store \"../%s/$1.db\"\n",
                           from_home ? "~/" : "", program, lab->series, lab->series);
    return im_file_replace(path, script->str, script->len, err);
}

bool im_lab_gather_files(struct im_lab *lab, const char *folder, struct im_error *err) {
    struct im_strings paths = list_paths(lab);

    if (!im_folder_remove(folder, err) || !add_link(lab->options->config, folder, CONFIG, err))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        g_autofree char *name = g_canonicalize_filename(paths.items[i], "/");

        if (is_sent(paths.items[i]) && !add_link(paths.items[i], folder, name, err))
            return false;
    }
    return write_job(lab, folder, err);
}
