#include <string.h>

#include "cli/named_target.h"
#include "runtimes/runtimes.h"
#include "target/fitness.h"
#include "util/interrupt.h"
#include "util/text.h"

struct choices {
    const char *runtime;
};

static void check_runtime(const char *wanted, const char *platform, json_t *checks) {
    g_autoptr(GPtrArray) copies = im_runtimes_list();
    g_autoptr(GString) found = g_string_new(NULL);
    struct im_error err = {0};

    for (guint i = 0; !wanted && i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if (g_str_equal(copy->platform, platform))
            g_string_append_printf(found, "%s%s %s", found->len ? ", " : "", copy->name,
                                   copy->version ? copy->version : "of unknown version");
    }
    /* With none, choosing one gives the command that installs it. */
    g_autoptr(im_runtime_copy) copy =
        found->len ? NULL : im_runtimes_select(wanted, NULL, platform, &err);

    if (copy)
        g_string_append_printf(found, "%s %s", copy->name, copy->version ? copy->version : "");
    g_auto(GStrv) lines = g_strsplit(err.message, "\n", 2);

    if (found->len)
        im_fitness_add(checks, "runtime", IM_FIT_OK, NULL, "%s", found->str);
    else
        im_fitness_add(checks, "runtime", IM_FIT_PROBLEM, lines[1], "%s", lines[0]);
}

static json_t *examine(struct im_target *target, const char *runtime, struct im_error *err) {
    g_autoptr(json_t) checks = json_array();
    bool locked = false;

    if (!im_target_try_lock(target, &locked, err) || !im_fitness_check(target, checks, err))
        return NULL;
    if (!locked)
        im_fitness_add(checks, "lock", IM_FIT_WARNING, "Wait for it; a new one does so by itself.",
                       "another measurement is running");
    check_runtime(runtime, im_target_platform(target), checks);
    json_t *document = im_json_document();

    im_json_set(document, "target", json_deep_copy(im_target_facts(target)));
    im_json_set(document, "fit", json_boolean(!im_fitness_has_problem(checks)));
    im_json_set(document, "checks", g_steal_pointer(&checks));
    return document;
}

static void append_text(GString *out, const char *before, const json_t *object, const char *key) {
    const char *text = im_json_get_text(object, key);
    g_autofree char *shown = text ? im_text_printable(text) : NULL;

    if (shown)
        g_string_append_printf(out, "%s%s", before, shown);
}

static void write_target(const json_t *facts, GString *out) {
    static const char *const keys[] = {"model", "soc", "cpu", "os"};
    const json_t *clusters = json_object_get(facts, "clusters");

    append_text(out, "", facts, "name");
    append_text(out, "\n  ", facts, "arch");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        append_text(out, ", ", facts, keys[i]);
    g_string_append_printf(out, "\n  %s of memory",
                           im_format_bytes(im_json_get_number(facts, "memory_bytes")).text);
    for (size_t i = 0; i < json_array_size(clusters); i++) {
        int64_t mhz = im_json_get_count(json_array_get(clusters, i), "max_mhz");

        append_text(out, i ? ", " : "; cores ", json_array_get(clusters, i), "cpus");
        if (mhz > 0)
            g_string_append_printf(out, " at %jd MHz", (intmax_t)mhz);
    }
    g_string_append(out, "\n\n");
}

static enum im_ink ink_of(const char *status) {
    if (g_str_equal(status, "ok"))
        return IM_INK_GREEN;
    if (g_str_equal(status, "unknown"))
        return IM_INK_GREY;
    return g_str_equal(status, "warning") ? IM_INK_YELLOW : IM_INK_RED;
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const json_t *checks = json_object_get(subject, "checks");
    bool fit = json_is_true(json_object_get(subject, "fit")), warned = false;

    (void)err;
    write_target(json_object_get(subject, "target"), out);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *status = im_json_get_text(check, "status");

        g_string_append_printf(out, "%-10s", im_json_get_text(check, "name"));
        im_style_print(style, out, ink_of(status), "%-9s", status);
        append_text(out, "", check, "finding");
        append_text(out, "\n                   ", check, "remedy");
        g_string_append_c(out, '\n');
        warned |= ink_of(status) == IM_INK_YELLOW;
    }
    im_style_print(style, out, IM_INK_BOLD, "\n%s to measure%s.\n", fit ? "Fit" : "Not fit",
                   fit && warned ? ", but the warnings will add noise" : "");
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    (void)style, (void)err;
    im_json_print(subject, out);
    return true;
}

static int run(struct im_call *call) {
    const struct choices *own = call->own;
    struct im_error err = {0};

    im_interrupt_catch();
    g_autoptr(im_target) target =
        im_call_take_target(call, &err) ? im_target_connect(call->settings, &err) : NULL;
    g_autoptr(json_t) document = target ? examine(target, own->runtime, &err) : NULL;

    if (!document || !im_call_write(call, document, &err))
        return im_cli_fail(&err);
    return json_is_true(json_object_get(document, "fit")) ? IM_EXIT_OK : IM_EXIT_FAILED;
}

static const struct im_option options[] = {
    {
        .name = "runtime",
        .value = "NAME[@VERSION]",
        .help = "The runtime that must be there for the target. Default: any.",
        .offset = offsetof(struct choices, runtime),
    },
    {0},
};

static const struct im_format *const formats[] = {
    &(const struct im_format){"table", ".txt", false, write_text},
    &(const struct im_format){"json", ".json", false, write_json},
    NULL,
};

const struct im_command im_command_doctor = {
    .name = "doctor",
    .operands = "[TARGET]",
    .summary = "check that a target is fit to measure on",
    .details = "Checks the governor, heat, battery, load, free space and runtime, and says how to\n"
               "mend each. Exits with 1 for a problem, and with 0 for mere warnings. It also\n"
               "restores any setting that a killed run left changed.\n"
               "\n"
               "  infermeter doctor --on ssh:pi\n",
    .section = IM_SECTION_SETUP,
    .position = 2,
    .max_operands = 1,
    .groups = IM_OPTIONS_CONNECTION,
    .own_options = options,
    .own_defaults = &(const struct choices){0},
    .own_bytes = sizeof(struct choices),
    .formats = formats,
    .run = run,
};
