/* Chooses the runtime for a model and a target. */
#include <string.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "runtimes/tree.h"
#include "runtimes/wheel.h"

static bool reads(const struct im_runtime_kind *kind, const char *format) {
    return !format || g_strv_contains(kind->formats, format);
}

bool im_runtimes_can_run(const char *format, struct im_error *err) {
    if (im_runtime_kind_of_format(format))
        return true;
    if (strcmp(format, "coreml") != 0)
        return im_fail(err, IM_ERR_RUNTIME, "%s models can be inspected, but not run", format);
    im_fail(err, IM_ERR_RUNTIME, "Core ML models can be inspected, but not run");
    return im_advise(err, "'infermeter graph' shows the layers. To time the network on a Mac, give "
                          "its ONNX file with --runtime onnxruntime --device CoreML.");
}

static bool check_format(const struct im_runtime_kind *kind, const char *format,
                         struct im_error *err) {
    if (reads(kind, format))
        return true;
    im_fail(err, IM_ERR_RUNTIME, "%s cannot read %s models", kind->name,
            im_runtime_kind_of_format(format)->format_title);
    return im_advise(err, "Use --runtime %s.", im_runtime_kind_of_format(format)->name);
}

/* The first that fits, but an exact version before one that only starts so. */
static struct im_runtime_copy *take(GPtrArray *copies, const char *name, const char *version,
                                    const char *platform) {
    guint best = copies->len;

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if ((name && strcmp(copy->name, name) != 0) ||
            (platform && strcmp(copy->platform, platform) != 0) ||
            !im_version_matches(copy->version, version))
            continue;
        if (version && strcmp(copy->version, version) == 0)
            return g_ptr_array_steal_index(copies, i);
        best = MIN(best, i);
    }
    return best < copies->len ? g_ptr_array_steal_index(copies, best) : NULL;
}

static void fail_missing(const struct im_runtime_kind *kind, const char *version,
                         const char *platform, const GPtrArray *copies, struct im_error *err) {
    g_autofree char *wanted = g_strconcat(kind->name, version ? "@" : NULL, version, NULL);
    g_autoptr(GString) present = g_string_new(NULL);
    bool local = strcmp(platform, im_platform_local()) == 0;

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if (strcmp(copy->name, kind->name) == 0 && strcmp(copy->platform, platform) == 0)
            g_string_append_printf(present, "%s%s", present->len ? ", " : "; there is ",
                                   copy->version ? copy->version : "one of unknown version");
    }
    im_fail(err, IM_ERR_RUNTIME, "%s is not installed%s%s%s", wanted, local ? "" : " for ",
            local ? "" : platform, present->str);
    if (!im_wheel_exists_for(platform))
        im_advise(err, "Add its AAR, archive or build folder with: infermeter runtimes add PATH");
    else
        im_advise(err, "Install it with: infermeter runtimes install %s%s%s", wanted,
                  local ? "" : " --arch ",
                  local                                  ? ""
                  : g_str_has_prefix(platform, "linux-") ? im_platform_arch(platform)
                                                         : platform);
}

static struct im_runtime_copy *from_tree(const char *path, const char *name, const char *format,
                                         const char *platform, struct im_error *err) {
    IM_AUTO_TREE tree = {0};
    g_autoptr(im_runtime_copy) copy = NULL;

    if (!im_tree_open(&tree, path, err)) {
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !im_name_is_library(path))
            im_advise(err, "Unpack a wheel or archive first, with: infermeter runtimes add PATH");
        return NULL;
    }
    if (format)
        copy = take(tree.copies, im_runtime_kind_of_format(format)->name, NULL, platform);
    if (!copy)
        copy = take(tree.copies, name, NULL, platform);
    if (!copy) {
        const struct im_runtime_copy *found = tree.copies->pdata[0];

        im_fail(err, IM_ERR_RUNTIME, "%s holds %s for %s, but the target needs %s for %s", path,
                found->name, found->platform, name ? name : "a runtime",
                platform ? platform : found->platform);
        return NULL;
    }
    if (!check_format(im_runtime_kind_named(copy->name), format, err) ||
        !im_tree_complete(copy, &tree, err))
        return NULL;
    return g_steal_pointer(&copy);
}

struct im_runtime_copy *im_runtimes_from_tree(const char *path, const char *name,
                                              const char *platform, struct im_error *err) {
    return from_tree(path, name, NULL, platform, err);
}

static bool is_path(const char *wanted) {
    g_autofree char *name = g_strndup(wanted, strcspn(wanted, "@"));

    return strchr(wanted, '/') ||
           (!im_runtime_kind_named(name) &&
            (im_name_is_library(wanted) || g_file_test(wanted, G_FILE_TEST_EXISTS)));
}

struct im_runtime_copy *im_runtimes_select(const char *wanted, const char *format,
                                           const char *platform, struct im_error *err) {
    const struct im_runtime_kind *kind = im_runtime_kind_of_format(format);
    const char *version = NULL;

    if (!im_runtimes_can_run(format, err))
        return NULL;
    if (wanted && is_path(wanted))
        return from_tree(wanted, NULL, format, platform, err);
    if (wanted && !(kind = im_runtime_kind_parse(wanted, &version, err)))
        return NULL;
    if (!check_format(kind, format, err))
        return NULL;
    g_autoptr(GPtrArray) copies = im_runtimes_list();
    g_autoptr(im_runtime_copy) copy = take(copies, kind->name, version, platform);

    for (const struct im_runtime_kind *other = NULL; (other = im_runtime_kind_after(other));)
        if (!copy && !wanted && reads(other, format))
            copy = take(copies, other->name, NULL, platform);
    if (!copy)
        fail_missing(kind, version, platform, copies, err);
    return copy && im_tree_complete(copy, NULL, err) ? g_steal_pointer(&copy) : NULL;
}

void im_runtime_copy_narrow(struct im_runtime_copy *copy, const char *device) {
    const struct im_runtime_kind *kind = im_runtime_kind_named(copy->name);
    g_autofree char *name = g_ascii_strup(device ? device : "CPU", -1);
    bool any = strcmp(name, "AUTO") == 0;
    char **kept = copy->files;

    for (char **file = copy->files; *file; file++) {
        if (!any && ((!strstr(name, "GPU") && im_name_matches(*file, kind->gpu_parts)) ||
                     (!strstr(name, "NPU") && im_name_matches(*file, kind->npu_parts))))
            g_free(*file);
        else
            *kept++ = *file;
    }
    *kept = NULL;
}
