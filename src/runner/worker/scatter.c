#include "runner/worker/scatter.h"

#include <stdlib.h>

/* Blocks of up to 64 KiB, which is below the size that allocators map apart from the heap. */
enum { SMALLEST_BITS = 5, SIZE_CLASSES = 12 };

/* Knuth's MMIX generator, of which only the high bits are good. */
static uint32_t draw(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

void im_scatter_heap(struct im_scatter *scatter, uint64_t seed) {
    for (size_t i = 0; i < IM_SCATTER_BLOCKS; i++) {
        uint32_t most_bytes = 1U << (SMALLEST_BITS + draw(&seed) % SIZE_CLASSES);

        scatter->blocks[i] = malloc(1 + draw(&seed) % most_bytes);
    }
    for (size_t i = 0; i < IM_SCATTER_BLOCKS; i++) {
        if (draw(&seed) % 2) {
            free(scatter->blocks[i]);
            scatter->blocks[i] = NULL;
        }
    }
}
