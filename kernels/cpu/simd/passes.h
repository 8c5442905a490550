/* The passes over a sheet. Along a row, terms are dealt in turn to PARTS partial totals, which are
 * then joined pairwise. Across, there are two. Neither order depends on the vector's width. */
#include "functions.h"
#include "select.h"

enum { PARTS = 2 * LP_GROUP, PART_VECTORS = PARTS / LANES };

typedef struct row_facts {
  reals centre, factor, offset, slope;
} row_facts;

typedef struct totals {
  words of[LP_PASS_TOTALS];
} totals;

/* One vector of a sheet. */
typedef struct spot {
  int64_t lane, place;
} spot;

/* An array's values for a vector: those from `index` on if they vary along the lanes, or one. */
INLINE reals spread(const void *array, int64_t index, bool varies) {
  return (reals)(varies ? load(array, index) : splat(((const stored_word *)array)[index]));
}

INLINE row_facts facts_of(const lp_pass *pass, int64_t row) {
  const lp_row_facts *facts = pass->facts;
  if (pass->kind == LP_PASS_SUM) /* its rows may outnumber the facts */
    return (row_facts){0};
  return (row_facts){
      spread(&facts->centre, row, pass->across), spread(&facts->factor, row, pass->across),
      spread(&facts->offset, row, pass->across), spread(&facts->slope, row, pass->across)};
}

INLINE reals upstream_at(const lp_pass *pass, spot at) { return (reals)load(pass->g, at.lane); }

INLINE reals weight_at(const lp_pass *pass, spot at) {
  return spread(pass->weight, at.place, !pass->across);
}

INLINE reals read_and_prefetch(const lp_pass *pass, spot at) {
  if (pass->upcoming.address) // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)(pass->upcoming.address + at.lane * pass->upcoming.step), 0,
                       2);
  return (reals)load(pass->x, at.lane);
}

INLINE reals result_at(const lp_pass *pass, row_facts row, spot at) {
  reals x = read_and_prefetch(pass, at), normal = (x - row.centre) * row.factor;
  switch (pass->kind) {
  case LP_PASS_RESCALE:
    return pass->across ? x * row.factor
                        : (reals)up_to(pass->length - at.place, (words)(x * row.factor), (words)x);
  case LP_PASS_MULTIPLY: return x * row.factor;
  case LP_PASS_DIVIDE: return x / row.factor;
  case LP_PASS_SHIFT: return x - row.centre - row.offset;
  case LP_PASS_NORM:
    return multiply_add(normal, weight_at(pass, at), spread(pass->bias, at.place, !pass->across));
  case LP_PASS_SOFTMAX_GRADIENT: return x * row.factor * (upstream_at(pass, at) - row.offset);
  case LP_PASS_LOG_SOFTMAX_GRADIENT: return multiply_add(-x, row.offset, upstream_at(pass, at));
  case LP_PASS_NORM_GRADIENT:
    return multiply_add(-normal, row.slope,
                        upstream_at(pass, at) * weight_at(pass, at) - row.offset) *
           row.factor;
  default: return normal * upstream_at(pass, at);
  }
}

INLINE int total_count(const lp_pass *pass) { return pass->kind == LP_PASS_MOMENTS ? 3 : 1; }

INLINE ordering ordering_of(const lp_pass *pass) {
  return (ordering){pass->kind == LP_PASS_REAL_MAXIMUM || pass->kind == LP_PASS_REAL_PLACE,
                    pass->is_unsigned ? SIGN : 0};
}

INLINE totals no_totals(const lp_pass *pass) {
  switch (pass->kind) {
  case LP_PASS_PEAK:
  case LP_PASS_REAL_MAXIMUM: return (totals){{splat(SIGN | INFINITE)}};
  case LP_PASS_INTEGER_MAXIMUM: return (totals){{splat(SIGN ^ ordering_of(pass).flip)}};
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE: return (totals){{splat(~SIGN)}};
  default: return (totals){0};
  }
}

INLINE words join(const lp_pass *pass, words a, words b) {
  switch (pass->kind) {
  case LP_PASS_REAL_MAXIMUM:
  case LP_PASS_INTEGER_MAXIMUM: return maximum_of(ordering_of(pass), a, b);
  case LP_PASS_PEAK: return (words)larger((reals)a, (reals)b);
  case LP_PASS_AMAX: return greater(a, b);
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE: return lesser(a, b);
  default: return (words)((reals)a + (reals)b);
  }
}

INLINE words place_if_found(const lp_pass *pass, reals x, reals wanted, spot at) {
  words place = (word)at.place + (pass->across ? splat(0) : lane_places());
  words found = choose(equals(ordering_of(pass), (words)x, (words)wanted), place, splat(~SIGN));
  return ordering_of(pass).of_reals ? if_exceeds((words)x & ~SIGN, splat(INFINITE), place, found)
                                    : found;
}

INLINE totals with_terms(const lp_pass *pass, totals sum, row_facts row, spot at) {
  reals x = read_and_prefetch(pass, at), d = x - row.centre, first = (reals)sum.of[0], h;
  words term = (words)x;
  switch (pass->kind) {
  case LP_PASS_DOT: return (totals){{(words)multiply_add(x, upstream_at(pass, at), first)}};
  case LP_PASS_SQUARES: return (totals){{(words)multiply_add(d, d, first)}};
  case LP_PASS_MOMENTS:
    h = upstream_at(pass, at) * weight_at(pass, at);
    return (totals){{(words)multiply_add(d, d, first), (words)(h + (reals)sum.of[1]),
                     (words)multiply_add(h, d, (reals)sum.of[2])}};
  case LP_PASS_EXPONENTIALS:
    term = (words)exp_of_negative(d);
    store(pass->to, at.lane, term);
    break;
  case LP_PASS_AMAX: term &= ~SIGN; break;
  case LP_PASS_REAL_PLACE:
  case LP_PASS_INTEGER_PLACE: term = place_if_found(pass, x, row.centre, at); break;
  default: break;
  }
  return (totals){{join(pass, term, sum.of[0])}};
}

/* The same for the vector that ends a row, if it has any of the row. */
INLINE totals with_last_terms(const lp_pass *pass, totals sum, row_facts row, spot at) {
  if (at.place >= pass->length)
    return sum;
  totals more = with_terms(pass, sum, row, at);
#pragma GCC unroll 3
  for (int k = 0; k < total_count(pass); k++)
    sum.of[k] = up_to(pass->length - at.place, more.of[k], sum.of[k]);
  return sum;
}

/* Of two vectors: a lane whose number has the bit `d` takes one of the second's, and any other one
 * of the first's. `flip` is 0 for the lower of two lanes that lie d apart, and d for the upper. */
#define SOURCE(i, d, flip) (((i) & (d) ? LANES - (d) : 0) + (i) + (flip))
#define TWO(i, ...) SOURCE(i, __VA_ARGS__), SOURCE((i) + 1, __VA_ARGS__)
#define FOUR(i, ...) TWO(i, __VA_ARGS__), TWO((i) + 2, __VA_ARGS__)
#define EIGHT(i, ...) FOUR(i, __VA_ARGS__), FOUR((i) + 4, __VA_ARGS__)
#if LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 16
#define SOURCES(...) EIGHT(0, __VA_ARGS__), EIGHT(8, __VA_ARGS__)
#elif LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 8
#define SOURCES(...) EIGHT(0, __VA_ARGS__)
#elif LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 4
#define SOURCES(...) FOUR(0, __VA_ARGS__)
#else
#define SOURCES(...) TWO(0, __VA_ARGS__)
#endif
#define JOINED(d)                                                                                  \
  join(pass, __builtin_shufflevector(a, b, SOURCES((d) % LANES, 0)),                               \
       __builtin_shufflevector(a, b, SOURCES((d) % LANES, (d) % LANES)))

/* Joins lanes that lie `distance` apart, and puts the results of both vectors in one. */
INLINE words join_lanes(const lp_pass *pass, words a, words b, int distance) {
  return distance == 8   ? JOINED(8)
         : distance == 4 ? JOINED(4)
         : distance == 2 ? JOINED(2)
                         : JOINED(1);
}

/* Leaves one vector of partial totals. */
INLINE totals parts_along(const lp_pass *pass, int64_t row) {
  const row_facts facts = facts_of(pass, row);
  const int64_t start = row * pass->pitch, whole = pass->length & -PARTS;
  totals parts[PART_VECTORS];
  for (int j = 0; j < PART_VECTORS; j += 2) {
    totals first = no_totals(pass), second = first;
    for (int64_t i = j * LANES; i < whole; i += PARTS) {
      first = with_terms(pass, first, facts, (spot){start + i, i});
      second = with_terms(pass, second, facts, (spot){start + i + LANES, i + LANES});
    }
    const int64_t i = whole + j * LANES;
    parts[j] = with_last_terms(pass, first, facts, (spot){start + i, i});
    parts[j + 1] = with_last_terms(pass, second, facts, (spot){start + i + LANES, i + LANES});
  }
  for (int k = 0; k < total_count(pass); k++)
    for (int half = PART_VECTORS / 2; half > 0; half /= 2)
      for (int j = 0; j < half; j++)
        parts[j].of[k] = join(pass, parts[j].of[k], parts[j + half].of[k]);
  return parts[0];
}

/* Takes as many rows as a vector has lanes, so that their last joins fill whole vectors. */
INLINE void total_along(const lp_pass *pass, int64_t row) {
  words parts[LP_PASS_TOTALS][LANES];
  for (int j = 0; j < LANES; j++) {
    totals of_row = row + j < pass->rows ? parts_along(pass, row + j) : no_totals(pass);
    for (int k = 0; k < total_count(pass); k++)
      parts[k][j] = of_row.of[k];
  }
  for (int k = 0; k < total_count(pass); k++) {
#pragma GCC unroll 4
    for (int round = __builtin_ctz(LANES) - 1; round >= 0; round--)
      for (int j = 0; j < 1 << round; j++)
        parts[k][j] = join_lanes(pass, parts[k][j], parts[k][j + (1 << round)], 1 << round);
    store(pass->totals[k], row, parts[k][0]);
  }
}

/* The two partial totals take turns by changing places. */
INLINE void total_across(const lp_pass *pass, int64_t row) {
  const row_facts facts = facts_of(pass, row);
  totals next = no_totals(pass), other = next;
  for (int64_t i = 0; i < pass->length; i++) {
    totals sum = with_terms(pass, next, facts, (spot){i * pass->pitch + row, i});
    next = other;
    other = sum;
  }
#pragma GCC unroll 3
  for (int k = 0; k < total_count(pass); k++)
    store(pass->totals[k], row, join(pass, next.of[k], other.of[k]));
}

INLINE void write_along(const lp_pass *pass, int64_t row) {
  const row_facts facts = facts_of(pass, row);
  for (spot at = {row * pass->pitch, 0}; at.place < pass->length;
       at.lane += LANES, at.place += LANES)
    store(pass->to, at.lane, (words)result_at(pass, facts, at));
}

INLINE void write_across(const lp_pass *pass, int64_t row) {
  const row_facts facts = facts_of(pass, row);
  for (spot at = {row, 0}; at.place < pass->length; at.lane += pass->pitch, at.place++)
    store(pass->to, at.lane, (words)result_at(pass, facts, at));
}

/* On a copy, whose kind and direction the compiler knows. */
INLINE void pass_as(lp_pass_kind kind, const lp_pass *given) {
  lp_pass pass = *given;
  pass.kind = kind;
  pass.across = true;
  for (int64_t row = 0; given->across && row < pass.rows; row += LANES)
    kind < LP_PASS_RESCALE ? total_across(&pass, row) : write_across(&pass, row);
  pass.across = false;
  for (int64_t row = 0; !given->across && row < pass.rows;
       row += kind < LP_PASS_RESCALE ? LANES : 1)
    kind < LP_PASS_RESCALE ? total_along(&pass, row) : write_along(&pass, row);
}

static void run_pass(const lp_pass *pass) {
#define CASE(kind)                                                                                 \
  case kind: pass_as(kind, pass); break
  switch (pass->kind) {
    CASE(LP_PASS_SUM);
    CASE(LP_PASS_DOT);
    CASE(LP_PASS_SQUARES);
    CASE(LP_PASS_MOMENTS);
    CASE(LP_PASS_EXPONENTIALS);
    CASE(LP_PASS_PEAK);
    CASE(LP_PASS_REAL_MAXIMUM);
    CASE(LP_PASS_INTEGER_MAXIMUM);
    CASE(LP_PASS_AMAX);
    CASE(LP_PASS_REAL_PLACE);
    CASE(LP_PASS_INTEGER_PLACE);
    CASE(LP_PASS_RESCALE);
    CASE(LP_PASS_MULTIPLY);
    CASE(LP_PASS_DIVIDE);
    CASE(LP_PASS_SHIFT);
    CASE(LP_PASS_NORM);
    CASE(LP_PASS_SOFTMAX_GRADIENT);
    CASE(LP_PASS_LOG_SOFTMAX_GRADIENT);
    CASE(LP_PASS_NORM_GRADIENT);
    CASE(LP_PASS_WEIGHT_TERMS);
  }
#undef CASE
}
