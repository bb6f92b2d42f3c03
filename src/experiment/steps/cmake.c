/* Builds OpenVINO from its sources. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "experiment/steps/obtain.h"
#include "runtimes/tree.h"
#include "util/file.h"
#include "util/log.h"
#include "util/process.h"
#include "util/text.h"

enum { TAIL_BYTES = 1500 };

struct build {
    const struct im_runtime_source *source;
    struct im_arena *arena;
    const char *sources, *folder, *log_path;
    FILE *log;
    GString *tail;
};

static void take_output(const char *bytes, size_t size, void *context) {
    struct build *build = context;
    GString *tail = build->tail;

    fwrite(bytes, 1, size, build->log);
    fflush(build->log);
    g_string_append_len(tail, bytes, (gssize)size);
    if (tail->len > TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - TAIL_BYTES));
    g_autofree char *text = g_strchomp(g_strdup(tail->str));
    const char *last_line = strrchr(text, '\n');

    im_log_progress(-1, "%s", last_line ? last_line + 1 : text);
}

static bool run_logged(struct build *build, const char *const *argv, struct im_error *err) {
    IM_AUTO_PROCESS process = {.command.argv = argv, .on_output = take_output, .context = build};
    g_autoptr(GString) line = g_string_new("$");

    for (const char *const *word = argv; *word; word++) {
        g_autofree char *quoted = im_text_shell_word(*word);

        g_string_append_printf(line, " %s", quoted);
    }
    fprintf(build->log, "%s\n", line->str);
    im_log(IM_LOG_DETAIL, "%s", line->str);
    g_string_truncate(build->tail, 0);
    if (!im_process_run(&process, err))
        return false;
    return process.status == 0 ||
           im_fail(err, IM_ERR_FILE, "%s ended with status %d; its whole output is in %s\n%s",
                   argv[0], process.status, build->log_path, g_strchomp(build->tail->str));
}

/* What the command prints, or NULL with what it complained of. */
static const char *ask(struct build *build, const char *const *argv, struct im_error *err) {
    IM_AUTO_PROCESS process = {.command.argv = argv};

    if (!im_process_run(&process, err))
        return NULL;
    const struct im_buf *said = process.status == 0 ? &process.output : &process.errors;
    char *text = g_strchomp(
        im_arena_strndup(build->arena, said->size ? (const char *)said->data : "", said->size));

    if (process.status == 0)
        return text;
    im_fail(err, IM_ERR_FILE, "%s: %s", argv[0], text);
    return NULL;
}

#define GIT(build, ...)                                                                            \
    ((const char *[]){"git", "--no-optional-locks", "-C", (build)->sources, __VA_ARGS__, NULL})

static const char *find_commit(struct build *build, const char *name, struct im_error *err) {
    const char *wanted = im_arena_printf(build->arena, "%s^{commit}", name);

    return ask(build, GIT(build, "rev-parse", "--verify", wanted), err);
}

static bool check_out(struct build *build, struct im_error *err) {
    const char *commit = build->source->commit;

    if (strcmp(commit, "HEAD") == 0)
        return true;
    const char *head = find_commit(build, "HEAD", err);
    const char *wanted = head ? find_commit(build, commit, err) : NULL;

    if (head && !wanted)
        wanted = find_commit(build, im_arena_printf(build->arena, "origin/%s", commit), err);
    if (!wanted)
        return im_context(err, "cannot find '%s' in %s", commit, build->sources);
    if (strcmp(head, wanted) == 0)
        return true;
    const char *changes = ask(build, GIT(build, "status", "--porcelain"), err);

    if (changes && *changes)
        return im_fail(err, IM_ERR_FILE,
                       "%s has uncommitted work, so '%s' was not checked out. Commit or stash it, "
                       "or build it as it is with 'commit: HEAD'.\n%.1000s",
                       build->sources, commit, changes);
    const char *modules = im_arena_printf(build->arena, "%s/.gitmodules", build->sources);

    return changes &&
           run_logged(build, GIT(build, "checkout", "--no-overwrite-ignore", commit, "--"), err) &&
           (!g_file_test(modules, G_FILE_TEST_EXISTS) ||
            run_logged(build, GIT(build, "submodule", "update", "--init", "--recursive"), err));
}

static const char *find_ndk(const struct im_experiment *experiment) {
    const struct im_device_entry *targets = experiment->targets.items;
    const char *usual = g_getenv("ANDROID_NDK_HOME");

    for (size_t i = 0; i < experiment->targets.count; i++) {
        if (strcmp(targets[i].kind, "android") != 0)
            usual = NULL;
    }
    return experiment->openvino.android_ndk ? experiment->openvino.android_ndk
           : usual && *usual                ? usual
                                            : NULL;
}

char *im_obtain_ndk_file(const struct im_experiment *experiment, const char *relative) {
    const char *ndk = find_ndk(experiment);
    g_autofree char *hosts = ndk ? g_build_filename(ndk, "toolchains/llvm/prebuilt", NULL) : NULL;
    struct im_error ignored;
    g_auto(GStrv) names = hosts ? im_folder_list(hosts, &ignored) : NULL;

    for (char **name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(hosts, *name, relative, NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* The last value that the file's options give a variable, as NAME or NAME:TYPE; or NULL. */
static const char *option(const struct build *build, const char *name) {
    const char *value = NULL;

    for (size_t i = 0; i < build->source->options.count; i++) {
        const char *pair = build->source->options.items[i];

        if (strcspn(pair, ":=") == strlen(name) && g_str_has_prefix(pair, name))
            value = strchr(pair, '=') + 1;
    }
    return value;
}

/* The folder of TBBConfig.cmake, as an absolute path, or NULL. */
static const char *find_tbb(struct build *build) {
    const char *given = option(build, "TBB_DIR") ? option(build, "TBB_DIR") : g_getenv("TBB_DIR");
    g_autofree char *folder = given && *given ? g_canonicalize_filename(given, NULL) : NULL;

    return im_arena_strdup(build->arena, folder);
}

static bool uses_tbb(const struct build *build) {
    return !option(build, "THREADING") || g_str_has_prefix(option(build, "THREADING"), "TBB");
}

/* Leaves an unchanged file alone. */
static bool copy_into_build(struct build *build, const char *source, struct im_error *err) {
    const char *to =
        im_arena_printf(build->arena, "%s/%s", build->folder, im_tree_base_name(source));
    struct im_error ignored;
    g_autoptr(GBytes) bytes = im_file_map(source, err);
    g_autoptr(GBytes) present = im_file_map(to, &ignored);

    return bytes &&
           ((present && g_bytes_equal(bytes, present)) ||
            im_file_replace(to, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err));
}

/* TBB is built apart, and must travel too. Its TBBConfig.cmake is in lib/cmake/TBB. */
static bool add_tbb(struct build *build, struct im_error *err) {
    const char *tbb = uses_tbb(build) ? find_tbb(build) : NULL;
    g_autofree char *folder = tbb ? g_canonicalize_filename("../..", tbb) : NULL;
    struct im_error ignored;
    g_auto(GStrv) names = tbb ? im_folder_list(folder, &ignored) : NULL;

    for (char **name = names; name && *name; name++)
        if (g_str_has_prefix(*name, "libtbb") && im_name_is_library(*name) &&
            !copy_into_build(build, im_arena_printf(build->arena, "%s/%s", folder, *name), err))
            return false;
    return true;
}

/* No phone has the NDK's C++ library, so it must travel with what was built. */
static bool add_android_library(struct build *build, const struct im_experiment *experiment,
                                struct im_error *err) {
    static const char *const triples[][2] = {{"arm64-v8a", "aarch64-linux-android"},
                                             {"armeabi-v7a", "arm-linux-androideabi"},
                                             {"x86_64", "x86_64-linux-android"}};
    g_autofree char *source = NULL;

    for (size_t i = 0; !source && i < G_N_ELEMENTS(triples); i++) {
        if (strcmp(build->source->abi, triples[i][0]) == 0)
            source = im_obtain_ndk_file(
                experiment, im_arena_printf(build->arena, "sysroot/usr/lib/%s/libc++_shared.so",
                                            triples[i][1]));
    }
    return !source || copy_into_build(build, source, err);
}

/* A later value of a variable replaces the earlier one. */
static void define(struct build *build, struct im_strings *argv, const char *name,
                   const char *value) {
    const char *word = im_arena_printf(build->arena, "-D%s%s", name, value);

    for (size_t i = 0; i < argv->count; i++) {
        if (strncmp(argv->items[i], word, strcspn(word, "=") + 1) == 0) {
            argv->items[i] = word;
            return;
        }
    }
    im_strings_add(argv, build->arena, word);
}

static bool has_source(struct build *build, const char *relative) {
    return g_file_test(im_arena_printf(build->arena, "%s/%s", build->sources, relative),
                       G_FILE_TEST_EXISTS);
}

/* Names at once all that OpenVINO's Android guide asks for and is not there. Without TBB, current
 * releases do not configure, and some older ones silently run on one thread. */
static bool check_android_needs(struct build *build, struct im_error *err) {
    const char *tbb = find_tbb(build), *cpu = option(build, "ENABLE_INTEL_CPU");
    g_autofree char *scons = g_find_program_in_path("scons");
    g_autoptr(GString) missing = g_string_new(NULL);
    g_autofree char *config = tbb ? g_build_filename(tbb, "TBBConfig.cmake", NULL) : NULL;

    if (!has_source(build, "src/plugins/intel_cpu"))
        return true;
    if (uses_tbb(build) && !(config && g_file_test(config, G_FILE_TEST_EXISTS)))
        g_string_append_printf(
            missing,
            "\noneTBB built with the NDK%s%s: build it as docs/dev/build_android.md says, and set "
            "TBB_DIR, under options or in the environment, to its lib/cmake/TBB. Or, for one "
            "thread only, set the option THREADING: SEQ.",
            config ? ", as there is no " : "", config ? config : "");
    if (!scons && !option(build, "SCONS") && g_str_has_prefix(build->source->abi, "arm") &&
        g_strcmp0(cpu, "OFF") != 0)
        g_string_append(missing, "\nSCons, which builds Arm Compute Library: pip install scons");
    return missing->len == 0 ||
           im_fail(err, IM_ERR_FILE, "building OpenVINO for Android needs:%s", missing->str);
}

static bool define_android(struct build *build, const char *ndk, struct im_strings *argv,
                           struct im_error *err) {
    g_autofree char *folder = g_canonicalize_filename(ndk, NULL);
    g_autofree char *file = g_build_filename(folder, "build/cmake/android.toolchain.cmake", NULL);

    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return im_fail(err, IM_ERR_FILE, "toolchain.android_ndk: %s is no NDK: it lacks %s", ndk,
                       file);
    define(build, argv, "CMAKE_TOOLCHAIN_FILE=", file);
    define(build, argv, "ANDROID_ABI=", build->source->abi);
    define(build, argv, "ANDROID_PLATFORM=",
           im_arena_printf(build->arena, "android-%d", (int)build->source->api_level));
    define(build, argv, "ANDROID_STL=", "c++_shared");
    if (uses_tbb(build) && find_tbb(build))
        define(build, argv, "THREADING=", "TBB");
    return check_android_needs(build, err);
}

static bool configure_command(struct build *build, const char *ndk, struct im_strings *argv,
                              struct im_error *err) {
    static const char *const defaults[] = {
        "ENABLE_INTEL_GPU=OFF", "ENABLE_ONEDNN_FOR_ARM=OFF",   "ENABLE_PYTHON=OFF",
        "BUILD_SHARED_LIBS=ON", "ENABLE_SAMPLES=ON",           "ENABLE_TESTS=OFF",
        "ENABLE_OPENCV=OFF",    "ENABLE_FUNCTIONAL_TESTS=OFF",
    };
    const struct im_runtime_source *source = build->source;
    const char *start[] = {source->cmake, "-S", build->sources, "-B", build->folder, "-GNinja"};
    g_autofree char *found = g_find_program_in_path(source->ninja);
    g_autofree char *ninja = found ? g_canonicalize_filename(found, NULL) : NULL;

    if (!ninja)
        return im_fail(err, IM_ERR_FILE, "cannot find %s; install Ninja, or set toolchain.ninja",
                       source->ninja);
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        im_strings_add(argv, build->arena, start[i]);
    define(build, argv, "CMAKE_MAKE_PROGRAM=", ninja);
    define(build, argv, "CMAKE_BUILD_TYPE=", source->build_type);
    /* Without this, OpenVINO writes its binaries into the source tree. */
    define(build, argv, "OUTPUT_ROOT=", build->folder);
    if (ndk && !define_android(build, ndk, argv, err))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        define(build, argv, defaults[i], "");
    for (size_t i = 0; i < source->options.count; i++)
        define(build, argv, source->options.items[i], "");
    if (ndk && find_tbb(build))
        define(build, argv, "TBB_DIR=", find_tbb(build));
    return true;
}

static bool remove_inside(struct build *build, const char *name, struct im_error *err) {
    return im_folder_remove(im_arena_printf(build->arena, "%s/%s", build->folder, name), err);
}

/* The cache would keep an option that the file has dropped, and bin/ another build type's
 * libraries, so other arguments start without them. Ninja keeps the objects that still apply. */
static bool configure(struct build *build, const char *ndk, struct im_error *err) {
    const char *stamp = im_arena_printf(build->arena, "%s/infermeter-arguments.txt", build->folder);
    struct im_strings argv = {0};
    struct im_error ignored;

    if (!configure_command(build, ndk, &argv, err))
        return false;
    g_autofree char *wanted = g_strjoinv("\n", (char **)argv.items);
    g_autofree char *last = im_file_read_text(stamp, IM_YAML_TEXT_LIMIT_BYTES, &ignored);

    return g_strcmp0(wanted, last) == 0 ||
           (im_folder_remove(stamp, err) && remove_inside(build, "CMakeCache.txt", err) &&
            remove_inside(build, "CMakeFiles", err) && remove_inside(build, "bin", err) &&
            run_logged(build, argv.items, err) &&
            im_file_replace(stamp, wanted, strlen(wanted), err));
}

/* Ninja itself knows best whether anything changed. Without a known target, it builds all. */
static bool compile(struct build *build, bool *unchanged, struct im_error *err) {
    static const char *const wanted[] = {"benchmark_app", "openvino", "openvino_c", "ov_plugins",
                                         "ov_frontends"};
    const char *argv[G_N_ELEMENTS(wanted) + 4] = {build->source->ninja, "-C", build->folder};
    const char *listed = ask(
        build, (const char *[]){argv[0], "-C", build->folder, "-t", "targets", "all", NULL}, err);
    size_t count = 3;

    if (!listed)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        const char *line = im_arena_printf(build->arena, "\n%s:", wanted[i]);

        if (strstr(listed, line) || g_str_has_prefix(listed, line + 1))
            argv[count++] = wanted[i];
    }
    if (!run_logged(build, argv, err))
        return false;
    *unchanged = strstr(build->tail->str, "ninja: no work to do") != NULL;
    return true;
}

bool im_obtain_by_cmake(const struct im_experiment *experiment, GString *summary,
                        struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GString) tail = g_string_new(NULL);
    g_autofree char *sources = g_canonicalize_filename(experiment->openvino.source_dir, NULL);
    g_autofree char *shown = im_experiment_path(experiment, "build");
    g_autofree char *folder = g_canonicalize_filename(shown, NULL);
    g_autofree char *logs = im_experiment_path(experiment, "logs");
    g_autofree char *log_path = g_build_filename(logs, "build.log", NULL);
    struct build build = {&experiment->openvino, arena, sources, folder, log_path, NULL, tail};
    bool unchanged = false;

    if (!g_file_test(sources, G_FILE_TEST_IS_DIR))
        return im_fail(err, IM_ERR_FILE, "there is no source tree at %s", sources);
    if (!im_folder_make(logs, err))
        return false;
    build.log = fopen(log_path, "ae");
    if (!build.log)
        return im_fail(err, IM_ERR_FILE, "cannot write %s: %s", log_path, g_strerror(errno));
    bool built = check_out(&build, err) && configure(&build, find_ndk(experiment), err) &&
                 compile(&build, &unchanged, err) && add_android_library(&build, experiment, err) &&
                 (!find_ndk(experiment) || add_tbb(&build, err));

    fclose(build.log);
    g_string_append_printf(summary, unchanged ? "skipped, as %s is up to date" : "built in %s",
                           shown);
    return built;
}
