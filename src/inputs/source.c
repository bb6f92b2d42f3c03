#include "inputs/source.h"

#include <string.h>

#include "inputs/image.h"
#include "inputs/plan.h"
#include "inputs/readers.h"
#include "util/file.h"

enum { SNIFFED_BYTES = 512 };

static bool read_raw(GBytes *file, struct im_array *array, struct im_error *err) {
    (void)err;
    array->type = IM_DTYPE_UINT8;
    array->shape = (struct im_shape){.rank = 1, .dims = {(int64_t)g_bytes_get_size(file)}};
    array->data = g_bytes_get_data(file, NULL);
    return true;
}

static const struct {
    const char *endings;
    bool (*recognise)(GBytes *file);
    bool (*read)(GBytes *file, struct im_array *array, struct im_error *err);
} kinds[] = {
    [IM_FILE_PICTURE] = {.endings = ".bmp$|.png$|.jpg$|.jpeg$|.webp$",
                         .recognise = im_image_recognise},
    [IM_FILE_SOUND] = {.endings = ".wav$|.wave$|.flac$",
                       .recognise = im_sound_recognise,
                       .read = im_sound_read},
    [IM_FILE_NPY] = {.endings = ".npy$", .recognise = im_npy_recognise, .read = im_npy_read},
    [IM_FILE_NPZ] = {.endings = ".npz$"},
    [IM_FILE_TENSOR] = {.endings = ".pb$", .read = im_tensor_proto_read},
    [IM_FILE_CSV] = {.endings = ".csv$|.tsv$", .read = im_numbers_read},
    [IM_FILE_TEXT] = {.endings = ".txt$", .read = im_lines_read},
    [IM_FILE_RAW] = {.endings = ".bin$|.raw$", .read = read_raw},
};

/* What people are likely to give, and we do not read. */
static const struct {
    size_t offset;
    const char *magic, *what;
} foreign[] = {
    {.magic = "GIF8", .what = "a GIF image"},
    {.magic = "II*", .what = "a TIFF image"},
    {.offset = 4, .magic = "ftyphei", .what = "a HEIC photo"},
    {.offset = 4, .magic = "ftypavi", .what = "an AVIF image"},
    {.offset = 4, .magic = "ftyp", .what = "an MP4 video or sound"},
    {.magic = "ID3", .what = "an MP3 sound"},
    {.magic = "\xff\xfb", .what = "an MP3 sound"},
    {.magic = "OggS", .what = "an Ogg sound"},
    {.magic = "%PDF", .what = "a PDF document"},
    {.magic = "PK\3\4", .what = "a ZIP archive"},
    {.magic = "\x1f\x8b", .what = "a gzip archive"},
    {.magic = "\x89HDF", .what = "an HDF5 file"},
    {.magic = "PAR1", .what = "a Parquet table"},
};

enum im_file_kind im_file_kind_by_ending(const char *path) {
    for (size_t kind = IM_FILE_UNKNOWN + 1; kind < G_N_ELEMENTS(kinds); kind++) {
        if (im_name_has(path, kinds[kind].endings))
            return (enum im_file_kind)kind;
    }
    return IM_FILE_UNKNOWN;
}

static const char *describe_foreign(const char *bytes, size_t size) {
    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++) {
        size_t length = strlen(foreign[i].magic);

        if (size >= foreign[i].offset + length &&
            memcmp(bytes + foreign[i].offset, foreign[i].magic, length) == 0)
            return foreign[i].what;
    }
    return NULL;
}

/* The sniffed bytes may end in the middle of a character. */
static bool is_text(const char *bytes, size_t size) {
    const char *end = NULL;

    return size && (g_utf8_validate_len(bytes, MIN(size, SNIFFED_BYTES), &end) ||
                    end - bytes > SNIFFED_BYTES - (int)sizeof(gunichar));
}

enum im_file_kind im_file_kind(const char *path, GBytes *file, struct im_error *err) {
    enum im_file_kind named = im_file_kind_by_ending(path);
    size_t size;
    const char *bytes = g_bytes_get_data(file, &size);

    /* Raw values may begin like anything, but hardly with these long marks. */
    if (named == IM_FILE_RAW && (im_npy_recognise(file) || im_sound_recognise(file)))
        return im_npy_recognise(file) ? IM_FILE_NPY : IM_FILE_SOUND;
    if (named)
        return named;
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        if (kinds[kind].recognise && kinds[kind].recognise(file))
            return (enum im_file_kind)kind;
    }
    const char *what = describe_foreign(bytes, size);

    if (!what && is_text(bytes, size))
        return IM_FILE_TEXT;
    im_error_set(err, IM_ERR_FILE, "%s is %s, which infermeter does not read", path,
                 what ? what : "a file of an unknown kind");
    im_error_append(err, "It reads " IM_INPUT_FILE_KINDS ".");
    return IM_FILE_UNKNOWN;
}

bool im_source_read(const struct im_source *source, struct im_array *array, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(source->path, err);

    if (!file)
        return false;
    if (source->member)
        return (g_bytes_get_size(file) < IM_LARGE_ARRAY_BYTES
                    ? im_npz_read(file, source->member, array, err)
                    : im_npz_read_path(source->path, source->member, array, err)) ||
               im_context(err, "%s", source->name);
    if (!kinds[source->kind].read(file, array, err))
        return im_context(err, "%s", source->name);
    array->mapped = !array->storage;
    if (array->mapped)
        array->storage = g_steal_pointer(&file);
    return true;
}
