#include "runtimes/kinds.h"

#include <fnmatch.h>
#include <string.h>

extern const struct im_runtime_kind im_kind_onnxruntime, im_kind_openvino, im_kind_litert,
    im_kind_llamacpp;

static const struct im_runtime_kind *const kinds[] = {&im_kind_onnxruntime, &im_kind_openvino,
                                                      &im_kind_litert, &im_kind_llamacpp, NULL};

const struct im_runtime_kind *im_runtime_kind_after(const struct im_runtime_kind *kind) {
    const struct im_runtime_kind *const *next = kinds;

    while (kind && *next && *next++ != kind)
        continue;
    return *next;
}

bool im_name_matches(const char *file_name, const char *const *patterns) {
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, file_name, 0) == 0)
            return true;
    return false;
}

bool im_name_is_library(const char *file_name) {
    return im_name_matches(file_name, IM_LIST("*.so", "*.so.*[0-9]", "*.dylib"));
}

const struct im_runtime_kind *im_runtime_kind_named(const char *name) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (g_ascii_strcasecmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

char *im_runtime_kind_names(void) {
    GString *names = g_string_new(NULL);

    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        g_string_append_printf(names, "%s%s",
                               !names->len                   ? ""
                               : im_runtime_kind_after(kind) ? ", "
                                                             : " and ",
                               kind->name);
    return g_string_free(names, FALSE);
}

const struct im_runtime_kind *im_runtime_kind_of_format(const char *format) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (!format || strcmp(kind->formats[0], format) == 0 ||
            im_name_matches(format, kind->sole_formats))
            return kind;
    return NULL;
}

static bool matches(const char *pattern, const char *text) {
    return pattern && text && g_regex_match_simple(pattern, text, 0, 0);
}

const struct im_runtime_kind *
im_runtime_kind_implied(const char *device, const char *const *properties, const char **reason) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        *reason = matches(kind->own_devices, device) ? device : NULL;
        for (const char *const *pair = properties; !*reason && pair && *pair; pair++)
            *reason = matches(kind->own_properties, *pair) ? *pair : NULL;
        if (*reason)
            return kind;
    }
    return NULL;
}

bool im_runtime_kind_honours(const struct im_runtime_kind *kind, const char *option) {
    for (const struct im_runtime_option *known = kind->options; known && known->name; known++)
        if (strcmp(known->name, option) == 0)
            return true;
    return false;
}

const char *im_runtime_option_of_property(const char *pair) {
    g_autofree char *key = g_strndup(pair, strcspn(pair, "="));

    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        for (const struct im_runtime_option *known = kind->options; known && known->name; known++)
            if (g_strcmp0(known->property, key) == 0)
                return known->name;
    return NULL;
}

const struct im_runtime_kind *im_runtime_kind_of_library(const char *file_name, size_t *rank) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        for (*rank = 0; kind->libraries[*rank]; ++*rank)
            if (fnmatch(kind->libraries[*rank], file_name, 0) == 0 && im_name_is_library(file_name))
                return kind;
    return NULL;
}

const struct im_runtime_companions *im_runtime_kind_companions(const struct im_runtime_kind *kind,
                                                               const char *file_name) {
    const struct im_runtime_companions *last = NULL;

    for (const struct im_runtime_companions *group = kind->companions; group && group->files;
         group++)
        last = im_name_matches(file_name, group->files) ? group : last;
    return last;
}

bool im_runtime_spec_parse(const char *text, struct im_runtime_spec *spec, struct im_error *err) {
    const char *at = strchr(text, '@');
    g_autofree char *name = g_strndup(text, strcspn(text, "@"));
    g_autoptr(GString) others = g_string_new(NULL);

    /* pip takes '_' for '-' too, and llama.cpp's makers write it with a dot. */
    g_strdelimit(name, "_", '-');
    if (g_regex_match_simple("^llama[.-]cpp", name, G_REGEX_CASELESS, 0))
        memmove(name + strlen("llama"), name + strlen("llama."), strlen(name) - strlen("llama"));
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        for (const struct im_runtime_package *package = kind->packages; package->name; package++) {
            if (package != kind->packages)
                g_string_append_printf(others, "%s%s", others->len ? ", " : "", package->name);
            if (g_ascii_strcasecmp(package->name, name) != 0)
                continue;
            *spec = (struct im_runtime_spec){kind, package,
                                             at && strcmp(at + 1, "latest") != 0 ? at + 1 : NULL};
            return !spec->version || im_version_valid(spec->version) ||
                   im_fail(err, IM_ERR_USAGE, "'%s' is no version; write it like %s@%s",
                           spec->version, kind->name,
                           kind->example_version ? kind->example_version
                           : kind->first_wheel   ? kind->first_wheel
                                                 : "1.0");
        }
    }
    g_autofree char *names = im_runtime_kind_names();

    return im_fail(err, IM_ERR_USAGE,
                   "unknown runtime '%.*s'\nThe runtimes are %s.\nTheir variants and add-ons: %s.",
                   (int)strcspn(text, "@"), text, names, others->str);
}

const char *im_version_untagged(const char *version) {
    return version && (*version == 'b' || *version == 'v') && g_ascii_isdigit(version[1])
               ? version + 1
               : version;
}

/* "12359+1.0.0" is the build b12359 and the release v1.0.0. */
static bool is_tagged(const struct im_runtime_spec *spec, const char *version) {
    const char *tag = im_version_untagged(spec->version);
    const char *release = version ? strchr(version, '+') : NULL;

    return spec->package->archives &&
           (im_version_matches(version, tag) || (release && im_version_matches(release + 1, tag)));
}

bool im_runtime_spec_matches(const struct im_runtime_spec *spec, const char *name,
                             const char *version) {
    return strcmp(name, spec->kind->name) == 0 &&
           (spec->package->is_addon || im_version_matches(version, spec->version) ||
            is_tagged(spec, version)) &&
           (!spec->package->variant || (version && strstr(version, spec->package->variant)));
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
