#include "compare/alignment.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "core/option.h"
#include "stats/summary.h"

enum { BASELINE, CANDIDATE, SIDES };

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
    double median_ms[SIDES];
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

static double stage_ms(const json_t *stage) {
    return fmax(im_json_get_number(stage, "time_ms"), 0);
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

/* The groups' medians over the passes, scaled so that they add up to the side's time. */
static void settle_times(struct alignment *alignment, int side) {
    const struct im_profiled *profiled = alignment->sides[side];
    double sum = 0;

    for (size_t i = 0; i < alignment->members->len; i++) {
        struct member *group = alignment->members->pdata[i];

        group->median_ms[side] =
            group->shares[side]
                ? im_stats_median(group->shares[side], json_array_size(profiled->passes))
                : NAN;
        sum += fmax(group->median_ms[side], 0);
    }
    for (size_t i = 0; i < alignment->members->len; i++)
        ((struct member *)alignment->members->pdata[i])->median_ms[side] *=
            profiled->total_ms / sum;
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
    return fmax(group->median_ms[CANDIDATE], 0) - fmax(group->median_ms[BASELINE], 0);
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

static json_t *group_json(const struct member *group) {
    json_t *item = json_object();
    char *kernels[SIDES];

    for (int side = 0; side < SIDES; side++)
        kernels[side] = group->kernels[side].count
                            ? g_strjoinv(" + ", (char **)group->kernels[side].items)
                            : NULL;
    im_json_set_text(item, "name", group->names.count ? group->names.items[0] : group->name);
    im_json_set_text(item, "op", group->op);
    im_json_set_text(item, "status", status_of(group, kernels));
    im_json_set_number(item, "baseline_ms", group->median_ms[BASELINE]);
    im_json_set_number(item, "candidate_ms", group->median_ms[CANDIDATE]);
    im_json_set_number(item, "change_ms", change_ms(group));
    im_json_set_number(item, "ratio", group->median_ms[CANDIDATE] / group->median_ms[BASELINE]);
    im_json_set_text(item, "baseline_kernel", kernels[BASELINE]);
    im_json_set_text(item, "candidate_kernel", kernels[CANDIDATE]);
    im_json_set(item, "layers", strings_json(&group->names));
    im_json_set(item, "added", strings_json(&group->added));
    im_json_set(item, "removed", strings_json(&group->removed));
    g_free(kernels[BASELINE]);
    g_free(kernels[CANDIDATE]);
    return item;
}

static int largest_change_first(const void *a, const void *b) {
    double x = fabs(change_ms(*(struct member *const *)a));
    double y = fabs(change_ms(*(struct member *const *)b));

    return (x < y) - (x > y);
}

static void join_layers(struct alignment *alignment, int side) {
    const json_t *passes = alignment->sides[side]->passes;

    for (size_t pass = 0; pass < json_array_size(passes); pass++) {
        const json_t *stages = json_array_get(passes, pass);

        for (size_t i = 0; i < json_array_size(stages); i++)
            group_of(alignment, json_array_get(stages, i), side);
    }
}

json_t *im_align_layers(const struct im_profiled *baseline, const struct im_profiled *candidate) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    struct alignment alignment = {{baseline, candidate}, arena, by_name, members};
    json_t *list = json_array();

    for (int side = 0; side < SIDES; side++)
        join_layers(&alignment, side);
    for (int side = 0; side < SIDES; side++) {
        for (size_t pass = 0; pass < json_array_size(alignment.sides[side]->passes); pass++)
            add_pass(&alignment, side, pass);
        mark_written(&alignment, side);
        settle_times(&alignment, side);
    }
    for (size_t i = 0; i < members->len; i++)
        enlist(&alignment, members->pdata[i]);
    g_ptr_array_sort(members, largest_change_first);
    for (size_t i = 0; i < members->len; i++) {
        struct member *member = members->pdata[i];

        if (member->leader == member)
            json_array_append_new(list, group_json(member));
    }
    return list;
}
