#include "compare/process_set.h"

#include "compare/outputs.h"
#include "measure/warmup.h"
#include "protocol/clock.h"
#include "protocol/worker_protocol.h"
#include "util/interrupt.h"

/* Outside load comes in spells, so the closer two turns are in time, the more of it cancels. */
#define TURN_NS IM_NS_PER_MS
/* Several in flight need longer, or filling and draining the queue would dominate. */
#define THROUGHPUT_TURN_NS (30 * IM_NS_PER_MS)
#define LONGEST_TURN_NS (200 * IM_NS_PER_MS)
#define WARMUP_NS (3 * IM_NS_PER_MS)
/* A slower inference hardly notices that another process has had the caches. */
#define CACHE_BOUND_NS (20 * IM_NS_PER_MS)
#define REFILL_NS (200 * IM_NS_PER_US)
/* Loads that take less gain little from running side by side. */
#define SLOW_LOAD_MS 60
#define SHORTEST_SET_NS (150 * IM_NS_PER_MS)

enum {
    FEWEST_PACED_SAMPLES = 3,
    TURN_SAMPLES = 100,
    THROUGHPUT_TURN_SAMPLES = 1000,
    INFERENCES_PER_REQUEST = 8,
    ROUND_TRIPS_PER_TURN = 8,
    FEWEST_SIDES = 2,
    FEWEST_TURNS = 2,
    MOST_TURNS = 200,
    TURNS_PER_SHIFT = 4,
};

/* The sides that have not failed. */
struct survey {
    size_t count;
    int64_t slowest_ns;
    bool throughput;
    /* One more untimed inference now and then, or a stall in every tenth could always go untimed.
     */
    bool shifted;
};

/* Of the target's memory, what the sides of one set may hold together. */
static const double memory_share = 0.6;

/* The thread pool of an idle runtime spins for a while. */
static bool pause_side(struct im_process_set *set, struct im_side *side, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};
    int64_t start_ns = im_clock_ns();
    bool paused = im_worker_ask(side->worker, IM_MSG_PAUSE, &reply, err);
    int64_t taken_ns = im_clock_ns() - start_ns;

    set->link_ns = set->link_ns ? MIN(set->link_ns, taken_ns) : taken_ns;
    side->paused_ns = start_ns;
    return paused;
}

/* The others' turns do not count against --timeout, or one side that hangs would end them all. */
static void extend_deadline(const struct im_side *side) {
    int64_t deadline_ns = im_worker_deadline_ns(side->worker);

    if (deadline_ns)
        im_worker_set_deadline(side->worker, deadline_ns + im_clock_ns() - side->paused_ns);
}

static void note_pace(struct im_side *side) {
    int64_t pace_ns = im_worker_pace_ns(side->worker);

    side->pace_ns = side->pace_ns ? MIN(side->pace_ns, pace_ns) : pace_ns;
}

static bool run_burst(struct im_side *side, struct im_burst burst, GArray *turns,
                      struct im_error *err) {
    struct im_round round;

    if (!im_worker_run(side->worker, &burst, &round, err))
        return false;
    note_pace(side);
    if (turns)
        g_array_append_val(turns, round);
    else
        im_round_clear(&round);
    return true;
}

static bool record_outputs(struct im_side *side, struct im_error *err) {
    if (!im_side_fetch_outputs(side, err))
        return false;
    if (side->outputs->len == im_case_set_count(side->subject))
        im_outputs_record((struct im_outputs **)side->outputs->pdata, side->outputs->len,
                          side->result);
    return true;
}

static bool warm_up(const struct im_process_set *set, struct im_side *side, bool first,
                    struct im_error *err) {
    struct im_warmup plan = {set->length.warmup ? set->length.warmup : 1, WARMUP_NS,
                             .block_limit = THROUGHPUT_TURN_SAMPLES};
    int64_t count;

    if ((first && !record_outputs(side, err)) || !im_warmup_run(side->worker, &plan, &count, err))
        return false;
    note_pace(side);
    return true;
}

static bool start_side(struct im_process_set *set, struct im_side *side, struct im_error *err) {
    bool first = side->pace_ns == 0;

    if (side->worker)
        extend_deadline(side);
    else
        side->worker =
            im_worker_start(set->target, side->subject, IM_WORKER_PLAIN, side->result, err);
    if (!side->worker || (first && set->admit && !set->admit(side, set->context, err)))
        return false;
    side->requests = im_worker_requests(side->worker);
    return warm_up(set, side, first, err) && pause_side(set, side, err);
}

/* A turn counts by its quickest inferences, so a side with more of them would look faster. All get
 * as many as the slowest, and those of like speed the same warm-up too. */
static struct im_burst plan_turn(const struct im_process_set *set, const struct im_side *side,
                                 const struct survey *survey) {
    int64_t pace_ns = 2 * side->pace_ns < survey->slowest_ns ? side->pace_ns : survey->slowest_ns;
    int64_t shortest_ns = survey->throughput ? THROUGHPUT_TURN_NS : TURN_NS;
    int64_t turn_ns = CLAMP(set->link_ns * ROUND_TRIPS_PER_TURN, shortest_ns, LONGEST_TURN_NS);
    int64_t most = survey->throughput ? THROUGHPUT_TURN_SAMPLES : TURN_SAMPLES;
    struct im_burst burst = {.warmup = pace_ns < CACHE_BOUND_NS
                                           ? side->requests + REFILL_NS / pace_ns + survey->shifted
                                           : 0,
                             .period_ns = im_length_resolve(side->variant->settings).period_ns};

    if (set->length.iterations || set->length.time_ns) {
        burst.iterations = MIN(set->length.iterations, IM_MAX_ROUND_SAMPLES);
        burst.time_ns = set->length.time_ns;
        burst.limit = IM_MAX_ROUND_SAMPLES;
        return burst;
    }
    int64_t fewest = side->requests > 1 ? side->requests * INFERENCES_PER_REQUEST
                     : burst.period_ns  ? FEWEST_PACED_SAMPLES
                                        : 1;
    int64_t each_ns = MAX(survey->throughput ? pace_ns : survey->slowest_ns, burst.period_ns);

    burst.iterations = MAX(MIN(turn_ns / each_ns, most), fewest);
    if (!side->subject->generation)
        burst.iterations = MAX(burst.iterations, set->turn_samples);
    return burst;
}

/* Says whether the others can go on. */
static bool settle(struct im_process_set *set, struct im_side *side, bool done,
                   struct im_error *err) {
    if (!done && (err->kind == IM_ERR_INTERRUPTED || im_target_lost(set->target)))
        return false;
    if (!done)
        im_result_fail(side->result, err);
    if (!done || set->length.reload)
        g_clear_pointer(&side->worker, im_worker_stop);
    *err = (struct im_error){0};
    return true;
}

/* A reading of power covers one burst, and needs a longer one than the default turn. */
static bool run_turn(struct im_process_set *set, struct im_side *side, struct im_burst burst,
                     struct im_error *err) {
    extend_deadline(side);
    if (burst.time_ns)
        json_decref(im_target_sense(set->target));
    if (!run_burst(side, burst, side->turns, err))
        return false;
    if (burst.time_ns)
        g_array_index(side->turns, struct im_round, side->turns->len - 1).after =
            im_target_sense(set->target);
    return true;
}

static bool take_turn(struct im_process_set *set, struct im_side *side, const struct survey *survey,
                      struct im_error *err) {
    if (side->result->error)
        return true;
    bool done = (side->worker || start_side(set, side, err)) &&
                run_turn(set, side, plan_turn(set, side, survey), err) &&
                pause_side(set, side, err);

    return settle(set, side, done, err);
}

static struct survey take_survey(const GPtrArray *sides) {
    struct survey survey = {0};

    for (size_t i = 0; i < sides->len; i++) {
        const struct im_side *side = sides->pdata[i];

        if (side->result->error)
            continue;
        survey.count++;
        survey.slowest_ns = MAX(survey.slowest_ns, side->pace_ns);
        survey.throughput |= im_result_is_concurrent(side->result);
    }
    return survey;
}

static bool all_agree(const struct im_process_set *set, const GPtrArray *sides) {
    bool throughput = take_survey(sides).throughput;
    const struct im_side *previous = NULL;

    for (size_t i = 0; i < sides->len; i++) {
        const struct im_side *side = sides->pdata[i];

        if (side->result->error)
            continue;
        if (previous && !im_turns_agree(im_side_turns(previous), im_side_turns(side), throughput,
                                        set->tolerance))
            return false;
        previous = side;
    }
    return true;
}

/* Always in the same order, so that each turn lies close between two of every other side. */
static bool take_turns(struct im_process_set *set, const GPtrArray *sides, int64_t until_ns,
                       int64_t *turns, struct im_error *err) {
    int64_t fewest = MAX(set->turns, FEWEST_TURNS), most = set->turns ? fewest : MOST_TURNS;

    for (; *turns < fewest || (*turns < most && im_clock_ns() < until_ns); ++*turns) {
        struct survey survey = take_survey(sides);

        survey.shifted = g_rand_int_range(set->random, 0, TURNS_PER_SHIFT) == 0;
        if (survey.count < (set->runs_lone_side ? 1 : FEWEST_SIDES))
            break;
        for (size_t i = 0; i < sides->len; i++) {
            if (!take_turn(set, sides->pdata[i], &survey, err))
                return false;
        }
    }
    return true;
}

/* Where single turns are noisy, further turns are cheaper evidence than further processes. */
static bool take_enough_turns(struct im_process_set *set, const GPtrArray *sides, int64_t wanted_ns,
                              struct im_error *err) {
    int64_t start_ns = im_clock_ns(), turns = 0;

    return take_turns(set, sides, start_ns + wanted_ns, &turns, err) &&
           (all_agree(set, sides) ||
            take_turns(set, sides, start_ns + MIN(2 * wanted_ns, set->longest_ns), &turns, err));
}

/* A side that has not run yet counts like the largest that has. */
static double peak_bytes(const GPtrArray *sides) {
    double sum = 0, largest = 0, unknown = 0;

    for (size_t i = 0; i < sides->len; i++) {
        double bytes = ((const struct im_side *)sides->pdata[i])->result->figures.peak_rss_bytes;

        sum += fmax(bytes, 0);
        largest = fmax(largest, bytes);
        unknown += isnan(bytes);
    }
    return sum + unknown * largest;
}

static void stop_all(const GPtrArray *sides) {
    for (size_t i = 0; i < sides->len; i++)
        g_clear_pointer(&((struct im_side *)sides->pdata[i])->worker, im_worker_stop);
}

/* A side's first load runs alone, and shows how long one takes. */
static bool loads_slowly(const struct im_side *side) {
    return side->pace_ns && !side->result->error && side->result->figures.load_ms > SLOW_LOAD_MS;
}

static bool await_loads(struct im_process_set *set, GPtrArray *loading, struct im_error *err) {
    for (size_t i = 0; i < loading->len; i++) {
        struct im_side *side = loading->pdata[i];

        extend_deadline(side);
        if (!settle(set, side, im_worker_await(side->worker, err) && pause_side(set, side, err),
                    err))
            return false;
    }
    g_ptr_array_set_size(loading, 0);
    return true;
}

/* Compiling mostly takes one core, so as many slow loads as there are cores run at once. Nothing is
 * warmed up or timed meanwhile. */
static bool load_together(struct im_process_set *set, const GPtrArray *sides,
                          struct im_error *err) {
    int64_t cores = im_json_get_count(im_target_facts(set->target), "cores");
    g_autoptr(GPtrArray) loading = g_ptr_array_new();
    size_t slow = 0;

    for (size_t i = 0; i < sides->len; i++)
        slow += loads_slowly(sides->pdata[i]);
    for (size_t i = 0; slow > 1 && cores > 1 && i < sides->len; i++) {
        struct im_side *side = sides->pdata[i];

        if (!loads_slowly(side))
            continue;
        side->worker =
            im_worker_start(set->target, side->subject, IM_WORKER_AHEAD, side->result, err);
        side->paused_ns = im_clock_ns();
        side->loaded_beside = true;
        if (side->worker)
            g_ptr_array_add(loading, side);
        if (!settle(set, side, side->worker != NULL, err) ||
            (loading->len == cores && !await_loads(set, loading, err)))
            return false;
    }
    return await_loads(set, loading, err);
}

static bool is_too_late(const struct im_process_set *set, const struct im_side *side,
                        size_t place) {
    return set->last_start_ns && place >= FEWEST_SIDES && !side->worker &&
           im_clock_ns() > set->last_start_ns;
}

/* Sides that would not fit in memory together are loaded anew for each turn. Those that come too
 * late are removed. */
static bool start_all(struct im_process_set *set, GPtrArray *sides, struct im_error *err) {
    double room_bytes =
        im_json_get_number(im_target_facts(set->target), "memory_bytes") * memory_share;

    if (!set->length.reload && !set->times_loads && !(peak_bytes(sides) > room_bytes) &&
        !load_together(set, sides, err))
        return false;
    for (size_t i = 0; i < sides->len; i++) {
        struct im_side *side = sides->pdata[i];

        if (is_too_late(set, side, i)) {
            g_ptr_array_remove_index(sides, (guint)i--);
            continue;
        }
        if (peak_bytes(sides) > room_bytes) {
            set->length.reload = true;
            stop_all(sides);
        }
        if (side->result->error || (set->length.reload && side->pace_ns))
            continue;
        if (!settle(set, side, start_side(set, side, err), err))
            return false;
    }
    return true;
}

static bool measure(struct im_process_set *set, GPtrArray *sides, struct im_error *err) {
    int64_t start_ns = im_clock_ns();

    if (!start_all(set, sides, err))
        return false;
    int64_t share_ns = (int64_t)(set->turn_share * (double)(im_clock_ns() - start_ns));
    int64_t shortest_ns = MAX(set->shortest_ns, SHORTEST_SET_NS);
    int64_t wanted_ns = MIN(MAX(share_ns, shortest_ns), set->longest_ns);
    g_autoptr(json_t) before = im_target_sense(set->target);

    if (!take_enough_turns(set, sides, wanted_ns, err))
        return false;
    g_autoptr(json_t) after = im_target_sense(set->target);

    for (size_t i = 0; i < sides->len; i++)
        im_side_keep_turns(sides->pdata[i], json_deep_copy(before), json_deep_copy(after));
    return true;
}

bool im_process_set_run(struct im_process_set *set, const GPtrArray *sides, struct im_error *err) {
    g_autoptr(GPtrArray) running = g_ptr_array_new();

    for (size_t i = 0; i < sides->len; i++) {
        g_array_set_size(((struct im_side *)sides->pdata[i])->turns, 0);
        g_ptr_array_add(running, sides->pdata[i]);
    }
    bool measured = measure(set, running, err);

    stop_all(sides);
    return measured && im_interrupt_check(err);
}
