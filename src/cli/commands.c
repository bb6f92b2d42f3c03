#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "hub/locate.h"
#include "util/text.h"

#define IM_COMMAND(name) extern const struct im_command im_command_##name;
#include "command_list.inc"
#undef IM_COMMAND

static int by_place_in_help(const void *left, const void *right) {
    const struct im_command *a = *(const struct im_command *const *)left;
    const struct im_command *b = *(const struct im_command *const *)right;

    if (a->section != b->section)
        return (int)a->section - (int)b->section;
    return a->position != b->position ? a->position - b->position : strcmp(a->name, b->name);
}

const struct im_command *const *im_commands(void) {
    static const struct im_command *commands[] = {
#define IM_COMMAND(name) &im_command_##name,
#include "command_list.inc"
#undef IM_COMMAND
        NULL,
    };

    qsort(commands, G_N_ELEMENTS(commands) - 1, sizeof *commands, by_place_in_help);
    return commands;
}

const struct im_command *im_command_find(const char *name, struct im_error *err) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const struct im_command *const *command = im_commands(); *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if ((*command)->section != IM_SECTION_HIDDEN)
            g_ptr_array_add(names, (char *)(*command)->name);
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = im_text_nearest(name, (const char *const *)names->pdata);

    im_fail(err, IM_ERR_USAGE, "there is no command '%.200s'", name);
    if (name[0] == '-')
        im_advise(err, "The command comes first, as in: infermeter bench %.200s ...", name);
    else if (g_file_test(name, G_FILE_TEST_IS_REGULAR) || !im_model_is_path(name))
        im_advise(err, "To measure that model: infermeter bench %.200s", name);
    else if (nearest)
        im_advise(err, "Did you mean '%s'?", nearest);
    else
        im_advise(err, "'infermeter --help' lists them.");
    return NULL;
}
