#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "inputs/elements.h"
#include "inputs/inputs.h"
#include "inputs/readers.h"

enum { ELEMENTS = 4096 };

/* The bytes for a model whose one input is [1,ELEMENTS]. */
static GBytes *generate(enum im_dtype type, const char *name, const char *seed) {
    g_autofree char *xml =
        g_strdup_printf("<net version='11'><layers><layer id='0' name='%s' type='Parameter'>"
                        "<data shape='1,%d' element_type='%s'/><output><port "
                        "id='0'/></output></layer></layers></net>",
                        name, ELEMENTS, im_dtype_name(type));
    struct im_error err = {0};
    g_autoptr(im_graph) graph = im_graph_parse((const uint8_t *)xml, strlen(xml), "model", &err);
    g_autoptr(im_settings) settings = im_settings_new();

    assert_true(graph && (!seed || im_settings_set(settings, "seed", seed, "test", &err)));
    g_autoptr(im_inputs) inputs = im_inputs_plan(graph, settings, IM_DIMS_FILL, &err);

    assert_non_null(inputs);
    return im_inputs_bytes(inputs, inputs->items, 0, type, &err);
}

static void the_seed_and_the_name_decide_the_values(void **state) {
    g_autoptr(GBytes) plain = generate(IM_DTYPE_FLOAT32, "x", NULL);
    g_autoptr(GBytes) again = generate(IM_DTYPE_FLOAT32, "x", "0");
    g_autoptr(GBytes) other_seed = generate(IM_DTYPE_FLOAT32, "x", "1");
    g_autoptr(GBytes) other_name = generate(IM_DTYPE_FLOAT32, "y", NULL);

    (void)state;
    assert_true(g_bytes_equal(plain, again));
    assert_false(g_bytes_equal(plain, other_seed));
    assert_false(g_bytes_equal(plain, other_name));
}

static void generated_floats_are_normal_and_spread(void **state) {
    static const enum im_dtype types[] = {IM_DTYPE_FLOAT16, IM_DTYPE_BFLOAT16, IM_DTYPE_FLOAT32,
                                          IM_DTYPE_FLOAT64};

    (void)state;
    for (size_t t = 0; t < G_N_ELEMENTS(types); t++) {
        g_autoptr(GBytes) bytes = generate(types[t], "x", NULL);
        double sum = 0;

        for (size_t i = 0; i < ELEMENTS; i++) {
            double value = im_element_read(g_bytes_get_data(bytes, NULL), types[t], i);

            assert_true(value >= 0x1p-14 && value <= 1);
            sum += value;
        }
        assert_true(fabs(sum / ELEMENTS - 0.5) < 0.03);
    }
}

static void every_16_bit_pattern_survives_reading_and_writing(void **state) {
    static const enum im_dtype types[] = {IM_DTYPE_FLOAT16, IM_DTYPE_BFLOAT16, IM_DTYPE_INT16,
                                          IM_DTYPE_UINT16};

    (void)state;
    for (size_t t = 0; t < G_N_ELEMENTS(types); t++) {
        for (uint64_t bits = 0; bits <= UINT16_MAX; bits++) {
            uint8_t bytes[2];

            im_write_le(bytes, bits, 2);
            double value = im_element_read(bytes, types[t], 0);

            im_element_write(bytes, types[t], 0, value);
            if (isnan(value))
                assert_true(isnan(im_element_read(bytes, types[t], 0)));
            else
                assert_int_equal(im_read_le(bytes, 2), bits);
        }
    }
}

/* An array of int32 in which each element is its own row-major index. */
static void write_counting_array(const struct im_array *array, struct im_buf *file) {
    const struct im_shape *shape = &array->shape;
    g_autoptr(GString) header = g_string_new(NULL);

    g_string_printf(header, "{'descr': '%ci4', 'fortran_order': %s, 'shape': (",
                    array->big_endian ? '>' : '<', array->fortran_order ? "True" : "False");
    for (int a = 0; a < shape->rank; a++)
        g_string_append_printf(header, "%d, ", (int)shape->dims[a]);
    g_string_append(header, "), }\n");
    im_buf_append(file, "\x93NUMPY\1\0", 8);
    im_buf_append_le(file, header->len, 2);
    im_buf_append(file, header->str, header->len);
    for (int64_t place = 0; place < im_shape_elements(shape); place++) {
        int64_t index = 0, rest = place;

        for (int a = 0; a < shape->rank; rest /= shape->dims[a++])
            index = index * shape->dims[a] + rest % shape->dims[a];
        uint32_t value = (uint32_t)(array->fortran_order ? index : place);

        im_buf_append_le(file, array->big_endian ? GUINT32_SWAP_LE_BE(value) : value, 4);
    }
}

static void any_array_reads_in_row_major_order_and_no_cut_one_does(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    (void)state;
    for (int trial = 0; trial < 300; trial++) {
        struct im_array written = {.shape.rank = g_rand_int_range(random, 0, 6),
                                   .big_endian = g_rand_boolean(random),
                                   .fortran_order = g_rand_boolean(random)},
                        read = {0};
        struct im_error err = {0};
        IM_AUTO_BUF file = {0};

        for (int a = 0; a < written.shape.rank; a++)
            written.shape.dims[a] = g_rand_int_range(random, 1, 5);
        write_counting_array(&written, &file);
        g_autoptr(GBytes) whole = g_bytes_new_static(file.data, file.size);
        g_autoptr(GBytes) cut =
            g_bytes_new_static(file.data, (size_t)g_rand_int_range(random, 0, (gint32)file.size));

        assert_true(im_npy_read(whole, &read, &err));
        assert_true(im_shape_equal(&read.shape, &written.shape));
        for (int64_t i = 0; i < im_shape_elements(&read.shape); i++)
            assert_int_equal(im_array_element(&read, (size_t)i), i);
        im_array_clear(&read);
        assert_false(im_npy_read(cut, &read, &err));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seed_and_the_name_decide_the_values),
        cmocka_unit_test(generated_floats_are_normal_and_spread),
        cmocka_unit_test(every_16_bit_pattern_survives_reading_and_writing),
        cmocka_unit_test(any_array_reads_in_row_major_order_and_no_cut_one_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
