#include "evaluate/stream.h"

#include "evaluate/prefetch.h"
#include "measure/case_inputs.h"
#include "measure/infer.h"
#include "protocol/clock.h"
#include "util/log.h"
#include "util/text.h"

/* A chunk is large enough that the link's delay does not count, and short enough for progress and
 * Ctrl-C. Its fields must fit a frame. */
#define CHUNK_NS (200 * IM_NS_PER_MS)
enum {
    CHUNK_BYTES = 1 << 20,
    CHUNK_FIELD_BYTES = 1 << 18,
    CHUNK_SETS = 256,
    RELOAD_FACTOR = 32, /* by which chunks are larger if each takes a load */
    MOST_LOADED_SIDES = 8,
};

struct stream;

/* A side while it runs. */
struct lane {
    struct stream *stream;
    const struct im_stream_side *side;
    struct im_dataset *dataset;
    struct im_prefetch *prefetch;
    struct lane *reader; /* whose data set and prefetch it is fed from: itself, or the first */
    struct im_worker *worker;
    GArray *ports; /* struct port */
    struct im_inferred inferred;
    size_t first_set;  /* of `inferred` */
    size_t set, item;  /* of its present sample */
    size_t chunk_sets; /* that suit its pace and its outputs */
    struct im_outputs part;
};

struct port {
    struct im_infer_port port;
    size_t column;
};

struct stream {
    struct im_target *target;
    const struct im_stream_options *options;
    struct lane *lanes;
    size_t count, factor;
    const struct im_outputs **outputs;
    const struct im_input *mask;
    int64_t start_ns, shown_ns;
};

struct im_case *im_stream_case_new(const char *model, const struct im_settings *settings,
                                   const struct im_case *reference, struct im_error *err) {
    g_autoptr(im_settings) own = im_settings_copy(settings);

    own->by_sample = true;
    g_autoptr(im_case) subject = im_case_new(model, own, err);

    if (subject && subject->generation) {
        im_error_set(err, IM_ERR_USAGE,
                     "%s is a language model\n'infermeter compare --tokens FILE.npy' holds its "
                     "logits against another's.",
                     model);
        return NULL;
    }
    if (subject && reference)
        im_case_share_inputs(subject, reference);
    return g_steal_pointer(&subject);
}

static bool is_in(const struct lane *lane) {
    return lane->side->subject && !lane->side->result->error;
}

/* Returns whether the stream goes on without that side. */
static bool take_out(struct lane *lane, const struct im_error *err) {
    const struct stream *stream = lane->stream;

    g_clear_pointer(&lane->worker, im_worker_stop);
    if (lane == stream->lanes || err->kind == IM_ERR_INTERRUPTED || im_target_lost(stream->target))
        return false;
    im_result_fail(lane->side->result, err);
    return true;
}

static bool open_data(struct lane *lane, struct im_error *err) {
    struct stream *stream = lane->stream;
    const struct im_case *subject = lane->side->subject;
    struct lane *first = stream->lanes;

    if (!im_worker_plan(stream->target, subject, err))
        return false;
    lane->reader = im_case_fed(subject) == subject->inputs ? lane : first;
    /* A side that is fed must still be loaded for every shape that will come. */
    if ((lane->reader == lane || first->dataset->plans) &&
        !(lane->dataset = im_dataset_open(subject->inputs, err)))
        return false;
    if (lane->reader != lane)
        return true;
    lane->prefetch = im_prefetch_new(lane->dataset, CHUNK_BYTES * stream->factor);
    return lane->dataset->sample_count == first->dataset->sample_count ||
           im_fail(err, IM_ERR_FILE,
                   "the files make %zu samples for it, but %zu for the first model",
                   lane->dataset->sample_count, first->dataset->sample_count);
}

static bool start_worker(struct lane *lane, struct im_error *err) {
    if (!lane->worker)
        lane->worker = im_worker_start(lane->stream->target, lane->side->subject, IM_WORKER_STREAM,
                                       lane->side->result, err);
    return lane->worker != NULL;
}

static void rest_worker(struct lane *lane) {
    if (lane->stream->factor > 1)
        g_clear_pointer(&lane->worker, im_worker_stop);
}

static bool find_ports(struct lane *lane, struct im_error *err) {
    if (!start_worker(lane, err))
        return false;
    for (size_t i = 0; i < im_infer_port_count(lane->worker); i++) {
        struct port port = {.port = im_infer_port(lane->worker, i)};

        if (port.port.type == IM_DTYPE_UNKNOWN)
            port.port.type = port.port.input->tensor->type;
        port.column = im_prefetch_column(lane->reader->prefetch, port.port.input, port.port.type);
        g_array_append_val(lane->ports, port);
    }
    rest_worker(lane);
    return true;
}

static bool for_each_side(struct stream *stream, bool (*step)(struct lane *, struct im_error *),
                          struct im_error *err) {
    for (struct lane *lane = stream->lanes; lane < stream->lanes + stream->count; lane++) {
        if (is_in(lane) && !step(lane, err) && !take_out(lane, err))
            return false;
    }
    *err = (struct im_error){0};
    return true;
}

static size_t next_chunk_sets(const struct lane *reader) {
    const struct stream *stream = reader->stream;
    size_t sets = CHUNK_SETS * stream->factor;

    for (size_t i = 0; i < stream->count; i++) {
        if (is_in(&stream->lanes[i]) && stream->lanes[i].reader == reader)
            sets = MIN(sets, stream->lanes[i].chunk_sets);
    }
    return sets;
}

static void note_pace(struct lane *lane, int64_t spent_ns) {
    const struct im_reply *reply = &lane->inferred.reply;
    double factor = (double)lane->stream->factor, sets = (double)lane->inferred.count;
    double field_bytes = (double)reply->fields.size + sets * 64 * lane->ports->len;
    double room = MIN(factor * (double)CHUNK_NS / (double)MAX(spent_ns, 1),
                      factor * CHUNK_BYTES / (double)MAX(reply->data.size, 1));

    lane->chunk_sets = (size_t)MAX(sets * MIN(room, CHUNK_FIELD_BYTES / field_bytes), 1);
}

/* `sample` is the first of the chunk. */
static bool name_failure(const struct lane *lane, const struct im_chunk *chunk, size_t sample,
                         struct im_error *err) {
    const struct im_dataset *dataset = lane->reader->dataset;
    const struct im_stream_side *side = lane->side;
    bool exact = lane->inferred.refused || chunk->set_count == 1;

    if (err->kind != IM_ERR_RUNTIME)
        return false;
    for (size_t i = 0; i < lane->inferred.count; i++)
        sample += im_dataset_set(dataset, chunk->first_set + i).sample_count;
    g_autofree char *name = im_dataset_sample_name(dataset, sample);

    if (sample == 0)
        im_inputs_advise(side->subject->inputs, err);
    return im_context(err, "running %s on %s, with the input %s%s", side->subject->model,
                      side->result->runtime.name, name, exact ? "" : " or one soon after it");
}

static bool run_chunk(struct lane *lane, const struct im_chunk *chunk, size_t sample,
                      struct im_error *err) {
    const struct lane *reader = lane->reader;
    size_t ports = lane->ports->len;
    g_autofree struct im_infer_value *values =
        g_new(struct im_infer_value, chunk->set_count * ports + 1);

    for (size_t i = 0; i < chunk->set_count * ports; i++) {
        const struct port *port = &g_array_index(lane->ports, struct port, i % ports);
        struct im_dataset_set set = im_dataset_set(reader->dataset, chunk->first_set + i / ports);

        values[i] =
            (struct im_infer_value){&set.shapes[port->port.input - reader->dataset->inputs->items],
                                    im_prefetch_bytes(reader->prefetch, set.index, port->column)};
    }
    if (!start_worker(lane, err))
        return false;
    int64_t start_ns = im_clock_ns();

    lane->first_set = chunk->first_set;
    if (!im_worker_infer(lane->worker, values, chunk->set_count, &lane->inferred, err))
        return name_failure(lane, chunk, sample, err);
    note_pace(lane, im_clock_ns() - start_ns);
    rest_worker(lane);
    return true;
}

/* An output without the batch as its first axis belongs to each sample whole. */
static const struct im_outputs *cut_item(struct lane *lane, const struct im_outputs *whole,
                                         size_t batch) {
    struct im_outputs *part = &lane->part;

    part->tensors.items = g_renew(struct im_output, part->tensors.items, whole->tensors.count + 1);
    part->tensors.count = whole->tensors.count;
    for (size_t i = 0; i < whole->tensors.count; i++) {
        struct im_output *output = &part->tensors.items[i];

        *output = whole->tensors.items[i];
        if (output->shape.rank < 1 || output->shape.dims[0] != (int64_t)batch ||
            im_output_count(output) <= 0 || im_dtype_bits(output->type) < 8)
            continue;
        output->shape.dims[0] = 1;
        output->size /= batch;
        output->bytes += lane->item * output->size;
    }
    return part;
}

/* Leaves `outputs` NULL if the side fails. Returns whether the stream goes on. */
static bool get_outputs(struct lane *lane, size_t sample, const struct im_outputs **outputs,
                        struct im_error *err) {
    struct lane *reader = lane->reader;

    if (lane->set == lane->first_set + lane->inferred.count) {
        const struct im_chunk *chunk =
            im_prefetch_chunk(reader->prefetch, lane->set, next_chunk_sets(reader), err);

        if (!chunk || !run_chunk(lane, chunk, sample, err))
            return take_out(lane, err);
    }
    size_t batch = im_dataset_set(reader->dataset, lane->set).batch;

    *outputs = &lane->inferred.sets[lane->set - lane->first_set];
    if (batch > 1)
        *outputs = cut_item(lane, *outputs, batch);
    return true;
}

/* Free the array with g_free(). */
static bool *read_mask(const struct stream *stream, struct im_mask *mask) {
    const struct lane *first = stream->lanes;

    for (size_t i = 0; stream->mask && i < first->ports->len; i++) {
        const struct port *port = &g_array_index(first->ports, struct port, i);

        if (port->port.input != stream->mask)
            continue;
        struct im_dataset_set set = im_dataset_set(first->dataset, first->set);
        const struct im_shape *shape = &set.shapes[stream->mask - first->dataset->inputs->items];

        if (shape->dims[0] != (int64_t)set.batch)
            return NULL;
        bool *kept = im_input_read_mask(
            stream->mask, im_prefetch_bytes(first->prefetch, first->set, port->column),
            port->port.type, (size_t)im_shape_elements(shape));

        mask->length = (size_t)shape->dims[1];
        mask->kept = kept + first->item * mask->length;
        return kept;
    }
    return NULL;
}

static void show_progress(struct stream *stream, size_t done) {
    size_t all = stream->lanes->dataset->sample_count;
    int64_t now_ns = im_clock_ns();

    if (!stream->options->doing || now_ns - stream->shown_ns < 100 * IM_NS_PER_MS)
        return;
    stream->shown_ns = now_ns;
    double left_s =
        (double)(now_ns - stream->start_ns) / 1e9 * (double)(all - done) / (double)MAX(done, 1);
    g_autofree char *left = !done         ? g_strdup("")
                            : left_s < 90 ? g_strdup_printf(", %.0f s left", left_s + 0.5)
                                          : g_strdup_printf(", %.0f min left", left_s / 60);

    im_log_progress((double)done / (double)all, "%s: %s of %s samples%s", stream->options->doing,
                    im_format_count((double)done).text, im_format_count((double)all).text, left);
}

static bool run_sample(struct stream *stream, size_t index, struct im_error *err) {
    g_autofree char *name = im_dataset_sample_name(stream->lanes->dataset, index);
    struct im_stream_sample sample = {.index = index, .name = name, .outputs = stream->outputs};

    show_progress(stream, index);
    for (size_t i = 0; i < stream->count; i++) {
        stream->outputs[i] = NULL;
        if (is_in(&stream->lanes[i]) &&
            !get_outputs(&stream->lanes[i], index, &stream->outputs[i], err))
            return false;
    }
    bool *kept = read_mask(stream, &sample.mask);

    for (struct lane *lane = stream->lanes; lane < stream->lanes + stream->count; lane++) {
        if (!is_in(lane) ||
            ++lane->item < im_dataset_set(lane->reader->dataset, lane->set).sample_count)
            continue;
        lane->item = 0;
        lane->set++;
    }
    bool taken = stream->options->take(&sample, stream->options->context, err);

    g_free(kept);
    return taken;
}

static bool run_all(struct stream *stream, struct im_error *err) {
    const struct im_stream_options *options = stream->options;
    const struct lane *first = stream->lanes;

    if (options->doing)
        im_log_progress(-1, "%s: opening the data and the models", options->doing);
    if (!for_each_side(stream, open_data, err) ||
        !options->begin(first->dataset, options->context, err) ||
        !for_each_side(stream, find_ports, err))
        return false;
    stream->mask = im_inputs_mask(first->dataset->inputs);
    stream->start_ns = im_clock_ns();
    for (size_t i = 0; i < first->dataset->sample_count; i++) {
        if (!run_sample(stream, i, err))
            return false;
    }
    return true;
}

static void clear_lane(struct lane *lane) {
    im_worker_stop(lane->worker);
    im_prefetch_free(lane->prefetch);
    im_dataset_free(lane->dataset);
    im_inferred_clear(&lane->inferred);
    g_array_unref(lane->ports);
    g_free(lane->part.tensors.items);
}

bool im_stream_run(struct im_target *target, const struct im_stream_side *sides, size_t count,
                   const struct im_stream_options *options, struct im_error *err) {
    g_autofree struct lane *lanes = g_new0(struct lane, count);
    g_autofree const struct im_outputs **outputs = g_new0(const struct im_outputs *, count);
    bool reload = count > MOST_LOADED_SIDES || (options->reload && count > 1);
    struct stream stream = {
        target, options, lanes, count, reload ? RELOAD_FACTOR : 1, .outputs = outputs};

    for (size_t i = 0; i < count; i++)
        lanes[i] = (struct lane){.stream = &stream,
                                 .side = &sides[i],
                                 .ports = g_array_new(FALSE, FALSE, sizeof(struct port)),
                                 .chunk_sets = 1};
    g_assert(count > 0 && is_in(lanes));
    bool whole = run_all(&stream, err);

    if (options->doing)
        im_log_progress(-1, "%s", "");
    for (size_t i = count; i-- > 0;)
        clear_lane(&lanes[i]);
    return whole;
}
