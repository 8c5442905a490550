/* Runs quantize. Each block is a row: one pass finds its amax, and another divides by its scale. */
#include "desk.h"
#include "step.h"

#include <string.h>

enum { SCALES = LP_QUANTIZED_SCALES };

typedef struct quantizer {
  lp_sheets sheets;
  lp_conclusion rule;
} quantizer;

static void find_amax(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_AMAX, totals);
  desk->sheets->kernels->pass(&pass);
}

static void merge_amax(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_maxima(desk, &lp_f32, totals, later);
}

/* A power of two has an exact reciprocal. */
static void write_values(lp_desk *desk, lp_totals *totals) {
  const lp_sheets *sheets = desk->sheets;
  const bool divides = sheets->task->quantization.rule == LP_SCALE_NEAREST;
  lp_pass pass = lp_desk_pass(desk, divides ? LP_PASS_DIVIDE : LP_PASS_MULTIPLY, totals);
  pass.lanes.start = desk->output;
  sheets->kernels->pass(&pass);
  const lp_step_call cast = {
      &sheets->engine->isa, sheets->kernels,     sheets->task->steps, &lp_f32,
      {desk->output},       lp_desk_lanes(desk), desk->output,        NULL};
  lp_desk_write_lanes(desk, lp_step_compute(&cast));
}

static void quantize_blocks(lp_desk *desk) {
  const lp_kernels *kernels = desk->sheets->kernels;
  const lp_port *scales = &desk->sheets->ports[SCALES];
  lp_conclusion rule = ((const quantizer *)desk->sheets)->rule;
  lp_row_facts *facts = desk->facts;
  memset(desk->totals->of, 0, lp_desk_row_bytes(desk)); /* blocks may be empty */
  lp_desk_sweep(desk, find_amax, merge_amax);
  kernels->conclude(&rule, facts, desk->totals->of, desk->rows.size);
  lp_desk_write_rows(desk, scales, SCALES, &facts->offset);
  if (rule.kind == LP_CONCLUDE_QUOTIENT) {
    kernels->round(&scales->codec, &facts->offset, &facts->offset, desk->rows.size);
    rule.kind = LP_CONCLUDE_DIVISOR;
    kernels->conclude(&rule, facts, desk->totals->of, desk->rows.size);
  }
  lp_desk_sweep(desk, write_values, NULL);
}

void lp_quantize_run(const lp_engine *engine, const lp_task *task) {
  static const lp_conclusion_kind kinds[] = {[LP_SCALE_FLOOR] = LP_CONCLUDE_POWER_FLOOR,
                                             [LP_SCALE_CEIL] = LP_CONCLUDE_POWER_CEIL,
                                             [LP_SCALE_NEAREST] = LP_CONCLUDE_QUOTIENT};
  static const lp_format byte = {.name = "u8", .kind = LP_UNSIGNED, .bits = 8, .has_zero = 1};
  const lp_slot *slots = task->slots;
  lp_slot scales = slots[SCALES];
  if (task->quantization.rule != LP_SCALE_NEAREST) /* the lanes hold their codes */
    scales.format = byte;

  quantizer run;
  run.rule =
      (lp_conclusion){kinds[task->quantization.rule], .largest = task->quantization.largest,
                      .tensor_scale = lp_slot_factor(engine, task, LP_QUANTIZED_TENSOR_SCALE)};
  lp_sheets_open(&run.sheets, engine, task,
                 lp_lanes_read(32, &slots[LP_QUANTIZED_X].format) &&
                     lp_lanes_hold(32, &slots[LP_QUANTIZED_VALUES].format) &&
                     lp_lanes_hold(32, &scales.format));
  run.sheets.ports[SCALES] = lp_port_of(engine, run.sheets.kernels, &scales, task->steps);
  lp_sheets_cut(&run.sheets, LP_SHEETS_REVISITED, INT64_MAX);
  lp_sheets_run(&run.sheets, quantize_blocks);
}
