#include "graph/values.h"

#include <math.h>

static const struct im_value UNKNOWN = {0};

struct im_value im_value_integer(int64_t integer) {
    return (struct im_value){.known = true, .integer = integer, .real = (double)integer};
}

struct im_value im_value_real(double real) {
    return (struct im_value){.known = true, .is_real = true, .real = real};
}

struct im_value im_value_of_dim(int64_t dim) {
    return dim < 0 ? UNKNOWN : im_value_integer(dim);
}

size_t im_values_count(const struct im_tensor *tensor) {
    int64_t elements = im_shape_elements(&tensor->shape);

    return elements > 0 && elements <= IM_MAX_VALUES ? (size_t)elements : 0;
}

bool im_values_present(const struct im_tensor *tensor) {
    return tensor && (tensor->integers || tensor->reals || tensor->partial_values);
}

struct im_value im_value_at(const struct im_tensor *tensor, size_t index) {
    if (!im_values_present(tensor) || index >= im_values_count(tensor))
        return UNKNOWN;
    if (tensor->integers)
        return im_value_integer(tensor->integers[index]);
    return tensor->reals ? im_value_real(tensor->reals[index]) : tensor->partial_values[index];
}

static bool fits(int64_t integer, enum im_dtype type) {
    unsigned value_bits = im_dtype_bits(type) - im_dtype_is_signed(type);

    if (integer < 0 && !im_dtype_is_signed(type))
        return false;
    return value_bits >= 63 || (integer < 0 ? ~integer : integer) >> value_bits == 0;
}

/* Whatever runtimes may disagree on, such as an overflow or a rounding to 16 bits, is unknown. */
static struct im_value convert(struct im_value value, enum im_dtype type) {
    if (!value.known)
        return UNKNOWN;
    if (type == IM_DTYPE_BOOL)
        return im_value_integer(value.real != 0);
    if (type == IM_DTYPE_FLOAT64)
        return im_value_real(value.real);
    if (type == IM_DTYPE_FLOAT32)
        return im_value_real((float)value.real);
    if (type == IM_DTYPE_FLOAT16) {
        int exponent;
        double mantissa = ldexp(frexp(value.real, &exponent), 11);

        return mantissa == trunc(mantissa) && exponent >= -13 && exponent <= 16
                   ? im_value_real(value.real)
                   : UNKNOWN;
    }
    if (!im_dtype_is_integer(type) || (value.is_real && !(fabs(value.real) < 0x1p63)))
        return UNKNOWN;
    int64_t integer = value.is_real ? (int64_t)value.real : value.integer;

    return fits(integer, type) ? im_value_integer(integer) : UNKNOWN;
}

void im_values_set(struct im_tensor *tensor, const struct im_value *values) {
    struct im_arena *arena = tensor->graph->arena;
    struct im_value converted[IM_MAX_VALUES];
    size_t count = im_values_count(tensor), known = 0;

    for (size_t i = 0; i < count; i++) {
        converted[i] = convert(values[i], tensor->type);
        known += converted[i].known;
    }
    tensor->integers = NULL;
    tensor->reals = NULL;
    tensor->partial_values = NULL;
    if (known == 0)
        return;
    if (known < count) {
        tensor->partial_values = im_arena_copy(arena, converted, count * sizeof *converted);
    } else if (converted[0].is_real) {
        double *reals = im_arena_array(arena, count, sizeof *reals);

        for (size_t i = 0; i < count; i++)
            reals[i] = converted[i].real;
        tensor->reals = reals;
    } else {
        int64_t *integers = im_arena_array(arena, count, sizeof *integers);

        for (size_t i = 0; i < count; i++)
            integers[i] = converted[i].integer;
        tensor->integers = integers;
    }
}

void im_values_copy(struct im_tensor *out, const struct im_tensor *in) {
    struct im_value values[IM_MAX_VALUES];
    size_t count = im_values_count(out);

    if (!im_values_present(in) || count != im_values_count(in))
        return;
    for (size_t i = 0; i < count; i++)
        values[i] = im_value_at(in, i);
    im_values_set(out, values);
}

void im_values_fill(struct im_tensor *out, struct im_value value) {
    struct im_value values[IM_MAX_VALUES];

    for (size_t i = 0; i < im_values_count(out); i++)
        values[i] = value;
    im_values_set(out, values);
}

struct im_value im_value_broadcast(const struct im_tensor *in, const struct im_shape *shape,
                                   size_t index) {
    size_t source = 0, stride = 1;

    if (!im_values_present(in) || !im_values_count(in) || in->shape.rank > shape->rank)
        return UNKNOWN;
    for (int back = 1; back <= in->shape.rank; back++) {
        size_t dim = (size_t)shape->dims[shape->rank - back];
        size_t in_dim = (size_t)in->shape.dims[in->shape.rank - back];

        source += index % dim % in_dim * stride;
        stride *= in_dim;
        index /= dim;
    }
    return im_value_at(in, source);
}

static struct im_value divide_integers(enum im_arithmetic arithmetic, int64_t a, int64_t b) {
    if (b == 0 || (b == -1 && a == INT64_MIN))
        return UNKNOWN;
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);

    if (arithmetic == IM_DIVIDE || arithmetic == IM_FLOOR_DIVIDE)
        return im_value_integer(a / b - (rounded_up && arithmetic == IM_FLOOR_DIVIDE));
    return im_value_integer(a % b + (rounded_up && arithmetic == IM_FLOOR_MODULO ? b : 0));
}

static struct im_value compute_integers(enum im_arithmetic arithmetic, int64_t a, int64_t b) {
    int64_t result;

    switch (arithmetic) {
    case IM_ADD:
        return __builtin_add_overflow(a, b, &result) ? UNKNOWN : im_value_integer(result);
    case IM_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? UNKNOWN : im_value_integer(result);
    case IM_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? UNKNOWN : im_value_integer(result);
    case IM_DIVIDE:
    case IM_FLOOR_DIVIDE:
    case IM_REMAINDER:
    case IM_FLOOR_MODULO:
        return divide_integers(arithmetic, a, b);
    case IM_NEGATE:
        return compute_integers(IM_SUBTRACT, 0, a);
    case IM_ABSOLUTE:
        return compute_integers(a < 0 ? IM_SUBTRACT : IM_ADD, 0, a);
    case IM_FLOOR:
    case IM_CEILING:
    case IM_ROUND:
        return im_value_integer(a);
    default:
        return UNKNOWN;
    }
}

static struct im_value compute_reals(enum im_arithmetic arithmetic, double a, double b) {
    switch (arithmetic) {
    case IM_ADD:
        return im_value_real(a + b);
    case IM_SUBTRACT:
        return im_value_real(a - b);
    case IM_MULTIPLY:
        return im_value_real(a * b);
    case IM_DIVIDE:
        return b == 0 ? UNKNOWN : im_value_real(a / b);
    case IM_FLOOR_DIVIDE:
        return b == 0 ? UNKNOWN : im_value_real(floor(a / b));
    case IM_REMAINDER:
        return b == 0 ? UNKNOWN : im_value_real(fmod(a, b));
    case IM_FLOOR_MODULO:
        return b == 0 ? UNKNOWN : im_value_real(a - b * floor(a / b));
    case IM_POWER:
        return im_value_real(pow(a, b));
    case IM_NEGATE:
        return im_value_real(-a);
    case IM_ABSOLUTE:
        return im_value_real(fabs(a));
    case IM_FLOOR:
        return im_value_real(floor(a));
    case IM_CEILING:
        return im_value_real(ceil(a));
    case IM_ROUND:
        return im_value_real(nearbyint(a));
    case IM_SQUARE_ROOT:
        return im_value_real(sqrt(a));
    case IM_RECIPROCAL:
        return compute_reals(IM_DIVIDE, 1, a);
    default:
        return UNKNOWN;
    }
}

struct im_value im_value_compute(enum im_arithmetic arithmetic, struct im_value a,
                                 struct im_value b) {
    if (arithmetic >= IM_COPY)
        b = a;
    if (!a.known || !b.known || isnan(a.real) || isnan(b.real))
        return UNKNOWN;
    bool integers = !a.is_real && !b.is_real;
    bool less = integers ? a.integer < b.integer : a.real < b.real;
    bool equal = integers ? a.integer == b.integer : a.real == b.real;

    switch (arithmetic) {
    case IM_COPY:
        return a;
    case IM_MINIMUM:
    case IM_MAXIMUM:
        return less == (arithmetic == IM_MINIMUM) ? a : b;
    case IM_EQUAL:
    case IM_NOT_EQUAL:
        return im_value_integer(equal == (arithmetic == IM_EQUAL));
    case IM_LESS:
    case IM_GREATER_OR_EQUAL:
        return im_value_integer(less == (arithmetic == IM_LESS));
    case IM_LESS_OR_EQUAL:
    case IM_GREATER:
        return im_value_integer((less || equal) == (arithmetic == IM_LESS_OR_EQUAL));
    case IM_AND:
        return im_value_integer(a.real != 0 && b.real != 0);
    case IM_OR:
        return im_value_integer(a.real != 0 || b.real != 0);
    case IM_XOR:
        return im_value_integer((a.real != 0) != (b.real != 0));
    case IM_NOT:
        return im_value_integer(a.real == 0);
    default:
        return integers && arithmetic != IM_POWER
                   ? compute_integers(arithmetic, a.integer, b.integer)
                   : compute_reals(arithmetic, a.real, b.real);
    }
}

void im_values_compute(struct im_tensor *out, enum im_arithmetic arithmetic,
                       const struct im_tensor *a, const struct im_tensor *b) {
    struct im_value values[IM_MAX_VALUES];

    if (!im_values_present(a))
        return;
    for (size_t i = 0; i < im_values_count(out); i++)
        values[i] = im_value_compute(arithmetic, im_value_broadcast(a, &out->shape, i),
                                     im_value_broadcast(b, &out->shape, i));
    im_values_set(out, values);
}

static int64_t as_item(struct im_value value) {
    value = convert(value, IM_DTYPE_INT64);
    return value.known ? value.integer : IM_UNKNOWN_ITEM;
}

struct im_list im_list_from_tensor(const struct im_tensor *tensor) {
    int64_t elements = tensor ? im_shape_elements(&tensor->shape) : 0;
    struct im_list list = {.count = elements <= IM_MAX_VALUES ? (int)elements : IM_UNKNOWN};

    for (int i = 0; i < list.count; i++)
        list.items[i] = as_item(im_value_at(tensor, (size_t)i));
    return list;
}

struct im_list im_list_from_attribute(const struct im_attribute *attribute) {
    struct im_list list = {0};

    if (!attribute)
        return list;
    bool usable = attribute->kind == IM_ATTRIBUTE_INTEGER || attribute->kind == IM_ATTRIBUTE_BOOL;

    list.count = usable && attribute->count <= IM_MAX_VALUES ? (int)attribute->count : IM_UNKNOWN;
    for (int i = 0; i < list.count; i++)
        list.items[i] = attribute->integers[i];
    return list;
}

bool im_list_known(const struct im_list *list) {
    for (int i = 0; i < list->count; i++) {
        if (list->items[i] == IM_UNKNOWN_ITEM)
            return false;
    }
    return list->count >= 0;
}

int64_t im_list_item(const struct im_list *list, int index, int64_t fallback) {
    if (list->count < 0)
        return IM_UNKNOWN_ITEM;
    return index >= 0 && index < list->count ? list->items[index] : fallback;
}

struct im_shape im_list_to_shape(const struct im_list *list) {
    struct im_shape shape = {.rank = list->count <= IM_MAX_RANK ? list->count : IM_UNKNOWN};

    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = MAX(list->items[i], IM_UNKNOWN);
    return shape;
}

int64_t im_tensor_item(const struct im_tensor *tensor) {
    return as_item(im_value_at(tensor, 0));
}
