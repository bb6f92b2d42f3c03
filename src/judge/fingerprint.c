#include "judge/fingerprint.h"

#include <string.h>

#include "protocol/buf.h"

/* An estimated squared distance is the true one times chi-squared with 32 degrees over 32. These
 * hold 99% of that. */
static const double least_factor = 0.47, most_factor = 1.76;
/* What the rounding of the saved sums can account for. */
static const double rounding = 1e-12;

enum { SAVED_VALUES = IM_FINGERPRINT_SUMS + 1, VALUE_BYTES = 4, INPUT_DIGITS = 8 };

/* The finalizer of SplitMix64. Saved fingerprints depend on it. */
static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

void im_fingerprint_add(struct im_fingerprint *fingerprint, size_t output, double value) {
    size_t index = MIN(output, IM_FINGERPRINT_PARTS - 1);
    struct im_fingerprint_part *part = &fingerprint->parts[index];
    uint64_t place = part->count++, random = mix(place);

    fingerprint->part_count = MAX(fingerprint->part_count, index + 1);
    fingerprint->nan_count += !isfinite(value);
    if (!isfinite(value))
        return;
    part->squares += value * value;
    /* The first values each get a sum of their own, so a small output is kept exactly. */
    part->sums[(place < IM_FINGERPRINT_SUMS ? place : random) % IM_FINGERPRINT_SUMS] +=
        random >> 63 ? -value : value;
}

static char *inputs_hash(const struct im_tensor_infos *inputs) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < inputs->count; i++) {
        g_string_append_printf(text, "\n%s", inputs->items[i].name);
        for (int j = 0; j < inputs->items[i].shape.rank; j++)
            g_string_append_printf(text, " %jd", (intmax_t)inputs->items[i].shape.dims[j]);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* "iHASH COUNT:BASE64 ...": for each part the norm, then the sums over the norm, as float32. */
char *im_fingerprint_text(const struct im_fingerprint *fingerprint,
                          const struct im_tensor_infos *inputs) {
    g_autofree char *hash = inputs_hash(inputs);
    GString *text = g_string_append_len(g_string_new("i"), hash, INPUT_DIGITS);

    for (size_t i = 0; i < fingerprint->part_count; i++) {
        const struct im_fingerprint_part *part = &fingerprint->parts[i];
        double norm = sqrt(part->squares);
        uint32_t saved[SAVED_VALUES];

        for (size_t j = 0; j < SAVED_VALUES; j++) {
            float value = (float)(j == 0     ? fmin(norm, G_MAXFLOAT)
                                  : norm > 0 ? part->sums[j - 1] / norm
                                             : 0);

            memcpy(&saved[j], &value, VALUE_BYTES);
            saved[j] = GUINT32_TO_LE(saved[j]);
        }
        g_autofree char *encoded = g_base64_encode((const guchar *)saved, sizeof saved);

        g_string_append_printf(text, " %ju:%s", (uintmax_t)part->count, encoded);
    }
    return g_string_free(text, FALSE);
}

static bool read_part(const char *text, uint64_t *count, float *values) {
    char *end;
    gsize size = 0;

    *count = g_ascii_strtoull(text, &end, 10);
    g_autofree guchar *bytes = *end == ':' ? g_base64_decode(end + 1, &size) : NULL;

    for (size_t i = 0; size == (gsize)SAVED_VALUES * VALUE_BYTES && i < SAVED_VALUES; i++) {
        uint32_t saved = (uint32_t)im_read_le(bytes + i * VALUE_BYTES, VALUE_BYTES);

        memcpy(&values[i], &saved, VALUE_BYTES);
        if (!isfinite(values[i]))
            return false;
    }
    return size == (gsize)SAVED_VALUES * VALUE_BYTES;
}

/* Keeps the worst. Between vectors of length 1, the squared distance is 2 (1 - cosine). */
static void add_part(struct im_agreement *agreement, const float *a, const float *b, bool exact) {
    double gap = 0, scale = a[0] == b[0] ? 1 : (double)b[0] / a[0];

    for (size_t i = 1; i < SAVED_VALUES; i++)
        gap += pow((double)a[i] - b[i], 2) / 2;
    gap = (a[0] == 0) != (b[0] == 0) ? 1 : gap < rounding ? 0 : fmin(gap, 2);
    agreement->figures.cosine = fmin(agreement->figures.cosine, 1 - gap);
    agreement->cosine_low = fmin(agreement->cosine_low, 1 - gap / (exact ? 1 : least_factor));
    agreement->cosine_high = fmin(agreement->cosine_high, 1 - gap / (exact ? 1 : most_factor));
    agreement->scale_error = fmax(agreement->scale_error, fabs(scale - 1));
    agreement->error = fmax(agreement->error, sqrt(pow(scale - 1, 2) + 2 * scale * gap));
}

/* Returns why they cannot be compared, or NULL. */
static const char *compare_texts(struct im_agreement *agreement, const char *a, const char *b) {
    if (!a || !b)
        return "a side was saved without a fingerprint of them; measure it again";
    g_auto(GStrv) before = g_strsplit(a, " ", IM_FINGERPRINT_PARTS + 2);
    g_auto(GStrv) after = g_strsplit(b, " ", IM_FINGERPRINT_PARTS + 2);

    if (!before[0] || g_strcmp0(before[0], after[0]) != 0)
        return "the two sides have different inputs";
    if (g_strv_length(before) != g_strv_length(after))
        return "the two sides have different outputs";
    for (size_t i = 1; before[i]; i++) {
        float first[SAVED_VALUES], second[SAVED_VALUES];
        uint64_t first_count, second_count;

        if (!read_part(before[i], &first_count, first) ||
            !read_part(after[i], &second_count, second))
            return "a fingerprint is damaged";
        if (first_count != second_count)
            return "the shapes of the outputs differ";
        add_part(agreement, first, second, first_count <= IM_FINGERPRINT_SUMS);
    }
    return NULL;
}

static int64_t nan_count(const struct im_repeats *repeats) {
    double count = im_repeats_figure(repeats, IM_METRIC(nan_outputs));

    return count >= 0 && count < 1e18 ? (int64_t)count : IM_UNKNOWN;
}

struct im_agreement *im_fingerprint_compare(const struct im_repeats *baseline,
                                            const struct im_repeats *current,
                                            struct im_arena *arena) {
    struct im_agreement *agreement = im_agreement_new(arena);
    struct im_agreement_figures *figures = &agreement->figures;

    agreement->estimated = true;
    agreement->cosine_low = agreement->cosine_high = NAN;
    agreement->reason =
        compare_texts(agreement, baseline->output_fingerprint, current->output_fingerprint);
    figures->baseline_nan = nan_count(baseline);
    figures->candidate_nan = nan_count(current);
    agreement->nan_differs =
        figures->baseline_nan >= 0 && figures->candidate_nan > figures->baseline_nan;
    return agreement;
}
