/* benchmark_app's console output. Patterns look for a label and not for a column, so whatever a CI
 * system puts before a line does no harm. */
#include <math.h>
#include <string.h>

#include "import/run.h"
#include "protocol/dtype.h"

enum { LONGEST_LINE_BYTES = 16384, LONGEST_ROW_BYTES = 600, LONGEST_ERROR_LINES = 12 };

#define NUMBER "(\\d{1,15}(?:[.,]\\d+)?(?:e[-+]?\\d{1,2})?)"
#define TIME NUMBER " *(ms|us|[µμ]s|s)(?:ec)?\\b"
#define LABEL "(?:^|[\\s\\]|>])"
/* A timedelta, which Python 2022 printed, or a number. */
#define COUNTER_TIME "(\\d+:\\d\\d:\\d\\d(?:\\.\\d+)?|\\d{1,15}(?:\\.\\d+)?)"

enum pattern {
    COLOUR,
    STAMP,
    LEVEL,
    COMMAND,
    PROMPT,
    STEP,
    BUILD,
    TOOK,
    BATCH,
    PROPERTY,
    INPUT,
    OLD_INPUT,
    REQUESTS,
    STREAMS,
    DEVICES,
    COUNT,
    DURATION,
    LATENCY,
    LATENCY_PART,
    SHAPE_GROUP,
    THROUGHPUT,
    COUNTER,
    COUNTER_REAL,
    COUNTER_CPU,
    COUNTER_KERNEL,
    CRASH,
    PATTERN_COUNT,
};

static const char *const patterns[PATTERN_COUNT] = {
    [COLOUR] = "\\x1b(?:\\[[0-?]*[ -/]*[@-~]|\\][^\\x07\\x1b]*(?:\\x07|\\x1b\\\\)|\\([0-B])",
    /* The GitHub CLI puts the job and the step before the time. */
    [STAMP] = "^(?:[^\\t]*\\t[^\\t]*\\t(?=\\d{4}-))?(?:\\s*(?:\\[?(?:\\d{4}[-/]\\d\\d[-/]\\d\\d[T "
              "]|[A-Z][a-z]{2} +\\d+ )?"
              "\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d+)?(?:Z|[-+]\\d\\d:?\\d\\d)?\\]?(?: \\d\\d[OE]\\+?)?:?"
              "|\\[ *\\d+\\.\\d+\\]|#\\d+ \\d+\\.\\d+ |\\S+ +\\| ))+",
    [LEVEL] = "\\[ ?(INFO|WARNING|ERROR) ?\\]",
    [COMMAND] = "benchmark_app(?:\\.exe|\\.py)?[\"']? +(-.*)",
    /* A shell's prompt, or its mark for "set -x". A lone # or > begins a comment or a quotation. */
    [PROMPT] = "^(?:\\++ |[$%❯] |(?:PS |\\(\\S+\\) |\\[\\S+ )?[^\\s#>]+ ?[$#>] |[A-Z]:\\\\[^>]*>)",
    [STEP] = "\\[Step (\\d\\d?)/\\d+\\] +(?:Pars|Load|Read|Resiz|Config|Set|Query|Creat|Measur|"
             "Dump|Start|Prepar)",
    [BUILD] = "^Build ?\\.{3,} *(\\S+)|^API version ?\\.{3,} *\\d+\\.\\d+\\.(\\S+)",
    [TOOK] = "(Read|Reshape|Load|Compile|Import|First) (?:network|model|inference) took " TIME,
    [BATCH] = "(?:Network|Model) batch size(?: was changed to)?: (\\d+)",
    [PROPERTY] = "^([A-Z][A-Z0-9_]+): *(.*)$",
    [INPUT] = "^(.+?)(?: \\(node: .*\\))? : (\\w+) / .* / [\\[{]([^\\]}]*)[\\]}]$",
    [OLD_INPUT] =
        "(?:Network|Model) input '(.*)' precision (\\w+), dimensions \\(.*\\): ([\\d ?]+)",
    [REQUESTS] = "(\\d+) inference requests",
    [STREAMS] = "using (\\d+) streams for [\\w.]+(?:, (?:limits|inference)|\\))",
    [DEVICES] = "Execution Devices: ?\\[(.*)\\]",
    [COUNT] = LABEL "Count: *(\\d{1,18}) iterations",
    [DURATION] = LABEL "Duration: *" TIME,
    [LATENCY] = LABEL "Latency(?: \\((\\d+) percentile\\))?: *(?:" TIME "|$)",
    [LATENCY_PART] = LABEL "(?i)(median|average|avg|min|max|(\\d{1,3}) percentile): *" TIME,
    [SHAPE_GROUP] = "^(?:\\d+\\. *|Data shape: *)?([^:]*:? *[\\[{][\\d, ]*[\\]}].*)",
    [THROUGHPUT] = LABEL "Throughput: *" NUMBER " *FPS",
    [COUNTER] = "^(.*?) *((?:Status\\.)?(?:EXECUTED|NOT_RUN|OPTIMIZED_OUT)) *layerType: (.*?) *"
                "(?:execType|realTime)",
    [COUNTER_REAL] = "realTime( \\(ms\\))?: *" COUNTER_TIME,
    [COUNTER_CPU] = "cpu(?:Time)?( \\(ms\\))?: *" COUNTER_TIME,
    [COUNTER_KERNEL] = "execType: (\\S*?) *(?:realTime|$| )",
    [CRASH] = "Segmentation fault|Illegal instruction|Bus error|^Aborted|^Killed|"
              "terminate called|^\\w*(?:Error|Exception): ",
};

struct reader {
    const char *name;
    size_t line;
    GPtrArray *results;
    GRegex *regex[PATTERN_COUNT];
    GMatchInfo *match;
    GPtrArray *groups; /* the text that group() has lent out for this line */

    char *command; /* echoed by a shell before the run starts */
    size_t commands_seen;

    struct im_logged_run *run; /* NULL between runs */
    int64_t step;
    enum { OUTSIDE, DEVICE_INFO, MODEL_INPUTS, OVERALL_LATENCY, SHAPE_GROUPS, ERROR_TEXT } block;
    GString *error;
    size_t error_lines;
};

static bool matches(struct reader *reader, enum pattern pattern, const char *text) {
    bool backtracks =
        pattern == INPUT || pattern == OLD_INPUT || pattern == COUNTER || pattern == SHAPE_GROUP;

    g_clear_pointer(&reader->match, g_match_info_unref);
    return !(backtracks && strlen(text) > LONGEST_ROW_BYTES) &&
           g_regex_match(reader->regex[pattern], text, 0, &reader->match);
}

/* "" if the group took no part in the latest match. */
static const char *group(struct reader *reader, int index) {
    char *text = g_match_info_fetch(reader->match, index);

    if (!text)
        return "";
    g_ptr_array_add(reader->groups, text);
    return text;
}

static double group_number(struct reader *reader, int index) {
    g_autofree char *text = g_strdup(group(reader, index));

    return g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL);
}

/* For TIME. Recent releases print latencies under a millisecond in microseconds. */
static double group_ms(struct reader *reader, int index) {
    const char *unit = group(reader, index + 1);
    double value = group_number(reader, index);

    if (strcmp(unit, "ms") == 0)
        return value;
    return strcmp(unit, "s") == 0 ? value * 1000 : round(value * 1000) / 1e6;
}

static void end_run(struct reader *reader) {
    if (reader->run) {
        g_ptr_array_add(
            reader->results,
            im_logged_run_finish(reader->run, reader->error->len ? reader->error->str : NULL));
    }
    g_clear_pointer(&reader->run, im_logged_run_free);
    g_string_truncate(reader->error, 0);
    reader->error_lines = 0;
    reader->step = 0;
    reader->block = OUTSIDE;
}

static void read_flags(struct im_logged_run *run, const char *arguments) {
    g_autoptr(GString) text = g_string_new(arguments);
    g_auto(GStrv) words = NULL;

    g_string_replace(text, "\\", "\\\\", 0); /* paths on Windows */
    if (!g_shell_parse_argv(text->str, NULL, &words, NULL))
        return;
    for (char **word = words; *word && !strchr("|&;", **word); word++) {
        char *equals = strchr(*word, '=');

        if (**word != '-')
            continue;
        if (equals)
            *equals = '\0';
        if (equals || (word[1] && word[1][0] != '-'))
            im_logged_run_set_flag(run, *word, equals ? equals + 1 : word[1]);
    }
}

static struct im_result *current(struct reader *reader) {
    if (!reader->run) {
        reader->run = im_logged_run_new(reader->name, reader->line);
        /* After a script that was echoed whole, nothing says which command this is. */
        if (reader->commands_seen == 1)
            read_flags(reader->run, reader->command);
        reader->commands_seen = 0;
    }
    return reader->run->result;
}

/* The throughput is a run's last line, so a figure after it belongs to another run. */
static struct im_result *unfinished(struct reader *reader) {
    if (reader->run && !isnan(reader->run->result->figures.throughput_fps))
        end_run(reader);
    return current(reader);
}

static bool read_command(struct reader *reader, const char *text) {
    if (!strstr(text, "benchmark_app") || !matches(reader, COMMAND, text))
        return false;
    const char *arguments = group(reader, 1);

    if (strstr(text, "Input command:")) {
        json_object_clear(unfinished(reader)->requested);
        read_flags(reader->run, arguments);
        return true;
    }
    if (strpbrk(arguments, "$%{"))
        return true;
    /* What a shell shows as it runs it is the next run's, whatever was quoted before. */
    if (matches(reader, PROMPT, text))
        reader->commands_seen = 0;
    if (reader->commands_seen == 0 || strcmp(arguments, reader->command) != 0)
        reader->commands_seen++;
    g_free(reader->command);
    reader->command = g_strdup(arguments);
    return true;
}

static bool read_step(struct reader *reader, const char *text) {
    if (!strstr(text, "[Step ") || !matches(reader, STEP, text))
        return false;
    int64_t step = (int64_t)group_number(reader, 1);

    if (step < reader->step || step == 1)
        end_run(reader);
    unfinished(reader);
    reader->step = step;
    reader->block = OUTSIDE;
    if (strstr(text, "Start inference"))
        im_logged_run_set_effective(reader->run, "api", strstr(text, " async") ? "async" : "sync");
    if (matches(reader, REQUESTS, text))
        im_logged_run_set_effective(reader->run, "requests", group(reader, 1));
    if (matches(reader, STREAMS, text))
        im_logged_run_set_effective(reader->run, "streams", group(reader, 1));
    return true;
}

/* For COUNTER_REAL and COUNTER_CPU. Without a unit, the figure is in microseconds. */
static double counter_ms(struct reader *reader, enum pattern pattern, const char *text) {
    if (!matches(reader, pattern, text))
        return NAN;
    g_auto(GStrv) parts = g_strsplit(group(reader, 2), ":", 3);
    double value = 0;

    for (char **part = parts; *part; part++)
        value = value * 60 + g_ascii_strtod(*part, NULL);
    if (parts[1])
        return round(value * 1e6) / 1000;
    return *group(reader, 1) ? value : value / 1000;
}

static bool read_counter(struct reader *reader, const char *text) {
    if (reader->run && (strstr(text, "Total time:") || strstr(text, "erformance counts")))
        im_logged_run_end_table(reader->run);
    if (!strstr(text, "layerType:") || !matches(reader, COUNTER, text))
        return false;
    struct im_counter counter = {group(reader, 1), group(reader, 2), group(reader, 3), NULL, 0, 0};

    counter.time_ms = counter_ms(reader, COUNTER_REAL, text);
    counter.cpu_ms = counter_ms(reader, COUNTER_CPU, text);
    if (matches(reader, COUNTER_KERNEL, text) && *group(reader, 1))
        counter.kernel = group(reader, 1);
    if (isnan(counter.time_ms))
        return true;
    if (reader->run && !reader->run->counters && im_logged_run_has_counters(reader->run))
        unfinished(reader);
    current(reader);
    im_logged_run_add_counter(reader->run, &counter);
    return true;
}

static void read_latency_part(struct reader *reader) {
    struct im_figures *latency = &reader->run->result->figures;
    g_autofree char *label = g_ascii_strdown(group(reader, 1), -1);
    double value_ms = group_ms(reader, 3);

    if (*group(reader, 2))
        im_logged_run_set_percentile(reader->run, (int64_t)group_number(reader, 2), value_ms);
    else if (strcmp(label, "median") == 0)
        latency->median_ms = value_ms;
    else if (strcmp(label, "min") == 0)
        latency->min_ms = value_ms;
    else if (strcmp(label, "max") == 0)
        latency->max_ms = value_ms;
    else
        latency->mean_ms = value_ms;
    if (strcmp(label, "max") == 0)
        reader->block = OUTSIDE;
}

static void read_devices(struct reader *reader) {
    g_autoptr(GString) devices = g_string_new(group(reader, 1));

    g_string_replace(devices, "'", "", 0);
    g_string_replace(devices, ", ", " ", 0);
    unfinished(reader);
    im_logged_run_set_effective(reader->run, "device",
                                g_strdelimit(g_strstrip(devices->str), " ", ','));
}

static bool read_figure(struct reader *reader, const char *text) {
    if (reader->block == OVERALL_LATENCY && matches(reader, LATENCY_PART, text)) {
        read_latency_part(reader);
    } else if (strstr(text, "Count:") && matches(reader, COUNT, text)) {
        unfinished(reader)->figures.iterations =
            (double)g_ascii_strtoll(group(reader, 1), NULL, 10);
    } else if (strstr(text, "Duration:") && matches(reader, DURATION, text)) {
        if (reader->run) /* test runners print such a line too */
            reader->run->duration_ms =
                isnan(reader->run->duration_ms) ? group_ms(reader, 1) : reader->run->duration_ms;
    } else if (reader->run && strstr(text, "Latency for each")) {
        reader->block = SHAPE_GROUPS;
    } else if (reader->block == SHAPE_GROUPS && matches(reader, LATENCY_PART, text)) {
        im_logged_run_set_group_latency(reader->run, group(reader, 1), group_ms(reader, 3));
    } else if (reader->block == SHAPE_GROUPS && matches(reader, SHAPE_GROUP, text)) {
        im_logged_run_add_shape_group(reader->run, group(reader, 1));
    } else if (strstr(text, "Latency") && matches(reader, LATENCY, text)) {
        int64_t percent = *group(reader, 1) ? (int64_t)group_number(reader, 1) : 50;

        unfinished(reader);
        if (*group(reader, 2))
            im_logged_run_set_percentile(reader->run, percent, group_ms(reader, 2));
        else
            reader->block = OVERALL_LATENCY;
    } else if (strstr(text, "Throughput:") && matches(reader, THROUGHPUT, text)) {
        unfinished(reader)->figures.throughput_fps = group_number(reader, 1);
        reader->block = OUTSIDE;
    } else if (strstr(text, "Execution Devices") && matches(reader, DEVICES, text)) {
        read_devices(reader);
    } else {
        return false;
    }
    return true;
}

static bool read_took(struct reader *reader, const char *text) {
    if (!strstr(text, " took ") || !matches(reader, TOOK, text))
        return false;
    const char *what = group(reader, 1);
    double value_ms = group_ms(reader, 2);
    struct im_result *result = unfinished(reader);

    if (strcmp(what, "First") == 0)
        result->figures.first_inference_ms = value_ms;
    else if (strcmp(what, "Read") == 0)
        reader->run->read_ms = value_ms;
    else if (strcmp(what, "Reshape") == 0)
        reader->run->reshape_ms = value_ms;
    else
        reader->run->compile_ms = value_ms;
    return true;
}

/* For INPUT and OLD_INPUT. */
static void add_input(struct reader *reader) {
    struct im_result *result = reader->run->result;
    g_autofree char *dims = g_strstrip(g_strdup(group(reader, 3)));
    g_autofree char *text =
        g_strdup_printf("[%s]", strchr(dims, ',') ? dims : g_strdelimit(dims, " ", ','));
    struct im_tensor_info *input = IM_LIST_ADD(&result->inputs, result->arena);

    input->name = im_arena_strdup(result->arena, group(reader, 1));
    input->type = im_dtype_name(im_dtype_from_name(group(reader, 2)));
    if (!im_shape_parse(text, &input->shape))
        input->shape.rank = IM_UNKNOWN;
}

static void read_setup(struct reader *reader, const char *text) {
    struct im_result *result = reader->run->result;

    if (reader->block == DEVICE_INFO && *text) {
        im_logged_run_set_effective(reader->run, "device", text);
        reader->block = OUTSIDE;
    } else if (g_str_has_prefix(text, "Device info")) {
        reader->block = DEVICE_INFO;
    } else if (g_str_has_suffix(text, " inputs:")) {
        /* Printed as read and again as configured; the second is what ran. */
        result->inputs = (struct im_tensor_infos){0};
        reader->block = MODEL_INPUTS;
    } else if (g_str_has_suffix(text, " outputs:")) {
        reader->block = OUTSIDE;
    } else if ((reader->block == MODEL_INPUTS && matches(reader, INPUT, text)) ||
               (strstr(text, " input '") && matches(reader, OLD_INPUT, text))) {
        add_input(reader);
    } else if (!result->runtime.version && matches(reader, BUILD, text)) {
        result->runtime.version =
            im_arena_printf(result->arena, "%s%s", group(reader, 1), group(reader, 2));
    } else if (strstr(text, "batch size") && matches(reader, BATCH, text)) {
        im_logged_run_set_effective(reader->run, "batch", group(reader, 1));
    } else if (reader->step == 8 && matches(reader, PROPERTY, text) && *group(reader, 2)) {
        im_logged_run_add_property(reader->run, group(reader, 1), group(reader, 2));
    }
}

/* The lines that only say where in OpenVINO's source an exception passed are left out. */
static void add_error_line(struct reader *reader, const char *text) {
    bool location = g_str_has_prefix(text, "Exception from ") && g_str_has_suffix(text, ":");

    if (!*text || location || strstr(reader->error->str, text) ||
        ++reader->error_lines > LONGEST_ERROR_LINES)
        return;
    g_string_append_printf(reader->error, "%s%s", reader->error->len ? "\n" : "", text);
}

static bool read_error(struct reader *reader, const char *level, const char *text) {
    if (!reader->run || !isnan(reader->run->result->figures.throughput_fps))
        return false;
    if (reader->block == ERROR_TEXT && (*level || !*text || g_str_has_prefix(text, "Traceback")))
        reader->block = OUTSIDE;
    if (strcmp(level, "ERROR") == 0)
        reader->block = ERROR_TEXT;
    else if (reader->block != ERROR_TEXT && (reader->error->len || !matches(reader, CRASH, text)))
        return false;
    add_error_line(reader, text);
    return true;
}

/* Without colours, and without the no-break spaces of a log that was copied from a web page. */
static char *plain_line(const struct reader *reader, const char *raw) {
    GString *line = g_string_new(raw);

    g_string_replace(line, "\xc2\xa0", " ", 0);
    g_autofree char *spaced = g_string_free(line, FALSE);

    return strchr(spaced, '\x1b')
               ? g_regex_replace_literal(reader->regex[COLOUR], spaced, -1, 0, "", 0, NULL)
               : g_steal_pointer(&spaced);
}

static void read_line(struct reader *reader, const char *raw) {
    g_autofree char *line = plain_line(reader, raw);
    const char *level = "";
    int end = 0;

    if (!line)
        return;
    if (matches(reader, LEVEL, line)) {
        level = group(reader, 1);
        g_match_info_fetch_pos(reader->match, 0, NULL, &end);
    } else if (matches(reader, STAMP, line)) {
        g_match_info_fetch_pos(reader->match, 0, NULL, &end);
    }
    const char *text = g_strstrip(g_strdelimit(line + end, "\t", ' '));

    if (!read_step(reader, text) && !read_counter(reader, text) && !read_command(reader, text) &&
        !read_took(reader, text) && !read_figure(reader, text) &&
        !read_error(reader, level, text) && reader->run)
        read_setup(reader, text);
}

/* A lone "Latency:" or "Count:" is no sign of benchmark_app. */
static void drop_chance_matches(GPtrArray *results, size_t first, bool saw_step) {
    for (size_t i = results->len; !saw_step && i > first; i--) {
        const struct im_result *result = results->pdata[i - 1];

        if (isnan(result->figures.throughput_fps) && !result->profile &&
            (result->error || isnan(result->figures.iterations)))
            g_ptr_array_remove_index(results, (guint)i - 1);
    }
}

void im_import_log(const char *text, const char *name, GPtrArray *results) {
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) error = g_string_new(NULL);
    struct reader reader = {.name = name, .results = results, .groups = groups, .error = error};
    size_t first = results->len;
    bool saw_step = false;

    for (size_t i = 0; i < PATTERN_COUNT; i++)
        reader.regex[i] = g_regex_new(patterns[i], 0, 0, NULL);
    while (*text) {
        size_t length = strcspn(text, "\n");

        reader.line++;
        if (length <= LONGEST_LINE_BYTES) {
            g_autofree char *line = g_strndup(text, length);

            read_line(&reader, line);
            g_ptr_array_set_size(groups, 0);
            saw_step |= reader.step > 0;
        }
        text += length + (text[length] == '\n');
    }
    end_run(&reader);
    drop_chance_matches(results, first, saw_step);

    g_clear_pointer(&reader.match, g_match_info_unref);
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        g_regex_unref(reader.regex[i]);
    g_free(reader.command);
}
