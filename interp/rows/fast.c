/* The fast path of softmax, the norms and their gradients. It estimates a batch of rows, and then
 * each of their elements. It leaves to the plain definitions rows that hold a NaN, an infinity
 * other than a mask, or an f64 of extreme size. */
#include "estimates.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_ROWS = 1 << 12, ROW_WORK = 64 /* in elements */ };

typedef struct walk {
  lp_rows rows; /* with a margin */
  lp_sum_rule sum_rule;
  lp_sink sink;
  bool can_estimate;
  lp_row_estimate *estimates; /* of the batch */
  int64_t first_row;
} walk;

typedef struct operands {
  lp_pairs x; /* for a softmax, z once it is known */
  lp_pairs e;
  double weight[LP_TILE], bias[LP_TILE], upstream[LP_TILE];
} operands;

/* ---- Elements ---- */

LP_INLINE lp_estimate softmax_value(bool wide, lp_row_kind kind, const lp_row_estimate *row,
                                    lp_estimate y, double g) {
  if (kind == LP_SOFTMAX_GRADIENT)
    return lp_estimate_mul(
        wide, y, lp_estimate_centered(wide, lp_pair_of(g), row->upstream_pivot, row->mean));
  return kind == LP_SOFTMAX
             ? y
             : lp_estimate_sub(wide, lp_estimate_of(g), lp_estimate_mul(wide, y, row->mean));
}

/* A mask gives minus infinity, and a row that is left out NaN. */
LP_INLINE lp_estimate log_softmax_value(bool wide, const lp_row_estimate *row, lp_pair z) {
  const double high = z.high + 0 * row->scale.value.high;
  const bool is_live = z.high > -INFINITY;
  if (wide) {
    const lp_estimate value = lp_estimate_sub(true, (lp_estimate){{high, z.low}, 0}, row->center);
    return (lp_estimate){lp_pair_select(is_live, value.value, lp_pair_of(high)), value.error};
  }
  /* z is often a tie, which log S breaks however small it is. */
  const lp_estimate low = lp_estimate_sub(false, lp_estimate_of(is_live ? z.low : 0), row->center);
  return (lp_estimate){{high, low.value.high}, low.error + 2 * LP_F64_STEP * fabs(low.value.high)};
}

LP_INLINE void softmax_element(bool wide, const lp_row_rule *rule, lp_row_kind kind,
                               const lp_row_estimate *row, const operands *in, int i,
                               lp_sums *sums) {
  const lp_pair z = lp_pairs_get(true, &in->x, i);
  const lp_pair e = kind == LP_LOG_SOFTMAX ? lp_pair_of(0) : lp_pairs_get(wide, &in->e, i);
  const double g = kind >= LP_SOFTMAX_GRADIENT ? in->upstream[i] : 0;
  const lp_estimate y =
      lp_estimate_mul(wide, (lp_estimate){e, e.high * lp_exp_error(wide)}, row->scale);
  const lp_estimate value = kind == LP_LOG_SOFTMAX ? log_softmax_value(wide, row, z)
                                                   : softmax_value(wide, kind, row, y, g);
  sums->high[i] = value.value.high;
  sums->low[i] = wide || kind == LP_LOG_SOFTMAX ? value.value.low : -0.0;
  sums->error[i] = wide ? value.error + row->underflow : value.error;
  sums->radius[i] = lp_softmax_radius(rule, kind, &row->bound,
                                      (lp_row_element){-z.high, y.value.high, .upstream = fabs(g)});
}

LP_INLINE void norm_element(bool wide, const lp_row_rule *rule, lp_row_kind kind,
                            const lp_row_estimate *row, const operands *in, int i, lp_sums *sums) {
  const lp_estimate c =
      lp_estimate_centered(wide, lp_pair_of(in->x.high[i]), lp_pair_of(row->pivot), row->center);
  const double weight = kind == LP_WEIGHT_GRADIENT ? 1 : in->weight[i];
  const double bias = kind == LP_NORM ? in->bias[i] : 0, g = kind == LP_NORM ? 1 : in->upstream[i];
  const lp_pair h = lp_pair_mul(wide, lp_pair_of(g), lp_pair_of(weight));
  lp_estimate value = lp_estimate_mul(wide, c, (lp_estimate){h, 0});
  if (kind == LP_NORM_GRADIENT)
    value = lp_estimate_sub(wide, lp_estimate_centered(wide, h, row->upstream_pivot, row->mean),
                            lp_estimate_mul(wide, c, row->moment));
  value = lp_estimate_sub(wide, lp_estimate_mul(wide, value, row->scale), lp_estimate_of(-bias));
  sums->high[i] = value.value.high;
  sums->low[i] = wide ? value.value.low : -0.0;
  sums->error[i] = value.error;
  sums->radius[i] =
      lp_norm_radius(rule, kind, &row->bound,
                     (lp_row_element){fabs(c.value.high), 0, fabs(weight), fabs(bias), fabs(g)});
}

/* Neighbouring elements lie in one row, or with `spacing` in neighbouring rows. */
typedef struct run {
  const lp_row_estimate *row;
  int first, end;
} run;

static run run_at(const walk *at, int64_t tile_first, int first, int count) {
  const lp_rows *rows = &at->rows;
  const int64_t index = tile_first + first;
  const int64_t period = rows->spacing > 1 ? rows->spacing : rows->length;
  return (run){&at->estimates[lp_rows_row_of(rows, index) - at->first_row], first,
               (int)lp_min(first + period - index % period, count)};
}

LP_INLINE void estimate_runs(bool wide, const walk *at, lp_row_kind kind, int64_t first, int count,
                             const operands *restrict in, lp_sums *restrict sums) {
  const lp_row_rule rule = at->rows.rule;
  for (run part = {0}; part.end < count;) {
    part = run_at(at, first, part.end, count);
    const lp_row_estimate row = *part.row;
    if (at->rows.spacing == 1)
      for (int i = part.first; i < part.end; i++)
        (lp_is_softmax(kind) ? softmax_element : norm_element)(wide, &rule, kind, &row, in, i,
                                                               sums);
    else
      for (int i = part.first; i < part.end; i++)
        (lp_is_softmax(kind) ? softmax_element : norm_element)(wide, &rule, kind, part.row++, in, i,
                                                               sums);
  }
}

LP_INLINE void subtract_maxima(const walk *at, int64_t first, int count, operands *restrict in) {
  for (run part = {0}; part.end < count;) {
    part = run_at(at, first, part.end, count);
    const double top = part.row->pivot;
    if (at->rows.spacing == 1)
      for (int i = part.first; i < part.end; i++)
        lp_pairs_put(true, &in->x, i, lp_pair_sum(in->x.high[i], -top));
    else
      for (int i = part.first; i < part.end; i++)
        lp_pairs_put(true, &in->x, i, lp_pair_sum(in->x.high[i], -part.row++->pivot));
  }
}

/* A constant kind leaves each loop without branches. */
LP_INLINE void estimate_kind(bool wide, const walk *at, int64_t first, int count,
                             const operands *in, lp_sums *sums) {
  switch (at->rows.rule.kind) {
  case LP_SOFTMAX: estimate_runs(wide, at, LP_SOFTMAX, first, count, in, sums); break;
  case LP_LOG_SOFTMAX: estimate_runs(wide, at, LP_LOG_SOFTMAX, first, count, in, sums); break;
  case LP_SOFTMAX_GRADIENT:
    estimate_runs(wide, at, LP_SOFTMAX_GRADIENT, first, count, in, sums);
    break;
  case LP_NORM: estimate_runs(wide, at, LP_NORM, first, count, in, sums); break;
  case LP_NORM_GRADIENT: estimate_runs(wide, at, LP_NORM_GRADIENT, first, count, in, sums); break;
  default: estimate_runs(wide, at, LP_LOG_SOFTMAX_GRADIENT, first, count, in, sums);
  }
}

LP_CLONES static void estimate_tile(const walk *at, int64_t first, int count, lp_sums *sums) {
  const lp_rows *rows = &at->rows;
  const lp_row_kind kind = rows->rule.kind;
  const bool wide = lp_rows_are_wide(rows);
  operands in;
  lp_rows_load(rows, LP_ROW_X, first, count, in.x.high);
  if (rows->plan->is_gradient)
    lp_rows_load(rows, LP_ROW_UPSTREAM, first, count, in.upstream);
  if (lp_is_softmax(kind))
    subtract_maxima(at, first, count, &in);
  else
    lp_rows_load(rows, LP_ROW_WEIGHT, first, count, in.weight);
  if (lp_is_softmax(kind) && kind != LP_LOG_SOFTMAX)
    lp_row_exponentials(wide, count, &in.x, &in.e);
  if (kind == LP_NORM)
    lp_rows_load(rows, LP_ROW_BIAS, first, count, in.bias);

  if (wide)
    estimate_kind(true, at, first, count, &in, sums);
  else
    estimate_kind(false, at, first, count, &in, sums);
}

/* ---- Tiles ---- */

/* Without `sums`, it leaves every element to the plain definition. */
LP_CLONES static void deliver(const walk *at, int64_t first, int count, lp_sums *restrict sums) {
  const lp_format *format = at->rows.plan->result.format;
  const double vanishing = lp_format_least_step(format) / 4;
  const uint64_t minus_zero = format->specials == LP_SPECIALS_FNUZ ? 0 : lp_format_sign_bit(format);
  /* Nothing equals NaN. */
  const double mask = at->rows.rule.kind == LP_LOG_SOFTMAX ? -INFINITY : NAN;
  const double exact_zero = lp_rows_are_wide(&at->rows) ? 0 : NAN;
  lp_tile tile;
  lp_tile_start(&tile, first, count, sums);
  for (int i = 0; !sums && i < count; i++)
    tile.codes[i] = 0, tile.marks[i] = LP_MARK_UNPROVEN;
  if (sums) {
    sums->rule = &at->sum_rule;
    for (int i = 0; i < count; i++) {
      const uint64_t is_finite = lp_ones_if(fabs(sums->high[i]) < INFINITY);
      const double error =
          fabs(sums->high[i]) + sums->error[i] == exact_zero ? 0 : sums->error[i] + LP_NEGLIGIBLE;
      /* A radius that is nearly subnormal is inaccurate, and needs an error to cover that. */
      const uint64_t has_radius = is_finite & lp_ones_if(sums->radius[i] < INFINITY) &
                                  lp_ones_if(sums->radius[i] + error >= LP_NEGLIGIBLE);
      tile.marks[i] = ~(is_finite | lp_ones_if(sums->high[i] == mask)) & LP_MARK_UNPROVEN;
      sums->error[i] = is_finite ? error : 0;
      sums->radius[i] = has_radius ? sums->radius[i] : NAN;
      sums->below[i] = sums->above[i] = 0;
    }
    lp_sums_round_estimates(sums, count, tile.codes, tile.marks);
    /* A canonical zero has no sign. */
    for (int i = 0; i < count; i++) {
      const bool vanishes = fabs(sums->high[i]) + fabs(sums->low[i]) + sums->error[i] < vanishing;
      tile.codes[i] = (vanishes | (tile.codes[i] == minus_zero)) ? 0 : tile.codes[i];
      tile.marks[i] = vanishes ? 0 : tile.marks[i];
    }
  }
  at->sink.take(at->sink.context, &tile);
}

static bool is_parallel(const walk *at, int64_t row_count) {
  const int64_t work = row_count * (at->rows.length + ROW_WORK);
  return work >= (at->can_estimate ? LP_PARALLEL_WORK / 2 : LP_PARALLEL_WORK / 64);
}

static void estimate_batch(walk *at, int64_t first_row, int64_t count) {
  at->first_row = first_row;
#pragma omp parallel for schedule(guided) if (is_parallel(at, count))
  for (int64_t i = 0; i < (at->can_estimate ? count : 0); i++)
    lp_row_estimate_of(&at->rows, first_row + i, &at->estimates[i]);
}

static void walk_batch(const walk *at, int64_t row_count) {
  const int64_t start = at->first_row * at->rows.length, end = start + row_count * at->rows.length;
#pragma omp parallel for schedule(guided) if (is_parallel(at, row_count))
  for (int64_t first = start; first < end; first += LP_TILE) {
    const int count = (int)lp_min(end - first, LP_TILE);
    lp_sums sums;
    if (at->can_estimate)
      estimate_tile(at, first, count, &sums);
    deliver(at, first, count, at->can_estimate ? &sums : NULL);
  }
}

/* ---- A weight's gradient ---- */

LP_INLINE void add_row(bool wide, const lp_row_rule rule, const lp_row_estimate estimate,
                       const operands *restrict in, int count, lp_sums *restrict sums) {
  const double growth = wide ? rule.rows * lp_step_at(true)
                             : rule.rows * LP_F64_STEP * rule.rows * LP_F64_STEP + LP_F64_STEP;
  lp_sums terms;
  for (int i = 0; i < count; i++) {
    norm_element(wide, &rule, LP_WEIGHT_GRADIENT, &estimate, in, i, &terms);
    const lp_pair next = wide ? lp_pair_add(true, (lp_pair){sums->high[i], sums->low[i]},
                                            (lp_pair){terms.high[i], terms.low[i]})
                              : lp_pair_sum(sums->high[i], terms.high[i]);
    sums->high[i] = next.high;
    sums->low[i] = wide ? next.low : sums->low[i] + next.low;
    sums->error[i] += terms.error[i] + growth * fabs(terms.high[i]);
    sums->radius[i] += terms.radius[i];
  }
}

LP_CLONES static void add_rows(const walk *at, int64_t row_count, int64_t first, int count,
                               lp_sums *restrict sums) {
  for (int64_t row = 0; row < row_count; row++) {
    operands in;
    lp_rows_load_row(&at->rows, LP_ROW_X, at->first_row + row, first, count, in.x.high);
    lp_rows_load_row(&at->rows, LP_ROW_UPSTREAM, at->first_row + row, first, count, in.upstream);
    if (lp_rows_are_wide(&at->rows))
      add_row(true, at->rows.rule, at->estimates[row], &in, count, sums);
    else
      add_row(false, at->rows.rule, at->estimates[row], &in, count, sums);
  }
}

static void walk_columns(walk *at) {
  const int64_t length = at->rows.length, tiles = (length + LP_TILE - 1) / LP_TILE;
  lp_sums *sums = memset(aligned_alloc(64, tiles * sizeof *sums), 0, tiles * sizeof *sums);
  for (int64_t row = 0; at->can_estimate && row < at->rows.count; row += BATCH_ROWS) {
    const int64_t count = lp_min(at->rows.count - row, BATCH_ROWS);
    estimate_batch(at, row, count);
#pragma omp parallel for if (is_parallel(at, count))
    for (int64_t first = 0; first < length; first += LP_TILE)
      add_rows(at, count, first, (int)lp_min(length - first, LP_TILE), &sums[first / LP_TILE]);
  }
#pragma omp parallel for if (is_parallel(at, at->rows.count))
  for (int64_t first = 0; first < length; first += LP_TILE)
    deliver(at, first, (int)lp_min(length - first, LP_TILE),
            at->can_estimate ? &sums[first / LP_TILE] : NULL);
  free(sums);
}

void lp_fast_rows(const lp_plan *plan, lp_sink sink) {
  lp_rows exact;
  lp_rows_start(&exact, plan);
  exact.remembered = (struct lp_exact_row **)calloc(exact.count + 1, sizeof(void *));
  ((lp_plan *)plan)->memo = &exact;

  const lp_format *format = plan->result.format;
  walk at = {exact, lp_sum_rule_of_estimates(plan), sink,
             .can_estimate = format->has_zero && format->has_sign};
  at.rows.rule = lp_row_rule_with_margin(exact.rule);
  /* A batch's elements are consecutive. */
  const int64_t spacing = lp_max(exact.spacing, 1);
  const int64_t batch = (BATCH_ROWS + spacing - 1) / spacing * spacing;
  at.estimates = malloc((lp_min(batch, exact.count) + 1) * sizeof *at.estimates);
  if (exact.rule.kind == LP_WEIGHT_GRADIENT) {
    walk_columns(&at);
    lp_rows_forget(&exact, 0, exact.count);
  } else {
    for (int64_t row = 0; row < exact.count; row += batch) {
      const int64_t count = lp_min(exact.count - row, batch);
      estimate_batch(&at, row, count);
      walk_batch(&at, count);
      lp_rows_forget(&exact, row, count);
    }
  }
  ((lp_plan *)plan)->memo = NULL;
  free(at.estimates);
  free((void *)exact.remembered);
}
