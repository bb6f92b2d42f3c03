/* What Debian 12's static libraries call of a C library that is newer than the wheel's. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSE_RANGE_NUMBER = 436 }; /* the same on x86-64 and aarch64 */

/* glibc 2.34. Where the kernel lacks it too, GLib closes the descriptors one by one. */
int close_range(unsigned first, unsigned last, int flags) {
    return (int)syscall(CLOSE_RANGE_NUMBER, first, last, flags);
}

/* glibc 2.36, for Expat and libarchive. It has no way to fail. */
void arc4random_buf(void *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        long got = syscall(SYS_getrandom, (char *)buffer + done, size - done, 0);

        if (got < 0 && errno != EINTR)
            abort();
        done += got > 0 ? (size_t)got : 0;
    }
}
