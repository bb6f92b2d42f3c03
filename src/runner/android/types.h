/* The types and constants of Android's C library, for 64-bit Arm and x86. Numbers that the kernel
 * defines come from the kernel's own headers. */
#ifndef IM_RUNNER_ANDROID_TYPES_H
#define IM_RUNNER_ANDROID_TYPES_H

#if !defined(__ANDROID__) || !(defined(__aarch64__) || defined(__x86_64__))
#error "These layouts are those of android-aarch64 and android-x86_64 alone."
#endif

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* The C library has structs of these names with other members. */
#define rusage kernel_rusage
#define sigaction kernel_sigaction
#include <asm/unistd.h>
#include <linux/auxvec.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <linux/mman.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/resource.h>
#include <linux/signal.h>
#include <linux/stat.h>
#include <linux/time.h>
#include <linux/wait.h>
#undef rusage
#undef sigaction

typedef long ssize_t, off_t, time_t, suseconds_t;
typedef unsigned long dev_t, ino_t;
typedef int pid_t, clockid_t, idtype_t, sig_atomic_t;
typedef unsigned uid_t, gid_t, id_t, mode_t, nfds_t;
typedef struct opaque_file FILE;
typedef struct opaque_folder DIR;

#define PRId32 "d"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "ld"
#define PRIu64 "lu"
#define PRIx64 "lx"

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define EOF (-1)
#define ENOTSUP EOPNOTSUPP
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

/* Files. */

enum { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
enum { SEEK_SET, SEEK_CUR, SEEK_END };
enum { _IOFBF, _IOLBF, _IONBF };
enum { F_OK = 0, X_OK = 1, W_OK = 2, R_OK = 4 };
enum { FNM_PERIOD = 4 };
enum { AF_UNIX = 1, SOCK_STREAM = 1 };
enum { DT_DIR = 4, DT_REG = 8, DT_LNK = 10 };

struct stat {
    dev_t st_dev;
    ino_t st_ino;
#ifdef __aarch64__
    mode_t st_mode;
    unsigned st_nlink;
    uid_t st_uid;
    gid_t st_gid;
    dev_t st_rdev;
    long gap_before_size;
    off_t st_size;
    int st_blksize;
#else
    unsigned long st_nlink;
    mode_t st_mode;
    uid_t st_uid;
    gid_t st_gid;
    dev_t st_rdev;
    off_t st_size;
    long st_blksize;
#endif
    long st_blocks;
    struct timespec st_atim, st_mtim, st_ctim;
#ifdef __aarch64__
    long spare[1];
#else
    long spare[3];
#endif
};

#define st_atime st_atim.tv_sec
#define st_mtime st_mtim.tv_sec
#define st_ctime st_ctim.tv_sec

struct statvfs {
    unsigned long f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail;
    unsigned long f_fsid, f_flag, f_namemax;
    char spare[24];
};

struct dirent {
    uint64_t d_ino;
    int64_t d_off;
    unsigned short d_reclen;
    unsigned char d_type;
    char d_name[256];
};

/* Memory and libraries. */

#define MAP_ANON MAP_ANONYMOUS
#define MAP_FAILED ((void *)-1)
#define RTLD_DEFAULT ((void *)0)

enum { RTLD_LOCAL = 0, RTLD_LAZY = 1, RTLD_NOW = 2, RTLD_NOLOAD = 4, RTLD_GLOBAL = 0x100 };

typedef struct {
    const char *dli_fname;
    void *dli_fbase;
    const char *dli_sname;
    void *dli_saddr;
} Dl_info;

/* Processes and signals. */

#define SYS_gettid __NR_gettid
#define SYS_sched_getaffinity __NR_sched_getaffinity
#define SYS_sched_setaffinity __NR_sched_setaffinity

/* The low 7 bits of a status hold the fatal signal, and the next byte the exit code. */
#define WTERMSIG(status) ((status) % 128)
#define WEXITSTATUS(status) ((status) / 256 % 256)
#define WIFEXITED(status) (WTERMSIG(status) == 0)
#define WIFSIGNALED(status) (WTERMSIG(status) != 0 && WTERMSIG(status) != 127)

enum {
    _SC_CLK_TCK = 0x06,
    _SC_PAGESIZE = 0x27,
    _SC_NPROCESSORS_CONF = 0x60,
    _SC_NPROCESSORS_ONLN = 0x61,
    _SC_PHYS_PAGES = 0x62,
};

struct sigaction {
    int sa_flags;
    union {
        void (*sa_handler)(int);
        void (*sa_sigaction)(int, siginfo_t *, void *);
    };
    sigset_t sa_mask;
    void (*sa_restorer)(void);
};

#ifdef __aarch64__
typedef long sigjmp_buf[33];
#else
typedef long sigjmp_buf[12];
#endif

struct rusage {
    struct timeval ru_utime, ru_stime;
    long ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock;
    long ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw;
};

struct utsname {
    char sysname[65], nodename[65], release[65], version[65], machine[65], domainname[65];
};

/* Threads. Zero bytes are a default mutex and a default condition. */

#define PTHREAD_MUTEX_INITIALIZER                                                                  \
    {                                                                                              \
        { 0 }                                                                                      \
    }
#define PTHREAD_COND_INITIALIZER                                                                   \
    {                                                                                              \
        { 0 }                                                                                      \
    }
#define PTHREAD_ONCE_INIT 0

typedef long pthread_t, pthread_mutexattr_t, pthread_condattr_t;
typedef int pthread_once_t;

typedef struct {
    int32_t opaque[10];
} pthread_mutex_t;

typedef struct {
    int32_t opaque[12];
} pthread_cond_t;

typedef struct {
    int64_t opaque[7];
} pthread_attr_t;

enum { CPU_SETSIZE = 1024 };

typedef struct {
    uint64_t words[CPU_SETSIZE / 64];
} cpu_set_t;

static inline void CPU_ZERO(cpu_set_t *set) {
    *set = (cpu_set_t){{0}};
}

static inline void CPU_SET(size_t cpu, cpu_set_t *set) {
    if (cpu < CPU_SETSIZE)
        set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline int CPU_ISSET(size_t cpu, const cpu_set_t *set) {
    return cpu < CPU_SETSIZE && set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline int CPU_COUNT(const cpu_set_t *set) {
    int count = 0;

    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        count += CPU_ISSET(cpu, set);
    return count;
}

#endif
