#include "inputs/array.h"

#include "inputs/elements.h"

size_t im_array_place(const struct im_array *array, size_t index) {
    size_t place = 0;

    if (!array->fortran_order)
        return index;
    for (int axis = array->shape.rank; axis-- > 0;) {
        size_t length = (size_t)array->shape.dims[axis];

        place = place * length + index % length;
        index /= length;
    }
    return place;
}

double im_array_element(const struct im_array *array, size_t index) {
    size_t width = im_element_bytes(array->type, 1), place = im_array_place(array, index);
    uint8_t element[sizeof(double)];

    if (!array->big_endian)
        return im_element_read(array->data, array->type, place);
    for (size_t i = 0; i < width; i++)
        element[i] = array->data[place * width + width - 1 - i];
    return im_element_read(element, array->type, 0);
}

void im_array_take(struct im_array *array, GBytes *storage) {
    array->storage = storage;
    array->data = g_bytes_get_data(storage, NULL);
}

void im_array_clear(struct im_array *array) {
    g_clear_pointer(&array->storage, g_bytes_unref);
    g_clear_pointer(&array->texts, g_ptr_array_unref);
    *array = (struct im_array){0};
}
