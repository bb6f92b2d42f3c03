#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/log.h"

static const struct im_format *format_named(const struct im_command *command, const char *name) {
    for (const struct im_format *const *format = command->formats; name && *format; format++) {
        const char *extension = (*format)->extension;

        if (g_ascii_strcasecmp((*format)->name, name) == 0 ||
            (extension && g_ascii_strcasecmp(extension + 1, name) == 0))
            return *format;
    }
    return NULL;
}

/* The longest extension wins, so ".trace.json" goes before ".json". */
static const struct im_format *format_by_extension(const struct im_command *command,
                                                   const char *path) {
    g_autofree char *lower = g_ascii_strdown(path, -1);
    const struct im_format *best = NULL;

    for (const struct im_format *const *format = command->formats; *format; format++) {
        const char *extension = (*format)->extension;

        if (extension && g_str_has_suffix(lower, extension) &&
            (!best || strlen(extension) > strlen(best->extension)))
            best = *format;
    }
    return best;
}

static bool is_json_dialect(const struct im_format *format) {
    return strcmp(format->name, "acl") == 0 || strcmp(format->name, "trace") == 0;
}

static const struct im_format *format_of_file(const struct im_call *call, const char *path) {
    const struct im_format *asked = format_named(call->command, call->format);
    const struct im_format *implied = format_by_extension(call->command, path);

    if (!implied || (asked && is_json_dialect(asked) && strcmp(implied->name, "json") == 0))
        return asked;
    return implied;
}

static const struct im_format *format_of_stdout(const struct im_call *call) {
    const struct im_format *asked = format_named(call->command, call->format);

    for (size_t i = 0; asked && i < call->outputs.count; i++) {
        const char *path = call->outputs.items[i];

        if (format_of_file(call, path) == asked &&
            (asked->binary || format_by_extension(call->command, path) != asked))
            asked = NULL;
    }
    return asked ? asked : call->command->formats[0];
}

char *im_command_format_names(const struct im_command *command) {
    GString *names = g_string_new(NULL);

    for (const struct im_format *const *format = command->formats; *format; format++)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*format)->name);
    return g_string_free(names, FALSE);
}

bool im_call_spares(const struct im_call *call, const char *input, struct im_error *err) {
    for (size_t i = 0; i < call->outputs.count; i++) {
        if (im_file_same(call->outputs.items[i], input))
            return im_fail(err, IM_ERR_USAGE, "-o %s would overwrite an input; rename it",
                           call->outputs.items[i]);
    }
    return true;
}

bool im_call_check_outputs(const struct im_call *call, struct im_error *err) {
    if (!call->command->formats)
        return true;
    g_autofree char *names = im_command_format_names(call->command);

    if (call->format && !format_named(call->command, call->format))
        return im_fail(err, IM_ERR_USAGE, "--format: '%.200s' is not one of: %s", call->format,
                       names);
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!im_call_spares(call, call->operands.items[i], err))
            return false;
    }
    for (size_t i = 0; i < call->outputs.count; i++) {
        const char *path = call->outputs.items[i];

        if (!im_file_check_writable(path, err))
            return false;
        if (!format_of_file(call, path))
            return im_fail(err, IM_ERR_USAGE,
                           "-o %s: the extension names no format\nChange it, or add --format with "
                           "one of: %s",
                           path, names);
    }
    if (format_of_stdout(call)->binary && isatty(STDOUT_FILENO))
        return im_fail(err, IM_ERR_USAGE, "%s is not for a terminal; add -o FILE", call->format);
    return true;
}

void im_call_spare_existing_files(struct im_call *call) {
    struct im_strings kept = {0};

    for (size_t i = 0; i < call->outputs.count; i++) {
        const char *path = call->outputs.items[i];
        struct stat info;

        if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
            im_log(IM_LOG_NOTICE, "Nothing was measured, so %s is left as it was.", path);
        else
            im_strings_add(&kept, call->arena, path);
    }
    call->outputs = kept;
}

bool im_cli_print(const GString *text, struct im_error *err) {
    im_log_progress(-1, "%s", "");
    /* A reader that has had enough, such as head, is no failure. */
    if ((fwrite(text->str, 1, text->len, stdout) < text->len || fflush(stdout) != 0) &&
        errno != EPIPE)
        return im_fail(err, IM_ERR_FILE, "cannot write the output: %s", g_strerror(errno));
    return true;
}

static bool write_file(const struct im_call *call, const char *path, const void *subject,
                       struct im_error *err) {
    static const struct im_style style = {.unicode = true};
    g_autoptr(GString) text = g_string_new(NULL);

    if (!format_of_file(call, path)->write(subject, &style, text, err))
        return im_context(err, "writing %s", path);
    return im_file_replace(path, text->str, text->len, err);
}

static bool write_stdout(const struct im_call *call, const void *subject, struct im_error *err) {
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) text = g_string_new(NULL);

    return format_of_stdout(call)->write(subject, &style, text, err) && im_cli_print(text, err);
}

bool im_call_write(const struct im_call *call, const void *subject, struct im_error *err) {
    bool written = true;

    /* One output that fails must not cost the others. */
    for (size_t i = 0; i <= call->outputs.count; i++) {
        struct im_error failure = {0};

        if (i < call->outputs.count ? write_file(call, call->outputs.items[i], subject, &failure)
                                    : write_stdout(call, subject, &failure))
            continue;
        if (written)
            *err = failure;
        else
            im_advise(err, "%s", failure.message);
        written = false;
    }
    return written;
}
