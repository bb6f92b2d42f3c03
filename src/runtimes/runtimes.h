/* The runtimes that this host knows of, for itself and for other machines. */
#ifndef IM_RUNTIMES_RUNTIMES_H
#define IM_RUNTIMES_RUNTIMES_H

#include "options/option.h"

struct im_runtime_copy {
    char *name;         /* of its kind */
    char *version;      /* may be NULL; a worker reports the library's own */
    char *platform;     /* as from im_target_platform() */
    char *library;      /* absolute path of the C library */
    char *folder;       /* holds `library` */
    char **files;       /* what a target needs, relative to `folder`; ends with NULL */
    const char *source; /* "installed", "python", "conda", "system", "path", or a variable */
};

/* Fails if no runtime, installed or not, reads this format. */
bool im_runtimes_can_run(const char *format, struct im_error *err);
/* `wanted` is NAME[@VERSION], a path, or NULL for the format's own runtime, else any that reads
 * it. `format` is a graph's, or NULL for any. With none found, the error gives the command that
 * installs one. Some of `files` may be links. */
struct im_runtime_copy *im_runtimes_select(const char *wanted, const char *format,
                                           const char *platform, struct im_error *err);

struct im_runtime_need {
    const char *wanted, *format, *platform; /* as for im_runtimes_select() */
    const char *device;                     /* NULL: the CPU */
    const char *architecture;               /* of a language model; may be NULL */
    /* Optional: whether a missing runtime may be installed. Called by one thread at a time, and
     * once for each runtime and platform. */
    bool (*ask)(const char *question);
};

/* For a measurement: the variant that suits the device, with only the files that it uses. */
struct im_runtime_copy *im_runtimes_obtain(const struct im_runtime_need *need,
                                           struct im_error *err);
void im_runtime_copy_free(struct im_runtime_copy *copy);
IM_DEFINE_AUTOPTR(im_runtime_copy, im_runtime_copy_free)

/* Drops from `files` what `device` (NULL: the CPU; or several, with commas) cannot use. */
void im_runtime_copy_narrow(struct im_runtime_copy *copy, const char *device);
/* NAME=VALUE for a worker that finds the copy in `folder`. `chosen` comes last, so that it wins. */
struct im_strings im_runtime_copy_environment(const struct im_runtime_copy *copy,
                                              const char *folder, const struct im_strings *chosen,
                                              struct im_arena *arena);

/* The runtime in a build or install tree, or the one that a library belongs to, used where it is.
 * `name` and `platform` may each be NULL for any. */
struct im_runtime_copy *im_runtimes_from_tree(const char *path, const char *name,
                                              const char *platform, struct im_error *err);

/* All that were installed or found, without `files`: this machine's platform first, then by name,
 * newest first. Starts no process. The array frees its struct im_runtime_copy. */
GPtrArray *im_runtimes_list(void);

/* Each changes INFERMETER_HOME all at once, and returns the copies concerned like the list.
 * `wanted` is NAME[@VERSION]; `arch` is as for im_platform_parse(), or NULL. */
GPtrArray *im_runtimes_install(const char *wanted, const char *arch, struct im_error *err);
/* From libraries, folders, wheels, archives and AARs; `paths` ends with NULL. Those that hold no
 * runtime join the ones that the others hold, or else an installed one. `label`, unless NULL,
 * becomes the version, and replaces the copy that had it. */
GPtrArray *im_runtimes_add(const char *const *paths, const char *arch, const char *label,
                           struct im_error *err);
GPtrArray *im_runtimes_remove(const char *wanted, const char *arch, struct im_error *err);

#endif
