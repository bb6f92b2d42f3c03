#include "hub/hub.h"

#include <string.h>

#include "graph/graph.h"
#include "hub/cache.h"
#include "hub/listing.h"
#include "util/interrupt.h"
#include "util/log.h"

/* Files that are read beside a model if they are there. "*" stands for its name up to the suffix.
 */
static const struct {
    const char *suffix, *companion;
} companions[] = {
    {".xml", "*.bin"},
    {".xml", "config.json"},
    {".onnx", "*.onnx.json"},
    {".onnx", "genai_config.json"},
    {".onnx", "config.json"},
    {".onnx", "../config.json"},
    {".pdmodel", "*.pdiparams"},
    {"saved_model.pb", "variables/variables.index"},
    {"saved_model.pb", "variables/variables.data-00000-of-00001"},
};

/* From "hf:OWNER/REPO@REVISION" to the commit that it had when this process first asked. */
static GHashTable *commits;
G_LOCK_DEFINE_STATIC(commits);

/* `offered` is kept unless the revision has a commit already. Either may be NULL. */
static const char *settle_commit(const struct im_hub_name *name, const char *offered) {
    g_autofree char *key = im_hub_name_print(name, name->revision, "");

    if (im_hub_is_commit(name->revision))
        return name->revision;
    G_LOCK(commits);
    if (!commits)
        commits = g_hash_table_new(g_str_hash, g_str_equal);
    if (offered && !g_hash_table_contains(commits, key))
        g_hash_table_insert(commits, g_strdup(key), g_strdup(offered));
    const char *commit = g_hash_table_lookup(commits, key);

    G_UNLOCK(commits);
    return commit;
}

static struct im_hub_name *file_at(const struct im_hub_name *name, const char *commit,
                                   const char *path) {
    struct im_hub_name *file = g_new(struct im_hub_name, 1);

    *file = (struct im_hub_name){g_strdup(name->repository), g_strdup(commit), g_strdup(path)};
    return file;
}

/* Asks the hub which file of which commit the name means. */
static enum im_hub_answer look_up(const struct im_hub_name *name, struct im_hub_name **file,
                                  struct im_error *err) {
    const char *settled = settle_commit(name, NULL);
    struct im_hub_name asked = {name->repository, settled ? (char *)settled : name->revision,
                                name->path};
    struct im_hub_file described;
    g_autoptr(json_t) listing = NULL;
    enum im_hub_answer answer = *name->path && !im_hub_is_for_training(name->path)
                                    ? im_hub_describe(&asked, &described, err)
                                    : IM_HUB_ABSENT;

    if (answer == IM_HUB_FOUND)
        *file = file_at(name, settle_commit(name, described.commit), name->path);
    if (answer != IM_HUB_ABSENT || (answer = im_hub_list(&asked, &listing, err)) != IM_HUB_FOUND)
        return answer;
    const char *path = im_hub_choose(listing, name, err);
    const char *commit = im_json_get_text(listing, "sha");

    if (!path)
        return IM_HUB_FAILED;
    if (!commit || !im_hub_is_commit(commit)) {
        im_error_set(err, IM_ERR_FILE, "the hub's list of files names no commit");
        return IM_HUB_FAILED;
    }
    *file = file_at(name, settle_commit(name, commit), path);
    return IM_HUB_FOUND;
}

/* Goes offline if the hub cannot be reached, and the cache knows the name. */
static struct im_hub_name *resolve(struct im_hub_cache *cache, const struct im_hub_name *name,
                                   struct im_error *err) {
    g_autofree char *shown = im_hub_name_print(name, name->revision, name->path);
    g_autoptr(im_hub_name) before = im_hub_cache_recall(cache, name);
    struct im_error failure = {0};
    struct im_hub_name *file = NULL;

    if (before && (cache->offline || g_strcmp0(settle_commit(name, NULL), before->revision) == 0))
        return g_steal_pointer(&before);
    if (cache->offline) {
        im_error_set(err, IM_ERR_FILE, "%s is not in the cache, and HF_HUB_OFFLINE is set", shown);
        return NULL;
    }
    im_log_progress(-1, "looking up %s", shown);
    enum im_hub_answer answer = look_up(name, &file, &failure);

    if (answer == IM_HUB_UNREACHABLE && before) {
        im_log(IM_LOG_WARNING, "%s\nUsing revision %.7s from the cache.", failure.message,
               before->revision);
        cache->offline = true;
        settle_commit(name, before->revision);
        return g_steal_pointer(&before);
    }
    if (!file)
        *err = failure;
    return file;
}

/* `relative` starts at the model's folder. A file that the hub lacks is left to the model's reader,
 * which knows whether it is needed. */
static bool get_beside(const struct im_hub_cache *cache, const struct im_hub_name *model,
                       const char *relative, struct im_error *err) {
    g_autofree char *rooted = g_strconcat("/repository/", model->path, "/../", relative, NULL);
    g_autofree char *path = g_canonicalize_filename(rooted, NULL);
    struct im_error failure = {0};

    if (!g_str_has_prefix(path, "/repository/"))
        return true;
    struct im_hub_name file = {model->repository, model->revision, path + strlen("/repository/")};
    enum im_hub_answer answer = im_hub_cache_get(cache, &file, &failure);

    if (answer == IM_HUB_FOUND || answer == IM_HUB_ABSENT)
        return true;
    *err = failure;
    return false;
}

static bool get_companions(const struct im_hub_cache *cache, const struct im_hub_name *model,
                           struct im_error *err) {
    g_autofree char *base = g_path_get_basename(model->path);

    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        if (!g_str_has_suffix(base, companions[i].suffix))
            continue;
        g_autofree char *stem = g_strndup(base, strlen(base) - strlen(companions[i].suffix));
        g_autoptr(GString) relative = g_string_new(companions[i].companion);

        g_string_replace(relative, "*", stem, 1);
        if (!get_beside(cache, model, relative->str, err))
            return false;
    }
    return true;
}

/* A model that cannot be read is no error here: whoever opens it next says why. */
static bool get_weights(const struct im_hub_cache *cache, const struct im_hub_name *model,
                        const char *path, struct im_error *err) {
    struct im_error ignored;
    g_autoptr(im_graph) graph =
        im_graph_open_with(path, &(struct im_graph_request){.accept_opaque = true}, &ignored);

    for (size_t i = 0; graph && i < graph->external_file_count; i++) {
        if (!get_beside(cache, model, graph->external_files[i], err))
            return false;
    }
    return true;
}

static bool get_parts(const struct im_hub_cache *cache, const struct im_hub_name *model,
                      struct im_error *err) {
    g_auto(GStrv) parts = im_hub_parts(model->path);

    for (char **part = parts; *part; part++) {
        struct im_hub_name file = {model->repository, model->revision, *part};

        if (im_hub_cache_get(cache, &file, err) != IM_HUB_FOUND)
            return false;
    }
    return true;
}

char *im_hub_fetch(const char *model, char **pinned, struct im_error *err) {
    g_autoptr(im_hub_name) name = im_hub_name_parse(model, err);
    IM_AUTO_HUB_CACHE cache = {.lock = -1};

    /* So that Ctrl-C ends curl too. */
    im_interrupt_catch();
    if (!name || !im_hub_cache_open(&cache, name->repository, err))
        return NULL;
    g_autoptr(im_hub_name) file = resolve(&cache, name, err);
    g_autofree char *path = file ? im_hub_cache_path(&cache, file) : NULL;

    if (!file || !get_parts(&cache, file, err) || !get_companions(&cache, file, err) ||
        !get_weights(&cache, file, path, err))
        return NULL;
    im_hub_cache_remember(&cache, name, file);
    im_hub_cache_remember(&cache, file, file);
    *pinned = im_hub_name_print(file, file->revision, file->path);
    return g_steal_pointer(&path);
}
