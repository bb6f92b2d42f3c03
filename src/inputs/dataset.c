#include "inputs/dataset.h"

#include <string.h>

#include "inputs/elements.h"
#include "inputs/plan.h"
#include "util/file.h"
#include "util/interrupt.h"

enum { RELEASE_EVERY_BYTES = 1 << 20 };

static const struct im_source *source_at(const struct im_input *input, size_t index) {
    return &g_array_index(input->plan->sources, struct im_source, index);
}

static size_t sets_of(const struct im_input *input) {
    const struct im_input_plan *plan = input->plan;

    return (plan->sample_count + plan->samples_per_set - 1) / plan->samples_per_set;
}

static bool count_samples(struct im_dataset *dataset, struct im_inputs *inputs,
                          struct im_error *err) {
    dataset->set_count = dataset->sample_count = inputs->set_count;
    for (struct im_input *input = inputs->items; input < inputs->items + inputs->count; input++) {
        struct im_shape shape = input->tensor->shape;
        bool counted = im_input_count_samples(inputs, input, SIZE_MAX, err);

        input->tensor->shape = shape;
        if (!counted)
            return false;
        if (sets_of(input) > (dataset->leader ? sets_of(dataset->leader) : 0))
            dataset->leader = input;
    }
    if (!dataset->leader)
        return true;
    size_t sources = dataset->leader->plan->sources->len;

    dataset->set_count = sets_of(dataset->leader);
    dataset->sample_count = 0;
    dataset->first_samples = im_arena_array(dataset->arena, sources, sizeof(size_t));
    for (size_t i = 0; i < sources; i++) {
        const struct im_source *source = source_at(dataset->leader, i);

        dataset->first_samples[i] = dataset->sample_count;
        dataset->sample_count += source->sample_count * source->items;
    }
    return true;
}

static bool shapes_may_vary(const struct im_inputs *inputs) {
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        const struct im_input_plan *plan = input->plan;

        if (plan->listed_count ||
            (plan->pictures ? plan->sized_by_picture
                            : plan->sources->len && im_shape_elements(&plan->given) < 0))
            return true;
    }
    return false;
}

static void open_common_shapes(struct im_inputs *inputs, const struct im_input_set *set) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];

        for (int a = 0; a < input->common_shape.rank; a++) {
            if (set->shapes[i].dims[a] == input->common_shape.dims[a])
                continue;
            input->common_shape.dims[a] = IM_UNKNOWN;
            input->reshaped = true;
        }
    }
}

static bool plan_sets(struct im_dataset *dataset, struct im_inputs *inputs, struct im_error *err) {
    g_autoptr(GHashTable) planned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool ok = true;

    dataset->plans =
        im_arena_array(dataset->arena, dataset->set_count, sizeof(struct im_input_set *));
    for (size_t set = 0; ok && set < dataset->set_count; set++) {
        dataset->plans[set] = set < inputs->set_count
                                  ? &inputs->sets[set]
                                  : im_inputs_plan_further_set(inputs, set, planned, err);
        ok = dataset->plans[set] && im_interrupt_check(err);
        if (ok)
            open_common_shapes(inputs, dataset->plans[set]);
    }
    im_inputs_list_named(inputs);
    /* Other sizes can no longer be tried. */
    inputs->proven = true;
    return ok && (dataset->set_count <= inputs->set_count || im_inputs_rewind(inputs, err));
}

struct im_dataset *im_dataset_open(struct im_inputs *inputs, struct im_error *err) {
    struct im_arena *arena = im_arena_new();
    g_autoptr(im_dataset) dataset = im_arena_alloc(arena, sizeof(struct im_dataset));

    *dataset = (struct im_dataset){.inputs = inputs, .arena = arena};
    return count_samples(dataset, inputs, err) &&
                   (!shapes_may_vary(inputs) || plan_sets(dataset, inputs, err))
               ? g_steal_pointer(&dataset)
               : NULL;
}

void im_dataset_free(struct im_dataset *dataset) {
    if (dataset)
        im_arena_free(dataset->arena);
}

bool im_dataset_check_whole(const struct im_dataset *dataset, struct im_error *err) {
    const struct im_inputs *inputs = dataset->inputs;

    if (inputs->unread_sample)
        return im_fail(err, IM_ERR_FILE,
                       "%s is of a format that infermeter does not read\nConvert it, or take it "
                       "out of the data set. It reads " IM_INPUT_FILE_KINDS ".",
                       inputs->unread_sample);
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (sets_of(input) > 1 && sets_of(input) != dataset->set_count)
            return im_fail(err, IM_ERR_FILE,
                           "the input '%s' has %zu samples (%s), but '%s' has %zu (%s)\nGive each "
                           "input as many, or one that serves for all.",
                           input->tensor->name, input->plan->sample_count, input->plan->description,
                           dataset->leader->tensor->name, dataset->leader->plan->sample_count,
                           dataset->leader->plan->description);
    }
    return true;
}

/* Whether they differ only in a number, and `a` has the greater one. */
static bool numbered_later(const char *a, const char *b) {
    size_t same = 0;
    char *a_end, *b_end;

    while (a[same] && a[same] == b[same])
        same++;
    while (same > 0 && g_ascii_isdigit(a[same - 1]))
        same--;
    return g_ascii_isdigit(a[same]) && g_ascii_isdigit(b[same]) &&
           g_ascii_strtoull(a + same, &a_end, 10) > g_ascii_strtoull(b + same, &b_end, 10) &&
           strcmp(a_end, b_end) == 0;
}

bool im_dataset_check_order(const struct im_dataset *dataset, struct im_error *err) {
    for (size_t i = 1; dataset->leader && i < dataset->leader->plan->sources->len; i++) {
        const char *first = source_at(dataset->leader, i - 1)->name;
        const char *second = source_at(dataset->leader, i)->name;

        if (strcmp(first, second) < 0 && numbered_later(first, second))
            return im_fail(err, IM_ERR_FILE,
                           "the order of the samples is ambiguous: by name, %s comes before %s",
                           first, second);
    }
    return true;
}

static const struct im_input_set *plan_of(const struct im_dataset *dataset, size_t set) {
    return dataset->plans ? dataset->plans[set] : dataset->inputs->sets;
}

struct im_dataset_set im_dataset_set(const struct im_dataset *dataset, size_t index) {
    const struct im_input *leader = dataset->leader;
    struct im_dataset_set set = {index, plan_of(dataset, index)->shapes, 1, 1};

    if (!leader)
        return set;
    const struct im_shape *shape = &set.shapes[leader - dataset->inputs->items];
    size_t per_set = leader->plan->samples_per_set;
    int batch = im_input_axis(leader, IM_AXIS_BATCH);

    if (batch >= 0 && (leader->plan->pictures || im_input_has_batch(leader)))
        set.batch = (size_t)MAX(shape->dims[batch], 1);
    set.sample_count = leader->plan->pictures
                           ? MIN(per_set, dataset->sample_count - index * per_set)
                           : im_input_source(leader, index)->items;
    return set;
}

/* The pages of a mapped file count as ours once they were read. */
static void release_pages(struct im_dataset *dataset) {
    const struct im_inputs *inputs = dataset->inputs;

    dataset->unreleased_bytes = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].plan->latest.mapped)
            im_file_release(inputs->items[i].plan->latest.storage);
    }
}

GBytes *im_dataset_bytes(struct im_dataset *dataset, const struct im_dataset_set *set,
                         const struct im_input *input, enum im_dtype type, struct im_error *err) {
    const struct im_inputs *inputs = dataset->inputs;
    const struct im_shape *shape = &set->shapes[input - inputs->items];

    if (type == IM_DTYPE_UNKNOWN)
        type = input->tensor->type;
    if (!input->plan->sources->len)
        return im_input_generate(inputs, input, plan_of(dataset, set->index), type, err);
    GBytes *bytes = im_input_load(inputs, input, set->index, shape, type, err);

    dataset->unreleased_bytes += bytes ? g_bytes_get_size(bytes) : 0;
    if (dataset->unreleased_bytes >= RELEASE_EVERY_BYTES)
        release_pages(dataset);
    return bytes;
}

static size_t source_index(const struct im_dataset *dataset, size_t sample) {
    size_t low = 0, high = dataset->leader->plan->sources->len;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(dataset->first_samples[middle] <= sample ? &low : &high) = middle;
    }
    return low;
}

const char *im_dataset_sample_path(const struct im_dataset *dataset, size_t sample) {
    const struct im_source *source =
        dataset->leader ? source_at(dataset->leader, source_index(dataset, sample)) : NULL;

    if (!source || source->sample_count * source->items > 1)
        return NULL;
    return source->set ? source->set : source->path;
}

char *im_dataset_sample_name(const struct im_dataset *dataset, size_t sample) {
    if (!dataset->leader)
        return g_strdup("generated");
    size_t index = source_index(dataset, sample);
    const struct im_source *source = source_at(dataset->leader, index);
    const char *name = source->set ? source->set : source->name;

    return source->sample_count * source->items == 1
               ? g_strdup(name)
               : g_strdup_printf("%s[%zu]", name, sample - dataset->first_samples[index]);
}

const struct im_input *im_inputs_mask(const struct im_inputs *inputs) {
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (input->tensor->shape.rank == 2 && im_element_supported(input->tensor->type) &&
            im_name_has(input->tensor->name,
                        "attention_mask|attn_mask|input_mask|padding_mask|^mask$|^masks$"))
            return input;
    }
    return NULL;
}

bool *im_input_read_mask(const struct im_input *input, GBytes *bytes, enum im_dtype type,
                         size_t count) {
    bool *kept = g_new0(bool, count + 1);
    /* PyTorch's key_padding_mask marks the padding, and so does a mask that is added to scores. */
    bool marks_padding = im_name_has(input->tensor->name, "key_padding_mask"), any = false;

    for (size_t i = 0; i < count; i++) {
        double value = im_element_read(g_bytes_get_data(bytes, NULL), type, i);

        kept[i] = value != 0;
        marks_padding |= value < 0;
        any |= kept[i];
    }
    /* Libraries disagree on a padding_mask, and sentences are padded at the end. */
    marks_padding |= !any || (!kept[0] && im_name_has(input->tensor->name, "padding_mask"));
    for (size_t i = 0; marks_padding && i < count; i++)
        kept[i] = !kept[i];
    return kept;
}
