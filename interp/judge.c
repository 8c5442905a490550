/* Compares results with what the fast paths proved, and asks the plain definitions the rest. */
#include "judge.h"

#include "fast/fast.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

enum { AUDIT_PERIOD = 1 << 15, CHEAP_AUDIT_TERMS = 16, COMPOSITE_AUDIT_SHARE = 1 << 11 };

/* Marks that the judge adds to a tile's. An element without any is right, and has one value. */
enum {
  MARK_DIFFERS = 8,    /* from the canonical code, and is not yet known to be allowed */
  MARK_WRONG = 16,     /* proven so */
  MARK_SEVERAL = 32,   /* values are allowed */
  MARK_CONDEMNED = 64, /* wrong, and no doubt excuses it */
};

typedef struct walk {
  lp_judge judge;
  bool is_widened;         /* and pointwise: fast paths then prove a result right, but not wrong */
  bool is_followed;        /* back by its consumers, which find its values for themselves */
  bool is_loose;           /* tiles without sums prove a result right, but not wrong */
  uint64_t signless_zeros; /* zero_mask, if the sign of a zero is free */
  int64_t first_audit, audit_period;
} walk;

/* The bits that are all clear in a zero of either sign, or 0 if the format has at most one zero. */
static uint64_t zero_mask(const lp_format *format) {
  return lp_format_negative_zero(format) ? ~lp_format_sign_bit(format) : 0;
}

/* ---- Whole tiles ---- */

static bool has_mark(const lp_tile *tile, uint64_t bits) {
  return lp_tile_has_mark(tile->marks, tile->count, bits);
}

LP_CLONES static bool has_signless_zero(const walk *at, const lp_tile *tile) {
  const uint64_t zeros = at->signless_zeros;
  uint64_t found = 0;
  for (int i = 0; i < (zeros ? tile->count : 0); i++)
    found |= (tile->codes[i] & zeros) == 0;
  return found;
}

LP_INLINE bool is_same(uint64_t a, uint64_t b, uint64_t zeros) {
  return (a == b) | ((zeros != 0) & (((a | b) & zeros) == 0));
}

LP_CLONES static void mark_differences(const walk *at, lp_tile *tile,
                                       const uint64_t *restrict results) {
  const uint64_t zeros = at->signless_zeros;
  const int count = tile->count;
  for (int i = 0; i < count; i++)
    tile->marks[i] |= is_same(results[i], tile->codes[i], zeros) ? 0 : MARK_DIFFERS;
  for (int other = 0; tile->others && other < LP_MAX_OUTCOMES - 1; other++) {
    const uint64_t *restrict codes = tile->others[other];
    for (int i = 0; i < count; i++) {
      bool is_allowed =
          ((tile->marks[i] & LP_MARK_KINK) != 0) & is_same(results[i], codes[i], zeros);
      tile->marks[i] &= is_allowed ? ~(uint64_t)MARK_DIFFERS : UINT64_MAX;
    }
  }
}

LP_CLONES static void check_ranges(const walk *at, lp_tile *tile, const uint64_t *results) {
  const lp_format *format = at->judge.plan->result.format;
  const uint64_t padding = (1ULL << format->padding_bits) - 1;
  const int count = tile->count;
  _Alignas(64) double values[LP_TILE], low[LP_TILE], high[LP_TILE];
  lp_tile_values(format, count, results, values);
  lp_sums_range(tile->sums, count, false, low, high);
  for (int i = 0; i < count; i++) {
    bool is_inside = (values[i] >= low[i]) & (values[i] <= high[i]) & !(results[i] & padding);
    tile->marks[i] &= is_inside ? ~(uint64_t)MARK_DIFFERS : UINT64_MAX;
  }
  if (at->is_widened || !has_mark(tile, MARK_DIFFERS))
    return;
  lp_sums_range(tile->sums, count, true, low, high);
  for (int i = 0; i < count; i++) {
    bool is_outside = (low[i] <= high[i]) & !((values[i] >= low[i]) & (values[i] <= high[i]));
    tile->marks[i] |= (is_outside & (tile->marks[i] == MARK_DIFFERS)) ? MARK_WRONG : 0;
  }
}

/* An intermediate's consumers need to know which of its sums have one allowed value. */
static void mark_several(lp_tile *tile) {
  _Alignas(64) double low[2][LP_TILE], high[2][LP_TILE];
  for (int outer = 0; outer < 2; outer++)
    lp_sums_range(tile->sums, tile->count, outer, low[outer], high[outer]);
  for (int i = 0; i < tile->count; i++)
    if (low[0][i] < high[0][i])
      tile->marks[i] |= MARK_SEVERAL;
    else if (low[1][i] != high[1][i])
      tile->marks[i] |= LP_MARK_UNPROVEN;
}

/* Where a sum may reach its consumers unrounded, it has one value only if that needs no rounding.
 */
static void mark_unrounded(const walk *at, lp_tile *tile) {
  const lp_sums *sums = tile->sums;
  _Alignas(64) double values[LP_TILE];
  lp_tile_values(at->judge.plan->result.format, tile->count, tile->codes, values);
  for (int i = 0; i < tile->count; i++) {
    double width = sums->radius[i] + sums->below[i] + sums->above[i];
    bool is_known = width == 0 && sums->error[i] == 0;
    if (width > 0 || (is_known && (values[i] != sums->high[i] || sums->low[i] != 0)))
      tile->marks[i] |= MARK_SEVERAL;
    else if (!is_known || at->judge.plan->divisor > 1)
      tile->marks[i] |= LP_MARK_UNPROVEN;
  }
}

/* ---- Single elements ---- */

static void report_disagreement(const walk *at, int64_t index, const lp_allowed *allowed,
                                uint64_t fast_code) {
  char *message = at->judge.judgement->audit_failure;
#pragma omp critical(judgement)
  snprintf(message, sizeof at->judge.judgement->audit_failure,
           "at element %" PRId64 " a fast path and the plain definition disagree; their values are "
           "%.40s and %.40s",
           index, lp_code_text(allowed->format, fast_code).text,
           lp_code_text(allowed->format, allowed->canonical).text);
}

static void audit(const walk *at, const lp_tile *tile, int i, const uint64_t *results) {
  uint64_t marks = tile->marks[i];
  if (marks & LP_MARK_UNPROVEN)
    return;
  lp_allowed allowed;
  lp_plain_element(at->judge.plan, tile->first + i, &allowed, NULL);
  bool agrees = allowed.canonical == tile->codes[i] &&
                allowed.has_canonical == !(marks & LP_MARK_UNDETERMINED);
  /* The examples of a failure check the verdicts that go the other way. */
  if (results && !(marks & MARK_DIFFERS))
    agrees &= lp_allowed_holds(&allowed, results[i]);
  if (!agrees)
    report_disagreement(at, tile->first + i, &allowed, tile->codes[i]);
}

/* Keeps the examples with the lowest indices, so that threads do not change a message. */
static void keep_example(lp_judgement *judgement, int64_t index, uint64_t code) {
  int place = judgement->example_count;
  judgement->example_count += place < LP_MAX_EXAMPLES;
  for (; place > 0 && judgement->examples[place - 1].index > index; place--)
    if (place < LP_MAX_EXAMPLES)
      judgement->examples[place] = judgement->examples[place - 1];
  if (place < LP_MAX_EXAMPLES)
    judgement->examples[place] = (lp_example){.index = index, .code = code};
}

static uint64_t marks_from_plain(const walk *at, lp_tile *tile, int i, const uint64_t *results) {
  const lp_plan *plan = at->judge.plan;
  lp_allowed allowed;
  bool is_informed = tile->deferred && !at->judge.request->is_plain;
  lp_plain_element(is_informed ? tile->deferred : plan, tile->first + i, &allowed, NULL);
  tile->codes[i] = allowed.canonical;
  /* A canonical result is right under every profile, so the fast paths do not ask further. Only a
   * second result that the back end chose can displace it. */
  bool is_displaced = !lp_allowed_holds(&allowed, allowed.canonical);
  bool differs =
      results && (is_displaced || !is_same(results[i], allowed.canonical, at->signless_zeros));
  /* So is one within a function's allowance of it. */
  if (differs && allowed.is_undetermined && allowed.has_canonical && plan->constants.curve) {
    allowed.is_undetermined = false;
    allowed.is_undetermined = !lp_allowed_holds(&allowed, results[i]);
  }
  if (!allowed.has_canonical || (allowed.is_undetermined && differs))
    return LP_MARK_UNDETERMINED;
  bool is_single = !is_displaced && lp_allowed_is_single(&allowed) &&
                   !(allowed.is_rounded && lp_plan_may_skip_rounding(plan));
  return (differs && !lp_allowed_holds(&allowed, results[i]) ? MARK_WRONG : 0) |
         (is_single || at->is_followed ? 0 : MARK_SEVERAL);
}

/* Settles one element, and leaves in its marks only what is true of it. */
static void settle(const walk *at, lp_tile *tile, int i, const uint64_t *results) {
  const lp_plan *plan = at->judge.plan;
  uint64_t marks = tile->marks[i];
  bool is_open = marks & MARK_DIFFERS && !(marks & (MARK_WRONG | LP_MARK_UNDETERMINED));
  if (marks & LP_MARK_UNPROVEN || (is_open && (at->is_loose || tile->sums || tile->deferred)))
    marks = marks_from_plain(at, tile, i, results);
  else
    marks |=
        (is_open ? MARK_WRONG : 0) | (marks & LP_MARK_KINK && !at->is_followed ? MARK_SEVERAL : 0);
  if (at->judge.must_settle && !lp_plain_is_settled(plan, tile->first + i))
    marks |= MARK_SEVERAL;
  tile->marks[i] = marks;
}

static void settle_all(const walk *at, lp_tile *tile, const uint64_t *results,
                       const uint64_t *inherited) {
  const lp_judge *judge = &at->judge;
  const uint64_t zeros = zero_mask(judge->plan->result.format);
  const lp_view *view = &judge->plan->result;
  const uint64_t poison = judge->request->poison & lp_format_mask(view->format);
  int64_t undetermined = 0, first_poisoned = INT64_MAX;
  int wrong[LP_TILE], wrong_count = 0;
  for (int i = 0; i < tile->count; i++) {
    if (tile->marks[i] || judge->must_settle)
      settle(at, tile, i, results);
    uint64_t doubt = inherited ? inherited[i] : LP_NO_DOUBT;
    bool is_undetermined = tile->marks[i] & LP_MARK_UNDETERMINED || doubt == LP_DOUBTFUL_VALUE;
    bool is_signless =
        zeros && !(tile->codes[i] & zeros) && (doubt || judge->plan->has_signless_zero);
    if (judge->doubts)
      lp_doubts_record(judge->doubts, tile->first + i,
                       is_undetermined || tile->marks[i] & MARK_SEVERAL ? LP_DOUBTFUL_VALUE
                       : is_signless                                    ? LP_DOUBTFUL_SIGN
                                                                        : LP_NO_DOUBT);
    undetermined += is_undetermined;
    tile->marks[i] |= is_undetermined ? LP_MARK_UNDETERMINED : 0;
    bool is_wrong = results && tile->marks[i] & MARK_WRONG && !is_undetermined &&
                    !(is_signless && !(results[i] & zeros));
    if (judge->judgement->verdicts)
      judge->judgement->verdicts[tile->first + i] = is_wrong          ? LP_ELEMENT_WRONG
                                                    : is_undetermined ? LP_ELEMENT_UNDETERMINED
                                                                      : LP_ELEMENT_RIGHT;
    if (is_wrong) {
      tile->marks[i] |= MARK_CONDEMNED;
      wrong[wrong_count++] = i;
      /* `results` has lost the payloads of NaNs. */
      if (first_poisoned == INT64_MAX &&
          lp_view_code_at(view, lp_view_position(view, tile->first + i)) == poison)
        first_poisoned = tile->first + i;
    }
  }
  if (!results)
    return;
#pragma omp critical(judgement)
  {
    lp_judgement *judgement = judge->judgement;
    judgement->undetermined += undetermined;
    judgement->wrong += wrong_count;
    judgement->first_poisoned = lp_min(judgement->first_poisoned, first_poisoned);
    for (int i = 0; i < wrong_count && i < LP_MAX_EXAMPLES; i++) {
      int64_t index = tile->first + wrong[i];
      keep_example(judgement, index, lp_view_code_at(view, lp_view_position(view, index)));
    }
  }
}

/* ---- The walk ---- */

LP_CLONES static void note_differences(const lp_judge *judge, const lp_tile *tile,
                                       const uint64_t *results) {
  const uint64_t zeros = zero_mask(judge->plan->result.format);
  uint64_t has_other = 0;
  for (int i = 0; i < tile->count; i++)
    has_other |=
        !is_same(results[i], tile->codes[i], zeros) & !(tile->marks[i] & LP_MARK_UNDETERMINED);
  __atomic_store_n(&judge->judgement->is_canonical, false, __ATOMIC_RELAXED);
  if (has_other)
    __atomic_store_n(&judge->judgement->has_other_values, true, __ATOMIC_RELAXED);
}

static void take_tile(void *context, lp_tile *tile) {
  const walk *at = context;
  const lp_judge *judge = &at->judge;
  const lp_plan *plan = judge->plan;
  const size_t bytes = tile->count * sizeof(uint64_t);
  _Alignas(64) uint64_t loaded[LP_TILE], inherited[LP_TILE];
  const uint64_t *results = judge->has_results ? loaded : NULL;
  /* Only the plain definition knows which of such a composite's elements have one value. */
  bool is_vague = plan->formula->composite && judge->doubts && !tile->sums &&
                  (at->is_loose || tile->deferred || lp_plan_may_skip_rounding(plan));
  for (int i = 0; (judge->request->is_plain || is_vague) && i < tile->count; i++)
    tile->marks[i] = LP_MARK_UNPROVEN;

  bool is_stored = false; /* the result's buffer already holds the canonical codes */
  if (results) {
    lp_view_load(&plan->result, tile->first, tile->count, loaded);
    is_stored = memcmp(loaded, tile->codes, bytes) == 0;
  }
  if (results && !is_stored) {
    lp_tile_unify_nans(plan->result.format, tile->count, loaded);
    mark_differences(at, tile, results);
    if (tile->sums && has_mark(tile, MARK_DIFFERS))
      check_ranges(at, tile, results);
  }
  int64_t audited = (at->first_audit - tile->first) & (at->audit_period - 1);
  if (audited < tile->count && tile->first + audited >= at->first_audit)
    audit(at, tile, (int)audited, results);

  if (judge->doubts && tile->sums && !at->is_followed)
    mark_several(tile);
  if (judge->doubts && tile->sums && !at->is_followed && lp_plan_may_skip_rounding(plan))
    mark_unrounded(at, tile);
  bool inherits = judge->inherited &&
                  lp_doubts_inherit(plan, judge->inherited, tile->first, tile->count, inherited) &&
                  lp_tile_has_mark(inherited, tile->count, UINT64_MAX);
  bool is_marked = has_mark(tile, judge->doubts ? UINT64_MAX : ~(uint64_t)LP_MARK_KINK);
  is_stored &= !(is_marked && has_mark(tile, LP_MARK_UNPROVEN));
  if (is_marked || inherits || judge->must_settle || (judge->doubts && has_signless_zero(at, tile)))
    settle_all(at, tile, results, inherits ? inherited : NULL);
  if (results && judge->request->survey)
    lp_survey_add_tile(judge->request->survey, plan->result.format, tile, results, MARK_CONDEMNED);

  if (is_stored)
    return;
  if (results) {
    lp_tile_unify_nans(plan->result.format, tile->count, loaded);
    if (memcmp(loaded, tile->codes, bytes) != 0)
      note_differences(judge, tile, loaded);
  }
  lp_view_store(&plan->result, tile->first, tile->count, tile->codes);
}

/* Every failure that is shown has been derived by the plain definitions. */
static void explain(const walk *at, lp_example *example) {
  const lp_plan *plan = at->judge.plan;
  lp_plain_element(plan, example->index, &example->allowed, &example->derivation);
  if (lp_allowed_holds(&example->allowed, example->code))
    report_disagreement(at, example->index, &example->allowed, example->code);
  example->operand_count =
      plan->term_count == 1 && !plan->scaling.is_scaled ? plan->formula->factor_count : 0;
  for (int i = 0; i < example->operand_count; i++) {
    example->operands[i].format = plan->factors[i].by_result.format;
    lp_plan_load_terms(&plan->factors[i], example->index, 0, 1, &example->operands[i].code);
  }
}

void lp_judge_result(const lp_judge *judge) {
  const lp_plan *plan = judge->plan;
  lp_judgement *judgement = judge->judgement;
  if (plan->result.count == 0)
    return;
  /* Long sums are dear to audit, so a result with few of them is audited only now and then. */
  int64_t choices =
      lp_max(lp_min(plan->result.count, AUDIT_PERIOD), plan->term_count / CHEAP_AUDIT_TERMS);
  int64_t period = AUDIT_PERIOD;
  while (plan->formula->composite && period < plan->term_count * COMPOSITE_AUDIT_SHARE)
    period *= 2;
  walk at = {.judge = *judge,
             .is_loose = lp_plan_is_widened(plan),
             .is_followed = lp_plan_is_open(plan),
             .audit_period = period,
             .is_widened = plan->formula->pointwise && lp_plan_is_widened(plan),
             .signless_zeros = plan->has_signless_zero ? zero_mask(plan->result.format) : 0,
             .first_audit = (int64_t)(judge->request->audit_seed % choices)};

  lp_survey *survey = judge->request->survey;
  if (survey)
    lp_survey_begin_result(survey, plan->target);
  lp_sink sink = {take_tile, &at};
  if (plan->formula->composite)
    plan->formula->composite->fast(plan, sink);
  else if (plan->formula->pointwise)
    lp_fast_pointwise(plan, sink);
  else if (!lp_fast_product(plan, sink))
    lp_fast_sum(plan, sink);

  if (survey)
    survey->is_map_final |= judgement->wrong > 0;
  judgement->judged = judge->has_results ? plan->result.count : 0;
  for (int i = 0; i < judgement->example_count; i++)
    explain(&at, &judgement->examples[i]);
}
