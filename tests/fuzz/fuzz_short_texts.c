/* The readers of short texts: class names, a decoder's configuration, saved limits, a requirement,
 * a --vary, and whatever may hold a secret. Each gets the whole input. */
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>

#include "evaluate/class_names.h"
#include "graph/decoders/config.h"
#include "judge/gate.h"
#include "measure/peak/kept.h"
#include "options/secrets.h"
#include "options/space.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_class_names(const char *path) {
    struct im_error err = {0};
    g_autoptr(im_class_names) names = im_class_names_read(path, &err);
    size_t index;

    if (names && names->count && im_class_names_find(names, names->lines[0], &index, &err))
        g_assert(index == 0);
}

static void read_limits(const char *path, struct im_arena *arena) {
    struct im_error err = {0};
    struct im_peak peak;
    const struct im_peak_rate *level;

    if (!im_peak_open(path, &peak, arena, &err))
        return;
    peak = im_peak_of_threads(&peak, 1, arena);
    im_peak_compute(&peak, "u8");
    im_peak_read_ms(&peak, &(struct im_peak_read){1e6, 1e6}, 1, &level);
}

static void read_as_file(const uint8_t *bytes, size_t size, struct im_arena *arena) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path =
        g_build_filename(folder, size % 2 ? "config.json" : "genai_config.json", NULL);

    if (!g_file_set_contents_full(path, size ? (const char *)bytes : "", (gssize)size,
                                  G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        abort();
    struct im_decoder_config config =
        im_decoder_read_config(&(struct im_graph){.arena = arena, .file = path});

    g_assert(config.vocabulary >= 0 && config.context >= 0 && config.head_size >= 0);
    read_class_names(path);
    read_limits(path, arena);
    g_remove(path);
    g_rmdir(folder);
}

static void check_hiding(char *(*hide)(const char *text), const char *text) {
    g_autofree char *once = hide(text), *twice = hide(once);

    g_assert_cmpstr(once, ==, twice);
}

static void read_as_word(const char *text, struct im_arena *arena) {
    struct im_error err = {0};
    struct im_space space = {0};
    g_autofree char *requirement = im_requirement_check(text, &err);
    g_autoptr(GString) label = g_string_new(NULL);

    if (requirement) {
        const struct im_criteria criteria = {.require = {(const char *[]){requirement}, 1}};

        g_assert(isfinite(im_criteria_requirement(&criteria, 0).limit));
    }
    if (im_space_vary(&space, text, arena, &err))
        im_space_label(&space, (size_t)im_space_size(&space) - 1, label);
    g_autofree char *pair = g_strconcat("NAME=", text, NULL);

    check_hiding(im_secrets_hide, pair);
    check_hiding(im_secrets_hide_property, pair);
    check_hiding(im_secrets_hide_urls, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autofree char *text = g_strndup(size ? (const char *)bytes : "", size);

    read_as_file(bytes, size, arena);
    read_as_word(text, arena);
    return 0;
}
