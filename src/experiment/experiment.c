#include "experiment/experiment.h"

#include <string.h>

#include "options/secrets.h"

enum { LONGEST_FILE_NAME_BYTES = 100 };

void im_experiment_free(struct im_experiment *experiment) {
    if (!experiment)
        return;
    json_decref(experiment->owned);
    im_arena_free(experiment->arena);
}

char *im_experiment_path(const struct im_experiment *experiment, const char *relative) {
    return g_build_filename("artifacts", experiment->run_id, relative, NULL);
}

char *im_experiment_file_name(const char *text) {
    char *name = g_strndup(*text ? text : "_", LONGEST_FILE_NAME_BYTES);

    g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-", '_');
    for (char *at = name; *at; at++) {
        if ((at == name && *at == '-') || (*at == '.' && (at == name || at[1] == '.')))
            *at = '_';
    }
    return name;
}

char *im_experiment_unique_name(const char *text, GHashTable *taken) {
    g_autofree char *stem = im_experiment_file_name(text);
    char *name = g_strdup(stem);

    /* In lower case, as some file systems ignore the difference. */
    for (unsigned number = 2; !g_hash_table_add(taken, g_ascii_strdown(name, -1)); number++) {
        g_free(name);
        number = MAX(number, g_hash_table_size(taken) > 100 ? g_hash_table_size(taken) : 0);
        name = g_strdup_printf("%s-%u", stem, number);
    }
    return name;
}

char *im_experiment_expand_home(const char *path) {
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 2, NULL)
                                        : g_strdup(path);
}

char *im_experiment_hide(const struct im_experiment *experiment, const char *text) {
    GString *out = g_string_new(text);

    for (size_t i = 0; i < experiment->secrets.count; i++) {
        const char *secret = experiment->secrets.items[i];
        g_autofree char *quoted = g_shell_quote(secret);

        /* As it stands within a word of a command. */
        quoted[strlen(quoted) - 1] = '\0';
        if (!strstr(out->str, secret) && !strstr(out->str, quoted + 1))
            continue;
        g_autofree char *pair = g_strconcat("SECRET=", secret, NULL);
        g_autofree char *hidden = im_secrets_hide(pair);

        if (strchr(secret, '\''))
            g_string_replace(out, quoted + 1, strchr(hidden, '=') + 1, 0);
        g_string_replace(out, secret, strchr(hidden, '=') + 1, 0);
    }
    return g_string_free(out, FALSE);
}

json_t *im_experiment_project(const struct im_experiment *experiment) {
    json_t *project = json_object();

    im_json_set_text(project, "name", experiment->name);
    im_json_set_text(project, "run_id", experiment->run_id);
    im_json_set_text(project, "description", experiment->description);
    if (experiment->version)
        im_json_set_text(project, "version", experiment->version);
    return project;
}
