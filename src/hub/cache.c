#include "hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "util/download.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

#define ABSENT "absent"
#define HOME_ADVICE "Set INFERMETER_HOME to a writable folder with enough space."

enum { WORTH_A_NOTICE_BYTES = 1 << 20 };

bool im_hub_cache_open(struct im_hub_cache *cache, const char *repository, struct im_error *err) {
    g_autofree char *relative = g_build_filename("hub", repository, NULL);

    cache->folder = im_home_path(relative);
    cache->offline = im_hub_is_offline();
    if (!im_folder_make(cache->folder, err))
        return im_advise(err, HOME_ADVICE);
    if ((cache->lock = open(cache->folder, O_RDONLY | O_CLOEXEC)) < 0)
        return im_fail(err, IM_ERR_FILE, "cannot open %s: %s", cache->folder, g_strerror(errno));
    while (flock(cache->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        im_log_progress(-1, "waiting for another download from %s", repository);
        if (!im_interrupt_sleep(IM_NS_PER_S / 10, err))
            return false;
    }
    return true;
}

void im_hub_cache_close(struct im_hub_cache *cache) {
    if (cache->lock >= 0)
        close(cache->lock);
    g_free(cache->folder);
    im_log_progress(-1, "%s", "");
}

/* `key` may be any text: only its hash is in the path. */
static char *record_path(const struct im_hub_cache *cache, const char *kind, const char *below,
                         const char *key) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);

    return g_build_filename(cache->folder, kind, below, hash, NULL);
}

static char *read_record(const char *path) {
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static bool make_parent(const char *path, struct im_error *err) {
    g_autofree char *parent = g_path_get_dirname(path);

    return im_folder_make(parent, err) || im_advise(err, HOME_ADVICE);
}

static bool write_record(const char *path, const char *text, struct im_error *err) {
    return make_parent(path, err) &&
           (im_file_replace(path, text, strlen(text), err) || im_advise(err, HOME_ADVICE));
}

char *im_hub_cache_path(const struct im_hub_cache *cache, const struct im_hub_name *file) {
    return g_build_filename(cache->folder, "files", file->revision, file->path, NULL);
}

static int64_t size_of(const char *path) {
    struct stat info;

    return stat(path, &info) == 0 ? info.st_size : 0;
}

static char *git_checksum(const char *path, struct im_error *err) {
    g_autoptr(GBytes) bytes = im_file_map(path, err);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);

    if (!bytes)
        return NULL;
    g_autofree char *header = g_strdup_printf("blob %zu", g_bytes_get_size(bytes));

    g_checksum_update(checksum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(checksum, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    return g_strdup(g_checksum_get_string(checksum));
}

/* Removes a file that is not what the hub described. */
static bool verify(const char *partial, const struct im_hub_name *name,
                   const struct im_hub_file *file, char sha256[IM_SHA256_TEXT_BYTES],
                   struct im_error *err) {
    im_log_progress(-1, "checking %s", name->path);
    if (!im_hash_file(partial, sha256, err))
        return false;
    g_autofree char *found =
        strlen(file->checksum) == strlen(sha256) ? g_strdup(sha256) : git_checksum(partial, err);

    if (!found)
        return false;
    if ((!*file->checksum || strcmp(found, file->checksum) == 0) &&
        (file->size_bytes == IM_UNKNOWN || file->size_bytes == size_of(partial)))
        return true;
    remove(partial);
    return im_fail(err, IM_ERR_FILE,
                   "%s of %s does not match the hub's checksum, and was discarded\nRun the command "
                   "again to download it anew.",
                   name->path, name->repository);
}

static bool check_space(const struct im_hub_cache *cache, const struct im_hub_name *name,
                        double needed_bytes, struct im_error *err) {
    struct statvfs disk;

    /* Some file systems state no size at all. */
    if (statvfs(cache->folder, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;

    return needed_bytes <= free_bytes ||
           im_fail(err, IM_ERR_FILE, "no space for %s: it needs %s, and %s has %s free\n%s",
                   name->path, im_format_bytes(needed_bytes).text, cache->folder,
                   im_format_bytes(free_bytes).text, HOME_ADVICE);
}

/* Most commits change only a README, and should not cost a download of the weights. */
static bool copy_from_other_commit(const struct im_hub_cache *cache, const struct im_hub_name *name,
                                   const struct im_hub_file *file, const char *partial) {
    g_autofree char *folder = g_build_filename(cache->folder, "sums", NULL);
    struct im_error ignored;
    g_auto(GStrv) commits = *file->checksum ? im_folder_list(folder, &ignored) : NULL;

    for (char **commit = commits; commit && *commit; commit++) {
        struct im_hub_name other = {name->repository, *commit, name->path};
        g_autofree char *record = record_path(cache, "sums", *commit, name->path);
        g_autofree char *sums = read_record(record);
        g_autofree char *path = im_hub_cache_path(cache, &other);
        g_autofree char *absolute = g_canonicalize_filename(path, NULL);
        g_autofree char *url = g_filename_to_uri(absolute, NULL, NULL);

        if (url && strcmp(*commit, name->revision) != 0 && g_str_has_suffix(sums, file->checksum) &&
            im_download(url, partial, &ignored))
            return true;
    }
    return false;
}

static bool download(const struct im_hub_cache *cache, const struct im_hub_name *name,
                     const struct im_hub_file *file, const char *partial,
                     char sha256[IM_SHA256_TEXT_BYTES], struct im_error *err) {
    int64_t present_bytes = size_of(partial);
    g_autofree char *shown = im_hub_name_print(name, "main", name->path);
    struct im_error ignored;

    if (!make_parent(partial, err) ||
        !check_space(cache, name, (double)(file->size_bytes - present_bytes), err))
        return false;
    bool at_hand = present_bytes ? present_bytes == file->size_bytes
                                 : copy_from_other_commit(cache, name, file, partial);

    if (at_hand && verify(partial, name, file, sha256, &ignored))
        return true;
    if (!im_interrupt_check(err))
        return false;
    if (file->size_bytes >= WORTH_A_NOTICE_BYTES)
        im_log(IM_LOG_NOTICE, "Downloading %s (%s)", shown,
               im_format_bytes((double)file->size_bytes).text);
    return im_hub_download(name, file, partial, err) && verify(partial, name, file, sha256, err);
}

static enum im_hub_answer fetch(const struct im_hub_cache *cache, const struct im_hub_name *name,
                                const char *path, const char *record, struct im_error *err) {
    char sha256[IM_SHA256_TEXT_BYTES];
    struct im_error ignored;
    struct im_hub_file file;
    enum im_hub_answer answer = im_hub_describe(name, &file, err);

    if (answer != IM_HUB_FOUND)
        return answer;
    g_autofree char *place = g_strconcat(name->revision, name->path, NULL);
    g_autofree char *partial =
        record_path(cache, "partial", "", *file.checksum ? file.checksum : place);

    im_folder_remove(path, &ignored);
    if (!download(cache, name, &file, partial, sha256, err) || !make_parent(path, err) ||
        !im_file_move(partial, path, err))
        return IM_HUB_FAILED;
    g_autofree char *sums = g_strconcat(sha256, " ", file.checksum, NULL);

    return write_record(record, sums, err) ? IM_HUB_FOUND : IM_HUB_FAILED;
}

enum im_hub_answer im_hub_cache_get(const struct im_hub_cache *cache,
                                    const struct im_hub_name *file, struct im_error *err) {
    g_autofree char *path = im_hub_cache_path(cache, file);
    g_autofree char *record = record_path(cache, "sums", file->revision, file->path);
    g_autofree char *sums = read_record(record);
    char sha256[IM_SHA256_TEXT_BYTES];
    struct im_error ignored;

    if (*sums && im_hash_file(path, sha256, &ignored) && g_str_has_prefix(sums, sha256))
        return IM_HUB_FOUND;
    if (!im_interrupt_check(err))
        return IM_HUB_FAILED;
    bool known_absent = strcmp(sums, ABSENT) == 0;

    if (!known_absent && cache->offline) {
        im_error_set(err, IM_ERR_FILE, "%s of %s is %s the cache, and the hub cannot be asked",
                     file->path, file->repository, *sums ? "damaged in" : "not in");
        return IM_HUB_UNREACHABLE;
    }
    enum im_hub_answer answer =
        known_absent ? IM_HUB_ABSENT : fetch(cache, file, path, record, err);

    if (answer == IM_HUB_ABSENT)
        im_error_set(err, IM_ERR_FILE, "%s has no file %s", file->repository, file->path);
    if (answer == IM_HUB_ABSENT && !known_absent)
        write_record(record, ABSENT, &ignored);
    return answer;
}

static char *name_record(const struct im_hub_cache *cache, const struct im_hub_name *name) {
    g_autofree char *text = im_hub_name_print(name, name->revision, name->path);

    return record_path(cache, "names", "", text);
}

struct im_hub_name *im_hub_cache_recall(const struct im_hub_cache *cache,
                                        const struct im_hub_name *name) {
    g_autofree char *record = name_record(cache, name);
    g_autofree char *text = read_record(record);
    struct im_error ignored;

    return im_hub_name_parse(text, &ignored);
}

/* Best effort: a read-only cache still serves. */
void im_hub_cache_remember(const struct im_hub_cache *cache, const struct im_hub_name *name,
                           const struct im_hub_name *file) {
    g_autofree char *record = name_record(cache, name);
    g_autofree char *before = read_record(record);
    g_autofree char *text = im_hub_name_print(file, file->revision, file->path);
    struct im_error ignored;

    if (strcmp(before, text) != 0)
        write_record(record, text, &ignored);
}
