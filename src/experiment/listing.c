#include "experiment/listing.h"

#include <inttypes.h>

#include "experiment/plan.h"
#include "table/table.h"

static bool is_ever_set(const struct im_plan *plan, const struct im_axis *axis) {
    for (guint i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        g_autoptr(GPtrArray) choices =
            im_plan_choices(plan, subject, im_plan_target(plan, subject->target));

        if (im_choices_find(choices, axis->option->name))
            return true;
    }
    return false;
}

/* People are spared the empty columns that programs count on. */
static struct im_table *case_table(const struct im_plan *plan, bool for_people) {
    static const struct im_column columns[] = {{"target", "Target", IM_COLUMN_TEXT},
                                               {"model", "Model", IM_COLUMN_TEXT}};
    const struct im_space *all = &plan->experiment->run.columns;
    g_autofree struct im_axis *axes = g_new(struct im_axis, all->count);
    size_t axis_count = 0;
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (const struct im_axis *axis = all->items; axis < all->items + all->count; axis++) {
        if (for_people && !is_ever_set(plan, axis))
            continue;
        char *title = g_strdelimit(im_arena_strdup(table->arena, axis->option->name), "-", ' ');

        *title = g_ascii_toupper(*title);
        axes[axis_count++] = *axis;
        im_table_add_column(table, &(struct im_column){axis->name, title, IM_COLUMN_TEXT});
    }
    for (guint i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        const struct im_plan_target *target = im_plan_target(plan, subject->target);
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, target);

        im_table_text(table, target->name);
        im_table_text(table, im_plan_model(plan, subject->model)->name);
        for (size_t axis = 0; axis < axis_count; axis++) {
            const struct im_choice *choice = im_choices_find(choices, axes[axis].option->name);

            im_table_text(table, choice ? choice->text : NULL);
        }
    }
    return table;
}

static struct im_table *shard_table(const struct im_plan *plan) {
    static const struct im_column columns[] = {
        {"id", NULL, IM_COLUMN_TEXT},    {"class", NULL, IM_COLUMN_TEXT},
        {"model", NULL, IM_COLUMN_TEXT}, {"cases", NULL, IM_COLUMN_COUNT},
        {"runs", NULL, IM_COLUMN_COUNT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GArray) shards = im_plan_shards(plan);

    for (guint i = 0; i < shards->len; i++) {
        const struct im_shard *shard = &g_array_index(shards, struct im_shard, i);

        im_table_text(table, shard->id);
        im_table_text(table, shard->class_name);
        im_table_text(table, shard->model);
        im_table_count(table, (int64_t)shard->case_count);
        im_table_count(table, (int64_t)shard->case_count * plan->experiment->run.repeats);
    }
    return table;
}

static struct im_table *table_of(const struct im_plan *plan, bool for_people) {
    return plan->mode == IM_PLAN_CLASSES ? shard_table(plan) : case_table(plan, for_people);
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_plan *plan = subject;
    g_autoptr(im_table) table = table_of(plan, true);
    int64_t repeats = plan->experiment->run.repeats, runs = repeats * plan->cases->len;

    (void)err;
    if (plan->mode == IM_PLAN_CLASSES) {
        for (size_t i = 0; i < im_table_rows(table); i++)
            g_string_append_printf(out, "%s\n", im_table_cell(table, i, 0)->text);
        return true;
    }
    im_table_write_text(table, style, out);
    g_string_append_printf(out, "\n%u case%s x %" PRId64 " repeat%s = %" PRId64 " run%s\n",
                           plan->cases->len, plan->cases->len == 1 ? "" : "s", repeats,
                           repeats == 1 ? "" : "s", runs, runs == 1 ? "" : "s");
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_plan *plan = subject;
    g_autoptr(im_table) table = table_of(plan, false);
    g_autoptr(json_t) document = im_json_document();
    json_t *rows = im_table_json(table);

    (void)style, (void)err;
    im_json_set_text(document, "run_id", plan->experiment->run_id);
    im_json_set_count(document, "repeats", plan->experiment->run.repeats);
    im_json_set(document, plan->mode == IM_PLAN_CLASSES ? "shards" : "cases", rows);
    im_json_print(document, out);
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = table_of(subject, false);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

const struct im_format im_format_plan_text = {"table", ".txt", .write = write_text};
const struct im_format im_format_plan_json = {"json", ".json", .write = write_json};
const struct im_format im_format_plan_csv = {"csv", ".csv", .write = write_csv};
