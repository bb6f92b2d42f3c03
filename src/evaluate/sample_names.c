#include "evaluate/sample_names.h"

#include <string.h>

struct entry {
    const char *base; /* within its path */
    uint32_t sample;
};

struct im_sample_names {
    const struct im_dataset *dataset;
    GArray *entries; /* by base name, in any letter case */
};

static const char *base_of(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static int by_base(const void *a, const void *b) {
    return g_ascii_strcasecmp(((const struct entry *)a)->base, ((const struct entry *)b)->base);
}

struct im_sample_names *im_sample_names_new(const struct im_dataset *dataset) {
    struct im_sample_names *names = g_new(struct im_sample_names, 1);

    *names = (struct im_sample_names){dataset, g_array_new(FALSE, FALSE, sizeof(struct entry))};
    for (size_t i = 0; i < dataset->sample_count; i++) {
        const char *path = im_dataset_sample_path(dataset, i);

        if (path)
            g_array_append_vals(names->entries, &(struct entry){base_of(path), (uint32_t)i}, 1);
    }
    g_array_sort(names->entries, by_base);
    return names;
}

void im_sample_names_free(struct im_sample_names *names) {
    if (names)
        g_array_unref(names->entries);
    g_free(names);
}

static size_t first_from(const GArray *entries, const char *base) {
    size_t low = 0, high = entries->len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (g_ascii_strcasecmp(g_array_index(entries, struct entry, middle).base, base) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How well two paths agree back from their ends: by whole folders, then by letter case. */
static size_t likeness(const char *a, const char *a_end, const char *b, const char *b_end) {
    size_t parts = 0;
    bool exact = true, exact_parts = true;

    while (a_end > a && b_end > b && g_ascii_tolower(a_end[-1]) == g_ascii_tolower(b_end[-1])) {
        exact &= *--a_end == *--b_end;
        if ((a_end == a || a_end[-1] == '/') && (b_end == b || b_end[-1] == '/')) {
            parts++;
            exact_parts = exact;
        }
    }
    return 2 * parts + exact_parts;
}

struct search {
    const char *name;
    size_t best, rival, most;
};

/* Over the files whose name starts with `start`; with `whole`, is that. */
static void search_from(const struct im_sample_names *names, const char *start, bool whole,
                        struct search *search) {
    size_t length = strlen(base_of(search->name));

    for (size_t i = first_from(names->entries, start); i < names->entries->len; i++) {
        const struct entry *entry = &g_array_index(names->entries, struct entry, i);

        if (g_ascii_strncasecmp(entry->base, start, strlen(start) + whole) != 0)
            return;
        if (!whole && strchr(entry->base + length + 1, '.'))
            continue;
        size_t found =
            likeness(search->name, search->name + strlen(search->name),
                     im_dataset_sample_path(names->dataset, entry->sample), entry->base + length);

        if (found == search->most)
            search->rival = entry->sample;
        if (found > search->most)
            *search = (struct search){search->name, entry->sample, SIZE_MAX, found};
    }
}

bool im_sample_names_find(const struct im_sample_names *names, const char *name, size_t *sample,
                          struct im_error *err) {
    g_autofree char *path = g_strdelimit(g_strdup(name), "\\", '/');
    g_autofree char *stem = g_strconcat(base_of(path), ".", NULL);
    struct search search = {path, SIZE_MAX, SIZE_MAX, 0};

    search_from(names, base_of(path), true, &search);
    if (search.best == SIZE_MAX)
        search_from(names, stem, false, &search);
    *sample = search.best;
    if (search.best == SIZE_MAX)
        return im_fail(err, IM_ERR_FILE, "'%.200s' is not among the files of --input", name);
    return search.rival == SIZE_MAX ||
           im_fail(err, IM_ERR_FILE, "'%.200s' may be %s or %s; write it with its folder", name,
                   im_dataset_sample_path(names->dataset, search.best),
                   im_dataset_sample_path(names->dataset, search.rival));
}
