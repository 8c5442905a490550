/* Finds a tile's canonical codes in f32 or f64 arithmetic, or in a table of what each code of the
 * operand gives. */
#include "screen.h"

#include "fast.h"
#include "words.h"

#include <stdlib.h>
#include <string.h>

/* A table pays once each entry is used a few times. An entry that is not proven clears nothing. */
enum { LEAST_USES = 4 };
static const uint32_t NO_ENTRY = UINT32_MAX;

/* Rounding first to 24 bits changes no result of up to 11 (Figueroa). Among f32's subnormals that
 * still holds for 8 bits: sums are exact there, as are products that do not round to zero, and a
 * quotient that is no tie lies 2^-143 or more from one. */
static bool rounds_as_through_f32(const lp_format *format) {
  const int most_bits = lp_format_least_step(format) < 0x1p-126 ? 8 : 11;
  return lp_format_precision(format) <= most_bits || lp_format_equal(format, lp_f32);
}

static bool can_use_f32(const lp_plan *plan) {
  const lp_pointwise *pointwise = plan->formula->pointwise;
  const lp_format *format = plan->factors[0].by_result.format;
  return pointwise->singles && lp_words_hold(format) &&
         lp_words_can_round(plan->result.format, plan->constants.rounding) &&
         (pointwise->always_rounds || rounds_as_through_f32(format));
}

static void take_entries(void *table, lp_tile *tile) {
  for (int i = 0; i < tile->count; i++)
    ((uint32_t *)table)[tile->first + i] = tile->marks[i] ? NO_ENTRY : tile->codes[i];
}

static uint32_t *make_table(const lp_plan *plan) {
  const lp_format *format = plan->factors[0].by_result.format;
  const int64_t count = 1LL << format->bits;
  uint32_t *table = malloc(count * sizeof *table);
  for (int64_t code = 0; code < count; code++)
    table[code] = code;
  lp_plan of_all = *plan;
  lp_view *codes = &of_all.factors[0].by_result;
  *codes = lp_view_at(format, calloc(count, sizeof(uint16_t)), 0);
  lp_view_append(codes, count, 1);
  lp_view_store_words(codes, 0, (int)count, table);
  of_all.result.count = count;
  lp_fast_pointwise(&of_all, (lp_sink){take_entries, table, NULL});
  free(codes->data);
  return table;
}

LP_CLONES static bool look_up(const lp_screen *screen, int64_t first, int count,
                              uint32_t *restrict codes) {
  const uint32_t *table = screen->table;
  lp_view_load_words(&screen->plan->factors[0].by_result, first, count, codes);
  for (int i = 0; i < count; i++)
    codes[i] = table[codes[i]];
  uint32_t is_missing = 0;
  for (int i = 0; i < count; i++)
    is_missing |= codes[i] == NO_ENTRY;
  return !is_missing;
}

static bool compute(const lp_plan *plan, int64_t first, int count, uint32_t *codes) {
  _Alignas(64) float values[LP_MAX_FACTORS][LP_TILE];
  for (int i = 0; i < plan->formula->factor_count; i++) {
    const lp_view *view = &plan->factors[i].by_result;
    lp_view_load_words(view, first, count, codes);
    lp_words_decode(view->format, count, codes, values[i]);
  }
  plan->formula->pointwise->singles(values, count);
  return lp_words_round(plan->result.format, plan->constants.rounding.saturate, count, values[0],
                        codes);
}

LP_CLONES static lp_clearance clear_curve(const lp_screen *screen, int64_t first, int count) {
  const lp_plan *plan = screen->plan;
  _Alignas(64) union {
    uint32_t codes[LP_TILE];
    float values[LP_TILE];
  } x, results, canonical;
  lp_view_load_words(&plan->factors[0].by_result, first, count, x.codes);
  lp_view_load_words(&plan->result, first, count, results.codes);
  if (!lp_fast_accept_singles(plan, count, x.values, results.values, canonical.values))
    return LP_NOT_CLEARED;
  uint32_t differs = 0, has_other_values = 0;
  for (int i = 0; i < count; i++) {
    differs |= results.codes[i] ^ canonical.codes[i];
    has_other_values |= results.values[i] != canonical.values[i];
  }
  if (differs)
    lp_view_store_words(&plan->result, first, count, canonical.codes);
  return has_other_values ? LP_OTHER_VALUES : differs ? LP_OTHER_ZEROS : LP_CANONICAL;
}

static lp_clearance clear_words(const lp_screen *screen, int64_t first, int count) {
  const lp_view *view = &screen->plan->result;
  _Alignas(64) uint32_t codes[LP_TILE], results[LP_TILE];
  if (!(screen->table ? look_up(screen, first, count, codes)
                      : compute(screen->plan, first, count, codes)))
    return LP_NOT_CLEARED;
  lp_view_load_words(view, first, count, results);
  if (memcmp(results, codes, count * sizeof *codes) == 0)
    return LP_CANONICAL;
  lp_words_unify_nans(view->format, count, results);
  if (memcmp(results, codes, count * sizeof *codes) != 0)
    return LP_NOT_CLEARED;
  lp_view_store_words(view, first, count, codes);
  return LP_CANONICAL;
}

/* Formulas that have `singles` set no marks, and in f64 their values need no rounding. */
static bool can_use_f64(const lp_plan *plan) {
  return plan->formula->pointwise->singles && !plan->constants.rounding.saturate &&
         lp_format_equal(plan->factors[0].by_result.format, lp_f64) &&
         lp_format_equal(plan->result.format, lp_f64);
}

LP_CLONES static lp_clearance clear_doubles(const lp_screen *screen, int64_t first, int count) {
  const lp_plan *plan = screen->plan;
  _Alignas(64) union {
    uint64_t codes[LP_MAX_FACTORS][LP_TILE];
    double values[LP_MAX_FACTORS][LP_TILE];
  } at;
  for (int i = 0; i < plan->formula->factor_count; i++)
    lp_view_load(&plan->factors[i].by_result, first, count, at.codes[i]);
  plan->formula->pointwise->floats(at.values, NULL, count, &plan->constants);
  lp_view_load(&plan->result, first, count, at.codes[1]);
  uint64_t differs = 0;
  for (int i = 0; i < count; i++)
    differs |= (at.codes[0][i] ^ at.codes[1][i]) | lp_ones_if(at.values[0][i] != at.values[0][i]);
  return differs ? LP_NOT_CLEARED : LP_CANONICAL;
}

bool lp_screen_open(lp_screen *screen, const lp_plan *plan, bool wants_canonical) {
  *screen = (lp_screen){.plan = plan};
  if (!plan->formula->pointwise)
    return false;
  const int bits = plan->factors[0].by_result.format->bits;
  if (plan->result.format->bits > 32) {
    screen->clear = can_use_f64(plan) ? clear_doubles : NULL;
  } else if (can_use_f32(plan)) {
    screen->clear = clear_words;
  } else if (plan->formula->factor_count > 1) {
    return false;
  } else if (bits <= 16 && plan->result.count >> bits >= LEAST_USES) {
    screen->table = make_table(plan);
    screen->clear = clear_words;
  } else if (plan->constants.curve && !wants_canonical &&
             lp_format_equal(plan->result.format, lp_f32)) {
    screen->clear = clear_curve;
  }
  return screen->clear;
}

void lp_screen_close(lp_screen *screen) { free(screen->table); }
