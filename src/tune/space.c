#include "tune/space.h"

#include <string.h>

#include "measure/devices.h"
#include "runtimes/kinds.h"
#include "tune/cores.h"
#include "util/interrupt.h"

enum { MOST_CANDIDATES = 2000, MOST_DEVICE_REQUESTS = 4 };

static const char *const batches[] = {"4", "16"};

/* A candidate in the making: one setting, and those that were chosen before it. */
struct draft {
    const struct draft *before;
    const char *option, *value; /* NULL: it sets nothing */
    const char *word;           /* for the label; optional */
    bool refines;
};

struct known_devices {
    const char *runtime;
    struct im_strings names;
};

struct space {
    const struct im_tune_request *request;
    struct im_target *target;
    struct im_warnings *warnings;
    struct im_arena *arena;
    GPtrArray *candidates;
    IM_LIST_OF(struct known_devices) devices;

    /* Where the walk is. */
    const struct im_variant *variant;
    const struct im_case *subject;
    const struct im_runtime_kind *kind;
    const char *device;
    bool batch_is_open;
    int64_t threads; /* of one inference */
    size_t priority;
    struct im_tune_candidate *plain;
};

static void clear_candidate(void *candidate) {
    im_settings_free(((struct im_tune_candidate *)candidate)->variant.settings);
}

static struct im_tune_candidate *add_candidate(struct space *space, const char *model,
                                               const struct im_settings *settings,
                                               const char *label) {
    struct im_tune_candidate *candidate = im_arena_alloc(space->arena, sizeof *candidate);

    *candidate = (struct im_tune_candidate){
        .variant = {model, im_arena_strdup(space->arena, label), im_settings_copy(settings)},
        .index = space->candidates->len,
        .competes = true,
        .priority = space->priority,
        .family = "",
        .score.level = {NAN, NAN, NAN}};
    g_ptr_array_add(space->candidates, candidate);
    return candidate;
}

static void append_word(GString *text, const char *word) {
    if (word && *word)
        g_string_append_printf(text, "%s%s", text->len ? " " : "", word);
}

static void apply(const struct draft *draft, struct im_settings *settings, GString *label,
                  GString *refinement) {
    struct im_error impossible;

    if (!draft)
        return;
    apply(draft->before, settings, label, refinement);
    if (draft->option)
        im_settings_set(settings, draft->option, draft->value, NULL, &impossible);
    append_word(label, draft->word);
    append_word(refinement, draft->refines ? draft->word : NULL);
}

static void finish_draft(struct space *space, const struct draft *draft) {
    const struct im_variant *variant = space->variant;
    g_autoptr(im_settings) settings = im_settings_copy(variant->settings);
    bool named = space->request->variants->len > 1;
    g_autoptr(GString) label = g_string_new(named ? variant->label : "");
    g_autoptr(GString) refinement = g_string_new(NULL);

    if (space->candidates->len > MOST_CANDIDATES)
        return;
    apply(draft, settings, label, refinement);
    struct im_tune_candidate *candidate =
        add_candidate(space, variant->model, settings, label->len ? label->str : variant->label);

    candidate->family =
        im_arena_printf(space->arena, "%s\n%s\n%s\n%s", variant->model, space->kind->name,
                        space->device, settings->precision ? settings->precision : "");
    candidate->refinement = im_arena_strdup(space->arena, refinement->str);
    candidate->plain = refinement->len ? space->plain : NULL;
    space->plain = refinement->len ? space->plain : candidate;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

static bool is_fixed(const struct im_case *subject, const struct im_runtime_axis *axis) {
    g_autofree char *start = g_strconcat(axis->key, "=", NULL);

    for (size_t i = 0; axis->key && i < subject->properties.count; i++) {
        if (g_str_has_prefix(subject->properties.items[i], start))
            return true;
    }
    return !axis->key && im_case_sets(subject, axis->option);
}

static bool applies(const struct space *space, const struct draft *before,
                    const struct im_runtime_axis *axis) {
    for (; axis->not_with && before; before = before->before) {
        if (g_strcmp0(before->word, axis->not_with) == 0)
            return false;
    }
    return (!axis->devices || matches(axis->devices, space->device)) &&
           (!axis->platforms || matches(axis->platforms, im_target_platform(space->target))) &&
           (!axis->needs_threads || space->threads > 1) &&
           (!axis->saves_memory || space->request->minds_memory) && !is_fixed(space->subject, axis);
}

/* The precision makes another plain candidate. Any other axis refines the one with its first value,
 * which is why a row lists the precision first. */
static void add_axes(struct space *space, const struct draft *before,
                     const struct im_runtime_axis *axis) {
    while (axis && axis->option && !applies(space, before, axis))
        axis++;
    if (!axis || !axis->option) {
        finish_draft(space, before);
        return;
    }
    bool refines = strcmp(axis->option, "precision") != 0;
    const char *name = axis->label ? axis->label : axis->key ? axis->key : axis->option;

    for (const char *const *value = axis->values; *value; value++) {
        g_autofree char *text =
            g_strconcat(axis->key ? axis->key : "", axis->key ? "=" : "", *value, NULL);
        g_autofree char *word = g_strconcat(name, "=", *value, NULL);
        bool usual = refines ? value == axis->values : !**value || strcmp(*value, "f32") == 0;

        add_axes(space,
                 &(struct draft){before, **value ? axis->option : NULL, text, usual ? NULL : word,
                                 refines},
                 axis + 1);
    }
}

static struct draft with(const struct space *space, const struct draft *before, const char *option,
                         const char *value) {
    if (!value)
        return (struct draft){.before = before};
    return (struct draft){before, option, value,
                          .word = im_arena_printf(space->arena, "%s=%s", option, value)};
}

/* 0 sets nothing. */
static struct draft with_count(const struct space *space, const struct draft *before,
                               const char *option, int64_t count) {
    return with(space, before, option,
                count ? im_arena_printf(space->arena, "%jd", (intmax_t)count) : NULL);
}

static void add_batches(struct space *space, const struct draft *before) {
    add_axes(space, before, space->kind->axes);
    for (size_t i = 0; space->batch_is_open && i < G_N_ELEMENTS(batches); i++) {
        struct draft draft = with(space, before, "batch", batches[i]);

        add_axes(space, &draft, space->kind->axes);
    }
    space->priority++;
}

static bool may_overlap(const struct space *space) {
    const struct im_case *subject = space->subject;

    return space->request->fills_cores && !subject->generation && !subject->settings->api &&
           !im_case_sets(subject, "requests") && !im_case_sets(subject, "streams") &&
           !im_case_sets(subject, "hint");
}

/* Streams share the threads that are given. On other runtimes, each request has that many. */
static void add_overlaps(struct space *space, const struct draft *before, int64_t cores,
                         bool threads_fixed) {
    bool has_streams = im_runtime_kind_honours(space->kind, "streams");

    for (int64_t count = cores; count > 1; count = im_cores_next_count(cores, count)) {
        int64_t each = cores / count;
        struct draft threads = with_count(space, before, "threads",
                                          threads_fixed ? 0
                                          : has_streams ? cores
                                                        : each);
        struct draft streams = with_count(space, &threads, "streams", has_streams ? count : 0);
        struct draft requests = with_count(space, &streams, "requests", count);

        space->threads = has_streams     ? cores
                         : threads_fixed ? space->subject->settings->threads
                                         : each;
        add_batches(space, &requests);
    }
}

static void add_cores(struct space *space, const struct draft *before) {
    const struct im_settings *settings = space->subject->settings;
    bool fixed = im_case_sets(space->subject, "threads");
    struct im_core_choices choices = im_cores_choices(space->target, settings, fixed, space->arena);

    for (size_t i = 0; i < choices.count; i++) {
        struct im_core_choice choice = choices.items[i];
        struct draft cpus = with(space, before, "cpus", choice.cpus);
        struct draft threads = with_count(space, &cpus, "threads", fixed ? 0 : choice.count);

        if (may_overlap(space) && (i == 0 || choice.cpus != choices.items->cpus))
            add_overlaps(space, &cpus, choice.count, fixed);
        space->threads = settings->threads > 0 ? settings->threads : choice.count;
        add_batches(space, &threads);
    }
}

static void add_device(struct space *space, const struct draft *before, const char *device) {
    const char *threaded = space->kind->threaded_devices;

    space->device = device;
    space->priority = 0;
    space->threads = 1;
    if (g_ascii_strcasecmp(device, "CPU") == 0 || (threaded && matches(threaded, device))) {
        add_cores(space, before);
        return;
    }
    for (int64_t count = may_overlap(space) ? MOST_DEVICE_REQUESTS : 1; count; count /= 2) {
        struct draft draft = with_count(space, before, "requests", count > 1 ? count : 0);

        add_batches(space, &draft);
    }
}

static void ask_for_devices(const struct space *space, const char *wanted,
                            struct im_strings *names) {
    struct im_error err = {0};
    g_autoptr(im_runtime_copy) copy = im_runtimes_select(wanted, space->subject->graph->format,
                                                         im_target_platform(space->target), &err);

    if (!copy || im_devices_list(space->target, copy, &space->request->settings->env, names,
                                 space->arena, &err))
        return;
    g_autofree char *cause = im_case_scrub(space->subject, err.message);

    im_warnings_add(space->warnings, space->arena, "devices_unknown",
                    "%s did not list its devices, so they are not tried: %s", copy->name, cause);
}

/* A variant that is installed beside the runtime, such as its GPU build, brings its own. */
static struct im_strings devices_of(struct space *space, const char *runtime) {
    struct im_strings names = {0};

    for (size_t i = 0; i < space->devices.count; i++) {
        if (strcmp(space->devices.items[i].runtime, runtime) == 0)
            return space->devices.items[i].names;
    }
    im_strings_add(&names, space->arena, "CPU");
    ask_for_devices(space, runtime, &names);
    for (const struct im_runtime_package *package = space->kind->packages; package->name;
         package++) {
        if (package->variant && strcmp(runtime, space->kind->name) == 0)
            ask_for_devices(space, package->name, &names);
    }
    *IM_LIST_ADD(&space->devices, space->arena) =
        (struct known_devices){im_arena_strdup(space->arena, runtime), names};
    return names;
}

static void add_runtime(struct space *space, const struct draft *before, const char *runtime) {
    const char *fixed = space->subject->settings->device, *untuned = space->kind->untuned_devices;
    /* Properties are those of one device. */
    bool settled = fixed || space->subject->properties.count;
    struct im_strings devices = settled ? (struct im_strings){0} : devices_of(space, runtime);

    add_device(space, before, fixed ? fixed : "CPU");
    for (size_t i = 1; i < devices.count; i++) {
        const char *name = devices.items[i];

        if (!untuned || !matches(untuned, name))
            add_device(space, &(struct draft){before, "device", name, .word = name}, name);
    }
}

static bool is_installed(const struct space *space, const struct im_runtime_kind *kind) {
    struct im_error ignored;
    g_autoptr(im_runtime_copy) copy = im_runtimes_select(
        kind->name, space->subject->graph->format, im_target_platform(space->target), &ignored);

    return copy != NULL;
}

/* `usual` is the one that `bench` would take. Properties are those of that one alone. */
static void add_runtimes(struct space *space, const struct im_runtime_kind *usual) {
    const char *fixed = space->subject->settings->runtime;

    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        if (kind != usual &&
            (fixed || space->subject->properties.count || !is_installed(space, kind)))
            continue;
        struct draft draft = {.option = "runtime", .value = kind->name, .word = kind->name};

        space->kind = kind;
        add_runtime(space, space->variant->settings->runtime ? NULL : &draft,
                    fixed ? fixed : kind->name);
    }
}

/* Whether the file leaves the batch open, and the options do so too. */
static bool batch_is_open(const struct im_case *subject) {
    const struct im_inputs *inputs = subject->inputs;
    g_autoptr(im_settings) settings = im_settings_copy(subject->settings);
    struct im_error ignored;

    if (subject->generation || settings->batch > 0 || settings->shape.count || inputs->count == 0 ||
        !inputs->items->reshaped || !im_settings_set(settings, "batch", batches[0], NULL, &ignored))
        return false;
    g_autoptr(im_case) batched = im_case_new(subject->model, settings, &ignored);

    return batched != NULL;
}

/* One that cannot run stays as a single candidate, which fails with the reason. */
static void add_variant(struct space *space, const struct im_variant *variant) {
    struct im_error ignored;
    g_autoptr(im_case) subject = im_case_new_alone(variant->model, variant->settings, &ignored);
    g_autoptr(im_runtime_copy) usual =
        subject ? im_worker_runtime(space->target, subject, &ignored) : NULL;

    space->priority = 0;
    if (!usual) {
        add_candidate(space, variant->model, variant->settings, variant->label);
        return;
    }
    space->variant = variant;
    space->subject = subject;
    space->batch_is_open = space->request->fills_cores && batch_is_open(subject);
    add_runtimes(space, im_runtime_kind_named(usual->name));
}

static bool add_defaults(struct space *space, struct im_error *err) {
    const struct im_tune_request *request = space->request;
    const struct im_variant *first = request->variants->pdata[0];
    g_autoptr(im_case) subject = im_case_new_alone(first->model, request->settings, err);
    g_autofree char *name = g_path_get_basename(first->model);
    g_autofree char *label = g_strconcat(name, " defaults", NULL);
    bool named = request->variants->len > 1 && !request->varied;

    /* What --vary gives may be all that makes the model run. */
    if (!subject && !request->varied)
        return false;
    *err = (struct im_error){0};
    struct im_tune_candidate *defaults =
        add_candidate(space, first->model, request->settings, named ? label : "defaults");

    defaults->competes = !request->varied;
    return !subject || !subject->settings->runtime ||
           im_settings_set(defaults->variant.settings, "runtime", subject->settings->runtime, NULL,
                           err);
}

GPtrArray *im_tune_space(const struct im_tune_request *request, struct im_target *target,
                         struct im_warnings *warnings, struct im_arena *arena,
                         struct im_error *err) {
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(clear_candidate);
    struct space space = {request, target, warnings, arena, .candidates = candidates};

    if (!add_defaults(&space, err))
        return NULL;
    for (size_t i = 0; i < request->variants->len && !im_interrupted(); i++)
        add_variant(&space, request->variants->pdata[i]);
    if (candidates->len > MOST_CANDIDATES)
        im_error_set(err, IM_ERR_USAGE,
                     "the space has more than %d candidates\nHold an option fixed, such as "
                     "--runtime, --device or --threads, or give fewer models.",
                     MOST_CANDIDATES);
    return !err->kind && im_interrupt_check(err) ? g_steal_pointer(&candidates) : NULL;
}
