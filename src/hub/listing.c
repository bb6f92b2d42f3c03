#include "hub/listing.h"

#include <string.h>

#include "util/text.h"

enum { LIST_BYTES = IM_ERROR_BYTES - 2 * IM_HUB_NAME_LIMIT_BYTES / 3, PART_DIGITS = 5 };

#define EXPORT_ADVICE                                                                              \
    "Export its weights to ONNX, OpenVINO IR, TFLite or GGUF, or name a repository that has."
#define PART "-\\d{5}-of-\\d{5}\\.gguf\\z"

/* OpenVINO's tokenizers are IR files too, and the projector of a model that sees is a GGUF file. A
 * split one goes by its first part. */
static const char model_pattern[] =
    "^(?!.*tokenizer\\.xml\\z)(?!.*mmproj[^/]*\\.gguf\\z)(?!.*(?!-00001-)" PART ")"
    ".*(\\.(onnx|ort|xml|tflite|litertlm|task|gguf|mlmodel|pdmodel)|\\bsaved_model\\.pb)\\z";

bool im_hub_is_for_training(const char *path) {
    return g_regex_match_simple(
        "(\\.(safetensors|pth?|ckpt|h5|msgpack)|pytorch_model[^/]*\\.bin)\\z", path, G_REGEX_RAW,
        0);
}

static const char *path_of(const json_t *file) {
    return im_json_get_text(file, "rfilename");
}

static GPtrArray *models_below(const json_t *listing, const char *folder) {
    g_autoptr(GRegex) model = g_regex_new(model_pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autofree char *start = g_strconcat(folder, *folder ? "/" : "", NULL);
    const json_t *files = json_object_get(listing, "siblings");
    GPtrArray *models = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = path_of(json_array_get(files, i));

        if (path && strlen(path) <= IM_HUB_NAME_LIMIT_BYTES && g_str_has_prefix(path, start) &&
            g_regex_match(model, path, 0, NULL) && im_hub_is_path(path))
            g_ptr_array_add(models, json_array_get(files, i));
    }
    return models;
}

/* By the usual names: m.onnx_data, m.bin beside m.xml, and the other parts of a GGUF file. */
static int64_t size_with_weights(const json_t *listing, const json_t *model) {
    const json_t *files = json_object_get(listing, "siblings");
    const char *path = path_of(model);
    bool split = g_regex_match_simple(PART, path, G_REGEX_RAW, 0);
    size_t stem = strlen(path) - (split ? strlen("00001-of-00000.gguf") : 0);
    g_autofree char *bin = g_str_has_suffix(path, ".xml")
                               ? g_strdup_printf("%.*sbin", (int)(stem - strlen("xml")), path)
                               : NULL;
    int64_t total_bytes = 0;

    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *other = path_of(json_array_get(files, i));
        int64_t size_bytes = im_json_get_count(json_array_get(files, i), "size");

        if (other && (strncmp(other, path, stem) == 0 || g_strcmp0(other, bin) == 0) &&
            (size_bytes < 0 || __builtin_add_overflow(total_bytes, size_bytes, &total_bytes)))
            return IM_UNKNOWN;
    }
    return total_bytes;
}

static void list_models(const json_t *listing, const GPtrArray *models,
                        const struct im_hub_name *name, struct im_error *err) {
    for (guint i = 0; i < models->len; i++) {
        g_autofree char *line = im_hub_name_print(name, name->revision, path_of(models->pdata[i]));
        int64_t size_bytes = size_with_weights(listing, models->pdata[i]);

        if (strlen(err->message) + strlen(line) > LIST_BYTES) {
            im_error_append(err, "And %u more; name a folder to list only its models.",
                            models->len - i);
            return;
        }
        if (size_bytes == IM_UNKNOWN)
            im_error_append(err, "%s", line);
        else
            im_error_append(err, "%s  (%s)", line, im_format_bytes((double)size_bytes).text);
    }
}

const char *im_hub_choose(const json_t *listing, const struct im_hub_name *name,
                          struct im_error *err) {
    g_autofree char *shown = im_hub_name_print(name, name->revision, name->path);
    g_autoptr(GPtrArray) models = models_below(listing, name->path);
    g_autoptr(GPtrArray) all = models_below(listing, "");

    if (models->len == 1 && *name->path)
        return path_of(models->pdata[0]);
    if (models->len)
        im_error_set(err, IM_ERR_USAGE, "name one of the models in %s:", shown);
    else if (im_hub_is_for_training(name->path))
        im_error_set(err, IM_ERR_FILE, "%s holds only weights, which no runtime runs\n%s", shown,
                     all->len ? "Name one of these:" : EXPORT_ADVICE);
    else if (all->len)
        im_error_set(err, IM_ERR_FILE, "%s has no model %s; it has these:", name->repository,
                     name->path);
    else
        im_error_set(err, IM_ERR_FILE, "%s has no %s%smodel that a runtime runs\n" EXPORT_ADVICE,
                     name->repository, name->path, *name->path ? ", and no " : "");
    list_models(listing, models->len ? models : all, name, err);
    return NULL;
}

char **im_hub_parts(const char *path) {
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    bool split = g_regex_match_simple(PART, path, G_REGEX_RAW, 0);
    const char *rest = split ? g_strrstr(path, "-of-") : NULL;
    unsigned count = split ? (unsigned)g_ascii_strtoull(rest + strlen("-of-"), NULL, 10) : 0;

    if (count == 0)
        g_strv_builder_add(parts, path);
    for (unsigned number = 1; number <= count; number++) {
        g_autofree char *part = g_strdup_printf("%.*s%0*u%s", (int)(rest - path) - PART_DIGITS,
                                                path, PART_DIGITS, number, rest);

        g_strv_builder_add(parts, part);
    }
    return g_strv_builder_end(parts);
}
