#include "measure/generation.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "inputs/source.h"
#include "util/file.h"
#include "util/text.h"

enum { DEFAULT_PROMPT_TOKENS = 128, DEFAULT_NEW_TOKENS = 32, MOST_FILE_TOKENS = 1 << 24 };

static const char *const call_options[] = {"shape",  "dim",       "input", "fill",
                                           "layout", "signature", NULL};
static const char *const request_options[] = {"prompt-tokens", "new-tokens", "depth", "tokens",
                                              NULL};

static const char *first_given(const struct im_settings *settings, const char *const *names) {
    while (*names && !im_settings_has(settings, *names))
        names++;
    return *names;
}

static bool choose_workload(const struct im_graph *graph, const struct im_settings *settings,
                            bool *generates, struct im_error *err) {
    const char *call = first_given(settings, call_options);
    const char *request = first_given(settings, request_options);
    g_autofree char *named = g_strconcat("workload ", settings->workload, NULL);

    if (g_strcmp0(settings->workload, "generate") == 0)
        request = named;
    else if (settings->workload)
        call = named;
    *generates = graph->decoder && !call;
    if (call && request)
        return im_fail(err, IM_ERR_USAGE, "--%s times one call, and --%s generates; drop one", call,
                       request);
    if (request && !graph->decoder)
        return im_fail(err, IM_ERR_USAGE,
                       "--%s is for language models, and %s is not recognised as one\nGive a GGUF "
                       "file, or a decoder that was exported with its cache of keys and values.",
                       request, graph->source);
    if (*generates && graph->decoder->obstacle)
        return im_fail(err, IM_ERR_FILE, "%s cannot generate: %s", graph->source,
                       graph->decoder->obstacle);
    return true;
}

static bool check_one_sequence(const struct im_settings *settings, struct im_error *err) {
    const char *flag = settings->batch > 1                      ? "--batch"
                       : settings->requests > 1                 ? "--requests"
                       : g_strcmp0(settings->api, "async") == 0 ? "--api async"
                                                                : NULL;

    return !flag || im_fail(err, IM_ERR_USAGE,
                            "a language model generates one sequence at a time\nDrop %s, or time "
                            "one call with --workload infer.",
                            flag);
}

static bool check_vocabulary(const struct im_generation *generation, const char *path,
                             int64_t vocabulary, struct im_error *err) {
    for (size_t i = 0; vocabulary > 0 && i < generation->token_count; i++) {
        if (generation->tokens[i] >= vocabulary)
            return im_fail(err, IM_ERR_USAGE,
                           "%s: token %d, at index %zu, is outside the vocabulary of %jd\nUse the "
                           "model's own tokenizer.",
                           path, generation->tokens[i], i, (intmax_t)vocabulary);
    }
    return true;
}

static bool take_tokens(struct im_generation *generation, const struct im_array *array,
                        struct im_arena *arena, struct im_error *err) {
    int64_t count = im_shape_elements(&array->shape), longest = 1;

    for (int a = 0; a < array->shape.rank; a++)
        longest = MAX(longest, array->shape.dims[a]);
    if (array->type == IM_DTYPE_STRING || count != longest || count > MOST_FILE_TOKENS)
        return im_fail(err, IM_ERR_FILE, "it must be one sequence of 1 to %d token ids",
                       MOST_FILE_TOKENS);
    int32_t *tokens = im_arena_array(arena, (size_t)count, sizeof *tokens);

    for (size_t i = 0; i < (size_t)count; i++) {
        double id = im_array_element(array, i);

        if (!(id >= 0 && id <= INT32_MAX && id == floor(id)))
            return im_fail(err, IM_ERR_USAGE, "%.15g, at index %zu, is outside any vocabulary", id,
                           i);
        tokens[i] = (int32_t)id;
    }
    generation->tokens = tokens;
    generation->token_count = (size_t)count;
    return true;
}

static bool read_tokens(struct im_generation *generation, const struct im_settings *settings,
                        struct im_error *err) {
    const char *path = settings->tokens;
    g_autoptr(GBytes) file = im_file_map(path, err);
    struct im_source source = {
        .path = path, .name = path, .kind = file ? im_file_kind(path, file, err) : IM_FILE_UNKNOWN};
    struct im_array array = {0};

    if (!file)
        return false;
    if (source.kind != IM_FILE_NPY && source.kind != IM_FILE_CSV)
        return im_fail(err, IM_ERR_FILE,
                       "%s holds no token ids: give a .npy or .csv file\nThere is no tokenizer "
                       "here: numpy.save('tokens.npy', tokenizer(text).input_ids) makes one.",
                       path);
    bool ok =
        im_source_read(&source, &array, err) &&
        (take_tokens(generation, &array, settings->arena, err) || im_context(err, "%s", path));

    im_array_clear(&array);
    return ok && check_vocabulary(generation, path, generation->decoder->vocabulary, err);
}

static bool choose_lengths(struct im_generation *generation, const struct im_settings *settings,
                           struct im_error *err) {
    int64_t context = generation->decoder->context, given = (int64_t)generation->token_count;

    generation->depth = MAX(settings->depth, 0);
    generation->new_tokens = settings->new_tokens > 0 ? settings->new_tokens : DEFAULT_NEW_TOKENS;
    generation->prompt_tokens = settings->prompt_tokens > 0 ? settings->prompt_tokens
                                : given                     ? MAX(given - generation->depth, 1)
                                                            : DEFAULT_PROMPT_TOKENS;
    if (given && given < generation->depth + generation->prompt_tokens)
        return im_fail(err, IM_ERR_USAGE,
                       "%s has %jd tokens, and the depth and the prompt need %jd\nLower "
                       "--prompt-tokens or --depth.",
                       settings->tokens, (intmax_t)given,
                       (intmax_t)(generation->depth + generation->prompt_tokens));
    if (context > 0 && im_generation_length(generation) > context)
        return im_fail(err, IM_ERR_USAGE,
                       "a prompt of %jd and %jd new tokens at depth %jd are beyond the model's "
                       "context of %jd\nLower --prompt-tokens, --new-tokens or --depth.",
                       (intmax_t)generation->prompt_tokens, (intmax_t)generation->new_tokens,
                       (intmax_t)generation->depth, (intmax_t)context);
    return true;
}

static int64_t size_of(const char *path) {
    struct stat info;

    return stat(path, &info) == 0 ? info.st_size : 0;
}

static int64_t count_file_bytes(const struct im_graph *graph) {
    g_autofree char *folder = g_path_get_dirname(graph->file);
    int64_t bytes = size_of(graph->file);

    for (size_t i = 0; i < graph->external_file_count; i++) {
        g_autofree char *path = g_build_filename(folder, graph->external_files[i], NULL);

        bytes += size_of(path);
    }
    return bytes;
}

static bool state_length(struct im_settings *settings, const char *option, int64_t count,
                         struct im_error *err) {
    g_autofree char *text = g_strdup_printf("%jd", (intmax_t)count);

    return im_settings_has(settings, option) ||
           im_settings_set(settings, option, text, settings->tokens, err);
}

bool im_generation_plan(const struct im_graph *graph, struct im_settings *settings,
                        const struct im_generation **generation, struct im_error *err) {
    struct im_generation plan = {.decoder = graph->decoder};
    bool generates;

    *generation = NULL;
    if (!choose_workload(graph, settings, &generates, err))
        return false;
    if (!generates)
        return true;
    if (!check_one_sequence(settings, err) ||
        (settings->tokens && !read_tokens(&plan, settings, err)) ||
        !choose_lengths(&plan, settings, err))
        return false;
    plan.file_bytes = count_file_bytes(graph);
    *generation = im_arena_copy(settings->arena, &plan, sizeof plan);
    /* As settings they are part of the identity, so no request is held against a single call. */
    return state_length(settings, "prompt-tokens", plan.prompt_tokens, err) &&
           state_length(settings, "new-tokens", plan.new_tokens, err);
}

int64_t im_generation_length(const struct im_generation *generation) {
    return generation->depth + generation->prompt_tokens + generation->new_tokens;
}

int64_t im_generation_mean_depth(const struct im_generation *generation) {
    return generation->depth + generation->prompt_tokens + (generation->new_tokens - 1) / 2;
}

bool im_generation_check_memory(const struct im_generation *generation, const char *model,
                                int64_t memory_bytes, struct im_error *err) {
    double cache_bytes = (double)generation->decoder->cache_bytes_per_token *
                         (double)im_generation_length(generation);

    if (memory_bytes <= 0 || (double)generation->file_bytes + cache_bytes <= (double)memory_bytes)
        return true;
    return im_fail(err, IM_ERR_FILE,
                   "%s will not fit in the target's %s of memory: its weights take %s, and a cache "
                   "of %jd tokens %s\nUse a smaller quantization, or fewer tokens.",
                   model, im_format_bytes((double)memory_bytes).text,
                   im_format_bytes((double)generation->file_bytes).text,
                   (intmax_t)im_generation_length(generation), im_format_bytes(cache_bytes).text);
}

GBytes *im_generation_prompt(const struct im_generation *generation,
                             const struct im_settings *settings, int64_t vocabulary,
                             struct im_error *err) {
    size_t count = (size_t)(generation->depth + generation->prompt_tokens);
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)MAX(settings->seed, 0));

    if (!check_vocabulary(generation, settings->tokens, vocabulary, err))
        return NULL;
    int32_t *ids = g_new(int32_t, count);

    for (size_t i = 0; i < count; i++)
        ids[i] = GINT32_TO_LE(generation->tokens ? generation->tokens[i]
                                                 : g_rand_int_range(random, 0, (gint32)vocabulary));
    return g_bytes_new_take(ids, count * sizeof *ids);
}
