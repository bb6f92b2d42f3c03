#include "evaluate/save.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "inputs/elements.h"
#include "util/file.h"
#include "util/text.h"

/* The header has a fixed size, so that the count of rows can be written last. */
enum { HEADER_BYTES = 384, LONGEST_NAME = 100 };

/* The values of one output. Until the end they are in one file, whatever their shapes. */
struct sheet {
    char *stem; /* of its files' names */
    FILE *file; /* NULL if its values cannot be saved */
    enum im_dtype type;
    struct im_shape shape; /* of the first sample */
    size_t rows;
    bool varies;
};

struct im_saver {
    char *folder, *scratch;
    char **labels;
    GPtrArray *sides; /* arrays of struct sheet */
    GHashTable *stems;
    FILE *names, *shapes; /* a line for each sample; a struct record for each value */
    size_t samples;
};

/* One output of one sample. */
struct record {
    struct sheet *sheet;
    struct im_shape shape;
};

static bool fail_write(const struct im_saver *saver, struct im_error *err) {
    return im_fail(err, IM_ERR_FILE, "cannot write the outputs to %s: %s", saver->folder,
                   g_strerror(errno));
}

static FILE *open_scratch(const struct im_saver *saver, const char *name) {
    g_autofree char *path = g_build_filename(saver->scratch, name, NULL);

    return fopen(path, "w+be");
}

static void free_sheet(void *pointer) {
    struct sheet *sheet = pointer;

    if (sheet->file)
        fclose(sheet->file);
    g_free(sheet->stem);
    g_free(sheet);
}

struct im_saver *im_saver_new(const char *folder, const char *const *labels, struct im_error *err) {
    if (!im_folder_make(folder, err))
        return NULL;
    struct im_saver *saver = g_new(struct im_saver, 1);

    *saver =
        (struct im_saver){g_strdup(folder), g_build_filename(folder, ".partial-XXXXXX", NULL),
                          g_strdupv((char **)labels),
                          g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                          .stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (; *labels; labels++)
        g_ptr_array_add(saver->sides, g_ptr_array_new_with_free_func(free_sheet));
    if (g_mkdtemp(saver->scratch) && (saver->names = open_scratch(saver, "inputs.txt")) &&
        (saver->shapes = open_scratch(saver, "shapes")))
        return saver;
    fail_write(saver, err);
    im_saver_free(saver);
    return NULL;
}

void im_saver_free(struct im_saver *saver) {
    struct im_error ignored;

    if (!saver)
        return;
    g_ptr_array_unref(saver->sides);
    g_clear_pointer(&saver->names, fclose);
    g_clear_pointer(&saver->shapes, fclose);
    im_folder_remove(saver->scratch, &ignored);
    g_hash_table_unref(saver->stems);
    g_strfreev(saver->labels);
    g_free(saver->scratch);
    g_free(saver->folder);
    g_free(saver);
}

/* One harmless part of a file's name. */
static char *plain_name(const char *text) {
    char *name = g_strcanon(g_strndup(*text ? text : "output", LONGEST_NAME),
                            G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-=.", '_');

    if (*name == '.' || *name == '-')
        *name = '_';
    return name;
}

static char *choose_stem(struct im_saver *saver, const char *label, const char *output) {
    g_autofree char *model = plain_name(label), *name = plain_name(output);
    char *stem = g_strconcat(model, ".", name, NULL);

    /* Some file systems ignore letter case. */
    for (int twin = 2; !g_hash_table_add(saver->stems, g_ascii_strdown(stem, -1)); twin++) {
        g_free(stem);
        stem = g_strdup_printf("%s.%s-%d", model, name, twin);
    }
    return stem;
}

/* Quantized values are saved as what they stand for, and NumPy has no bfloat16. */
static enum im_dtype saved_type(const struct im_output *output) {
    return output->scale > 0 || output->type == IM_DTYPE_BFLOAT16 || im_dtype_bits(output->type) < 8
               ? IM_DTYPE_FLOAT32
               : output->type;
}

/* A sample's own batch of 1 is left out. */
static struct im_shape row_shape(const struct im_shape *shape) {
    struct im_shape row = {0};

    for (int a = shape->rank > 0 && shape->dims[0] == 1; a < shape->rank; a++)
        row.dims[row.rank++] = shape->dims[a];
    return row;
}

/* With `rows` below 0, the shape alone. */
static bool write_header(FILE *file, enum im_dtype type, int64_t rows,
                         const struct im_shape *shape) {
    const char *kind = type == IM_DTYPE_BOOL      ? "b"
                       : im_dtype_is_float(type)  ? "f"
                       : im_dtype_is_signed(type) ? "i"
                                                  : "u";
    g_autoptr(GString) text = g_string_new(NULL);
    uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, 0, 0};

    g_string_printf(text, "{'descr': '<%s%zu', 'fortran_order': False, 'shape': (", kind,
                    im_element_bytes(type, 1));
    for (int a = rows < 0 ? 0 : -1; a < shape->rank; a++)
        g_string_append_printf(text, "%jd,", (intmax_t)(a < 0 ? rows : shape->dims[a]));
    g_string_append(text, ")}");
    im_write_le(start + 8, HEADER_BYTES - sizeof start, 2);
    return fwrite(start, sizeof start, 1, file) == 1 &&
           fprintf(file, "%-*s\n", (int)(HEADER_BYTES - sizeof start - 1), text->str) > 0;
}

static bool start_sheet(struct im_saver *saver, size_t side, const struct im_output *output) {
    struct sheet *sheet = g_new(struct sheet, 1);

    *sheet = (struct sheet){.stem = choose_stem(saver, saver->labels[side], output->name),
                            .type = saved_type(output),
                            .shape = output->shape};
    g_ptr_array_add(saver->sides->pdata[side], sheet);
    return im_output_count(output) < 0 ||
           ((sheet->file = open_scratch(saver, sheet->stem)) &&
            write_header(sheet->file, sheet->type, 0, &sheet->shape));
}

static bool write_values(struct im_saver *saver, struct sheet *sheet,
                         const struct im_output *output) {
    size_t count = (size_t)MAX(im_output_count(output), 0);
    size_t size = im_element_bytes(sheet->type, count);
    bool as_is = output->type == sheet->type && output->scale == 0;
    g_autofree double *reals = as_is ? NULL : im_output_reals(output);
    g_autofree uint8_t *converted = as_is ? NULL : g_malloc0(size + 1);
    struct record record = {sheet, output->shape};

    for (size_t i = 0; !as_is && i < count; i++)
        im_element_write(converted, sheet->type, i, reals[i]);
    sheet->rows++;
    sheet->varies |= !im_shape_equal(&sheet->shape, &output->shape);
    return (!size || fwrite(as_is ? output->bytes : converted, size, 1, sheet->file) == 1) &&
           fwrite(&record, sizeof record, 1, saver->shapes) == 1;
}

bool im_saver_add(struct im_saver *saver, const struct im_stream_sample *sample,
                  struct im_error *err) {
    g_autofree char *name = im_text_printable(sample->name);

    for (size_t side = 0; side < saver->sides->len; side++) {
        const GPtrArray *sheets = saver->sides->pdata[side];

        for (size_t i = 0; sample->outputs[side] && i < sample->outputs[side]->tensors.count; i++) {
            const struct im_output *output = &sample->outputs[side]->tensors.items[i];

            if (i == sheets->len && !start_sheet(saver, side, output))
                return fail_write(saver, err);
            struct sheet *sheet = sheets->pdata[i];

            if (sheet->file && !write_values(saver, sheet, output))
                return fail_write(saver, err);
        }
    }
    saver->samples++;
    return fprintf(saver->names, "%s\n", name) > 0 || fail_write(saver, err);
}

static bool publish(const struct im_saver *saver, const char *name, const char *ending,
                    struct im_error *err) {
    g_autofree char *from = g_build_filename(saver->scratch, name, NULL);
    g_autofree char *to = g_strconcat(saver->folder, "/", name, ending, NULL);

    return im_file_move(from, to, err);
}

static bool write_one(const struct im_saver *saver, const struct record *record, size_t row,
                      struct im_error *err) {
    const struct sheet *sheet = record->sheet;
    size_t size = im_element_bytes(sheet->type, (size_t)MAX(im_shape_elements(&record->shape), 0));
    g_autofree char *path = g_strdup_printf("%s/%s.%06zu.npy", saver->folder, sheet->stem, row);
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    FILE *file = fopen(path, "wbe");
    bool written = file && write_header(file, sheet->type, -1, &record->shape) &&
                   fread(bytes, 1, size, sheet->file) == size &&
                   fwrite(bytes, 1, size, file) == size;

    return (file && fclose(file) == 0 && written) || fail_write(saver, err);
}

static bool split_sheet(const struct im_saver *saver, const struct sheet *sheet,
                        struct im_error *err) {
    struct record record;
    size_t row = 0;

    if (fseek(saver->shapes, 0, SEEK_SET) != 0 || fseek(sheet->file, HEADER_BYTES, SEEK_SET) != 0)
        return fail_write(saver, err);
    while (fread(&record, sizeof record, 1, saver->shapes) == 1) {
        if (record.sheet == sheet && !write_one(saver, &record, row++, err))
            return false;
    }
    return row == sheet->rows || fail_write(saver, err);
}

static bool finish_sheet(const struct im_saver *saver, const struct sheet *sheet,
                         struct im_error *err) {
    struct im_shape row = row_shape(&sheet->shape);

    if (sheet->varies)
        return split_sheet(saver, sheet, err);
    if (fseek(sheet->file, 0, SEEK_SET) != 0 ||
        !write_header(sheet->file, sheet->type, (int64_t)sheet->rows, &row) ||
        fflush(sheet->file) != 0)
        return fail_write(saver, err);
    return publish(saver, sheet->stem, ".npy", err);
}

bool im_saver_finish(struct im_saver *saver, struct im_warnings *warnings, struct im_arena *arena,
                     struct im_error *err) {
    for (size_t side = 0; side < saver->sides->len; side++) {
        const GPtrArray *sheets = saver->sides->pdata[side];

        for (size_t i = 0; i < sheets->len; i++) {
            const struct sheet *sheet = sheets->pdata[i];

            if (!sheet->file)
                im_warnings_add(warnings, arena, "not_saved",
                                "%s.npy was not written, as that output holds no numbers.",
                                sheet->stem);
            else if (sheet->rows == saver->samples && !finish_sheet(saver, sheet, err))
                return false;
        }
    }
    return fflush(saver->names) == 0 ? publish(saver, "inputs.txt", "", err)
                                     : fail_write(saver, err);
}
