/* Pointwise formulas, a tile at a time. */
#include "fast.h"

#include <string.h>

static bool repeats_previous(const lp_plan *plan, int factor) {
  return factor > 0 && plan->factors[factor].tensor == plan->factors[factor - 1].tensor;
}

static void compute_floats(const lp_plan *plan, lp_tile *tile, uint64_t (*others)[LP_TILE]) {
  _Static_assert(LP_MAX_OUTCOMES <= LP_MAX_FACTORS, "outcomes take the place of factors");
  _Alignas(64) double values[LP_MAX_FACTORS][LP_TILE];
  for (int i = 0; i < plan->formula->factor_count; i++) {
    if (repeats_previous(plan, i))
      memcpy(values[i], values[i - 1], tile->count * sizeof(double));
    else
      lp_tile_read(&plan->factors[i].by_result, tile->first, tile->count, values[i]);
  }
  plan->formula->pointwise->floats(values, tile->marks, tile->count, &plan->constants);
  lp_tile_round(plan->result.format, plan->constants.rounding, tile->count, values[0], tile->codes,
                tile->marks);
  if (!plan->is_gradient || !lp_tile_has_mark(tile->marks, tile->count, LP_MARK_KINK))
    return;
  _Alignas(64) uint64_t unused[LP_TILE] = {0};
  tile->others = others;
  for (int i = 1; i < LP_MAX_OUTCOMES; i++)
    lp_tile_round(plan->result.format, plan->constants.rounding, tile->count, values[i],
                  others[i - 1], unused);
}

static void compute_integers(const lp_plan *plan, lp_tile *tile) {
  _Alignas(64) uint64_t values[LP_MAX_FACTORS][LP_TILE];
  const lp_format *format = plan->constants.format;
  for (int i = 0; i < plan->formula->factor_count; i++) {
    const lp_view *view = &plan->factors[i].by_result;
    lp_view_load(view, tile->first, tile->count, values[i]);
    lp_tile_extend(view->format, tile->count, values[i]);
  }
  plan->formula->pointwise->integers(values, tile->marks, tile->count, &plan->constants);
  lp_tile_round_integers(plan->result.format, plan->constants.rounding, format->has_sign,
                         tile->count, values[0], tile->codes, tile->marks);
}

static void compute_tile(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  tile->weigh = lp_plan_is_widened(plan) ? lp_fast_weigh_departures : NULL;
  if (plan->constants.curve) {
    lp_fast_curve(plan, tile, sink);
    return;
  }
  _Alignas(64) uint64_t others[LP_MAX_OUTCOMES - 1][LP_TILE];
  if (plan->is_integer)
    compute_integers(plan, tile);
  else
    compute_floats(plan, tile, others);
  sink.take(sink.context, tile);
}

typedef struct walk {
  const lp_plan *plan;
  lp_tile_step *step;
  lp_sink sink;
} walk;

static void take_step(const void *context, int64_t first, int count) {
  const walk *self = context;
  if (self->sink.clears && self->sink.clears(self->sink.context, first, count))
    return;
  lp_tile tile;
  lp_tile_start(&tile, first, count, NULL);
  memset(tile.marks, 0, count * sizeof *tile.marks);
  self->step(self->plan, &tile, self->sink);
}

void lp_fast_walk(const lp_plan *plan, lp_tile_step *step, lp_sink sink) {
  lp_share(plan->result.count, LP_TILE, lp_max(plan->term_count, 1), take_step,
           &(walk){plan, step, sink});
}

void lp_fast_pointwise(const lp_plan *plan, lp_sink sink) {
  lp_fast_walk(plan, compute_tile, sink);
}
