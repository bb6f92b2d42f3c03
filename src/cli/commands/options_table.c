/* `__options COMMAND` prints the command's options and formats as JSON, for the Python package. */
#include "cli/arguments.h"
#include "cli/output.h"

static const char *const type_names[] = {
    [IM_OPTION_TEXT] = "text",       [IM_OPTION_PATH] = "path",       [IM_OPTION_LIST] = "list",
    [IM_OPTION_FLAG] = "flag",       [IM_OPTION_COUNT] = "count",     [IM_OPTION_NUMBER] = "number",
    [IM_OPTION_SECONDS] = "seconds", [IM_OPTION_PERCENT] = "percent",
};

static json_t *describe(const struct im_option *option) {
    json_t *choices = json_array();

    for (const char *const *choice = option->choices; choice && *choice; choice++)
        json_array_append_new(choices, im_json_text(*choice));
    return json_pack("{sssosososbsb}", "type", type_names[option->type], "value",
                     im_json_text(option->value), "help", im_json_text(option->help), "choices",
                     choices, "bracketed", option->bracketed, "names_files",
                     option->names_files || option->type == IM_OPTION_PATH);
}

static int run(struct im_call *call) {
    struct im_error err = {0};
    const struct im_command *command = im_command_find(call->operands.items[0], &err);

    if (!command)
        return im_cli_fail(&err);
    g_autoptr(GPtrArray) options = im_command_options(command);
    g_autoptr(json_t) document = json_pack("{s{}s[]}", "options", "formats");
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < options->len; i++) {
        g_autofree char *key = im_option_key(options->pdata[i]);

        im_json_set(json_object_get(document, "options"), key, describe(options->pdata[i]));
    }
    for (const struct im_format *const *format = command->formats; format && *format; format++)
        json_array_append_new(json_object_get(document, "formats"), im_json_text((*format)->name));
    im_json_print(document, text);
    return im_cli_print(text, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_options_table = {
    .name = "__options",
    .operands = "COMMAND",
    .summary = "print a command's options as JSON",
    .section = IM_SECTION_HIDDEN,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
