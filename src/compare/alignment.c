#include "compare/alignment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    struct im_mean log_share[SIDES];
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
static struct member *group_of(struct alignment *alignment, const struct im_profile_row *stage,
                               int side) {
    struct member *leader = NULL;

    for (size_t i = 0; i < stage->layers.count; i++) {
        struct member *member = member_named(alignment, stage->layers.items[i]);

        member->written[side] = true;
        leader = leader ? leader : leader_of(member);
        leader_of(member)->leader = leader;
    }
    if (leader)
        return leader;
    g_autofree char *name = g_strdup_printf("(inserted %s)", stage->op ? stage->op : "stage");

    leader = member_named(alignment, name);
    leader->inserted = true;
    return leader_of(leader);
}

/* One stall of the machine can be most of a small stage's mean. */
static double stage_ms(const struct im_profile_row *stage) {
    return fmax(isnan(stage->median_ms) ? stage->time_ms : stage->median_ms, 0);
}

static void add_once(struct im_strings *strings, struct im_arena *arena, const char *text) {
    if (text && (strings->count == 0 || !g_strv_contains(strings->items, text)))
        im_strings_add(strings, arena, text);
}

static void add_pass(struct alignment *alignment, int side, size_t pass) {
    const struct im_profiled *profiled = alignment->sides[side];
    const struct im_profile_rows *stages = profiled->passes->pdata[pass];
    double sum_ms = 0;

    for (size_t i = 0; i < stages->count; i++)
        sum_ms += stage_ms(&stages->items[i]);
    for (size_t i = 0; i < stages->count; i++) {
        const struct im_profile_row *stage = &stages->items[i];
        struct member *group = group_of(alignment, stage, side);

        if (!group->shares[side])
            group->shares[side] =
                im_arena_alloc(alignment->arena, profiled->passes->len * sizeof(double));
        group->shares[side][pass] += sum_ms > 0 ? stage_ms(stage) / sum_ms : 0;
        add_once(&group->kernels[side], alignment->arena, stage->kernel);
        if (!group->op || stage_ms(stage) > group->heaviest_ms) {
            group->op = im_arena_strdup(alignment->arena, stage->op);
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

/* Not finite if the group was too quick for the profiler's clock in any pass. */
static struct im_mean mean_logarithm(const double *shares, size_t count) {
    g_autofree double *logarithms = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        logarithms[i] = log(shares[i]);
    return im_stats_mean_of(logarithms, count);
}

/* Shares, because the machine's speed changes from pass to pass. */
static void settle_times(struct alignment *alignment, int side, double total_ms) {
    size_t passes = alignment->sides[side]->passes->len;
    double sum = 0;

    for (size_t i = 0; i < alignment->members->len; i++) {
        struct member *group = alignment->members->pdata[i];

        group->time_ms[side] = group->log_share[side].error = NAN;
        if (!group->shares[side])
            continue;
        group->log_share[side] = mean_logarithm(group->shares[side], passes);
        group->time_ms[side] = exp(group->log_share[side].value);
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

static double change_ms(const struct member *group) {
    return fmax(group->time_ms[CANDIDATE], 0) - fmax(group->time_ms[BASELINE], 0);
}

static enum im_layer_status status_of(const struct member *group, const char *const *kernels) {
    if (group->inserted ? !group->shares[BASELINE] : group->added.count == group->names.count)
        return IM_LAYER_ADDED;
    if (group->inserted ? !group->shares[CANDIDATE] : group->removed.count == group->names.count)
        return IM_LAYER_REMOVED;
    if (group->added.count || group->removed.count)
        return IM_LAYER_LAYERS_CHANGED;
    if (!group->shares[BASELINE] || !group->shares[CANDIDATE])
        return group->shares[BASELINE] ? IM_LAYER_FOLDED : IM_LAYER_UNFOLDED;
    return kernels[BASELINE] && kernels[CANDIDATE] &&
                   strcmp(kernels[BASELINE], kernels[CANDIDATE]) != 0
               ? IM_LAYER_KERNEL_CHANGED
               : IM_LAYER_MATCHED;
}

static struct im_layer_change describe(const struct member *group, struct im_interval change,
                                       struct im_arena *arena) {
    const char *kernels[SIDES];

    for (int side = 0; side < SIDES; side++) {
        const struct im_strings *names = &group->kernels[side];
        g_autofree char *joined = names->count ? g_strjoinv(" + ", (char **)names->items) : NULL;

        kernels[side] = im_arena_strdup(arena, joined);
    }
    return (struct im_layer_change){
        .change = im_change_of(change, im_verdict_of(change, layer_tolerance)),
        .name = group->names.count ? group->names.items[0] : group->name,
        .op = group->op,
        .baseline_kernel = kernels[BASELINE],
        .candidate_kernel = kernels[CANDIDATE],
        .status = status_of(group, kernels),
        .baseline_ms = group->time_ms[BASELINE],
        .candidate_ms = group->time_ms[CANDIDATE],
        .change_ms = change_ms(group),
        .layers = group->names,
        .added = group->added,
        .removed = group->removed,
    };
}

static int most_telling_first(const void *a, const void *b) {
    const struct im_layer_change *first = a, *second = b;
    double x = fabs(first->change_ms), y = fabs(second->change_ms);
    int order = im_layer_change_stands_out(second) - im_layer_change_stands_out(first);

    return order ? order : (x < y) - (x > y);
}

static struct im_layer_changes
list_groups(const GPtrArray *members, const struct im_overall *overall, struct im_arena *arena) {
    struct im_layer_changes list = {im_arena_array(arena, members->len + 1, sizeof *list.items), 0};
    size_t groups = 0;

    for (size_t i = 0; i < members->len; i++)
        groups += leader_of(members->pdata[i]) == members->pdata[i];
    for (size_t i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];

        if (member->leader == member)
            list.items[list.count++] = describe(member, change_of(member, overall, groups), arena);
    }
    qsort(list.items, list.count, sizeof *list.items, most_telling_first);
    return list;
}

static void join_layers(struct alignment *alignment, int side) {
    const GPtrArray *passes = alignment->sides[side]->passes;

    for (size_t pass = 0; pass < passes->len; pass++) {
        const struct im_profile_rows *stages = passes->pdata[pass];

        for (size_t i = 0; i < stages->count; i++)
            group_of(alignment, &stages->items[i], side);
    }
}

struct im_layer_changes im_align_layers(const struct im_profiled *baseline,
                                        const struct im_profiled *candidate,
                                        const struct im_overall *overall, struct im_arena *arena) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    struct alignment alignment = {{baseline, candidate}, arena, by_name, members};
    const double totals_ms[SIDES] = {overall->baseline_ms,
                                     overall->baseline_ms * exp(overall->change.estimate)};

    for (int side = 0; side < SIDES; side++)
        join_layers(&alignment, side);
    for (int side = 0; side < SIDES; side++) {
        for (size_t pass = 0; pass < alignment.sides[side]->passes->len; pass++)
            add_pass(&alignment, side, pass);
        mark_written(&alignment, side);
        settle_times(&alignment, side, totals_ms[side]);
    }
    for (size_t i = 0; i < members->len; i++)
        enlist(&alignment, members->pdata[i]);
    return list_groups(members, overall, arena);
}
