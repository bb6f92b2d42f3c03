/* What a target's /proc, /sys and Android tools say, parsed. Nothing here does I/O: `files` are
 * fields that map a path, or a name such as "getprop", to its text. */
#ifndef IM_TARGET_MACHINE_H
#define IM_TARGET_MACHINE_H

#include "protocol/fields.h"
#include "util/json.h"

#define IM_SYS_CPU "/sys/devices/system/cpu"

enum { IM_MAX_CPUS = 1024, IM_MAX_CLUSTERS = 16 };

struct im_cpu_set {
    uint64_t words[IM_MAX_CPUS / 64];
};

/* "0-3,7" or "0 1 2 3". */
bool im_cpu_set_parse(const char *text, struct im_cpu_set *set);
bool im_cpu_set_has(const struct im_cpu_set *set, size_t cpu);
void im_cpu_set_add(struct im_cpu_set *set, size_t cpu);
/* "0-3,7", or with `ranges` off "0,1,2,3,7". Free it with g_free(). */
char *im_cpu_set_text(const struct im_cpu_set *set, bool ranges);

/* Cores of one strength. */
struct im_cluster {
    struct im_cpu_set cpus;
    int64_t capacity, max_khz; /* or IM_UNKNOWN */
};

struct im_topology {
    struct im_cpu_set online;                    /* empty if unknown */
    struct im_cluster clusters[IM_MAX_CLUSTERS]; /* weakest first */
    size_t cluster_count;
};

/* The paths that the two functions below read; ends with NULL. */
extern const char *const im_machine_paths[];

/* `probe` is the answer to PROBE. */
void im_topology_read(const struct im_buf *probe, const struct im_buf *files,
                      struct im_topology *topology);
/* Adds arch, cpu, model, soc, cores, clusters, memory_bytes, os and so on to `facts`. */
void im_machine_describe(const struct im_buf *probe, const struct im_buf *files,
                         const struct im_topology *topology, json_t *facts);
/* Turns --cpus into a list such as "4,5,6,7". Free it with g_free(). */
char *im_topology_select(const struct im_topology *topology, const char *wanted,
                         struct im_error *err);

/* "linux-aarch64" and so on, from what uname says. Free it with g_free(). */
char *im_platform_name(const char *system, const char *machine);

/* The text of FOLDER/name, or NULL; and the same as an integer, or IM_UNKNOWN. */
const char *im_files_text(const struct im_buf *files, const char *folder, const char *name);
int64_t im_files_number(const struct im_buf *files, const char *folder, const char *name);
/* The folders of the paths that match `pattern`, sorted. Free them with g_strfreev(). */
char **im_files_folders(const struct im_buf *files, const char *pattern);
/* The trimmed rest of the first line that is `key`, blanks and `separator`; NULL if there is none,
 * or no text. Free it with g_free(). */
char *im_line_value(const char *text, const char *key, char separator);

#endif
