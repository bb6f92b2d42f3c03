/* The views hold no data, and their figures follow from the table of metrics. */
#include "store/sql.h"

/* A shard of an earlier time counts only while the files and the runtime that it used are those
 * that any shard has seen last. */
static const char latest_attempts[] =
    "WITH ranked AS (\n"
    "  SELECT *, first_value(id) OVER experiment AS newest,\n"
    "    first_value(shard) OVER experiment AS newest_shard,\n"
    "    first_value(plan_sha256) OVER experiment AS newest_plan,\n"
    "    row_number() OVER (PARTITION BY run_id, plan_sha256, shard\n"
    "                       ORDER BY started_unix_s DESC, id) AS age\n"
    "  FROM attempts\n"
    "  WINDOW experiment AS (PARTITION BY run_id ORDER BY started_unix_s DESC, id)),\n"
    "last_seen AS (\n"
    "  SELECT run_id, s.key AS subject, s.value AS content, max(started_unix_s)\n"
    "  FROM attempts, json_each(document, '$.seen') s GROUP BY run_id, s.key),\n"
    "stale AS (\n"
    "  SELECT a.id FROM attempts a, json_each(a.document, '$.used') u, last_seen s\n"
    "  WHERE s.run_id = a.run_id AND s.subject = u.key AND s.content != u.value)\n"
    "SELECT id, run_id, shard, plan_sha256, started_unix_s, document FROM ranked\n"
    "WHERE id = newest OR (newest_shard IS NOT NULL AND shard IS NOT NULL\n"
    "                      AND plan_sha256 = newest_plan AND age = 1 AND id NOT IN stale)";

static const char latest_slots[] =
    "SELECT a.run_id, s.attempt, s.position, s.slot, s.label,\n"
    "  (SELECT r.number FROM results r WHERE r.attempt = s.attempt AND r.slot = s.slot\n"
    "   ORDER BY r.status = 'ok' DESC, r.number DESC LIMIT 1) AS result\n"
    "FROM latest_attempts a JOIN slots s ON s.attempt = a.id";

static const char latest[] =
    "SELECT s.position, m.* FROM latest_slots s JOIN measurements m ON m.number = s.result\n"
    "ORDER BY s.run_id, s.position";

static const char layer_times[] =
    "SELECT r.number, json_extract(l.value, '$.name') AS layer,\n"
    "  json_extract(l.value, '$.op') AS op, json_extract(l.value, '$.time_ms') AS time_ms,\n"
    "  json_extract(l.value, '$.share') AS share\n"
    "FROM results r, json_each(r.document, '$.layers') l";

static const struct {
    const char *name, *path;
} columns[] = {
    {"run_id", "run_id"},
    {"case_id", "case_id"},
    {"repeat", "repeat"},
    {"started_unix_s", "started_unix_s"},
    {"model", "model.name"},
    {"model_sha256", "model.sha256"},
    {"target", "target.name"},
    {"runtime", "runtime.name"},
    {"runtime_version", "runtime.version"},
    {"device", "settings.requested.device"},
    {"api", "settings.requested.api"},
    {"threads", "settings.requested.threads"},
    {"streams", "settings.requested.streams"},
    {"requests", "settings.requested.requests"},
    {"precision", "settings.requested.precision"},
    {"requested", "settings.requested"},
    {"effective", "settings.effective"},
    {"error", "error"},
    {"cut_short", "cut_short"},
    {"disturbed", "disturbed"},
    {"contended", "contended"},
};

static char *measurements(void) {
    GString *sql = g_string_new("SELECT number, id, attempt, status");

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_string_append_printf(sql, ",\n  json_extract(document, '$.%s') AS %s", columns[i].path,
                               columns[i].name);
    for (const struct im_metric *metric = im_metrics; metric->key; metric++)
        g_string_append_printf(sql, ",\n  json_extract(document, '$.%s%s%s') AS %s",
                               metric->section ? metric->section : "", metric->section ? "." : "",
                               metric->name ? metric->name : metric->key, metric->key);
    return g_string_free(g_string_append(sql, "\nFROM results"), FALSE);
}

/* As in result/repeats.c, repeats that other work disturbed count only if all were. */
static const char counted[] =
    "SELECT *, spoilt = min(spoilt) OVER repeats AS gives_median,\n"
    "      shared = min(shared) OVER repeats AS gives_times\n"
    "    FROM (SELECT *, unwanted AND disturbed IS 1 AS spoilt,\n"
    "        unwanted AND (disturbed IS 1 OR contended IS 1) AS shared\n"
    "      FROM (SELECT *, json_extract(requested, '$.keep_disturbed') IS NOT 1 AS unwanted\n"
    "        FROM latest WHERE status = 'ok'))";

/* SQLite has no median, so that is the mean of the one or two values in the middle. */
static char *cases(void) {
    static const char repeats[] = "WINDOW repeats AS (PARTITION BY run_id, case_id, model)";
    static const char *const functions[] = {[IM_JOIN_MEDIAN] = "avg",
                                            [IM_JOIN_MEAN] = "avg",
                                            [IM_JOIN_LEAST] = "min",
                                            [IM_JOIN_MOST] = "max",
                                            [IM_JOIN_SUM] = "sum"};
    g_autoptr(GString) joined = g_string_new(NULL);
    g_autoptr(GString) places = g_string_new(NULL);

    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        const char *key = metric->key;
        const char *gives = metric->typical ? "gives_median" : "gives_times";
        g_autofree char *value =
            metric->timed ? g_strdup_printf("iif(%s, %s, NULL)", gives, key) : g_strdup(key);

        g_string_append_printf(joined, ",\n  %s(%s)", functions[metric->join], value);
        if (metric->join == IM_JOIN_MEDIAN) {
            g_string_append_printf(joined, " FILTER (WHERE %s_place BETWEEN 0 AND 2)", key);
            g_string_append_printf(places,
                                   ",\n    2 * row_number() OVER (repeats ORDER BY %s NULLS LAST)"
                                   " - count(%s) OVER repeats AS %s_place",
                                   value, value, key);
        }
        g_string_append_printf(joined, " AS %s", key);
    }
    return g_strdup_printf(
        "SELECT min(position) AS position, run_id, case_id, model, target, runtime,\n"
        "  runtime_version, device, api, threads, streams, requests, precision, requested,\n"
        "  count(*) AS repeats%s\n"
        "FROM (SELECT *%s\n"
        "  FROM (%s\n"
        "    %s)\n"
        "  %s)\n"
        "GROUP BY run_id, case_id, model ORDER BY run_id, 1",
        joined->str, places->str, counted, repeats, repeats);
}

static bool put_view(struct im_store *store, const char *name, const char *query,
                     struct im_error *err) {
    g_autofree char *sql =
        g_strdup_printf("DROP VIEW IF EXISTS %s; CREATE VIEW %s AS\n%s", name, name, query);

    return im_sql_run(store, sql, err);
}

bool im_store_put_views(struct im_store *store, struct im_error *err) {
    g_autofree char *each = measurements(), *joined = cases();

    return put_view(store, "latest_attempts", latest_attempts, err) &&
           put_view(store, "latest_slots", latest_slots, err) &&
           put_view(store, "measurements", each, err) && put_view(store, "latest", latest, err) &&
           put_view(store, "cases", joined, err) &&
           put_view(store, "layer_times", layer_times, err);
}
