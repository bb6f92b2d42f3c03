/* --input, --mean-values and --scale-values: which files feed which input, and in how many sets. */
#include <string.h>

#include "inputs/elements.h"
#include "inputs/image.h"
#include "inputs/plan.h"
#include "util/file.h"
#include "util/text.h"

/* Every set stays in the worker's memory, where it would swell the memory figures. */
enum { MAX_SETS = 64, MAX_SET_BYTES = 64 << 20 };

#define NO_EFFECT "%s has no effect: it applies to images given with --input"
#define PICTURE_ENDINGS ".bmp$|.png$|.jpg$|.jpeg$"
#define DATA_ENDINGS ".npy$|.bin$|.raw$"

static bool is_picture(const char *path) {
    struct im_error ignored = {0};

    if (im_name_has(path, PICTURE_ENDINGS "|" DATA_ENDINGS))
        return im_name_has(path, PICTURE_ENDINGS);
    g_autoptr(GBytes) file = im_file_map(path, &ignored);

    return file && im_image_recognise(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

struct found_file {
    const char *path;
    bool in_folder; /* so it may be passed over */
};

static bool add_path(struct im_inputs *inputs, const char *path, GArray *files,
                     struct im_error *err) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        g_autoptr(GBytes) readable = im_file_map(path, err);
        struct found_file file = {im_arena_strdup(inputs->arena, path), false};

        g_array_append_val(files, file);
        return readable || im_context(err, "--input");
    }
    g_auto(GStrv) names = im_folder_list(path, err);
    size_t before = files->len;

    for (char **name = names; name && *name; name++) {
        g_autofree char *joined = g_build_filename(path, *name, NULL);
        struct found_file file = {im_arena_strdup(inputs->arena, joined), true};

        if (**name != '.' && im_name_has(*name, PICTURE_ENDINGS "|" DATA_ENDINGS) &&
            !g_file_test(joined, G_FILE_TEST_IS_DIR))
            g_array_append_val(files, file);
    }
    return names &&
           (files->len > before ||
            im_fail(err, IM_ERR_FILE,
                    "--input: the folder %s has no .bmp, .png, .jpg, .npy or .bin file", path));
}

static bool give(struct im_inputs *inputs, struct im_input *input, const struct found_file *file,
                 struct im_error *err) {
    struct im_input_plan *plan = input->plan;
    bool picture = is_picture(file->path);
    bool fits = !picture || im_inputs_image_channels(input);
    int64_t width, height;

    if (fits && (!plan->files.count || plan->pictures == picture)) {
        plan->pictures = picture;
        im_strings_add(&plan->files, inputs->arena, file->path);
        return !picture || plan->files.count > MAX_SETS ||
               im_image_size(file->path, &width, &height, err);
    }
    if (file->in_folder)
        return true;
    if (fits)
        return im_fail(err, IM_ERR_USAGE, "--input: '%s' takes images or arrays, not both",
                       input->tensor->name);
    return im_fail(err, IM_ERR_FILE,
                   "--input: %s is an image, but '%s' %s does not look like one\nGive a .npy or "
                   ".bin file, or name its axes with --layout.",
                   file->path, input->tensor->name,
                   im_inputs_shape_text(inputs, &input->tensor->shape));
}

/* Pictures go first, so that they win in a folder of mixed files. */
static bool give_all(struct im_inputs *inputs, struct im_input *input, const GArray *files,
                     struct im_error *err) {
    for (int pictures = 1; pictures >= 0; pictures--) {
        for (size_t i = 0; i < files->len; i++) {
            const struct found_file *file = &g_array_index(files, struct found_file, i);

            if (is_picture(file->path) == pictures && !give(inputs, input, file, err))
                return false;
        }
    }
    return input->plan->files.count || !files->len ||
           im_fail(err, IM_ERR_FILE,
                   "--input: '%s' takes no images, and there is only %s and the like",
                   input->tensor->name, g_array_index(files, struct found_file, 0).path);
}

static struct im_input *input_named_like(struct im_inputs *inputs, const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    const char *rest = NULL;
    struct im_input *input = im_inputs_match(inputs, name, ".", &rest);

    return input && !strchr(rest + 1, '.') ? input : NULL;
}

/* Files without a name go to the input that they are named after, else in turn to the inputs
 * that have none yet: pictures to those that look like images, arrays to the others. */
static bool deal(struct im_inputs *inputs, const GArray *files, bool pictures,
                 struct im_error *err) {
    g_autoptr(GPtrArray) takers = g_ptr_array_new();
    g_autoptr(GPtrArray) left = g_ptr_array_new();

    for (size_t i = 0; i < files->len; i++) {
        struct found_file *file = &g_array_index(files, struct found_file, i);
        struct im_input *named = input_named_like(inputs, file->path);

        if (is_picture(file->path) != pictures)
            continue;
        if (!named)
            g_ptr_array_add(left, file);
        else if (!give(inputs, named, file, err))
            return false;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        if (!inputs->items[i].plan->files.count &&
            (!pictures || im_inputs_image_channels(&inputs->items[i])))
            g_ptr_array_add(takers, &inputs->items[i]);
    }
    for (size_t i = 0; i < left->len; i++) {
        const struct found_file *file = left->pdata[i];

        if (!takers->len && !file->in_folder)
            return im_fail(err, IM_ERR_USAGE,
                           "--input: no input is left that takes %s; write NAME=FILE", file->path);
        if (takers->len && !give(inputs, takers->pdata[i % takers->len], file, err))
            return false;
    }
    return true;
}

/* Takes "[NAME=]PATH,PATH,[NAME:]PATH" apart. What exists as a file is never split. */
static bool read_option(struct im_inputs *inputs, const char *text, GArray *unnamed,
                        struct im_error *err) {
    struct im_input *input = NULL;

    for (const char *at = text; *at;) {
        const char *rest = NULL;
        struct im_input *named =
            g_file_test(at, G_FILE_TEST_EXISTS) ? NULL : im_inputs_match(inputs, at, "=:", &rest);

        input = named ? named : input;
        at = named ? rest + 1 : at;
        size_t length = g_file_test(at, G_FILE_TEST_EXISTS) ? strlen(at) : strcspn(at, ",");
        g_autofree char *path = g_strndup(at, length);
        g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct found_file));
        const char *separator = strchr(path, '=') ? strchr(path, '=') : strrchr(path, ':');
        bool exists = g_file_test(path, G_FILE_TEST_EXISTS);

        at += length + (at[length] == ',');
        if (!exists && !named && separator)
            return im_inputs_fail_name(inputs, "--input", path, (size_t)(separator - path), err);
        if (!exists && (strcmp(path, "random") == 0 || strcmp(path, "image_info") == 0))
            continue; /* benchmark_app's words for what we do anyway */
        if (!add_path(inputs, path, input ? files : unnamed, err) ||
            (input && !give_all(inputs, input, files, err)))
            return false;
    }
    return true;
}

static bool apply_channel_values(struct im_inputs *inputs, struct im_input *only, const char *body,
                                 bool is_scale, struct im_error *err) {
    const char *flag = is_scale ? "--scale-values" : "--mean-values";
    g_auto(GStrv) parts = g_strsplit(body, ",", -1);
    size_t count = g_strv_length(parts);
    bool applied = false;
    double values[4];

    for (size_t i = 0; i < MAX(count, 1); i++) {
        if (!count || count > 4 || !im_text_to_double(g_strstrip(parts[i]), &values[i]) ||
            (is_scale && values[i] == 0))
            return im_fail(err, IM_ERR_USAGE, "%s: [%s] should be one number%s per channel", flag,
                           body, is_scale ? " other than 0" : "");
    }
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];
        size_t channels = (size_t)im_inputs_image_channels(input);

        if ((only && only != input) || !input->plan->pictures)
            continue;
        if (count != 1 && count != channels)
            return im_fail(err, IM_ERR_USAGE, "%s: [%s] has %zu values, but '%s' has %zu channels",
                           flag, body, count, input->tensor->name, channels);
        for (size_t c = 0; c < channels; c++)
            (is_scale ? input->plan->scale : input->plan->mean)[c] = values[c % count];
        applied = input->plan->normalized = true;
    }
    if (!applied)
        im_inputs_note(inputs, NO_EFFECT, flag);
    return true;
}

static bool apply_mean(struct im_inputs *inputs, struct im_input *input, const char *body,
                       struct im_error *err) {
    return apply_channel_values(inputs, input, body, false, err);
}

static bool apply_scale(struct im_inputs *inputs, struct im_input *input, const char *body,
                        struct im_error *err) {
    return apply_channel_values(inputs, input, body, true, err);
}

static bool apply_normalization(struct im_inputs *inputs, const char *text, bool is_scale,
                                struct im_error *err) {
    if (!text)
        return true;
    if (!strpbrk(text, "[("))
        return apply_channel_values(inputs, NULL, text, is_scale, err);
    return im_inputs_each_bracket(inputs, is_scale ? "--scale-values" : "--mean-values", text,
                                  is_scale ? apply_scale : apply_mean, err);
}

bool im_inputs_assign_files(struct im_inputs *inputs, struct im_error *err) {
    const struct im_settings *settings = inputs->settings;
    g_autoptr(GArray) unnamed = g_array_new(FALSE, FALSE, sizeof(struct found_file));
    bool pictures = false;

    for (size_t i = 0; i < settings->input.count; i++) {
        if (!read_option(inputs, settings->input.items[i], unnamed, err))
            return false;
    }
    if (inputs->count == 1
            ? !give_all(inputs, inputs->items, unnamed, err)
            : !deal(inputs, unnamed, true, err) || !deal(inputs, unnamed, false, err))
        return false;
    for (size_t i = 0; i < inputs->count; i++)
        pictures |= inputs->items[i].plan->pictures;
    if (!pictures && (settings->channel_order || settings->resize))
        im_inputs_note(inputs, NO_EFFECT, settings->resize ? "--resize" : "--channel-order");
    return apply_normalization(inputs, settings->mean_values, false, err) &&
           apply_normalization(inputs, settings->scale_values, true, err);
}

static size_t files_per_set(const struct im_input *input) {
    int axis = input->plan->pictures ? im_input_axis(input, IM_AXIS_BATCH) : -1;

    return axis < 0 ? 1 : (size_t)MAX(input->tensor->shape.dims[axis], 1);
}

const char *im_inputs_set_name(const struct im_inputs *inputs, size_t set) {
    const struct im_input *most = NULL;

    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].plan->files.count > (most ? most->plan->files.count : 0))
            most = &inputs->items[i];
    }
    return most ? most->plan->files.items[set * files_per_set(most) % most->plan->files.count]
                : "generated";
}

static void list_files(struct im_inputs *inputs) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_strings *files = &inputs->items[i].plan->files;
        size_t used = MIN(files->count, inputs->set_count * files_per_set(&inputs->items[i]));

        for (size_t f = 0; f < used; f++) {
            if (g_hash_table_add(seen, (char *)files->items[f]))
                im_strings_add(&inputs->files, inputs->arena, files->items[f]);
        }
    }
}

void im_inputs_count_sets(struct im_inputs *inputs) {
    size_t wanted = 1, set_bytes = 1;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        struct im_input_plan *plan = input->plan;
        size_t per_set = files_per_set(input);

        set_bytes +=
            im_element_bytes(input->tensor->type, (size_t)im_shape_elements(&input->tensor->shape));
        wanted = MAX(wanted, (plan->files.count + per_set - 1) / per_set);
        if (plan->files.count == 1)
            plan->description = plan->files.items[0];
        else if (plan->files.count)
            plan->description = im_arena_printf(inputs->arena, "%s and %zu more",
                                                plan->files.items[0], plan->files.count - 1);
    }
    inputs->set_count = MIN(wanted, CLAMP(MAX_SET_BYTES / set_bytes, 2, MAX_SETS));
    if (inputs->set_count < wanted)
        im_inputs_note(inputs,
                       "the files of --input make %zu sets of inputs; the first %zu are used",
                       wanted, inputs->set_count);
    list_files(inputs);
}
