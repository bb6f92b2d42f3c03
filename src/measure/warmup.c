#include "measure/warmup.h"

#include "protocol/clock.h"
#include "stats/summary.h"

#define LONG_REQUEST_NS (200 * IM_NS_PER_MS)

enum { CALM_BLOCKS_NEEDED = 2 };

/* A block that is this much faster than all before it shows that warming up goes on. */
static const double still_falling = 0.98;

static bool run_block(struct im_worker *worker, const struct im_burst *burst, int64_t *count,
                      double *median_ns, struct im_error *err) {
    struct im_round round;

    if (!im_worker_run(worker, burst, &round, err))
        return false;
    g_autofree double *durations = g_new(double, round.count);

    for (size_t i = 0; i < round.count; i++)
        durations[i] = (double)round.samples[i].duration_ns;
    *median_ns = im_stats_median(durations, round.count);
    *count += (int64_t)round.count;
    im_round_clear(&round);
    return true;
}

static bool settle(struct im_worker *worker, const struct im_warmup *plan, int64_t *count,
                   struct im_error *err) {
    int64_t requests = im_worker_requests(worker), end_ns = im_clock_ns() + plan->longest_ns;
    struct im_burst block = {requests, plan->block_ns, .limit = MAX(plan->block_limit, requests)};
    double best_ns = G_MAXDOUBLE, median_ns;
    int calm = 0;

    do {
        if (!run_block(worker, &block, count, &median_ns, err))
            return false;
        calm = median_ns < best_ns * still_falling ? 0 : calm + 1;
        best_ns = MIN(best_ns, median_ns);
    } while (calm < CALM_BLOCKS_NEEDED && im_clock_ns() < end_ns);
    return true;
}

bool im_warmup_run(struct im_worker *worker, const struct im_warmup *plan, int64_t *count,
                   struct im_error *err) {
    double median_ns;

    *count = 0;
    if (plan->count == 0)
        return true;
    if (!run_block(worker, &(struct im_burst){.iterations = 1}, count, &median_ns, err))
        return false;
    /* A long pass over varying shapes has been warm-up enough. */
    if (plan->count < 0 && im_worker_pass(worker) > 1 &&
        im_worker_pace_ns(worker) * *count > plan->longest_ns)
        return true;
    /* So has a long request, which called the runtime for each of its tokens. */
    if (plan->count < 0 && im_worker_tokens_each(worker) &&
        im_worker_pace_ns(worker) > LONG_REQUEST_NS)
        return true;
    if (plan->count < 0)
        return settle(worker, plan, count, err);
    return *count >= plan->count ||
           run_block(worker, &(struct im_burst){.iterations = plan->count - *count}, count,
                     &median_ns, err);
}
