#define _GNU_SOURCE /* memmem */
/* Chooses the runtime for a model and a target. */
#include <string.h>

#include "runtimes/binary.h"
#include "runtimes/install.h"
#include "runtimes/parts.h"
#include "runtimes/tree.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/log.h"

static bool reads(const struct im_runtime_kind *kind, const char *format) {
    return !format || g_strv_contains(kind->formats, format) ||
           im_name_matches(format, kind->sole_formats);
}

bool im_runtimes_can_run(const char *format, struct im_error *err) {
    if (im_runtime_kind_of_format(format))
        return true;
    if (strcmp(format, "acl") == 0)
        return im_fail(
            err, IM_ERR_RUNTIME,
            "a log of Arm Compute Library holds no weights, so it can be inspected, but "
            "not run\n'infermeter graph' shows the layers. To time the network, give its "
            "ONNX, OpenVINO or TFLite file.");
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
    const struct im_runtime_kind *reader = im_runtime_kind_of_format(format);

    im_fail(err, IM_ERR_RUNTIME, "%s cannot read %s models", kind->name,
            im_name_matches(format, reader->sole_formats) ? format : reader->format_title);
    return im_advise(err, "Use --runtime %s.", reader->name);
}

/* The first that fits, but an exact version before one that only starts so. */
static struct im_runtime_copy *take(GPtrArray *copies, const struct im_runtime_spec *spec,
                                    const char *platform) {
    guint best = copies->len;

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if ((spec && !im_runtime_spec_matches(spec, copy->name, copy->version)) ||
            (platform && strcmp(copy->platform, platform) != 0))
            continue;
        if (spec && spec->version && g_strcmp0(copy->version, spec->version) == 0)
            return g_ptr_array_steal_index(copies, i);
        best = MIN(best, i);
    }
    return best < copies->len ? g_ptr_array_steal_index(copies, best) : NULL;
}

static struct im_runtime_spec any_of(const struct im_runtime_kind *kind) {
    return (struct im_runtime_spec){.kind = kind, .package = kind->packages};
}

/* Unless a version or a variant was asked for, a variant that is made for the device goes first. */
static struct im_runtime_copy *take_for_device(GPtrArray *copies,
                                               const struct im_runtime_spec *spec,
                                               const struct im_runtime_need *need) {
    struct im_runtime_spec variant = any_of(spec->kind);
    bool open = need->device && !spec->version && spec->package == spec->kind->packages;
    struct im_runtime_copy *copy = NULL;

    for (; open && !copy && variant.package->name; variant.package++)
        if (variant.package->devices &&
            g_regex_match_simple(variant.package->devices, need->device, G_REGEX_CASELESS, 0))
            copy = take(copies, &variant, need->platform);
    return copy ? copy : take(copies, spec, need->platform);
}

static char *spec_text(const struct im_runtime_spec *spec) {
    return g_strconcat(spec->package->name, spec->version ? "@" : NULL, spec->version, NULL);
}

static void fail_missing(const struct im_runtime_spec *spec, const char *platform,
                         const GPtrArray *copies, struct im_error *err) {
    g_autofree char *wanted = spec_text(spec);
    g_autoptr(GString) present = g_string_new(NULL);
    bool local = strcmp(platform, im_platform_local()) == 0;
    bool installable = im_install_check(spec, platform, err);

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if (strcmp(copy->name, spec->kind->name) == 0 && strcmp(copy->platform, platform) == 0)
            g_string_append_printf(present, "%s%s", present->len ? ", " : "; there is ",
                                   copy->version ? copy->version : "one of unknown version");
    }
    im_fail(err, IM_ERR_RUNTIME, "%s is not installed%s%s%s", wanted, local ? "" : " for ",
            local ? "" : platform, present->str);
    if (!installable)
        im_install_advise_adding(spec, platform, err);
    else
        im_advise(err, "Install it with: infermeter runtimes install %s%s%s", wanted,
                  local ? "" : " --arch ",
                  local                                  ? ""
                  : g_str_has_prefix(platform, "linux-") ? im_platform_arch(platform)
                                                         : platform);
}

/* Here and below, a NULL device stands for all. */
static struct im_runtime_copy *from_tree(const struct im_runtime_need *need, const char *name,
                                         struct im_error *err) {
    const char *path = need->wanted;
    struct im_runtime_spec spec =
        any_of(name ? im_runtime_kind_named(name) : im_runtime_kind_of_format(need->format));
    IM_AUTO_TREE tree = {0};

    if (!im_tree_read(&tree, path, err) || !im_tree_check(&tree, path, err)) {
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !im_name_is_library(path))
            im_advise(err, "Unpack a wheel or archive first, with: infermeter runtimes add PATH");
        return NULL;
    }
    g_autoptr(im_runtime_copy) copy = take(tree.copies, &spec, need->platform);
    struct im_parts_search search = {.device = need->device, .tree_files = tree.files};

    if (!copy && !name)
        copy = take(tree.copies, NULL, need->platform);
    if (!copy) {
        const struct im_runtime_copy *found = tree.copies->pdata[0];

        im_fail(err, IM_ERR_RUNTIME, "%s holds %s for %s, but the target needs %s for %s", path,
                found->name, found->platform, name ? name : "a runtime",
                need->platform ? need->platform : found->platform);
        return NULL;
    }
    if (!check_format(im_runtime_kind_named(copy->name), need->format, err) ||
        !im_parts_complete(copy, &search, err))
        return NULL;
    return g_steal_pointer(&copy);
}

struct im_runtime_copy *im_runtimes_from_tree(const char *path, const char *name,
                                              const char *platform, struct im_error *err) {
    return from_tree(&(struct im_runtime_need){.wanted = path, .platform = platform}, name, err);
}

static bool is_path(const char *wanted) {
    struct im_runtime_spec spec;
    struct im_error ignored = {0};

    return strchr(wanted, '/') ||
           (!im_runtime_spec_parse(wanted, &spec, &ignored) &&
            (im_name_is_library(wanted) || g_file_test(wanted, G_FILE_TEST_EXISTS)));
}

static struct im_runtime_copy *find(const struct im_runtime_spec *spec,
                                    const struct im_runtime_need *need, struct im_error *err) {
    g_autoptr(GPtrArray) copies = im_runtimes_list();
    struct im_runtime_copy *copy = take_for_device(copies, spec, need);

    for (const struct im_runtime_kind *other = NULL; (other = im_runtime_kind_after(other));) {
        struct im_runtime_spec any = any_of(other);

        if (!copy && !need->wanted && reads(other, need->format))
            copy = take_for_device(copies, &any, need);
    }
    if (!copy)
        fail_missing(spec, need->platform, copies, err);
    return copy;
}

static bool install(const char *wanted, const char *platform, struct im_error *err) {
    g_autoptr(GPtrArray) copies = im_runtimes_install(wanted, platform, err);

    for (guint i = 0; copies && i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        im_log(IM_LOG_NOTICE, "%s@%s for %s is installed", copy->name, copy->version, platform);
    }
    return copies != NULL;
}

/* An experiment has a thread for each target, and many cases that lack the same runtime. */
static struct im_runtime_copy *offer(const struct im_runtime_spec *spec,
                                     const struct im_runtime_need *need, struct im_error *err) {
    static GMutex lock;
    static GSList *asked;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_autofree char *wanted = spec_text(spec);
    g_autofree char *question = g_strdup_printf(
        "%s is not installed for %s. Download and install it now?", wanted, need->platform);
    struct im_runtime_copy *copy = find(spec, need, err);
    struct im_error ignored = {0};

    /* A label names a build of the user's own, which no download can be. */
    if (copy || !im_install_check(spec, need->platform, &ignored) ||
        (spec->version && !g_ascii_isdigit(*im_version_untagged(spec->version))) ||
        g_slist_find_custom(asked, question, (GCompareFunc)strcmp))
        return copy;
    asked = g_slist_prepend(asked, g_strdup(question));
    bool agreed = need->ask(question);

    return im_interrupt_check(err) && agreed && install(wanted, need->platform, err)
               ? find(spec, need, err)
               : NULL;
}

static struct im_runtime_copy *choose(const struct im_runtime_need *need, struct im_error *err) {
    if (!im_runtimes_can_run(need->format, err))
        return NULL;
    struct im_runtime_spec spec = any_of(im_runtime_kind_of_format(need->format));

    if (need->wanted && is_path(need->wanted))
        return from_tree(need, NULL, err);
    if ((need->wanted && !im_runtime_spec_parse(need->wanted, &spec, err)) ||
        !check_format(spec.kind, need->format, err))
        return NULL;
    g_autoptr(im_runtime_copy) copy = find(&spec, need, err);

    if (!copy && need->ask)
        copy = offer(&spec, need, err);
    return copy && im_parts_complete(copy, &(struct im_parts_search){.device = need->device}, err)
               ? g_steal_pointer(&copy)
               : NULL;
}

struct im_runtime_copy *im_runtimes_select(const char *wanted, const char *format,
                                           const char *platform, struct im_error *err) {
    return choose(
        &(struct im_runtime_need){.wanted = wanted, .format = format, .platform = platform}, err);
}

static bool holds_text(GBytes *bytes, const char *text) {
    return memmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), text, strlen(text) + 1);
}

/* Spares the wait for a large model to reach the target, only to be refused there. */
static bool check_architecture(const struct im_runtime_copy *copy, const char *architecture,
                               struct im_error *err) {
    const char *sure = im_runtime_kind_named(copy->name)->sure_architecture;

    if (!architecture || !sure)
        return true;
    g_autoptr(GBytes) bytes = im_file_map(copy->library, err);

    if (!bytes)
        return false;
    if (holds_text(bytes, architecture) || !holds_text(bytes, sure))
        return true;
    im_fail(err, IM_ERR_RUNTIME, "%s%s%s does not know the model's architecture, '%.100s'",
            copy->name, copy->version ? " " : "", copy->version ? copy->version : "", architecture);
    return im_advise(err, "A newer build may: infermeter runtimes install %s", copy->name);
}

struct im_runtime_copy *im_runtimes_obtain(const struct im_runtime_need *need,
                                           struct im_error *err) {
    struct im_runtime_need for_device = *need;

    for_device.device = need->device ? need->device : "CPU";
    g_autoptr(im_runtime_copy) copy = choose(&for_device, err);

    return copy && check_architecture(copy, need->architecture, err) ? g_steal_pointer(&copy)
                                                                     : NULL;
}
