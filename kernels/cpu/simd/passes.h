/* The passes over a sheet. Along a row, terms are dealt in turn to PARTS partial totals, which are
 * then joined pairwise. Across, there are two. Neither order depends on the vector's width. */
#include "spots.h"

enum {
  PARTS = 2 * LP_GROUP,
  PART_VECTORS = PARTS / LANES,
  BAND = 8, /* places that a pass across takes at once, so that it follows the cache lines */
};

/* Loops for bf16 and f16 take long to compile, so only the sets that are built for speed get them.
 */
#ifdef LP_CONVERTS_HALF
enum { TAKES_CODES = true };
#else
enum { TAKES_CODES = false };
#endif

INLINE totals no_totals(const lp_pass *pass) {
  return (totals){{(reals)neutral_of(joint_of(pass))}};
}

/* For the vector that ends a row, if it has any of the row. */
INLINE totals with_last_terms(const lp_pass *pass, totals sum, row_facts row, spot at) {
  if (at.place >= pass->length)
    return sum;
  fetch_upcoming(pass, at);
  totals more = with_terms(pass, sum, row, at);
#pragma GCC unroll 3
  for (int k = 0; k < total_count(pass); k++)
    sum.of[k] = (reals)up_to(pass->length - at.place, (words)more.of[k], (words)sum.of[k]);
  return sum;
}

/* A sum of squares would wait for its own multiply-adds, and so takes two rows together. */
INLINE int rows_together(const lp_pass *pass) {
  return TAKES_CODES && pass->kind == LP_PASS_SQUARES ? 2 : 1;
}

INLINE void fetch_for_two(const lp_pass *pass, spot at) {
  fetch_upcoming(pass, at);
  if (pass->coding == LP_CODING_NATIVE && LP_VECTOR_BYTES == 64)
    fetch_upcoming(pass, (spot){at.row, at.place + LANES});
}

/* An exponential is too long a chain for a processor to overlap enough of them by itself. So each
 * turn begins those of the next. */
INLINE void exponentiate_along(const lp_pass *pass, row_facts facts, spot at, int64_t end,
                               totals *first, totals *second) {
  split_power next[] = {split_at(pass, facts, at),
                        split_at(pass, facts, (spot){at.row, at.place + LANES})};
  for (; at.place < end; at.place += PARTS) {
    const split_power now[] = {next[0], next[1]};
    fetch_for_two(pass, at);
    if (at.place + PARTS < end) {
      next[0] = split_at(pass, facts, (spot){at.row, at.place + PARTS});
      next[1] = split_at(pass, facts, (spot){at.row, at.place + PARTS + LANES});
    }
    *first = with_exponential(pass, *first, now[0], at);
    *second = with_exponential(pass, *second, now[1], (spot){at.row, at.place + LANES});
  }
}

/* Deals with two of the vectors of partial totals, for each row. */
INLINE void two_parts_along(const lp_pass *pass, const int64_t *rows, int part,
                            totals (*parts)[PART_VECTORS]) {
  const int64_t whole = pass->length & -PARTS;
  row_facts facts[2];
  totals first[2], second[2];
#pragma GCC unroll 2
  for (int r = 0; r < rows_together(pass); r++) {
    facts[r] = facts_of(pass, rows[r]);
    first[r] = second[r] = no_totals(pass);
  }
  if (exponentiates(pass) && whole)
    exponentiate_along(pass, facts[0], (spot){rows[0], part * LANES}, whole, first, second);
  for (int64_t i = part * LANES; !exponentiates(pass) && i < whole; i += PARTS) {
#pragma GCC unroll 2
    for (int r = 0; r < rows_together(pass); r++) {
      fetch_for_two(pass, (spot){rows[r], i});
      first[r] = with_terms(pass, first[r], facts[r], (spot){rows[r], i});
      second[r] = with_terms(pass, second[r], facts[r], (spot){rows[r], i + LANES});
    }
  }
#pragma GCC unroll 2
  for (int r = 0; r < rows_together(pass); r++) {
    const int64_t place = whole + part * LANES;
    parts[r][part] = with_last_terms(pass, first[r], facts[r], (spot){rows[r], place});
    parts[r][part + 1] = with_last_terms(pass, second[r], facts[r], (spot){rows[r], place + LANES});
  }
}

/* Leaves one vector of partial totals for each row, from `slot` on. */
INLINE void parts_along(const lp_pass *pass, int64_t row, reals (*joined)[LANES], int slot) {
  const int64_t rows[] = {row, lp_min(row + 1, pass->rows - 1)};
  totals parts[2][PART_VECTORS];
#pragma GCC unroll 1
  for (int part = 0; part < PART_VECTORS; part += 2)
    two_parts_along(pass, rows, part, parts);
  for (int r = 0; r < rows_together(pass); r++)
    for (int k = 0; k < total_count(pass); k++) {
      for (int half = PART_VECTORS / 2; half > 0; half /= 2)
        for (int j = 0; j < half; j++)
          parts[r][j].of[k] = join(joint_of(pass), parts[r][j].of[k], parts[r][j + half].of[k]);
      joined[k][slot + r] = parts[r][0].of[k];
    }
}

/* Takes as many rows at once as a vector has lanes, so that their last joins fill whole vectors. */
INLINE void total_along(const lp_pass *pass) {
  reals parts[LP_PASS_TOTALS][LANES];
  if (pass->rows < LANES)
    for (int k = 0; k < total_count(pass); k++)
#pragma GCC unroll 16
      for (int j = 0; j < LANES; j++)
        parts[k][j] = no_totals(pass).of[0];
  for (int64_t row = 0; row < pass->rows; row += LANES) {
#pragma GCC unroll 1
    for (int j = 0; j < lp_min(LANES, pass->rows - row); j += rows_together(pass))
      parts_along(pass, row + j, parts, j);
#pragma GCC unroll 3
    for (int k = 0; k < total_count(pass); k++)
      if (pass->totals[k])
        put_total(pass, k, row, join_each(joint_of(pass), parts[k]));
  }
}

/* The two partial totals take turns by changing places. They wait in `held` for the next band. */
INLINE void total_band(const lp_pass *pass, spot from, totals *held) {
  const row_facts facts = facts_of(pass, from.row);
  const int64_t end = lp_min(from.place + BAND, pass->length);
  totals next = no_totals(pass), other = next;
#pragma GCC unroll 3
  for (int k = 0; k < total_count(pass); k++)
    if (from.place) {
      next.of[k] = held[0].of[k];
      other.of[k] = held[1].of[k];
    }
#pragma GCC unroll 1
  for (spot at = from; at.place < end; at.place++) {
    fetch_upcoming(pass, at);
    totals sum = with_terms(pass, next, facts, at);
    next = other;
    other = sum;
  }
#pragma GCC unroll 3
  for (int k = 0; k < total_count(pass); k++)
    if (end < pass->length) {
      held[0].of[k] = next.of[k];
      held[1].of[k] = other.of[k];
    } else if (pass->totals[k]) {
      put_total(pass, k, from.row, join(joint_of(pass), next.of[k], other.of[k]));
    }
}

INLINE void total_across(const lp_pass *pass) {
  totals held[LP_SHEET_ROWS / LANES][2];
  for (int64_t first = 0; first < pass->rows; first += LP_SHEET_ROWS)
    for (int64_t place = 0; place < pass->length; place += BAND)
      for (int64_t i = 0; i < lp_divide_up(lp_min(pass->rows - first, LP_SHEET_ROWS), LANES); i++)
        total_band(pass, (spot){first + i * LANES, place}, held[i]);
}

/* A ragged line ends with a vector that overlaps the one before it, unless it works in place. */
INLINE int64_t last_start(const lp_pass *pass, int64_t count) {
  return pass->kind == LP_PASS_RESCALE ? count : lp_max(count - LANES, 0);
}

INLINE void write_along(const lp_pass *pass) {
  const int64_t last = last_start(pass, pass->length);
  for (int64_t row = 0; row < pass->rows; row++) {
    const row_facts facts = facts_of(pass, row);
    for (spot at = {row, 0}; at.place < last; at.place += LANES) {
      fetch_upcoming(pass, at);
      write_at(pass, facts, at);
    }
    fetch_upcoming(pass, (spot){row, last});
    if (pass->kind != LP_PASS_RESCALE)
      write_at(pass, facts, (spot){row, last});
  }
}

INLINE void write_across(const lp_pass *pass) {
  const int64_t last = last_start(pass, pass->rows);
  for (int64_t place = 0; place < pass->length; place += BAND)
    for (int64_t row = 0; row < pass->rows; row += LANES) {
      spot at = {lp_min(row, last), place};
      const row_facts facts = facts_of(pass, at.row);
#pragma GCC unroll 1
      for (; at.place < lp_min(place + BAND, pass->length); at.place++) {
        fetch_upcoming(pass, at);
        write_at(pass, facts, at);
      }
    }
}

INLINE void go_along(const lp_pass *pass) {
  pass->kind < LP_PASS_RESCALE ? total_along(pass) : write_along(pass);
}

/* On a copy, whose kind, coding and direction the compiler knows. It also knows the length of the
 * blocks of MX and NVFP4, which are too short for a loop. */
INLINE void pass_as(lp_pass_kind kind, lp_coding coding, const lp_pass *given) {
  const bool has_blocks =
      TAKES_CODES && (kind == LP_PASS_AMAX || kind == LP_PASS_MULTIPLY || kind == LP_PASS_DIVIDE);
  lp_pass pass = *given;
  pass.kind = kind;
  pass.coding = coding;
  if (given->across) {
    pass.across = true;
    if (TAKES_CODES && kind == LP_PASS_VECTOR_GRADIENTS && pass.length == 1) {
      pass.length = 1;
      total_across(&pass);
    } else {
      kind < LP_PASS_RESCALE ? total_across(&pass) : write_across(&pass);
    }
    return;
  }
  pass.across = false;
  if (has_blocks && kind != LP_PASS_MULTIPLY && pass.length == 16) {
    pass.length = 16;
    go_along(&pass);
  } else if (has_blocks && kind != LP_PASS_DIVIDE && pass.length == 32) {
    pass.length = 32;
    go_along(&pass);
  } else {
    go_along(&pass);
  }
}

INLINE void pass_in_any_coding(lp_pass_kind kind, const lp_pass *pass) {
  const bool takes_codes = TAKES_CODES && kind != LP_PASS_RESCALE && kind != LP_PASS_INTEGER_SUM &&
                           kind != LP_PASS_INTEGER_MAXIMUM && kind != LP_PASS_INTEGER_PLACE;
  if (takes_codes && pass->coding == LP_CODING_UPPER)
    pass_as(kind, LP_CODING_UPPER, pass);
  else if (takes_codes && pass->coding == LP_CODING_HALF)
    pass_as(kind, LP_CODING_HALF, pass);
  else
    pass_as(kind, LP_CODING_NATIVE, pass);
}

// clang-format off
#define EACH_PASS(DO)                                                                              \
  DO(SUM) DO(INTEGER_SUM) DO(SQUARES) DO(MOMENTS) DO(EXPONENTIALS) DO(WEIGHED_EXPONENTIALS)        \
  DO(VECTOR_GRADIENTS) DO(PEAK) DO(REAL_MAXIMUM) DO(INTEGER_MAXIMUM) DO(AMAX) DO(REAL_PLACE)       \
  DO(INTEGER_PLACE) DO(RESCALE) DO(MULTIPLY) DO(DIVIDE) DO(SHARES) DO(SHIFT) DO(NORM)              \
  DO(RMS_NORM) DO(SOFTMAX_GRADIENT) DO(LOG_SOFTMAX_GRADIENT) DO(NORM_GRADIENT)
// clang-format on

/* One function for them all would be slow to compile, and would share out its registers badly. */
#define DEFINE_PASS(KIND)                                                                          \
  static void pass_##KIND(const lp_pass *pass) { pass_in_any_coding(LP_PASS_##KIND, pass); }
EACH_PASS(DEFINE_PASS)

static void run_pass(const lp_pass *pass) {
#define LIST_PASS(KIND) [LP_PASS_##KIND] = pass_##KIND,
  static void (*const passes[])(const lp_pass *) = {EACH_PASS(LIST_PASS)};
  passes[pass->kind](pass);
}
