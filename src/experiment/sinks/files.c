#include "experiment/sinks/files.h"

#include <string.h>

#include "report/results.h"
#include "util/file.h"

static bool write_file(const struct im_experiment *experiment, const char *folder_name,
                       const char *stem, const char *extension, const char *text,
                       struct im_error *err) {
    g_autofree char *folder = im_experiment_path(experiment, folder_name);
    g_autofree char *path = g_strconcat(folder, "/", stem, extension, NULL);

    return im_folder_make(folder, err) && im_file_replace(path, text, strlen(text), err);
}

static bool write_formatted(const struct im_experiment *experiment, const char *folder,
                            const char *stem, const struct im_format *format,
                            struct im_result *result, struct im_error *err) {
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);

    g_ptr_array_add(results, result);
    return format->write(&(struct im_collection){.results = results},
                         &(struct im_style){.unicode = true}, text, err) &&
           write_file(experiment, folder, stem, format->extension, text->str, err);
}

/* The result's id is in each name, so a later attempt replaces nothing. */
static bool write_result(const struct im_experiment *experiment, struct im_result *result,
                         struct im_error *err) {
    const char *target = im_json_get_text(result->target, "name");
    g_autofree char *words =
        g_strdup_printf("%.40s-%.40s-%.8s", result->model.name ? result->model.name : "",
                        target ? target : "", result->id);
    g_autofree char *stem = im_experiment_file_name(words);
    g_autofree char *log = g_strconcat(result->command ? result->command : "", "\n",
                                       result->log ? result->log : "", result->error, "\n", NULL);

    return (!experiment->report.save_logs ||
            write_file(experiment, "logs", stem, ".log", log, err)) &&
           (!experiment->report.save_stdout || result->error ||
            write_formatted(experiment, "logs", stem, &im_format_results_text, result, err)) &&
           (!experiment->report.save_profiling || !result->profile ||
            write_formatted(experiment, "profiles", stem, &im_format_results_json, result, err));
}

bool im_artifacts_write(struct im_store *store, const struct im_experiment *experiment,
                        struct im_error *err) {
    if (!experiment->report.save_logs && !experiment->report.save_stdout &&
        !experiment->report.save_profiling)
        return true;
    g_autoptr(im_store_reader) reader = im_store_read(store, IM_STORE_LATEST, IM_WITH_SAMPLES, err);
    struct im_result *next;

    while (reader && im_store_next(reader, &next, err)) {
        g_autoptr(im_result) result = next;

        if (!result)
            return true;
        if (g_strcmp0(result->run.id, experiment->run_id) == 0 &&
            !write_result(experiment, result, err))
            return false;
    }
    return false;
}
