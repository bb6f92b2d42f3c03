#include "inputs/resize.h"

#include <math.h>

enum { WEIGHT_BITS = 22, HALF = 1 << (WEIGHT_BITS - 1) };

/* The old pixels that make one new pixel. */
struct tap {
    size_t first, count;
    int32_t *weights;
};

static double weight_at(enum im_resize resize, double distance) {
    double x = fabs(distance);

    if (resize == IM_RESIZE_LINEAR)
        return fmax(1 - x, 0);
    /* Keys's cubic with a = -0.5. */
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static struct tap make_tap(enum im_resize resize, int64_t old_size, double scale, int64_t place,
                           struct im_arena *arena) {
    double centre = ((double)place + 0.5) * scale, width = fmax(scale, 1), total = 0;
    double reach = resize == IM_RESIZE_CUBIC ? 2 * width : width;
    struct tap tap = {.first = (size_t)MIN((int64_t)centre, old_size - 1), .count = 1};

    if (resize != IM_RESIZE_NEAREST) {
        tap.first = (size_t)fmax(centre - reach + 0.5, 0);
        tap.count = (size_t)fmin(centre + reach + 0.5, (double)old_size) - tap.first;
    }
    tap.weights = im_arena_array(arena, tap.count, sizeof *tap.weights);
    tap.weights[0] = 1 << WEIGHT_BITS;
    if (resize == IM_RESIZE_NEAREST)
        return tap;
    for (size_t i = 0; i < tap.count; i++)
        total += weight_at(resize, ((double)(tap.first + i) - centre + 0.5) / width);
    for (size_t i = 0; i < tap.count; i++)
        tap.weights[i] =
            (int32_t)lround(weight_at(resize, ((double)(tap.first + i) - centre + 0.5) / width) /
                            total * (1 << WEIGHT_BITS));
    return tap;
}

static struct tap *make_taps(enum im_resize resize, int64_t old_size, struct im_resize_span span,
                             struct im_arena *arena) {
    struct tap *taps = im_arena_array(arena, (size_t)span.kept, sizeof *taps);

    for (int64_t i = 0; i < span.kept; i++)
        taps[i] = make_tap(old_size == span.size ? IM_RESIZE_NEAREST : resize, old_size,
                           (double)old_size / (double)span.size, span.first + i, arena);
    return taps;
}

static uint8_t to_pixel(int32_t sum) {
    return (uint8_t)MIN(MAX(sum, 0) >> WEIGHT_BITS, UINT8_MAX);
}

/* Makes three values at once, from those at `from` and each `step` after them. */
static inline void mix_three(const struct tap *tap, const uint8_t *from, size_t step, uint8_t *to) {
    int32_t first = HALF, second = HALF, third = HALF;

    for (size_t i = 0; i < tap->count; i++, from += step) {
        first += from[0] * tap->weights[i];
        second += from[1] * tap->weights[i];
        third += from[2] * tap->weights[i];
    }
    to[0] = to_pixel(first);
    to[1] = to_pixel(second);
    to[2] = to_pixel(third);
}

static inline void mix(const struct tap *tap, const uint8_t *from, size_t step, uint8_t *to,
                       size_t count) {
    size_t done = 0;

    for (; done + 3 <= count; done += 3)
        mix_three(tap, from + done, step, to + done);
    for (; done < count; done++) {
        int32_t sum = HALF;

        for (size_t i = 0; i < tap->count; i++)
            sum += from[done + i * step] * tap->weights[i];
        to[done] = to_pixel(sum);
    }
}

void im_image_resize(struct im_image *image, enum im_resize resize, struct im_resize_span across,
                     struct im_resize_span down) {
    if (across.size == image->width && across.kept == across.size && down.size == image->height &&
        down.kept == down.size)
        return;
    g_autoptr(im_arena) arena = im_arena_new();
    const struct tap *columns = make_taps(resize, image->width, across, arena);
    const struct tap *rows = make_taps(resize, image->height, down, arena);
    size_t channels = (size_t)image->channels, row_bytes = (size_t)across.kept * channels;
    size_t top = rows->first, bottom = rows[down.kept - 1].first + rows[down.kept - 1].count;
    g_autofree uint8_t *narrowed = g_malloc0((bottom - top) * row_bytes);
    uint8_t *pixels = g_malloc((size_t)down.kept * row_bytes);

    for (size_t y = top; y < bottom; y++) {
        const uint8_t *from = image->pixels + y * (size_t)image->width * channels;
        uint8_t *to = narrowed + (y - top) * row_bytes;

        for (size_t x = 0; x < (size_t)across.kept; x++)
            mix(&columns[x], from + columns[x].first * channels, channels, to + x * channels,
                channels);
    }
    for (size_t y = 0; y < (size_t)down.kept; y++)
        mix(&rows[y], narrowed + (rows[y].first - top) * row_bytes, row_bytes,
            pixels + y * row_bytes, row_bytes);
    g_free(image->pixels);
    *image = (struct im_image){across.kept, down.kept, image->channels, pixels};
}
