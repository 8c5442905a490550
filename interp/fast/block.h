/* A block of one result matrix: its sums in each plane, and how far they can be trusted. */
#ifndef LPRUN_INTERP_FAST_BLOCK_H
#define LPRUN_INTERP_FAST_BLOCK_H

#include "panel.h"

#include <stddef.h>

/* The most rows, columns and terms that are multiplied at once. Each is at most LP_TILE. */
typedef struct lp_block_size {
  int height, width, depth;
} lp_block_size;

/* After the planes come the two halves of fine sums. */
enum { LP_FINE_HIGH = LP_PLANES, LP_FINE_LOW, LP_BLOCK_SUMS };

typedef struct lp_block {
  const lp_sum_rule *rule;
  int depth, stride; /* of `sums`, by row */
  int plane_count;
  bool is_fine;
  bool is_moved;  /* a departure changes some factor */
  bool has_signs; /* otherwise the totals of each sign cannot matter, and are not known */
  lp_panel panels[2];
  double *sums[LP_BLOCK_SUMS];
  void *memory;
} lp_block;

size_t lp_block_bytes(const lp_sum_rule *rule, lp_block_size size);
void lp_block_open(lp_block *block, const lp_sum_rule *rule, lp_block_size size);
void lp_block_close(lp_block *block);

/* Adds up the block that starts at result element `first`: in f64, or finely in twice that. */
void lp_block_add_up(lp_block *block, int64_t first, int height, int width, bool is_fine);

/* Puts whole rows in `to`, from place `at` on. Of integers, only `high` and any estimates are
 * true. Returns false if the block cannot tell some element's value or range. */
bool lp_block_read(const lp_block *block, int first_row, int row_count, lp_sums *to, int at);

#endif
