#include "compare/remarks.h"

#include "compare/verdict.h"
#include "compare/words.h"

struct remarks {
    const json_t *document;
    GPtrArray *list;
    GHashTable *by_text;
};

static void free_remark(void *remark) {
    g_free(((struct im_remark *)remark)->text);
    g_free(remark);
}

/* Takes `text`. The same words on several cases are said once. */
static void add(struct remarks *remarks, const char *title, enum im_ink ink, const char *label,
                char *text) {
    struct im_remark *remark = g_hash_table_lookup(remarks->by_text, text);

    if (remark) {
        remark->count += remark->last_label != label;
        remark->last_label = label;
        g_free(text);
        return;
    }
    remark = g_new(struct im_remark, 1);
    *remark = (struct im_remark){title, ink, text, label, label, 1};
    g_hash_table_insert(remarks->by_text, text, remark);
    g_ptr_array_add(remarks->list, remark);
}

static const char *label_of(const json_t *item) {
    return im_json_get_text(item, "label");
}

static void add_gate(struct remarks *remarks, const json_t *item) {
    struct im_figure limit =
        im_words_percent(im_json_get_number(remarks->document, "fail_if_slower"));

    if (im_comparison_says(item, "gate", "tripped"))
        add(remarks, "Regression", IM_INK_RED, label_of(item),
            g_strdup_printf("Slower by more than %s.", limit.text));
    else if (im_comparison_says(item, "gate", "undecided") && im_json_get_text(item, "verdict"))
        add(remarks, "Warning", IM_INK_YELLOW, label_of(item),
            g_strdup_printf(
                "The gate did not trip, but a slowdown of more than %s is not ruled out.",
                limit.text));
}

/* Of a single inconclusive candidate, the summary has said it. */
static void add_time_needed(struct remarks *remarks, const json_t *items) {
    double least_s = NAN, most_s = NAN;

    for (size_t i = 0; i < json_array_size(items); i++) {
        least_s = fmin(least_s, im_json_get_number(json_array_get(items, i), "time_needed_s"));
        most_s = fmax(most_s, im_json_get_number(json_array_get(items, i), "time_needed_s"));
    }
    if (isnan(most_s) ||
        (json_array_size(items) == 1 && im_comparison_count(items, "verdict", "inconclusive")))
        return;
    /* A candidate right at the tolerance could take days. */
    g_autofree char *rest =
        most_s > 10 * least_s ? g_strdup(" for the nearest answer, and far more for all")
        : most_s > least_s ? g_strdup_printf(" for the nearest answer, and %.0f s for all", most_s)
                           : g_strdup("");

    add(remarks, "Note", IM_INK_GREY, NULL,
        g_strdup_printf("What is still open needs a --budget of about %.0f s%s.", least_s, rest));
}

static void add_tail(struct remarks *remarks, const json_t *item) {
    const json_t *tail = json_object_get(item, "tail");
    g_autofree char *interval = im_words_interval(tail);

    if (im_comparison_tail_differs(item))
        add(remarks, "Tail", IM_INK_YELLOW, label_of(item),
            g_strdup_printf("The slowest tenth of the inferences is %s: %s (%s).",
                            im_json_get_text(tail, "verdict"),
                            im_words_change(im_json_get_number(tail, "ratio")).text, interval));
}

static void append_output_figures(GString *text, const json_t *outputs) {
    double difference = im_json_get_number(outputs, "max_abs_diff");
    double top1 = im_json_get_number(outputs, "top1_agreement");
    int64_t before = im_json_get_count(outputs, "baseline_nan");
    int64_t after = im_json_get_count(outputs, "candidate_nan");

    if (difference > 0)
        g_string_append_printf(text, "; largest difference %.3g, cosine %.6f", difference,
                               im_json_get_number(outputs, "cosine"));
    if (difference > 0 && !isnan(top1))
        g_string_append_printf(text, ", top-1 agreement %.4g%%", top1 * 100);
    if (before > 0 || after > 0)
        g_string_append_printf(text, "; %jd NaN or infinite, against %jd in the baseline",
                               (intmax_t)after, (intmax_t)before);
}

static void add_outputs(struct remarks *remarks, const json_t *item) {
    static const char *const phrases[][2] = {{"identical", "Identical"},
                                             {"close", "Close"},
                                             {"different", "Different"},
                                             {"partial", "Only some could be checked"},
                                             {"not_possible", "A check is not possible"}};
    const json_t *outputs = json_object_get(item, "outputs");
    const char *reason = im_json_get_text(outputs, "reason");
    bool tripped = im_comparison_says(outputs, "gate", "tripped");

    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++) {
        if (!im_comparison_says(outputs, "status", phrases[i][0]))
            continue;
        GString *text = g_string_new(phrases[i][1]);
        bool doubtful = reason || im_comparison_says(outputs, "status", "different");

        if (reason)
            g_string_append_printf(text, ": %s", reason);
        append_output_figures(text, outputs);
        g_string_append(text, tripped ? ". That trips the output gate." : ".");
        add(remarks, "Outputs",
            tripped    ? IM_INK_RED
            : doubtful ? IM_INK_YELLOW
                       : IM_INK_GREY,
            label_of(item), g_string_free(text, FALSE));
    }
}

static void add_warnings(struct remarks *remarks, const json_t *owner, const char *label) {
    const json_t *warnings = json_object_get(owner, "warnings");
    const json_t *notes = json_object_get(owner, "notes");
    bool general = owner == remarks->document;

    for (size_t i = 0; i < json_array_size(warnings); i++)
        add(remarks, general ? "Note" : "Warning", general ? IM_INK_GREY : IM_INK_YELLOW, label,
            g_strdup(im_json_get_text(json_array_get(warnings, i), "message")));
    for (size_t i = 0; i < json_array_size(notes); i++)
        add(remarks, "Note", IM_INK_GREY, label, im_json_plain(json_array_get(notes, i)));
}

static void add_error(struct remarks *remarks, const json_t *owner, const char *label) {
    if (im_json_get_text(owner, "error"))
        add(remarks, "Error", IM_INK_RED, label, g_strdup(im_json_get_text(owner, "error")));
}

static void add_unmatched(struct remarks *remarks, const char *key, const char *title) {
    const json_t *items = json_object_get(remarks->document, key);

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        struct im_remark remark = {
            title,
            IM_INK_YELLOW,
            g_strconcat(label_of(item), im_json_get_text(item, "error") ? " (failed)" : NULL, NULL),
            NULL,
            NULL,
            1};

        g_ptr_array_add(remarks->list, g_memdup2(&remark, sizeof remark));
    }
}

static int gravity(const struct im_remark *remark) {
    if (remark->ink == IM_INK_RED || remark->ink == IM_INK_YELLOW)
        return remark->ink == IM_INK_RED ? 3 : 2;
    return !g_str_equal(remark->title, "Note");
}

static int gravest_first(const void *a, const void *b) {
    return gravity(*(struct im_remark *const *)b) - gravity(*(struct im_remark *const *)a);
}

GPtrArray *im_comparison_remarks(const json_t *document) {
    g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
    struct remarks remarks = {document, g_ptr_array_new_with_free_func(free_remark), by_text};
    const json_t *items = im_comparison_items(document);
    const json_t *baseline = json_object_get(document, "baseline");
    const char *baseline_label = im_json_get_text(document, "baseline_label");

    add_error(&remarks, baseline, baseline_label);
    add_warnings(&remarks, baseline, baseline_label);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        add_error(&remarks, item, label_of(item));
        add_gate(&remarks, item);
        add_tail(&remarks, item);
        add_outputs(&remarks, item);
        add_warnings(&remarks, item, label_of(item));
        add_warnings(&remarks, json_object_get(item, "result"), label_of(item));
    }
    add_unmatched(&remarks, "missing", "Missing");
    add_unmatched(&remarks, "new", "New");
    add_time_needed(&remarks, items);
    add_warnings(&remarks, document, NULL);
    for (size_t i = 0; i < remarks.list->len; i++) {
        struct im_remark *remark = remarks.list->pdata[i];

        if (remark->count == json_array_size(items) + (baseline != NULL))
            remark->label = NULL;
    }
    g_ptr_array_sort(remarks.list, gravest_first);
    return remarks.list;
}
