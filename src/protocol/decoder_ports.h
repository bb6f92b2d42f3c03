/* What the inputs of an exported decoder mean. Converters agree on their names.
 *
 * The host tells a back end the rest in these traits:
 *   input:NAME      "TYPE SHAPE", and for a cache " OUTPUT", which gives its next value. The one
 *                   open axis, if any, counts tokens. LiteRT's signatures need none of these.
 *   shared_cache    1 if the model can append to its cache in place
 *   prompt_logits   "last" or "all"
 *   state_elements  of a cache that is the model's own state: how many each token adds
 *   state_type      their type, unless the runtime's fused attention chooses it
 *   cache_length    of a cache of fixed size, in tokens */
#ifndef IM_PROTOCOL_DECODER_PORTS_H
#define IM_PROTOCOL_DECODER_PORTS_H

#include "protocol/dtype.h"

#define IM_DECODER_LOGITS "logits"
#define IM_DECODER_INPUT_TRAIT "input:"
#define IM_DECODE_SIGNATURE "decode"
#define IM_PREFILL_SIGNATURE "prefill" /* and a suffix, such as "_128" */

enum im_decoder_role {
    IM_ROLE_OTHER, /* a cache, or nothing that we know */
    IM_ROLE_TOKENS,
    IM_ROLE_POSITIONS,
    IM_ROLE_PADDING_MASK, /* 1 for each token, those in the cache too */
    IM_ROLE_CAUSAL_MASK,  /* for each token, the places of a fixed cache that it attends to */
    IM_ROLE_BEAMS,        /* the rows of the state that go on */
    IM_ROLE_CACHE_BRANCH, /* whether the cache holds anything */
    IM_ROLE_LOGIT_ROWS,   /* how many of the last tokens get logits */
    IM_ROLE_CACHE_SPAN,   /* the places of a fixed cache that are written: start, end, end */
};

/* A call of the runtime, as PROFILE lists it. An inference is the calls of one timed feed. */
enum im_call_mark { IM_CALL_UNTIMED = '-', IM_CALL_CONTINUED = '+', IM_CALL_LAST = '.' };

enum im_decoder_role im_decoder_role_of(const char *input);
/* Whether we can fill an input of this role in this type. */
bool im_decoder_role_takes(enum im_decoder_role role, enum im_dtype type);
bool im_decoder_reads_logits(enum im_dtype type);

#endif
