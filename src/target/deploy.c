#include "base/file.h"
#include "target/session.h"

char *im_target_place(struct im_target *target, const char *folder, const char *const *files,
                      struct im_error *err) {
    (void)target, (void)files, (void)err;
    return g_canonicalize_filename(folder, NULL);
}

char *im_target_place_bytes(struct im_target *target, GBytes *bytes, struct im_error *err) {
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    g_autofree char *path = g_build_filename(target->folder, "scratch", hash, NULL);

    if (!g_file_test(path, G_FILE_TEST_EXISTS) &&
        !im_file_replace(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err))
        return NULL;
    return g_steal_pointer(&path);
}
