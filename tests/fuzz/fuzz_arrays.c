#include "inputs/elements.h"
#include "inputs/readers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_all(bool valid, struct im_array *array) {
    int64_t count = valid ? im_shape_elements(&array->shape) : 0;

    g_assert(!valid || !array->texts || array->texts->len == count);
    for (int64_t i = 0; im_element_supported(array->type) && i < count; i++)
        im_array_element(array, (size_t)i);
    im_array_clear(array);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GBytes) file = g_bytes_new_static(bytes, size);
    struct im_error err = {0};
    struct im_array array = {0};
    g_auto(GStrv) names = im_npz_names(file, &err);

    for (char **name = names; name && *name; name++)
        read_all(im_npz_read(file, *name, &array, &err), &array);
    read_all(im_npy_read(file, &array, &err), &array);
    read_all(im_tensor_proto_read(file, &array, &err), &array);
    read_all(im_numbers_read(file, &array, &err), &array);
    read_all(im_lines_read(file, &array, &err), &array);
    read_all(im_sound_read(file, &array, &err), &array);
    g_free(im_tensor_proto_name(file));
    return 0;
}
