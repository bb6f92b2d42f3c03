/* What the readers keep that no output shows whole. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "graph/graph.h"

/* `decode` multiplies 1 row of 4 by a 4 x 2 matrix, and `prefill` 8 rows. */
#define TWO_SIGNATURES IM_TEST_DATA "/two_signatures.tflite"

static void check_signature(const char *wanted, const char *name, const char *alias, int64_t macs) {
    struct im_error err = {0};
    g_autoptr(im_graph) graph =
        im_graph_open_with(TWO_SIGNATURES, &(struct im_graph_request){.signature = wanted}, &err);

    assert_true(graph && im_graph_infer(graph, &err));
    assert_int_equal(graph->signature_count, 2);
    assert_string_equal(graph->signatures[0], "prefill");
    assert_string_equal(graph->signatures[1], "decode");
    assert_string_equal(graph->signature, name);
    assert_string_equal(graph->inputs[0]->aliases[0], alias);
    assert_int_equal(graph->macs, macs);
}

static void a_signature_chooses_the_subgraph(void **state G_GNUC_UNUSED) {
    struct im_error err = {0};

    check_signature(NULL, "decode", "token", 8);
    check_signature("prefill", "prefill", "prompt", 64);
    assert_null(
        im_graph_open_with(TWO_SIGNATURES, &(struct im_graph_request){.signature = "x"}, &err));
    assert_non_null(strstr(err.message, "no signature 'x'; it has prefill, decode"));
}

/* Makes the bytes so far the content of a protobuf field. */
static void wrap(GString *message, int field) {
    g_string_prepend_c(message, (char)message->len);
    g_string_prepend_c(message, (char)(field << 3 | 2));
}

static void containers_keep_their_element_types(void **state G_GNUC_UNUSED) {
    enum { TENSOR = 1, SEQUENCE = 4, MAP = 5, OPTIONAL = 9, ELEMENT = 1, MAP_VALUE = 2 };
    enum { VALUE_TYPE = 2, GRAPH_INPUT = 11, MODEL_GRAPH = 7 };
    g_autoptr(GString) model = g_string_new("\x08\x01\x12\x04\x0a\x02\x08\x03"); /* float32 [3] */
    struct im_error err = {0};

    wrap(model, TENSOR);
    wrap(model, MAP_VALUE);
    g_string_prepend(model, "\x08\x08"); /* keys are strings */
    wrap(model, MAP);
    wrap(model, ELEMENT);
    wrap(model, SEQUENCE);
    wrap(model, ELEMENT);
    wrap(model, OPTIONAL);
    wrap(model, VALUE_TYPE);
    g_string_prepend(model, "\x0a\x01x"); /* its name */
    wrap(model, GRAPH_INPUT);
    wrap(model, MODEL_GRAPH);
    g_string_prepend(model, "\x08\x02"); /* the IR version */

    g_autoptr(im_graph) graph = im_graph_parse((uint8_t *)model->str, model->len, "model", &err);
    assert_non_null(graph);
    const struct im_container *optional = graph->inputs[0]->container;
    const struct im_container *sequence = optional->element->container;
    const struct im_container *map = sequence->element->container;

    assert_int_equal(optional->kind, IM_CONTAINER_OPTIONAL);
    assert_int_equal(sequence->kind, IM_CONTAINER_SEQUENCE);
    assert_int_equal(map->kind, IM_CONTAINER_MAP);
    assert_int_equal(map->key_type, IM_DTYPE_STRING);
    assert_int_equal(map->element->type, IM_DTYPE_FLOAT32);
    assert_int_equal(im_shape_elements(&map->element->shape), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_chooses_the_subgraph),
        cmocka_unit_test(containers_keep_their_element_types),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
