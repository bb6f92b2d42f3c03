/* The fields of a report: its own, one for each metric, and the settings and tags of its rows. */
#include <string.h>

#include "options/settings.h"
#include "report/digest/digest.h"
#include "util/text.h"

#define EFFECTIVE "effective_"
#define REQUESTED "requested_"

#define READER(name)                                                                               \
    static struct im_cell name(G_GNUC_UNUSED const struct im_report *report,                       \
                               const struct im_row *row,                                           \
                               G_GNUC_UNUSED const struct im_report_field *field)

READER(read_text) {
    return (struct im_cell){G_STRUCT_MEMBER(const char *, row, field->offset), NAN};
}

READER(read_number) {
    return (struct im_cell){NULL, G_STRUCT_MEMBER(double, row, field->offset)};
}

READER(read_count) {
    return (struct im_cell){NULL, (double)G_STRUCT_MEMBER(int64_t, row, field->offset)};
}

READER(read_disturbed) {
    return (struct im_cell){
        im_repeats_are_disturbed(&row->repeats, IM_METRIC(median_ms)) ? "true" : "false", NAN};
}

READER(read_pair) {
    return (struct im_cell){im_pairs_get(G_STRUCT_MEMBER_P(row, field->offset), field->key), NAN};
}

READER(read_effective) {
    const json_t *value =
        json_object_get(row->typical->result->effective, field->key + strlen(EFFECTIVE));

    return (struct im_cell){json_string_value(value), im_json_as_number(value)};
}

READER(read_standing) {
    const char *standing =
        im_standing_name(report->goals[IM_MAIN_GOAL], row->places[IM_MAIN_GOAL].standing);

    return (struct im_cell){row->superseded  ? "superseded"
                            : row->error     ? "failed"
                            : row->disturbed ? "disturbed"
                                             : standing,
                            NAN};
}

#define AT(reader, member) .read = read_##reader, .offset = offsetof(struct im_row, member)
#define NAME(member) .kind = IM_FIELD_NAME, AT(text, member)
#define OUTCOME(unit, ...) .type = IM_COLUMN_##unit, .kind = IM_FIELD_OUTCOME, __VA_ARGS__
#define USED OUTCOME(TEXT, .read = read_effective)
#define MAIN(member) AT(number, places[IM_MAIN_GOAL].member)

/* Each list ends with a NULL key. Whatever tells cases apart is shown in any case. */
static const struct im_report_field before_settings[] = {
    {"model", "Model", NAME(model), .shown = IM_FOR_TERMINAL},
    {"target", "Target", NAME(identity.target), .shown = IM_FOR_PAGE},
    {"runtime", "Runtime", NAME(identity.runtime), .shown = IM_FOR_PAGE},
    {"runtime_version", "Version", NAME(identity.version)},
    {0},
};

static const struct im_report_field before_figures[] = {
    {"effective_precision", "Ran in", USED},
    {"model_path", "File", NAME(identity.model_path)},
    {"model_sha256", "SHA-256", NAME(identity.model_sha256)},
    {"runtime_sha256", "Build", NAME(identity.runtime_sha256)},
    {"run", "Run", NAME(run)},
    {"source", "Source", NAME(source)},
    {0},
};

static const struct im_report_field beside_ranked_figure[] = {
    {"margin", "Margin", OUTCOME(SHARE, MAIN(margin)), .shown = IM_FOR_TERMINAL},
    {0},
};

static const struct im_report_field after_figures[] = {
    {"ratio_to_best", "vs best", IM_COLUMN_NUMBER, IM_FIELD_RANK, IM_FOR_TERMINAL,
     MAIN(times_best)},
    {"standing", "Standing", IM_COLUMN_TEXT, IM_FIELD_RANK, IM_FOR_TERMINAL, .read = read_standing},
    {"interval_low", "From", OUTCOME(NUMBER, MAIN(interval.low))},
    {"interval_high", "To", OUTCOME(NUMBER, MAIN(interval.high))},
    {"repeats", "Repeats", OUTCOME(COUNT, AT(count, repeats.count))},
    {"failed_repeats", "Failed repeats", OUTCOME(COUNT, AT(count, repeats.failed))},
    {"disturbed_repeats", "Disturbed repeats", OUTCOME(COUNT, AT(count, repeats.disturbed))},
    {"effective_device", "Device used", USED},
    {"effective_api", "API used", USED},
    {"effective_threads", "Threads used", USED},
    {"effective_streams", "Streams used", USED},
    {"effective_requests", "Requests used", USED},
    {"status", "Status", OUTCOME(TEXT, AT(text, status))},
    {"disturbed", "Disturbed", OUTCOME(TEXT, .read = read_disturbed)},
    {"origin", "Origin", NAME(origin)},
    {"started_unix_s", "Started", IM_COLUMN_NUMBER, IM_FIELD_NAME, AT(number, started_unix_s)},
    {"error", "Error", OUTCOME(TEXT, AT(text, error))},
    {0},
};

/* The usual axes, in the order in which people read them. Other settings follow by name. */
static const char *const leading_settings[] = {"device",   "precision", "threads", "streams",
                                               "requests", "batch",     "api",     "hint"};

static const char *const aliases[][2] = {
    {"model_name", "model"},
    {"device_serial", "target"},
    {"version", "runtime_version"},
    {"run_id", "run"},
};

static bool is_metric_key(const char *key) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        if (*metric->key == *key && strcmp(metric->key, key) == 0)
            return true;
    }
    return false;
}

const char *im_setting_key(const char *name, struct im_arena *arena) {
    return im_option_find(im_options, name) && !is_metric_key(name)
               ? name
               : im_arena_printf(arena, REQUESTED "%s", name);
}

struct im_report_field *im_report_field(const struct im_report *report, const char *key) {
    for (guint i = 0; i < report->fields->len; i++) {
        struct im_report_field *field = report->fields->pdata[i];

        if (*field->key == *key && strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}

static struct im_report_field *copy_field(struct im_report *report,
                                          const struct im_report_field *field) {
    return im_arena_copy(report->arena, field, sizeof *field);
}

static void add_fields(struct im_report *report, const struct im_report_field *fields) {
    for (; fields->key; fields++)
        g_ptr_array_add(report->fields, copy_field(report, fields));
}

static struct im_report_field *pair_field(struct im_report *report, const char *key,
                                          enum im_field_kind kind) {
    const struct im_option *option = im_option_find(im_options, key);
    char *title = g_strdelimit(im_arena_strdup(report->arena, key), "_", ' ');

    *title = g_ascii_toupper(*title);
    return copy_field(report,
                      &(struct im_report_field){key, title, .kind = kind, .read = read_pair,
                                                .offset = kind == IM_FIELD_TAG
                                                              ? offsetof(struct im_row, tags)
                                                              : offsetof(struct im_row, settings),
                                                .unset = option ? option->unset : NULL});
}

static int setting_order(const void *a, const void *b) {
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;

    for (size_t i = 0; i < G_N_ELEMENTS(leading_settings); i++) {
        if (g_str_equal(x, leading_settings[i]) || g_str_equal(y, leading_settings[i]))
            return g_str_equal(y, leading_settings[i]) - g_str_equal(x, leading_settings[i]);
    }
    return strcmp(x, y);
}

/* Inserts a field at `position` for each key that any row has, and that is still free. */
static void add_pair_fields(struct im_report *report, enum im_field_kind kind, guint position) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();

    for (size_t i = 0; i < report->all_rows->len; i++) {
        const struct im_row *row = report->all_rows->pdata[i];
        const struct im_pairs *pairs = kind == IM_FIELD_TAG ? &row->tags : &row->settings;

        for (size_t j = 0; j < pairs->count; j++) {
            char *key = (char *)pairs->items[j].name;

            if (g_hash_table_add(seen, key) && !im_report_field(report, key))
                g_ptr_array_add(keys, key);
        }
    }
    g_ptr_array_sort(keys, setting_order);
    for (guint i = 0; i < keys->len; i++)
        g_ptr_array_insert(report->fields, (gint)(position + i),
                           pair_field(report, keys->pdata[i], kind));
}

void im_report_list_fields(struct im_report *report) {
    report->fields = g_ptr_array_new();
    add_fields(report, before_settings);
    add_fields(report, before_figures);
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        bool ranked = metric == report->goals[IM_MAIN_GOAL];
        struct im_report_field figure = {metric->key,
                                         metric->title,
                                         metric->unit,
                                         IM_FIELD_OUTCOME,
                                         ranked ? IM_FOR_TERMINAL : metric->shown,
                                         .read = read_number,
                                         .offset =
                                             offsetof(struct im_row, figures) + metric->offset,
                                         .metric = metric};

        g_ptr_array_add(report->fields, copy_field(report, &figure));
        if (ranked)
            add_fields(report, beside_ranked_figure);
    }
    add_fields(report, after_figures);
    add_pair_fields(report, IM_FIELD_TAG, report->fields->len);
    add_pair_fields(report, IM_FIELD_SETTING, G_N_ELEMENTS(before_settings) - 1);
}

static struct im_report_field *find_field(struct im_report *report, const char *name,
                                          const char *key) {
    g_autofree char *tag = g_strconcat("tags_", name, NULL);
    const struct im_metric *metric = im_metric_find(key);
    const struct im_option *option = im_option_find(im_options, key);
    g_autofree char *option_key = option ? im_option_key(option) : NULL;
    const char *setting =
        option ? im_setting_key(im_arena_strdup(report->arena, option_key), report->arena) : NULL;
    const char *const meanings[] = {key, name, tag, metric ? metric->key : NULL, setting};
    struct im_report_field *field = NULL;

    for (size_t i = 0; !field && i < G_N_ELEMENTS(aliases); i++)
        field = g_str_equal(key, aliases[i][0]) ? im_report_field(report, aliases[i][1]) : NULL;
    for (size_t i = 0; !field && i < G_N_ELEMENTS(meanings); i++)
        field = meanings[i] ? im_report_field(report, meanings[i]) : NULL;
    /* A setting that no case was given has its default in all. */
    return field || !setting ? field : pair_field(report, setting, IM_FIELD_SETTING);
}

struct im_report_field *im_field_resolve(struct im_report *report, const char *name,
                                         struct im_error *err) {
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    struct im_report_field *field = find_field(report, name, key);

    if (field) {
        field->asked = true;
        return field;
    }
    g_autofree const char **known = g_new0(const char *, report->fields->len + 1);

    for (guint i = 0; i < report->fields->len; i++)
        known[i] = ((struct im_report_field *)report->fields->pdata[i])->key;
    const char *nearest = im_text_nearest(key, known);

    im_error_set(err, IM_ERR_USAGE, "there is no field '%s'", name);
    if (nearest)
        im_error_append(err, "Did you mean '%s'?", nearest);
    else
        im_error_append(err, "The fields are the columns that --format csv prints.");
    return NULL;
}
