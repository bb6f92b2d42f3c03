/* Where a runtime's buffers lie relative to each other moves its speed by up to 2%. The system
 * randomizes only whole pages, so the rest would repeat in every process, decided by such things as
 * the length of the model's path, and pass for a difference between models. */
#ifndef IM_RUNNER_WORKER_SCATTER_H
#define IM_RUNNER_WORKER_SCATTER_H

#include <stdint.h>

enum { IM_SCATTER_BLOCKS = 64 };

/* Must outlive the model. */
struct im_scatter {
    void *blocks[IM_SCATTER_BLOCKS];
};

/* Leaves blocks and holes of random sizes in the heap, which shift what is allocated next. */
void im_scatter_heap(struct im_scatter *scatter, uint64_t seed);

#endif
