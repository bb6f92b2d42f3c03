#include "inputs/image.h"

#include <math.h>
#include <stb/stb_image.h>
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
        stbi_image_free(image->pixels);
    g_free(image);
}

/* The two source pixels around a target pixel's centre, and the weight of the second. */
struct neighbours {
    int64_t first, second;
    double weight;
};

static struct neighbours locate(enum im_resize resize, int64_t at, int64_t target, int64_t source) {
    if (resize == IM_RESIZE_NEAREST) {
        int64_t nearest = (2 * at + 1) * source / (2 * target);

        return (struct neighbours){nearest, nearest, 0};
    }
    double centre = fmax(((double)at + 0.5) * (double)source / (double)target - 0.5, 0);
    int64_t first = (int64_t)centre;

    return (struct neighbours){first, MIN(first + 1, source - 1), centre - (double)first};
}

void im_image_sample(const struct im_image *image, enum im_resize resize, int64_t x, int64_t y,
                     int64_t width, int64_t height, double *values) {
    struct neighbours across = locate(resize, x, width, image->width);
    struct neighbours down = locate(resize, y, height, image->height);
    const uint8_t *upper = image->pixels + down.first * image->width * image->channels;
    const uint8_t *lower = image->pixels + down.second * image->width * image->channels;

    for (int64_t c = 0; c < image->channels; c++) {
        int64_t left = across.first * image->channels + c;
        int64_t right = across.second * image->channels + c;
        double top = upper[left] + (upper[right] - upper[left]) * across.weight;
        double bottom = lower[left] + (lower[right] - lower[left]) * across.weight;

        values[c] = top + (bottom - top) * down.weight;
    }
}
