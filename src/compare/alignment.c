#include "compare/alignment.h"

#include <math.h>
#include <string.h>

#include "compare/verdict.h"
#include "options/option.h"
#include "stats/summary.h"
#include "util/arena.h"

enum { BASELINE, CANDIDATE, SIDES };

/* A profiler disturbs a layer's time by about this much. */
static const double layer_tolerance = 0.05;

/* A source layer, or a kind of stage that a runtime inserts. Those that share a stage on either
 * side form a group, whose figures are kept in its leader. */
struct member {
    const char *name;
    struct member *leader;
    bool inserted;
    bool written[SIDES];
    struct im_strings names, added, removed, kernels[SIDES];
    const char *op;
    double heaviest_ms;
    double *shares[SIDES]; /* of each pass; NULL if that side runs none of the group */
    double time_ms[SIDES];
    struct im_moments log_share[SIDES];
};

struct alignment {
    const struct im_profiled *sides[SIDES];
    struct im_arena *arena;
    GHashTable *by_name;
    GPtrArray *members; /* in the order of the baseline's stages, then of the candidate's */
};

static struct member *member_named(struct alignment *alignment, const char *name) {
    struct member *member = g_hash_table_lookup(alignment->by_name, name);

    if (!member) {
        member = im_arena_alloc(alignment->arena, sizeof *member);
        *member =
            (struct member){.name = im_arena_strdup(alignment->arena, name), .leader = member};
        g_hash_table_insert(alignment->by_name, (char *)member->name, member);
        g_ptr_array_add(alignment->members, member);
    }
    return member;
}

static struct member *leader_of(struct member *member) {
    while (member->leader != member)
        member = member->leader = member->leader->leader;
    return member;
}

/* Joins the stage's layers into one group, and returns its leader. */
static struct member *group_of(struct alignment *alignment, const json_t *stage, int side) {
    const json_t *layers = json_object_get(stage, "layers");
    const char *op = im_json_get_text(stage, "op");
    struct member *leader = NULL;

    for (size_t i = 0; i < json_array_size(layers); i++) {
        struct member *member =
            member_named(alignment, json_string_value(json_array_get(layers, i)));

        member->written[side] = true;
        leader = leader ? leader : leader_of(member);
        leader_of(member)->leader = leader;
    }
    if (leader)
        return leader;
    g_autofree char *name = g_strdup_printf("(inserted %s)", op ? op : "stage");

    leader = member_named(alignment, name);
    leader->inserted = true;
    return leader_of(leader);
}

/* One stall of the machine can be most of a small stage's mean. */
static double stage_ms(const json_t *stage) {
    double median_ms = im_json_get_number(stage, "median_ms");

    return fmax(isnan(median_ms) ? im_json_get_number(stage, "time_ms") : median_ms, 0);
}

static void add_once(struct im_strings *strings, struct im_arena *arena, const char *text) {
    if (text && (strings->count == 0 || !g_strv_contains(strings->items, text)))
        im_strings_add(strings, arena, text);
}

static void add_pass(struct alignment *alignment, int side, size_t pass) {
    const struct im_profiled *profiled = alignment->sides[side];
    const json_t *stages = json_array_get(profiled->passes, pass);
    double sum_ms = 0;

    for (size_t i = 0; i < json_array_size(stages); i++)
        sum_ms += stage_ms(json_array_get(stages, i));
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);
        struct member *group = group_of(alignment, stage, side);

        if (!group->shares[side])
            group->shares[side] = im_arena_alloc(
                alignment->arena, json_array_size(profiled->passes) * sizeof(double));
        group->shares[side][pass] += sum_ms > 0 ? stage_ms(stage) / sum_ms : 0;
        add_once(&group->kernels[side], alignment->arena, im_json_get_text(stage, "kernel"));
        if (!group->op || stage_ms(stage) > group->heaviest_ms) {
            group->op = im_json_get_text(stage, "op");
            group->heaviest_ms = stage_ms(stage);
        }
    }
}

/* A layer that a runtime folded away is in no stage, but it was not removed from the model. */
static void mark_written(struct alignment *alignment, int side) {
    const struct im_graph *graph = alignment->sides[side]->graph;

    for (size_t i = 0; i < graph->layer_count; i++) {
        struct member *member = g_hash_table_lookup(alignment->by_name, graph->layers[i]->name);

        if (member)
            member->written[side] = true;
    }
}

/* The count is 0 if the group was too quick for the profiler's clock in any pass. */
static struct im_moments log_moments(const double *shares, size_t count) {
    g_autofree double *logarithms = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        logarithms[i] = log(shares[i]);
    double mean = im_stats_mean(logarithms, count);

    return (struct im_moments){isfinite(mean) ? (double)count : 0, mean,
                               im_stats_stddev(logarithms, count)};
}

/* Shares, because the machine's speed changes from pass to pass. */
static void settle_times(struct alignment *alignment, int side, double total_ms) {
    size_t passes = json_array_size(alignment->sides[side]->passes);
    double sum = 0;

    for (size_t i = 0; i < alignment->members->len; i++) {
        struct member *group = alignment->members->pdata[i];

        group->time_ms[side] = NAN;
        if (!group->shares[side])
            continue;
        group->log_share[side] = log_moments(group->shares[side], passes);
        group->time_ms[side] = exp(group->log_share[side].mean);
        sum += group->time_ms[side];
    }
    for (size_t i = 0; i < alignment->members->len; i++)
        ((struct member *)alignment->members->pdata[i])->time_ms[side] *= total_ms / sum;
}

/* Both the group's share and the whole are uncertain. */
static struct im_interval change_of(const struct member *group, const struct im_overall *overall,
                                    size_t groups) {
    struct im_interval share = im_stats_welch(
        group->log_share[BASELINE], group->log_share[CANDIDATE], overall->alpha / (double)groups);
    double estimate = log(group->time_ms[CANDIDATE] / group->time_ms[BASELINE]);
    double radius = hypot(share.high - share.low, overall->change.high - overall->change.low) / 2;

    return (struct im_interval){estimate, estimate - radius, estimate + radius};
}

static void enlist(struct alignment *alignment, struct member *member) {
    struct member *group = leader_of(member);

    if (member->inserted)
        return;
    im_strings_add(&group->names, alignment->arena, member->name);
    if (member->written[BASELINE] != member->written[CANDIDATE])
        im_strings_add(member->written[BASELINE] ? &group->removed : &group->added,
                       alignment->arena, member->name);
}

static json_t *strings_json(const struct im_strings *strings) {
    json_t *list = json_array();

    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(list, im_json_text(strings->items[i]));
    return list;
}

static double change_ms(const struct member *group) {
    return fmax(group->time_ms[CANDIDATE], 0) - fmax(group->time_ms[BASELINE], 0);
}

static const char *status_of(const struct member *group, char *const *kernels) {
    if (group->inserted ? !group->shares[BASELINE] : group->added.count == group->names.count)
        return "added";
    if (group->inserted ? !group->shares[CANDIDATE] : group->removed.count == group->names.count)
        return "removed";
    if (group->added.count || group->removed.count)
        return "layers_changed";
    if (!group->shares[BASELINE] || !group->shares[CANDIDATE])
        return group->shares[BASELINE] ? "folded" : "unfolded";
    return kernels[BASELINE] && kernels[CANDIDATE] &&
                   strcmp(kernels[BASELINE], kernels[CANDIDATE]) != 0
               ? "kernel_changed"
               : "matched";
}

static json_t *group_json(const struct member *group, struct im_interval change) {
    json_t *item = json_object();
    char *kernels[SIDES];

    for (int side = 0; side < SIDES; side++)
        kernels[side] = group->kernels[side].count
                            ? g_strjoinv(" + ", (char **)group->kernels[side].items)
                            : NULL;
    im_json_set_text(item, "name", group->names.count ? group->names.items[0] : group->name);
    im_json_set_text(item, "op", group->op);
    im_json_set_text(item, "status", status_of(group, kernels));
    im_json_set_number(item, "baseline_ms", group->time_ms[BASELINE]);
    im_json_set_number(item, "candidate_ms", group->time_ms[CANDIDATE]);
    im_json_set_number(item, "change_ms", change_ms(group));
    im_change_record(item, change);
    im_json_set_text(
        item, "verdict",
        isnan(change.estimate) ? NULL : im_verdict_name(im_verdict_of(change, layer_tolerance)));
    im_json_set_text(item, "baseline_kernel", kernels[BASELINE]);
    im_json_set_text(item, "candidate_kernel", kernels[CANDIDATE]);
    im_json_set(item, "layers", strings_json(&group->names));
    im_json_set(item, "added", strings_json(&group->added));
    im_json_set(item, "removed", strings_json(&group->removed));
    g_free(kernels[BASELINE]);
    g_free(kernels[CANDIDATE]);
    return item;
}

bool im_layer_stands_out(const json_t *layer) {
    bool one_sided = isnan(im_json_get_number(layer, "baseline_ms")) !=
                     isnan(im_json_get_number(layer, "candidate_ms"));

    return one_sided || im_comparison_says(layer, "verdict", "slower") ||
           im_comparison_says(layer, "verdict", "faster");
}

static int most_telling_first(const void *a, const void *b) {
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    double x = fabs(im_json_get_number(first, "change_ms"));
    double y = fabs(im_json_get_number(second, "change_ms"));
    int order = im_layer_stands_out(second) - im_layer_stands_out(first);

    return order ? order : (x < y) - (x > y);
}

static json_t *list_groups(const GPtrArray *members, const struct im_overall *overall) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    json_t *list = json_array();

    for (size_t i = 0; i < members->len; i++) {
        struct member *member = members->pdata[i];

        if (member->leader == member)
            g_ptr_array_add(rows, member);
    }
    for (size_t i = 0; i < rows->len; i++)
        rows->pdata[i] = group_json(rows->pdata[i], change_of(rows->pdata[i], overall, rows->len));
    g_ptr_array_sort(rows, most_telling_first);
    for (size_t i = 0; i < rows->len; i++)
        json_array_append_new(list, rows->pdata[i]);
    return list;
}

static void join_layers(struct alignment *alignment, int side) {
    const json_t *passes = alignment->sides[side]->passes;

    for (size_t pass = 0; pass < json_array_size(passes); pass++) {
        const json_t *stages = json_array_get(passes, pass);

        for (size_t i = 0; i < json_array_size(stages); i++)
            group_of(alignment, json_array_get(stages, i), side);
    }
}

json_t *im_align_layers(const struct im_profiled *baseline, const struct im_profiled *candidate,
                        const struct im_overall *overall) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    struct alignment alignment = {{baseline, candidate}, arena, by_name, members};
    const double totals_ms[SIDES] = {overall->baseline_ms,
                                     overall->baseline_ms * exp(overall->change.estimate)};

    for (int side = 0; side < SIDES; side++)
        join_layers(&alignment, side);
    for (int side = 0; side < SIDES; side++) {
        for (size_t pass = 0; pass < json_array_size(alignment.sides[side]->passes); pass++)
            add_pass(&alignment, side, pass);
        mark_written(&alignment, side);
        settle_times(&alignment, side, totals_ms[side]);
    }
    for (size_t i = 0; i < members->len; i++)
        enlist(&alignment, members->pdata[i]);
    return list_groups(members, overall);
}
