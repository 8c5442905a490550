/* Compares results with what the fast paths proved, and asks the plain definitions the rest. */
#include "judge.h"

#include "marking.h"
#include "tally.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

enum { CURVE_AUDIT_PERIOD = 1 << 17 }; /* MPFR takes up to 20 microseconds for one of those */
enum { AUDIT_PERIOD = 1 << 15, CHEAP_AUDIT_TERMS = 16, COMPOSITE_AUDIT_SHARE = 1 << 11 };

/* The bits that are all clear in a zero of either sign, or 0 if the format has at most one zero. */
static uint64_t zero_mask(const lp_format *format) {
  return lp_format_negative_zero(format) ? ~lp_format_sign_bit(format) : 0;
}

LP_CLONES static bool has_signless_zero(const lp_walk *at, const lp_tile *tile) {
  const uint64_t zeros = at->signless_zeros;
  uint64_t found = 0;
  for (int i = 0; i < (zeros ? tile->count : 0); i++)
    found |= (tile->codes[i] & zeros) == 0;
  return found;
}

/* ---- Single elements ---- */

static void report_disagreement(const lp_walk *at, int64_t index, const lp_allowed *allowed,
                                uint64_t fast_code) {
  char *message = at->judge.judgement->audit_failure;
#pragma omp critical(judgement)
  snprintf(message, sizeof at->judge.judgement->audit_failure,
           "at element %" PRId64 " a fast path and the plain definition disagree; their values are "
           "%.40s and %.40s",
           index, lp_code_text(allowed->format, fast_code).text,
           lp_code_text(allowed->format, allowed->canonical).text);
}

/* The place in a tile of the element to audit, or -1. */
static int find_audited(const lp_walk *at, int64_t first, int count) {
  int64_t place = (at->first_audit - first) & (at->audit_period - 1);
  return place < count && first + place >= at->first_audit ? (int)place : -1;
}

static void audit(const lp_walk *at, const lp_tile *tile, int i, const uint64_t *results) {
  uint64_t marks = tile->marks[i];
  if (marks & LP_MARK_UNPROVEN)
    return;
  lp_allowed allowed;
  lp_plain_element(at->judge.plan, tile->first + i, &allowed, NULL);
  bool agrees = allowed.canonical == tile->codes[i] &&
                allowed.has_canonical == !(marks & LP_MARK_UNDETERMINED);
  /* The examples of a failure check the verdicts that go the other way. */
  if (results && !(marks & LP_MARK_DIFFERS))
    agrees &= lp_allowed_holds(&allowed, results[i]);
  if (marks & LP_MARK_UNBOUNDED)
    agrees &= allowed.is_undetermined;
  if (!agrees)
    report_disagreement(at, tile->first + i, &allowed, tile->codes[i]);
}

static uint64_t marks_from_plain(const lp_walk *at, lp_tile *tile, int i, const uint64_t *results) {
  const lp_plan *plan = at->judge.plan;
  lp_allowed allowed;
  bool is_informed = tile->deferred && !at->judge.request->is_plain;
  lp_plain_element(is_informed ? tile->deferred : plan, tile->first + i, &allowed, NULL);
  tile->codes[i] = allowed.canonical;
  /* A canonical result is right under every profile, so the fast paths do not ask further. Only a
   * second result that the back end chose can displace it. */
  bool is_displaced = !lp_allowed_holds(&allowed, allowed.canonical);
  bool differs = results && (is_displaced ||
                             !lp_is_same_code(results[i], allowed.canonical, at->signless_zeros));
  /* So is one within a function's allowance of it. */
  if (differs && allowed.is_undetermined && allowed.has_canonical && plan->constants.curve) {
    allowed.is_undetermined = false;
    allowed.is_undetermined = !lp_allowed_holds(&allowed, results[i]);
  }
  if (!allowed.has_canonical || (allowed.is_undetermined && differs))
    return LP_MARK_UNDETERMINED;
  bool is_single = !is_displaced && lp_allowed_is_single(&allowed) &&
                   !(allowed.is_rounded && lp_plan_may_skip_rounding(plan));
  return (differs && !lp_allowed_holds(&allowed, results[i]) ? LP_MARK_WRONG : 0) |
         (is_single || at->is_followed ? 0 : LP_MARK_SEVERAL);
}

/* ---- Verdicts ---- */

/* Marks the differences as wrong, or as unproven if other codes may be allowed. */
LP_CLONES static void weigh_differences(const lp_walk *at, lp_tile *tile) {
  const uint64_t open =
      at->is_loose || tile->sums || tile->deferred ? LP_MARK_UNPROVEN : LP_MARK_WRONG;
  const bool has_departures_left = at->is_loose && at->judge.plan->formula->pointwise;
  const uint64_t unbounded = has_departures_left ? LP_MARK_UNPROVEN : LP_MARK_UNDETERMINED;
  const uint64_t kinked = at->is_followed ? 0 : LP_MARK_SEVERAL;
  const int count = tile->count;
  for (int i = 0; i < count; i++) {
    uint64_t marks = tile->marks[i];
    bool is_open =
        (marks & (LP_MARK_DIFFERS | LP_MARK_WRONG | LP_MARK_UNDETERMINED)) == LP_MARK_DIFFERS;
    uint64_t verdict = marks & LP_MARK_UNBOUNDED ? unbounded : open;
    tile->marks[i] = marks | (is_open ? verdict : 0) | (marks & LP_MARK_KINK ? kinked : 0);
  }
}

/* Leaves in each element's marks only what is true of it. */
static void settle(const lp_walk *at, lp_tile *tile, const uint64_t *results) {
  weigh_differences(at, tile);
  for (int i = lp_is_marked(tile, LP_MARK_UNPROVEN) ? 0 : tile->count; i < tile->count; i++)
    if (tile->marks[i] & LP_MARK_UNPROVEN)
      tile->marks[i] = marks_from_plain(at, tile, i, results);
  if (!at->judge.must_settle)
    return;
  _Alignas(64) uint64_t counts[LP_TILE] = {0};
  if (!at->judge.request->is_plain)
    lp_fast_count_values(at->judge.plan, tile, counts);
  for (int i = 0; i < tile->count; i++)
    if (counts[i] ? counts[i] > 1 : !lp_plain_is_settled(at->judge.plan, tile->first + i))
      tile->marks[i] |= LP_MARK_SEVERAL;
}

/* Adds the doubts that the elements inherit to their marks, and records those that they pass on. */
LP_CLONES static void condemn(const lp_walk *at, lp_tile *restrict tile,
                              const uint64_t *restrict results,
                              const uint64_t *restrict inherited) {
  const lp_judge *judge = &at->judge;
  const uint64_t zeros = zero_mask(judge->plan->result.format);
  const uint64_t own_doubt = judge->plan->has_signless_zero ? LP_DOUBTFUL_SIGN : LP_NO_DOUBT;
  const int count = tile->count;
  _Alignas(64) uint64_t passed_on[LP_TILE];
  for (int i = 0; i < count; i++) {
    uint64_t marks =
        tile->marks[i] | (lp_ones_if(inherited[i] == LP_DOUBTFUL_VALUE) & LP_MARK_UNDETERMINED);
    uint64_t is_signless = lp_ones_if(zeros != 0) & lp_ones_if((tile->codes[i] & zeros) == 0) &
                           lp_ones_if((inherited[i] | own_doubt) != 0);
    uint64_t is_excused = is_signless & lp_ones_if((results[i] & zeros) == 0);
    uint64_t is_wrong =
        lp_ones_if((marks & (LP_MARK_WRONG | LP_MARK_UNDETERMINED)) == LP_MARK_WRONG);
    tile->marks[i] = marks | (is_wrong & ~is_excused & LP_MARK_CONDEMNED);
    passed_on[i] = marks & (LP_MARK_UNDETERMINED | LP_MARK_SEVERAL)
                       ? LP_DOUBTFUL_VALUE
                       : is_signless & LP_DOUBTFUL_SIGN;
  }
  if (judge->doubts)
    lp_doubts_record(judge->doubts, tile->first, count, passed_on);
}

/* ---- The walk ---- */

/* It looks first, as a write for each tile would pass the cache line to and fro between threads. */
static void note_difference(lp_judgement *judgement, bool is_other_value) {
  if (__atomic_load_n(&judgement->is_canonical, __ATOMIC_RELAXED))
    __atomic_store_n(&judgement->is_canonical, false, __ATOMIC_RELAXED);
  if (is_other_value && !__atomic_load_n(&judgement->has_other_values, __ATOMIC_RELAXED))
    __atomic_store_n(&judgement->has_other_values, true, __ATOMIC_RELAXED);
}

LP_CLONES static void note_differences(const lp_judge *judge, const lp_tile *tile,
                                       const uint64_t *results) {
  const uint64_t zeros = zero_mask(judge->plan->result.format);
  uint64_t has_other = 0;
  for (int i = 0; i < tile->count; i++)
    has_other |= lp_code_difference(results[i], tile->codes[i], zeros) &
                 lp_ones_if(!(tile->marks[i] & LP_MARK_UNDETERMINED));
  note_difference(judge->judgement, has_other);
}

static void take_tile(void *context, lp_tile *tile) {
  const lp_walk *at = context;
  const lp_judge *judge = &at->judge;
  const lp_plan *plan = judge->plan;
  const size_t bytes = tile->count * sizeof(uint64_t);
  _Alignas(64) uint64_t loaded[LP_TILE], inherited[LP_TILE];
  const uint64_t *results = judge->has_results ? loaded : NULL;
  /* Its ranges do not tell which of such a composite's elements have one value. */
  bool is_vague = plan->formula->composite && judge->doubts && !tile->sums &&
                  (at->is_loose || tile->deferred || lp_plan_may_skip_rounding(plan));
  if (judge->request->is_plain || (is_vague && !tile->count_values))
    for (int i = 0; i < tile->count; i++)
      tile->marks[i] = LP_MARK_UNPROVEN;
  else if (is_vague)
    lp_mark_counted(tile);

  bool is_stored = false; /* the result's buffer already holds the canonical codes */
  if (results) {
    lp_view_load(&plan->result, tile->first, tile->count, loaded);
    is_stored = memcmp(loaded, tile->codes, bytes) == 0;
  }
  if (results && (!is_stored || (tile->deferred && lp_is_marked(tile, LP_MARK_DIFFERS)))) {
    lp_tile_unify_nans(plan->result.format, tile->count, loaded);
    lp_mark_results(at, tile, results);
  }
  int audited = find_audited(at, tile->first, tile->count);
  if (audited >= 0)
    audit(at, tile, audited, results);

  if (judge->doubts && tile->sums && !at->is_followed)
    lp_mark_hidden_sums(at, tile);
  bool inherits = judge->inherited &&
                  lp_doubts_inherit(plan, judge->inherited, tile->first, tile->count, inherited) &&
                  lp_tile_has_mark(inherited, tile->count, UINT64_MAX);
  bool is_marked = lp_is_marked(tile, judge->doubts ? UINT64_MAX : ~(uint64_t)LP_MARK_KINK);
  is_stored &= !(is_marked && lp_is_marked(tile, LP_MARK_UNPROVEN));
  if (is_marked || inherits || judge->must_settle ||
      (judge->doubts && has_signless_zero(at, tile))) {
    static const uint64_t no_doubts[LP_TILE];
    settle(at, tile, results);
    condemn(at, tile, results ? results : tile->codes, inherits ? inherited : no_doubts);
    lp_tally_tile(judge, tile);
  }
  if (results && judge->request->survey)
    lp_survey_add_tile(judge->request->survey, plan->result.format, tile, results,
                       LP_MARK_CONDEMNED);

  if (is_stored)
    return;
  if (results) {
    lp_tile_unify_nans(plan->result.format, tile->count, loaded);
    if (memcmp(loaded, tile->codes, bytes) != 0)
      note_differences(judge, tile, loaded);
  }
  if (results && judge->request->before_replacing)
    judge->request->before_replacing(judge->request->context);
  lp_view_store(&plan->result, tile->first, tile->count, tile->codes);
}

static bool clear_tile(void *context, int64_t first, int count) {
  const lp_walk *at = context;
  const lp_view *view = &at->judge.plan->result;
  const int audited = find_audited(at, first, count);
  uint64_t result;
  if (audited >= 0)
    lp_view_load(view, first + audited, 1, &result);
  const lp_clearance clearance = lp_screen_clears(&at->screen, first, count);
  if (clearance == LP_NOT_CLEARED)
    return false;
  if (clearance != LP_CANONICAL)
    note_difference(at->judge.judgement, clearance == LP_OTHER_VALUES);
  if (audited >= 0) {
    lp_tile one;
    lp_tile_start(&one, first + audited, 1, NULL);
    one.marks[0] = 0;
    lp_view_load(view, one.first, 1, one.codes);
    audit(at, &one, 0, &result);
  }
  if (at->judge.request->survey)
    lp_survey_add_canonical(at->judge.request->survey, count);
  return true;
}

/* Every failure that is shown has been derived by the plain definitions. */
static void explain(const lp_walk *at, lp_example *example) {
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

/* No departure touches integers, unless they come from an open value or may become subnormal. */
static bool is_beyond_departures(const lp_plan *plan) {
  bool is_beyond = plan->is_integer && plan->formula->pointwise &&
                   lp_flush_limit(plan->result.format, plan->flushes_result) <= 1;
  for (int i = 0; i < plan->formula->factor_count; i++)
    is_beyond &= !plan->factors[i].open_source;
  return is_beyond;
}

void lp_judge_result(const lp_judge *judge) {
  const lp_plan *plan = judge->plan;
  lp_judgement *judgement = judge->judgement;
  if (plan->result.count == 0)
    return;
  int64_t period = plan->constants.curve ? CURVE_AUDIT_PERIOD : AUDIT_PERIOD;
  while (plan->formula->composite && period < plan->term_count * COMPOSITE_AUDIT_SHARE)
    period *= 2;
  /* Long sums are dear to audit, so a result with few of them is audited only now and then. */
  int64_t choices =
      lp_max(lp_min(plan->result.count, period), plan->term_count / CHEAP_AUDIT_TERMS);
  lp_walk at = {.judge = *judge,
                .is_loose = lp_plan_is_widened(plan) && !is_beyond_departures(plan),
                .is_followed = lp_plan_is_open(plan),
                .audit_period = period,
                .is_widened = plan->formula->pointwise && lp_plan_is_widened(plan),
                .signless_zeros = plan->has_signless_zero ? zero_mask(plan->result.format) : 0,
                .first_audit = (int64_t)(judge->request->audit_seed % choices)};

  lp_survey *survey = judge->request->survey;
  if (survey)
    lp_survey_begin_result(survey, plan->target);
  bool is_screened = judge->has_results && !judge->request->is_plain && !judge->doubts &&
                     !judge->request->before_replacing &&
                     !lp_doubts_may_reach(plan, judge->inherited) &&
                     lp_screen_open(&at.screen, plan, survey);
  lp_sink sink = {take_tile, &at, is_screened ? clear_tile : NULL};
  if (plan->formula->composite)
    plan->formula->composite->fast(plan, sink);
  else if (plan->formula->pointwise)
    lp_fast_pointwise(plan, sink);
  else if (!lp_fast_product(plan, sink))
    lp_fast_sum(plan, sink);
  lp_screen_close(&at.screen);

  if (survey)
    survey->is_map_final |= judgement->wrong > 0;
  judgement->judged = judge->has_results ? plan->result.count : 0;
  for (int i = 0; i < judgement->example_count; i++)
    explain(&at, &judgement->examples[i]);
}
