/* Input names may hold any character, so options are split by looking for the names themselves. */
#include <string.h>

#include "inputs/plan.h"
#include "util/text.h"

enum { LISTED_NAMES = 12 };

/* Its own name, its aliases, then the name of IR's Parameter layer; NULL after the last. */
static const char *name_at(const struct im_tensor *tensor, size_t position) {
    size_t aliases = 0;

    while (tensor->aliases && tensor->aliases[aliases])
        aliases++;
    if (position == 0)
        return tensor->name;
    if (position <= aliases)
        return tensor->aliases[position - 1];
    return position == aliases + 1 && tensor->producer ? tensor->producer->name : NULL;
}

/* OpenVINO drops a layer that does nothing, such as a Cast to the same type, and may then know the
 * input by the name of that layer's output. */
static bool becomes(const struct im_tensor *input, const char *name) {
    const struct im_graph *graph = input->graph;

    for (size_t i = 0; i < graph->tensor_count; i++) {
        const struct im_tensor *tensor = graph->tensors[i];

        if (strcmp(tensor->name, name) != 0)
            continue;
        while (tensor && tensor != input)
            tensor = tensor->producer ? im_layer_input(tensor->producer, 0) : NULL;
        return tensor != NULL;
    }
    return false;
}

/* OpenVINO also gives an input the names that it has in the bodies of a loop or a branch. */
static bool enters_as(const struct im_tensor *input, const char *name) {
    for (size_t c = 0; c < input->consumer_count; c++) {
        const struct im_layer *layer = input->consumers[c];

        for (size_t a = 0; a < layer->attribute_count; a++) {
            const struct im_graph *body =
                layer->attributes[a].kind == IM_ATTRIBUTE_GRAPH ? layer->attributes[a].graph : NULL;

            for (size_t i = 0; body && i < body->input_count; i++) {
                if (im_layer_input(layer, layer->input_count - (body->input_count - i)) == input &&
                    strcmp(body->inputs[i]->name, name) == 0)
                    return true;
            }
        }
    }
    return false;
}

const struct im_input *im_inputs_find(const struct im_inputs *inputs, const char *name) {
    const struct im_input *by_alias = NULL;
    const char *own;

    for (size_t i = 0; i < inputs->count; i++) {
        for (size_t n = 0; (own = name_at(inputs->items[i].tensor, n)); n++) {
            if (strcmp(own, name) != 0)
                continue;
            if (n == 0)
                return &inputs->items[i];
            by_alias = by_alias ? by_alias : &inputs->items[i];
        }
    }
    for (size_t i = 0; !by_alias && i < inputs->count; i++) {
        if (becomes(inputs->graph->inputs[i], name) || enters_as(inputs->graph->inputs[i], name))
            by_alias = &inputs->items[i];
    }
    return by_alias;
}

struct im_input *im_inputs_match(const struct im_inputs *inputs, const char *text,
                                 const char *separators, const char **rest) {
    struct im_input *best = NULL;
    const char *name;

    for (size_t i = 0; i < inputs->count; i++) {
        for (size_t n = 0; (name = name_at(inputs->items[i].tensor, n)); n++) {
            if (!*name || !g_str_has_prefix(text, name))
                continue;
            const char *end = text + strlen(name);

            end += strspn(end, " ");
            if (*end && strchr(separators, *end) && (!best || end > *rest)) {
                best = &inputs->items[i];
                *rest = end;
            }
        }
    }
    return best;
}

static bool advise_names(const struct im_inputs *inputs, struct im_error *err) {
    g_autoptr(GString) list = g_string_new(NULL);

    for (size_t i = 0; i < MIN(inputs->count, LISTED_NAMES); i++)
        g_string_append_printf(list, "%s'%s' %s", i ? ", " : "", inputs->items[i].tensor->name,
                               im_inputs_shape_text(inputs, &inputs->items[i].plan->stated));
    if (inputs->count > LISTED_NAMES)
        g_string_append(list, " and more; 'infermeter graph' lists them all");
    return im_advise(err, "The model's inputs: %s", inputs->count ? list->str : "none");
}

bool im_inputs_fail_name(const struct im_inputs *inputs, const char *flag, const char *name,
                         size_t length, struct im_error *err) {
    if (length == 0)
        im_error_set(err, IM_ERR_USAGE, "%s: say which input is meant, by its name", flag);
    else
        im_error_set(err, IM_ERR_USAGE, "%s: the model has no input named '%.*s'", flag,
                     (int)length, name);
    return advise_names(inputs, err);
}

bool im_inputs_each_bracket(struct im_inputs *inputs, const char *flag, const char *text,
                            bool (*apply)(struct im_inputs *inputs, struct im_input *input,
                                          const char *body, struct im_error *err),
                            struct im_error *err) {
    for (const char *at = text; *(at += strspn(at, ", "));) {
        const char *open = at;
        struct im_input *input = im_inputs_match(inputs, at, "[(", &open);

        if (!input)
            open = at + strcspn(at, "[(");
        const char *close = *open ? strchr(open, *open == '[' ? ']' : ')') : NULL;

        if (!close)
            return im_fail(err, IM_ERR_USAGE, "%s: '%s' is not of the form NAME[...] or [...]",
                           flag, text);
        if (!input && open > at)
            return im_inputs_fail_name(inputs, flag, at, (size_t)(open - at), err);
        while (close[1] == '[' && strchr(close + 1, ']'))
            close = strchr(close + 1, ']');
        g_autofree char *body = g_strndup(open + 1, (size_t)(close - open - 1));

        if (!apply(inputs, input, g_strstrip(body), err))
            return false;
        at = close + 1;
    }
    return true;
}

bool im_name_has(const char *name, const char *words) {
    if (!name)
        return false;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_auto(GStrv) list = g_strsplit(words, "|", -1);

    /* TensorFlow wraps the author's name as serving_default_NAME:0. */
    if (g_str_has_suffix(lower, ":0"))
        lower[strlen(lower) - 2] = '\0';
    size_t skipped = g_str_has_prefix(lower, "serving_default_") ? strlen("serving_default_") : 0;
    g_autofree char *anchored = g_strconcat("^", lower + skipped, "$", NULL);

    for (char **word = list; *word; word++) {
        if (strstr(anchored, *word))
            return true;
    }
    return false;
}

const char *im_inputs_shape_text(const struct im_inputs *inputs, const struct im_shape *shape) {
    IM_AUTO_BUF text = {0};

    im_shape_print(shape, &text);
    return im_arena_strdup(inputs->arena, im_buf_text(&text));
}

void im_inputs_note(struct im_inputs *inputs, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < inputs->notes.count; i++) {
        if (strcmp(inputs->notes.items[i], text) == 0)
            return;
    }
    im_strings_add(&inputs->notes, inputs->arena, text);
}
