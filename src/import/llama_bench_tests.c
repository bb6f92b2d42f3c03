/* From llama-bench's tests to results, in the terms of our own requests. */
#include <math.h>
#include <string.h>

#include "import/benchmark_app.h"
#include "import/llama_bench.h"
#include "options/settings.h"
#include "protocol/fields.h"
#include "result/identity.h"
#include "stats/summary.h"
#include "util/json.h"
#include "util/text.h"

enum { MOST_TOKENS = 1 << 24, NUMBERED_BUILD = 1000, LAST_KNOWN_WITHOUT_FLASH = 9222 };

/* Every other field is a setting that we have no option for. */
static const char *const understood[] = {
    "build_commit", "build_number", "cpu_info",  "gpu_info",  "backends",  "model_filename",
    "model_type",   "n_batch",      "n_ubatch",  "n_threads", "type_k",    "type_v",
    "flash_attn",   "n_gpu_layers", "n_prompt",  "n_gen",     "n_depth",   "test",
    "test_time",    "avg_ns",       "stddev_ns", "avg_ts",    "stddev_ts", "t_s",
    "samples_ns",   "samples_ts",   NULL};

/* Of those others, the defaults that every release has had. */
static const char *const defaults[][2] = {
    {"cpu_mask", "0x0"},    {"cpu_strict", "0"},     {"poll", "50"},
    {"n_cpu_moe", "0"},     {"split_mode", "layer"}, {"main_gpu", "0"},
    {"no_kv_offload", "0"}, {"devices", "auto"},     {"tensor_buft_overrides", "none"},
    {"embeddings", "0"},    {"no_op_offload", "0"},  {"no_host", "0"},
    {"fit_target", "0"},    {"repack", "1"},         {"load_mode", "auto"},
    {"lazy_mode", "auto"},
};

struct test {
    const json_t *fields;
    const struct im_decimals *decimals;
    struct im_result *result;
    int64_t prompt, generated, depth;
    double rate, rate_stddev; /* over all its tokens */
};

/* The same from every form: JSON has true where a table has 1, and a spreadsheet TRUE. NULL if the
 * field is absent or empty. */
static const char *text_of(const json_t *fields, const char *key, struct im_arena *arena) {
    g_autofree char *text = im_json_plain(json_object_get(fields, key));

    if (!text || !*text)
        return NULL;
    return g_ascii_strcasecmp(text, "true") == 0    ? "1"
           : g_ascii_strcasecmp(text, "false") == 0 ? "0"
                                                    : im_arena_strdup(arena, text);
}

static const char *field(const struct test *test, const char *key) {
    return text_of(test->fields, key, test->result->arena);
}

/* NaN if it is absent. */
static bool read_number(const struct test *test, const char *key, double *number,
                        struct im_error *err) {
    const json_t *value = json_object_get(test->fields, key);
    const char *text = field(test, key);

    *number = im_json_as_number(value);
    if (text && !json_is_number(value) && !im_decimals_read(test->decimals, text, number, err))
        return im_context(err, "%s", key);
    return !(*number < 0 || *number > 1e18) ||
           im_fail(err, IM_ERR_FILE, "%s: %g is out of range", key, *number);
}

static bool read_tokens(const struct test *test, const char *key, int64_t *count,
                        struct im_error *err) {
    double number;

    if (!read_number(test, key, &number, err))
        return false;
    if (number > MOST_TOKENS || number > floor(number))
        return im_fail(err, IM_ERR_FILE, "%s: %g is no number of tokens", key, number);
    *count = isnan(number) ? 0 : (int64_t)number;
    return true;
}

static int64_t matched_count(const GMatchInfo *match, int group) {
    g_autofree char *digits = g_match_info_fetch(match, group);

    return digits ? g_ascii_strtoll(digits, NULL, 10) : 0;
}

/* "pp512+tg128 @ d1024", or "pp 512" in old releases; and "49.31 ± 0.12", whose sign Windows'
 * consoles turn into other characters. */
static bool read_brief(struct test *test, struct im_error *err) {
    g_autoptr(GRegex) lengths =
        g_regex_new("^(?:pp ?([0-9]{1,7}))?\\+?(?:tg ?([0-9]{1,7}))?(?: ?@ ?d([0-9]{1,7}))?$",
                    G_REGEX_CASELESS, 0, NULL);
    const char *label = field(test, "test"), *rates = field(test, "t_s");
    g_auto(GStrv) parts =
        g_regex_split_simple("\\s*(?:\\+/?-|[^\\x00-\\x7f]+|\\?+)\\s*", rates ? rates : "", 0, 0);
    g_autoptr(GMatchInfo) match = NULL;
    struct im_decimals decimals = {0};

    if (!g_regex_match(lengths, label ? label : "", 0, &match))
        return im_fail(err, IM_ERR_FILE, "the test '%.60s' is none such as pp512 or tg128 @ d1024",
                       label);
    test->prompt = matched_count(match, 1);
    test->generated = matched_count(match, 2);
    test->depth = matched_count(match, 3);
    return (!parts[0] || im_decimals_read(&decimals, parts[0], &test->rate, err)) &&
           (!parts[0] || !parts[1] ||
            im_decimals_read(&decimals, parts[1], &test->rate_stddev, err));
}

static bool read_full(struct test *test, struct im_error *err) {
    return read_tokens(test, "n_prompt", &test->prompt, err) &&
           read_tokens(test, "n_gen", &test->generated, err) &&
           read_tokens(test, "n_depth", &test->depth, err) &&
           read_number(test, "avg_ts", &test->rate, err) &&
           read_number(test, "stddev_ts", &test->rate_stddev, err);
}

static void set_repetitions(const struct test *test) {
    const json_t *samples = json_object_get(test->fields, "samples_ns");
    struct im_figures *figures = &test->result->figures;
    size_t count = json_array_size(samples);
    g_autofree double *times_ms = g_new(double, count + 1);

    for (size_t i = 0; i < count; i++) {
        g_autofree char *time_ns = im_json_plain(json_array_get(samples, i));

        times_ms[i] = time_ns ? g_ascii_strtod(time_ns, NULL) / 1e6 : 0;
        if (!(times_ms[i] > 0))
            return;
    }
    if (count == 0)
        return;
    im_stats_sort(times_ms, count);
    figures->iterations = (double)count;
    figures->min_ms = times_ms[0];
    figures->max_ms = times_ms[count - 1];
    figures->median_ms = im_stats_quantile(times_ms, count, 0.5);
    figures->stddev_ms = im_stats_stddev(times_ms, count);
}

static bool set_figures(const struct test *test, struct im_error *err) {
    struct im_figures *figures = &test->result->figures;
    double mean_ns;

    if (!read_number(test, "avg_ns", &mean_ns, err) ||
        !read_number(test, "model_n_params", &figures->parameters, err))
        return false;
    figures->mean_ms =
        mean_ns > 0 ? mean_ns / 1e6 : 1e3 * (double)(test->prompt + test->generated) / test->rate;
    set_repetitions(test);
    if (!test->generated) {
        figures->prefill_tokens_per_s = test->rate;
        figures->ttft_ms = figures->mean_ms;
    } else if (!test->prompt) {
        figures->decode_tokens_per_s = test->rate;
    }
    im_result_set_extra(test->result, "tokens_per_s",
                        json_pack("{soso}", "mean", im_json_number(test->rate), "stddev",
                                  im_json_number(test->rate_stddev)));
    return true;
}

static void set_setting(json_t *settings, const char *key, const char *text) {
    int64_t count;

    if (text && im_parse_int(text, &count))
        im_json_set(settings, key, json_integer(count));
    else if (text)
        im_json_set_text(settings, key, text);
}

/* It is part of the case unless it is `usual`, which is then the default of both tools. */
static void state(const struct test *test, const char *key, const char *text, const char *usual) {
    set_setting(test->result->effective, key, text);
    if (g_strcmp0(text, usual) != 0)
        set_setting(test->result->requested, key, text);
}

/* Our request makes the same calls. It feeds a prompt first, and never the last new token. */
static void set_lengths(const struct test *test) {
    struct im_result *result = test->result;

    result->generation.prompt_tokens = MAX(test->prompt, 1);
    result->generation.new_tokens = test->generated + (test->prompt > 0);
    result->generation.depth = test->depth;
    im_json_set_count(result->requested, "prompt_tokens", result->generation.prompt_tokens);
    im_json_set_count(result->requested, "new_tokens", result->generation.new_tokens);
    if (test->depth)
        im_json_set_count(result->requested, "depth", test->depth);
}

/* The layers are those that were asked for, even where the build or the machine has no GPU. */
static void set_device(const struct test *test, bool is_brief) {
    const char *backends = field(test, "backends"), *layers = field(test, "n_gpu_layers");
    bool has_gpu = is_brief ? backends && !g_regex_match_simple("^((CPU|\\w*BLAS|ZenDNN|RPC),?)*$",
                                                                backends, G_REGEX_CASELESS, 0)
                            : field(test, "gpu_info") != NULL;
    bool on_gpu =
        has_gpu && g_strcmp0(layers, "0") != 0 && g_strcmp0(field(test, "devices"), "none") != 0;

    state(test, "device", on_gpu ? "GPU" : "CPU", "CPU");
    if (on_gpu && layers && *layers != '-')
        state(test, "gpu_layers", layers, "99");
}

/* Markdown leaves the default out, which was "off" and has since become "auto". */
static const char *flash_attention_of(const struct test *test) {
    const char *stated = field(test, "flash_attn"), *build = field(test, "build_number");
    int64_t number = build ? g_ascii_strtoll(build, NULL, 10) : 0;

    if (!stated)
        return number >= NUMBERED_BUILD && number <= LAST_KNOWN_WITHOUT_FLASH ? "off" : NULL;
    return strcmp(stated, "1") == 0    ? "on"
           : strcmp(stated, "0") == 0  ? "off"
           : strcmp(stated, "-1") == 0 ? "auto"
                                       : stated;
}

static void set_settings(const struct test *test, bool is_brief) {
    const char *keys = field(test, "type_k"), *values = field(test, "type_v");
    g_autofree char *types = g_strconcat(keys ? keys : "f16", "/", values ? values : "f16", NULL);

    if (strcmp(keys ? keys : "f16", values ? values : "f16") == 0)
        *strrchr(types, '/') = '\0';
    set_lengths(test);
    set_device(test, is_brief);
    state(test, "threads", field(test, "n_threads"), NULL);
    state(test, "prompt_batch", field(test, "n_batch"), "2048");
    state(test, "ubatch", field(test, "n_ubatch"), "512");
    state(test, "cache_type", types, "f16");
    state(test, "flash_attention", flash_attention_of(test), "auto");
}

static void set_command(struct im_result *result) {
    g_autofree char *model = im_text_shell_word(result->model.path);
    g_autoptr(GString) command = g_string_new("infermeter bench ");
    const char *key;
    json_t *value;

    g_string_append(command, model);
    json_object_foreach (result->requested, key, value) {
        g_autofree char *text = im_json_plain(value), *word = im_text_shell_word(text);

        g_string_append_printf(command, " --%s %s", im_option_find(im_options, key)->name, word);
    }
    result->command = im_arena_strdup(result->arena, command->str);
}

static void set_origin(const struct test *test) {
    struct im_result *result = test->result;
    const char *path = field(test, "model_filename"), *build = field(test, "build_number");
    const char *time = field(test, "test_time"), *cpu = field(test, "cpu_info");
    g_autoptr(GDateTime) started = time ? g_date_time_new_from_iso8601(time, NULL) : NULL;

    result->runtime.name = "llamacpp";
    /* A shallow clone calls itself build 1. */
    result->runtime.version = build && g_ascii_strtoll(build, NULL, 10) >= NUMBERED_BUILD
                                  ? build
                                  : field(test, "build_commit");
    result->model.format = "gguf";
    result->model.name = field(test, "model_type");
    if (path) {
        im_import_set_model_path(result, path);
        set_command(result);
    }
    if (started)
        result->started_unix_s = (double)g_date_time_to_unix(started);
    if (cpu)
        result->target = json_pack("{so}", "cpu", im_json_text(cpu));
}

static bool is_unusual(const char *key, const char *text, bool is_brief) {
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (strcmp(key, defaults[i][0]) == 0)
            return g_ascii_strcasecmp(text, defaults[i][1]) != 0;
    }
    return is_brief ? strcmp(key, "size") != 0 && strcmp(key, "params") != 0
                    : strcmp(key, "use_mmap") == 0 && strcmp(text, "0") == 0;
}

static void add_other_settings(const struct test *test, bool is_brief) {
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)test->fields, key, value) {
        const char *text = g_strv_contains(understood, key) ? NULL : field(test, key);

        if (text && is_unusual(key, text, is_brief))
            set_setting(test->result->requested, key, text);
    }
}

static bool fill_result(const struct im_llama_test *row, const struct im_decimals *decimals,
                        struct im_result *result, struct im_error *err) {
    struct test test = {row->fields, decimals, result, .rate = NAN, .rate_stddev = NAN};

    if (!(row->is_brief ? read_brief : read_full)(&test, err))
        return false;
    if (test.prompt + test.generated == 0 || !(test.rate > 0))
        return im_fail(err, IM_ERR_FILE, "the test has no %s",
                       test.prompt + test.generated ? "rate above 0" : "tokens");
    set_settings(&test, row->is_brief);
    set_origin(&test);
    add_other_settings(&test, row->is_brief);
    return set_figures(&test, err);
}

/* Releases and forks add settings whose defaults we cannot know. One that differs between tests
 * that are otherwise the same case was swept, and so those tests are no repeats. */
static void tell_apart(const GArray *tests, struct im_result **results) {
    g_autoptr(GHashTable) first_of_case =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) swept = json_object();
    g_autoptr(im_arena) arena = im_arena_new();
    const char *key;
    json_t *value;

    for (guint i = 0; i < tests->len; i++) {
        json_t *fields = g_array_index(tests, struct im_llama_test, i).fields;
        g_autofree char *name =
            im_identity_key(im_identity_of(results[i], arena),
                            IM_IDENTITY_CASE | IM_IDENTITY_VERSION | IM_IDENTITY_PATH);
        const json_t *first = g_hash_table_lookup(first_of_case, name);

        if (!first) {
            g_hash_table_insert(first_of_case, g_steal_pointer(&name), fields);
            continue;
        }
        json_object_foreach (fields, key, value) {
            if (!g_strv_contains(understood, key) &&
                !json_equal(value, json_object_get(first, key)))
                im_json_set(swept, key, NULL);
        }
    }
    json_object_foreach (swept, key, value) {
        for (guint i = 0; i < tests->len; i++)
            set_setting(results[i]->requested, key,
                        text_of(g_array_index(tests, struct im_llama_test, i).fields, key, arena));
    }
}

bool im_llama_tests_to_results(const GArray *tests, const struct im_decimals *decimals,
                               const char *name, GPtrArray *results, struct im_error *err) {
    g_autoptr(GPtrArray) made = im_results_new();

    for (guint i = 0; i < tests->len; i++) {
        const struct im_llama_test *test = &g_array_index(tests, struct im_llama_test, i);

        g_ptr_array_add(made, im_import_result_new("llama-bench", name, test->line));
        if (!fill_result(test, decimals, made->pdata[i], err))
            return im_context(err, "%s:%zu", name, test->line);
    }
    tell_apart(tests, (struct im_result **)made->pdata);
    g_ptr_array_extend_and_steal(results, g_steal_pointer(&made));
    return true;
}
