#include "cli/arguments.h"

#include <string.h>

#include "util/text.h"

#define FIELD(member) .offset = offsetof(struct im_call, member)

/* Options that fill the call itself. */
enum { MODEL_ROW, FORMAT_ROW, OUTPUT_ROW, VERBOSE_ROW, QUIET_ROW, HELP_ROW, CALL_ROWS };

/* clang-format off */
static const struct im_option call_options[] = {
    [MODEL_ROW] = {.name = "model", .aliases = "-m --path_to_model", .value = "MODEL",
        FIELD(operands), .type = IM_OPTION_LIST, .help = "Another way to name a model."},
    [FORMAT_ROW] = {.name = "format", .value = "NAME", FIELD(format),
        .help = "What to print."},
    [OUTPUT_ROW] = {.name = "output", .aliases = "-o", .value = "FILE", FIELD(outputs),
        .type = IM_OPTION_LIST, .help = "Also write this file, in the format of its extension."},
    [VERBOSE_ROW] = {.name = "verbose", .aliases = "-v", FIELD(verbose), .type = IM_OPTION_FLAG,
        .help = "Say more, such as what the runtime prints."},
    [QUIET_ROW] = {.name = "quiet", .aliases = "-q", FIELD(quiet), .type = IM_OPTION_FLAG,
        .help = "Show no progress or notices."},
    [HELP_ROW] = {.name = "help", .aliases = "-h", FIELD(help), .type = IM_OPTION_FLAG,
        .help = "Show this help."},
    [CALL_ROWS] = {0},
};
/* clang-format on */

/* benchmark_app's flags that we lack. */
static const struct {
    const char *flags; /* as aliases are written */
    const char *advice;
} missing_flags[] = {
    {"-pc -perf_counts -pcsort -perf_counts_sort", "For time per layer, use 'infermeter profile'."},
    {"-report_type -report_folder -json_stats",
     "To save results, use -o FILE.json or -o FILE.csv."},
    {"-exec_graph_path", "For the compiled graph, use 'infermeter graph --finalized'."},
    {"-dump_config", "For the settings in force, use 'infermeter properties'."},
    {"-iop -input_output_precision", "-ip and -op set the type of all inputs or outputs."},
    {"-imean -iscale", "Use --mean-values and --scale-values."},
    {"-extensions -c -path_to_cldnn_config -use_device_mem -load_from_file -lfile -progress "
     "-stream_output",
     "Drop it."},
};

static bool takes_call_option(const struct im_command *command, const struct im_option *option) {
    if (option == &call_options[MODEL_ROW])
        return command->takes_models;
    if (option == &call_options[FORMAT_ROW] || option == &call_options[OUTPUT_ROW])
        return command->formats != NULL;
    return true;
}

static bool is_call_option(const struct im_option *option) {
    return im_option_find(call_options, option->name) == option;
}

const struct im_option *im_command_option(const struct im_command *command, const char *spelling) {
    const struct im_option *option = im_option_find(command->own_options, spelling);

    if (option)
        return option;
    option = im_option_find(call_options, spelling);
    if (option && takes_call_option(command, option))
        return option;
    option = im_option_find(im_options, spelling);
    return option && (option->group & command->groups) ? option : NULL;
}

GPtrArray *im_command_options(const struct im_command *command) {
    const struct im_option *tables[] = {command->own_options, im_options, call_options};
    GPtrArray *options = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct im_option *option = tables[i]; option && option->name; option++) {
            if (im_command_option(command, option->name) == option)
                g_ptr_array_add(options, (void *)option);
        }
    }
    return options;
}

/* "bench, compare", or an empty text. */
static char *commands_taking(const char *flag) {
    GString *names = g_string_new(NULL);

    for (const struct im_command *const *command = im_commands(); *command; command++) {
        if ((*command)->section != IM_SECTION_HIDDEN && !(*command)->run_raw &&
            im_command_option(*command, flag))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*command)->name);
    }
    return g_string_free(names, FALSE);
}

static bool refuse_flag(const struct im_command *command, const char *flag, struct im_error *err) {
    for (size_t i = 0; i < G_N_ELEMENTS(missing_flags) && command->takes_models; i++) {
        const struct im_option row[] = {{.name = " ", .aliases = missing_flags[i].flags}, {0}};

        if (im_option_find(row, flag))
            return im_fail(err, IM_ERR_USAGE, "benchmark_app's %s is not supported\n%s", flag,
                           missing_flags[i].advice);
    }
    g_autofree char *takers = commands_taking(flag);

    if (*takers)
        return im_fail(err, IM_ERR_USAGE, "%s does not apply to '%s'\nIt is an option of: %s.",
                       flag, command->name, takers);
    g_autoptr(GPtrArray) options = im_command_options(command);
    g_autofree const char **names = g_new0(const char *, options->len + 1);

    for (size_t i = 0; i < options->len; i++)
        names[i] = ((const struct im_option *)options->pdata[i])->name;
    const char *nearest = im_text_nearest(flag + strspn(flag, "-"), names);

    im_fail(err, IM_ERR_USAGE, "unknown option %.200s", flag);
    if (nearest)
        return im_advise(err, "Did you mean --%s?", nearest);
    return im_advise(err, "'infermeter %s --help' lists the options.", command->name);
}

static bool store(struct im_call *call, const struct im_option *option, const char *flag,
                  const char *text, struct im_error *err) {
    if (im_option_find(im_options, option->name) == option)
        return im_settings_set(call->settings, option->name, text, flag, err);
    return im_option_parse(option, text, is_call_option(option) ? call : call->own, call->arena,
                           err) ||
           im_context(err, "%s", flag);
}

/* Takes argv[*index], and the value after it if there is one. */
static bool parse_flag(struct im_call *call, int argc, char **argv, int *index,
                       struct im_error *err) {
    const char *equals = strchr(argv[*index], '=');
    g_autofree char *flag = g_strndup(argv[*index], strcspn(argv[*index], "="));
    const struct im_option *option = im_command_option(call->command, flag);

    if (!option)
        return refuse_flag(call->command, flag, err);
    if (equals)
        return store(call, option, flag, equals + 1, err);
    const char *next = *index + 1 < argc ? argv[*index + 1] : NULL;

    if (option->type == IM_OPTION_FLAG) {
        bool spelled = im_option_spells_flag(next);

        *index += spelled;
        return store(call, option, flag, spelled ? next : "true", err);
    }
    if (!next || (g_str_has_prefix(next, "--") && im_command_option(call->command, next)))
        return im_fail(err, IM_ERR_USAGE, "%s needs a value: %s %s", flag, flag,
                       option->value ? option->value : "VALUE");
    ++*index;
    return store(call, option, flag, next, err);
}

static const struct im_option *option_of_word(const struct im_command *command, const char *word) {
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));

    return word[0] == '-' ? im_command_option(command, flag) : NULL;
}

/* In benchmark_app's lines, which name the model with -m, one -i takes several files. */
static bool takes_more_files(const struct im_command *command, int argc, char **argv, int index) {
    const struct im_option *option = option_of_word(command, argv[index]);
    bool names_model = false;

    if (!option || option != im_option_find(im_options, "input"))
        return false;
    for (int i = 0; i < argc; i++)
        names_model = names_model || option_of_word(command, argv[i]) == &call_options[MODEL_ROW];
    return names_model;
}

/* Takes argv[*index] and all of its values. */
static bool parse_option(struct im_call *call, int argc, char **argv, int *index,
                         struct im_error *err) {
    bool more = takes_more_files(call->command, argc, argv, *index);
    bool ok = parse_flag(call, argc, argv, index, err);

    while (ok && more && *index + 1 < argc && argv[*index + 1][0] != '-')
        ok = im_settings_set(call->settings, "input", argv[++*index], "-i", err);
    return ok;
}

/* Word processors and web pages turn "--" into one of these. */
static bool starts_with_typographic_dash(const char *word) {
    gunichar first = g_utf8_get_char_validated(word, -1);

    return (first >= 0x2010 && first <= 0x2015) || first == 0x2212;
}

static bool check_operands(const struct im_call *call, struct im_error *err) {
    const struct im_command *command = call->command;

    if (call->operands.count < command->min_operands)
        im_fail(err, IM_ERR_USAGE, "'%s' needs %s", command->name, command->operands);
    else if (call->operands.count > command->max_operands)
        im_fail(err, IM_ERR_USAGE, "unexpected argument '%.200s'",
                call->operands.items[command->max_operands]);
    else
        return true;
    return im_advise(err, "See 'infermeter %s --help'.", command->name);
}

bool im_call_parse(struct im_call *call, const struct im_command *command, int argc, char **argv,
                   struct im_error *err) {
    bool flags_ended = false;

    *call = (struct im_call){
        .command = command, .arena = im_arena_new(), .settings = im_settings_new()};
    call->own = command->own_defaults
                    ? im_arena_copy(call->arena, command->own_defaults, command->own_bytes)
                    : im_arena_alloc(call->arena, command->own_bytes);
    for (int i = 0; i < argc && !call->help; i++) {
        const char *word = argv[i];

        if (!flags_ended && starts_with_typographic_dash(word))
            return im_fail(err, IM_ERR_USAGE,
                           "'%.200s' starts with a typographic dash; type it again with '--'",
                           word);
        if (!flags_ended && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (flags_ended || word[0] != '-' || !word[1])
            im_strings_add(&call->operands, call->arena, word);
        else if (!parse_option(call, argc, argv, &i, err))
            return false;
    }
    return call->help || (check_operands(call, err) && im_settings_check(call->settings, err));
}

void im_call_clear(struct im_call *call) {
    im_settings_free(call->settings);
    im_arena_free(call->arena);
}
