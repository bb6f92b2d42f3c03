#include "compare/verdict.h"

enum im_verdict im_verdict_of(struct im_interval change, double tolerance) {
    if (change.low >= -log1p(tolerance) && change.high <= log1p(tolerance))
        return IM_VERDICT_SAME;
    if (change.low > 0)
        return IM_VERDICT_SLOWER;
    return change.high < 0 ? IM_VERDICT_FASTER : IM_VERDICT_INCONCLUSIVE;
}

const char *im_verdict_name(enum im_verdict verdict) {
    static const char *const names[] = {"inconclusive", "same", "faster", "slower"};

    return names[verdict];
}

enum im_gate im_gate_of(struct im_interval change, double fail_if_slower) {
    if (isnan(fail_if_slower))
        return IM_GATE_NONE;
    if (change.low > log1p(fail_if_slower))
        return IM_GATE_TRIPPED;
    return change.high <= log1p(fail_if_slower) ? IM_GATE_PASSED : IM_GATE_UNDECIDED;
}

const char *im_gate_name(enum im_gate gate) {
    static const char *const names[] = {NULL, "passed", "undecided", "tripped"};

    return names[gate];
}

void im_change_record(json_t *item, struct im_interval change) {
    double low = exp(change.low), high = exp(change.high);

    im_json_set_number(item, "ratio", exp(change.estimate));
    im_json_set(item, "interval", isfinite(high) ? json_pack("[ff]", low, high) : NULL);
}

void im_verdict_record(json_t *item, struct im_interval change,
                       const struct im_criteria *criteria) {
    im_change_record(item, change);
    im_json_set_text(item, "verdict", im_verdict_name(im_verdict_of(change, criteria->tolerance)));
    im_json_set_text(item, "gate", im_gate_name(im_gate_of(change, criteria->fail_if_slower)));
}

json_t *im_comparison_new(const struct im_criteria *criteria) {
    json_t *document = im_json_document();

    im_json_set(document, "summary", NULL);
    im_json_set_number(document, "confidence", criteria->confidence);
    im_json_set_number(document, "tolerance", criteria->tolerance);
    im_json_set_number(document, "fail_if_slower", criteria->fail_if_slower);
    im_json_set(document, "gate_tripped", json_false());
    im_json_set(document, "warnings", json_array());
    return document;
}

void im_comparison_warn(json_t *object, const char *code, const char *format, ...) {
    json_t *warnings = json_object_get(object, "warnings");
    g_autoptr(json_t) warning = json_object();
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    im_json_set_text(warning, "code", code);
    im_json_set_text(warning, "message", message);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (json_equal(json_array_get(warnings, i), warning))
            return;
    }
    json_array_append(warnings, warning);
}

json_t *im_comparison_items(const json_t *document) {
    json_t *candidates = json_object_get(document, "candidates");

    return candidates ? candidates : json_object_get(document, "cases");
}

bool im_comparison_says(const json_t *object, const char *key, const char *text) {
    return g_strcmp0(im_json_get_text(object, key), text) == 0;
}

size_t im_comparison_count(const json_t *items, const char *key, const char *text) {
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(items); i++)
        count += im_comparison_says(json_array_get(items, i), key, text);
    return count;
}

bool im_comparison_tail_differs(const json_t *item) {
    const json_t *tail = json_object_get(item, "tail");

    return (im_comparison_says(tail, "verdict", "slower") ||
            im_comparison_says(tail, "verdict", "faster")) &&
           !im_comparison_says(item, "verdict", im_json_get_text(tail, "verdict"));
}

bool im_comparison_tripped(const json_t *document) {
    return json_is_true(json_object_get(document, "gate_tripped"));
}

bool im_comparison_failed(const json_t *document) {
    const json_t *items = im_comparison_items(document);

    for (size_t i = 0; i < json_array_size(items); i++) {
        if (im_json_get_text(json_array_get(items, i), "error"))
            return true;
    }
    return im_json_get_text(json_object_get(document, "baseline"), "error") != NULL;
}
