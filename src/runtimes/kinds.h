/* What is known of each runtime before any copy of it is seen, and how versions are named. */
#ifndef IM_RUNTIMES_KINDS_H
#define IM_RUNTIMES_KINDS_H

#include <glib.h>

#include "protocol/error.h"

#define IM_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define IM_RUNTIME_OPTIONS(...) ((const struct im_runtime_option[]){__VA_ARGS__, {0}})
#define IM_RUNTIME_AXES(...) ((const struct im_runtime_axis[]){__VA_ARGS__, {0}})
#define IM_RUNTIME_PACKAGES(...) ((const struct im_runtime_package[]){__VA_ARGS__, {0}})
#define IM_RUNTIME_ARCHIVES(...) ((const struct im_runtime_archive[]){__VA_ARGS__, {0}})
#define IM_RUNTIME_COMPANIONS(...) ((const struct im_runtime_companions[]){__VA_ARGS__, {0}})

struct im_runtime_option {
    const char *name;     /* as in options/options.c */
    const char *property; /* optional: the same setting in a config file */
};

struct im_runtime_archive {
    const char *platform, *name; /* ours, and the makers' */
};

/* A setting that `tune` tries, beside the threads and requests that `options` allow. */
struct im_runtime_axis {
    const char *option;
    const char *key;   /* for "set": the property */
    const char *label; /* optional: a shorter name */
    /* An empty one leaves the setting to the runtime. The likeliest to win comes first. */
    const char *const *values;
    const char *devices, *platforms; /* optional: regular expressions for those that it is for */
    const char *not_with;            /* optional: "NAME=VALUE" of an earlier axis */
    bool needs_threads;              /* it does nothing on one thread */
    bool saves_memory;               /* and no time, so it is tried only where memory counts */
};

struct im_setup;

/* What `runtimes install` takes: the runtime, a variant of it, or an add-on that joins a copy. */
struct im_runtime_package {
    const char *name;
    const char *wheel;        /* as its files spell it; optional */
    const char *extras;       /* "[cuda]", if it needs libraries from other wheels */
    const char *extra_wheels; /* the pattern of those wheels' files */
    const char *repository;   /* Maven's address for `aars`, or that of the `archives` */
    const char *const *aars;  /* GROUP:ARTIFACT. A version that is asked for is the first one's. */
    const char *variant;      /* "+gpu", which its versions end in */
    const char *devices;      /* a regular expression for those that prefer this variant */
    const struct im_runtime_archive *archives; /* in place of wheels and AARs */
    bool is_addon;
    bool shares_version; /* an add-on that must have the runtime's version */
};

/* Files that are opened at run time, so that no header names them. A file belongs to the last group
 * that matches it. */
struct im_runtime_companions {
    const char *const *files;
    const char *devices; /* optional: a regular expression for those that they are sent for */
    const char *with;    /* optional: they count only beside this file of an earlier group */
    bool come_apart;     /* they also ship as an add-on, without the C library */
    /* Optional: a variable that must hold their folder, and what follows the folder in it. */
    const char *path_variable, *path_end;
};

/* Each runtime has one, in kinds/. It needs `name`, `formats`, `format_title`, `packages` and
 * `libraries`. Any other list that is left out is empty. Names of files are shell patterns. */
struct im_runtime_kind {
    const char *name;
    const char *const *formats;              /* that it reads; the first is its own */
    const char *format_title;                /* of its own format */
    const char *const *sole_formats;         /* that it alone reads, and we cannot */
    const struct im_runtime_option *options; /* what can be tuned */
    /* Optional regular expressions for a device, and a KEY=VALUE, that no other runtime takes. */
    const char *own_devices, *own_properties;
    const char *log_error_prefix; /* where it returns a bare status and prints the cause */
    bool profile_is_bounded;      /* it keeps means, not an event for each layer and inference */
    bool profile_ends_when_read;
    /* Optional: one that every release runs. A library that holds its name holds them all. */
    const char *sure_architecture;

    const struct im_runtime_axis *axes;
    /* Optional regular expressions for devices: those that take --threads, beside the CPU, and
     * those that `tune` leaves out. */
    const char *threaded_devices, *untuned_devices;
    /* Write the code that loads a model as `setup` says: see runtimes/setup.h. */
    void (*write_python)(const struct im_setup *setup, GString *out);
    void (*write_cpp)(const struct im_setup *setup, GString *out);

    const struct im_runtime_package *packages; /* the first is the runtime itself */
    const char *wheel_folder;                  /* of its libraries */
    const char *first_wheel;      /* the oldest that holds a C library which we can use */
    const char *example_version;  /* for messages, if that wheel's is not one of the runtime */
    const char *android_advice;   /* where to get it, if it has no AAR */
    const char *const *libraries; /* the C library, best first */
    const struct im_runtime_companions *companions;
    const char *const *other_folders; /* of its files, relative to the C library */
    /* The makers' variable for an installation, and where in that the C library is. */
    const char *root_variable, *const *root_folders;
    const char *const *programs; /* of its makers: a copy may lie with one that is in PATH */
    /* Optional: the version of the copy in `folder`, whose files are `named` so. Each may be NULL.
     */
    char *(*settle_version)(const char *folder, const char *named);
    /* Optional: the version that the dotless number in a library's name stands for, or NULL. */
    char *(*expand_version)(const char *digits);
};

/* Goes through them in the order of preference. NULL gives the first, and the last gives NULL. */
const struct im_runtime_kind *im_runtime_kind_after(const struct im_runtime_kind *kind);

const struct im_runtime_kind *im_runtime_kind_named(const char *name);
/* "a, b and c". Free it with g_free(). */
char *im_runtime_kind_names(void);
/* The runtime whose own or sole format this is, or NULL. The first for a NULL `format`. */
const struct im_runtime_kind *im_runtime_kind_of_format(const char *format);
/* The only runtime that takes `device` or one of `properties` (KEY=VALUE), or NULL. `reason` gets
 * that device or property. Either may be NULL. */
const struct im_runtime_kind *
im_runtime_kind_implied(const char *device, const char *const *properties, const char **reason);
bool im_runtime_kind_honours(const struct im_runtime_kind *kind, const char *option);
/* The name of the option that sets the same as a KEY=VALUE, or NULL. */
const char *im_runtime_option_of_property(const char *pair);
/* By the base name of its C library; NULL if it is none. `rank` gets the place in `libraries`. */
const struct im_runtime_kind *im_runtime_kind_of_library(const char *file_name, size_t *rank);
/* The group that a file of this name belongs to, or NULL. */
const struct im_runtime_companions *im_runtime_kind_companions(const struct im_runtime_kind *kind,
                                                               const char *file_name);

struct im_runtime_spec {
    const struct im_runtime_kind *kind;
    const struct im_runtime_package *package;
    const char *version; /* or NULL */
};

/* Reads NAME[@VERSION], where NAME is that of any package. `version` points into `text`. */
bool im_runtime_spec_parse(const char *text, struct im_runtime_spec *spec, struct im_error *err);
/* Whether a copy of this name and version, which may be NULL, is one that the spec means. */
bool im_runtime_spec_matches(const struct im_runtime_spec *spec, const char *name,
                             const char *version);

bool im_name_matches(const char *file_name, const char *const *patterns);
/* Whether the name is that of a shared library on any system. */
bool im_name_is_library(const char *file_name);

/* Letters, digits and ".+_-", so that it can name a folder. */
bool im_version_valid(const char *version);
/* Without the letter of a tag such as "b9222" or "v1.0.0". Points into it; NULL gives NULL. */
const char *im_version_untagged(const char *version);
/* Negative if `a` is newer. Labels come after numbers, and NULL last. */
int im_version_order(const char *a, const char *b);
/* "2025" matches "2025.4.1" but "1.2" does not match "1.20.1". A NULL `prefix` matches all. */
bool im_version_matches(const char *version, const char *prefix);

#endif
