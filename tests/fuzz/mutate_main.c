/* Stands in for libFuzzer: `fuzz_x RUNS SEED_FILE...` feeds the target each file, then RUNS seeded
 * mutations of them. The input that crashes is left in $IM_FUZZ_LAST, if that names a file. */
#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void feed(const GByteArray *input) {
    /* An exact copy, so that reading one byte too far is seen. */
    uint8_t *copy = malloc(MAX(input->len, 1));
    const char *last = getenv("IM_FUZZ_LAST");

    if (input->len)
        memcpy(copy, input->data, input->len);
    if (last)
        g_file_set_contents(last, (const char *)copy, input->len, NULL);
    LLVMFuzzerTestOneInput(copy, input->len);
    free(copy);
}

static void mutate(GRand *random, GByteArray *input) {
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '"', '\n', '-', '9'};

    if (input->len == 0)
        return;
    guint at = (guint)g_rand_int_range(random, 0, (gint32)input->len);
    guint span = (guint)g_rand_int_range(random, 1, 17);

    span = MIN(span, input->len - at);
    switch (g_rand_int_range(random, 0, 8)) {
    case 0:
        g_byte_array_set_size(input, at);
        break;
    case 1:
        g_byte_array_remove_range(input, at, span);
        break;
    case 2:
        memmove(input->data + g_rand_int_range(random, 0, (gint32)(input->len - span + 1)),
                input->data + at, span);
        break;
    case 3:
    case 4:
        input->data[at] = edges[g_rand_int_range(random, 0, sizeof edges)];
        break;
    default:
        input->data[at] ^= (uint8_t)(1 << g_rand_int_range(random, 0, 8));
    }
}

static GByteArray *copy_of(const GByteArray *seed) {
    return g_byte_array_append(g_byte_array_new(), seed->data, seed->len);
}

int main(int argc, char **argv) {
    g_autoptr(GPtrArray) seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int i = 2; i < argc; i++) {
        char *bytes;
        gsize size;

        if (!g_file_get_contents(argv[i], &bytes, &size, NULL)) {
            fprintf(stderr, "cannot read %s\n", argv[i]);
            return 2;
        }
        g_ptr_array_add(seeds, g_byte_array_new_take((guint8 *)bytes, size));
        feed(seeds->pdata[seeds->len - 1]);
    }
    if (seeds->len == 0) {
        fprintf(stderr, "usage: %s RUNS SEED_FILE...\n", argv[0]);
        return 2;
    }
    long runs = strtol(argv[1], NULL, 10);

    for (long run = 0; run < runs; run++) {
        g_autoptr(GByteArray) input = copy_of(seeds->pdata[run % seeds->len]);

        for (int count = g_rand_int_range(random, 1, 5); count > 0; count--)
            mutate(random, input);
        feed(input);
    }
    printf("%ld runs\n", runs);
    return 0;
}
