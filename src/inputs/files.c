/* --input: which files feed which input. */
#include <string.h>

#include "inputs/plan.h"
#include "inputs/readers.h"
#include "util/file.h"

#define SET_FOLDER "test_data_set_"

enum { LISTED_ARRAYS = 12, MOST_FILES_IN_ADVANCE = 4096, DEEPEST_FOLDER = 2 };

struct found_file {
    struct im_source source;
    bool in_folder; /* so it may be skipped */
};

struct dealer {
    struct im_inputs *inputs;
    size_t skipped_count;
    const char *first_skipped;
};

static bool skip(struct dealer *dealer, const char *name) {
    static const char media[] = ".gif$|.tif$|.tiff$|.heic$|.heif$|.avif$|.jfif$|.jpe$|.jxl$|.ppm$|"
                                ".pgm$|.mp3$|.ogg$|.opus$|.m4a$|.aac$";

    if (!dealer->inputs->unread_sample && im_name_has(name, media))
        dealer->inputs->unread_sample = im_arena_strdup(dealer->inputs->arena, name);
    if (!dealer->skipped_count++)
        dealer->first_skipped = im_arena_strdup(dealer->inputs->arena, name);
    return true;
}

/* N for "PREFIXN" and "PREFIXN.ending", else IM_UNKNOWN. */
static int64_t number_after(const char *name, const char *prefix) {
    char *end;

    if (!g_str_has_prefix(name, prefix) || !g_ascii_isdigit(name[strlen(prefix)]))
        return IM_UNKNOWN;
    int64_t number = g_ascii_strtoll(name + strlen(prefix), &end, 10);

    return !*end || *end == '.' ? number : IM_UNKNOWN;
}

static void add_found(struct dealer *dealer, GArray *files, struct found_file file) {
    file.source.name = file.source.path = im_arena_strdup(dealer->inputs->arena, file.source.path);
    g_array_append_val(files, file);
}

static int by_set_number(const void *a, const void *b) {
    int64_t first = number_after(*(char *const *)a, SET_FOLDER);
    int64_t second = number_after(*(char *const *)b, SET_FOLDER);

    return first != second ? (first < second ? -1 : 1)
                           : strcmp(*(char *const *)a, *(char *const *)b);
}

/* A table, a text or labels.npy beside folders is about them. */
static bool holds_only_folders(const char *path, char **names) {
    bool any = false;

    for (char **name = names; *name; name++) {
        enum im_file_kind kind = **name == '.' ? IM_FILE_UNKNOWN : im_file_kind_by_ending(*name);

        if (kind && kind != IM_FILE_CSV && kind != IM_FILE_TEXT && !im_name_has(*name, "^label"))
            return false;
    }
    for (char **name = names; *name && !any; name++) {
        g_autofree char *joined = g_build_filename(path, *name, NULL);

        any = **name != '.' && g_file_test(joined, G_FILE_TEST_IS_DIR);
    }
    return any;
}

/* A folder that holds test_data_set_N folders stands for those, and so does one with only folders,
 * such as one for each class. */
static bool add_folder(struct dealer *dealer, const char *path, int depth, GArray *files,
                       struct im_error *err) {
    g_auto(GStrv) names = im_folder_list(path, err);
    g_autofree char *own_name = g_path_get_basename(path);
    bool is_set = number_after(own_name, SET_FOLDER) >= 0, has_sets = false;
    const char *set = is_set ? im_arena_strdup(dealer->inputs->arena, path) : NULL;

    if (!names)
        return false;
    for (char **name = names; *name && !is_set; name++)
        has_sets |= number_after(*name, SET_FOLDER) >= 0 && !strchr(*name, '.');
    if (has_sets)
        qsort(names, g_strv_length(names), sizeof *names, by_set_number);
    bool descends = !has_sets && depth < DEEPEST_FOLDER && holds_only_folders(path, names);
    size_t before = files->len;

    for (char **name = names; descends && *name; name++) {
        g_autofree char *joined = g_build_filename(path, *name, NULL);

        if (**name != '.' && strcmp(*name, "__MACOSX") != 0 &&
            g_file_test(joined, G_FILE_TEST_IS_DIR) &&
            !add_folder(dealer, joined, depth + 1, files, err))
            return false;
    }
    if (files->len > before)
        return true;
    for (char **name = names; *name; name++) {
        g_autofree char *joined = g_build_filename(path, *name, NULL);
        enum im_file_kind kind = im_file_kind_by_ending(*name);
        bool is_folder = g_file_test(joined, G_FILE_TEST_IS_DIR);

        if (**name == '.')
            continue;
        if (has_sets && is_folder && number_after(*name, SET_FOLDER) >= 0) {
            if (!add_folder(dealer, joined, depth + 1, files, err))
                return false;
        } else if (has_sets || is_folder || !kind ||
                   (kind == IM_FILE_TENSOR && number_after(*name, "output_") >= 0)) {
            skip(dealer, joined);
        } else {
            add_found(dealer, files,
                      (struct found_file){.source = {.path = joined, .set = set, .kind = kind},
                                          .in_folder = true});
        }
    }
    return true;
}

/* The length of the archive's path in "ARCHIVE.npz:ARRAY", or 0. */
static size_t archive_length(const char *path) {
    const char *colon = strstr(path, ".npz:");

    return colon && !g_file_test(path, G_FILE_TEST_EXISTS) ? (size_t)(colon - path) + strlen(".npz")
                                                           : 0;
}

static bool add_path(struct dealer *dealer, const char *text, GArray *files, struct im_error *err) {
    size_t before = files->len, length = archive_length(text);
    g_autofree char *path = g_strndup(text, length ? length : strlen(text));

    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_folder(dealer, path, 0, files, err) &&
               (files->len > before ||
                im_fail(err, IM_ERR_FILE,
                        "the folder %s has no file that infermeter reads\nIt reads %s.", path,
                        IM_INPUT_FILE_KINDS));
    g_autoptr(GBytes) file = im_file_map(path, err);
    struct im_source source = {
        .path = path,
        .member = length ? im_arena_strdup(dealer->inputs->arena, text + length + 1) : NULL,
        .kind = file ? im_file_kind(path, file, err) : IM_FILE_UNKNOWN,
    };

    if (source.kind)
        add_found(dealer, files, (struct found_file){.source = source});
    return source.kind != IM_FILE_UNKNOWN;
}

/* Why the input cannot take such a file, or NULL. */
static const char *objection(const struct im_input *input, enum im_file_kind kind) {
    bool strings = input->tensor->type == IM_DTYPE_STRING;
    const GArray *sources = input->plan->sources;

    if (kind == IM_FILE_PICTURE && (strings || !im_inputs_image_channels(input)))
        return "is an image, and the input does not look like one\nGive a .npy file, or name the "
               "input's axes with --layout.";
    if (kind == IM_FILE_SOUND && im_input_time_axis(input) < 0)
        return "is a sound, and the input does not look like a waveform\nGive the features that "
               "the model takes, as a .npy file.";
    if (kind == IM_FILE_TEXT && !strings)
        return "is text, and the input takes numbers\nIt can take " IM_INPUT_FILE_KINDS ".";
    if (sources->len && input->plan->pictures != (kind == IM_FILE_PICTURE))
        return "cannot join the files before it: an input takes images or arrays, not both";
    return NULL;
}

static bool give(struct dealer *dealer, struct im_input *input, struct found_file file,
                 struct im_error *err) {
    struct im_source *source = &file.source;

    if (input->tensor->type == IM_DTYPE_STRING &&
        (source->kind == IM_FILE_CSV || source->kind == IM_FILE_RAW))
        source->kind = IM_FILE_TEXT;
    const char *cause = objection(input, source->kind);

    if (cause && file.in_folder)
        return skip(dealer, source->path);
    if (cause)
        return im_fail(err, IM_ERR_FILE, "input '%s' %s: %s %s", input->tensor->name,
                       im_inputs_shape_text(dealer->inputs, &input->tensor->shape), source->path,
                       cause);
    if (source->member)
        source->name =
            im_arena_printf(dealer->inputs->arena, "%s:%s", source->path, source->member);
    input->plan->pictures = source->kind == IM_FILE_PICTURE;
    g_array_append_val(input->plan->sources, *source);
    return true;
}

static struct im_input *input_called(struct im_inputs *inputs, const char *name) {
    g_autofree char *ended = g_strconcat(name, "\n", NULL);
    const char *rest = NULL;

    return im_inputs_match(inputs, ended, "\n", &rest);
}

static bool fail_arrays(const struct im_source *archive, char **names, const struct im_input *input,
                        struct im_error *err) {
    g_autoptr(GString) list = g_string_new(NULL);

    for (size_t i = 0; names[i] && i <= LISTED_ARRAYS; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", i < LISTED_ARRAYS ? names[i] : "...");
    return im_fail(err, IM_ERR_FILE,
                   "%s has no array named like the input '%s'; it holds %s\nChoose one, as in "
                   "--input '%s=%s:%s'.",
                   archive->path, input->tensor->name, list->str, input->tensor->name,
                   archive->path, names[0]);
}

/* By name; those that numpy.savez() had no name for, in turn. */
static struct im_input *taker_of_array(struct im_inputs *inputs, struct im_input *only,
                                       const char *name, size_t array_count) {
    struct im_input *named = input_called(inputs, name);
    int64_t place = number_after(name, "arr_");

    if (only && array_count == 1)
        return only;
    if (!named && place >= 0)
        named = inputs->count == 1 ? inputs->items
                : array_count == inputs->count && (size_t)place < array_count
                    ? &inputs->items[place]
                    : only;
    return !only || named == only ? named : NULL;
}

/* `only` is the input that the user named, or NULL. */
static bool give_archive(struct dealer *dealer, struct im_input *only, struct found_file file,
                         struct im_error *err) {
    struct im_inputs *inputs = dealer->inputs;
    g_autoptr(GBytes) bytes = im_file_map(file.source.path, err);
    g_auto(GStrv) names = bytes ? im_npz_names(bytes, err) : NULL;
    size_t count = names ? g_strv_length(names) : 0, given = 0;

    if (!names)
        return bytes && im_context(err, "%s", file.source.path);
    file.source.set = inputs->count > 1 ? file.source.path : NULL;
    for (size_t i = 0; i < count; i++) {
        struct im_input *taker = taker_of_array(inputs, only, names[i], count);
        g_autofree char *name = g_strconcat(file.source.path, ":", names[i], NULL);

        file.source.member = im_arena_strdup(inputs->arena, names[i]);
        given += taker != NULL;
        if (!(taker ? give(dealer, taker, file, err) : skip(dealer, name)))
            return false;
    }
    return given || fail_arrays(&file.source, names, only ? only : inputs->items, err);
}

static bool give_file(struct dealer *dealer, struct im_input *input, const struct found_file *file,
                      struct im_error *err) {
    return file->source.kind == IM_FILE_NPZ && !file->source.member
               ? give_archive(dealer, input, *file, err)
               : give(dealer, input, *file, err);
}

/* In a folder of mixed files, a table is more likely to hold labels than values. */
static bool is_label_file(const struct im_input *input, const struct found_file *file) {
    const GArray *sources = input->plan->sources;

    if (file->in_folder && g_str_has_suffix(file->source.path, "/labels.npy"))
        return !im_name_has(input->tensor->name, "label");
    return file->in_folder && file->source.kind == IM_FILE_CSV && sources->len &&
           g_array_index(sources, struct im_source, 0).kind != IM_FILE_CSV &&
           g_array_index(sources, struct im_source, 0).kind != IM_FILE_TEXT;
}

enum round { PICTURES, ARRAYS, TABLES, ROUND_COUNT };

/* Pictures win in a folder of mixed files, and tables lose. */
static enum round round_of(const struct found_file *file) {
    if (file->source.kind == IM_FILE_PICTURE)
        return PICTURES;
    return file->in_folder && file->source.kind == IM_FILE_CSV ? TABLES : ARRAYS;
}

static bool give_all(struct dealer *dealer, struct im_input *input, const GArray *files,
                     struct im_error *err) {
    for (enum round round = PICTURES; round < ROUND_COUNT; round++) {
        for (size_t i = 0; i < files->len; i++) {
            const struct found_file *file = &g_array_index(files, struct found_file, i);

            if (round_of(file) == round &&
                !(is_label_file(input, file) ? skip(dealer, file->source.path)
                                             : give_file(dealer, input, file, err)))
                return false;
        }
    }
    if (input->plan->sources->len || !files->len)
        return true;
    struct found_file first = g_array_index(files, struct found_file, 0);

    first.in_folder = false; /* Nothing suited, so say why of the first. */
    return give_file(dealer, input, &first, err);
}

/* The name that an ONNX tensor holds, else the N of input_N.pb. */
static struct im_input *input_of_tensor(struct im_inputs *inputs, const char *path,
                                        const char *file_name) {
    struct im_error ignored = {0};
    g_autoptr(GBytes) file = im_file_map(path, &ignored);
    g_autofree char *name = file ? im_tensor_proto_name(file) : NULL;
    struct im_input *named = name ? input_called(inputs, name) : NULL;
    int64_t place = number_after(file_name, "input_");

    return named || (uint64_t)place >= inputs->count ? named : &inputs->items[place];
}

/* "mask.npy", and with a number on either side, "mask_07.npy" or "07.mask.npy". */
static struct im_input *input_named_like(struct im_inputs *inputs, const struct im_source *source) {
    static const char numbering[] = G_CSET_DIGITS "_-. ";
    g_autofree char *name = g_path_get_basename(source->path);
    struct im_input *input = NULL;

    if (source->member)
        return input_called(inputs, source->member);
    if (source->kind == IM_FILE_TENSOR && (input = input_of_tensor(inputs, source->path, name)))
        return input;
    char *ending = strrchr(name, '.');

    if (ending)
        ending[1] = '\0';
    const char *starts[] = {name, name + strspn(name, numbering)};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        const char *rest = NULL;

        input = im_inputs_match(inputs, starts[i], "_-.", &rest);
        if (input && !rest[strspn(rest, numbering)])
            return input;
    }
    return NULL;
}

/* Files that the user gave to no input go to the one that they are named after, else in turn to
 * those that have none yet and can take them. */
static bool deal(struct dealer *dealer, const GArray *files, enum round round,
                 struct im_error *err) {
    struct im_inputs *inputs = dealer->inputs;
    g_autoptr(GPtrArray) takers = g_ptr_array_new();
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    bool any_given = false;

    for (size_t i = 0; i < files->len; i++) {
        struct found_file *file = &g_array_index(files, struct found_file, i);

        if (round_of(file) != round)
            continue;
        struct im_input *named = input_named_like(inputs, &file->source);

        if (!named && (file->source.kind != IM_FILE_NPZ || file->source.member))
            g_ptr_array_add(left, file);
        else if (!give_file(dealer, named, file, err))
            return false;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        any_given |= inputs->items[i].plan->sources->len > 0;
        if (!inputs->items[i].plan->sources->len &&
            (round != PICTURES || im_inputs_image_channels(&inputs->items[i])))
            g_ptr_array_add(takers, &inputs->items[i]);
    }
    if (round == TABLES && any_given)
        g_ptr_array_set_size(takers, 0);
    for (size_t i = 0, turn = 0; i < left->len; i++) {
        const struct found_file *file = left->pdata[i];
        struct im_input *taker = NULL;

        for (size_t tried = 0; !taker && tried < takers->len; tried++) {
            taker = takers->pdata[turn++ % takers->len];
            taker = objection(taker, file->source.kind) ? NULL : taker;
        }
        if (!taker && !file->in_folder)
            return im_fail(err, IM_ERR_USAGE, "no input is left that takes %s; write NAME=FILE",
                           file->source.path);
        if (!(taker ? give(dealer, taker, *file, err) : skip(dealer, file->source.path)))
            return false;
    }
    return true;
}

static bool deal_all(struct dealer *dealer, const GArray *files, struct im_error *err) {
    struct im_inputs *inputs = dealer->inputs;
    size_t skipped_before = dealer->skipped_count, sources = 0;

    if (inputs->count == 1)
        return give_all(dealer, inputs->items, files, err);
    for (enum round round = PICTURES; round < ROUND_COUNT; round++) {
        if (!deal(dealer, files, round, err))
            return false;
    }
    for (size_t i = 0; i < inputs->count; i++)
        sources += inputs->items[i].plan->sources->len;
    return sources || dealer->skipped_count == skipped_before ||
           im_fail(err, IM_ERR_FILE, "no input takes %s or the files beside it; write NAME=PATH",
                   g_array_index(files, struct found_file, 0).source.path);
}

/* Takes "[NAME=]PATH,PATH,[NAME:]PATH" apart. What exists as a file is never split. */
static bool read_option(struct dealer *dealer, const char *text, GArray *unnamed,
                        struct im_error *err) {
    struct im_inputs *inputs = dealer->inputs;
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
        const char *colon = archive_length(path) ? NULL : strrchr(path, ':');
        const char *separator = strchr(path, '=') ? strchr(path, '=') : colon;
        bool exists = g_file_test(path, G_FILE_TEST_EXISTS);

        at += length + (at[length] == ',');
        if (!exists && !named && separator)
            return im_inputs_fail_name(inputs, "--input", path, (size_t)(separator - path), err);
        if (!exists && (strcmp(path, "random") == 0 || strcmp(path, "image_info") == 0))
            continue; /* benchmark_app's words for what we do anyway */
        if (!add_path(dealer, path, input ? files : unnamed, err) ||
            (input && !give_all(dealer, input, files, err)))
            return im_context(err, "--input");
    }
    return true;
}

bool im_inputs_assign_files(struct im_inputs *inputs, struct im_error *err) {
    g_autoptr(GArray) unnamed = g_array_new(FALSE, FALSE, sizeof(struct found_file));
    struct dealer dealer = {.inputs = inputs};

    if (inputs->settings->input.count && !inputs->count)
        return im_fail(err, IM_ERR_USAGE, "--input: the model has no inputs");
    for (size_t i = 0; i < inputs->settings->input.count; i++) {
        if (!read_option(&dealer, inputs->settings->input.items[i], unnamed, err))
            return false;
    }
    if (!deal_all(&dealer, unnamed, err))
        return im_context(err, "--input");
    if (dealer.skipped_count)
        im_inputs_note(inputs, "--input: skipped %zu file%s that no input takes%s %s",
                       dealer.skipped_count, dealer.skipped_count == 1 ? "" : "s",
                       dealer.skipped_count == 1 ? ":" : ", such as", dealer.first_skipped);
    return true;
}

/* `text` may begin with any input's name, so each way to read it is tried. */
static bool list_path(struct dealer *dealer, const char *text) {
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct found_file));
    struct im_error ignored;

    while (!add_path(dealer, text, files, &ignored) && strpbrk(text, "=:"))
        text = strpbrk(text, "=:") + 1;
    for (size_t i = 0; i < MIN(files->len, MOST_FILES_IN_ADVANCE); i++)
        im_strings_add(&dealer->inputs->files, dealer->inputs->arena,
                       g_array_index(files, struct found_file, i).source.path);
    return files->len > 0;
}

void im_inputs_list_named_files(struct im_inputs *inputs) {
    struct dealer dealer = {.inputs = inputs};

    for (size_t i = 0; i < inputs->settings->input.count; i++) {
        const char *text = inputs->settings->input.items[i];
        g_auto(GStrv) parts = g_strsplit(text, ",", -1);

        if (g_file_test(text, G_FILE_TEST_EXISTS) && list_path(&dealer, text))
            continue;
        for (char **part = parts; *part; part++)
            list_path(&dealer, *part);
    }
}
