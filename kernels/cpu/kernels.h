/* The vector kernels: one table for each instruction set and lane width.
 *
 * A lane holds a value as an f32 or f64, or as an integer extended to that width. A kernel works on
 * whole groups, so it may touch up to LP_GROUP - 1 elements past its count. */
#ifndef LPRUN_CPU_KERNELS_H
#define LPRUN_CPU_KERNELS_H

#include "instruction.h"
#include "pass.h"

enum {
  LP_GROUP = 16,      /* the most lanes in any vector */
  LP_LINE_BYTES = 64, /* of a cache */
  LP_PANEL_ROWS = 6,  /* of the sums that a product keeps in registers */
};

/* Pitches count bytes. */
typedef struct lp_plane {
  char *to;
  const char *from;
  int64_t to_pitch, from_pitch;
  int64_t rows, columns;
  lp_upcoming upcoming;
} lp_plane;

/* What a lane of a packed operand holds: one factor, or those of a few steps of depth. */
typedef enum lp_factor_kind {
  LP_FACTORS_REAL,
  LP_FACTORS_INTEGER,
  LP_FACTORS_BF16, /* the first in the high half; neither below 2^-56 unless it is zero */
  LP_FACTORS_I16,
  LP_FACTORS_I8, /* those of x are unsigned if lp_dots says so */
} lp_factor_kind;

static inline int lp_factors_per_lane(lp_factor_kind kind) {
  return kind == LP_FACTORS_I8 ? 4 : kind >= LP_FACTORS_BF16 ? 2 : 1;
}

/* Packed matrices. Pitches count lanes. The lines of y adjoin, in panels of `depth_pitch`. */
typedef struct lp_panels {
  char *lanes;
  int64_t line_pitch, depth_pitch, matrix_pitch, panel_pitch;
} lp_panels;

/* sums = x * y, or sums += x * y, for `count` matrices. After an odd number of rows, one more row
 * of sums is overwritten. */
typedef struct lp_panel_product {
  lp_factor_kind kind;
  lp_panels x, y;
  void *sums;
  int64_t sums_pitch;
  int64_t count, rows, columns, depth; /* the last in lanes */
  bool continues;
} lp_panel_product;

/* Dense lines of lanes, in which each run has a scale. Pitches count scales. */
typedef struct lp_scaled_runs {
  void *lanes;
  const void *scales;
  int64_t lines, length, first_run, run;
  int64_t line_pitch, run_pitch;
} lp_scaled_runs;

/* (alpha * sum + beta * addend) * out_scale. There may be no addends. */
typedef struct lp_epilogue {
  double alpha, beta, out_scale;
  bool integers;
} lp_epilogue;

typedef void lp_term_kernel(const lp_step *step, void *to, const void *const *arguments,
                            int64_t count);

typedef struct lp_kernels {
  int lane_bits;
  int lanes;         /* in a vector */
  int panel_columns; /* a multiple of LP_GROUP */

  /* Between codes, each in lp_codec.bytes of its own, and lanes. */
  void (*decode)(const lp_codec *codec, const lp_plane *plane);
  void (*encode)(const lp_codec *codec, const lp_plane *plane);

  void (*fill)(void *to, double value, int64_t count);

  /* Encodes and decodes again. */
  void (*round)(const lp_codec *codec, void *to, const void *from, int64_t count);

  const lp_strip_kernels *strips;

  /* A step's arithmetic, at the precision of the lanes. */
  lp_term_kernel *real_term;
  lp_term_kernel *wide_term; /* of integers, whose exact result may outgrow a lane */

  /* A term that only compares or chooses among values of the format `source`. */
  void (*selection)(const lp_step *step, const lp_format *source, void *to,
                    const void *const *arguments, int64_t count);

  /* Casts between kinds. Out of range they clamp, and NaN gives the integer 0. */
  void (*real_from_integer)(void *to, const void *from, int64_t count, const lp_format *source,
                            lp_rounding_mode rounding);
  void (*integer_from_real)(void *to, const void *from, int64_t count, const lp_format *target,
                            lp_rounding_mode rounding);
  void (*clamp)(void *to, const void *from, int64_t count, int64_t min, int64_t max,
                bool is_signed);

  /* For each i below `count` in turn, sums[i % width] += a[i], or a[i] * b[i] if b is not NULL.
   * `width` is a multiple of LP_GROUP. */
  void (*accumulate)(void *sums, int64_t width, const void *a, const void *b, int64_t count,
                     bool integers);
  void (*multiply)(const lp_panel_product *product); /* of one factor to a lane */
  void (*scale_runs)(const lp_scaled_runs *runs);
  void (*finish_product)(const lp_epilogue *epilogue, void *sums, const void *addends,
                         int64_t count);

  bool passes_take_codes; /* of bf16 and f16 */
  void (*pass)(const lp_pass *pass);
  void (*conclude)(const lp_conclusion *conclusion, lp_row_facts *facts, const lp_row_array *totals,
                   int64_t rows);

  /* Copies exactly `bytes`, past the caches. `fence` must come before another thread reads them. */
  void (*stream)(void *to, const void *from, int64_t bytes);
  void (*fence)(void);
} lp_kernels;

static inline int64_t lp_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t lp_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t lp_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t lp_round_up(int64_t a, int64_t b) { return lp_divide_up(a, b) * b; }

#endif
