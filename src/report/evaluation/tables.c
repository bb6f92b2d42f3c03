#include "report/evaluation/parts.h"
#include "util/text.h"

enum { WORST_SHOWN = 5 };

enum look { SHARE, COSINE, DECIBELS, DIFFERENCE };

#define AT(member) offsetof(struct im_agreement_figures, member)
#define KIND(name) (1U << IM_OUTPUT_##name)

/* The figures of an agreement, and the kinds of output whose tables show them. */
static const struct figure {
    const char *key, *title, *input_title; /* the last is NULL for a mean */
    size_t offset;
    enum look look;
    unsigned kinds;
} figures[] = {
    {"top1_agreement", "Top-1 agreement", "Same top-1", AT(top1_agreement), SHARE,
     KIND(SCORES) | KIND(CLASSES)},
    {"top5_agreement", "top-5", "In top-5", AT(top5_agreement), SHARE, KIND(SCORES)},
    {"box_agreement", "Boxes matched", "Boxes matched", AT(box_agreement), SHARE, KIND(BOXES)},
    {"worst_box_agreement", "worst", NULL, AT(worst_box_agreement), SHARE, KIND(BOXES)},
    {"mean_sqnr_db", "Mean SNR", NULL, AT(mean_sqnr_db), DECIBELS, KIND(SIGNAL)},
    {"sqnr_db", "worst", "SNR", AT(sqnr_db), DECIBELS, KIND(SIGNAL)},
    {"mean_cosine", "Mean cosine", NULL, AT(mean_cosine), COSINE, ~KIND(CLASSES)},
    {"cosine", "worst", "Cosine", AT(cosine), COSINE, ~KIND(CLASSES)},
    {"mean_max_abs_diff", "Difference", NULL, AT(mean_max_abs_diff), DIFFERENCE, ~KIND(CLASSES)},
    {"max_abs_diff", "worst", "Difference", AT(max_abs_diff), DIFFERENCE, ~KIND(CLASSES)},
};

static const struct figure *const figures_end = figures + G_N_ELEMENTS(figures);

static double value_of(const struct im_agreement_figures *of, const struct figure *figure) {
    return G_STRUCT_MEMBER(const double, of, figure->offset);
}

static void add_text(struct im_table *table, enum look look, double value) {
    struct im_arena *arena = table->arena;

    im_table_text(table, isnan(value)       ? NULL
                         : look == SHARE    ? im_arena_printf(arena, "%.2f%%", value * 100)
                         : look == COSINE   ? im_arena_printf(arena, "%.6f", value)
                         : look == DECIBELS ? im_arena_printf(arena, "%.1f dB", value)
                                            : im_arena_printf(arena, "%.3g", value));
}

static void add_title(struct im_table *table, const char *title, enum im_column_type type) {
    im_table_add_column(table, &(struct im_column){NULL, title, type});
}

static unsigned kinds_of(const struct im_evaluation *evaluation) {
    unsigned kinds = 0;

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_agreement *outputs = evaluation->models.items[i].outputs;

        for (size_t j = 0; outputs && j < outputs->tensors.count; j++)
            kinds |= 1U << outputs->tensors.items[j].kind;
    }
    return kinds;
}

static void add_range(struct im_table *table, double low, double high, bool is_change) {
    im_table_text(table,
                  im_arena_printf(table->arena, is_change ? "%+.2f to %+.2f" : "%.2f%% to %.2f%%",
                                  low * 100, high * 100));
}

static void add_change(struct im_table *table, const struct im_accuracy_change *change) {
    static const char *const verdicts[] = {"may be chance", "real loss", "real gain"};

    if (!change) {
        for (int i = 0; i < 3; i++)
            im_table_text(table, "");
        return;
    }
    im_table_text(table, im_arena_printf(table->arena, "%+.2f", change->top1 * 100));
    add_range(table, change->low, change->high, true);
    im_table_text(table, change->top1 == 0
                             ? "equal"
                             : im_arena_printf(table->arena, "%s, p=%.2g",
                                               verdicts[change->verdict], change->p_value));
}

static struct im_table *accuracy_table(const struct im_evaluation *evaluation) {
    static const struct im_column columns[] = {
        {NULL, "Side", IM_COLUMN_TEXT},        {NULL, "Top-1", IM_COLUMN_NUMBER},
        {NULL, "Interval", IM_COLUMN_NUMBER},  {NULL, "Top-5", IM_COLUMN_NUMBER},
        {NULL, "Change", IM_COLUMN_NUMBER},    {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Paired test", IM_COLUMN_TEXT},
    };
    bool alone = evaluation->models.count == 1;
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns) - (alone ? 3 : 0));

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_accuracy *accuracy = evaluation->models.items[i].accuracy;

        if (!accuracy)
            continue;
        im_table_text(table, evaluation->models.items[i].label);
        add_text(table, SHARE, accuracy->top1);
        add_range(table, accuracy->top1_low, accuracy->top1_high, false);
        add_text(table, SHARE, accuracy->top5);
        if (!alone)
            add_change(table, accuracy->change);
    }
    return table;
}

static const char *status_of(const struct im_evaluated *model) {
    return model->outputs ? im_agreement_status_names[model->outputs->status] : "failed";
}

static struct im_table *agreement_table(const struct im_evaluation *evaluation, unsigned kinds) {
    struct im_table *table = im_table_new(NULL, 0);

    add_title(table, "Side", IM_COLUMN_TEXT);
    add_title(table, "Outputs", IM_COLUMN_TEXT);
    for (const struct figure *figure = figures; figure < figures_end; figure++) {
        if (figure->kinds & kinds)
            add_title(table, figure->title, IM_COLUMN_NUMBER);
    }
    for (size_t i = 1; i < evaluation->models.count; i++) {
        const struct im_evaluated *model = &evaluation->models.items[i];

        im_table_text(table, model->label);
        im_table_text(table,
                      g_strdelimit(im_arena_strdup(table->arena, status_of(model)), "_", ' '));
        for (const struct figure *figure = figures; figure < figures_end; figure++) {
            if (figure->kinds & kinds)
                add_text(table, figure->look,
                         model->outputs ? value_of(&model->outputs->figures, figure) : NAN);
        }
    }
    return table;
}

/* Of one row of scores, a share is a yes or a no. */
static void add_input_figure(struct im_table *table, const struct figure *figure, double value) {
    if (figure->kinds & KIND(SCORES) && figure->look == SHARE && (value == 0 || value == 1))
        im_table_text(table, value == 1 ? "yes" : "no");
    else
        add_text(table, figure->look, value);
}

static struct im_table *worst_table(const struct im_agreement *outputs, unsigned kinds) {
    struct im_table *table = im_table_new(NULL, 0);

    add_title(table, "Sample", IM_COLUMN_TEXT);
    for (const struct figure *figure = figures; figure < figures_end; figure++) {
        if (figure->input_title && figure->kinds & kinds)
            add_title(table, figure->input_title, IM_COLUMN_NUMBER);
    }
    for (size_t i = 0; i < MIN(outputs->worst_inputs.count, WORST_SHOWN); i++) {
        const struct im_input_agreement *input = &outputs->worst_inputs.items[i];

        im_table_text(table, input->input);
        for (const struct figure *figure = figures; figure < figures_end; figure++) {
            if (figure->input_title && figure->kinds & kinds)
                add_input_figure(table, figure, value_of(&input->figures, figure));
        }
    }
    return table;
}

static void add_classes(struct im_table *table, const struct im_evaluated *model, bool as_records) {
    for (size_t i = 0; i < model->predictions.count; i++) {
        const struct im_prediction *prediction = &model->predictions.items[i];

        for (size_t j = 0; j < prediction->classes.count; j++) {
            const struct im_class_score *class = &prediction->classes.items[j];

            im_table_text(table, model->label);
            im_table_text(table, j == 0 || as_records ? prediction->input : "");
            im_table_count(table, (int64_t)j + 1);
            im_table_text(table, im_arena_printf(table->arena, "%jd", (intmax_t) class->index));
            im_table_text(table, class->name);
            im_table_number(table, class->score);
            im_table_number(table, class->probability);
        }
    }
}

static struct im_table *new_class_table(bool named) {
    const struct im_column columns[] = {
        {"label", NULL, IM_COLUMN_TEXT},
        {"input", "Sample", IM_COLUMN_TEXT},
        {"rank", NULL, IM_COLUMN_COUNT},
        {"class", "Class", IM_COLUMN_NUMBER},
        {"name", named ? "Name" : NULL, IM_COLUMN_TEXT},
        {"score", "Score", IM_COLUMN_NUMBER},
        {"probability", "Probability", IM_COLUMN_SHARE},
    };

    return im_table_new(columns, G_N_ELEMENTS(columns));
}

static void free_part(void *pointer) {
    struct im_evaluation_part *part = pointer;

    g_free(part->heading);
    im_table_free(part->table);
    g_free(part);
}

static struct im_table *add_part(GPtrArray *parts, char *heading, struct im_table *table) {
    g_ptr_array_add(parts,
                    g_memdup2(&(struct im_evaluation_part){.heading = heading, .table = table},
                              sizeof(struct im_evaluation_part)));
    return table;
}

GPtrArray *im_evaluation_parts(const struct im_evaluation *evaluation) {
    GPtrArray *parts = g_ptr_array_new_with_free_func(free_part);
    const struct im_evaluated *models = evaluation->models.items;
    unsigned kinds = kinds_of(evaluation);

    if (evaluation->labels)
        add_part(parts, g_strdup("Accuracy"), accuracy_table(evaluation));
    if (evaluation->models.count > 1)
        add_part(parts, g_strdup_printf("Against %s", models->label),
                 agreement_table(evaluation, kinds));
    for (const struct im_evaluated *model = models; model < models + evaluation->models.count;
         model++) {
        const struct im_prediction *first = model->predictions.items;

        if (model->outputs && model->outputs->worst_inputs.count && evaluation->samples > 1)
            add_part(parts, g_strdup_printf("Worst samples of %s", model->label),
                     worst_table(model->outputs, kinds));
        if (model->layer_check) {
            add_part(parts, im_layer_errors_heading(model), im_layer_errors_table(&model->layers));
            ((struct im_evaluation_part *)parts->pdata[parts->len - 1])->layers_of = model;
        }
        if (model->predictions.count)
            add_classes(
                add_part(parts, g_strdup_printf("Best classes of %s", model->label),
                         new_class_table(first->classes.count && first->classes.items->name)),
                model, false);
    }
    return parts;
}

static void set_accuracy(json_t *record, const struct im_accuracy *accuracy) {
    static const struct im_accuracy none = {NULL, IM_UNKNOWN, IM_UNKNOWN, NAN, NAN,
                                            NAN,  NAN,        NAN,        NAN, NULL};
    const struct im_accuracy_change *change = accuracy ? accuracy->change : NULL;

    accuracy = accuracy ? accuracy : &none;
    im_json_set_count(record, "correct", accuracy->correct);
    im_json_set_number(record, "top1", accuracy->top1);
    im_json_set_number(record, "top1_low", accuracy->top1_low);
    im_json_set_number(record, "top1_high", accuracy->top1_high);
    im_json_set_number(record, "top5", accuracy->top5);
    im_json_set_number(record, "top5_low", accuracy->top5_low);
    im_json_set_number(record, "top5_high", accuracy->top5_high);
    im_json_set_number(record, "top1_loss", change ? 0 - change->top1 : NAN);
    im_json_set_number(record, "p_value", change ? change->p_value : NAN);
    im_json_set_text(record, "accuracy_verdict",
                     change ? im_accuracy_verdict_names[change->verdict] : NULL);
}

static json_t *record_of(const struct im_evaluation *evaluation, const struct im_evaluated *model) {
    const struct im_result *result = model->result;
    const struct im_agreement *outputs = model->outputs;
    g_autofree char *kinds = outputs ? im_agreement_kinds_text(outputs) : NULL;
    json_t *record = json_object();

    im_json_set_text(record, "status",
                     result->error         ? "failed"
                     : evaluation->partial ? "partial"
                                           : "ok");
    im_json_set_count(record, "samples", result->error ? IM_UNKNOWN : evaluation->samples);
    set_accuracy(record, model->accuracy);
    im_json_set_text(record, "outputs", outputs ? status_of(model) : NULL);
    for (const struct figure *figure = figures; figure < figures_end; figure++)
        im_json_set_number(record, figure->key,
                           outputs ? value_of(&outputs->figures, figure) : NAN);
    im_json_set_text(record, "worst_input", outputs ? outputs->worst_input : NULL);
    im_json_set_text(record, "gate", im_gate_names[model->gate]);
    im_json_set_text(record, "compared", kinds);
    im_json_set_text(record, "preprocessing", im_evaluated_preprocessing(model));
    im_json_set_text(record, "labels", evaluation->labels);
    im_json_set_text(record, "model_path", result->model.path);
    im_json_set_text(record, "runtime", result->runtime.name);
    im_json_set_text(record, "runtime_version", result->runtime.version);
    im_json_set_text(record, "precision", im_json_get_text(result->effective, "precision"));
    im_json_set_text(record, "target", im_json_get_text(result->target, "name"));
    im_json_set_text(record, "error", result->error);
    return record;
}

struct im_table *im_evaluation_records(const struct im_evaluation *evaluation) {
    struct im_table *table = im_table_new(&(struct im_column){.key = "label"}, 1);
    g_autoptr(json_t) records = json_array();

    for (size_t i = 0; i < evaluation->models.count; i++) {
        im_table_text(table, evaluation->models.items[i].label);
        json_array_append_new(records, record_of(evaluation, &evaluation->models.items[i]));
    }
    im_table_extend(table, records);
    return table;
}

struct im_table *im_evaluation_input_records(const struct im_evaluation *evaluation) {
    struct im_table *table = im_table_new(&(struct im_column){.key = "label"}, 1);
    g_autoptr(json_t) records = json_array();

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_agreement *outputs = evaluation->models.items[i].outputs;

        for (size_t j = 0; outputs && j < outputs->worst_inputs.count; j++) {
            json_t *record = json_object();

            im_table_text(table, evaluation->models.items[i].label);
            im_json_set_text(record, "input", outputs->worst_inputs.items[j].input);
            for (const struct figure *figure = figures; figure < figures_end; figure++) {
                if (figure->input_title)
                    im_json_set_number(record, figure->key,
                                       value_of(&outputs->worst_inputs.items[j].figures, figure));
            }
            json_array_append_new(records, record);
        }
    }
    im_table_extend(table, records);
    return table;
}

struct im_table *im_evaluation_class_records(const struct im_evaluation *evaluation) {
    struct im_table *table = new_class_table(true);

    for (size_t i = 0; i < evaluation->models.count; i++)
        add_classes(table, &evaluation->models.items[i], true);
    return table;
}
