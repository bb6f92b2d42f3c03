/* What a plan tells the measuring side: shapes per set, further sizes, containers, deciders. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "inputs/elements.h"
#include "inputs/inputs.h"
#include "util/file.h"

enum { FLOAT = 1, INT64 = 7, STRING = 8 }; /* ONNX's codes */

struct fixture {
    struct im_arena *arena;
    struct im_settings *settings;
    struct im_graph *graph;
    struct im_inputs *inputs;
    char *folder;
    struct im_error err;
};

static int set_up(void **state) {
    struct fixture *f = *state = g_new0(struct fixture, 1);

    f->arena = im_arena_new();
    f->settings = im_settings_new();
    f->folder = g_dir_make_tmp(NULL, NULL);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *f = *state;

    im_inputs_free(f->inputs);
    im_graph_free(f->graph);
    im_settings_free(f->settings);
    im_arena_free(f->arena);
    im_folder_remove(f->folder, &f->err);
    g_free(f->folder);
    g_free(f);
    return 0;
}

/* Protobuf as C strings, which works while no byte is zero. */
static const char *field(struct fixture *f, int number, const char *content) {
    int size = (int)strlen(content), tag = number << 3 | 2;

    return size < 128 ? im_arena_printf(f->arena, "%c%c%s", tag, size, content)
                      : im_arena_printf(f->arena, "%c%c%c%s", tag, size | 128, size >> 7, content);
}

/* Each letter of `dims` is a named dimension, and each digit a size. */
static const char *tensor_type(struct fixture *f, int type, const char *dims) {
    const char *shape = "";

    for (; *dims; dims++) {
        const char *dim = g_ascii_isdigit(*dims) ? im_arena_printf(f->arena, "\x08%c", *dims - '0')
                                                 : field(f, 2, (char[]){*dims, 0});

        shape = im_arena_printf(f->arena, "%s%s", shape, field(f, 1, dim));
    }
    return field(f, 1,
                 im_arena_printf(f->arena, "\x08%c%s", type, *shape ? field(f, 2, shape) : ""));
}

static const char *input(struct fixture *f, const char *name, const char *type) {
    return field(f, 11, im_arena_printf(f->arena, "%s%s", field(f, 1, name), field(f, 2, type)));
}

/* Each letter of `operands` is a tensor's name. */
static const char *node(struct fixture *f, const char *op, const char *operands,
                        const char *result) {
    const char *text = im_arena_printf(f->arena, "%s%s", field(f, 2, result), field(f, 4, op));

    for (; *operands; operands++)
        text = im_arena_printf(f->arena, "%s%s", text, field(f, 1, (char[]){*operands, 0}));
    return field(f, 1, text);
}

/* The model's output is "y". */
#define MODEL(f, ...) read_model(f, g_strconcat(__VA_ARGS__, field(f, 12, field(f, 1, "y")), NULL))

static void read_model(struct fixture *f, char *graph) {
    const char *model =
        im_arena_printf(f->arena, "\x08\x08%s%s", field(f, 7, graph), field(f, 8, "\x10\x11"));

    g_free(graph);
    f->graph = im_graph_parse((const uint8_t *)model, strlen(model), "model.onnx", &f->err);
    assert_non_null(f->graph);
}

static void set(struct fixture *f, const char *option, const char *value) {
    assert_true(im_settings_set(f->settings, option, value, "test", &f->err));
}

static void plan(struct fixture *f) {
    f->inputs = im_inputs_plan(f->graph, f->settings, IM_DIMS_FILL, &f->err);
    assert_string_equal(f->err.message, "");
}

static void assert_shape(const struct im_shape *shape, const char *expected) {
    IM_AUTO_BUF text = {0};

    im_shape_print(shape, &text);
    assert_string_equal(im_buf_text(&text), expected);
}

static const char *write_file(struct fixture *f, const char *name, const void *bytes, size_t size) {
    const char *path = im_arena_printf(f->arena, "%s/%s", f->folder, name);

    assert_true(im_file_replace(path, bytes, size, &f->err));
    return path;
}

static void a_list_of_shapes_gives_each_set_its_own_shapes_and_macs(void **state) {
    struct fixture *f = *state;

    MODEL(f, node(f, "MatMul", "xw", "y"), input(f, "x", tensor_type(f, FLOAT, "bt4")),
          input(f, "w", tensor_type(f, FLOAT, "45")),
          input(f, "mask", tensor_type(f, INT64, "bt")));
    set(f, "shape", "x[1,8,4][1,16,4][1,8,4]");
    plan(f);
    assert_int_equal(f->inputs->set_count, 3);
    assert_int_equal(f->inputs->group_count, 2);
    for (size_t i = 0; i < 3; i++) {
        g_autoptr(GBytes) mask =
            im_inputs_bytes(f->inputs, &f->inputs->items[2], i, IM_DTYPE_INT64, &f->err);
        size_t tokens = i == 1 ? 16 : 8;

        assert_int_equal(f->inputs->sets[i].macs, tokens * 4 * 5);
        assert_int_equal(f->inputs->sets[i].group, i == 1);
        assert_int_equal(g_bytes_get_size(mask), tokens * sizeof(int64_t));
    }
    assert_shape(&f->inputs->items[0].common_shape, "[1,?,4]");
    assert_int_equal(f->graph->macs, 8 * 4 * 5);
    assert_int_equal(f->inputs->dims.count, 1);
    assert_string_equal(f->inputs->dims.items[0], "b=1");
    assert_int_equal(f->inputs->notes.count, 0);
}

static void each_file_of_a_folder_has_its_own_length_and_name(void **state) {
    struct fixture *f = *state;
    const char *paths[] = {write_file(f, "a.csv", "1,2,3", 5),
                           write_file(f, "b.csv", "4,5,6,7,8", 9)};

    MODEL(f, node(f, "Relu", "x", "y"), input(f, "x", tensor_type(f, FLOAT, "1t")),
          input(f, "length", tensor_type(f, INT64, "1")));
    set(f, "input", im_arena_printf(f->arena, "x=%s", f->folder));
    plan(f);
    assert_int_equal(f->inputs->files.count, 2);
    for (size_t i = 0; i < 2; i++) {
        g_autoptr(GBytes) x =
            im_inputs_bytes(f->inputs, &f->inputs->items[0], i, IM_DTYPE_FLOAT32, &f->err);
        g_autoptr(GBytes) length =
            im_inputs_bytes(f->inputs, &f->inputs->items[1], i, IM_DTYPE_INT64, &f->err);

        assert_string_equal(im_inputs_set_name(f->inputs, i), paths[i]);
        assert_string_equal(f->inputs->files.items[i], paths[i]);
        assert_shape(im_inputs_shape(f->inputs, f->inputs->items, i), i ? "[1,5]" : "[1,3]");
        assert_int_equal(im_element_read(g_bytes_get_data(x, NULL), IM_DTYPE_FLOAT32, 2),
                         i ? 6 : 3);
        assert_int_equal(im_read_le(g_bytes_get_data(length, NULL), 8), i ? 5 : 3);
    }
}

static void a_stated_sample_rate_gives_the_seconds_of_sound(void **state) {
    struct fixture *f = *state;

    MODEL(f, node(f, "Relu", "x", "y"), input(f, "x", tensor_type(f, FLOAT, "bt")),
          input(f, "sr", tensor_type(f, INT64, "1")));
    set(f, "shape", "x[2,6000]");
    set(f, "fill", "sr=8000");
    plan(f);
    assert_true(f->inputs->sets[0].sound_seconds == 1.5);
}

static void other_sizes_differ_and_end_with_the_first_plan(void **state) {
    struct fixture *f = *state;
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);

    MODEL(f, node(f, "Identity", "x", "y"), input(f, "x", tensor_type(f, INT64, "1t")));
    plan(f);
    do {
        int64_t size = f->inputs->sets[0].shapes[0].dims[1];

        assert_true(g_hash_table_add(sizes, GSIZE_TO_POINTER((size_t)size)));
        assert_int_equal(f->inputs->notes.count, 1);
        assert_non_null(
            strstr(f->inputs->notes.items[0], im_arena_printf(f->arena, "x[1,%d]", (int)size)));
    } while (im_inputs_try_other_sizes(f->inputs));
    assert_true(g_hash_table_contains(sizes, GSIZE_TO_POINTER(4096)));
    assert_shape(&f->graph->inputs[0]->shape, "[1,128]");
    assert_false(im_inputs_try_other_sizes(f->inputs));
}

static void only_values_that_reach_a_search_or_a_size_decide_the_work(void **state) {
    struct fixture *f = *state;
    const char *vector = tensor_type(f, FLOAT, "4");

    MODEL(f, node(f, "Relu", "a", "r"), node(f, "NonZero", "r", "n"), node(f, "Shape", "b", "s"),
          node(f, "ConstantOfShape", "s", "z"), node(f, "Expand", "cd", "y"), input(f, "a", vector),
          input(f, "b", vector), input(f, "c", vector), input(f, "d", tensor_type(f, INT64, "2")));
    plan(f);
    assert_string_equal(f->inputs->items[0].decides->op, "NonZero");
    assert_null(f->inputs->items[1].decides);
    assert_null(f->inputs->items[2].decides);
    assert_string_equal(f->inputs->items[3].decides->op, "Expand");
}

static void a_container_is_planned_by_its_elements(void **state) {
    struct fixture *f = *state;
    const char *element = field(f, 1, tensor_type(f, FLOAT, "23"));
    const char *entries =
        im_arena_printf(f->arena, "\x08%c%s", STRING, field(f, 2, tensor_type(f, FLOAT, "")));

    MODEL(f, node(f, "SequenceLength", "s", "y"), input(f, "s", field(f, 4, element)),
          input(f, "m", field(f, 5, entries)), input(f, "o", field(f, 9, element)));
    plan(f);
    const struct im_input *items = f->inputs->items;
    g_autoptr(GBytes) bytes = im_inputs_bytes(f->inputs, items, 0, IM_DTYPE_UNKNOWN, &f->err);

    assert_int_equal(items[0].container->kind, IM_CONTAINER_SEQUENCE);
    assert_int_equal(g_bytes_get_size(bytes), 4 * 2 * 3 * sizeof(float));
    assert_int_equal(items[1].container->key_type, IM_DTYPE_STRING);
    assert_int_equal(items[1].keys.count, 1);
    assert_shape(&items[1].tensor->shape, "[1]");
    assert_null(items[2].container);
    assert_shape(&items[2].tensor->shape, "[2,3]");
}

static void a_model_that_we_cannot_read_is_planned_from_its_ports(void **state) {
    struct fixture *f = *state;
    const struct im_graph_request request = {.accept_opaque = true};
    const struct im_port ports[] = {
        {.name = "image",
         .type = IM_DTYPE_FLOAT32,
         .shape = {4, {IM_UNKNOWN, 3, IM_UNKNOWN, IM_UNKNOWN}},
         .dim_names = (const char *[]){"batch", NULL, NULL, NULL}},
    };

    f->graph =
        im_graph_open_with(write_file(f, "m.ort", "\x14\0\0\0ORTM\0\0\0\0", 12), &request, &f->err);
    assert_non_null(f->graph);
    set(f, "dim", "batch=2");
    plan(f);
    assert_true(f->inputs->pending);
    assert_false(im_inputs_adopt_ports(f->inputs, ports, 0, &f->err));
    assert_true(f->inputs->pending);
    assert_true(im_inputs_adopt_ports(f->inputs, ports, G_N_ELEMENTS(ports), &f->err));
    assert_shape(im_inputs_shape(f->inputs, im_inputs_find(f->inputs, "image"), 0),
                 "[2,3,224,224]");
    assert_int_equal(f->inputs->batch, 2);
    assert_false(f->inputs->sets[0].macs_complete);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_list_of_shapes_gives_each_set_its_own_shapes_and_macs),
        TEST(each_file_of_a_folder_has_its_own_length_and_name),
        TEST(a_stated_sample_rate_gives_the_seconds_of_sound),
        TEST(other_sizes_differ_and_end_with_the_first_plan),
        TEST(only_values_that_reach_a_search_or_a_size_decide_the_work),
        TEST(a_container_is_planned_by_its_elements),
        TEST(a_model_that_we_cannot_read_is_planned_from_its_ports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
