#include "measure/peak/team.h"

#include <math.h>
#include <string.h>

#include "profile/records.h"
#include "util/text.h"

enum { PAGE_BYTES = 4096, L1_READ_BYTES = 16 << 10, TIMES_THE_LEVEL_BEFORE = 4 };
enum { LEAST_MEMORY_BYTES = 128 << 20, MOST_MEMORY_BYTES = 1 << 30 };
enum { TIMES_THE_CACHES = 5, PARTS_OF_FREE_MEMORY = 4 };

static const double tie = 0.99;

struct record {
    const char *type, *instructions, *status, *per_s, *level, *lower_bound;
};

struct im_peak_team im_peak_team_new(const struct im_cores *all, int64_t cluster, size_t most,
                                     struct im_arena *arena) {
    struct im_peak_team team = {.all = all};
    struct im_cpu_set set = {{0}};

    for (size_t i = 0; i < all->count && team.cores.count < most; i++) {
        if (cluster >= 0 && all->items[i].cluster != (size_t)cluster)
            continue;
        *IM_LIST_ADD(&team.cores, arena) = &all->items[i];
        im_cpu_set_add(&set, (size_t)all->items[i].cpu);
    }
    g_autofree char *cpus = im_cpu_set_text(&set, true);

    team.cpus = im_arena_strdup(arena, cpus);
    return team;
}

/* Those that all of its cores have. */
static size_t count_caches(const struct im_peak_team *team) {
    size_t count = IM_MAX_CACHES;

    for (size_t i = 0; i < team->cores.count; i++)
        count = MIN(count, team->cores.items[i]->cache_count);
    return count;
}

/* A thread's part of a cache. */
static int64_t share_of(const struct im_peak_team *team, const struct im_core *core, size_t level) {
    int64_t sharers = 0;

    for (size_t i = 0; i < team->cores.count; i++)
        sharers += team->cores.items[i]->caches[level].first_cpu == core->caches[level].first_cpu;
    return core->caches[level].bytes / MAX(sharers, 1);
}

/* Well past the level before, but no more than it takes: on a shared host, others hold much of the
 * last cache. */
static int64_t read_bytes(const struct im_peak_team *team, const struct im_core *core,
                          size_t level) {
    int64_t before = level ? share_of(team, core, level - 1) : 0;
    int64_t most = level ? TIMES_THE_LEVEL_BEFORE * before : L1_READ_BYTES;

    return MAX(MIN(before + share_of(team, core, level) / 2, most), PAGE_BYTES);
}

static int64_t add_over_cores(const struct im_peak_team *team, size_t level,
                              int64_t (*bytes_of)(const struct im_peak_team *,
                                                  const struct im_core *, size_t)) {
    int64_t sum = 0;

    for (size_t i = 0; i < team->cores.count; i++)
        sum += bytes_of(team, team->cores.items[i], level);
    return sum;
}

/* The same for every team of these cores, as they use one buffer. */
static int64_t wanted_memory_bytes(const struct im_cores *all) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_peak_team team = im_peak_team_new(all, IM_UNKNOWN, all->count, arena);
    int64_t last_bytes = add_over_cores(&team, count_caches(&team) - 1, share_of);

    return CLAMP(TIMES_THE_CACHES * last_bytes, LEAST_MEMORY_BYTES, MOST_MEMORY_BYTES);
}

void im_peak_team_request(const struct im_peak_team *team, int64_t time_ns, struct im_buf *fields) {
    int64_t memory_bytes = wanted_memory_bytes(team->all);

    if (team->all->free_bytes >= 0)
        memory_bytes = CLAMP(team->all->free_bytes / PARTS_OF_FREE_MEMORY, 1, memory_bytes);
    im_fields_add_int(fields, "time_ns", time_ns);
    im_fields_add_int(fields, "memory_bytes", memory_bytes);
    for (size_t i = 0; i < team->cores.count; i++) {
        const struct im_core *core = team->cores.items[i];

        im_fields_add_int(fields, "cpu", team->all->can_pin ? core->cpu : IM_UNKNOWN);
        for (size_t level = 0; level < count_caches(team); level++)
            im_fields_add_int(fields, "cache_bytes", read_bytes(team, core, level));
    }
}

/* Of several kernels of a type, or ways to read a level, the fastest stays. Newer kernels come
 * later, and win a tie. */
static void offer(struct im_peak_rates *rates, const struct im_peak_rate *rate,
                  struct im_arena *arena) {
    for (struct im_peak_rate *held = rates->items;
         rates->count && held < rates->items + rates->count; held++) {
        if (g_strcmp0(held->type, rate->type) != 0 || g_strcmp0(held->level, rate->level) != 0)
            continue;
        if (rate->gmacs_per_s > tie * held->gmacs_per_s || rate->gb_per_s > held->gb_per_s)
            *held = *rate;
        return;
    }
    *IM_LIST_ADD(rates, arena) = *rate;
}

static void add_level(struct im_peak_team *team, struct im_peak_rate rate, size_t level,
                      int64_t memory_bytes, struct im_arena *arena) {
    bool is_cache = level < count_caches(team);

    rate.level = is_cache ? im_arena_printf(arena, "L%zu", level + 1) : "memory";
    rate.capacity_bytes = is_cache ? add_over_cores(team, level, share_of) : IM_UNKNOWN;
    rate.buffer_bytes =
        is_cache ? MIN(add_over_cores(team, level, read_bytes), memory_bytes) : memory_bytes;
    offer(&team->reading.bandwidth, &rate, arena);
}

static void warn_of_kernel(struct im_peak *reading, const struct record *record,
                           struct im_arena *arena) {
    bool trapped = strcmp(record->status, "trapped") == 0;

    im_warnings_add(&reading->warnings, arena, trapped ? "kernel_trapped" : "kernel_wrong",
                    "The processor announces %s, but the %s kernel %s, so it is left out.",
                    record->instructions, record->type,
                    trapped ? "traps on it" : "gives wrong sums with it");
}

static void add_record(struct im_peak_team *team, const struct record *record, int64_t memory_bytes,
                       struct im_arena *arena) {
    struct im_peak *reading = &team->reading;
    double per_ns = record->per_s ? g_ascii_strtod(record->per_s, NULL) / 1e9 : 0;
    struct im_peak_rate rate = {
        .cpus = team->all->can_pin ? team->cpus : NULL,
        .threads = (int64_t)team->cores.count,
        .instructions = im_arena_strdup(arena, record->instructions),
        .status = im_arena_strdup(arena, record->status),
        .lower_bound = record->lower_bound != NULL,
        .gmacs_per_s = NAN,
        .gb_per_s = NAN,
    };

    *(record->level ? &rate.gb_per_s : &rate.gmacs_per_s) = per_ns > 0 ? per_ns : NAN;
    if (strcmp(record->status, "ok") != 0)
        warn_of_kernel(reading, record, arena);
    else if (!(per_ns > 0))
        reading->disturbed = true;
    if (record->level) {
        add_level(team, rate, (size_t)g_ascii_strtoull(record->level, NULL, 10), memory_bytes,
                  arena);
        return;
    }
    rate.type = im_arena_strdup(arena, record->type);
    *IM_LIST_ADD(&reading->kernels, arena) = rate;
    if (per_ns > 0)
        offer(&reading->compute, &rate, arena);
}

static void add_notes(struct im_peak_team *team, int64_t memory_bytes, struct im_arena *arena) {
    int64_t wanted_bytes = wanted_memory_bytes(team->all);
    g_autofree char *little = g_strdup_printf(
        "The target has little free memory, so the buffer has %s in place of %s. The caches may "
        "hold a part of it, which makes the memory seem faster.",
        im_format_bytes((double)memory_bytes).text, im_format_bytes((double)wanted_bytes).text);

    /* Each thread's part is rounded down to whole pages. */
    if (memory_bytes < wanted_bytes - (int64_t)IM_MAX_CPUS * PAGE_BYTES)
        im_peak_note(&team->reading, arena, little);
    if (team->all->caches_assumed)
        im_peak_note(
            &team->reading, arena,
            "The target does not tell the sizes of its caches, so usual ones are assumed.");
}

bool im_peak_team_read(struct im_peak_team *team, const struct im_reply *reply,
                       struct im_arena *arena, struct im_error *err) {
    static const char *const keys[] = {"type",  "instructions", "status", "per_s",
                                       "level", "lower_bound",  NULL};
    g_autoptr(GArray) records = im_records_parse(&reply->data, keys, err);
    int64_t memory_bytes = im_fields_get_int(&reply->fields, "memory_bytes", 0);

    for (guint i = 0; records && i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);

        if (!record->instructions || !record->status)
            return im_fail(err, IM_ERR_TARGET, "the runner sent a rate that is not whole");
        add_record(team, record, memory_bytes, arena);
    }
    add_notes(team, memory_bytes, arena);
    team->has_reading = records != NULL;
    return team->has_reading;
}
