/* Runs max and argmax. A sheet's maximum is found first, and then where it lies. */
#include "desk.h"

#include <string.h>

enum { MAXIMUM, PLACE };

static const lp_format *format_of(const lp_desk *desk) {
  return &desk->sheets->task->slots[1].format;
}

static void find_maximum(lp_desk *desk, lp_totals *totals) {
  const lp_format *format = format_of(desk);
  lp_pass pass = lp_desk_pass(
      desk, format->kind == LP_FLOAT ? LP_PASS_REAL_MAXIMUM : LP_PASS_INTEGER_MAXIMUM, totals);
  pass.is_unsigned = format->kind == LP_UNSIGNED;
  pass.upcoming[0] = lp_desk_upcoming(desk, 1);
  desk->sheets->kernels->pass(&pass);
}

static void merge_maxima(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_maxima(desk, format_of(desk), totals, later);
}

static void run_max(lp_desk *desk) {
  lp_desk_sweep(desk, find_maximum, merge_maxima);
  lp_desk_write_rows(desk, &desk->sheets->ports[0], 0, &desk->totals->of[MAXIMUM]);
}

static int64_t integer_at(const lp_row_array *array, int64_t row, int lane_bits) {
  int32_t narrow;
  int64_t wide;
  if (lane_bits == 32)
    return memcpy(&narrow, array->lanes + 4 * row, 4), narrow;
  return memcpy(&wide, array->lanes + 8 * row, 8), wide;
}

/* A sheet's places follow one another in row-major order. */
static int64_t first_place(const lp_desk *desk) {
  const lp_tiling *places = &desk->sheets->places;
  int64_t place = 0;
  for (int i = places->rank - 1; i >= 0; i--)
    place = place * places->loops[i]->length + desk->places.starts[i];
  return place;
}

static void find_place(lp_desk *desk, lp_totals *totals) {
  const lp_kernels *kernels = desk->sheets->kernels;
  lp_row_facts facts;
  find_maximum(desk, totals);
  memcpy(&facts.centre, &totals->of[MAXIMUM], lp_desk_row_bytes(desk));
  lp_pass pass = lp_desk_pass(
      desk, format_of(desk)->kind == LP_FLOAT ? LP_PASS_REAL_PLACE : LP_PASS_INTEGER_PLACE, totals);
  pass.facts = &facts;
  pass.totals[0] = &totals->of[PLACE];
  kernels->pass(&pass);
  const int64_t first = first_place(desk), rows = desk->rows.size;
  for (int64_t row = 0, lane_bits = kernels->lane_bits; row < rows; row++)
    totals->places[row] = first + integer_at(&totals->of[PLACE], row, (int)lane_bits);
}

/* A later place wins where the maximum changes, unless that was NaN. */
static void merge_places(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  const lp_kernels *kernels = desk->sheets->kernels;
  const lp_step unequal = {.term = LP_TERM_NE, .argument_count = 2};
  const int64_t rows = desk->rows.size;
  lp_row_array before, changed, was_nan;
  memcpy(&before, &totals->of[MAXIMUM], lp_desk_row_bytes(desk));
  merge_maxima(desk, totals, later);
  kernels->selection(&unequal, format_of(desk), &changed,
                     (const void *[]){&before, &totals->of[MAXIMUM]}, rows);
  kernels->selection(&unequal, format_of(desk), &was_nan, (const void *[]){&before, &before}, rows);
  for (int64_t row = 0, lane_bits = kernels->lane_bits; row < rows; row++) {
    int64_t wins =
        integer_at(&was_nan, row, (int)lane_bits) - integer_at(&changed, row, (int)lane_bits);
    totals->places[row] ^= (totals->places[row] ^ later->places[row]) & wins;
  }
}

static void run_argmax(lp_desk *desk) {
  lp_desk_sweep(desk, find_place, merge_places);
  lp_desk_write_rows(desk, &desk->sheets->ports[0], 0, desk->totals->places);
}

void lp_maximum_run(const lp_engine *engine, const lp_task *task) {
  const bool finds_places = task->steps[0].term == LP_TERM_ARGMAX;
  lp_sheets sheets;
  lp_sheets_open(&sheets, engine, task, lp_lanes_hold(32, &task->slots[1].format));
  if (finds_places)
    sheets.ports[0] = lp_port_of(engine, engine->isa.lanes_64, &task->slots[0], &task->steps[0]);
  lp_sheets_cut(&sheets, LP_SHEETS_READ_ONCE, INT64_MAX);
  lp_sheets_run(&sheets, finds_places ? run_argmax : run_max);
}
