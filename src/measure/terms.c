#include "measure/terms.h"

#include <string.h>

#include "measure/devices.h"
#include "runtimes/runtimes.h"

struct survey {
    bool runtimes_differ, threads_open, precision_open;
};

static struct survey survey(struct im_case *const *subjects, size_t count,
                            const struct im_target *target) {
    struct survey found = {.threads_open = true, .precision_open = true};
    g_autofree char *first = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct im_case *subject = subjects[i];
        struct im_error ignored;
        g_autoptr(im_runtime_copy) runtime =
            subject ? im_worker_runtime(target, subject, &ignored) : NULL;

        if (!runtime)
            continue;
        first = first ? first : g_strdup(runtime->name);
        found.runtimes_differ |= strcmp(first, runtime->name) != 0;
        /* With several in flight, each runtime has its own way to fill the cores. */
        found.threads_open &= !im_case_sets(subject, "threads") &&
                              strcmp(im_case_api(subject, runtime->name), "sync") == 0;
        found.precision_open &= !im_case_sets(subject, "precision");
    }
    return found;
}

/* Those of --cpus, else the big ones: a little core would hold the others back. */
static guint count_cores(const struct im_target *target, const char *cpus) {
    struct im_error ignored;
    g_autofree char *list = im_target_cpus(target, cpus ? cpus : "big", &ignored);
    g_auto(GStrv) cores = g_strsplit(list ? list : "", ",", -1);

    return list ? g_strv_length(cores)
                : (guint)CLAMP(im_json_get_count(im_target_facts(target), "cores"), 1, 4096);
}

bool im_terms_equalize(struct im_case *const *subjects, size_t count,
                       const struct im_target *target, struct im_warnings *warnings,
                       struct im_arena *arena) {
    struct survey found = survey(subjects, count, target);
    g_autoptr(GString) given = g_string_new(NULL);
    struct im_error impossible;

    for (size_t i = 0; found.runtimes_differ && i < count; i++) {
        struct im_case *subject = subjects[i];

        if (!subject || !im_devices_is_cpu(subject->settings))
            continue;
        g_autofree char *threads =
            g_strdup_printf("%u", count_cores(target, subject->settings->cpus));

        g_string_truncate(given, 0);
        if (found.threads_open &&
            im_settings_set(subject->settings, "threads", threads, NULL, &impossible))
            g_string_append_printf(given, " --threads %s", threads);
        /* A GGUF file alone decides its types. */
        if (found.precision_open && strcmp(subject->graph->format, "gguf") != 0 &&
            im_settings_set(subject->settings, "precision", "f32", NULL, &impossible))
            g_string_append(given, " --precision f32");
        if (given->len)
            im_warnings_add(warnings, arena, "equal_terms",
                            "The runtimes have different defaults, so each got%s on the CPU. Give "
                            "other values, or --vary them.",
                            given->str);
    }
    return found.runtimes_differ;
}
