/* Rows of a product's first factor or columns of its second, for some of the terms, as strips. */
#ifndef LPRUN_INTERP_FAST_PANEL_H
#define LPRUN_INTERP_FAST_PANEL_H

#include "scaled.h"

/* Each plane is multiplied by itself: what the factors are, count for in S, or may become. A signed
 * plane and that of its magnitudes together give the totals of each sign. Where integer sums wrap,
 * the values are the bits of extended integers. */
enum {
  LP_VALUES,
  LP_WEIGHTS,
  LP_SIGNED_WEIGHTS,
  LP_GREATEST,
  LP_SIGNED_GREATEST,
  LP_LEAST,
  LP_SIGNED_LEAST,
  LP_PLANES,
  LP_TWIN = 2, /* a plane often equals the one that is this far before it */
};

typedef struct lp_panel {
  int side;  /* which factor */
  int width; /* in lines, at most LP_TILE; zeros fill the last strip */
  bool wraps;
  bool has_huge;             /* among its terms so far */
  int64_t first_line;        /* in its matrix */
  int64_t offset, stride;    /* the first line's position, and the step to the next */
  double *planes[LP_PLANES]; /* each holds `depth` terms of one strip, then of the next */
  unsigned char distinct[LP_TILE / LP_STRIP]; /* by strip: bit i if plane i is not its twin */
  _Alignas(64) double grains[LP_TILE];        /* of each line's terms so far */
  /* Of a scaled product: by strip, and then as each line's share of a gain and a floor. */
  lp_reach reaches[LP_TILE / LP_STRIP];
  double gains[LP_TILE], floors[LP_TILE];
} lp_panel;

/* Chooses the lines that meet in result element `first`, and those after them. */
void lp_panel_aim(lp_panel *panel, const lp_plan *plan, int side, int64_t first, int width);

/* Fills the first `plane_count` planes with at most LP_TILE terms. */
void lp_panel_pack(lp_panel *panel, const lp_sum_rule *rule, int plane_count, int64_t first_term,
                   int depth);

#endif
