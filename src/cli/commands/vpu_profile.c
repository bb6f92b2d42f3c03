/* OpenVINO's former vpu_profile tool: its flags, its table and its exit status. */
#include <string.h>

#include "cli/output.h"
#include "cli/vpu_settings.h"
#include "hub/locate.h"
#include "measure/devices.h"
#include "measure/session.h"
#include "options/config.h"
#include "report/profile/profile_formats.h"
#include "runtimes/runtimes.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/log.h"

#define WARMUP "8"

struct flags {
    const char *model, *inputs_dir, *config, *plugin, *report;
    int64_t iterations;
    bool help;
};

/* clang-format off */
#define FIELD(member) .offset = offsetof(struct flags, member)
static const struct im_option options[] = {
    {.name = "h", .aliases = "-help", FIELD(help), .type = IM_OPTION_FLAG, .help = "Print this help."},
    {.name = "model", .value = "FILE", FIELD(model), .help = "Required: an IR .xml, with its weights beside it."},
    {.name = "inputs_dir", .aliases = "-inputs-dir", .value = "DIR", FIELD(inputs_dir),
     .help = "Its first .bmp feeds images, its first .bin the rest. Default: ."},
    {.name = "config", .value = "FILE", FIELD(config), .help = "A KEY VALUE property on each line. Default: none."},
    {.name = "iterations", .value = "N", FIELD(iterations), .type = IM_OPTION_COUNT, .max = 1 << 25,
     .help = "Times are means of N inferences after warm-up. Default: 16."},
    {.name = "plugin", .value = "NAME", FIELD(plugin),
     .help = "The device. Default: MYRIAD if there is one, else NPU, else CPU."},
    {.name = "report", .value = "MODE", FIELD(report), .help = "per_layer (default) or per_stage."},
    {0},
};
/* clang-format on */

static void write_usage(GString *out) {
    g_string_append(out, "\nUsage: vpu_profile -model FILE [OPTION...]\n\n");
    for (const struct im_option *option = options; option->name; option++) {
        g_autofree char *flag = g_strjoin(" ", option->name, option->value, NULL);

        g_string_append_printf(out, "  -%-16s%s\n", flag, option->help);
    }
    g_string_append(out, "\n'infermeter profile' tells more, on more runtimes and targets.\n");
}

static bool parse_flags(int argc, char **argv, struct flags *flags, struct im_arena *arena,
                        struct im_error *err) {
    for (int i = 1; i < argc; i++) {
        g_autofree char *name = g_strndup(argv[i], strcspn(argv[i], "="));
        const struct im_option *option = *name == '-' ? im_option_find(options, name) : NULL;
        const char *value = argv[i][strlen(name)] ? argv[i] + strlen(name) + 1 : NULL;

        if (!option)
            return im_fail(err, IM_ERR_USAGE, "%s '%.200s'\n'vpu_profile -h' lists the flags.",
                           *name == '-' ? "unknown flag" : "stray argument", argv[i]);
        if (!value && option->type != IM_OPTION_FLAG && ++i == argc)
            return im_fail(err, IM_ERR_USAGE, "%s needs a value", name);
        if (!value)
            value = option->type == IM_OPTION_FLAG ? "yes" : argv[i];
        /* An empty text leaves the default. */
        if ((*value || option->type != IM_OPTION_TEXT) &&
            !im_option_parse(option, value, flags, arena, err))
            return im_context(err, "%s", name);
    }
    return flags->help || flags->model ||
           im_fail(err, IM_ERR_USAGE, "-model is required\n'vpu_profile -h' lists the flags.");
}

static const char *default_device(const struct im_strings *devices) {
    static const char *const preferred[] = {"MYRIAD", "NPU"};

    for (size_t i = 0; i < G_N_ELEMENTS(preferred); i++) {
        for (size_t j = 0; j < devices->count; j++) {
            if (g_str_has_prefix(devices->items[j], preferred[i]))
                return preferred[i];
        }
    }
    return "CPU";
}

/* A named device that is absent is refused by the worker, with a list of those that exist. */
static bool choose_device(const char *plugin, struct im_target *target,
                          struct im_settings *settings, struct im_error *err) {
    struct im_strings devices = {0};

    if (plugin) {
        g_autoptr(GString) name = g_string_ascii_up(g_string_new(plugin));

        g_string_replace(name, " ", "", 0);
        g_string_replace(name, "\t", "", 0);
        return im_settings_set(settings, "device", name->str, "-plugin", err);
    }
    g_autoptr(im_runtime_copy) runtime =
        im_runtimes_select("openvino", NULL, im_target_platform(target), err);

    if (!runtime ||
        !im_devices_list(target, runtime, &settings->env, &devices, settings->arena, err))
        return false;
    im_log(IM_LOG_NOTICE, "No -plugin was given: using %s.", default_device(&devices));
    return im_settings_set(settings, "device", default_device(&devices), "-plugin", err);
}

static bool read_files(const struct flags *flags, struct im_settings *settings, bool *per_stage,
                       struct im_error *err) {
    g_autofree char *config =
        flags->config ? im_file_read_text(flags->config, IM_CONFIG_LIMIT_BYTES, err) : NULL;

    if (flags->config &&
        !(config && im_vpu_apply_config(config, flags->config, settings, per_stage, err)))
        return false;
    g_autofree char *path = im_model_locate(flags->model, NULL, err);
    g_autoptr(im_graph) graph = path ? im_graph_open(path, err) : NULL;

    return graph && im_vpu_apply_inputs(graph, path, flags->inputs_dir, settings, err);
}

static void apply_report(const char *report, bool *per_stage) {
    if (strcmp(report, "per_layer") == 0 || strcmp(report, "per_stage") == 0)
        *per_stage = strcmp(report, "per_stage") == 0;
    else if (*report)
        im_log(IM_LOG_WARNING, "-report is neither per_layer nor per_stage; showing %s",
               *per_stage ? "per_stage" : "per_layer");
}

static bool write_profile(const struct flags *flags, GString *out, struct im_error *err) {
    g_autoptr(im_settings) settings = im_settings_new();
    g_autofree char *iterations = g_strdup_printf("%jd", (intmax_t)MAX(flags->iterations, 1));
    IM_AUTO_SESSION session = {0};
    bool per_stage = false;

    if (!im_session_open(&session, settings, err) ||
        !im_settings_set(settings, "runtime", "openvino", "vpu_profile", err) ||
        !im_settings_set(settings, "warmup", WARMUP, "vpu_profile", err) ||
        !im_settings_set(settings, "iterations", iterations, "-iterations", err) ||
        !choose_device(flags->plugin, session.target, settings, err) ||
        !read_files(flags, settings, &per_stage, err))
        return false;
    apply_report(flags->report, &per_stage);
    g_autoptr(im_case) subject = im_case_new(flags->model, settings, err);
    g_autoptr(im_result) result = subject ? im_case_start_result(subject) : NULL;
    g_autoptr(im_stages) stages =
        subject ? im_session_profile(&session, subject, result, err) : NULL;

    if (stages)
        im_vpu_write_table(stages, per_stage, flags->report, out);
    else if (settings->set.count && err->kind == IM_ERR_RUNTIME)
        im_error_append(err, "The properties came from %s.", flags->config);
    return stages != NULL;
}

static bool carry_out(int argc, char **argv, struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GString) out = g_string_new("vpu_profile (infermeter " IM_VERSION ")\n");
    struct flags flags = {.inputs_dir = ".", .report = "", .iterations = 16};

    if (!im_cli_print(out, err) || !parse_flags(argc, argv, &flags, arena, err))
        return false;
    g_string_truncate(out, 0);
    if (flags.help)
        write_usage(out);
    return (flags.help || write_profile(&flags, out, err)) && im_cli_print(out, err);
}

static int run(int argc, char **argv) {
    struct im_error err = {0};

    im_interrupt_catch();
    if (carry_out(argc, argv, &err))
        return IM_EXIT_OK;
    g_autoptr(GString) message = g_string_new(err.message);

    g_string_replace(message, "with --device", "with -plugin", 0);
    im_error_set(&err, err.kind, "%s", message->str);
    return im_cli_fail(&err) == IM_EXIT_INTERRUPTED ? IM_EXIT_INTERRUPTED : IM_EXIT_FAILED;
}

const struct im_command im_command_vpu_profile = {
    .name = "vpu_profile",
    .operands = "-model FILE",
    .summary = "profile with vpu_profile's own flags and table",
    .section = IM_SECTION_INSPECT,
    .position = 3,
    .run_raw = run,
};
