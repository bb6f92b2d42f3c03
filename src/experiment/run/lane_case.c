/* What identifies a case in the store and in reports. */
#include <math.h>
#include <string.h>

#include "experiment/run/run.h"
#include "util/text.h"

static void add_text(GChecksum *checksum, const char *text) {
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

struct im_lane_case im_lane_case_get(const struct im_lane *lane, size_t case_index) {
    const struct im_run *run = lane->run;
    const struct im_plan_case *subject = im_plan_case(run->plan, case_index);
    struct im_lane_case view = {lane, subject, im_plan_model(run->plan, subject->model),
                                .choices = im_plan_choices(run->plan, subject, lane->target)};
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    add_text(checksum, lane->target->name);
    /* A shard may be resumed on another host, which is another machine. */
    if (run->attempt.shard && im_plan_target_is_local(lane->target))
        add_text(checksum, g_get_host_name());
    add_text(checksum, view.model->name);
    add_text(checksum, run->models[subject->model].sha256);
    if (im_plan_uses_own_runtime(run->plan, view.choices))
        add_text(checksum, run->runtime_sha256);
    for (guint i = 0; i < view.choices->len; i++) {
        const struct im_choice *choice = view.choices->pdata[i];

        if ((choice->option->role == IM_ROLE_NONE) && !choice->on_axis)
            continue;
        add_text(checksum, choice->option->name);
        add_text(checksum, choice->standard);
        if (choice->option->names_files)
            add_text(checksum, g_hash_table_lookup(run->file_hashes, choice));
    }
    if (run->plan->experiment->run.numa_node >= 0)
        add_text(checksum, im_format_count((double)run->plan->experiment->run.numa_node).text);
    g_strlcpy(view.key, g_checksum_get_string(checksum), sizeof view.key);
    return view;
}

void im_lane_case_clear(struct im_lane_case *view) {
    g_ptr_array_unref(view->choices);
}

char *im_lane_case_slot(const struct im_lane_case *view, uint32_t repeat) {
    return g_strdup_printf("%.32s.%u", view->key, repeat);
}

char *im_lane_case_label(const struct im_lane_case *view) {
    g_autofree char *axes = im_plan_describe(view->lane->run->plan, view->choices, true);

    return g_strconcat(view->model->name, *axes ? " " : "", axes, NULL);
}

static void copy_fact(json_t *info, const char *key, const json_t *facts, const char *fact) {
    im_json_set(info, key, json_incref(json_object_get(facts, fact)));
}

/* The target's facts under the names that OVMobileBench collected. */
static json_t *device_info(const struct im_plan_target *target, const json_t *facts) {
    static const char *const android_facts[] = {"os",  "android_version", "model",       "cpu",
                                                "abi", "sdk_version",     "manufacturer"};
    const struct im_device_entry *entry = target->entry;
    double memory_bytes = im_json_get_number(facts, "memory_bytes");
    json_t *info = json_object();

    if (strcmp(entry->kind, "android") == 0) {
        im_json_set_text(info, "serial", target->on ? target->on + strlen("adb:") : NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(android_facts); i++)
            copy_fact(info, android_facts[i], facts, android_facts[i]);
        im_json_set_number(info, "memory_gb", round(memory_bytes / (1 << 30) * 100) / 100);
        return info;
    }
    im_json_set_text(info, "type", entry->kind);
    if (strcmp(entry->kind, "linux_ssh") == 0) {
        im_json_set_text(info, "host", entry->host);
        im_json_set_count(info, "port", entry->port ? entry->port : 22);
        im_json_set_text(info, "username", entry->username);
    }
    copy_fact(info, "kernel", facts, "kernel");
    copy_fact(info, "cpu_cores", facts, "cores");
    im_json_set_text(info, "memory",
                     isnan(memory_bytes) ? NULL : im_format_bytes(memory_bytes).text);
    copy_fact(info, "arch", facts, "arch");
    copy_fact(info, "hostname", facts, "hostname");
    return info;
}

/* Threads and streams are not passed to a GPU, but they still tell its cases apart. */
static json_t *record_axes(const struct im_lane_case *view, json_t *requested) {
    const struct im_experiment *experiment = view->lane->run->plan->experiment;
    json_t *axes = json_object();

    for (size_t i = 0; i < experiment->run.axis_count; i++) {
        const struct im_option *option = experiment->run.axes[i].option;
        const struct im_choice *choice = im_choices_find(view->choices, option->name);
        g_autofree char *key = g_strdelimit(g_strdup(option->name), "-", '_');

        if (!choice)
            continue;
        im_json_set_text(axes, key, choice->text);
        if (!json_object_get(requested, key))
            im_json_set_text(requested, key, choice->standard);
    }
    return axes;
}

static void mark_origin(const struct im_run *run, struct im_result *result) {
    const struct im_attempt *attempt = &run->attempt;

    result->run.id = im_arena_strdup(result->arena, attempt->run_id);
    result->run.attempt = im_arena_strdup(result->arena, attempt->id);
    result->run.attempt_started_unix_s = attempt->started_unix_s;
    result->run.shard = im_arena_strdup(result->arena, attempt->shard);
    /* Copies, as the lanes share the originals. */
    result->run.project = json_deep_copy(json_object_get(attempt->document, "project"));
    result->run.tags = json_deep_copy(run->plan->experiment->report.tags);
}

void im_lane_case_mark(const struct im_lane_case *view, uint32_t repeat, struct im_result *result) {
    const struct im_plan_target *target = view->lane->target;
    /* Equal files under two names, and one machine under two, must not count as repeats. */
    g_autofree char *parts = g_strconcat(view->key, result->case_id, NULL);
    g_autofree char *case_id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts, -1);

    result->case_id = im_arena_strdup(result->arena, case_id);
    result->model.name = im_arena_strdup(result->arena, view->model->name);
    if (!result->target)
        result->target = json_object();
    im_json_set_text(result->target, "name", target->name);
    im_plan_warn_of_dropped(view->lane->run->plan, view->subject, view->choices, result);
    mark_origin(view->lane->run, result);
    result->run.repeat = repeat;
    result->run.device_serial = im_arena_strdup(result->arena, target->name);
    result->run.device_info = device_info(target, result->target);
    result->run.axes = record_axes(view, result->requested);
    result->run.model_tags = json_deep_copy(view->model->tags);
    result->run.model_precision = im_arena_strdup(result->arena, view->model->precision);
}
