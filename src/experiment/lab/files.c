/* What each host is sent. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "experiment/file/keys.h"
#include "experiment/lab/hosts.h"
#include "util/file.h"
#include "util/text.h"

#define CONFIG ".infermeter-experiment.yaml"

/* rsync deletes nothing, so other files need another folder. */
const char *im_lab_files_name(struct im_lab *lab) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    for (size_t i = 0; i < lab->files.count; i++)
        g_checksum_update(checksum, (const guchar *)lab->files.items[i], -1);
    return im_arena_printf(lab->arena, "files-%.8s", g_checksum_get_string(checksum));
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

static void add_variables(const struct im_lab *lab, GString *script) {
    struct im_strings pairs = {0};

    im_variables_list_plain(lab->plan->experiment, &pairs, lab->arena);
    for (size_t i = 0; i < pairs.count; i++) {
        g_autofree char *word = im_text_shell_word(pairs.items[i]);

        g_string_append_printf(script, "export %s\n", word);
    }
}

static bool write_job(const struct im_lab *lab, const char *folder, struct im_error *err) {
    g_autoptr(GString) script = g_string_new("cd \"${0%/*}\" || exit\n");
    g_autofree char *path = g_build_filename(folder, IM_LAB_JOB, NULL);
    g_autofree char *program = im_text_shell_word(lab->options->program);
    bool from_home = strchr(program, '/') && !g_path_is_absolute(lab->options->program);

    add_variables(lab, script);
    g_string_append_printf(script,
                           "exec %s%s all -q -c " CONFIG " --resume --series %s --shard \"$1\" "
                           "--store \"../%s/$1.db\"\n",
                           from_home ? "~/" : "", program, lab->series, lab->series);
    return im_file_replace(path, script->str, script->len, err);
}

bool im_lab_gather_files(struct im_lab *lab, const char *folder, struct im_error *err) {
    struct im_strings paths = lab->files;

    if (!im_folder_remove(folder, err) || !add_link(lab->options->config, folder, CONFIG, err))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        g_autofree char *name = g_canonicalize_filename(paths.items[i], "/");

        if (is_sent(paths.items[i]) && !add_link(paths.items[i], folder, name, err))
            return false;
    }
    return write_job(lab, folder, err);
}
