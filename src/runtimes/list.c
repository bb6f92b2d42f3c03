/* Where runtimes are looked for. Only folders are read, so that every command can afford it. */
#include <stdlib.h>
#include <string.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "runtimes/tree.h"
#include "util/file.h"

static void scan(const char *root, const char *pattern, const char *source, GPtrArray *copies) {
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    im_tree_expand(root, pattern, folders);
    for (guint i = 0; i < folders->len; i++)
        im_tree_scan_folder(folders->pdata[i], source, copies);
}

/* runtimes/PLATFORM/NAME/VERSION. A version may be a label, so the folder has the last word. */
static void scan_installed(GPtrArray *copies) {
    g_autofree char *root = im_home_path("runtimes");

    scan(root, "*/*/*", "installed", copies);
    for (guint i = 0; i < copies->len; i++) {
        struct im_runtime_copy *copy = copies->pdata[i];

        g_free(copy->version);
        copy->version = g_path_get_basename(copy->folder);
    }
}

static void scan_python(const char *prefix, const char *source, GPtrArray *copies) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        g_autofree char *pattern =
            g_strconcat("lib/python3*/*-packages/", kind->wheel_folder, NULL);

        if (kind->wheel_folder)
            scan(prefix, pattern, source, copies);
    }
}

/* The python3 in PATH may be a shim of pyenv's, which stands for the version that it names. */
static char *python_prefix(void) {
    g_autofree char *python = g_find_program_in_path("python3");
    g_autofree char *prefix = python ? g_canonicalize_filename("../..", python) : NULL;

    if (!python || !g_str_has_suffix(python, "/shims/python3"))
        return g_steal_pointer(&prefix);
    g_autofree char *setting = g_build_filename(prefix, "version", NULL);
    g_autofree char *version = g_strdup(g_getenv("PYENV_VERSION"));

    if (!version && !g_file_get_contents(".python-version", &version, NULL, NULL) &&
        !g_file_get_contents(setting, &version, NULL, NULL))
        return NULL;
    version[strcspn(version, ": \r\n")] = '\0';
    return g_build_filename(prefix, "versions", version, NULL);
}

static void scan_python_path(const char *variable, GPtrArray *copies) {
    const char *path = g_getenv(variable);
    g_auto(GStrv) folders = g_strsplit(path ? path : "", ":", -1);

    for (char **folder = folders; *folder; folder++) {
        for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
            if (kind->wheel_folder)
                scan(*folder, kind->wheel_folder, "python", copies);
    }
}

static void scan_environments(GPtrArray *copies) {
    const char *venv = g_getenv("VIRTUAL_ENV"), *conda = g_getenv("CONDA_PREFIX");
    g_autofree char *prefix = python_prefix();
    g_autofree char *user = g_build_filename(g_get_home_dir(), ".local", NULL);

    /* The Python package passes its sys.path, as its environment need not be active. */
    scan_python_path("INFERMETER_PYTHON_PATH", copies);
    scan_python_path("PYTHONPATH", copies);
    scan_python(venv, "python", copies);
    scan_python(conda, "conda", copies);
    scan(conda, "lib", "conda", copies);
    scan_python(prefix, "python", copies);
    if ((venv && *venv) || (conda && *conda))
        return;
    scan_python(user, "python", copies);
    scan_python("/usr/local", "python", copies);
}

static void scan_system(GPtrArray *copies) {
    static const char *const folders[] = {"usr/local/lib",
                                          "usr/local/lib64",
                                          "usr/lib",
                                          "usr/lib64",
                                          "usr/lib/*-linux-gnu*",
                                          "opt/homebrew/lib",
                                          "usr/lib/*-linux-gnu*/llama"};
    const char *path = g_getenv("LD_LIBRARY_PATH");
    g_auto(GStrv) searched = g_strsplit(path ? path : "", ":", -1);

    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        for (const char *const *folder = kind->root_folders; folder && *folder; folder++)
            scan(g_getenv(kind->root_variable), *folder, kind->root_variable, copies);
    for (char **folder = searched; *folder; folder++)
        scan(*folder, "", "system", copies);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        scan("/", folders[i], "system", copies);
}

/* In an unpacked archive or a build the library lies beside the programs; else in ../lib. */
static void scan_programs(GPtrArray *copies) {
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        for (const char *const *name = kind->programs; name && *name; name++) {
            g_autofree char *found = g_find_program_in_path(*name);
            char *program = found ? realpath(found, NULL) : NULL;
            g_autofree char *folder = program ? g_path_get_dirname(program) : NULL;

            scan(folder, ".", "path", copies);
            scan(folder, "../lib", "path", copies);
            free(program);
        }
    }
}

static gint in_list_order(gconstpointer left, gconstpointer right) {
    const struct im_runtime_copy *a = *(struct im_runtime_copy *const *)left;
    const struct im_runtime_copy *b = *(struct im_runtime_copy *const *)right;
    const char *local = im_platform_local();
    int order = (strcmp(b->platform, local) == 0) - (strcmp(a->platform, local) == 0);

    order = order ? order : strcmp(a->platform, b->platform);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : im_version_order(a->version, b->version);
}

GPtrArray *im_runtimes_list(void) {
    GPtrArray *copies = im_runtime_copies_new();

    scan_installed(copies);
    scan_environments(copies);
    scan_system(copies);
    scan_programs(copies);
    /* The sort is stable: of equal versions, the one found first stays first. */
    g_ptr_array_sort(copies, in_list_order);
    return copies;
}
