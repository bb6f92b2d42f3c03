#include "runner/worker/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/backend/support.h"

struct set {
    void *bytes; /* a mapped file; NULL if it is empty */
    size_t size;
};

struct input {
    struct set *sets;
    size_t set_count;
    size_t *held; /* for each slot, its set */
};

struct im_feed {
    const struct im_backend *backend;
    struct im_model *model;
    struct input *inputs;
    int64_t resident_bytes;
    bool primed, cycles;
};

struct im_feed *im_feed_new(const struct im_backend *backend, struct im_model *model) {
    struct im_feed *feed = im_allocate(1, sizeof *feed);

    feed->backend = backend;
    feed->model = model;
    feed->inputs = im_allocate(model->input_count, sizeof *feed->inputs);
    for (size_t i = 0; i < model->input_count; i++)
        feed->inputs[i].held = im_allocate(model->slot_count, sizeof(size_t));
    return feed;
}

static bool map_file(const char *path, struct set *set, struct im_error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool ok = descriptor >= 0 && fstat(descriptor, &status) == 0;

    if (ok && status.st_size > 0) {
        set->size = (size_t)status.st_size;
        set->bytes = mmap(NULL, set->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        ok = set->bytes != MAP_FAILED;
    }
    if (!ok)
        im_error_set(err, IM_ERR_FILE, "cannot read %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

static void unmap(const struct set *set) {
    if (set->bytes)
        munmap(set->bytes, set->size);
}

static bool check_size(const struct im_port *port, const struct set *set, const char *path,
                       struct im_error *err) {
    const char *bytes = set->bytes;
    int64_t strings = 0;

    if (port->type != IM_DTYPE_STRING) {
        if ((int64_t)set->size == im_port_bytes(port))
            return true;
        return im_fail(err, IM_ERR_FILE, "%s has %zu bytes, but input '%s' takes %" PRId64, path,
                       set->size, port->name, im_port_bytes(port));
    }
    for (size_t i = 0; i < set->size; i++)
        strings += bytes[i] == '\0';
    if (strings == im_shape_elements(&port->shape) && (!set->size || !bytes[set->size - 1]))
        return true;
    return im_fail(err, IM_ERR_FILE, "%s must hold the %" PRId64 " NUL-ended strings of input '%s'",
                   path, im_shape_elements(&port->shape), port->name);
}

bool im_feed_add(struct im_feed *feed, int64_t index, int64_t set, const char *path,
                 struct im_error *err) {
    struct set mapped = {0};

    if (index < 0 || (uint64_t)index >= feed->model->input_count)
        return im_fail(err, IM_ERR_TARGET, "the model has no input %" PRId64, index);
    struct input *input = &feed->inputs[index];

    if (set < 0 || (uint64_t)set > input->set_count)
        return im_fail(err, IM_ERR_TARGET, "input set %" PRId64 " came out of order", set);
    if (!map_file(path, &mapped, err))
        return false;
    if (!check_size(&feed->model->inputs[index], &mapped, path, err)) {
        unmap(&mapped);
        return false;
    }
    if ((size_t)set == input->set_count) {
        struct set *sets = im_allocate(input->set_count + 1, sizeof *sets);

        if (input->set_count)
            memcpy(sets, input->sets, input->set_count * sizeof *sets);
        free(input->sets);
        input->sets = sets;
        input->set_count++;
    }
    unmap(&input->sets[set]);
    input->sets[set] = mapped;
    feed->primed = false;
    return true;
}

static bool copy(struct im_feed *feed, size_t slot, size_t index, const struct set *set,
                 struct im_error *err) {
    return feed->backend->set_input(feed->model, slot, index, set->bytes ? set->bytes : "",
                                    set->size, err) ||
           im_context(err, "filling input '%s'", feed->model->inputs[index].name);
}

static bool prime_with_zeros(struct im_feed *feed, size_t index, struct im_error *err) {
    const struct im_port *port = &feed->model->inputs[index];
    int64_t size =
        port->type == IM_DTYPE_STRING ? im_shape_elements(&port->shape) : im_port_bytes(port);
    struct set zeros = {im_allocate((size_t)size, 1), (size_t)size};
    bool ok = true;

    for (size_t slot = 0; ok && slot < feed->model->slot_count; slot++)
        ok = copy(feed, slot, index, &zeros, err);
    free(zeros.bytes);
    return ok;
}

/* Reads the set in, so that no round waits for the disk. */
static int64_t touch(const struct set *set) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), at = 0;

    for (; at < set->size; at += page)
        (void)((const volatile char *)set->bytes)[at];
    return (int64_t)at;
}

static bool prime_input(struct im_feed *feed, size_t index, struct im_error *err) {
    struct input *input = &feed->inputs[index];

    if (input->set_count == 0)
        return prime_with_zeros(feed, index, err);
    for (size_t slot = 0; slot < feed->model->slot_count; slot++) {
        input->held[slot] = 0;
        if (!copy(feed, slot, index, &input->sets[0], err))
            return false;
    }
    if (input->set_count == 1) {
        if (input->sets[0].bytes)
            madvise(input->sets[0].bytes, input->sets[0].size, MADV_DONTNEED);
        return true;
    }
    feed->cycles = true;
    for (size_t i = 0; i < input->set_count; i++)
        feed->resident_bytes += touch(&input->sets[i]);
    return true;
}

bool im_feed_prime(struct im_feed *feed, struct im_error *err) {
    if (feed->primed)
        return true;
    feed->resident_bytes = 0;
    for (size_t i = 0; i < feed->model->input_count; i++) {
        if (!prime_input(feed, i, err))
            return false;
    }
    feed->primed = true;
    return true;
}

bool im_feed_cycles(const struct im_feed *feed) {
    return feed->cycles;
}

bool im_feed_select(struct im_feed *feed, size_t slot, int64_t number, struct im_error *err) {
    for (size_t i = 0; feed->cycles && i < feed->model->input_count; i++) {
        struct input *input = &feed->inputs[i];
        size_t set = input->set_count ? (size_t)((uint64_t)number % input->set_count) : 0;

        if (set != input->held[slot] && !copy(feed, slot, i, &input->sets[set], err))
            return false;
        input->held[slot] = set;
    }
    return true;
}

int64_t im_feed_resident_bytes(const struct im_feed *feed) {
    return feed->resident_bytes;
}
