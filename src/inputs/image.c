#include "inputs/image.h"

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/buf.h"
#include "util/file.h"

enum { MAX_PIXELS = 1 << 27, BMP_HEADER_BYTES = 34 };

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic) {
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

bool im_image_recognise(const uint8_t *bytes, size_t size) {
    return starts_with(bytes, size, "BM") || starts_with(bytes, size, "\x89PNG") ||
           starts_with(bytes, size, "\xff\xd8\xff");
}

/* stb fills what a cut BMP or JPEG lacks with black or grey, and reports success. */
static bool is_whole(const uint8_t *bytes, size_t size, int64_t width, int64_t height) {
    if (starts_with(bytes, size, "BM")) {
        if (size < BMP_HEADER_BYTES)
            return false;
        bool old_header = im_read_le(bytes + 14, 4) == 12;
        uint64_t row_bits = (uint64_t)width * im_read_le(bytes + (old_header ? 24 : 28), 2);

        return im_read_le(bytes + 10, 4) + (row_bits + 31) / 32 * 4 * (uint64_t)(height - 1) +
                   (row_bits + 7) / 8 <=
               size;
    }
    if (bytes[0] != 0xff)
        return true;
    for (size_t i = size - 1; i > 0; i--) { /* The end marker must follow the last scan. */
        if (bytes[i - 1] == 0xff && (bytes[i] == 0xd9 || bytes[i] == 0xda))
            return bytes[i] == 0xd9;
    }
    return false;
}

static bool fail_image(const char *path, const char *cause, struct im_error *err) {
    return im_fail(err, IM_ERR_FILE, "cannot read the image %s: %s", path, cause);
}

static bool measure(GBytes *file, const char *path, int64_t *width, int64_t *height,
                    struct im_error *err) {
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    int columns, rows, channels;

    if (!im_image_recognise(bytes, size))
        return fail_image(path, "it is not a BMP, PNG or JPEG file", err);
    if (size > INT_MAX || !stbi_info_from_memory(bytes, (int)size, &columns, &rows, &channels))
        return fail_image(path, "its header is damaged, or its compression is not supported", err);
    *width = columns;
    *height = llabs(rows); /* negative in a top-down BMP */
    if (*width <= 0 || *height == 0 || *width * *height > MAX_PIXELS)
        return fail_image(path, "it is empty, or above the limit of 2^27 pixels", err);
    return is_whole(bytes, size, *width, *height) || fail_image(path, "it is cut short", err);
}

bool im_image_size(const char *path, int64_t *width, int64_t *height, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);

    return file && measure(file, path, width, height, err);
}

struct im_image *im_image_open(const char *path, int64_t channels, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);
    g_autoptr(im_image) image = g_new0(struct im_image, 1);
    int width, height, stored_channels;

    if (!file || !measure(file, path, &image->width, &image->height, err))
        return NULL;
    image->pixels = stbi_load_from_memory(g_bytes_get_data(file, NULL), (int)g_bytes_get_size(file),
                                          &width, &height, &stored_channels, (int)channels);
    if (!image->pixels) {
        const char *cause = stbi_failure_reason();

        fail_image(path, cause && *cause ? cause : "it is damaged", err);
        return NULL;
    }
    image->width = width;
    image->height = height;
    image->channels = channels;
    return g_steal_pointer(&image);
}

void im_image_free(struct im_image *image) {
    if (image)
        g_free(image->pixels);
    g_free(image);
}

/* stb has no filter that picks single pixels. */
static void pick_nearest(const struct im_image *from, const struct im_image *to) {
    for (int64_t i = 0; i < to->width * to->height; i++) {
        int64_t x = (2 * (i % to->width) + 1) * from->width / (2 * to->width);
        int64_t y = (2 * (i / to->width) + 1) * from->height / (2 * to->height);

        memcpy(to->pixels + i * to->channels, from->pixels + (y * from->width + x) * to->channels,
               (size_t)to->channels);
    }
}

void im_image_resize(struct im_image *image, enum im_resize resize, int64_t width, int64_t height) {
    if (width == image->width && height == image->height)
        return;
    struct im_image resized = {.width = width,
                               .height = height,
                               .channels = image->channels,
                               .pixels = g_malloc((size_t)(width * height * image->channels))};

    if (resize == IM_RESIZE_NEAREST)
        pick_nearest(image, &resized);
    else if (!stbir_resize_uint8_generic(
                 image->pixels, (int)image->width, (int)image->height, 0, resized.pixels,
                 (int)width, (int)height, 0, (int)image->channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                 STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL))
        g_error("out of memory");
    g_free(image->pixels);
    *image = resized;
}
