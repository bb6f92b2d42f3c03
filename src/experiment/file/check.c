/* Reads an experiment, and checks what no single row of the tables can. */
#include <string.h>

#include "experiment/dialect/dialect.h"
#include "experiment/file/keys.h"
#include "experiment/sinks/types.h"
#include "util/text.h"

enum { LONGEST_NAME_BYTES = 100 };

#define SSH_KEYS "host port username user key_filename key_path password"

static void check_folder_name(const struct im_reading *reading, const char *name,
                              struct im_place place, const char *what) {
    if (!name)
        return;
    bool plain = !strpbrk(name, "/\\") && name[strspn(name, ".")] != '\0' &&
                 strlen(name) <= LONGEST_NAME_BYTES;

    for (const char *at = name; plain && *at; at++)
        plain = !g_ascii_iscntrl(*at);
    if (!plain)
        im_problems_error(reading->problems, place,
                          "%s names a folder, so it cannot be '.' or '..', hold a slash or a "
                          "control character, or pass %d bytes",
                          what, LONGEST_NAME_BYTES);
}

static void check_project(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    const struct im_yaml *root = experiment->root;

    check_folder_name(reading, experiment->run_id,
                      im_yaml_place(im_yaml_get(root, "project"), "run_id"), "project.run_id");
    check_folder_name(reading, experiment->package.bundle_name,
                      im_yaml_place(im_yaml_get(root, "package"), "bundle_name"),
                      "package.bundle_name");
    if (!experiment->package.bundle_name && experiment->run_id)
        experiment->package.bundle_name =
            im_arena_printf(reading->arena, "ovbundle_%s", experiment->run_id);
}

static void read_cmake_options(const struct im_reading *reading, struct im_runtime_source *source) {
    const struct im_yaml *map = source->options_node;

    for (size_t i = 0; map && i < map->count; i++) {
        const struct im_yaml *node = map->items[i];
        const char *name = map->keys[i]->text;
        const char *value = node->kind == IM_YAML_NULL
                                ? ""
                                : im_yaml_text(node, "options", reading->arena, reading->problems);
        bool truth;

        if (value && node->plain && im_yaml_truth(value, &truth))
            value = truth ? "ON" : "OFF";
        if (!*name || strpbrk(name, "= \t\n"))
            im_problems_error(reading->problems, map->keys[i]->place,
                              "options: '%.80s' is not the name of a CMake variable", name);
        else if (value)
            im_strings_add(&source->options, reading->arena,
                           im_arena_printf(reading->arena, "%s=%s", name, value));
    }
}

static void check_link(const struct im_reading *reading, const struct im_yaml *section) {
    const struct im_runtime_source *source = &reading->experiment->openvino;
    const char *hash = source->archive_sha256;

    if (source->archive_url && strcmp(source->archive_url, "latest") != 0 &&
        !g_regex_match_simple("^(https?|ftp|file)://[^\\x00-\\x1f]+$", source->archive_url,
                              G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY, 0))
        im_problems_error(reading->problems, im_yaml_place(section, "archive_url"),
                          "openvino.archive_url: expected latest, or a URL that begins with "
                          "https://, http://, ftp:// or file://");
    if (hash && (strlen(hash) != 64 || strspn(hash, "0123456789abcdefABCDEF") != 64))
        im_problems_error(reading->problems, im_yaml_place(section, "archive_sha256"),
                          "openvino.archive_sha256: expected 64 hexadecimal digits");
}

static void check_runtime(const struct im_reading *reading) {
    struct im_runtime_source *source = &reading->experiment->openvino;
    const struct im_yaml *current = im_yaml_get(reading->experiment->root, "openvino");
    const struct im_yaml *section =
        current ? current : im_yaml_get(reading->experiment->root, "build");

    if (!section || section->kind != IM_YAML_MAP)
        return;
    if (!source->mode && im_yaml_get(current, "mode"))
        return;
    source->mode = source->mode ? source->mode : "build";
    if (!source->install_dir && g_strcmp0(g_getenv("INTEL_OPENVINO_DIR"), "") > 0)
        source->install_dir = im_arena_strdup(reading->arena, g_getenv("INTEL_OPENVINO_DIR"));
    bool builds = strcmp(source->mode, "build") == 0, links = strcmp(source->mode, "link") == 0;
    const char *key = builds ? "source_dir" : links ? "archive_url" : "install_dir";
    const char *value = builds  ? source->source_dir
                        : links ? source->archive_url
                                : source->install_dir;
    const struct im_yaml *given = im_yaml_get(section, current ? key : "openvino_repo");
    bool reported = given && reading->problems->errors > 0 && *given->text;

    if (!value && !reported && current)
        im_problems_error(reading->problems, section->place,
                          "openvino.%s is required when the mode is %s", key, source->mode);
    else if (!value && !reported)
        im_problems_error(reading->problems, section->place, "build.openvino_repo is required");
    if (source->commit[0] == '-')
        im_problems_error(reading->problems,
                          im_yaml_place(section, current ? "commit" : "openvino_commit"),
                          "'%.80s' is not a commit", source->commit);
    if (links)
        check_link(reading, section);
    read_cmake_options(reading, source);
}

/* `keys` are separated by spaces. One with no value says nothing, so it is not worth a warning. */
static void warn_ignored(const struct im_reading *reading, const struct im_yaml *map,
                         const char *section, const char *keys, const char *reason) {
    g_auto(GStrv) names = g_strsplit(keys, " ", -1);

    for (char **name = names; *name; name++) {
        if (im_yaml_length(im_yaml_get(map, *name)))
            im_problems_warn(reading->problems, im_yaml_place(map, *name),
                             "%s.%s is ignored, as %s", section, *name, reason);
    }
}

static void check_target(const struct im_reading *reading, struct im_device_entry *target) {
    const struct im_yaml *node = target->node;

    if (strcmp(target->kind, "linux_ssh") == 0 && !target->host && !im_yaml_get(node, "host"))
        im_problems_error(reading->problems, node->place, "device.host is required for linux_ssh");
    else if (strcmp(target->kind, "linux_ssh") == 0 && !target->host && !reading->problems->errors)
        im_problems_error(reading->problems, im_yaml_place(node, "host"), "device.host is empty");
    if (strcmp(target->kind, "android") == 0)
        warn_ignored(reading, node, "device", SSH_KEYS,
                     "the kind is android; for SSH, set 'kind: linux_ssh'");
    if (strcmp(target->kind, "local") == 0)
        warn_ignored(reading, node, "device", SSH_KEYS " serials push_dir", "the kind is local");
    if (strcmp(target->kind, "ios") == 0)
        im_problems_warn(reading->problems, node->place, "iOS is not supported: its cases fail");
    if (target->use_root)
        im_problems_warn(reading->problems, im_yaml_place(node, "use_root"),
                         "device.use_root has no effect; to fix the clocks as root, add "
                         "'options: {stabilize: true}'");
    if (target->name && target->serials.count != 1 && strcmp(target->kind, "android") == 0)
        im_problems_error(reading->problems, im_yaml_place(node, "name"),
                          "device.name needs exactly one serial; to name a group, use 'class'");
}

static json_t *read_tags(const struct im_reading *reading, const struct im_yaml *node,
                         const char *what) {
    json_t *tags =
        node ? im_yaml_json(node, what, reading->arena, reading->problems) : json_object();

    json_array_append_new(reading->experiment->owned, tags);
    return tags;
}

static void check_models(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    struct im_model_entry *models = experiment->models.items;
    const struct im_yaml *section = im_yaml_get(experiment->root, "models");

    for (size_t i = 0; i < experiment->models.count; i++)
        models[i].tags = read_tags(reading, models[i].tags_node, "models.tags");
    if (section && experiment->models.count == 0 &&
        !im_yaml_length(im_yaml_get(section, "directories")))
        im_problems_error(reading->problems, section->place,
                          "models: list at least one model, or give 'directories'");
}

static void check_sink(const struct im_reading *reading, struct im_sink_entry *sink) {
    const struct im_yaml *options = im_yaml_get(sink->node, "options");

    if (!sink->type && sink->path)
        sink->type = im_sink_type_of(sink->path);
    if (!sink->type && sink->path && !im_yaml_get(sink->node, "type"))
        im_problems_error(reading->problems, sink->node->place,
                          "report.sinks.type is required: json, csv, sqlite, html or xlsx");
    if (strcmp(sink->separator, "\\t") == 0)
        sink->separator = "\t";
    if (strlen(sink->separator) != 1 || strchr("\"\r\n.-", sink->separator[0]) ||
        g_ascii_isalnum(sink->separator[0]))
        im_problems_error(reading->problems, im_yaml_place(options, "sep"),
                          "report.sinks.options.sep: expected one character such as ; or \\t");
    if (g_strcmp0(sink->type, "json") != 0)
        warn_ignored(reading, options, "report.sinks.options", "indent", "the type is not json");
    if (g_strcmp0(sink->type, "csv") != 0)
        warn_ignored(reading, options, "report.sinks.options", "sep index", "the type is not csv");
    if (sink->template_path)
        im_problems_warn(reading->problems, im_yaml_place(options, "template"),
                         "report.sinks.options.template is ignored: the HTML report has one form");
}

static void check_aggregation(const struct im_reading *reading, const struct im_yaml *section) {
    const struct im_strings *metrics = &reading->experiment->report.metrics;
    const struct im_strings *percentiles = &reading->experiment->report.percentiles;
    double fraction;

    for (size_t i = 0; i < metrics->count; i++) {
        if (!im_dialect_can_aggregate(metrics->items[i]))
            im_problems_warn(reading->problems, im_yaml_place(section, "metrics"),
                             "report.aggregation.metrics: '%.80s' is unknown and ignored",
                             metrics->items[i]);
    }
    for (size_t i = 0; i < percentiles->count; i++) {
        if (!im_text_to_double(percentiles->items[i], &fraction) || fraction < 0 || fraction > 1)
            im_problems_error(reading->problems, im_yaml_place(section, "percentiles"),
                              "report.aggregation.percentiles: '%.80s' is not a fraction such as "
                              "0.95",
                              percentiles->items[i]);
    }
}

static void check_gate(const struct im_reading *reading, const struct im_yaml *section) {
    struct im_experiment *experiment = reading->experiment;
    struct im_criteria *criteria = &experiment->report.criteria;
    const char *needy = im_criteria_need_baseline(criteria);
    const struct im_yaml *comparison = im_yaml_get(section, "comparison");

    /* The threshold is a loss of throughput, and the gate's a gain in time. */
    if (experiment->report.baseline_path)
        criteria->fail_if_slower =
            1 / (1 - fabs(experiment->report.regression_threshold) / 100) - 1;
    else if (needy && !experiment->dataset.input)
        im_problems_error(
            reading->problems, im_yaml_place(section, "require"),
            "report.require: %.80s needs report.comparison.baseline_path, or a dataset", needy);
    else if (criteria->require.count)
        warn_ignored(reading, comparison, "report.comparison", "regression_threshold",
                     "there is no baseline_path");
    else
        warn_ignored(reading, section, "report", "comparison", "it has no baseline_path");
    for (size_t i = 0; !experiment->dataset.input && i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (metric->of_quality && !metric->against_baseline)
            im_problems_error(reading->problems, im_yaml_place(section, "require"),
                              "report.require: %.80s needs a dataset", criteria->require.items[i]);
    }
    if (!experiment->report.enabled)
        warn_ignored(reading, section, "report", "comparison require", "report.enabled is false");
}

static void check_report(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    const struct im_yaml *section = im_yaml_get(experiment->root, "report");
    struct im_sink_entry *sinks = experiment->report.sinks.items;

    if (section && section->kind == IM_YAML_MAP && !im_yaml_get(section, "sinks") &&
        experiment->report.enabled)
        im_problems_error(reading->problems, section->place, "report.sinks is required");
    for (size_t i = 0; i < experiment->report.sinks.count; i++)
        check_sink(reading, &sinks[i]);
    experiment->report.tags = read_tags(reading, experiment->report.tags_node, "report.tags");
    check_aggregation(reading, im_yaml_get(section, "aggregation"));
    if (!experiment->report.aggregate)
        warn_ignored(reading, section, "report", "aggregation", "report.aggregate is false");
    check_gate(reading, section);
    if (experiment->report.save_profiling && !experiment->run.profile)
        warn_ignored(reading, im_yaml_get(section, "artifacts"), "report.artifacts",
                     "save_profiling", "run.profile is not set");
}

static void check_hosts(const struct im_reading *reading) {
    const struct im_host_entry *hosts = reading->experiment->hosts.items;

    for (size_t i = 0; i < reading->experiment->hosts.count; i++) {
        if (hosts[i].host && !g_regex_match_simple("^(\\w[\\w.-]*@)?\\w[\\w.-]*$", hosts[i].host,
                                                   G_REGEX_DOLLAR_ENDONLY, 0))
            im_problems_error(reading->problems, im_yaml_place(hosts[i].node, "host"),
                              "hosts.host: expected [USER@]HOST; a port has its own key");
    }
}

/* Directories and attached phones can only add to this; the plan counts again. */
static void check_size(const struct im_reading *reading) {
    const struct im_experiment *experiment = reading->experiment;
    double runs = (double)experiment->run.repeats * (double)MAX(experiment->models.count, 1) *
                  (double)MAX(experiment->targets.count, 1) * im_space_size(&experiment->run.space);

    if (runs > IM_RUN_LIMIT)
        im_problems_error(reading->problems,
                          im_yaml_place(im_yaml_get(experiment->root, "run"), "matrix"),
                          "the matrix gives %.15g runs, and the limit is %d", runs, IM_RUN_LIMIT);
}

struct im_experiment *im_experiment_parse(const void *bytes, size_t size,
                                          struct im_problems *problems) {
    struct im_arena *arena = im_arena_new();
    g_autoptr(im_experiment) experiment =
        im_arena_copy(arena, &im_experiment_defaults, sizeof im_experiment_defaults);
    const struct im_reading reading = {experiment, arena, problems};

    experiment->arena = arena;
    experiment->owned = json_array();
    experiment->root = im_yaml_parse(bytes, size, arena, problems);
    if (!experiment->root)
        return NULL;
    if (experiment->root->kind == IM_YAML_NULL) {
        im_problems_error(problems, (struct im_place){1, 1},
                          "the file is empty; 'infermeter init' writes one to start from");
        return NULL;
    }
    im_variables_find_secrets(experiment);
    im_keys_read(&reading, im_experiment_keys, experiment->root, "", experiment);
    im_dialect_translate(experiment);
    check_project(&reading);
    check_runtime(&reading);
    for (size_t i = 0; i < experiment->targets.count; i++)
        check_target(&reading, (struct im_device_entry *)experiment->targets.items + i);
    if (experiment->targets.count == 0 && experiment->targets.items)
        im_problems_error(problems, im_yaml_place(experiment->root, "device"),
                          "device: the list is empty");
    check_models(&reading);
    im_choices_read(&reading);
    im_matrix_read(&reading);
    check_size(&reading);
    check_report(&reading);
    check_hosts(&reading);
    return problems->errors ? NULL : g_steal_pointer(&experiment);
}
