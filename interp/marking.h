/* The marks that a tile can get without the plain definitions. */
#ifndef LPRUN_INTERP_MARKING_H
#define LPRUN_INTERP_MARKING_H

#include "fast/fast.h"
#include "fast/screen.h"
#include "judge.h"

/* What all the tiles of one result share. */
typedef struct lp_walk {
  lp_judge judge;
  bool is_widened;         /* and pointwise: `sums` then prove a result right, but not wrong */
  bool is_followed;        /* back by its consumers, which find its values for themselves */
  bool is_loose;           /* tiles without sums prove a result right, but not wrong */
  uint64_t signless_zeros; /* zero_mask, if the sign of a zero is free */
  int64_t first_audit, audit_period;
  lp_screen screen;
} lp_walk;

static inline bool lp_is_marked(const lp_tile *tile, uint64_t bits) {
  return lp_tile_has_mark(tile->marks, tile->count, bits);
}

/* Zero if two codes are equal, or both zeros under a zero_mask. */
LP_INLINE uint64_t lp_code_difference(uint64_t a, uint64_t b, uint64_t zeros) {
  return (a ^ b) & lp_ones_if(((a | b) & (zeros ? zeros : UINT64_MAX)) != 0);
}

LP_INLINE bool lp_is_same_code(uint64_t a, uint64_t b, uint64_t zeros) {
  return !lp_code_difference(a, b, zeros);
}

/* Marks the results that differ and are not proved right, and those that are proved wrong. */
void lp_mark_results(const lp_walk *at, lp_tile *tile, const uint64_t *results);

/* Each marks the elements of an intermediate that have, or may have, several allowed values. */
void lp_mark_hidden_sums(const lp_walk *at, lp_tile *tile);
void lp_mark_counted(lp_tile *tile);

#endif
