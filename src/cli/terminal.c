/* Everything that goes to stderr: progress, notices and errors. */
#include "cli/terminal.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/command.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

enum { BAR_WIDTH = 20, USUAL_WIDTH = 80, ANSWER_BYTES = 4096 };

/* Guarded by the log's lock. */
static struct {
    bool verbose, quiet, no_progress;
    int progress_lines;
} terminal;

static bool locale_is_utf8(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    /* The process stays in the C locale, so that no figure gets a decimal comma. */
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *value = g_getenv(variables[i]);

        if (value && *value)
            return g_regex_match_simple("utf-?8", value, G_REGEX_CASELESS, 0);
    }
    return false;
}

struct im_style im_cli_style(int descriptor) {
    struct im_style style = {.unicode = locale_is_utf8()};
    const char *no_colour = g_getenv("NO_COLOR");
    struct winsize size;

    if (!isatty(descriptor) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return style;
    style.colour = !no_colour || !*no_colour;
    style.width =
        ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
    return style;
}

static void erase_progress(GString *out) {
    if (terminal.progress_lines > 1)
        g_string_append_printf(out, "\033[%dA", terminal.progress_lines - 1);
    if (terminal.progress_lines > 0)
        g_string_append(out, "\r\033[J");
    terminal.progress_lines = 0;
}

static void draw_bar(double fraction, const struct im_style *style, GString *out) {
    long filled = lround(MIN(fraction, 1) * BAR_WIDTH);

    for (long i = 0; i < BAR_WIDTH; i++) {
        const char *done = style->unicode ? "█" : "#", *left = style->unicode ? "░" : ".";

        im_style_print(style, out, i < filled ? IM_INK_CYAN : IM_INK_GREY, "%s",
                       i < filled ? done : left);
    }
    g_string_append_c(out, ' ');
}

static void draw_progress(char **lines, double fraction, const struct im_style *style,
                          GString *out) {
    for (char **line = lines; *line; line++) {
        g_autofree char *text = im_text_printable(*line);
        size_t room = style->width - 1;

        if (terminal.progress_lines++)
            g_string_append_c(out, '\n');
        if (line == lines && fraction >= 0 && room > (size_t)2 * BAR_WIDTH) {
            draw_bar(fraction, style, out);
            room -= BAR_WIDTH + 1;
        }
        /* A line that wrapped could not be erased. */
        while (im_text_width(text) > room)
            *g_utf8_prev_char(text + strlen(text)) = '\0';
        g_string_append(out, text);
    }
}

static void draw_message(const char *label, enum im_ink ink, char **lines,
                         const struct im_style *style, GString *out) {
    im_style_print(style, out, *label ? ink : IM_INK_PLAIN, "%s", label);
    for (char **line = lines; *line; line++) {
        g_autofree char *text = im_text_printable(g_strdelimit(*line, "\t", ' '));

        g_string_append_printf(out, "%s%s\n", line == lines || !*label ? "" : "  ", text);
    }
}

static void show(enum im_log_level level, const char *text, double fraction) {
    struct im_style style = im_cli_style(STDERR_FILENO);

    if ((level == IM_LOG_DETAIL && !terminal.verbose) ||
        (level == IM_LOG_PROGRESS && (!style.width || terminal.no_progress)) ||
        (level < IM_LOG_WARNING && terminal.quiet))
        return;
    g_autoptr(GString) out = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    erase_progress(out);
    if (level == IM_LOG_PROGRESS)
        draw_progress(lines, fraction, &style, out);
    else if (level == IM_LOG_ERROR)
        draw_message("infermeter: ", IM_INK_RED, lines, &style, out);
    else
        draw_message(level == IM_LOG_WARNING ? "warning: " : "", IM_INK_YELLOW, lines, &style, out);
    fputs(out->str, stderr);
}

/* Some CI services run their jobs on a terminal, and reading would stop a background job. */
static bool someone_can_answer(void) {
    const char *ci = g_getenv("CI");
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !terminal.no_progress && !(ci && *ci) &&
           (foreground <= 0 || foreground == getpgrp());
}

static bool ask(const char *question) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = im_interrupt_descriptor(), .events = POLLIN}};
    g_autoptr(GString) out = g_string_new(NULL);
    char answer[ANSWER_BYTES + 1] = "";

    if (!someone_can_answer())
        return false;
    erase_progress(out);
    /* What was typed before the question does not answer it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    fprintf(stderr, "%s%s [y/N] ", out->str, question);
    while (!im_interrupted() && poll(watched, G_N_ELEMENTS(watched), -1) < 0)
        continue;
    if (im_interrupted() || read(STDIN_FILENO, answer, ANSWER_BYTES) <= 0)
        fputc('\n', stderr);
    return g_regex_match_simple("^\\s*y(es)?\\s*$", answer, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

void im_terminal_start(bool verbose, bool quiet) {
    terminal.verbose = verbose;
    terminal.quiet = quiet;
    im_log_set_sink(show);
    im_log_set_asker(ask);
}

void im_terminal_hide_progress(void) {
    terminal.no_progress = true;
}

int im_cli_fail(const struct im_error *err) {
    im_log(IM_LOG_ERROR, "%s", err->message);
    if (err->kind == IM_ERR_INTERRUPTED)
        return IM_EXIT_INTERRUPTED;
    return err->kind == IM_ERR_USAGE ? IM_EXIT_USAGE : IM_EXIT_FAILED;
}

int im_cli_fail_result(const struct im_result *result) {
    struct im_error err = {0};

    im_error_set(&err, result->error_kind, "%s", result->error);
    return im_cli_fail(&err);
}
