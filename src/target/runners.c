#include "target/runners.h"

#include <string.h>
#include <sys/utsname.h>

#include "protocol/supervisor_protocol.h"
#include "runner_revision.h"
#include "target/machine.h"
#include "util/file.h"
#include "util/process.h"

#define RUNNER "infermeter-runner"

const char *im_runner_revision(void) {
    return IM_RUNNER_REVISION;
}

char *im_runner_local_platform(void) {
    struct utsname names = {0};

    uname(&names);
    return im_platform_name(names.sysname, names.machine);
}

/* A build folder, or where `cmake --install` puts the runners. */
static char *own_folder(void) {
    g_autofree char *beside = g_path_get_dirname(im_process_own_path());
    g_autofree char *runner = g_build_filename(beside, RUNNER, NULL);

    return g_file_test(runner, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&beside)
               : g_canonicalize_filename("../libexec/infermeter", beside);
}

char *im_runner_local(struct im_error *err) {
    g_autofree char *folder = own_folder();
    g_autofree char *path = g_build_filename(folder, RUNNER, NULL);

    if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return g_steal_pointer(&path);
    im_error_set(err, IM_ERR_TARGET,
                 RUNNER " is neither beside this program nor in %s; install infermeter again",
                 folder);
    return NULL;
}

static bool is_current(const char *path) {
    static const char signature[] = IM_RUNNER_SIGNATURE IM_RUNNER_REVISION;
    struct im_error ignored = {0};
    g_autoptr(GBytes) bytes = im_file_map(path, &ignored);
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    for (size_t at = 0; at + sizeof signature <= size; at++) {
        if (data[at] == signature[0] && memcmp(data + at, signature, sizeof signature) == 0)
            return true;
    }
    return false;
}

void im_runner_advise(const char *platform, struct im_error *err) {
    if (g_str_equal(platform, "android-armv7"))
        im_error_append(err,
                        "A 32-bit phone needs the Android NDK. In infermeter's source folder, "
                        "run: ANDROID_NDK_HOME=/path/to/ndk scripts/build-runners %s",
                        platform);
    else
        im_error_append(err,
                        "Install a package of infermeter, or run in its source folder: "
                        "scripts/build-runners %s",
                        platform);
}

char *im_runner_find(const char *platform, struct im_error *err) {
    static const char *const supported[] = {"linux-x86_64",  "linux-aarch64",  "linux-armv7",
                                            "linux-riscv64", "macos-aarch64",  "android-aarch64",
                                            "android-armv7", "android-x86_64", NULL};
    g_autofree char *own = own_folder();
    g_autofree char *home = im_home_path("runners");
    g_autofree char *local_platform = im_runner_local_platform();
    const char *chosen = g_getenv("INFERMETER_RUNNERS");
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
    const char *stale = NULL;

    if (chosen && *chosen)
        g_ptr_array_add(candidates, g_build_filename(chosen, platform, RUNNER, NULL));
    g_ptr_array_add(candidates, g_build_filename(own, "runners", platform, RUNNER, NULL));
    g_ptr_array_add(candidates, g_build_filename(home, platform, RUNNER, NULL));
    if (g_str_equal(platform, local_platform))
        g_ptr_array_add(candidates, g_build_filename(own, RUNNER, NULL));
    for (guint i = 0; i < candidates->len; i++) {
        if (is_current(candidates->pdata[i]))
            return g_strdup(candidates->pdata[i]);
        if (g_file_test(candidates->pdata[i], G_FILE_TEST_EXISTS))
            stale = candidates->pdata[i];
    }
    if (stale)
        im_error_set(err, IM_ERR_TARGET, "%s is from another version of infermeter", stale);
    else
        im_error_set(err, IM_ERR_TARGET, "there is no runner for %s", platform);
    if (g_strv_contains(supported, platform))
        im_runner_advise(platform, err);
    else
        im_error_append(err,
                        "Build one with that platform's compiler (cmake -DIM_RUNNER_ONLY=ON), and "
                        "put it in %s/%s",
                        home, platform);
    return NULL;
}
