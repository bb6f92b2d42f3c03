#include "cli/command.h"
#include "table/table.h"
#include "target/target.h"
#include "util/interrupt.h"

enum { CHECKS_AT_ONCE = 16 };

struct choices {
    bool check;
};

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    static const struct im_column columns[] = {{"name", "Target", IM_COLUMN_TEXT},
                                               {"state", "State", IM_COLUMN_TEXT},
                                               {"details", "Details", IM_COLUMN_TEXT}};
    g_autoptr(im_table) table = im_table_new(columns, G_N_ELEMENTS(columns));
    const GPtrArray *entries = subject;
    bool unchecked = false;

    (void)err;
    for (guint i = 0; i < entries->len; i++) {
        const struct im_target_entry *entry = entries->pdata[i];

        im_table_text(table, entry->name);
        im_table_text(table, entry->state);
        im_table_text(table, entry->details);
        unchecked |= g_str_equal(entry->state, IM_TARGET_NOT_CHECKED);
    }
    im_table_write_text(table, style, out);
    if (unchecked)
        g_string_append(out, "\nName an ssh target to try a login, or add --check to try all.\n");
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(json_t) document = im_json_document();
    const GPtrArray *entries = subject;
    json_t *list = json_array();

    (void)style, (void)err;
    for (guint i = 0; i < entries->len; i++) {
        const struct im_target_entry *entry = entries->pdata[i];
        bool checked = !g_str_equal(entry->state, IM_TARGET_NOT_CHECKED);
        json_t *object = json_object();

        im_json_set_text(object, "name", entry->name);
        im_json_set_text(object, "kind", entry->kind);
        im_json_set_text(object, "state", entry->state);
        im_json_set(object, "ready", checked ? json_boolean(entry->ready) : NULL);
        im_json_set_text(object, "details", entry->details);
        json_array_append_new(list, object);
    }
    im_json_set(document, "targets", list);
    im_json_print(document, out);
    return true;
}

static struct im_target_entry *check_named(const char *name, const struct im_settings *settings) {
    struct im_settings named = *settings;

    named.on = name;
    return im_targets_check(&named);
}

static void check_slot(void *slot, void *settings) {
    struct im_target_entry **entry = slot;
    g_autoptr(im_target_entry) unchecked = *entry;

    *entry = check_named(unchecked->name, settings);
}

/* At once, since each host that is off takes the whole timeout. */
static void check_all(GPtrArray *entries, struct im_settings *settings) {
    GThreadPool *pool = g_thread_pool_new(check_slot, settings, CHECKS_AT_ONCE, TRUE, NULL);

    for (guint i = 0; i < entries->len; i++) {
        if (g_str_equal(((struct im_target_entry *)entries->pdata[i])->state,
                        IM_TARGET_NOT_CHECKED))
            g_thread_pool_push(pool, (void *)&entries->pdata[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
}

static int run(struct im_call *call) {
    const struct choices *own = call->own;
    struct im_error err = {0};
    bool all_ready = true;

    im_interrupt_catch();
    if (call->settings->on)
        im_strings_add(&call->operands, call->arena, call->settings->on);
    g_autoptr(GPtrArray) entries =
        call->operands.count ? g_ptr_array_new_with_free_func((GDestroyNotify)im_target_entry_free)
                             : im_targets_list(NULL, &err);

    if (!entries)
        return im_cli_fail(&err);
    for (size_t i = 0; i < call->operands.count; i++) {
        struct im_target_entry *entry = check_named(call->operands.items[i], call->settings);

        all_ready &= entry->ready;
        g_ptr_array_add(entries, entry);
    }
    if (own->check)
        check_all(entries, call->settings);
    if (!im_interrupt_check(&err) || !im_call_write(call, entries, &err))
        return im_cli_fail(&err);
    return all_ready ? IM_EXIT_OK : IM_EXIT_FAILED;
}

static const struct im_option options[] = {
    {
        .name = "check",
        .help = "Log in to every host of ~/.ssh/config, to learn its state.",
        .offset = offsetof(struct choices, check),
        .type = IM_OPTION_FLAG,
    },
    {0},
};

static const struct im_format *const formats[] = {
    &(const struct im_format){"table", ".txt", false, write_text},
    &(const struct im_format){"json", ".json", false, write_json},
    NULL,
};

const struct im_command im_command_targets = {
    .name = "targets",
    .operands = "[TARGET...]",
    .summary = "list this machine, phones and SSH hosts, with their states",
    .details = "Lists the phones that adb sees and the hosts of ~/.ssh/config. Given targets, it\n"
               "checks those alone, and exits with 1 unless all are ready.\n"
               "\n"
               "  infermeter targets\n"
               "  infermeter targets ssh:pi adb:R58M12ABCDE\n",
    .section = IM_SECTION_SETUP,
    .position = 1,
    .max_operands = SIZE_MAX,
    .groups = IM_OPTIONS_CONNECTION,
    .own_options = options,
    .own_defaults = &(const struct choices){0},
    .own_bytes = sizeof(struct choices),
    .formats = formats,
    .run = run,
};
