#include <string.h>

#include "experiment/dialect/dialect.h"
#include "runtimes/kinds.h"

const struct im_dialect_axis im_dialect_axes[] = {
    {.key = "device", .option = "device", .fallback = "CPU"},
    {.key = "api", .option = "api", .fallback = "sync"},
    {.key = "niter", .option = "iterations", .fallback = "200", .is_integer = true},
    {.key = "nireq", .option = "requests", .fallback = "1", .is_integer = true},
    {.key = "nstreams", .option = "streams", .fallback = "1"},
    {.key = "threads", .option = "threads", .fallback = "4", .is_integer = true},
    {.key = "infer_precision", .option = "precision", .fallback = "FP16"},
    {0},
};

const struct im_dialect_axis *im_dialect_axis_of(const char *option) {
    for (const struct im_dialect_axis *axis = im_dialect_axes; axis->key; axis++) {
        if (strcmp(axis->option, option) == 0)
            return axis;
    }
    return NULL;
}

static void add_choice(struct im_choices *choices, const char *option, const char *text,
                       struct im_arena *arena) {
    struct im_error impossible;

    im_choice_parse(im_option_find(im_options, option), text, arena, IM_LIST_ADD(choices, arena),
                    &impossible);
}

void im_dialect_translate(struct im_experiment *experiment) {
    static const char *const warmup[][2] = {{"device", "CPU"},
                                            {"api", "sync"},
                                            {"iterations", "10"},
                                            {"warmup", "1"},
                                            {"timeout", "30"}};
    struct im_runtime_source *source = &experiment->openvino;
    bool has_openvino = im_yaml_get(experiment->root, "openvino");
    bool has_build = im_yaml_get(experiment->root, "build");

    experiment->of_ovmobilebench = (has_openvino || has_build) && !experiment->runtimes;
    if (has_build && !has_openvino) {
        source->mode = source->enabled ? "build" : "install";
        source->source_dir = source->install_dir = source->repo;
    }
    for (size_t i = 0; experiment->run.warmup && i < G_N_ELEMENTS(warmup); i++)
        add_choice(&experiment->run.warmup_options, warmup[i][0], warmup[i][1], experiment->arena);
    for (const struct im_dialect_axis *axis = im_dialect_axes;
         experiment->of_ovmobilebench && axis->key; axis++)
        add_choice(&experiment->run.defaults, axis->option, axis->fallback, experiment->arena);
}

/* A path is taken for another build of OpenVINO. */
static bool runs_on_openvino(const GPtrArray *choices) {
    const struct im_choice *runtime = im_choices_find(choices, "runtime");
    struct im_runtime_spec spec;
    struct im_error is_a_path;

    return !runtime || !im_runtime_spec_parse(runtime->standard, &spec, &is_a_path) ||
           strcmp(spec.kind->name, "openvino") == 0;
}

/* A default gives way to whatever else decides the same thing. */
static bool default_applies(const char *option, const GPtrArray *choices, bool openvino) {
    const struct im_choice *hint = im_choices_find(choices, "hint");

    if (im_choices_find(choices, option))
        return false;
    if (strcmp(option, "device") == 0)
        return true;
    if (strcmp(option, "iterations") == 0)
        return !im_choices_find(choices, "time") && !im_choices_find(choices, "method");
    if (strcmp(option, "precision") == 0)
        return openvino;
    if (hint && strcmp(hint->standard, "none") != 0)
        return false;
    return openvino || strcmp(option, "streams") != 0;
}

void im_dialect_add_defaults(const struct im_experiment *experiment, GPtrArray *choices) {
    const struct im_choices *defaults = &experiment->run.defaults;
    bool openvino = defaults->count && runs_on_openvino(choices);

    for (size_t i = 0; i < defaults->count; i++) {
        if (default_applies(defaults->items[i].option->name, choices, openvino))
            g_ptr_array_add(choices, &defaults->items[i]);
    }
}

bool im_dialect_withholds(const struct im_experiment *experiment, const GPtrArray *choices,
                          const struct im_choice *choice) {
    const char *name = choice->option->name;

    return experiment->of_ovmobilebench &&
           (strcmp(name, "threads") == 0 || strcmp(name, "streams") == 0) &&
           g_ascii_strcasecmp(im_choices_find(choices, "device")->standard, "CPU") != 0 &&
           runs_on_openvino(choices);
}

static bool is_default(const struct im_experiment *experiment, const struct im_choice *choice) {
    const struct im_dialect_axis *axis = im_dialect_axis_of(choice->option->name);

    return choice == &experiment->run.defaults.items[axis - im_dialect_axes];
}

void im_dialect_warn_of_withheld(const struct im_experiment *experiment, const GPtrArray *choices,
                                 struct im_result *result) {
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];

        if (im_dialect_withholds(experiment, choices, choice) && !is_default(experiment, choice))
            g_string_append_printf(names, " %s=%s", choice->option->name, choice->text);
    }
    if (names->len)
        im_result_warn(result, "setting_ignored",
                       "Not in force:%s. As in OVMobileBench, only OpenVINO's device CPU gets "
                       "threads and streams; "
                       "give another its INFERENCE_NUM_THREADS or NUM_STREAMS with 'set'.",
                       names->str);
}

/* As benchmark_app does, so that each request runs equally often. */
static bool fill_last_turn(struct im_settings *settings, struct im_error *err) {
    int64_t requests = g_strcmp0(settings->api, "async") == 0 ? MAX(settings->requests, 1) : 1;

    if (settings->iterations <= 0 || settings->iterations % requests == 0)
        return true;
    g_autofree char *whole =
        g_strdup_printf("%jd", (intmax_t)((settings->iterations / requests + 1) * requests));

    return im_settings_set(settings, "iterations", whole, "niter", err);
}

bool im_dialect_adjust(const struct im_experiment *experiment, struct im_settings *settings,
                       struct im_error *err) {
    bool warms_once = settings->iterations > 0 && settings->warmup < 0 && !settings->no_warmup &&
                      !settings->method;

    return !experiment->of_ovmobilebench ||
           (fill_last_turn(settings, err) &&
            (!warms_once || im_settings_set(settings, "warmup", "1", NULL, err)));
}
