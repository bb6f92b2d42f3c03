#include "compare/heat.h"

#include "compare/evidence.h"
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
#define SHORTEST_HEAT_NS (150 * IM_NS_PER_MS)

enum {
    FEWEST_PACED_SAMPLES = 3,
    TURN_SAMPLES = 100,
    THROUGHPUT_TURN_SAMPLES = 1000,
    INFERENCES_PER_REQUEST = 8,
    ROUND_TRIPS_PER_TURN = 8,
    FEWEST_TURNS = 2,
    MOST_TURNS = 200,
};

/* The sides that have not failed. */
struct field {
    size_t count;
    int64_t slowest_ns;
    bool throughput;
};

/* Of the target's memory, what the sides of one heat may hold together. */
static const double memory_share = 0.6;

/* The thread pool of an idle runtime spins for a while. */
static bool pause_side(struct im_heat *heat, struct im_side *side, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};
    int64_t start_ns = im_clock_ns();
    bool paused = im_worker_ask(side->worker, IM_MSG_PAUSE, &reply, err);
    int64_t taken_ns = im_clock_ns() - start_ns;

    heat->link_ns = heat->link_ns ? MIN(heat->link_ns, taken_ns) : taken_ns;
    return paused;
}

static bool run_burst(struct im_side *side, struct im_burst burst, GArray *turns,
                      struct im_error *err) {
    struct im_round round;

    if (!im_worker_run(side->worker, &burst, &round, err))
        return false;
    int64_t pace_ns = im_worker_pace_ns(side->worker);

    side->pace_ns = side->pace_ns ? MIN(side->pace_ns, pace_ns) : pace_ns;
    if (turns)
        g_array_append_val(turns, round);
    else
        im_round_clear(&round);
    return true;
}

/* After exactly one inference, so that a model with state is in the same one on every side. A
 * runtime that cannot hand its outputs over can still be timed. */
static bool fetch_outputs(struct im_side *side, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};

    if (!im_worker_ask(side->worker, IM_MSG_OUTPUTS, &reply, err))
        return err->kind == IM_ERR_RUNTIME;
    side->outputs = im_outputs_new(&reply.fields, &reply.data);
    return true;
}

static bool warm_up(const struct im_heat *heat, struct im_side *side, bool first,
                    struct im_error *err) {
    struct im_burst burst = {side->requests, WARMUP_NS, .limit = THROUGHPUT_TURN_SAMPLES};

    if (!run_burst(side, (struct im_burst){.iterations = 1}, NULL, err) ||
        (first && !fetch_outputs(side, err)))
        return false;
    if (heat->length.warmup >= 0)
        burst = (struct im_burst){.iterations = heat->length.warmup - 1};
    return burst.iterations <= 0 || run_burst(side, burst, NULL, err);
}

static bool start_side(struct im_heat *heat, struct im_side *side, struct im_error *err) {
    bool first = side->pace_ns == 0;

    side->worker = im_worker_start(heat->target, side->subject, IM_WORKER_PLAIN, side->result, err);
    if (!side->worker)
        return false;
    double load_ms = (double)im_worker_load_ns(side->worker) / 1e6;

    if (load_ms >= 0)
        g_array_append_val(side->loads_ms, load_ms);
    side->requests = im_worker_requests(side->worker);
    return warm_up(heat, side, first, err) && pause_side(heat, side, err);
}

/* A turn counts by its quickest inferences, so a side with more of them would look faster. All get
 * as many as the slowest, and those of like speed the same warm-up too. */
static struct im_burst plan_turn(const struct im_heat *heat, const struct im_side *side,
                                 const struct field *field) {
    int64_t pace_ns = 2 * side->pace_ns < field->slowest_ns ? side->pace_ns : field->slowest_ns;
    int64_t shortest_ns = field->throughput ? THROUGHPUT_TURN_NS : TURN_NS;
    int64_t turn_ns = CLAMP(heat->link_ns * ROUND_TRIPS_PER_TURN, shortest_ns, LONGEST_TURN_NS);
    int64_t most = field->throughput ? THROUGHPUT_TURN_SAMPLES : TURN_SAMPLES;
    struct im_burst burst = {
        .warmup = pace_ns < CACHE_BOUND_NS ? side->requests + REFILL_NS / pace_ns : 0,
        .period_ns = im_length_resolve(side->variant->settings).period_ns};

    if (heat->length.iterations || heat->length.time_ns) {
        burst.iterations = MIN(heat->length.iterations, IM_MAX_ROUND_SAMPLES);
        burst.time_ns = heat->length.time_ns;
        burst.limit = IM_MAX_ROUND_SAMPLES;
        return burst;
    }
    int64_t fewest = side->requests > 1 ? side->requests * INFERENCES_PER_REQUEST
                     : burst.period_ns  ? FEWEST_PACED_SAMPLES
                                        : 1;
    int64_t each_ns = MAX(field->throughput ? pace_ns : field->slowest_ns, burst.period_ns);

    burst.iterations = MAX(MIN(turn_ns / each_ns, most), fewest);
    return burst;
}

/* Says whether the heat can go on. */
static bool settle(struct im_heat *heat, struct im_side *side, bool done, struct im_error *err) {
    if (!done && (err->kind == IM_ERR_INTERRUPTED || im_target_lost(heat->target)))
        return false;
    if (!done)
        im_result_fail(side->result, err);
    if (!done || heat->length.reload)
        g_clear_pointer(&side->worker, im_worker_stop);
    *err = (struct im_error){0};
    return true;
}

static bool take_turn(struct im_heat *heat, struct im_side *side, const struct field *field,
                      struct im_error *err) {
    if (side->result->error)
        return true;
    bool done = (side->worker || start_side(heat, side, err)) &&
                run_burst(side, plan_turn(heat, side, field), side->turns, err) &&
                pause_side(heat, side, err);

    return settle(heat, side, done, err);
}

static struct field survey(const GPtrArray *sides) {
    struct field field = {0};

    for (size_t i = 0; i < sides->len; i++) {
        const struct im_side *side = sides->pdata[i];

        if (side->result->error)
            continue;
        field.count++;
        field.slowest_ns = MAX(field.slowest_ns, side->pace_ns);
        field.throughput |= im_result_is_concurrent(side->result);
    }
    return field;
}

static bool all_agree(const struct im_heat *heat, const GPtrArray *sides) {
    bool throughput = survey(sides).throughput;
    const struct im_side *previous = NULL;

    for (size_t i = 0; i < sides->len; i++) {
        const struct im_side *side = sides->pdata[i];

        if (side->result->error)
            continue;
        if (previous && !im_turns_agree(im_side_turns(previous), im_side_turns(side), throughput,
                                        heat->tolerance))
            return false;
        previous = side;
    }
    return true;
}

/* Always in the same order, so that each turn lies close between two of every other side. */
static bool take_turns(struct im_heat *heat, const GPtrArray *sides, int64_t until_ns,
                       int64_t *turns, struct im_error *err) {
    int64_t fewest = MAX(heat->turns, FEWEST_TURNS), most = heat->turns ? fewest : MOST_TURNS;

    for (; *turns < fewest || (*turns < most && im_clock_ns() < until_ns); ++*turns) {
        struct field field = survey(sides);

        if (field.count < 2)
            break;
        for (size_t i = 0; i < sides->len; i++) {
            if (!take_turn(heat, sides->pdata[i], &field, err))
                return false;
        }
    }
    return true;
}

/* Where single turns are noisy, further turns are cheaper evidence than further processes. */
static bool take_enough_turns(struct im_heat *heat, const GPtrArray *sides, int64_t wanted_ns,
                              struct im_error *err) {
    int64_t start_ns = im_clock_ns(), turns = 0;

    return take_turns(heat, sides, start_ns + wanted_ns, &turns, err) &&
           (all_agree(heat, sides) ||
            take_turns(heat, sides, start_ns + MIN(2 * wanted_ns, heat->longest_ns), &turns, err));
}

/* A side that has not run yet counts like the largest that has. */
static double peak_bytes(const GPtrArray *sides) {
    double sum = 0, largest = 0, unknown = 0;

    for (size_t i = 0; i < sides->len; i++) {
        double bytes = (double)((const struct im_side *)sides->pdata[i])->result->peak_rss_bytes;

        sum += fmax(bytes, 0);
        largest = fmax(largest, bytes);
        unknown += bytes < 0;
    }
    return sum + unknown * largest;
}

static void stop_all(const GPtrArray *sides) {
    for (size_t i = 0; i < sides->len; i++)
        g_clear_pointer(&((struct im_side *)sides->pdata[i])->worker, im_worker_stop);
}

/* Sides that would not fit in memory together are loaded anew for each turn. */
static bool start_all(struct im_heat *heat, const GPtrArray *sides, struct im_error *err) {
    double room_bytes =
        im_json_get_number(im_target_facts(heat->target), "memory_bytes") * memory_share;

    for (size_t i = 0; i < sides->len; i++) {
        struct im_side *side = sides->pdata[i];

        if (peak_bytes(sides) > room_bytes) {
            heat->length.reload = true;
            stop_all(sides);
        }
        if (heat->length.reload && side->pace_ns)
            continue;
        if (!settle(heat, side, start_side(heat, side, err), err))
            return false;
    }
    return true;
}

static bool measure(struct im_heat *heat, const GPtrArray *sides, struct im_error *err) {
    int64_t start_ns = im_clock_ns();

    if (!start_all(heat, sides, err))
        return false;
    /* Turns get at least as long as the starts took: neither is then wasted by more than half. */
    int64_t wanted_ns = MIN(MAX(im_clock_ns() - start_ns, SHORTEST_HEAT_NS), heat->longest_ns);
    g_autoptr(json_t) before = im_target_sense(heat->target);

    if (!take_enough_turns(heat, sides, wanted_ns, err))
        return false;
    g_autoptr(json_t) after = im_target_sense(heat->target);

    for (size_t i = 0; i < sides->len; i++)
        im_side_keep_turns(sides->pdata[i], json_deep_copy(before), json_deep_copy(after));
    return true;
}

bool im_heat_run(struct im_heat *heat, const GPtrArray *sides, struct im_error *err) {
    for (size_t i = 0; i < sides->len; i++)
        g_array_set_size(((struct im_side *)sides->pdata[i])->turns, 0);
    bool measured = measure(heat, sides, err);

    stop_all(sides);
    return measured && im_interrupt_check(err);
}
