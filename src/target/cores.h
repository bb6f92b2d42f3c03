/* The cores that a measurement may use, with their caches, and the memory that is free. */
#ifndef IM_TARGET_CORES_H
#define IM_TARGET_CORES_H

#include "target/machine.h"
#include "target/target.h"

enum { IM_MAX_CACHES = 4 };

struct im_core {
    int cpu;
    size_t cluster; /* higher is stronger */
    bool sibling;   /* a further hardware thread of a core that is listed */
    struct {
        int64_t bytes;
        int first_cpu;       /* of those that share it */
    } caches[IM_MAX_CACHES]; /* for data, from L1 on */
    size_t cache_count;
};

/* The strongest come first, and siblings last: a runtime with N threads is best off on the first N.
 */
struct im_cores {
    struct im_core *items; /* at least one, in the arena */
    size_t count;
    bool can_pin;
    bool caches_assumed; /* the system hides their sizes */
    int64_t free_bytes;  /* or IM_UNKNOWN */
};

/* `cpus` is --cpus, or NULL for all that the runner may use. */
bool im_target_cores(struct im_target *target, const char *cpus, struct im_arena *arena,
                     struct im_cores *cores, struct im_error *err);
/* The part of that without I/O; `files` are as in target/machine.h. */
struct im_cores im_cores_parse(const struct im_topology *topology, const struct im_cpu_set *chosen,
                               const struct im_buf *files, struct im_arena *arena);
/* Equal for targets whose limits are the same: a hash of the facts, and of --stabilize. Free it
 * with g_free(). */
char *im_target_hardware_id(const struct im_target *target);

#endif
