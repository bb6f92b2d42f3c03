#include "measure/peak/peak.h"

#include <string.h>

#include "measure/contention.h"
#include "measure/peak/kept.h"
#include "profile/limits.h"
#include "protocol/clock.h"
#include "result/disturbance.h"
#include "util/log.h"

#define TEAM_NS (1000 * IM_NS_PER_MS)
#define ALL_TEAMS_NS (2000 * IM_NS_PER_MS)
#define PATIENCE_NS (60 * IM_NS_PER_S)

struct plan {
    struct im_target *target;
    struct im_arena *arena;
    struct im_cores cores;
    IM_LIST_OF(struct im_peak_team) teams;
    int64_t patience_ns;
    const char *disturbance; /* NULL, or its cause */
};

static void add_team(struct plan *plan, int64_t cluster, size_t most) {
    struct im_peak_team team = im_peak_team_new(&plan->cores, cluster, most, plan->arena);

    for (size_t i = 0; i < plan->teams.count; i++) {
        if (strcmp(plan->teams.items[i].cpus, team.cpus) == 0)
            return;
    }
    if (team.cores.count)
        *IM_LIST_ADD(&plan->teams, plan->arena) = team;
}

/* By the rules for a model's rounds. Takes the sensors' readings from `round`. */
static const char *find_disturbance(const struct im_target *target, const struct im_buf *answer,
                                    struct im_round *round) {
    g_autoptr(im_result) result = im_result_new();

    round->cpu_ns = im_fields_get_int(answer, "cpu_ns", 0);
    im_contention_read(answer, round);
    im_result_add_round(result, round);
    im_target_assess(target, result);
    struct im_disturbance found = im_disturbance_of(result);

    if (im_disturbance_matters(&found))
        return found.asleep_ms > 0 ? "The target was suspended" : "Other work ran on the target";
    for (size_t i = 0; i < result->warnings.count; i++) {
        if (strcmp(result->warnings.items[i].code, "throttling") == 0)
            return "The target throttled";
    }
    return NULL;
}

static bool measure_team(struct plan *plan, uint16_t worker, struct im_peak_team *team,
                         int64_t time_ns, struct im_error *err) {
    struct im_round round = {.before = im_target_sense(plan->target)};
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    im_peak_team_request(team, time_ns, &fields);
    if (!im_target_ask(plan->target, worker, IM_MSG_PEAK, &fields, plan->patience_ns, &reply,
                       err) ||
        !im_peak_team_read(team, &reply, plan->arena, err)) {
        im_round_clear(&round);
        return im_context(err, "measuring the limits of CPUs %s", team->cpus);
    }
    round.after = im_target_sense(plan->target);
    const char *cause = find_disturbance(plan->target, &reply.fields, &round);

    if (cause || team->reading.disturbed)
        plan->disturbance = cause ? cause : "Some kernels got no time on the target";
    return true;
}

/* Work on other cores takes bandwidth from one thread too, but shows only once all cores are in
 * use. So what disturbs one team counts for all. */
static void keep_or_mark(struct plan *plan, const GPtrArray *measured) {
    for (guint i = 0; i < measured->len; i++) {
        struct im_peak_team *team = measured->pdata[i];

        team->reading.disturbed = plan->disturbance != NULL;
        if (plan->disturbance)
            im_warnings_add(&team->reading.warnings, plan->arena, "disturbed",
                            "%s while its limits were measured. They may be too low, and are not "
                            "kept.",
                            plan->disturbance);
        else
            im_peak_keep(plan->target, team);
    }
}

/* Those of the teams that have no reading. The last goes first: it is the largest, and so fills the
 * buffer soonest. */
static bool measure_teams(struct plan *plan, struct im_error *err) {
    g_autoptr(GPtrArray) teams = g_ptr_array_new();
    IM_AUTO_REPLY closed = {0};
    struct im_error ignored;

    for (size_t i = plan->teams.count; i-- > 0;) {
        if (!plan->teams.items[i].has_reading)
            g_ptr_array_add(teams, &plan->teams.items[i]);
    }
    if (teams->len == 0)
        return true;
    uint16_t worker = im_target_spawn(plan->target, NULL, NULL, err);
    bool ok = worker != 0;

    for (guint i = 0; ok && i < teams->len; i++) {
        im_log_progress((double)i / teams->len, "Measuring the hardware's limits");
        ok = measure_team(plan, worker, teams->pdata[i], MIN(TEAM_NS, ALL_TEAMS_NS / teams->len),
                          err);
    }
    im_log_progress(-1, "%s", "");
    /* If this fails, closing the target still ends the process. */
    if (worker)
        im_target_ask(plan->target, worker, IM_MSG_CLOSE, NULL, PATIENCE_NS, &closed, &ignored);
    if (ok)
        keep_or_mark(plan, teams);
    return ok;
}

bool im_peak_measure(struct im_target *target, const struct im_settings *settings, int64_t threads,
                     struct im_peak *peak, struct im_arena *arena, struct im_error *err) {
    struct plan plan = {.target = target,
                        .arena = arena,
                        .patience_ns = settings->timeout_s > 0
                                           ? (int64_t)(settings->timeout_s * IM_NS_PER_S)
                                           : PATIENCE_NS};

    if (!im_target_cores(target, settings->cpus, arena, &plan.cores, err))
        return false;
    size_t most = threads > 0 ? (size_t)threads : plan.cores.count;

    for (int64_t cluster = IM_MAX_CLUSTERS; cluster-- > 0;) {
        add_team(&plan, cluster, 1);
        add_team(&plan, cluster, most);
    }
    add_team(&plan, IM_UNKNOWN, most);
    if (!measure_teams(&plan, err))
        return false;
    for (size_t i = 0; i < plan.teams.count; i++)
        im_peak_append(peak, &plan.teams.items[i].reading, arena);
    if (most > plan.cores.count)
        im_peak_note(peak, arena,
                     im_arena_printf(arena, "More threads than cores gain nothing, so %zu ran.",
                                     plan.cores.count));
    return true;
}

static bool read_saved(const char *path, int64_t threads, struct im_limits *limits,
                       struct im_arena *arena, struct im_error *err) {
    struct im_peak saved;
    int64_t most = 0;

    if (!im_peak_open(path, &saved, arena, err))
        return im_context(err, "INFERMETER_PEAK");
    for (size_t i = 0; i < saved.bandwidth.count; i++)
        most = MAX(most, saved.bandwidth.items[i].threads);
    /* As when measuring, threads past the cores add nothing. */
    threads = threads > 0 ? MIN(threads, most) : most;
    limits->own = im_peak_of_threads(&saved, threads, arena);
    limits->all = im_peak_of_threads(&saved, most, arena);
    return limits->own.bandwidth.count ||
           im_fail(err, IM_ERR_FILE, "%s has none for %jd threads; write it with --threads %jd",
                   path, (intmax_t)threads, (intmax_t)threads);
}

static bool recall_or_measure(struct plan *plan, const struct im_settings *settings,
                              int64_t threads, struct im_limits *limits, struct im_error *err) {
    bool complete = true;

    if (!im_target_cores(plan->target, settings->cpus, plan->arena, &plan->cores, err))
        return false;
    add_team(plan, IM_UNKNOWN, threads > 0 ? (size_t)threads : plan->cores.count);
    add_team(plan, IM_UNKNOWN, plan->cores.count);
    for (size_t i = 0; i < plan->teams.count; i++) {
        im_peak_recall(plan->target, &plan->teams.items[i], plan->arena);
        complete &= plan->teams.items[i].has_reading;
    }
    if (!complete &&
        !(im_target_cool_down(plan->target, settings, err) && measure_teams(plan, err)))
        return false;
    limits->own = plan->teams.items[0].reading;
    limits->own.kernels = (struct im_peak_rates){0};
    limits->all = plan->teams.items[plan->teams.count - 1].reading;
    return true;
}

bool im_peak_add_limits(struct im_target *target, const struct im_settings *settings,
                        struct im_stages *stages, struct im_result *result, struct im_error *err) {
    struct plan plan = {.target = target, .arena = result->arena, .patience_ns = PATIENCE_NS};
    const char *saved = g_getenv("INFERMETER_PEAK");
    struct im_limits limits = {0};
    struct im_error failure = {0};

    if (!im_limits_apply_to(stages) ||
        (saved && *saved
             ? read_saved(saved, stages->threads, &limits, result->arena, &failure)
             : recall_or_measure(&plan, settings, stages->threads, &limits, &failure))) {
        im_limits_add(stages, &limits, result);
    } else if (failure.kind == IM_ERR_INTERRUPTED) {
        *err = failure;
        return false;
    } else {
        im_result_warn(result, "no_limits", "The rows have no limits: %s", failure.message);
    }
    return true;
}
