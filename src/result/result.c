#include "result/result.h"

#include <math.h>
#include <string.h>

void im_round_clear(struct im_round *round) {
    g_free(round->samples);
    g_free(round->other_work);
    g_free(round->shapes);
    g_free(round->token_ns);
    json_decref(round->before);
    json_decref(round->after);
    *round = (struct im_round){.cpu_ns = IM_UNKNOWN};
}

static void clear_round(void *round) {
    im_round_clear(round);
}

GArray *im_rounds_new(void) {
    GArray *rounds = g_array_new(FALSE, FALSE, sizeof(struct im_round));

    g_array_set_clear_func(rounds, clear_round);
    return rounds;
}

static void add_waiting(struct im_waiting *sum, const struct im_waiting *more) {
    sum->known = more->known;
    sum->cores_known = more->cores_known;
    sum->wait_ns += more->wait_ns;
    sum->busy_ns += more->busy_ns;
    sum->own_ns += more->own_ns;
    sum->stolen_ns += more->stolen_ns;
    sum->asleep_ns += more->asleep_ns;
}

void im_round_extend(struct im_round *round, const struct im_round *more) {
    round->samples = g_renew(struct im_sample, round->samples, round->count + more->count);
    memcpy(round->samples + round->count, more->samples, more->count * sizeof *more->samples);
    round->other_work =
        g_renew(struct im_other_work, round->other_work, round->count + more->count);
    for (size_t i = 0; i < more->count; i++)
        round->other_work[round->count + i] =
            more->other_work ? more->other_work[i] : (struct im_other_work){0};
    if (more->shapes) {
        round->shapes = g_renew(uint16_t, round->shapes, round->count + more->count);
        memcpy(round->shapes + round->count, more->shapes, more->count * sizeof *more->shapes);
    }
    if (more->token_ns) {
        size_t each = round->tokens_each = more->tokens_each;

        round->token_ns = g_renew(int64_t, round->token_ns, (round->count + more->count) * each);
        memcpy(round->token_ns + round->count * each, more->token_ns,
               more->count * each * sizeof *more->token_ns);
    }
    add_waiting(&round->waiting, &more->waiting);
    round->count += more->count;
    round->wall_ns += more->wall_ns;
    round->cpu_ns =
        MIN(round->cpu_ns, more->cpu_ns) < 0 ? IM_UNKNOWN : round->cpu_ns + more->cpu_ns;
    round->missed += more->missed;
    round->load_ns = more->load_ns;
}

void im_warnings_add(struct im_warnings *warnings, struct im_arena *arena, const char *code,
                     const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < warnings->count; i++) {
        if (!g_strcmp0(warnings->items[i].code, code) &&
            !g_strcmp0(warnings->items[i].message, message))
            return;
    }
    *IM_LIST_ADD(warnings, arena) =
        (struct im_warning){im_arena_strdup(arena, code), im_arena_strdup(arena, message)};
}

struct im_result *im_result_new(void) {
    struct im_result *result = g_new0(struct im_result, 1);
    g_autofree char *id = g_uuid_string_random();

    result->arena = im_arena_new();
    result->id = im_arena_strdup(result->arena, id);
    result->origin = "measured";
    result->started_unix_s = result->duration_s = result->run.attempt_started_unix_s = NAN;
    result->batch = result->trim = result->repeats = result->failed_repeats = IM_UNKNOWN;
    result->run.repeat = result->source.line = result->sample_rate_hz = IM_UNKNOWN;
    result->generation.prompt_tokens = result->generation.new_tokens = IM_UNKNOWN;
    result->generation.depth = result->generation.vocabulary = IM_UNKNOWN;
    result->figures = im_figures_unknown();
    result->rounds = im_rounds_new();
    return result;
}

void im_result_free(struct im_result *result) {
    if (!result)
        return;
    json_t *values[] = {result->target,         result->requested, result->effective,
                        result->properties,     result->extra,     result->run.project,
                        result->run.axes,       result->run.tags,  result->run.model_tags,
                        result->run.device_info};

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    g_array_unref(result->rounds);
    im_arena_free(result->arena);
    g_free(result);
}

GPtrArray *im_results_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)im_result_free);
}

void im_result_add_round(struct im_result *result, struct im_round *round) {
    g_array_append_vals(result->rounds, round, 1);
    *round = (struct im_round){.cpu_ns = IM_UNKNOWN};
}

void im_result_note(struct im_result *result, const char *sentence) {
    if (result->notes.count == 0 || !g_strv_contains(result->notes.items, sentence))
        im_strings_add(&result->notes, result->arena, sentence);
}

void im_result_fail(struct im_result *result, const struct im_error *err) {
    result->error = im_arena_strdup(result->arena, err->message);
    result->error_kind = err->kind;
    result->cut_short = result->rounds->len > 0;
}

void im_result_set_extra(struct im_result *result, const char *key, json_t *value) {
    if (!result->extra)
        result->extra = json_object();
    im_json_set(result->extra, key, value);
}

bool im_result_is_concurrent(const struct im_result *result) {
    const char *api = im_json_get_text(result->effective, "api");

    if (!api)
        api = im_json_get_text(result->requested, "api");
    return (api && g_ascii_strcasecmp(api, "async") == 0) ||
           im_json_get_count(result->effective, "requests") > 1;
}

bool im_result_keeps_disturbed(const struct im_result *result) {
    const json_t *asked = json_object_get(result->requested, "keep_disturbed");

    return json_is_true(asked) || g_strcmp0(json_string_value(asked), "true") == 0;
}
