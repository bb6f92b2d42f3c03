#include "inputs/image.h"

#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include "inputs/image_chunks.h"
#include "protocol/buf.h"
#include "util/file.h"

enum { MAX_PIXELS = 1 << 27, RGBA = 4 };
enum { BMP_PIXELS_AT = 10, BMP_INFO_AT = 14, BMP_HEADER_BYTES = 34 };
enum { BMP_OLD_INFO_BYTES = 12, BMP_OLD_DEPTH_AT = 24, BMP_DEPTH_AT = 28 };

/* EXIF's orientations: how the stored pixels must be moved to be shown. */
static const struct turn {
    bool transposed, mirrored, upside_down; /* the last two of the stored picture */
} turns[] = {
    [2] = {.mirrored = true},
    [3] = {.mirrored = true, .upside_down = true},
    [4] = {.upside_down = true},
    [5] = {.transposed = true},
    [6] = {.transposed = true, .upside_down = true},
    [7] = {.transposed = true, .mirrored = true, .upside_down = true},
    [8] = {.transposed = true, .mirrored = true},
};

struct header {
    enum im_image_format format;
    int64_t width, height; /* as stored */
    struct turn turn;
    bool cmyk;
};

bool im_image_recognise(GBytes *file) {
    return im_image_format(g_bytes_get_data(file, NULL), g_bytes_get_size(file)) !=
           IM_IMAGE_UNKNOWN;
}

/* stb fills what a cut BMP lacks with black, and reports success. */
static bool is_whole_bmp(const uint8_t *bytes, size_t size, const struct header *header) {
    if (size < BMP_HEADER_BYTES)
        return false;
    bool old = im_read_le(bytes + BMP_INFO_AT, 4) == BMP_OLD_INFO_BYTES;
    uint64_t row_bits =
        (uint64_t)header->width * im_read_le(bytes + (old ? BMP_OLD_DEPTH_AT : BMP_DEPTH_AT), 2);

    return im_read_le(bytes + BMP_PIXELS_AT, 4) +
               (row_bits + 31) / 32 * 4 * (uint64_t)(header->height - 1) + (row_bits + 7) / 8 <=
           size;
}

static bool fail_image(const char *path, const char *cause, struct im_error *err) {
    return im_fail(err, IM_ERR_FILE, "cannot read the image %s: %s", path, cause);
}

static bool read_jpeg_size(const uint8_t *bytes, size_t size, int *columns, int *rows, bool *cmyk) {
    tjhandle decoder = tjInitDecompress();
    int subsampling, space = TJCS_RGB;

    /* It also fails for a mere warning, or an unusual subsampling, once the size is read. */
    (void)tjDecompressHeader3(decoder, bytes, size, columns, rows, &subsampling, &space);
    tjDestroy(decoder);
    *cmyk = space == TJCS_CMYK || space == TJCS_YCCK;
    return *columns > 0;
}

static bool read_header(GBytes *file, const char *path, struct header *header,
                        struct im_error *err) {
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    int columns = 0, rows = 0, channels;

    header->format = im_image_format(bytes, size);
    if (header->format == IM_IMAGE_UNKNOWN)
        return fail_image(path, "it is not a BMP, PNG, JPEG or WebP file", err);
    if (size > INT_MAX ||
        !(header->format == IM_IMAGE_WEBP ? WebPGetInfo(bytes, size, &columns, &rows)
          : header->format == IM_IMAGE_JPEG
              ? read_jpeg_size(bytes, size, &columns, &rows, &header->cmyk)
              : stbi_info_from_memory(bytes, (int)size, &columns, &rows, &channels)))
        return fail_image(path, "its header is damaged, or its compression is not supported", err);
    header->width = columns;
    header->height = llabs(rows); /* negative in a top-down BMP */
    if (header->width <= 0 || header->height == 0 || header->width * header->height > MAX_PIXELS)
        return fail_image(path, "it is empty, or above the limit of 2^27 pixels", err);
    struct im_image_chunks chunks = im_image_read_chunks(bytes, size);

    header->turn = turns[chunks.orientation < G_N_ELEMENTS(turns) ? chunks.orientation : 0];
    return (header->format == IM_IMAGE_BMP ? is_whole_bmp(bytes, size, header) : !chunks.cut) ||
           fail_image(path, "it is cut short", err);
}

bool im_image_size(const char *path, int64_t *width, int64_t *height, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);
    struct header header = {0};

    if (!file || !read_header(file, path, &header, err))
        return false;
    *width = header.turn.transposed ? header.height : header.width;
    *height = header.turn.transposed ? header.width : header.height;
    return true;
}

/* With stb's weights, so that all formats agree. */
static uint8_t grey_of(const uint8_t *rgb) {
    return (uint8_t)((77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8);
}

static uint8_t *decode_webp(GBytes *file, const struct im_image *image) {
    size_t count = (size_t)(image->width * image->height),
           step = image->channels == RGBA ? RGBA : 3;
    g_autofree uint8_t *pixels = g_malloc(count * step);

    if (!(step == RGBA ? WebPDecodeRGBAInto
                       : WebPDecodeRGBInto)(g_bytes_get_data(file, NULL), g_bytes_get_size(file),
                                            pixels, count * step, (int)image->width * (int)step))
        return NULL;
    for (size_t i = 0; image->channels == 1 && i < count; i++)
        pixels[i] = grey_of(pixels + 3 * i);
    return g_steal_pointer(&pixels);
}

/* Adobe stores CMYK inverted, so black scales the other three. */
static void cmyk_to_channels(uint8_t *pixels, size_t count, size_t channels) {
    for (size_t i = 0; i < count; i++) {
        uint8_t colour[RGBA] = {[3] = UINT8_MAX};

        for (size_t c = 0; c < 3; c++)
            colour[c] = (uint8_t)((pixels[4 * i + c] * pixels[4 * i + 3] + 127) / UINT8_MAX);
        if (channels == 1)
            colour[0] = grey_of(colour);
        memcpy(pixels + i * channels, colour, channels);
    }
}

/* Cameras pad their segments, which harms nothing. Other corrupt data would come out grey. */
static bool is_harmless(tjhandle decoder) {
    const char *message = tjGetErrorStr2(decoder);

    return tjGetErrorCode(decoder) == TJERR_WARNING &&
           (strstr(message, "extraneous bytes") ||
            !(strstr(message, "Corrupt") || strstr(message, "Premature")));
}

/* With the library that Pillow uses, so that the pixels are those behind published scores. */
static uint8_t *decode_jpeg(GBytes *file, const struct im_image *image, bool cmyk) {
    size_t size, count = (size_t)(image->width * image->height);
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    tjhandle decoder = tjInitDecompress();
    int format = cmyk                      ? TJPF_CMYK
                 : image->channels == 1    ? TJPF_GRAY
                 : image->channels == RGBA ? TJPF_RGBA
                                           : TJPF_RGB;
    g_autofree uint8_t *pixels = g_malloc0(count * (size_t)tjPixelSize[format]);
    bool ok = tjDecompress2(decoder, bytes, size, pixels, (int)image->width, 0, (int)image->height,
                            format, TJFLAG_LIMITSCANS) == 0 ||
              is_harmless(decoder);

    tjDestroy(decoder);
    if (ok && cmyk)
        cmyk_to_channels(pixels, count, (size_t)image->channels);
    return ok ? g_steal_pointer(&pixels) : NULL;
}

static void apply_turn(struct im_image *image, struct turn turn) {
    if (!turn.transposed && !turn.mirrored && !turn.upside_down)
        return;
    struct im_image stored = *image;

    image->width = turn.transposed ? stored.height : stored.width;
    image->height = turn.transposed ? stored.width : stored.height;
    image->pixels = g_malloc((size_t)(image->width * image->height * image->channels));
    for (int64_t y = 0; y < stored.height; y++) {
        for (int64_t x = 0; x < stored.width; x++) {
            int64_t across = turn.mirrored ? stored.width - 1 - x : x;
            int64_t down = turn.upside_down ? stored.height - 1 - y : y;
            int64_t place =
                turn.transposed ? across * image->width + down : down * image->width + across;

            memcpy(image->pixels + place * image->channels,
                   stored.pixels + (y * stored.width + x) * image->channels,
                   (size_t)image->channels);
        }
    }
    g_free(stored.pixels);
}

struct im_image *im_image_decode(GBytes *file, const char *path, int64_t channels,
                                 struct im_error *err) {
    g_autoptr(im_image) image = g_new0(struct im_image, 1);
    struct header header = {0};

    if (!read_header(file, path, &header, err))
        return NULL;
    int width = (int)header.width, height = (int)header.height, stored_channels;
    const char *cause = NULL;

    *image = (struct im_image){.width = width, .height = height, .channels = channels};
    if (header.format == IM_IMAGE_WEBP) {
        image->pixels = decode_webp(file, image);
        cause = "it is cut short, damaged or animated";
    } else if (header.format == IM_IMAGE_JPEG) {
        image->pixels = decode_jpeg(file, image, header.cmyk);
    } else {
        image->pixels =
            stbi_load_from_memory(g_bytes_get_data(file, NULL), (int)g_bytes_get_size(file), &width,
                                  &height, &stored_channels, (int)channels);
        cause = stbi_failure_reason();
    }
    if (!image->pixels) {
        fail_image(path, cause && *cause ? cause : "it is damaged", err);
        return NULL;
    }
    image->width = width;
    image->height = height;
    apply_turn(image, header.turn);
    return g_steal_pointer(&image);
}

struct im_image *im_image_open(const char *path, int64_t channels, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);

    return file ? im_image_decode(file, path, channels, err) : NULL;
}

void im_image_free(struct im_image *image) {
    if (image)
        g_free(image->pixels);
    g_free(image);
}
