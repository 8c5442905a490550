/* What each kind of pass computes at one vector of its sheet. */
#ifndef LPRUN_CPU_SPOTS_H
#define LPRUN_CPU_SPOTS_H

#include "decode.h"
#include "encode.h"
#include "functions.h"
#include "joins.h"
#include "select.h"

typedef struct row_facts {
  reals centre, factor, offset, slope;
} row_facts;

/* Integers too are held as reals, since GCC copies a register wherever a loop changes its type. */
typedef struct totals {
  reals of[LP_PASS_TOTALS];
} totals;

typedef struct spot {
  int64_t row, place;
} spot;

/* An array's values for a vector: those from `index` on if they vary along the lanes, or one. */
INLINE reals spread(const void *array, int64_t index, bool varies) {
  return (reals)(varies ? load(array, index) : splat(((const stored_word *)array)[index]));
}

INLINE row_facts facts_at(const lp_row_facts *facts, int64_t index, bool vary) {
  return (row_facts){spread(&facts->centre, index, vary), spread(&facts->factor, index, vary),
                     spread(&facts->offset, index, vary), spread(&facts->slope, index, vary)};
}

INLINE row_facts facts_of(const lp_pass *pass, int64_t row) {
  return pass->kind == LP_PASS_VECTOR_GRADIENTS ? (row_facts){0}
                                                : facts_at(pass->facts, row, pass->across);
}

INLINE int64_t index_in(const lp_pass *pass, lp_grid grid, spot at) {
  return pass->across ? at.place * grid.pitch + at.row : at.row * grid.pitch + at.place;
}

INLINE reals value_at(const lp_pass *pass, lp_grid grid, spot at) {
  const int bytes = pass->coding == LP_CODING_NATIVE ? LANE_BYTES : 2;
  return (reals)decode_vector(&(decoder){.fraction_shift = 16},
                              (const char *)grid.start + index_in(pass, grid, at) * bytes,
                              pass->coding, bytes);
}

INLINE reals lanes_at(const lp_pass *pass, spot at) {
  return (reals)load(pass->lanes.start, index_in(pass, pass->lanes, at));
}

INLINE void set_lanes(const lp_pass *pass, spot at, reals value) {
  store(pass->lanes.start, index_in(pass, pass->lanes, at), (words)value);
}

INLINE reals vector_at(const lp_pass *pass, const void *vector, spot at) {
  return pass->across ? spread(vector, at.place, false)
                      : value_at(pass, (lp_grid){(void *)vector, 0}, at);
}

INLINE reals weighted_upstream(const lp_pass *pass, spot at) {
  return value_at(pass, pass->g, at) * vector_at(pass, pass->weight, at);
}

INLINE int fetch_count(const lp_pass *pass) {
  switch (pass->kind) {
  case LP_PASS_RESCALE:
  case LP_PASS_VECTOR_GRADIENTS:
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE:
  case LP_PASS_SHARES: return 0;
  case LP_PASS_EXPONENTIALS:
  case LP_PASS_WEIGHED_EXPONENTIALS:
  case LP_PASS_NORM_GRADIENT: return 2;
  default: return 1;
  }
}

INLINE void fetch_upcoming(const lp_pass *pass, spot at) {
  const int64_t step = pass->coding == LP_CODING_NATIVE ? pass->upcoming_step : 2;
#pragma GCC unroll 2
  for (int k = 0; k < fetch_count(pass); k++)
    fetch_later(pass->upcoming[k], index_in(pass, pass->x, at) * step);
}

INLINE reals result_at(const lp_pass *pass, row_facts row, spot at) {
  switch (pass->kind) {
  case LP_PASS_RESCALE:
    return pass->across
               ? lanes_at(pass, at) * row.factor
               : (reals)up_to(pass->length - at.place, (words)(lanes_at(pass, at) * row.factor),
                              (words)lanes_at(pass, at));
  case LP_PASS_SHARES: return lanes_at(pass, at) * row.factor;
  case LP_PASS_SOFTMAX_GRADIENT:
    return lanes_at(pass, at) * row.factor * (value_at(pass, pass->g, at) - row.offset);
  case LP_PASS_LOG_SOFTMAX_GRADIENT:
    return multiply_add(-lanes_at(pass, at), row.offset, value_at(pass, pass->g, at));
  default: break;
  }
  reals x = value_at(pass, pass->x, at), normal = (x - row.centre) * row.factor;
  switch (pass->kind) {
  case LP_PASS_MULTIPLY: return x * row.factor;
  case LP_PASS_DIVIDE: return x / row.factor;
  case LP_PASS_SHIFT: return x - row.centre - row.offset;
  case LP_PASS_RMS_NORM: return x * row.factor * vector_at(pass, pass->weight, at);
  case LP_PASS_NORM:
    return multiply_add(normal, vector_at(pass, pass->weight, at), vector_at(pass, pass->bias, at));
  default:
    return multiply_add(-normal, row.slope, weighted_upstream(pass, at) - row.offset) * row.factor;
  }
}

INLINE void write_at(const lp_pass *pass, row_facts row, spot at) {
  const reals result = result_at(pass, row, at);
  const int64_t index = index_in(pass, pass->to, at);
  if (pass->kind < LP_PASS_SHARES)
    set_lanes(pass, at, result);
  else if (pass->coding == LP_CODING_NATIVE)
    store(pass->to.start, index, (words)result);
  else
    encode_vector(&BF16_ENCODER, (char *)pass->to.start + 2 * index, (words)result, pass->coding,
                  2);
}

INLINE int total_count(const lp_pass *pass) {
  return pass->kind == LP_PASS_MOMENTS || pass->kind == LP_PASS_WEIGHED_EXPONENTIALS ? 3
         : pass->kind == LP_PASS_VECTOR_GRADIENTS                                    ? 2
                                                                                     : 1;
}

INLINE joint joint_of(const lp_pass *pass) {
  switch (pass->kind) {
  case LP_PASS_INTEGER_SUM: return INTEGER_SUM;
  case LP_PASS_PEAK: return LARGER_REAL;
  case LP_PASS_REAL_MAXIMUM:
  case LP_PASS_INTEGER_MAXIMUM:
  case LP_PASS_AMAX: return GREATER_INTEGER;
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE: return LESSER_INTEGER;
  default: return REAL_SUM;
  }
}

/* A real's rank is a signed integer in the same order. Those of negative NaNs wrap round to the
 * top.
 */
static const word NEGATIVE_NANS = ((word)1 << FRACTION_BITS) - 1;

INLINE words mirror_negatives(words a) {
  return a ^ ((words)((signed_words)a >> (LP_LANE_BITS - 1)) & ~SIGN);
}

INLINE words rank_of(const lp_pass *pass, words value) {
  return pass->kind == LP_PASS_REAL_MAXIMUM ? mirror_negatives(value) - NEGATIVE_NANS
                                            : value ^ (pass->is_unsigned ? SIGN : 0);
}

INLINE void put_total(const lp_pass *pass, int k, int64_t row, reals total) {
  words bits = (words)total;
  if (pass->kind == LP_PASS_VECTOR_GRADIENTS)
    bits = (words)((reals)load(pass->totals[k], row) + total);
  else if (pass->kind == LP_PASS_REAL_MAXIMUM)
    bits = mirror_negatives(bits + NEGATIVE_NANS);
  else if (pass->kind == LP_PASS_INTEGER_MAXIMUM)
    bits = rank_of(pass, bits);
  store(pass->totals[k], row, bits);
}

INLINE words place_if_found(const lp_pass *pass, words x, words wanted, spot at) {
  const bool of_reals = pass->kind == LP_PASS_REAL_PLACE;
  words place = (word)at.place + (pass->across ? splat(0) : lane_places());
  words found = choose(equals((ordering){of_reals, 0}, x, wanted), place, splat(~SIGN));
  return of_reals ? if_exceeds(x & ~SIGN, splat(INFINITE), place, found) : found;
}

INLINE bool exponentiates(const lp_pass *pass) {
  return pass->kind == LP_PASS_EXPONENTIALS || pass->kind == LP_PASS_WEIGHED_EXPONENTIALS;
}

INLINE split_power split_at(const lp_pass *pass, row_facts row, spot at) {
  return split_for_power(at_least(value_at(pass, pass->x, at) - row.centre, -EXP_REACH));
}

INLINE totals with_exponential(const lp_pass *pass, totals sum, split_power split, spot at) {
  const reals e = value_of(power_from(split.exponent, split.rest));
  set_lanes(pass, at, e);
  if (pass->kind == LP_PASS_EXPONENTIALS)
    return (totals){{e + sum.of[0]}};
  const reals g = value_at(pass, pass->g, at);
  return (totals){{e + sum.of[0], multiply_add(g, e, sum.of[1]), g + sum.of[2]}};
}

INLINE totals with_terms(const lp_pass *pass, totals sum, row_facts row, spot at) {
  if (exponentiates(pass))
    return with_exponential(pass, sum, split_at(pass, row, at), at);
  if (pass->kind == LP_PASS_VECTOR_GRADIENTS)
    row = facts_at(pass->facts, at.place, !pass->across);
  const reals first = sum.of[0], second = sum.of[1], third = sum.of[2];
  reals x = value_at(pass, pass->x, at), d = x - row.centre, g;
  words term = (words)x;
  switch (pass->kind) {
  case LP_PASS_SQUARES: return (totals){{multiply_add(d, d, first)}};
  case LP_PASS_MOMENTS:
    g = weighted_upstream(pass, at);
    return (totals){{multiply_add(d, d, first), g + second, multiply_add(g, d, third)}};
  case LP_PASS_VECTOR_GRADIENTS:
    g = value_at(pass, pass->g, at);
    return (totals){{d * row.factor * g + first, g + second}};
  case LP_PASS_REAL_MAXIMUM:
  case LP_PASS_INTEGER_MAXIMUM: term = rank_of(pass, term); break;
  case LP_PASS_AMAX: term &= ~SIGN; break;
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE: term = place_if_found(pass, term, (words)row.centre, at); break;
  default: break;
  }
  return (totals){{join(joint_of(pass), (reals)term, first)}};
}

#endif
