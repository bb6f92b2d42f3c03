#include "saved/load.h"

#include <stdio.h>
#include <string.h>

#include "import/benchmark_app.h"
#include "import/llama_bench.h"
#include "judge/tuning.h"
#include "saved/ovmobilebench.h"
#include "saved/records.h"
#include "saved/stored.h"
#include "store/store.h"
#include "util/file.h"
#include "util/text.h"

enum { LARGEST_FILE_BYTES = 1 << 30, STORE_SIGNATURE_BYTES = 16 };

static bool no_result(const char *name, struct im_error *err) {
    return im_fail(err, IM_ERR_FILE,
                   "%s: no result found; expected a store, JSON or CSV from infermeter or "
                   "OVMobileBench, a log or report of benchmark_app, or llama-bench's output",
                   name);
}

static bool hand_over(GPtrArray *results, const char *name, const struct im_results_sink *sink,
                      struct im_error *err) {
    for (size_t i = 0; i < results->len; i++) {
        if (!sink->result(g_steal_pointer(&results->pdata[i]), sink->context, err))
            return false;
    }
    return results->len > 0 || no_result(name, err);
}

static bool is_our_result(const json_t *document) {
    return json_is_string(json_object_get(document, "status")) &&
           json_is_object(json_object_get(document, "model"));
}

static bool read_our_result(const json_t *document, const char *name,
                            const struct im_results_sink *sink, struct im_error *err) {
    struct im_result *result = im_result_from_json(document, err);

    if (!result)
        return im_context(err, "%s", name);
    im_ovmobilebench_complete(result);
    return sink->result(result, sink->context, err);
}

static bool read_comparison(json_t *document, const char *name, const struct im_results_sink *sink,
                            struct im_error *err) {
    g_autoptr(im_comparison) comparison = im_comparison_from_json(document, err);

    if (!comparison)
        return im_context(err, "%s", name);
    if (!sink->comparison)
        return hand_over(comparison->results, name, sink, err);
    sink->comparison(g_steal_pointer(&comparison), sink->context);
    return true;
}

static bool read_tuned(const json_t *results, const char *name, const struct im_results_sink *sink,
                       struct im_error *err) {
    for (size_t i = 0; i < json_array_size(results); i++) {
        if (!read_our_result(json_array_get(results, i), name, sink, err))
            return false;
    }
    return true;
}

static bool read_report(const json_t *document, const char *name,
                        const struct im_results_sink *sink, struct im_error *err) {
    json_t *item;
    size_t index;

    json_array_foreach (json_object_get(document, "rows"), index, item) {
        if (!im_record_recognize(item))
            return no_result(name, err);
        struct im_result *result = im_record_read(item, name, 0, err);

        if (!result)
            return im_context(err, "%s: rows[%zu]", name, index);
        if (!sink->result(result, sink->context, err))
            return false;
    }
    json_array_foreach (json_object_get(document, "missing"), index, item) {
        if (sink->missing && json_is_string(item))
            sink->missing(json_string_value(item), sink->context);
    }
    return true;
}

static bool read_object(json_t *document, const char *name, const struct im_results_sink *sink,
                        struct im_error *err) {
    int64_t version = im_json_get_count(document, "format_version");

    if (version > IM_JSON_FORMAT_VERSION)
        return im_fail(err, IM_ERR_FILE,
                       "%s: format version %" G_GINT64_FORMAT
                       " is from a newer release; update infermeter to read it",
                       name, version);
    if (is_our_result(document))
        return read_our_result(document, name, sink, err);
    if (im_comparison_recognize(document))
        return read_comparison(document, name, sink, err);
    g_autoptr(json_t) tuned = im_tuning_saved_results(document);

    if (tuned)
        return read_tuned(tuned, name, sink, err);
    if (json_is_array(json_object_get(document, "rows")))
        return read_report(document, name, sink, err);
    if (im_record_recognize(document)) {
        struct im_result *result = im_record_read(document, name, 0, err);

        return result ? sink->result(result, sink->context, err) : im_context(err, "%s", name);
    }
    g_autoptr(GPtrArray) results = im_results_new();

    return im_import_report_json(document, name, results, err) &&
           hand_over(results, name, sink, err);
}

static bool read_json(const char *text, const char *name, const struct im_results_sink *sink,
                      struct im_error *err) {
    g_autoptr(json_t) document = im_json_parse(text, strlen(text), name, err);
    size_t index;
    json_t *item;

    if (!json_is_array(document))
        return document && read_object(document, name, sink, err);
    json_array_foreach (document, index, item) {
        if (!read_object(item, name, sink, err))
            return im_advise(err, "This is item %zu of the array.", index + 1);
        /* Samples take eight times the room as JSON values. */
        json_array_set_new(document, index, json_null());
    }
    return true;
}

/* A log begins with a bracket too, but not with "[{" or "[]". */
static bool looks_like_json(const char *text) {
    text += strspn(text, " \t\n");
    if (*text != '[' && *text != '{')
        return false;
    char second = text[1 + strspn(text + 1, " \t\n")];

    return *text == '[' ? second == '{' || second == ']' : second == '"' || second == '}';
}

bool im_results_parse(const void *bytes, size_t size, const char *name,
                      const struct im_results_sink *sink, struct im_error *err) {
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(GPtrArray) results = im_results_new();
    bool recognized;

    if (!im_import_llama_bench_json(text, name, results, err))
        return false;
    if (results->len > 0)
        return hand_over(results, name, sink, err);
    if (looks_like_json(text))
        return read_json(text, name, sink, err);
    if (!im_records_read_csv(text, name, sink, &recognized, err))
        return false;
    if (recognized)
        return true;
    if (!im_import_report_csv(text, name, results, err) ||
        (results->len == 0 && !im_import_llama_bench_table(text, name, results, err)))
        return false;
    if (results->len == 0)
        im_import_log(text, name, results);
    return hand_over(results, name, sink, err);
}

/* Only a regular file is looked into, as a pipe can be read but once. */
static bool is_store(const char *path) {
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rb") : NULL;
    char start[STORE_SIGNATURE_BYTES];

    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof start, file);

    fclose(file);
    return im_store_recognize(start, size);
}

static bool read_folder(const char *path, const struct im_results_sink *sink,
                        struct im_error *err) {
    g_autofree char *own = g_build_filename(path, "results.db", NULL);
    bool found = false;

    if (g_file_test(own, G_FILE_TEST_EXISTS))
        return im_stored_read(own, sink, err);
    g_auto(GStrv) names = im_folder_list(path, err);

    if (!names)
        return false;
    for (char **name = names; *name; name++) {
        g_autofree char *store = g_build_filename(path, *name, "results.db", NULL);

        if (!g_file_test(store, G_FILE_TEST_EXISTS))
            continue;
        if (!im_stored_read(store, sink, err))
            return false;
        found = true;
    }
    return found ||
           im_fail(err, IM_ERR_FILE, "%s: no results.db in this folder or its subfolders", path);
}

bool im_results_read(const char *path, const struct im_results_sink *sink, struct im_error *err) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return read_folder(path, sink, err);
    if (is_store(path))
        return im_stored_read(path, sink, err);
    g_autoptr(GBytes) bytes = im_file_read(path, LARGEST_FILE_BYTES, err);

    return bytes && im_results_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                     strcmp(path, "-") == 0 ? "stdin" : path, sink, err);
}

static bool keep_result(struct im_result *result, void *context, struct im_error *err) {
    const struct im_saved *saved = context;

    (void)err;
    g_ptr_array_add(saved->results, result);
    /* Each record of a file names the same cases. */
    if (result->run.left_out && *result->run.left_out && saved->missing->len == 0)
        g_ptr_array_add(saved->missing,
                        g_strconcat(result->run.left_out, ", left out by report.filters", NULL));
    return true;
}

static void keep_missing(const char *label, void *saved) {
    g_ptr_array_add(((struct im_saved *)saved)->missing, g_strdup(label));
}

bool im_saved_load(const char *path, const char *run_id, struct im_saved *saved,
                   struct im_error *err) {
    const struct im_results_sink sink = {
        .result = keep_result, .missing = keep_missing, .context = saved, .run_id = run_id};

    *saved = (struct im_saved){im_results_new(), g_ptr_array_new_with_free_func(g_free)};
    return im_results_read(path, &sink, err);
}

void im_saved_clear(struct im_saved *saved) {
    g_clear_pointer(&saved->results, g_ptr_array_unref);
    g_clear_pointer(&saved->missing, g_ptr_array_unref);
}
