#include "graph/tflite/bundle.h"

#include <inttypes.h>
#include <string.h>

#include "graph/tflite/flatbuffer.h"
#include "graph/zip.h"

/* A magic word, a version in three parts, and where the header ends. The header is a flatbuffer. */
enum { MAJOR_AT = 8, HEADER_END_AT = 24, HEADER_AT = 32, KNOWN_MAJOR = 1 };
enum { HEADER_SECTIONS = 1, SECTIONS_LIST = 0 };
enum { SECTION_ITEMS, SECTION_START, SECTION_END, SECTION_TYPE };
enum { ITEM_KEY, ITEM_VALUE_TYPE, ITEM_VALUE };
enum { TYPE_TFLITE = 3, VALUE_TEXT = 9, MOST_LISTED = 1024 };

static const char magic[] = "LITERTLM", decoder_name[] = "TF_LITE_PREFILL_DECODE";

static bool says(struct im_flat_table table, unsigned slot, const char *word) {
    struct im_flat_vector text = im_flat_vector(table, slot, 1);

    return text.count == strlen(word) &&
           g_ascii_strncasecmp((const char *)text.data, word, text.count) == 0;
}

/* The first bundles held one model, and did not name its type. */
static bool holds_decoder(struct im_flat_table section) {
    struct im_flat_vector items = im_flat_vector(section, SECTION_ITEMS, IM_FLAT_OFFSET_BYTES);

    if (im_flat_integer(section, SECTION_TYPE, 1, 0) != TYPE_TFLITE)
        return false;
    for (size_t i = 0; i < MIN(items.count, MOST_LISTED); i++) {
        struct im_flat_table item = im_flat_table_at(items, i);

        if (says(item, ITEM_KEY, "model_type") &&
            im_flat_integer(item, ITEM_VALUE_TYPE, 1, 0) == VALUE_TEXT)
            return says(im_flat_table(item, ITEM_VALUE), 0, decoder_name);
    }
    return true;
}

static bool refuse_cut(struct im_error *err) {
    return im_fail(err, IM_ERR_FILE, "the bundle is cut or corrupt; download or export it again");
}

static bool find_section(const uint8_t *bytes, size_t size, struct im_file_part *model,
                         struct im_error *err) {
    if (size < HEADER_AT)
        return refuse_cut(err);
    uint64_t major = im_read_le(bytes + MAJOR_AT, 4), end = im_read_le(bytes + HEADER_END_AT, 8);

    if (major != KNOWN_MAJOR)
        return im_fail(err, IM_ERR_FILE,
                       "the bundle is of version %" PRIu64 ", and only %d is known; name the "
                       ".tflite file that it was made from",
                       major, KNOWN_MAJOR);
    if (end < HEADER_AT || end > size)
        return refuse_cut(err);
    struct im_flat_buffer header = {.bytes = bytes + HEADER_AT, .size = (size_t)end - HEADER_AT};
    struct im_flat_vector sections = im_flat_vector(
        im_flat_table(im_flat_root(&header), HEADER_SECTIONS), SECTIONS_LIST, IM_FLAT_OFFSET_BYTES);

    for (size_t i = 0; i < MIN(sections.count, MOST_LISTED); i++) {
        struct im_flat_table section = im_flat_table_at(sections, i);

        if (!holds_decoder(section))
            continue;
        uint64_t start = (uint64_t)im_flat_integer(section, SECTION_START, 8, 0);
        uint64_t stop = (uint64_t)im_flat_integer(section, SECTION_END, 8, 0);

        if (header.damaged || start < end || stop <= start || stop > size)
            return refuse_cut(err);
        *model = (struct im_file_part){.offset = (size_t)start, .size = (size_t)(stop - start)};
        return true;
    }
    return header.damaged ? refuse_cut(err)
                          : im_fail(err, IM_ERR_FILE, "the bundle holds no language model");
}

bool im_tflite_find_in_bundle(const uint8_t *bytes, size_t size, struct im_file_part *model,
                              struct im_error *err) {
    if (size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0)
        return find_section(bytes, size, model, err);
    return im_zip_find_stored(bytes, size, decoder_name, model, err);
}
