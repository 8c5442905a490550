/* Adds judged tiles to their result's judgement. */
#ifndef LPRUN_INTERP_TALLY_H
#define LPRUN_INTERP_TALLY_H

#include "fast/fast.h"
#include "judge.h"

/* Marks that the judge adds to a tile's. An element without any is right, and has one value. */
enum {
  LP_MARK_WRONG = 16,     /* and differs */
  LP_MARK_SEVERAL = 32,   /* values are allowed */
  LP_MARK_CONDEMNED = 64, /* wrong, and no doubt excuses it */
};

/* The result's buffer still holds the back end's codes. Safe from several threads. */
void lp_tally_tile(const lp_judge *judge, const lp_tile *tile);

#endif
