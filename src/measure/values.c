#include "measure/values.h"

#include <math.h>

#include "inputs/elements.h"
#include "measure/load.h"
#include "protocol/clock.h"
#include "util/text.h"

#define TRIAL_NS (10 * IM_NS_PER_MS)
#define SLOWEST_TRIED_NS (250 * IM_NS_PER_MS)

enum { NAMED_INPUTS = 4, TRIAL_TURNS = 3, TRIAL_SAMPLES = 200 };

/* Other work on the target, or its clocks, seldom change the quickest inference so much. */
static const double telling_ratio = 2;

static void warn(struct im_result *result, const char *names, const char *evidence) {
    im_result_warn(result, "depends_on_values",
                   "The time depends on the values of %s, which are generated: %s. Give real ones "
                   "with --input or --fill.",
                   names, evidence);
}

static bool decides(const struct im_input *input) {
    return input->decides && im_input_is_arbitrary(input);
}

void im_values_warn(const struct im_case *subject, struct im_result *result) {
    const struct im_inputs *inputs = subject->inputs;
    g_autoptr(GString) names = g_string_new(NULL);
    const struct im_layer *layer = NULL;
    size_t count = 0;

    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (!decides(input))
            continue;
        layer = layer ? layer : input->decides;
        if (++count <= NAMED_INPUTS)
            g_string_append_printf(names, "%s'%s'", names->len ? ", " : "", input->tensor->name);
    }
    if (!layer)
        return;
    if (count > NAMED_INPUTS)
        g_string_append_printf(names, " and %zu more", count - NAMED_INPUTS);
    g_autofree char *evidence =
        g_strdup_printf("they decide the work of %s (%s)", layer->name, layer->op);

    warn(result, names->str, evidence);
}

static bool quickest_ms(struct im_worker *worker, size_t port, GBytes *bytes, double *ms,
                        struct im_error *err) {
    struct im_burst burst = {.iterations = 1, .time_ns = TRIAL_NS, .limit = TRIAL_SAMPLES};
    struct im_round round;

    if (!im_worker_send_input(worker, port, 0, bytes, err) ||
        !im_worker_run(worker, &burst, &round, err))
        return false;
    *ms = INFINITY;
    for (size_t i = 0; i < round.count; i++)
        *ms = fmin(*ms, (double)round.samples[i].duration_ns / IM_NS_PER_MS);
    im_round_clear(&round);
    return true;
}

/* Zeros, since another seed would give values of the same kind. They take turns with the generated
 * values, and the difference must show in every turn. */
static bool try_zeros(struct im_worker *worker, size_t index, struct im_result *result,
                      struct im_error *err) {
    struct im_worker_port port = g_array_index(worker->ports, struct im_worker_port, index);
    size_t size =
        im_element_bytes(port.type, (size_t)im_shape_elements(&port.input->tensor->shape));
    g_autoptr(GBytes) zeros = g_bytes_new_take(g_malloc0(size), size);
    double zeros_ms = INFINITY, generated_ms = INFINITY, ms;

    for (int turn = 0; turn < TRIAL_TURNS; turn++) {
        if (!quickest_ms(worker, index, zeros, &ms, err))
            return false;
        zeros_ms = fmin(zeros_ms, ms);
        if (!quickest_ms(worker, index, NULL, &ms, err))
            return false;
        generated_ms = fmin(generated_ms, ms);
        if (!(fmax(zeros_ms, generated_ms) > telling_ratio * fmin(zeros_ms, generated_ms)))
            return true;
    }
    g_autofree char *name = g_strdup_printf("'%s'", port.input->tensor->name);
    g_autofree char *evidence =
        g_strdup_printf("an inference takes %s on zeros, against %s", im_format_ms(zeros_ms).text,
                        im_format_ms(generated_ms).text);

    warn(result, name, evidence);
    return true;
}

bool im_values_try(struct im_worker *worker, struct im_error *err) {
    const struct im_case *subject = worker->subject;
    struct im_result *result = worker->result;
    size_t tried = 0;
    bool ok = true;

    if (subject->graph->macs_complete || im_case_set_count(subject) > 1 ||
        worker->pace_ns > SLOWEST_TRIED_NS)
        return true;
    g_autoptr(im_result) unused = im_case_start_result(subject);

    unused->runtime = result->runtime;
    worker->result = unused;
    for (size_t i = 0; ok && i < worker->ports->len && tried < NAMED_INPUTS; i++) {
        struct im_worker_port port = g_array_index(worker->ports, struct im_worker_port, i);

        if (im_input_is_arbitrary(port.input) && !decides(port.input) &&
            im_dtype_is_float(port.type)) {
            ok = try_zeros(worker, i, result, err);
            tried++;
        }
    }
    worker->result = result;
    return ok || err->kind == IM_ERR_RUNTIME;
}
