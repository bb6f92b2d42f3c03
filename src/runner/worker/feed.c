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

/* One input of one set. */
struct cell {
    void *bytes; /* a mapped file, unless they are lent; NULL if it is empty */
    size_t size;
    bool given, lent;
};

struct row {
    struct cell *cells;
    struct im_shape *shapes;
};

/* What a slot holds. */
struct holding {
    size_t row;
    struct im_shape *shapes;
};

struct im_feed {
    const struct im_backend *backend;
    struct im_model *model;
    struct row *rows;
    size_t row_count;
    struct holding *slots;
    int64_t resident_bytes;
    bool primed, shapes_vary;
};

static struct im_shape *loaded_shapes(const struct im_model *model) {
    struct im_shape *shapes = im_allocate(model->input_count, sizeof *shapes);

    for (size_t i = 0; i < model->input_count; i++)
        shapes[i] = model->inputs[i].shape;
    return shapes;
}

static void add_row(struct im_feed *feed) {
    struct row *rows = im_allocate(feed->row_count + 1, sizeof *rows);

    if (feed->row_count)
        memcpy(rows, feed->rows, feed->row_count * sizeof *rows);
    free(feed->rows);
    feed->rows = rows;
    rows[feed->row_count++] =
        (struct row){.cells = im_allocate(feed->model->input_count, sizeof(struct cell)),
                     .shapes = loaded_shapes(feed->model)};
}

struct im_feed *im_feed_new(const struct im_backend *backend, struct im_model *model) {
    struct im_feed *feed = im_allocate(1, sizeof *feed);

    feed->backend = backend;
    feed->model = model;
    feed->slots = im_allocate(model->slot_count, sizeof *feed->slots);
    for (size_t i = 0; i < model->slot_count; i++)
        feed->slots[i].shapes = loaded_shapes(model);
    add_row(feed);
    return feed;
}

static bool map_file(const char *path, struct cell *cell, struct im_error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool ok = descriptor >= 0 && fstat(descriptor, &status) == 0;

    if (ok && status.st_size > 0) {
        cell->size = (size_t)status.st_size;
        cell->bytes = mmap(NULL, cell->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        ok = cell->bytes != MAP_FAILED;
    }
    if (!ok)
        im_error_set(err, IM_ERR_FILE, "cannot read %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

static void unmap(const struct cell *cell) {
    if (cell->bytes && !cell->lent)
        munmap(cell->bytes, cell->size);
}

static bool check_size(const struct im_port *port, const struct cell *cell, const char *path,
                       struct im_error *err) {
    const char *bytes = cell->bytes;
    int64_t strings = 0;

    if (port->type != IM_DTYPE_STRING) {
        if ((int64_t)cell->size == im_port_bytes(port))
            return true;
        return im_fail(err, IM_ERR_FILE, "%s has %zu bytes, but input '%s' takes %" PRId64, path,
                       cell->size, port->name, im_port_bytes(port));
    }
    for (size_t i = 0; i < cell->size; i++)
        strings += bytes[i] == '\0';
    if (strings == im_shape_elements(&port->shape) && (!cell->size || !bytes[cell->size - 1]))
        return true;
    return im_fail(err, IM_ERR_FILE, "%s must hold the %" PRId64 " NUL-ended strings of input '%s'",
                   path, im_shape_elements(&port->shape), port->name);
}

bool im_feed_add(struct im_feed *feed, int64_t index, int64_t set, const struct im_shape *shape,
                 const char *path, struct im_error *err) {
    struct cell mapped = {.given = true};

    if (index < 0 || (uint64_t)index >= feed->model->input_count)
        return im_fail(err, IM_ERR_TARGET, "the model has no input %" PRId64, index);
    if (set < 0 || (uint64_t)set > feed->row_count ||
        (set > 0 && !feed->rows[set - 1].cells[index].given))
        return im_fail(err, IM_ERR_TARGET, "input set %" PRId64 " came out of order", set);
    struct im_port port = feed->model->inputs[index];

    port.shape = shape ? *shape : port.shape;
    if (!map_file(path, &mapped, err))
        return false;
    if (!check_size(&port, &mapped, path, err)) {
        unmap(&mapped);
        return false;
    }
    if ((size_t)set == feed->row_count)
        add_row(feed);
    unmap(&feed->rows[set].cells[index]);
    feed->rows[set].cells[index] = mapped;
    feed->rows[set].shapes[index] = port.shape;
    feed->primed = false;
    return true;
}

static void drop_later_rows(struct im_feed *feed) {
    while (feed->row_count > 1) {
        struct row *row = &feed->rows[--feed->row_count];

        for (size_t i = 0; i < feed->model->input_count; i++)
            unmap(&row->cells[i]);
        free(row->cells);
        free(row->shapes);
    }
}

bool im_feed_lend(struct im_feed *feed, size_t index, const struct im_shape *shape, void *bytes,
                  size_t size, struct im_error *err) {
    struct cell cell = {.bytes = size ? bytes : NULL, .size = size, .given = true, .lent = true};
    struct im_port port = feed->model->inputs[index];

    port.shape = *shape;
    if (!check_size(&port, &cell, "the sample", err))
        return false;
    drop_later_rows(feed);
    unmap(&feed->rows->cells[index]);
    feed->rows->cells[index] = cell;
    feed->rows->shapes[index] = *shape;
    feed->primed = false;
    return true;
}

void im_feed_take_back(struct im_feed *feed) {
    for (size_t i = 0; i < feed->model->input_count; i++) {
        if (feed->rows->cells[i].lent)
            feed->rows->cells[i] = (struct cell){0};
    }
}

static const struct cell *cell_at(const struct im_feed *feed, size_t row, size_t index) {
    return &feed->rows[feed->rows[row].cells[index].given ? row : 0].cells[index];
}

static bool same_shapes(const struct im_feed *feed, const struct im_shape *a,
                        const struct im_shape *b) {
    for (size_t i = 0; i < feed->model->input_count; i++) {
        if (!im_shape_equal(&a[i], &b[i]))
            return false;
    }
    return true;
}

static bool copy(struct im_feed *feed, size_t slot, size_t index, const struct cell *cell,
                 struct im_error *err) {
    const struct im_port *port = &feed->model->inputs[index];
    size_t size = cell->size;
    void *zeros = NULL;

    if (!cell->bytes) {
        size = cell->given
                   ? 0
                   : (size_t)(port->type == IM_DTYPE_STRING ? im_shape_elements(&port->shape)
                                                            : im_port_bytes(port));
        zeros = im_allocate(size, 1);
    }
    bool copied =
        feed->backend->set_input(feed->model, slot, index, zeros ? zeros : cell->bytes, size, err);

    free(zeros);
    return copied || im_context(err, "filling input '%s'", port->name);
}

/* Copies only what differs from the row that the slot holds, unless `whole`. */
static bool put_row(struct im_feed *feed, size_t slot, size_t row, bool whole,
                    struct im_error *err) {
    struct holding *held = &feed->slots[slot];
    const struct im_shape *shapes = feed->rows[row].shapes;

    if ((whole || feed->shapes_vary) && !same_shapes(feed, held->shapes, shapes)) {
        if (!feed->backend->reshape)
            return im_fail(err, IM_ERR_RUNTIME, "%s needs the same shapes in every input set",
                           feed->backend->title);
        if (!feed->backend->reshape(feed->model, slot, shapes, err))
            return im_context(err, "giving the inputs the shapes of set %zu", row + 1);
        memcpy(held->shapes, shapes, feed->model->input_count * sizeof *shapes);
        whole = true;
    }
    for (size_t i = 0; i < feed->model->input_count; i++) {
        const struct cell *cell = cell_at(feed, row, i);

        if ((whole || cell != cell_at(feed, held->row, i)) && !copy(feed, slot, i, cell, err))
            return false;
    }
    held->row = row;
    return true;
}

/* Reads the cell in, so that no round waits for the disk. */
static int64_t touch(const struct cell *cell) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), at = 0;

    for (; at < cell->size; at += page)
        (void)((const volatile char *)cell->bytes)[at];
    return (int64_t)at;
}

static void survey_rows(struct im_feed *feed) {
    feed->resident_bytes = 0;
    feed->shapes_vary = false;
    for (struct row *row = feed->rows; row < feed->rows + feed->row_count; row++) {
        for (size_t i = 0; i < feed->model->input_count; i++) {
            if (!row->cells[i].given)
                row->shapes[i] = feed->rows->shapes[i];
            if (feed->row_count > 1)
                feed->resident_bytes += touch(&row->cells[i]);
        }
        feed->shapes_vary =
            feed->shapes_vary || !same_shapes(feed, row->shapes, feed->rows->shapes);
    }
}

bool im_feed_prime(struct im_feed *feed, struct im_error *err) {
    if (feed->primed)
        return true;
    survey_rows(feed);
    for (size_t slot = 0; slot < feed->model->slot_count; slot++) {
        if (!put_row(feed, slot, 0, true, err))
            return false;
    }
    /* A lone set is never read again. */
    for (size_t i = 0; feed->row_count == 1 && i < feed->model->input_count; i++) {
        if (feed->rows->cells[i].bytes && !feed->rows->cells[i].lent)
            madvise(feed->rows->cells[i].bytes, feed->rows->cells[i].size, MADV_DONTNEED);
    }
    feed->primed = true;
    return true;
}

bool im_feed_has_work(const struct im_feed *feed) {
    return feed->row_count > 1 || feed->model->state == IM_STATE_MAY_GROW;
}

int64_t im_feed_pass(const struct im_feed *feed) {
    return feed->shapes_vary ? (int64_t)feed->row_count : 1;
}

bool im_feed_select(struct im_feed *feed, size_t slot, int64_t number, struct im_error *err) {
    return (feed->model->state != IM_STATE_MAY_GROW ||
            feed->backend->reset(feed->model, slot, err)) &&
           (feed->row_count == 1 ||
            put_row(feed, slot, (size_t)((uint64_t)number % feed->row_count), false, err));
}

int64_t im_feed_resident_bytes(const struct im_feed *feed) {
    return feed->resident_bytes;
}
