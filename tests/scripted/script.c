#include "script.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"

enum { MAX_LINES = 64, TAIL_BYTES = 1 << 14 };

static char *lines[MAX_LINES];
static size_t line_count;

void script_add(const char *text) {
    char *rest = NULL;

    for (char *line = strtok_r(strdup(text), ";", &rest); line && line_count < MAX_LINES;
         line = strtok_r(NULL, ";", &rest))
        lines[line_count++] = line + strspn(line, " ");
}

void script_add_file(const char *path) {
    static char tail[TAIL_BYTES + 1];
    FILE *file = fopen(path, "rb");

    if (!file)
        return;
    if (fseek(file, -TAIL_BYTES, SEEK_END) != 0)
        rewind(file);
    size_t size = fread(tail, 1, TAIL_BYTES, file);

    fclose(file);
    tail[size] = '\0';
    /* The mark is in pieces, or this library would find it in itself. */
    for (char *at = tail; at < tail + size; at++) {
        char *end = *at == '<' && strncmp(at + 1, "script>", 7) == 0 ? strstr(at, "</") : NULL;

        if (end) {
            *end = '\0';
            script_add(at + 8);
        }
    }
}

/* If the text starts with the word, moves past it. */
static bool take(const char **text, const char *word) {
    size_t length = strlen(word);

    if (strncmp(*text, word, length) != 0)
        return false;
    *text += length + strspn(*text + length, " ");
    return true;
}

static long take_number(const char **text) {
    char *end;
    long number = strtol(*text, &end, 10);

    *text = end + strspn(end, " ");
    return number;
}

static bool is_first_to_create(const char **text) {
    size_t length = strcspn(*text, " ");
    char path[4096];

    snprintf(path, sizeof path, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, " ");
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);

    return descriptor >= 0 && close(descriptor) == 0;
}

static bool applies(const char **text, const struct script_moment *moment) {
    return take(text, moment->event) && (!take(text, "@") || moment->number == take_number(text)) &&
           (!take(text, ">") || moment->number > take_number(text)) &&
           (!take(text, "%") || (moment->number + 1) % take_number(text) == 0) &&
           (!take(text, "threads=") || moment->threads == take_number(text)) &&
           (!take(text, "once") || is_first_to_create(text)) &&
           (!take(text, "again") || !is_first_to_create(text));
}

static void spin(int64_t ns) {
    for (int64_t end_ns = im_clock_ns() + ns; im_clock_ns() < end_ns;)
        continue;
}

static void rest(int64_t ns) {
    nanosleep(&(struct timespec){ns / IM_NS_PER_S, ns % IM_NS_PER_S}, NULL);
}

static void note(const char *path, const struct script_moment *moment) {
    FILE *file = fopen(path, "a");

    if (!file)
        abort();
    fprintf(file, "%d %s %ld %s\n", (int)getpid(), moment->event, moment->number, moment->provider);
    fclose(file);
}

static void fill(const struct script_moment *moment, long value) {
    for (float *output = moment->outputs; output < moment->outputs_end; output++)
        *output = (float)value;
}

static void hold(size_t bytes) {
    static char *volatile held;

    held = malloc(bytes);
    memset(held, 1, bytes);
}

static void act(const char *text, const struct script_moment *moment) {
    if (take(&text, "sleep"))
        rest(take_number(&text) * IM_NS_PER_US);
    else if (take(&text, "spin"))
        spin(take_number(&text) * IM_NS_PER_US);
    else if (take(&text, "drift"))
        rest(take_number(&text) * IM_NS_PER_US * moment->number);
    else if (take(&text, "fill"))
        fill(moment, take_number(&text));
    else if (take(&text, "hold"))
        hold((size_t)take_number(&text) * 1000 * 1000);
    else if (take(&text, "print"))
        puts(text);
    else if (take(&text, "warn"))
        fprintf(stderr, "%s\n", text);
    else if (take(&text, "log"))
        moment->log(text);
    else if (take(&text, "note"))
        note(text, moment);
    else if (take(&text, "exit"))
        _exit((int)take_number(&text));
    else if (take(&text, "crash") && signal(SIGSEGV, SIG_DFL) != SIG_ERR)
        raise(SIGSEGV);
    else if (take(&text, "hang"))
        for (;;)
            pause();
    else {
        fprintf(stderr, "the script has no action '%s'\n", text);
        abort();
    }
}

const char *script_play(const struct script_moment *moment) {
    for (size_t i = 0; i < line_count; i++) {
        const char *text = lines[i];

        if (!applies(&text, moment))
            continue;
        if (take(&text, "fail"))
            return text;
        act(text, moment);
    }
    return NULL;
}
