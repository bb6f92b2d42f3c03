/* Which of a language model's repeated blocks each stage is in. */
#ifndef IM_PROFILE_BLOCKS_H
#define IM_PROFILE_BLOCKS_H

#include "profile/stages.h"
#include "result/profile.h"

/* Sets each stage's `block`: "input" ahead of all blocks, "block 0" and so on, or "output" behind
 * them. If no name tells a block, they are all in "model". `count` is 0 if it is unknown. */
void im_stages_find_blocks(struct im_stages *stages, int64_t count);
/* Into that order, which a runtime need not keep. */
void im_blocks_sort(struct im_profile_rows *blocks);

#endif
