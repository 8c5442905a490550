/* What products ask of whole lanes: multiplying panels, scaling factors, and the epilogue. */
#include "panels.h"

static void multiply(const lp_panel_product *product) {
  if (product->kind == LP_FACTORS_REAL)
    multiply_panels(product, LP_FACTORS_REAL, PANEL_VECTORS);
  else
    multiply_panels(product, LP_FACTORS_INTEGER, 1);
}

static void scale_runs(const lp_scaled_runs *given) {
  const lp_scaled_runs runs = *given;
  real *lanes = runs.lanes;
  for (int64_t line = 0; line < runs.lines; line++, lanes += runs.length) {
    const real *scale_of_run = (const real *)runs.scales + line * runs.line_pitch;
    for (int64_t i = 0, end = runs.first_run; i < runs.length;
         i = end, end += runs.run, scale_of_run += runs.run_pitch) {
      const reals factor = constant(*scale_of_run);
      for (end = lp_min(end, runs.length); i + LANES <= end; i += LANES)
        store(lanes, i, (words)((reals)load(lanes, i) * factor));
      if (i < end)
        store(lanes, i, up_to(end - i, (words)((reals)load(lanes, i) * factor), load(lanes, i)));
    }
  }
}

static void finish_product(const lp_epilogue *epilogue, void *sums, const void *addends,
                           int64_t count) {
  if (epilogue->integers) {
    const word alpha = (word)(int64_t)epilogue->alpha, beta = (word)(int64_t)epilogue->beta;
    for (int64_t i = 0; i < count; i += LANES)
      store(sums, i, load(sums, i) * alpha + (addends ? load(addends, i) * beta : splat(0)));
    return;
  }
  const reals alpha = constant((real)epilogue->alpha);
  const real beta = (real)epilogue->beta, out_scale = (real)epilogue->out_scale;
  for (int64_t i = 0; i < count; i += LANES) {
    reals addend = addends ? (reals)load(addends, i) * beta : constant(-0.0F);
    store(sums, i, (words)(multiply_add((reals)load(sums, i), alpha, addend) * out_scale));
  }
}
