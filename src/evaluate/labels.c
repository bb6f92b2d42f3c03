#include "evaluate/labels.h"

#include <math.h>
#include <string.h>

#include "evaluate/label_table.h"
#include "evaluate/sample_names.h"
#include "inputs/elements.h"
#include "inputs/readers.h"
#include "inputs/source.h"
#include "util/file.h"

enum { UNSET = -1 };

/* A label as it is written. */
struct word {
    const char *text;
    const char *place; /* where it first stands: "labels.csv: line 7" */
    double number;     /* NaN for a name */
    int32_t index;     /* among the words; what `classes` holds until they are settled */
};

struct im_label_notes {
    size_t count;
    IM_LIST_OF(struct word *) words;
    bool named; /* any word is no number */
};

struct reading {
    struct im_labels *labels;
    const struct im_dataset *dataset;
    const char *path;
    struct im_sample_names *files;
    GHashTable *words;
    size_t in_order; /* labels that came without a file */
};

/* `unit` and `number` say where it stands in the file; without a unit, `path` alone does. */
static struct word *find_word(struct reading *reading, const char *text, const char *path,
                              const char *unit, size_t number, struct im_error *err) {
    struct im_arena *arena = reading->labels->arena;
    struct im_label_notes *notes = reading->labels->notes;
    double value = NAN;
    bool numeric = im_label_number(text, &value);
    char plain[G_ASCII_DTOSTR_BUF_SIZE];

    if (numeric && !(fabs(value) < INT32_MAX / 2)) {
        im_fail(err, IM_ERR_FILE, "'%.200s' is not the number of a class", text);
        return NULL;
    }
    text = numeric ? g_ascii_dtostr(plain, sizeof plain, value) : text;
    struct word *word = g_hash_table_lookup(reading->words, text);

    if (word)
        return word;
    word = im_arena_alloc(arena, sizeof *word);
    *word = (struct word){im_arena_strdup(arena, text),
                          unit ? im_arena_printf(arena, "%s: %s %zu", path, unit, number)
                               : im_arena_strdup(arena, path),
                          numeric ? value : NAN, (int32_t)notes->words.count};
    notes->named |= !numeric;
    *IM_LIST_ADD(&notes->words, arena) = word;
    g_hash_table_insert(reading->words, (char *)word->text, word);
    return word;
}

static bool names_sample(const char *cell, void *context) {
    struct im_error ignored;
    size_t sample = SIZE_MAX;

    im_sample_names_find(((struct reading *)context)->files, cell, &sample, &ignored);
    return sample != SIZE_MAX;
}

static bool take_row(const char *file, const char *label, size_t line, void *context,
                     struct im_error *err) {
    struct reading *reading = context;
    const struct word *word = find_word(reading, label, reading->path, "line", line, err);
    size_t sample = file ? 0 : reading->in_order++;

    if (!word || (file && !im_sample_names_find(reading->files, file, &sample, err)))
        return false;
    if (sample >= reading->dataset->sample_count)
        return true; /* The whole count makes a better message. */
    int32_t *held = &reading->labels->classes[sample];

    if (*held != UNSET && *held != word->index)
        return im_fail(err, IM_ERR_FILE, "'%.200s' has the label %s here, but %s before", file,
                       word->text, reading->labels->notes->words.items[*held]->text);
    *held = word->index;
    return true;
}

static bool check_in_order(const struct reading *reading, size_t count, struct im_error *err) {
    if (count != reading->dataset->sample_count)
        return im_fail(err, IM_ERR_FILE, "%s has %zu labels, but --input has %zu samples",
                       reading->path, count, reading->dataset->sample_count);
    return im_dataset_check_order(reading->dataset, err) || im_context(err, "%s", reading->path) ||
           im_advise(err, "Give lines of 'file,label', or pad the numbers with zeros.");
}

static bool read_text(struct reading *reading, struct im_error *err) {
    g_autofree char *text = im_file_read_text(reading->path, IM_MAX_TEXT_BYTES, err);
    g_autoptr(im_sample_names) files = text ? im_sample_names_new(reading->dataset) : NULL;
    size_t lacking = 0, first = 0;

    reading->files = files;
    if (!text)
        return false;
    bool read =
        im_label_table_read(text, &(struct im_label_reader){names_sample, take_row, reading}, err);

    reading->files = NULL;
    if (!read)
        return im_context(err, "%s", reading->path);
    if (reading->in_order || reading->labels->notes->words.count == 0)
        return check_in_order(reading, reading->in_order, err);
    for (size_t i = reading->dataset->sample_count; i-- > 0;) {
        first = reading->labels->classes[i] == UNSET ? i : first;
        lacking += reading->labels->classes[i] == UNSET;
    }
    g_autofree char *name = im_dataset_sample_name(reading->dataset, first);
    g_autofree char *more = g_strdup_printf(", nor for %zu more of the samples", lacking - 1);

    return !lacking || im_fail(err, IM_ERR_FILE, "%s has no line for %s%s", reading->path, name,
                               lacking > 1 ? more : "");
}

/* A row of several values is one-hot. NaN if it is not. */
static double label_in_row(const struct im_array *array, size_t row, size_t width) {
    size_t hot = 0, count = 0;

    if (width == 1)
        return im_array_element(array, row);
    for (size_t i = 0; i < width; i++) {
        double value = im_array_element(array, row * width + i);

        hot = value != 0 ? i : hot;
        count += value == 1 ? 1 : value != 0 ? 2 : 0;
    }
    return count == 1 ? (double)hot : NAN;
}

static bool take_array(struct reading *reading, const struct im_array *array,
                       struct im_error *err) {
    size_t all = (size_t)im_shape_elements(&array->shape), samples = reading->dataset->sample_count;
    size_t rows = all == samples || array->shape.rank < 2 || array->texts
                      ? all
                      : (size_t)array->shape.dims[0];

    if (!check_in_order(reading, rows, err))
        return false;
    for (size_t i = 0; i < rows; i++) {
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        double number = array->texts ? 0 : label_in_row(array, i, all / rows);
        const char *text =
            array->texts ? array->texts->pdata[i] : g_ascii_dtostr(digits, sizeof digits, number);

        if (!isfinite(number))
            return im_fail(err, IM_ERR_FILE,
                           "%s: row %zu is neither the number of a class nor one-hot",
                           reading->path, i);
        const struct word *word = find_word(reading, text, reading->path, "row", i, err);

        if (!word)
            return im_context(err, "%s: row %zu", reading->path, i);
        reading->labels->classes[i] = word->index;
    }
    return true;
}

/* Of an archive with several arrays, the one that is called like labels. Free it with g_free(). */
static char *choose_member(const char *path, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);
    g_auto(GStrv) names = file ? im_npz_names(file, err) : NULL;
    const char *chosen = NULL;
    size_t found = 0;

    if (!names) {
        im_context(err, "%s", path);
        return NULL;
    }
    for (char **name = names; *name; name++) {
        if (!names[1] || im_name_has(*name, "label|target|^y$|^y_"))
            chosen = found++ ? NULL : *name;
    }
    g_autofree char *list = g_strjoinv(", ", names);

    if (!chosen)
        im_fail(err, IM_ERR_FILE, "%s holds %.500s\nChoose one, as in --labels '%s:%s'.", path,
                list, path, names[0]);
    return g_strdup(chosen);
}

static bool read_file(struct reading *reading, struct im_error *err) {
    const char *colon = strstr(reading->path, ".npz:");
    bool has_member = colon && !g_file_test(reading->path, G_FILE_TEST_EXISTS);
    g_autofree char *path = g_strndup(
        reading->path, has_member ? (size_t)(colon - reading->path) + 4 : strlen(reading->path));
    struct im_source source = {path, .name = reading->path, .kind = im_file_kind_by_ending(path)};
    struct im_array array = {0};

    if (im_name_has(path, ".xlsx$|.xls$|.ods$|.json$"))
        return im_fail(err, IM_ERR_FILE, "%s is not read as labels; save it as CSV", path);
    if (source.kind != IM_FILE_NPY && source.kind != IM_FILE_NPZ)
        return read_text(reading, err);
    g_autofree char *member = has_member                   ? g_strdup(colon + strlen(".npz:"))
                              : source.kind == IM_FILE_NPZ ? choose_member(path, err)
                                                           : NULL;

    source.member = member;
    bool read = (member || source.kind == IM_FILE_NPY) && im_source_read(&source, &array, err) &&
                take_array(reading, &array, err);

    im_array_clear(&array);
    return read;
}

/* The subfolder of `root` that a sample is in, or NULL. Free it with g_free(). */
static char *subfolder_of(const struct im_dataset *dataset, size_t sample, const char *root) {
    const char *path = im_dataset_sample_path(dataset, sample);
    g_autofree char *whole = path ? g_canonicalize_filename(path, NULL) : NULL;
    size_t length = strlen(root);

    if (!whole || strncmp(whole, root, length) != 0 || whole[length] != '/')
        return NULL;
    const char *start = whole + length + 1, *end = strchr(start, '/');

    return end ? g_strndup(start, (size_t)(end - start)) : NULL;
}

/* Leaving one out would give each later class the wrong number. */
static bool check_no_folder_is_empty(struct reading *reading, struct im_error *err) {
    g_auto(GStrv) names = im_folder_list(reading->path, err);
    const struct im_label_notes *notes = reading->labels->notes;

    for (char **name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(reading->path, *name, NULL);
        size_t known = notes->words.count;

        if (**name == '.' || strcmp(*name, "__MACOSX") == 0 ||
            !g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        if (!find_word(reading, *name, path, NULL, 0, err))
            return im_context(err, "%s", path);
        if (notes->words.count > known)
            return im_fail(
                err, IM_ERR_FILE,
                "the folder %s has no sample\nEach subfolder stands for a class. Fill it "
                "or remove it; or add --labels none.",
                path);
    }
    return names != NULL;
}

static bool read_folders(struct reading *reading, struct im_error *err) {
    g_autofree char *root = g_canonicalize_filename(reading->path, NULL);

    for (size_t i = 0; i < reading->dataset->sample_count; i++) {
        g_autofree char *name = subfolder_of(reading->dataset, i, root);
        g_autofree char *path = name ? g_build_filename(reading->path, name, NULL)
                                     : im_dataset_sample_name(reading->dataset, i);

        if (!name)
            return im_fail(err, IM_ERR_FILE, "the sample %s is no file in a subfolder of %s", path,
                           reading->path);
        const struct word *word = find_word(reading, name, path, NULL, 0, err);

        if (!word)
            return im_context(err, "%s", path);
        reading->labels->classes[i] = word->index;
    }
    return check_no_folder_is_empty(reading, err);
}

/* The one --input that is a folder with the samples in subfolders, or NULL. */
static const char *implied_folder(const struct im_dataset *dataset) {
    const struct im_strings *given = &dataset->inputs->settings->input;
    const char *path = given->count == 1 ? given->items[0] : "";

    if (!g_file_test(path, G_FILE_TEST_EXISTS) && strchr(path, '='))
        path = strchr(path, '=') + 1;
    g_autofree char *root = g_canonicalize_filename(path, NULL);

    for (size_t i = 0; i < dataset->sample_count; i++) {
        g_autofree char *name = *path ? subfolder_of(dataset, i, root) : NULL;

        if (!name)
            return NULL;
    }
    return path;
}

bool im_labels_read(struct im_labels **labels, const struct im_dataset *dataset, const char *path,
                    struct im_error *err) {
    g_autoptr(GHashTable) words = g_hash_table_new(g_str_hash, g_str_equal);
    struct reading reading = {
        .dataset = dataset, .path = path ? path : implied_folder(dataset), .words = words};

    *labels = NULL;
    if (!reading.path || g_strcmp0(path, "none") == 0)
        return true;
    struct im_arena *arena = im_arena_new();
    bool is_folder = g_file_test(reading.path, G_FILE_TEST_IS_DIR);

    *labels = reading.labels = im_arena_alloc(arena, sizeof **labels);
    **labels = (struct im_labels){
        im_arena_printf(arena, "%s%s", is_folder ? "the subfolders of " : "", reading.path),
        im_arena_array(arena, dataset->sample_count, sizeof(int32_t)), !path, arena,
        im_arena_alloc(arena, sizeof(struct im_label_notes))};
    (*labels)->notes->count = dataset->sample_count;
    for (size_t i = 0; i < dataset->sample_count; i++)
        (*labels)->classes[i] = UNSET;
    return is_folder ? read_folders(&reading, err) : read_file(&reading, err);
}

void im_labels_free(struct im_labels *labels) {
    if (labels)
        im_arena_free(labels->arena);
}

bool im_labels_can_number(const struct im_labels *labels, const struct im_class_names *names,
                          int64_t offset, int64_t classes) {
    return !labels->notes->named || names ||
           (int64_t)labels->notes->words.count + offset == classes;
}

static int by_text(const void *a, const void *b) {
    return strcmp((*(struct word *const *)a)->text, (*(struct word *const *)b)->text);
}

/* A name among numbers is a slip, and so is a number among names. */
static bool check_words(const struct im_label_notes *notes, struct im_error *err) {
    const struct word *odd[2] = {NULL, NULL};
    size_t names = 0;

    for (size_t i = notes->words.count; i-- > 0;) {
        bool is_name = isnan(notes->words.items[i]->number);

        odd[is_name] = notes->words.items[i];
        names += is_name;
    }
    bool name_is_odd = 2 * names <= notes->words.count;

    return !odd[0] || !odd[1] ||
           im_fail(err, IM_ERR_FILE, "%s: the label '%.200s' is a %s, but others are %ss",
                   odd[name_is_odd]->place, odd[name_is_odd]->text, name_is_odd ? "name" : "number",
                   name_is_odd ? "number" : "name");
}

/* In the order of their bytes, as torchvision's ImageFolder and scikit-learn number them. */
static bool number_by_order(struct im_labels *labels, int64_t offset, int64_t classes,
                            struct im_error *err) {
    const struct im_label_notes *notes = labels->notes;
    size_t count = notes->words.count;
    struct word **sorted = im_arena_copy(labels->arena, notes->words.items, count * sizeof(void *));

    if (!check_words(notes, err))
        return false;
    if (!im_labels_can_number(labels, NULL, offset, classes))
        return im_fail(
            err, IM_ERR_FILE,
            "%s: the labels are %zu names, such as '%.200s', and their order does not "
            "number the model's classes\nList the model's classes in --class-names FILE, "
            "one on each line.",
            sorted[0]->place, count, sorted[0]->text);
    qsort(sorted, count, sizeof(void *), by_text);
    for (size_t i = 0; i < count; i++)
        sorted[i]->number = (double)i;
    labels->source =
        im_arena_printf(labels->arena, "%s, numbered in the order of their names", labels->source);
    return true;
}

static bool number_by_list(const struct im_label_notes *notes, const struct im_class_names *names,
                           struct im_error *err) {
    for (size_t i = 0; i < notes->words.count; i++) {
        size_t index;

        if (!im_class_names_find(names, notes->words.items[i]->text, &index, err))
            return im_context(err, "%s", notes->words.items[i]->place);
        notes->words.items[i]->number = (double)index;
    }
    return true;
}

bool im_labels_settle(struct im_labels *labels, const struct im_class_names *names, int64_t offset,
                      int64_t classes, struct im_error *err) {
    const struct im_label_notes *notes = labels->notes;

    if (notes->named && !(names ? number_by_list(notes, names, err)
                                : number_by_order(labels, offset, classes, err)))
        return false;
    for (size_t i = 0; i < notes->words.count; i++)
        notes->words.items[i]->number += (double)offset;
    for (size_t i = 0; i < notes->count; i++)
        labels->classes[i] = (int32_t)notes->words.items[labels->classes[i]]->number;
    if (offset)
        labels->source =
            im_arena_printf(labels->arena, "%s, %+jd each", labels->source, (intmax_t)offset);
    return true;
}

bool im_labels_check(const struct im_labels *labels, int64_t classes, struct im_error *err) {
    for (size_t i = 0; classes != IM_UNKNOWN && i < labels->notes->words.count; i++) {
        const struct word *word = labels->notes->words.items[i];

        if (word->number >= 0 && word->number < (double)classes)
            continue;
        im_fail(err, IM_ERR_FILE, "%s: the class %.0f is outside the output, which has 0 to %jd",
                word->place, word->number, (intmax_t)classes - 1);
        if (word->number == (double)classes)
            im_advise(err, "If the labels count from 1, add --label-offset -1.");
        return labels->implied &&
               im_advise(err, "If the folders are no classes, add --labels none.");
    }
    return true;
}
