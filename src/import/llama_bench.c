/* Finds llama-bench's tests in a text, which may hold several runs and their logs. */
#define _GNU_SOURCE /* strcasestr */
#include "import/llama_bench.h"

#include <string.h>

#include "util/json.h"

enum { LONGEST_LINE_BYTES = 16384 };

struct reader {
    const char *name;
    GArray *tests; /* struct im_llama_test */
    struct im_decimals decimals;
    size_t line;
    /* Of the present table. */
    char **keys;
    char separator;
    guint first_test;
};

static void clear_test(void *test) {
    json_decref(((struct im_llama_test *)test)->fields);
}

static bool add_test(struct reader *reader, json_t *fields, bool is_brief, struct im_error *err) {
    struct im_llama_test test = {json_incref(fields), reader->line, is_brief};

    g_array_append_val(reader->tests, test);
    return (reader->tests->len <= IM_LLAMA_BENCH_MAX_TESTS &&
            json_object_size(fields) <= IM_LLAMA_BENCH_MAX_COLUMNS) ||
           im_fail(err, IM_ERR_FILE, "%s:%zu: past the limits of %d tests and %d columns",
                   reader->name, reader->line, IM_LLAMA_BENCH_MAX_TESTS,
                   IM_LLAMA_BENCH_MAX_COLUMNS);
}

/* The next object that begins a line or follows another, where a log's braces do not. */
static const char *next_object(const char *text, size_t *line) {
    bool may_begin = true;

    for (; *text; text++) {
        if (*text == '{' && may_begin && strchr("\"", text[1 + strspn(text + 1, " \t\n")]))
            return text;
        may_begin = *text == '\n' || (may_begin && strchr(" \t[],", *text));
        *line += *text == '\n';
    }
    return NULL;
}

/* An object at a time: a run that crashed in a later test never closed its array. */
static bool read_objects(struct reader *reader, const char *text, struct im_error *err) {
    const char *end = text + strlen(text);

    for (reader->line = 1; (text = next_object(text, &reader->line));) {
        json_error_t failure;
        g_autoptr(json_t) fields = json_loadb(
            text, (size_t)(end - text), JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &failure);
        bool is_test = json_object_get(fields, "avg_ts") && json_object_get(fields, "n_prompt");

        if (!is_test && reader->tests->len == 0)
            return true;
        if (!is_test)
            return im_fail(err, IM_ERR_FILE, "%s:%zu: this test is cut short or damaged: %s",
                           reader->name, reader->line,
                           fields ? "it has no avg_ts or n_prompt" : failure.text);
        if (!add_test(reader, fields, false, err))
            return false;
        for (const char *past = text + failure.position; text < past; text++)
            reader->line += *text == '\n';
    }
    return true;
}

/* Markdown shortens some names. */
static char *key_of(const char *label) {
    static const char *const names[][2] = {
        {"model", "model_type"},   {"backend", "backends"},   {"threads", "n_threads"},
        {"ngl", "n_gpu_layers"},   {"fa", "flash_attn"},      {"sm", "split_mode"},
        {"nkvo", "no_kv_offload"}, {"mmap", "use_mmap"},      {"dio", "use_direct_io"},
        {"embd", "embeddings"},    {"nopo", "no_op_offload"}, {"noh", "no_host"},
        {"dev", "devices"},        {"ts", "tensor_split"},    {"ot", "tensor_buft_overrides"},
        {"lm", "load_mode"},       {"fitt", "fit_target"},    {"fitc", "fit_min_ctx"},
        {"lzm", "lazy_mode"},
    };
    g_autofree char *key = im_csv_key(label);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(key, names[i][0]) == 0)
            return g_strdup(names[i][1]);
    }
    return g_steal_pointer(&key);
}

static bool has_key(char **keys, const char *key) {
    return g_strv_contains((const char *const *)keys, key);
}

static bool is_brief(char **keys) {
    return has_key(keys, "test") && has_key(keys, "t_s");
}

static bool take_header(struct reader *reader, const char *line) {
    if (!strcasestr(line, "t/s") && !strcasestr(line, "avg"))
        return false;
    for (const char *separator = IM_CSV_SEPARATORS; *separator; separator++) {
        g_auto(GStrv) keys = im_csv_next(&(struct im_csv){.next = line, .separator = *separator});

        for (char **key = keys; key && *key; key++) {
            g_autofree char *label = *key;

            *key = key_of(label);
        }
        if (!keys || !(is_brief(keys) || (has_key(keys, "avg_ts") && has_key(keys, "n_prompt"))))
            continue;
        /* What stands before a Markdown row, such as a CI's time, is no column. */
        if (*separator == '|' && is_brief(keys) && g_ascii_isdigit(*keys[0]))
            *keys[0] = '\0';
        g_strfreev(reader->keys);
        reader->keys = g_steal_pointer(&keys);
        reader->separator = *separator;
        reader->first_test = reader->tests->len;
        return true;
    }
    return false;
}

/* Markdown names the build under its table: "build: 3469684 (1275)". */
static void take_build(struct reader *reader, const char *line) {
    g_auto(GStrv) parts = strstr(line, "build: ")
                              ? g_regex_split_simple("build: (\\w+) \\(([0-9]+)\\)", line, 0, 0)
                              : NULL;

    for (; parts && g_strv_length(parts) > 2 && reader->first_test < reader->tests->len;
         reader->first_test++) {
        json_t *fields =
            g_array_index(reader->tests, struct im_llama_test, reader->first_test).fields;

        im_json_set_text(fields, "build_commit", parts[1]);
        im_json_set_text(fields, "build_number", parts[2]);
    }
}

/* A line of the log has a few of the separators at most, and Markdown's rule no text. A row that is
 * cut short still begins as those before it. */
static bool is_row(const struct reader *reader, char **cells, const char *line) {
    size_t filled = 0, named = 0;

    for (char **cell = cells; *cell; cell++)
        filled += (*cell)[strspn(*cell, "-:")] != '\0';
    for (char **key = reader->keys; *key; key++)
        named += **key != '\0';
    if (filled == 0 || im_csv_is_total(cells))
        return false;
    return 2 * filled > named ||
           (cells[1] && (reader->separator == '|' ? *line == '|' : *line == '"' && filled > 1));
}

static bool read_row(struct reader *reader, const char *line, struct im_error *err) {
    struct im_csv csv = {.next = line, .separator = reader->separator};
    g_auto(GStrv) cells = im_csv_next(&csv);
    g_autoptr(json_t) fields = json_object();
    size_t columns = g_strv_length(reader->keys);

    if (!cells || !is_row(reader, cells, line))
        return true;
    if (csv.unclosed || (reader->separator == '|' && g_strv_length(cells) < columns))
        return im_fail(err, IM_ERR_FILE,
                       "%s:%zu: the row is cut short, or a cell holds a line break; give each "
                       "test one whole line",
                       reader->name, reader->line);
    for (size_t i = 0; cells[i]; i++) {
        if (*cells[i] && i >= columns)
            return im_fail(err, IM_ERR_FILE,
                           "%s:%zu: the row has more fields than the header's %zu; quote text and "
                           "decimal commas that hold the separator",
                           reader->name, reader->line, columns);
        if (!*cells[i] || !*reader->keys[i])
            continue;
        if (json_object_get(fields, reader->keys[i]))
            return im_fail(err, IM_ERR_FILE, "%s:%zu: two columns are called '%.60s'; remove one",
                           reader->name, reader->line, reader->keys[i]);
        im_json_set_text(fields, reader->keys[i], cells[i]);
        if (g_str_has_suffix(reader->keys[i], "_ts"))
            im_decimals_learn(&reader->decimals, cells[i]);
    }
    return add_test(reader, fields, is_brief(reader->keys), err);
}

static bool read_tables(struct reader *reader, const char *text, struct im_error *err) {
    for (reader->line = 1; *text; reader->line++) {
        size_t length = strcspn(text, "\n");
        g_autofree char *line = g_strndup(text, length <= LONGEST_LINE_BYTES ? length : 0);

        text += length + (text[length] != '\0');
        if (take_header(reader, line) || !reader->keys)
            continue;
        if (!read_row(reader, line, err))
            return false;
        take_build(reader, line);
    }
    return true;
}

static bool import(bool (*read)(struct reader *, const char *, struct im_error *), const char *text,
                   const char *name, GPtrArray *results, struct im_error *err) {
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(struct im_llama_test));
    struct reader reader = {.name = name, .tests = tests};

    g_array_set_clear_func(tests, clear_test);
    bool ok = read(&reader, text, err);

    g_strfreev(reader.keys);
    return ok && im_llama_tests_to_results(tests, &reader.decimals, name, results, err);
}

bool im_import_llama_bench_json(const char *text, const char *name, GPtrArray *results,
                                struct im_error *err) {
    return !strstr(text, "\"avg_ts\"") || import(read_objects, text, name, results, err);
}

bool im_import_llama_bench_table(const char *text, const char *name, GPtrArray *results,
                                 struct im_error *err) {
    return import(read_tables, text, name, results, err);
}
