#include "inputs/image_chunks.h"

#include <glib.h>
#include <libexif/exif-data.h>
#include <string.h>

#include "protocol/buf.h"

#define EXIF_MARK "Exif\0"

enum { TAG_BYTES = 4, CHUNK_HEADER_BYTES = 8, MAX_EXIF_BYTES = 65000 };
enum { PNG_FIRST_CHUNK = 8, PNG_CHECKSUM_BYTES = 4, WEBP_TAG_AT = 8, WEBP_FIRST_CHUNK = 12 };
enum {
    JPEG_MARK = 0xff,
    JPEG_FIRST_SEGMENT = 0xc0,
    JPEG_RESTART = 0xd0,
    JPEG_END = 0xd9,
    JPEG_APP1 = 0xe1
};

static bool has(const uint8_t *bytes, size_t size, size_t at, const char *text) {
    return size >= at + strlen(text) && memcmp(bytes + at, text, strlen(text)) == 0;
}

static size_t read_big_endian(const uint8_t *bytes, size_t count) {
    size_t value = 0;

    for (size_t i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

enum im_image_format im_image_format(const uint8_t *bytes, size_t size) {
    if (has(bytes, size, 0, "BM"))
        return IM_IMAGE_BMP;
    if (has(bytes, size, 0, "\x89PNG"))
        return IM_IMAGE_PNG;
    if (has(bytes, size, 0, "\xff\xd8\xff"))
        return IM_IMAGE_JPEG;
    return has(bytes, size, 0, "RIFF") && has(bytes, size, WEBP_TAG_AT, "WEBP") ? IM_IMAGE_WEBP
                                                                                : IM_IMAGE_UNKNOWN;
}

/* libexif wants the mark that JPEG puts first, and that PNG and WebP mostly leave out. */
static unsigned read_orientation(const uint8_t *exif, size_t size) {
    g_autoptr(GByteArray) marked = g_byte_array_new();
    ExifData *data = exif_data_new();
    unsigned orientation = 0;

    if (!has(exif, size, 0, EXIF_MARK))
        g_byte_array_append(marked, (const uint8_t *)EXIF_MARK, sizeof EXIF_MARK);
    g_byte_array_append(marked, exif, (guint)MIN(size, MAX_EXIF_BYTES));
    exif_data_load_data(data, marked->data, marked->len);
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);

    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        orientation = exif_get_short(entry->data, exif_data_get_byte_order(data));
    exif_data_unref(data);
    return orientation;
}

/* From the start, since a thumbnail has an end of its own, and a phone may append a whole video. */
static struct im_image_chunks walk_jpeg(const uint8_t *bytes, size_t size) {
    struct im_image_chunks chunks = {.cut = true};

    for (size_t at = 2; at + 2 <= size && chunks.cut; at++) {
        uint8_t code = bytes[at + 1];

        if (bytes[at] != JPEG_MARK || code < JPEG_FIRST_SEGMENT || code == JPEG_MARK)
            continue;
        chunks.cut = code != JPEG_END;
        if ((code >= JPEG_RESTART && code <= JPEG_END) || at + 4 > size)
            continue;
        size_t length = MIN(read_big_endian(bytes + at + 2, 2), size - at - 2);

        if (code == JPEG_APP1 && !chunks.orientation && has(bytes + at + 2, length, 2, EXIF_MARK))
            chunks.orientation = read_orientation(bytes + at + 4, length - 2);
        at += length + 1;
    }
    return chunks;
}

/* A PNG chunk is a length, a tag, data and a checksum; a WebP chunk a tag, a length and padded
 * data. */
static unsigned find_orientation(const uint8_t *bytes, size_t size, bool png) {
    for (size_t at = png ? PNG_FIRST_CHUNK : WEBP_FIRST_CHUNK; at + CHUNK_HEADER_BYTES <= size;) {
        size_t length =
            png ? read_big_endian(bytes + at, 4) : (size_t)im_read_le(bytes + at + TAG_BYTES, 4);
        bool is_exif =
            png ? has(bytes, size, at + TAG_BYTES, "eXIf") : has(bytes, size, at, "EXIF");

        at += CHUNK_HEADER_BYTES;
        if (length > size - at)
            break;
        if (is_exif)
            return read_orientation(bytes + at, length);
        at += length + (png ? PNG_CHECKSUM_BYTES : length % 2);
    }
    return 0;
}

struct im_image_chunks im_image_read_chunks(const uint8_t *bytes, size_t size) {
    enum im_image_format format = im_image_format(bytes, size);

    if (format == IM_IMAGE_JPEG)
        return walk_jpeg(bytes, size);
    if (format != IM_IMAGE_PNG && format != IM_IMAGE_WEBP)
        return (struct im_image_chunks){0};
    return (struct im_image_chunks){.orientation =
                                        find_orientation(bytes, size, format == IM_IMAGE_PNG)};
}
