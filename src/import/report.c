/* The files that benchmark_app's -report_type saves. CSV is turned into the JSON form. */
#include <math.h>
#include <string.h>

#include "import/csv.h"
#include "import/run.h"

enum { TITLE_ROWS = 20 };

enum figure {
    READ,
    RESHAPE,
    COMPILE,
    FIRST,
    DURATION,
    ITERATIONS,
    MIDDLE,
    PERCENT,
    MEAN,
    MIN,
    MAX,
    THROUGHPUT,
    FIGURE_COUNT,
};

/* How each label ends, once im_csv_key() has been applied and "_ms" taken off. Some releases
 * begin "compile" with a Cyrillic letter. */
static const struct {
    const char *ending;
    enum figure figure;
} labels[] = {
    {"read_model_time", READ},
    {"read_network_time", READ},
    {"reshape_model_time", RESHAPE},
    {"reshape_network_time", RESHAPE},
    {"ompile_model_time", COMPILE},
    {"load_model_time", COMPILE},
    {"load_network_time", COMPILE},
    {"import_model_time", COMPILE},
    {"import_network_time", COMPILE},
    {"first_inference_time", FIRST},
    {"execution_time", DURATION},
    {"number_of_iterations", ITERATIONS},
    {"iterations_num", ITERATIONS},
    {"percentile_boundary", PERCENT},
    {"avg_latency", MEAN},
    {"average_latency", MEAN},
    {"latency_avg", MEAN},
    {"min_latency", MIN},
    {"latency_min", MIN},
    {"max_latency", MAX},
    {"latency_max", MAX},
    {"latency_median", MIDDLE},
    {"percentile", MIDDLE},
    {"latency", MIDDLE},
    {"throughput", THROUGHPUT},
};

static const char *const setup_labels[][2] = {
    {"target_device", "device"}, {"api", "api"},
    {"batch_size", "batch"},     {"number_of_parallel_infer_requests", "requests"},
    {"nireq", "requests"},
};

static bool read_number(const json_t *value, const struct im_decimals *decimals, double *number,
                        struct im_error *err) {
    *number = json_is_number(value) ? json_number_value(value) : NAN;
    if (json_is_string(value) && !im_decimals_read(decimals, json_string_value(value), number, err))
        return false;
    return !(*number < 0 || *number > 1e15) ||
           im_fail(err, IM_ERR_FILE, "%g is out of range", *number);
}

static bool read_figures(json_t *section, const struct im_decimals *decimals,
                         double figures[FIGURE_COUNT], struct im_error *err) {
    const char *label;
    json_t *value;

    json_object_foreach (section, label, value) {
        g_autofree char *key = im_csv_key(label);
        size_t i = 0;

        if (g_str_has_suffix(key, "_ms"))
            key[strlen(key) - strlen("_ms")] = '\0';
        while (i < G_N_ELEMENTS(labels) && !g_str_has_suffix(key, labels[i].ending))
            i++;
        if (i == G_N_ELEMENTS(labels))
            continue;
        if (!read_number(value, decimals, &figures[labels[i].figure], err))
            return im_context(err, "%.60s", label);
        if (g_str_has_prefix(key, "latency_") && g_str_has_suffix(key, "_percentile"))
            figures[PERCENT] = MIN(100, g_ascii_strtod(key + strlen("latency_"), NULL));
    }
    return true;
}

static void set_figures(struct im_logged_run *run, const double figures[FIGURE_COUNT]) {
    struct im_result *result = run->result;

    run->read_ms = figures[READ];
    run->reshape_ms = figures[RESHAPE];
    run->compile_ms = figures[COMPILE];
    run->duration_ms = figures[DURATION];
    result->figures.first_inference_ms = figures[FIRST];
    result->figures.iterations = figures[ITERATIONS];
    result->figures.mean_ms = figures[MEAN];
    result->figures.min_ms = figures[MIN];
    result->figures.max_ms = figures[MAX];
    result->figures.throughput_fps = figures[THROUGHPUT];
    im_logged_run_set_percentile(run, figures[PERCENT] >= 1 ? (int64_t)figures[PERCENT] : 50,
                                 figures[MIDDLE]);
}

static void read_setup(struct im_logged_run *run, json_t *document) {
    const char *label;
    json_t *value;

    json_object_foreach (json_object_get(document, "cmd_options"), label, value) {
        g_autofree char *text = im_json_plain(value);

        im_logged_run_set_flag(run, label, text ? text : "");
    }
    json_object_foreach (json_object_get(document, "configuration_setup"), label, value) {
        g_autofree char *key = im_csv_key(label);
        g_autofree char *text = im_json_plain(value);

        if (!text)
            continue;
        if (strcmp(key, "topology") == 0 && !run->result->model.name)
            run->result->model.name = im_arena_strdup(run->result->arena, text);
        if (g_str_has_suffix(key, "_streams") || g_str_has_suffix(key, "_streams_num"))
            im_logged_run_set_effective(run, "streams", text);
        for (size_t i = 0; i < G_N_ELEMENTS(setup_labels); i++) {
            if (strcmp(key, setup_labels[i][0]) == 0)
                im_logged_run_set_effective(run, setup_labels[i][1], text);
        }
    }
}

static bool read_table(struct im_logged_run *run, const json_t *table,
                       const struct im_decimals *decimals, struct im_error *err) {
    size_t index;
    json_t *node;

    json_array_foreach (json_object_get(table, "nodes"), index, node) {
        struct im_counter counter = {
            .name = im_json_get_text(node, "name"),
            .status = im_json_get_text(node, "status"),
            .op = im_json_get_text(node, "node_type"),
            .kernel = im_json_get_text(node, "exec_type"),
        };

        if (!counter.name || !counter.status)
            continue;
        if (!read_number(json_object_get(node, "real_time"), decimals, &counter.time_ms, err) ||
            !read_number(json_object_get(node, "cpu_time"), decimals, &counter.cpu_ms, err))
            return im_context(err, "layer %.80s", counter.name);
        if (!isnan(counter.time_ms))
            im_logged_run_add_counter(run, &counter);
    }
    im_logged_run_end_table(run);
    return true;
}

static bool read_report(json_t *document, const struct im_decimals *decimals, const char *name,
                        GPtrArray *results, struct im_error *err) {
    g_autoptr(im_logged_run) run = im_logged_run_new(name, 0);
    json_t *execution = json_object_get(document, "execution_results"), *table;
    double figures[FIGURE_COUNT];
    size_t index;

    for (size_t i = 0; i < FIGURE_COUNT; i++)
        figures[i] = NAN;
    if (!read_figures(execution, decimals, figures, err) ||
        !read_table(run, json_object_get(document, "avg_performance"), decimals, err))
        return im_context(err, "%s", name);
    json_array_foreach (json_object_get(document, "detailed_performance"), index, table) {
        if (!read_table(run, table, decimals, err))
            return im_context(err, "%s", name);
    }
    /* Python's JSON has one key for each, and the last group of shapes has overwritten it. */
    if (json_object_get(execution, "group"))
        figures[MEAN] = figures[MIN] = figures[MAX] = NAN;
    if (json_array_size(json_object_get(json_object_get(document, "avg_performance"), "nodes")) ==
        1)
        im_result_warn(run->result, "one_counter",
                       "the Python tool saves only the first layer in this kind of report; use "
                       "-report_type detailed_counters, or CSV");
    set_figures(run, figures);
    read_setup(run, document);
    if (execution || run->has_flags || im_logged_run_has_counters(run))
        g_ptr_array_add(results, im_logged_run_finish(run, im_json_get_text(execution, "error")));
    return true;
}

bool im_import_report_json(json_t *document, const char *name, GPtrArray *results,
                           struct im_error *err) {
    return read_report(document, &(struct im_decimals){.point = true}, name, results, err);
}

/* The columns of a table of counters, and their keys in the JSON form. */
static const char *const node_keys[][2] = {
    {"layername", "name"},     {"execstatus", "status"},     {"layertype", "node_type"},
    {"exectype", "exec_type"}, {"realtime_ms", "real_time"}, {"cputime_ms", "cpu_time"},
};

static const char *node_key(const char *label) {
    g_autofree char *key = im_csv_key(label);

    for (size_t i = 0; i < G_N_ELEMENTS(node_keys); i++) {
        if (strcmp(key, node_keys[i][0]) == 0)
            return node_keys[i][1];
    }
    return NULL;
}

/* NULL unless the row is a heading. */
static const char *section_of(char **row) {
    static const char *const sections[][2] = {
        {"command_line_parameters", "cmd_options"},
        {"configuration_setup", "configuration_setup"},
        {"execution_results", "execution_results"},
        {"group_latencies", "groups"},
    };
    g_autofree char *key = im_csv_key(row[0]);

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (strcmp(key, sections[i][0]) == 0)
            return sections[i][1];
    }
    return row[1] && node_key(row[0]) && node_key(row[1]) ? "detailed_performance" : NULL;
}

/* Headings have no separator, so the first row of two fields after a heading decides. */
static bool is_report(const char *text, char separator) {
    struct im_csv csv = {.next = text, .separator = separator};

    for (size_t i = 0; i < TITLE_ROWS; i++) {
        g_auto(GStrv) row = im_csv_next(&csv);

        if (!row)
            return false;
        if (section_of(row)) {
            g_auto(GStrv) next = im_csv_next(&csv);

            return next && next[1] && (row[1] || !strpbrk(next[0], IM_CSV_SEPARATORS));
        }
    }
    return false;
}

/* The row of the total has no status, and so read_table() leaves it out. */
static void add_node(json_t *nodes, char **header, char **row, struct im_decimals *decimals) {
    json_t *node = json_object();

    for (size_t i = 0; header[i] && row[i]; i++) {
        const char *key = node_key(header[i]);

        if (!key || !*row[i])
            continue;
        im_json_set_text(node, key, row[i]);
        if (g_str_has_suffix(key, "_time"))
            im_decimals_learn(decimals, row[i]);
    }
    json_array_append_new(nodes, node);
}

static json_t *start_section(json_t *document, const char *name) {
    if (strcmp(name, "detailed_performance") != 0) {
        json_object_set_new(document, name, json_object());
        return json_object_get(document, name);
    }
    json_t *nodes = json_array();

    if (!json_object_get(document, name))
        json_object_set_new(document, name, json_array());
    json_array_append_new(json_object_get(document, name), json_pack("{so}", "nodes", nodes));
    return nodes;
}

/* Python repeats the labels for each shape after the overall figures, and writes an error's
 * further lines as rows of their own. */
static void add_pair(json_t *section, char **row, struct im_decimals *decimals) {
    const char *error = im_json_get_text(section, "error");

    if (error && strlen(error) < IM_ERROR_BYTES) {
        g_autofree char *longer = g_strconcat(error, "\n", row[0], NULL);

        im_json_set_text(section, "error", longer);
    } else if (row[1] && !json_object_get(section, row[0]) && strcmp(row[0], "group") != 0) {
        im_json_set_text(section, row[0], row[1]);
        im_decimals_learn(decimals, row[1]);
    }
}

bool im_import_report_csv(const char *text, const char *name, GPtrArray *results,
                          struct im_error *err) {
    const char *separator = IM_CSV_SEPARATORS;

    while (*separator && !is_report(text, *separator))
        separator++;
    if (!*separator)
        return true;

    g_autoptr(json_t) document = json_object();
    struct im_csv csv = {.next = text, .separator = *separator};
    struct im_decimals decimals = {0};
    g_auto(GStrv) header = NULL;
    json_t *section = NULL;

    for (char **row; (row = im_csv_next(&csv)); g_strfreev(row)) {
        const char *heading = section_of(row);

        /* Reports that were joined into one file. */
        if (g_strcmp0(heading, "cmd_options") == 0 && json_object_get(document, heading)) {
            if (!read_report(document, &decimals, name, results, err)) {
                g_strfreev(row);
                return false;
            }
            json_object_clear(document);
        }
        if (heading) {
            section = start_section(document, heading);
            g_strfreev(header);
            header = g_strdupv(row);
        } else if (json_is_array(section)) {
            add_node(section, header, row, &decimals);
        } else if (section) {
            add_pair(section, row, &decimals);
        }
    }
    /* benchmark_app itself writes decimal points, and never groups digits. */
    decimals.point |= !decimals.comma && !strchr(text, ',');
    return read_report(document, &decimals, name, results, err);
}
