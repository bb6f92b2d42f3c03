/* GLib builds its locks on futexes, which ThreadSanitizer cannot see. These wrappers tell it. */
#include <glib.h>

/* The linker and the sanitizer set these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __tsan_acquire(void *address);
void __tsan_release(void *address);

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

WRAPPED(g_mutex_lock);
WRAPPED(g_mutex_unlock);
WRAPPED(g_cond_wait_until);
WRAPPED(g_async_queue_push);
WRAPPED(g_async_queue_pop);
WRAPPED(g_once_impl);

void __wrap_g_mutex_lock(GMutex *mutex) {
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

void __wrap_g_mutex_unlock(GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 end_us) {
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(condition, mutex, end_us);

    __tsan_acquire(mutex);
    return signalled;
}

void __wrap_g_async_queue_push(GAsyncQueue *queue, gpointer item) {
    __tsan_release(queue);
    __real_g_async_queue_push(queue, item);
}

gpointer __wrap_g_async_queue_pop(GAsyncQueue *queue) {
    gpointer item = __real_g_async_queue_pop(queue);

    __tsan_acquire(queue);
    return item;
}

struct first_call {
    GOnce *once;
    GThreadFunc function;
    gpointer argument;
};

static gpointer call_and_publish(gpointer context) {
    const struct first_call *call = context;
    gpointer value = call->function(call->argument);

    __tsan_release((void *)&call->once->status);
    return value;
}

gpointer __wrap_g_once_impl(GOnce *once, GThreadFunc function, gpointer argument) {
    gpointer value =
        __real_g_once_impl(once, call_and_publish, &(struct first_call){once, function, argument});

    __tsan_acquire((void *)&once->status);
    return value;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
