/* The fast path of softmax, the norms and their gradients. It estimates a band in f64, and again in
 * pairs if that leaves an element in doubt. f64 tensors start with pairs. What is still in doubt
 * goes to the plain definition. */
#include "band.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* An element's work, as lp_share counts it. */
enum { FAST_COST = 2, PLAIN_COST = 64 };
/* Shorter rows are not worth a loop each. */
enum { LEAST_RUN = 24 };

typedef struct walk {
  lp_rows rows; /* with a margin */
  lp_sum_rule sum_rule;
  lp_sink sink;
} walk;

/* ---- Tiles ---- */

/* Underflow on the way to a radius makes it differ from the plain one by less than this. It also
 * covers what lp_estimate_unlift_result rounds away. */
static double radius_error(const lp_rows *rows) {
  return lp_is_softmax(rows->rule.kind) ? 0x1p-1030 : 0x1p-600;
}

LP_INLINE void copy_results(const lp_row_results *restrict results, double negligible,
                            lp_sums *restrict sums, lp_tile *restrict tile) {
  for (int i = 0, count = tile->count; i < count; i++) {
    const lp_estimate value = lp_estimates_get(true, &results->estimates, i);
    const double special = results->special[i], radius = results->radius[i];
    const uint64_t is_special = lp_ones_if(special != 0);
    const uint64_t is_number = ~is_special & lp_ones_if(lp_estimate_reach(value) < INFINITY);
    /* The error is added to the low half, which rounds. */
    const double error = value.error + negligible;
    const double rounding = error != 0 ? 4 * LP_F64_STEP * fabs(value.value.low) : 0;
    sums->high[i] = is_number ? value.value.high : special < 0 ? -INFINITY : NAN;
    sums->low[i] = is_number ? value.value.low : 0;
    sums->error[i] = is_number ? error + rounding : 0;
    sums->radius[i] = is_number & lp_ones_if(radius < INFINITY) ? radius : NAN;
    sums->below[i] = sums->above[i] = 0;
    tile->marks[i] = ~(is_number | is_special) & LP_MARK_UNPROVEN;
  }
}

/* Hands a tile to the sink, unless it is narrow and in doubt. */
LP_CLONES static bool deliver(const walk *at, bool wide, int64_t first, int count,
                              const lp_row_results *restrict results) {
  const lp_format *format = at->rows.plan->result.format;
  const double vanishing = lp_format_least_step(format) / 4, loss = radius_error(&at->rows);
  const uint64_t minus_zero = format->specials == LP_SPECIALS_FNUZ ? 0 : lp_format_sign_bit(format);
  lp_tile tile;
  lp_sums sums;
  sums.rule = &at->sum_rule;
  lp_tile_start(&tile, first, count, &sums);
  copy_results(results, wide ? 0 : LP_NEGLIGIBLE, &sums, &tile);
  lp_sums_round_estimates(&sums, count, tile.codes, tile.marks);
  for (int i = 0; i < count; i++) {
    /* A canonical zero has no sign. */
    const uint64_t vanishes =
        lp_ones_if(fabs(sums.high[i]) + fabs(sums.low[i]) + sums.error[i] < vanishing);
    tile.codes[i] &= ~(vanishes | lp_ones_if(tile.codes[i] == minus_zero));
    tile.marks[i] &= ~vanishes;
    tile.marks[i] |= lp_ones_if(results->special[i] > 0) & LP_MARK_UNBOUNDED;
    sums.error[i] += loss;
  }
  if (!wide && lp_tile_has_mark(tile.marks, count, LP_MARK_UNPROVEN))
    return false;
  at->sink.take(at->sink.context, &tile);
  return true;
}

/* ---- Bands ---- */

/* Element i lies i rows on from the first, less a slab for each place, and plus one for each slab,
 * that began since. Quotients of halves lie too far from an integer for roundings to matter. */
LP_CLONES static void find_rows(const lp_band *band, int64_t first, lp_row_operands *in) {
  const int64_t spacing = band->rows->spacing, length = band->rows->length, slab = spacing * length;
  const int row = (int)(lp_rows_row_of(band->rows, first) - band->first), count = in->count;
  in->rows[0] = row;
  in->run = spacing == 1 && length >= LEAST_RUN ? (int)lp_min(length, LP_TILE) : 0;
  in->first_run = (int)lp_min(length - first % length, count);
  if (in->run)
    return;
  const double in_place = (double)(first % spacing) + 0.5, per_place = 1 / (double)spacing;
  const double in_slab = (double)(first % slab) + 0.5, per_slab = 1 / (double)slab;
  const int step = (int)lp_min(spacing, LP_BAND_ROWS);
  for (int i = 0; i < count; i++)
    in->rows[i] =
        row + i + step * ((int)((in_slab + i) * per_slab) - (int)((in_place + i) * per_place));
}

static bool walk_tile(const walk *at, const lp_band *band, int64_t number) {
  const lp_rows *rows = band->rows;
  const lp_row_kind kind = rows->rule.kind;
  lp_row_operands in;
  lp_row_results results;
  int64_t first;
  in.count = lp_band_find_tile(band, number, &first);
  find_rows(band, first, &in);
  const bool reads[] = {[LP_ROW_X] = true,
                        [LP_ROW_WEIGHT] = !lp_is_softmax(kind),
                        [LP_ROW_BIAS] = kind == LP_NORM,
                        [LP_ROW_UPSTREAM] = rows->plan->is_gradient};
  for (int tensor = 0; tensor < LP_ROW_TENSORS; tensor++)
    if (reads[tensor])
      lp_rows_load(rows, tensor, first, in.count, in.of[tensor]);
  lp_band_evaluate(band, &in, &results);
  return deliver(at, band->wide, first, in.count, &results);
}

static bool are_all(const bool *flags, size_t count) { return !memchr(flags, false, count); }

/* Rows may be long and few, so threads that are left without a band take some of its tiles. */
static void walk_band(const walk *at, int64_t number, int helpers) {
  lp_band band;
  lp_band_start(&band, &at->rows, number);
  const size_t tiles = lp_band_count_tiles(&band);
  bool *is_delivered = calloc(tiles, sizeof(bool));
  for (; !are_all(is_delivered, tiles); band.wide = true) {
    lp_band_estimate(&band);
#pragma omp taskloop shared(band) num_tasks(1 + helpers) if (helpers > 0)
    for (size_t i = 0; i < tiles; i++)
      is_delivered[i] = is_delivered[i] || walk_tile(at, &band, (int64_t)i);
  }
  free(is_delivered);
  lp_rows_forget(&at->rows, band.first, band.count);
}

static void walk_bands(const walk *at) {
  const int64_t bands = lp_bands_count(&at->rows);
  const int threads = omp_get_max_threads();
  if (threads == 1 || FAST_COST * at->rows.plan->result.count < LP_PARALLEL_WORK) {
    for (int64_t number = 0; number < bands; number++)
      walk_band(at, number, 0);
    return;
  }
#pragma omp parallel for schedule(dynamic)
  for (int64_t number = 0; number < bands; number++)
    walk_band(at, number, bands - number < threads ? threads - 1 : 0);
}

/* ---- Other results ---- */

static void walk_columns(const walk *at) {
  const int64_t length = at->rows.length, tiles = (length + LP_TILE - 1) / LP_TILE;
  bool *is_delivered = calloc(tiles, sizeof(bool));
  for (bool wide = lp_rows_are_wide(&at->rows); !are_all(is_delivered, tiles); wide = true) {
    lp_row_results *columns = lp_rows_add_columns(&at->rows, wide);
    for (int64_t i = 0; i < tiles; i++)
      is_delivered[i] =
          is_delivered[i] ||
          deliver(at, wide, i * LP_TILE, (int)lp_min(length - i * LP_TILE, LP_TILE), &columns[i]);
    free(columns);
  }
  free(is_delivered);
  lp_rows_forget(&at->rows, 0, at->rows.count);
}

static void leave_unproven(const void *context, int64_t first, int count) {
  const walk *at = context;
  lp_tile tile;
  lp_tile_start(&tile, first, count, NULL);
  for (int i = 0; i < count; i++)
    tile.codes[i] = 0, tile.marks[i] = LP_MARK_UNPROVEN;
  at->sink.take(at->sink.context, &tile);
}

void lp_fast_rows(const lp_plan *plan, lp_sink sink) {
  lp_rows exact;
  lp_rows_start(&exact, plan);
  exact.remembered = (struct lp_exact_row **)calloc(exact.count + 1, sizeof(void *));
  ((lp_plan *)plan)->memo = &exact;

  walk at = {exact, lp_sum_rule_of_estimates(plan), .sink = sink};
  at.rows.rule = lp_row_rule_with_margin(exact.rule);
  if (!plan->result.format->has_zero || !plan->result.format->has_sign) {
    lp_share(plan->result.count, LP_TILE, PLAIN_COST, leave_unproven, &at);
    lp_rows_forget(&exact, 0, exact.count);
  } else if (exact.rule.kind == LP_WEIGHT_GRADIENT) {
    walk_columns(&at);
  } else {
    walk_bands(&at);
  }
  ((lp_plan *)plan)->memo = NULL;
  free((void *)exact.remembered);
}
