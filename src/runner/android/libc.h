/* What the runner may call in Android's C library. scripts/build-runners includes this file in
 * place of every standard header, so that no NDK is needed. Each name is in imports.txt too. */
#ifndef IM_RUNNER_ANDROID_LIBC_H
#define IM_RUNNER_ANDROID_LIBC_H

#include "types.h"

#define IM_FORMAT(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* assert.h, errno.h */
_Noreturn void __assert2(const char *file, int line, const char *function, const char *text);
int *__errno(void) __attribute__((const));
#define assert(claim) ((claim) ? (void)0 : __assert2(__FILE__, __LINE__, __func__, #claim))
#define static_assert _Static_assert
#define errno (*__errno())

/* ctype.h */
int isalnum(int letter);
int isalpha(int letter);
int isdigit(int letter);
int isspace(int letter);
int isxdigit(int letter);
int tolower(int letter);
int toupper(int letter);

/* string.h, strings.h */
void *memchr(const void *bytes, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
void *memcpy(void *to, const void *from, size_t size);
void *memmem(const void *bytes, size_t size, const void *part, size_t part_size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int strcasecmp(const char *a, const char *b);
char *strcasestr(const char *text, const char *part);
char *strchr(const char *text, int letter);
int strcmp(const char *a, const char *b);
char *strcpy(char *to, const char *from);
size_t strcspn(const char *text, const char *letters);
char *strdup(const char *text);
char *strerror(int number);
size_t strlen(const char *text);
int strncasecmp(const char *a, const char *b, size_t size);
int strncmp(const char *a, const char *b, size_t size);
char *strndup(const char *text, size_t size);
size_t strnlen(const char *text, size_t size);
char *strpbrk(const char *text, const char *letters);
char *strrchr(const char *text, int letter);
char *strsignal(int number);
size_t strspn(const char *text, const char *letters);
char *strstr(const char *text, const char *part);
char *strtok_r(char *text, const char *separators, char **rest);

/* stdlib.h */
_Noreturn void abort(void);
int atoi(const char *text);
void *bsearch(const void *key, const void *items, size_t count, size_t size,
              int (*compare)(const void *, const void *));
void *calloc(size_t count, size_t size);
_Noreturn void exit(int status);
void free(void *memory);
char *getenv(const char *name);
void *malloc(size_t size);
char *mkdtemp(char *pattern);
int mkstemp(char *pattern);
int posix_memalign(void **memory, size_t alignment, size_t size);
int putenv(char *pair);
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void *realloc(void *memory, size_t size);
char *realpath(const char *path, char *resolved);
int setenv(const char *name, const char *value, int overwrite);
double strtod(const char *text, char **end);
long strtol(const char *text, char **end, int base);
long long strtoll(const char *text, char **end, int base);
unsigned long strtoul(const char *text, char **end, int base);
unsigned long long strtoull(const char *text, char **end, int base);
int unsetenv(const char *name);

/* stdio.h */
extern FILE *stdout, *stderr;
int fclose(FILE *file);
int ferror(FILE *file);
int fflush(FILE *file);
char *fgets(char *line, int size, FILE *file);
FILE *fopen(const char *path, const char *mode);
int fprintf(FILE *file, const char *format, ...) IM_FORMAT(2, 3);
int fputc(int letter, FILE *file);
int fputs(const char *text, FILE *file);
size_t fread(void *to, size_t size, size_t count, FILE *file);
size_t fwrite(const void *from, size_t size, size_t count, FILE *file);
void perror(const char *what);
int printf(const char *format, ...) IM_FORMAT(1, 2);
int putchar(int letter);
int puts(const char *text);
int rename(const char *from, const char *to);
int renameat(int from_folder, const char *from, int to_folder, const char *to);
int setvbuf(FILE *file, char *buffer, int mode, size_t size);
int snprintf(char *to, size_t size, const char *format, ...) IM_FORMAT(3, 4);
int sscanf(const char *text, const char *format, ...) __attribute__((format(scanf, 2, 3)));
int vfprintf(FILE *file, const char *format, va_list arguments) IM_FORMAT(2, 0);
int vsnprintf(char *to, size_t size, const char *format, va_list arguments) IM_FORMAT(3, 0);

/* math.h */
double ceil(double x);
double exp(double x);
double fabs(double x);
double floor(double x);
double fmax(double x, double y);
double fmin(double x, double y);
double log(double x);
double pow(double x, double y);
double sqrt(double x);
#define isfinite __builtin_isfinite
#define isnan __builtin_isnan

/* Files and folders. */
int access(const char *path, int mode);
int chdir(const char *path);
int chmod(const char *path, mode_t mode);
int close(int descriptor);
int closedir(DIR *folder);
int dirfd(DIR *folder);
int dup(int descriptor);
int dup2(int from, int to);
int fcntl(int descriptor, int command, ...);
int flock(int descriptor, int operation);
int fnmatch(const char *pattern, const char *name, int flags);
int fstat(int descriptor, struct stat *status);
int fsync(int descriptor);
int ftruncate(int descriptor, off_t size);
off_t lseek(int descriptor, off_t offset, int from);
int lstat(const char *path, struct stat *status);
int mkdir(const char *path, mode_t mode);
int open(const char *path, int flags, ...);
int openat(int folder, const char *name, int flags, ...);
DIR *opendir(const char *path);
int pipe(int ends[2]);
int poll(struct pollfd *watch, nfds_t count, int timeout_ms);
ssize_t pread(int descriptor, void *to, size_t size, off_t offset);
ssize_t read(int descriptor, void *to, size_t size);
struct dirent *readdir(DIR *folder);
ssize_t readlink(const char *path, char *to, size_t size);
int rmdir(const char *path);
int socketpair(int family, int type, int protocol, int ends[2]);
int stat(const char *path, struct stat *status);
int statvfs(const char *path, struct statvfs *disk);
int symlink(const char *target, const char *path);
mode_t umask(mode_t mask);
int unlink(const char *path);
int unlinkat(int folder, const char *name, int flags);
int utimes(const char *path, const struct timeval times[2]);
ssize_t write(int descriptor, const void *from, size_t size);

/* Memory and libraries. */
int dladdr(const void *address, Dl_info *info);
int dlclose(void *library);
char *dlerror(void);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
int madvise(void *memory, size_t size, int advice);
void *mmap(void *address, size_t size, int access, int flags, int descriptor, off_t offset);
int munmap(void *memory, size_t size);

/* Processes, signals and time. */
_Noreturn void _exit(int status);
unsigned alarm(unsigned seconds);
int clock_gettime(clockid_t clock, struct timespec *now);
int execl(const char *path, const char *name, ...);
int execlp(const char *program, const char *name, ...);
pid_t fork(void);
unsigned long getauxval(unsigned long type);
uid_t geteuid(void);
pid_t getpid(void);
pid_t getppid(void);
int getrusage(int who, struct rusage *usage);
pid_t gettid(void);
int kill(pid_t pid, int number);
int nanosleep(const struct timespec *span, struct timespec *left);
int pause(void);
int prctl(int operation, ...);
int raise(int number);
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set);
int sched_getcpu(void);
int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set);
int sched_yield(void);
pid_t setsid(void);
int sigaction(int number, const struct sigaction *action, struct sigaction *old);
int sigaddset(sigset_t *set, int number);
int sigemptyset(sigset_t *set);
_Noreturn void siglongjmp(sigjmp_buf place, int value);
void (*signal(int number, void (*handler)(int)))(int);
int sigprocmask(int how, const sigset_t *set, sigset_t *old);
int sigsetjmp(sigjmp_buf place, int with_mask) __attribute__((returns_twice));
long syscall(long number, ...);
long sysconf(int name);
time_t time(time_t *now);
int uname(struct utsname *names);
int waitid(idtype_t type, id_t id, siginfo_t *info, int options);
pid_t waitpid(pid_t pid, int *status, int options);

/* pthread.h */
int pthread_attr_destroy(pthread_attr_t *attributes);
int pthread_attr_init(pthread_attr_t *attributes);
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size);
int pthread_cond_broadcast(pthread_cond_t *condition);
int pthread_cond_destroy(pthread_cond_t *condition);
int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes);
int pthread_cond_signal(pthread_cond_t *condition);
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *context);
int pthread_join(pthread_t thread, void **result);
int pthread_mutex_destroy(pthread_mutex_t *mutex);
int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes);
int pthread_mutex_lock(pthread_mutex_t *mutex);
int pthread_mutex_unlock(pthread_mutex_t *mutex);
int pthread_once(pthread_once_t *once, void (*start)(void));

#endif
