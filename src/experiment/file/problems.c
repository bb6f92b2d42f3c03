#include "experiment/file/problems.h"

#include <stdarg.h>
#include <string.h>

#include "util/text.h"

struct im_problems *im_problems_new(const char *file, bool strict) {
    struct im_arena *arena = im_arena_new();
    struct im_problems *problems = im_arena_alloc(arena, sizeof *problems);

    problems->arena = arena;
    problems->file = im_arena_strdup(arena, file);
    problems->strict = strict;
    problems->listed = g_array_new(FALSE, FALSE, sizeof(struct im_problem));
    return problems;
}

void im_problems_free(struct im_problems *problems) {
    if (!problems)
        return;
    g_array_unref(problems->listed);
    im_arena_free(problems->arena);
}

static bool comes_after(struct im_place a, struct im_place b) {
    return a.line != b.line ? a.line > b.line : a.column > b.column;
}

IM_PRINTF(4, 0)
static void add(struct im_problems *problems, struct im_place place, bool is_error,
                const char *format, va_list arguments) {
    GArray *listed = problems->listed;
    char message[IM_ERROR_BYTES];
    guint index = 0;

    /* Warnings must not crowd out the errors. */
    if ((is_error ? problems->errors : listed->len) >= IM_PROBLEMS_LIMIT) {
        problems->left_out++;
        return;
    }
    g_vsnprintf(message, sizeof message, format, arguments);
    g_autofree char *text = place.line ? g_strdup_printf("%s:%zu:%zu: %s", problems->file,
                                                         place.line, place.column, message)
                                       : g_strdup_printf("%s: %s", problems->file, message);

    for (; index < listed->len; index++) {
        const struct im_problem *other = &g_array_index(listed, struct im_problem, index);

        if (strcmp(other->text, text) == 0)
            return;
        if (comes_after(other->place, place))
            break;
    }
    struct im_problem problem = {place, is_error, im_arena_strdup(problems->arena, text)};

    g_array_insert_val(listed, index, problem);
    problems->errors += is_error;
}

void im_problems_error(struct im_problems *problems, struct im_place place, const char *format,
                       ...) {
    va_list arguments;

    va_start(arguments, format);
    add(problems, place, true, format, arguments);
    va_end(arguments);
}

void im_problems_warn(struct im_problems *problems, struct im_place place, const char *format,
                      ...) {
    va_list arguments;

    va_start(arguments, format);
    add(problems, place, false, format, arguments);
    va_end(arguments);
}

const char *im_problems_hint(struct im_problems *problems, const char *name,
                             const char *const *names) {
    bool worth_it = problems->left_out == 0 && strlen(name) < 100;
    g_autofree char *lower = worth_it ? g_ascii_strdown(name, -1) : NULL;
    const char *nearest = worth_it ? im_text_nearest(lower, names) : NULL;

    return nearest ? im_arena_printf(problems->arena, "; did you mean '%s'?", nearest) : "";
}

void im_problems_unknown_key(struct im_problems *problems, struct im_place place, const char *name,
                             const char *section, const char *const *names, bool grave) {
    const char *hint = im_problems_hint(problems, name, names);
    const char *where = *section ? " in " : "";

    if (grave || problems->strict)
        im_problems_error(problems, place, "unknown key '%.80s'%s%s%s", name, where, section, hint);
    else
        im_problems_warn(problems, place, "unknown key '%.80s'%s%s is ignored%s", name, where,
                         section, hint);
}
