#include "bundle/bundle.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bundle/tar.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/process.h"

#define MANIFEST "manifest.json"
enum { MANIFEST_LIMIT_BYTES = 64 << 20 };

static int by_bytes(const void *a, const void *b) {
    return strcmp(a, b);
}

struct im_bundle *im_bundle_new(void) {
    struct im_arena *arena = im_arena_new();
    struct im_bundle *bundle = im_arena_alloc(arena, sizeof *bundle);

    *bundle = (struct im_bundle){arena, g_tree_new(by_bytes), json_object()};
    return bundle;
}

void im_bundle_free(struct im_bundle *bundle) {
    if (!bundle)
        return;
    g_tree_unref(bundle->files);
    json_decref(bundle->facts);
    im_arena_free(bundle->arena);
}

static bool stays_inside(const char *path) {
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);

    return !strstr(framed, "//") && !strstr(framed, "/../") && g_utf8_validate(path, -1, NULL);
}

bool im_bundle_add(struct im_bundle *bundle, const struct im_bundle_file *file,
                   struct im_error *err) {
    const struct im_bundle_file *other = g_tree_lookup(bundle->files, file->path);
    struct im_arena *arena = bundle->arena;

    if (!stays_inside(file->path))
        return im_fail(err, IM_ERR_FILE, "a bundle cannot hold a file named %s", file->path);
    if (other && file->source && g_strcmp0(other->source, file->source) == 0)
        return true;
    if (other || strcmp(file->path, MANIFEST) == 0)
        return im_fail(err, IM_ERR_FILE, "two files would be %s in the bundle; rename one",
                       file->path);
    struct im_bundle_file *copy = im_arena_alloc(arena, sizeof *copy);

    *copy = (struct im_bundle_file){
        im_arena_strdup(arena, file->path),  im_arena_strdup(arena, file->source),
        im_arena_strdup(arena, file->text),  im_arena_strdup(arena, file->platform),
        im_arena_strdup(arena, file->strip), file->executable};
    g_tree_insert(bundle->files, (void *)copy->path, copy);
    return true;
}

static json_t *read_manifest(const char *folder, struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, MANIFEST, NULL);
    g_autofree char *text = im_file_read_text(path, MANIFEST_LIMIT_BYTES, err);

    return text ? im_json_parse(text, strlen(text), path, err) : NULL;
}

bool im_bundle_is_at(const char *folder) {
    struct im_error ignored;
    g_autoptr(json_t) manifest = read_manifest(folder, &ignored);

    return im_json_get_text(manifest, "inputs_sha256") != NULL;
}

json_t *im_bundle_verify(const char *folder, struct im_error *err) {
    g_autoptr(json_t) manifest = read_manifest(folder, err);
    const json_t *files = json_object_get(manifest, "files");

    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const char *name = im_json_get_text(file, "path");
        g_autofree char *path = g_build_filename(folder, name, NULL);
        char hex[IM_SHA256_TEXT_BYTES] = "";

        if (name && stays_inside(name) && !im_hash_file(path, hex, err))
            return NULL;
        if (!*hex || g_strcmp0(hex, im_json_get_text(file, "sha256")) != 0) {
            im_fail(err, IM_ERR_FILE, "%s differs from the bundle's manifest", path);
            return NULL;
        }
    }
    return g_steal_pointer(&manifest);
}

char **im_bundle_paths(const json_t *manifest, const char *platform) {
    const json_t *files = json_object_get(manifest, "files");
    GPtrArray *paths = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *wanted = im_json_get_text(json_array_get(files, i), "platform");

        if (!wanted || strcmp(wanted, platform) == 0)
            g_ptr_array_add(paths, g_strdup(im_json_get_text(json_array_get(files, i), "path")));
    }
    g_ptr_array_add(paths, g_strdup(MANIFEST));
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, FALSE);
}

static char *hash_inputs(const struct im_bundle *bundle, struct im_error *err) {
    g_autoptr(GString) all = g_string_new(NULL);

    im_json_print(bundle->facts, all);
    for (GTreeNode *node = g_tree_node_first(bundle->files); node; node = g_tree_node_next(node)) {
        const struct im_bundle_file *file = g_tree_node_value(node);
        char hex[IM_SHA256_TEXT_BYTES];

        if (file->source && !im_hash_file(file->source, hex, err))
            return NULL;
        g_string_append_printf(all, "%s\n%s\n%d %d\n", file->path, file->source ? hex : file->text,
                               file->executable, file->strip != NULL);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, (gssize)all->len);
}

/* A line that `sha256sum -c` reads. */
static char *checksum_line(const char *archive, struct im_error *err) {
    g_autofree char *name = g_path_get_basename(archive);
    char hex[IM_SHA256_TEXT_BYTES];

    return im_hash_file(archive, hex, err) ? g_strdup_printf("%s  %s\n", hex, name) : NULL;
}

static bool is_up_to_date(const char *folder, const char *archive, const char *checksum,
                          const char *inputs) {
    struct im_error ignored;
    g_autoptr(json_t) manifest = im_bundle_verify(folder, &ignored);

    if (g_strcmp0(im_json_get_text(manifest, "inputs_sha256"), inputs) != 0)
        return false;
    g_autofree char *expected = im_file_read_text(checksum, 4096, &ignored);
    g_autofree char *found = checksum_line(archive, &ignored);

    return found && g_strcmp0(expected, found) == 0;
}

static void strip(const char *program, const char *path) {
    IM_AUTO_PROCESS process = {.command.argv =
                                   (const char *[]){program, "--strip-debug", path, NULL}};
    struct im_error err = {0};

    if (!im_process_run(&process, &err) || process.status != 0)
        im_log(IM_LOG_WARNING, "%s could not strip %s, which is packed as it is", program, path);
}

static bool write_file(const struct im_bundle_file *file, const char *folder, json_t *listed,
                       struct im_error *err) {
    g_autofree char *path = g_canonicalize_filename(file->path, folder);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GBytes) bytes = file->source ? im_file_map(file->source, err)
                                           : g_bytes_new_static(file->text, strlen(file->text));
    char hex[IM_SHA256_TEXT_BYTES];
    struct stat info;

    if (!bytes || !im_folder_make(parent, err) ||
        !im_file_replace(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err))
        return false;
    if (file->strip)
        strip(file->strip, path);
    if (chmod(path, file->executable ? 0755 : 0644) != 0 || stat(path, &info) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot write %s: %s", path, g_strerror(errno));
    if (!im_hash_file(file->source && !file->strip ? file->source : path, hex, err))
        return false;
    json_t *entry = json_pack("{sssIss}", "path", file->path, "size_bytes",
                              (json_int_t)info.st_size, "sha256", hex);

    if (file->platform)
        im_json_set_text(entry, "platform", file->platform);
    json_array_append_new(listed, entry);
    return im_interrupt_check(err);
}

static bool write_folder(const struct im_bundle *bundle, const char *folder, const char *inputs,
                         struct im_error *err) {
    g_autoptr(json_t) manifest = im_json_document();
    g_autofree char *path = g_build_filename(folder, MANIFEST, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *listed = json_array();

    json_object_update(manifest, bundle->facts);
    im_json_set_text(manifest, "inputs_sha256", inputs);
    im_json_set(manifest, "files", listed);
    for (GTreeNode *node = g_tree_node_first(bundle->files); node; node = g_tree_node_next(node)) {
        if (!write_file(g_tree_node_value(node), folder, listed, err))
            return false;
    }
    im_json_print(manifest, text);
    return im_file_replace(path, text->str, text->len, err);
}

char *im_bundle_write(const struct im_bundle *bundle, const char *folder, const char *compression,
                      bool *unchanged, struct im_error *err) {
    g_autofree char *archive = g_strconcat(folder, im_tar_extension(compression), NULL);
    g_autofree char *checksum = g_strconcat(archive, ".sha256", NULL);
    g_autofree char *inputs = hash_inputs(bundle, err);

    if (!inputs)
        return NULL;
    *unchanged = is_up_to_date(folder, archive, checksum, inputs);
    if (*unchanged)
        return g_steal_pointer(&archive);
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *work = g_strconcat(absolute, ".incomplete", NULL);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autofree char *new_folder = g_build_filename(work, name, NULL);
    g_autofree char *new_archive = g_strconcat(new_folder, ".archive", NULL);
    g_autofree char *line = NULL;
    struct im_error ignored;

    /* The checksum goes first and comes last, so it never vouches for a stale archive. */
    bool written = im_folder_remove(work, err) && write_folder(bundle, new_folder, inputs, err) &&
                   im_tar_write(new_folder, new_archive, compression, err) &&
                   im_folder_remove(checksum, err) && im_folder_remove(folder, err) &&
                   im_file_move(new_folder, folder, err) &&
                   im_file_move(new_archive, archive, err) &&
                   (line = checksum_line(archive, err)) != NULL &&
                   im_file_replace(checksum, line, strlen(line), err);

    im_folder_remove(work, &ignored);
    return written ? g_steal_pointer(&archive) : NULL;
}
