#include "runtimes/setup.h"

#include <string.h>

#include "options/secrets.h"
#include "util/text.h"

/* Both languages read an octal escape, and UTF-8 as it is. */
static void print_literal(GString *out, const char *text) {
    g_string_append_c(out, '"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (g_ascii_iscntrl(*c))
            g_string_append_printf(out, "\\%03o", *c);
        else
            g_string_append_printf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    g_string_append_c(out, '"');
}

void im_setup_print(GString *out, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        const char *text = va_arg(arguments, const char *);

        g_string_append_len(out, format, mark - format);
        if (mark[1] == 'q')
            print_literal(out, text);
        else
            g_string_append(out, text);
    }
    va_end(arguments);
    g_string_append(out, format);
}

void im_setup_print_shape(GString *out, const struct im_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        g_string_append_printf(out, "%s%jd", i ? ", " : "", (intmax_t)MAX(shape->dims[i], -1));
}

const char *im_setup_effective(const struct im_setup *setup, const char *key) {
    g_autofree char *text = im_json_plain(json_object_get(setup->result->effective, key));

    return im_arena_strdup(setup->result->arena, text);
}

const char *im_setup_property(const struct im_setup *setup, const char *name) {
    size_t index;
    json_t *property;

    json_array_foreach (setup->result->properties, index, property) {
        if (g_strcmp0(im_json_get_text(property, "name"), name) == 0)
            return im_json_get_text(property, "value");
    }
    return NULL;
}

int64_t im_setup_requests(const struct im_setup *setup) {
    int64_t requests = im_json_get_count(setup->result->effective, "requests");

    return requests > 1 ? requests : 0;
}

/* A runtime reads both when it starts its threads, so they come first. */
static void write_process(const struct im_setup *setup, enum im_language language, GString *out) {
    const struct im_strings *env = &setup->settings->env;
    const char *cpus = im_setup_effective(setup, "cpus");
    bool python = language == IM_LANGUAGE_PYTHON;

    if (python && (cpus || env->count))
        g_string_append(out, "import os\n");
    for (size_t i = 0; i < env->count; i++) {
        g_autofree char *shown = im_secrets_hide(env->items[i]);
        g_auto(GStrv) pair = g_strsplit(shown, "=", 2);

        im_setup_print(out, python ? "os.environ[%q] = %q\n" : "setenv(%q, %q, 1);\n", pair[0],
                       pair[1]);
    }
    if (cpus)
        im_setup_print(out,
                       python ? "os.sched_setaffinity(0, {%s})\n"
                              : "cpu_set_t cpus{};\n"
                                "for (int cpu : {%s}) CPU_SET(cpu, &cpus);\n"
                                "sched_setaffinity(0, sizeof cpus, &cpus);\n",
                       cpus);
}

char *im_setup_code(const struct im_setup *setup, enum im_language language) {
    const struct im_runtime_kind *kind = im_runtime_kind_named(setup->result->runtime.name);
    void (*write)(const struct im_setup *, GString *) =
        language == IM_LANGUAGE_PYTHON ? kind->write_python : kind->write_cpp;

    if (!write)
        return NULL;
    GString *out = g_string_new(NULL);

    write_process(setup, language, out);
    write(setup, out);
    return g_string_free(out, FALSE);
}
