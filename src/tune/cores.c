#include "tune/cores.h"

int64_t im_cores_next_count(int64_t most, int64_t count) {
    int64_t power = 1;

    while (2 * power < count)
        power *= 2;
    /* Half is a thread for each core, where each core has two. */
    if (most % 2 == 0 && most / 2 < count && most / 2 > power)
        return most / 2;
    return count > 1 ? power : 0;
}

/* All of the target's, if `cpus` is NULL or wrong: loading then says what is wrong with it. */
static int64_t count_cores(const struct im_target *target, const char *cpus) {
    struct im_error ignored;
    g_autofree char *list = cpus ? im_target_cpus(target, cpus, &ignored) : NULL;
    g_auto(GStrv) cores = g_strsplit(list ? list : "", ",", -1);

    return list ? g_strv_length(cores)
                : MAX(im_json_get_count(im_target_facts(target), "cores"), 1);
}

struct im_core_choices im_cores_choices(const struct im_target *target,
                                        const struct im_settings *settings, bool threads_fixed,
                                        struct im_arena *arena) {
    const json_t *clusters = json_object_get(im_target_facts(target), "clusters");
    size_t cluster_count = settings->cpus ? 1 : json_array_size(clusters);
    const char *usual = cluster_count > 1 ? "big" : NULL;
    int64_t most = count_cores(target, usual ? usual : settings->cpus);
    struct im_core_choices choices = {0};

    for (int64_t count = most; count; count = threads_fixed ? 0 : im_cores_next_count(most, count))
        *IM_LIST_ADD(&choices, arena) = (struct im_core_choice){usual, count};
    if (cluster_count < 2)
        return choices;
    const char *strongest = im_json_get_text(json_array_get(clusters, cluster_count - 1), "cpus");
    const char *const others[] = {NULL, "little", im_arena_strdup(arena, strongest)};

    for (size_t i = 0; i < G_N_ELEMENTS(others) - (cluster_count == 2); i++)
        *IM_LIST_ADD(&choices, arena) =
            (struct im_core_choice){others[i], count_cores(target, others[i])};
    return choices;
}
