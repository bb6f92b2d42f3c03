/* Keeps the cache and the bundles within bounds, by evicting what was least recently used.
 *
 * An entry goes as a whole: a runtime with its plugins, a model with its weights, an input, another
 * release's runner, a runtime's own cache, or a bundle. The time of its last use is the time of its
 * last change of status, since the time of modification is taken by the stamp, and Android keeps no
 * time of access. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/supervisor_protocol.h"
#include "runner/supervisor/files.h"
#include "runner/supervisor/names.h"

/* In the cache: the folders that hold entries, and the names that are never evicted. */
static const char *const shelves[] = {IM_FILES, IM_INPUTS, IM_RUNTIME_CACHES, NULL};
static const char *const records[] = {IM_SCRATCH, IM_INDEX, IM_MANIFEST, IM_MADE_PARENT, NULL};

/* A bundle has one of these for each file, all with the same time. */
struct entry {
    struct im_field file; /* its name and path */
    int64_t bytes, used_ns;
    bool in_bundle;
};

struct inventory {
    struct im_buf cache_files, bundle_files; /* fields, which the entries point into */
    struct im_buf evictable;                 /* an array of struct entry */
    int64_t total_bytes;
};

static bool is_among(const char *name, size_t length, const char *const *names) {
    for (; *names; names++) {
        if (strlen(*names) == length && strncmp(name, *names, length) == 0)
            return true;
    }
    return false;
}

void im_cache_use(struct im_supervisor *supervisor, const char *name, bool beside) {
    IM_AUTO_BUF path = im_files_parent(im_buf_text(&supervisor->folder));
    size_t length = strcspn(name, "/");

    if (!supervisor->limit_bytes)
        return;
    if (beside) {
        im_buf_printf(&path, "/%s", name);
    } else {
        if (name[length] && is_among(name, length, shelves))
            length += 1 + strcspn(name + length + 1, "/");
        im_buf_truncate(&path, 0);
        im_buf_printf(&path, "%s/%.*s", im_buf_text(&supervisor->folder), (int)length, name);
    }
    im_fields_add(&supervisor->used, "path", im_buf_text(&path));
}

void im_cache_touch(const char *path) {
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISLNK(status.st_mode))
        chmod(path, status.st_mode & ~(mode_t)S_IFMT);
}

static int64_t changed_ns(const struct stat *status) {
    return (int64_t)status->st_ctim.tv_sec * IM_NS_PER_S + status->st_ctim.tv_nsec;
}

void im_cache_begin(struct im_supervisor *supervisor) {
    IM_AUTO_BUF scratch = im_files_path(supervisor, IM_SCRATCH);
    struct stat status;

    /* The file system's clock is coarser than the one that we can read. */
    supervisor->began_ns = lstat(im_buf_text(&scratch), &status) == 0 ? changed_ns(&status) : 0;
    im_fields_add(&supervisor->used, "path", supervisor->program);
}

static void measure(const char *path, struct entry *entry) {
    struct stat status;

    if (lstat(path, &status) != 0)
        return;
    if (changed_ns(&status) > entry->used_ns)
        entry->used_ns = changed_ns(&status);
    if (!S_ISDIR(status.st_mode)) {
        entry->bytes += status.st_size;
        return;
    }
    IM_AUTO_BUF children = im_files_list(path);

    for (struct im_field child = {0}; im_fields_next(&children, &child);)
        measure(child.value, entry);
}

static struct im_buf list_cache(const char *cache) {
    IM_AUTO_BUF children = im_files_list(cache);
    struct im_buf entries = {0};

    for (struct im_field child = {0}; im_fields_next(&children, &child);) {
        if (is_among(child.key, strlen(child.key), shelves)) {
            IM_AUTO_BUF shelved = im_files_list(child.value);

            im_buf_append(&entries, shelved.data, shelved.size);
        } else if (!is_among(child.key, strlen(child.key), records)) {
            im_fields_add(&entries, child.key, child.value);
        }
    }
    return entries;
}

static void add_cache(struct inventory *inventory, const struct im_supervisor *supervisor,
                      const struct im_names *used) {
    int64_t soon_ns = ((int64_t)time(NULL) + 2) * IM_NS_PER_S;

    inventory->cache_files = list_cache(im_buf_text(&supervisor->folder));
    for (struct im_field file = {0}; im_fields_next(&inventory->cache_files, &file);) {
        struct entry entry = {.file = file};

        measure(file.value, &entry);
        inventory->total_bytes += entry.bytes;
        /* A board with no battery starts with its clock in the past. */
        if (entry.used_ns > soon_ns)
            entry.used_ns = 0;
        if (im_names_have(used, file.value))
            im_cache_touch(file.value);
        else if (!supervisor->began_ns || entry.used_ns < supervisor->began_ns)
            im_buf_append(&inventory->evictable, &entry, sizeof entry);
    }
}

static bool in_same_bundle(const struct entry *a, const struct entry *b) {
    return a->in_bundle && b->in_bundle &&
           strncmp(a->file.key, b->file.key, strcspn(a->file.key, "/") + 1) == 0;
}

static void add_bundles(struct inventory *inventory, const struct im_supervisor *supervisor,
                        const struct im_names *used) {
    inventory->bundle_files = im_bundles_list(im_buf_text(&supervisor->folder));
    for (struct im_field file = {0}; im_fields_next(&inventory->bundle_files, &file);) {
        IM_AUTO_BUF bundle = im_files_parent(im_buf_text(&supervisor->folder));
        struct stat status;

        if (lstat(file.value, &status) != 0 || !im_bundles_is_ours(&status))
            continue;
        struct entry entry = {.file = file,
                              .bytes = status.st_size,
                              .used_ns = changed_ns(&status),
                              .in_bundle = true};

        inventory->total_bytes += entry.bytes;
        im_buf_printf(&bundle, "/%.*s", (int)strcspn(file.key, "/"), file.key);
        if (im_names_have(used, file.value) || im_names_have(used, im_buf_text(&bundle)))
            im_cache_touch(file.value);
        else
            im_buf_append(&inventory->evictable, &entry, sizeof entry);
    }
}

static int by_last_use(const void *left, const void *right) {
    const struct entry *a = left, *b = right;

    return a->used_ns != b->used_ns ? (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns)
                                    : strcmp(a->file.value, b->file.value);
}

/* The files of a bundle stand together, and all get the time of the latest. */
static void sort_by_last_use(struct entry *entries, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        int64_t used_ns = entries[first].used_ns;

        for (end = first + 1; end < count && in_same_bundle(&entries[first], &entries[end]); end++)
            used_ns = entries[end].used_ns > used_ns ? entries[end].used_ns : used_ns;
        for (size_t i = first; i < end; i++)
            entries[i].used_ns = used_ns;
    }
    qsort(entries, count, sizeof *entries, by_last_use);
}

static void forget_removed(const struct im_supervisor *supervisor) {
    IM_AUTO_BUF index = im_files_path(supervisor, IM_INDEX);
    IM_AUTO_BUF links = im_files_list(im_buf_text(&index));

    for (struct im_field link = {0}; im_fields_next(&links, &link);) {
        if (access(link.value, F_OK) != 0)
            unlink(link.value);
    }
    im_bundles_forget_removed(supervisor);
}

/* Frees `wanted_bytes`, or with 0 whatever exceeds the limit. Returns the bytes freed. */
static int64_t evict(struct im_supervisor *supervisor, int64_t wanted_bytes) {
    struct im_names used = im_names_sort(&supervisor->used);
    struct inventory inventory = {0};
    int64_t freed_bytes = 0;

    add_cache(&inventory, supervisor, &used);
    add_bundles(&inventory, supervisor, &used);
    struct entry *entries = (void *)inventory.evictable.data;
    size_t count = inventory.evictable.size / sizeof *entries;

    if (!wanted_bytes)
        wanted_bytes = inventory.total_bytes - supervisor->limit_bytes;
    if (entries && wanted_bytes > 0) {
        sort_by_last_use(entries, count);
        for (const struct entry *next = entries; next < entries + count; next++) {
            if (freed_bytes >= wanted_bytes && !in_same_bundle(next - 1, next))
                break;
            freed_bytes += next->in_bundle ? im_bundles_remove(&next->file)
                                           : im_files_remove(next->file.value);
            im_wire_wait(&supervisor->wire, NULL, 0, im_clock_ns());
        }
        forget_removed(supervisor);
    }
    free(used.items);
    im_buf_free(&inventory.cache_files);
    im_buf_free(&inventory.bundle_files);
    im_buf_free(&inventory.evictable);
    return freed_bytes;
}

void im_cache_trim(struct im_supervisor *supervisor) {
    if (supervisor->limit_bytes)
        evict(supervisor, 0);
}

bool im_cache_make_room(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err) {
    int64_t needed_bytes = im_fields_get_int(&request->payload, "needed_bytes", 0);
    int64_t lacking_bytes = needed_bytes - im_files_free_bytes(supervisor);
    IM_AUTO_BUF scratch = im_files_path(supervisor, IM_SCRATCH);

    (void)err;
    im_fields_add_int(
        answer, "removed_bytes",
        supervisor->limit_bytes && lacking_bytes > 0 ? evict(supervisor, lacking_bytes) : 0);
    /* A disk that was full had no room for it. */
    mkdir(im_buf_text(&scratch), 0700);
    im_fields_add_int(answer, "free_bytes", im_files_free_bytes(supervisor));
    return true;
}
