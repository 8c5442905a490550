/* What a fused run leaves unknown about its intermediates, element by element. */
#ifndef LPRUN_INTERP_DOUBT_H
#define LPRUN_INTERP_DOUBT_H

#include "plan.h"

typedef enum lp_doubt { LP_NO_DOUBT, LP_DOUBTFUL_SIGN /* of a zero */, LP_DOUBTFUL_VALUE } lp_doubt;

typedef struct lp_doubts {
  uint8_t *of_element; /* pages that hold no doubt are never touched */
  int present;         /* the kinds of doubt that occur, as bits */
} lp_doubts;

/* The doubt that each of `count` result elements takes from its factors. `of_buffer` is indexed by
 * buffer. Returns false, and sets nothing, if there is none. */
bool lp_doubts_inherit(const lp_plan *plan, const lp_doubts *of_buffer, int64_t first, int count,
                       uint64_t *doubts);

/* Whether any factor holds a doubt. `of_buffer` may be NULL. */
bool lp_doubts_may_reach(const lp_plan *plan, const lp_doubts *of_buffer);

/* That of one element, by its logical index. A NULL tensor has none. */
lp_doubt lp_doubts_at(const lp_doubts *of_buffer, const lp_tensor *tensor, int64_t index);

/* Safe from several threads, for different elements. */
void lp_doubts_record(lp_doubts *doubts, int64_t first, int count, const uint64_t *of_each);

#endif
