#include "runtimes/runtimes.h"

#include <string.h>

#include "cli/command.h"
#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "table/table.h"
#include "util/interrupt.h"
#include "util/log.h"

struct choices {
    const char *arch, *label;
};

static struct im_table *make_table(const GPtrArray *copies) {
    static const struct im_column columns[] = {
        {"name", "Runtime", IM_COLUMN_TEXT},  {"version", "Version", IM_COLUMN_TEXT},
        {"arch", NULL, IM_COLUMN_TEXT},       {"platform", "Platform", IM_COLUMN_TEXT},
        {"source", "Source", IM_COLUMN_TEXT}, {"library", "Library", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        im_table_text(table, copy->name);
        im_table_text(table, copy->version);
        im_table_text(table, im_platform_arch(copy->platform));
        im_table_text(table, copy->platform);
        im_table_text(table, copy->source);
        im_table_text(table, copy->library);
    }
    return table;
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(im_table) table = make_table(subject);

    (void)err;
    if (im_table_rows(table) > 0) {
        im_table_write_text(table, style, out);
        return true;
    }
    g_string_append(out, "No runtime was found. Install one with:\n");
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        g_string_append_printf(out, "  infermeter runtimes install %-14s for", kind->name);
        for (const char *const *format = kind->formats; *format; format++)
            g_string_append_printf(out, " %s%s", im_runtime_kind_of_format(*format)->format_title,
                                   format[1] ? "," : "\n");
    }
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = make_table(subject);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    g_autoptr(im_table) table = make_table(subject);

    (void)style, (void)err;
    im_table_write_markdown(table, out);
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(im_table) table = make_table(subject);
    g_autoptr(json_t) document = im_json_document();

    (void)style, (void)err;
    im_json_set(document, "runtimes", im_table_json(table));
    im_json_print(document, out);
    return true;
}

static const char *const actions[] = {"list", "install", "add", "remove", NULL};

static bool check_words(const struct im_call *call, const char *action, struct im_error *err) {
    const struct choices *own = call->own;
    bool lists = strcmp(action, "list") == 0, adds = strcmp(action, "add") == 0;
    g_autofree char *names = im_runtime_kind_names();

    if (!g_strv_contains(actions, action))
        return im_fail(err, IM_ERR_USAGE, "unknown action '%s'; use list, install, add or remove",
                       action);
    if (lists && (call->operands.count > 1 || own->arch))
        return im_fail(err, IM_ERR_USAGE, "the list has every runtime; it takes no name or --arch");
    if (adds && call->operands.count < 2)
        return im_fail(err, IM_ERR_USAGE,
                       "'runtimes add' needs a library, folder, wheel, archive or AAR");
    if (!lists && call->operands.count < 2)
        return im_fail(err, IM_ERR_USAGE,
                       "'runtimes %s' needs NAME or NAME@VERSION\nThe runtimes are %s.", action,
                       names);
    return adds || !own->label || im_fail(err, IM_ERR_USAGE, "--label goes with 'runtimes add'");
}

/* What is added together may make one runtime, so `add` takes all operands at once. */
static GPtrArray *change(const char *action, const char *const *operands, const struct choices *own,
                         struct im_error *err) {
    if (strcmp(action, "install") == 0)
        return im_runtimes_install(*operands, own->arch, err);
    if (strcmp(action, "add") == 0)
        return im_runtimes_add(operands, own->arch, own->label, err);
    return im_runtimes_remove(*operands, own->arch, err);
}

static int run(struct im_call *call) {
    const char *action = call->operands.count ? call->operands.items[0] : "list";
    bool removes = strcmp(action, "remove") == 0;
    size_t end = strcmp(action, "add") == 0 ? 2 : call->operands.count;
    struct im_error err = {0};

    if (!check_words(call, action, &err))
        return im_cli_fail(&err);
    g_autoptr(GPtrArray) copies =
        call->operands.count < 2
            ? im_runtimes_list()
            : g_ptr_array_new_with_free_func((GDestroyNotify)im_runtime_copy_free);

    im_interrupt_catch();
    for (size_t i = 1; i < end; i++) {
        GPtrArray *changed = change(action, call->operands.items + i, call->own, &err);

        if (!changed)
            return im_cli_fail(&err);
        for (guint k = 0; k < changed->len; k++) {
            const struct im_runtime_copy *copy = changed->pdata[k];

            im_log(IM_LOG_NOTICE, "%s@%s for %s is %s", copy->name, copy->version, copy->platform,
                   removes ? "removed" : "installed");
        }
        g_ptr_array_extend_and_steal(copies, changed);
    }
    if (call->operands.count > 1 && !call->format && call->outputs.count == 0)
        return IM_EXIT_OK;
    return im_call_write(call, copies, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

static const struct im_option options[] = {
    {
        .name = "arch",
        .value = "ARCH",
        .help = "For another machine: aarch64, x86_64, macos-aarch64, android-aarch64, ...",
        .offset = offsetof(struct choices, arch),
        .type = IM_OPTION_TEXT,
    },
    {
        .name = "label",
        .value = "TEXT",
        .help = "With add: the version to list it under, as in --runtime openvino@TEXT; for an "
                "add-on, the version to join.",
        .offset = offsetof(struct choices, label),
        .type = IM_OPTION_TEXT,
    },
    {0},
};

static const struct im_format *const formats[] = {
    &(const struct im_format){"table", ".txt", false, write_text},
    &(const struct im_format){"json", ".json", false, write_json},
    &(const struct im_format){"csv", ".csv", false, write_csv},
    &(const struct im_format){"markdown", ".md", false, write_markdown},
    NULL,
};

const struct im_command im_command_runtimes = {
    .name = "runtimes",
    .operands = "[install NAME[@VERSION]... | add PATH... | remove NAME[@VERSION]...]",
    .summary = "list and manage runtimes",
    .details =
        "'install' downloads the makers' wheel with pip, or for Android their AAR with curl "
        "(INFERMETER_MAVEN_URL names a mirror); for llamacpp, their release archive "
        "(INFERMETER_LLAMACPP_URL). 'add' copies a runtime from libraries, "
        "folders, wheels, archives or AARs; an add-on joins the runtime that it is for. Both "
        "keep it in INFERMETER_HOME. The list also has the runtimes of the active Python or "
        "conda environment, the makers' variables and the system.\n\n"
        "  infermeter runtimes install onnxruntime openvino@2024.6\n"
        "  infermeter runtimes install litert --arch android-aarch64\n"
        "  infermeter runtimes install onnxruntime-gpu llamacpp@b9222\n"
        "  infermeter runtimes add openvino/bin/intel64/Release --label patched",
    .section = IM_SECTION_SETUP,
    .max_operands = SIZE_MAX,
    .operand_words = actions,
    .own_options = options,
    .own_defaults = &(const struct choices){0},
    .own_bytes = sizeof(struct choices),
    .formats = formats,
    .run = run,
};
