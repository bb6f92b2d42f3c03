#include "runtimes/kinds.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

const struct im_runtime_kind im_runtime_kinds[] = {
    {
        .name = "onnxruntime",
        .package = "onnxruntime",
        .wheel_folder = "onnxruntime/capi",
        .first_wheel = "1.19",
        .formats = LIST("onnx"),
        .format_title = "ONNX",
        .libraries = LIST("libonnxruntime.so*", "libonnxruntime.*dylib"),
        .companions = LIST("libonnxruntime_providers_*", "libQnn*.so"),
        .profile_ends_when_read = true,
    },
    {
        .name = "openvino",
        .package = "openvino",
        .wheel_folder = "openvino/libs",
        .first_wheel = "2024.3",
        .formats = LIST("ir", "onnx", "tflite"),
        .format_title = "OpenVINO IR",
        .libraries = LIST("libopenvino_c.so*", "libopenvino_c.*dylib"),
        .companions =
            LIST("libopenvino_*_plugin.*", "libopenvino_intel_npu_*", "libopenvino_ir_frontend.*",
                 "libopenvino_onnx_frontend.*", "libopenvino_tensorflow_lite_frontend.*",
                 "libtbbmalloc.*", "libtbbbind_2_5.*", "plugins.xml", "cache.json"),
        .has_streams = true,
        .profile_is_bounded = true,
    },
    {
        .name = "litert",
        .package = "ai_edge_litert",
        .wheel_folder = "ai_edge_litert",
        .first_wheel = "2.1.4",
        .formats = LIST("tflite"),
        .format_title = "TFLite",
        .libraries = LIST("libLiteRt.so*", "libLiteRt.*dylib", "libLiteRtRuntimeCApi.*",
                          "libtensorflowlite_c.*", "libtensorflowlite_jni.so"),
        .companions = LIST("libLiteRt*Accelerator.*", "libtensorflowlite_gpu_*"),
        .log_error_prefix = "ERROR: ",
    },
    {0},
};

bool im_name_matches(const char *file_name, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, file_name, 0) == 0)
            return true;
    return false;
}

bool im_name_is_library(const char *file_name) {
    return im_name_matches(file_name, LIST("*.so", "*.so.*[0-9]", "*.dylib"));
}

const struct im_runtime_kind *im_runtime_kind_named(const char *name) {
    for (const struct im_runtime_kind *kind = im_runtime_kinds; kind->name; kind++)
        if (g_ascii_strcasecmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

char *im_runtime_kind_names(void) {
    GString *names = g_string_new(NULL);

    for (const struct im_runtime_kind *kind = im_runtime_kinds; kind->name; kind++)
        g_string_append_printf(names, "%s%s",
                               !names->len    ? ""
                               : kind[1].name ? ", "
                                              : " and ",
                               kind->name);
    return g_string_free(names, FALSE);
}

const struct im_runtime_kind *im_runtime_kind_of_library(const char *file_name, size_t *rank) {
    for (const struct im_runtime_kind *kind = im_runtime_kinds; kind->name; kind++)
        for (*rank = 0; kind->libraries[*rank]; ++*rank)
            if (fnmatch(kind->libraries[*rank], file_name, 0) == 0 && im_name_is_library(file_name))
                return kind;
    return NULL;
}

const struct im_runtime_kind *im_runtime_kind_parse(const char *wanted, const char **version,
                                                    struct im_error *err) {
    const char *at = strchr(wanted, '@');
    g_autofree char *name = g_strndup(wanted, at ? (size_t)(at - wanted) : strlen(wanted));
    const struct im_runtime_kind *kind = im_runtime_kind_named(name);

    *version = at && strcmp(at + 1, "latest") != 0 ? at + 1 : NULL;
    if (!kind) {
        im_fail(err, IM_ERR_USAGE, "unknown runtime '%s'", name);
        g_autofree char *names = im_runtime_kind_names();

        im_advise(err, "The runtimes are %s.", names);
    } else if (*version && !im_version_valid(*version)) {
        im_fail(err, IM_ERR_USAGE, "'%s' is no version; write it like %s@%s", *version, kind->name,
                kind->first_wheel);
        return NULL;
    }
    return kind;
}

bool im_version_valid(const char *version) {
    for (const char *c = version; *c; c++)
        if (!g_ascii_isalnum(*c) && !strchr(".+_-", *c))
            return false;
    return g_ascii_isalnum(*version) && strlen(version) <= 64;
}

/* Reads the next part of a dotted number; 0 once there is none. */
static guint64 next_part(const char **text) {
    char *end;

    if (!g_ascii_isdigit(**text))
        return 0;
    guint64 part = g_ascii_strtoull(*text, &end, 10);

    *text = end + (end[0] == '.' && g_ascii_isdigit(end[1]));
    return part;
}

int im_version_order(const char *a, const char *b) {
    if (!a || !b)
        return !a - !b;
    while (g_ascii_isdigit(*a) || g_ascii_isdigit(*b)) {
        guint64 x = next_part(&a), y = next_part(&b);

        if (x != y)
            return x > y ? -1 : 1;
    }
    /* A release goes before its previews and local builds. */
    return strcmp(a, b);
}

bool im_version_matches(const char *version, const char *prefix) {
    return !prefix ||
           (version && g_str_has_prefix(version, prefix) && strchr(".+", version[strlen(prefix)]));
}
