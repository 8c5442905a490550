/* Drops nodes, indices, layouts and then values. Every candidate is tried as the Lua text that
 * would be handed over. */
#include "shrink.h"

#include "specimen.h"
#include "workers/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BUDGET_SECONDS = 30, HANG_SECONDS = 2, MOST_PIECES = 32, MOST_ROUNDS = 4, FEW_VALUES = 32 };

typedef struct shrinker {
  lp_lab *lab;
  const lp_outcome *failure;
  lp_specimen specimen;
  char *best;
  int successes;
  double deadline;
} shrinker;

static bool is_same_failure(const shrinker *self, const lp_case *candidate,
                            const lp_outcome *outcome) {
  const lp_outcome *failure = self->failure;
  if (outcome->verdict != LP_FAILED_CASE || outcome->history ||
      strcmp(outcome->kind, failure->kind) != 0)
    return false;
  if (failure->node < 0 || outcome->node < 0)
    return failure->node == outcome->node;
  const lp_node *was = &self->specimen.original->nodes[failure->node],
                *is = &candidate->nodes[outcome->node];
  return strcmp(was->op, is->op) == 0 && !was->gradients == !is->gradients;
}

static bool still_fails(shrinker *self) {
  char *text = lp_seconds() < self->deadline ? lp_specimen_to_lua(&self->specimen) : NULL;
  if (!text)
    return false;
  lp_corpus corpus = {.is_quiet = true};
  lp_outcome outcome = {0};
  bool is_known = self->best && strcmp(text, self->best) == 0;
  bool fails = is_known || (lp_corpus_load_text(&corpus, "shrunk", text) &&
                            lp_lab_judge(self->lab, corpus.cases, &outcome) &&
                            is_same_failure(self, corpus.cases, &outcome));
  lp_outcome_clear(&outcome);
  lp_corpus_free(&corpus);
  self->successes += fails && !is_known;
  free(fails ? self->best : text);
  self->best = fails ? text : self->best;
  return fails;
}

/* Clears a flag if the failure lasts without it. */
static void try_without(shrinker *self, bool *flag) {
  if (!*flag)
    return;
  *flag = false;
  *flag = !still_fails(self);
}

/* ---- Indices ---- */

/* Tries windows around the first wrong element, from one element up to everything. */
static bool find_window(shrinker *self) {
  lp_dimension *dimensions = self->specimen.dimensions;

  bool fails = false;
  for (int64_t width = 1, is_whole = false; !fails && !is_whole; width *= 4) {
    is_whole = true;
    LP_EACH(dimension, dimensions) {
      int64_t first = dimension->focus / width * width;
      is_whole &= dimension->length <= width;
      if (dimension->runs)
        dimension->runs[0] = (lp_run){first, lp_min(width, dimension->length - first)};
    }
    fails = still_fails(self);
  }
  return fails;
}

static lp_run *runs_without(const lp_run *runs, int64_t first, int64_t end) {
  lp_run *kept = NULL;
  int64_t at = 0;
  LP_EACH(run, runs) {
    int64_t before = lp_min(first - at, run->count), after = lp_max(end - at, 0);
    if (before > 0)
      arrput(kept, ((lp_run){run->first, before}));
    if (after < run->count)
      arrput(kept, ((lp_run){run->first + after, run->count - after}));
    at += run->count;
  }
  return kept;
}

static bool try_cut(shrinker *self, lp_dimension *dimension, int64_t first, int64_t end) {
  lp_run *before = dimension->runs;
  dimension->runs = runs_without(before, first, end);
  bool fails = dimension->runs && still_fails(self);
  lp_run *loser = fails ? before : dimension->runs;
  dimension->runs = fails ? dimension->runs : before;
  arrfree(loser);
  return fails;
}

/* Cuts out ever smaller pieces; once they are many, it tries only the first and last few. */
static void cut_dimension(shrinker *self, lp_dimension *dimension) {
  int64_t piece = 1;
  while (piece * 2 < lp_runs_length(dimension->runs))
    piece *= 2;
  for (; piece > 0; piece /= 2)
    for (int64_t first = 0, length; first < (length = lp_runs_length(dimension->runs));) {
      bool is_near_an_end = first < 2 * piece || first >= length - 2 * piece;
      if ((length > piece * MOST_PIECES && !is_near_an_end) ||
          !try_cut(self, dimension, first, first + piece))
        first += piece;
    }
}

/* ---- Values ---- */

typedef struct input {
  int tensor;
  int64_t count;
  lp_view storage;
} input;

static uint64_t exchange(const shrinker *self, input *of, int64_t index, uint64_t code) {
  of->storage.offset = lp_specimen_position(&self->specimen, of->tensor, index);
  uint64_t old = lp_view_code_at(&of->storage, of->storage.offset);
  lp_view_store(&of->storage, 0, 1, &code);
  return old;
}

static bool try_values(shrinker *self, input *of, int64_t first, int64_t end, uint64_t code) {
  uint64_t *old = calloc(end - first + 1, sizeof *old);
  for (int64_t i = first; i < end; i++)
    old[i - first] = exchange(self, of, i, code);
  bool fails = still_fails(self);
  for (int64_t i = end - 1; !fails && i >= first;
       i--) /* backwards, as elements may share a position */
    exchange(self, of, i, old[i - first]);
  free(old);
  return fails;
}

static uint64_t code_of(const lp_format *format, int64_t value) {
  uint64_t code;
  lp_format_round_integer(format, value, (lp_rounding){0}, &code);
  return code;
}

/* Keeps as few leading bits of the fraction as the failure needs. */
static void shorten_value(shrinker *self, input *of, int64_t index) {
  const lp_format *format = of->storage.format;
  uint64_t code = exchange(self, of, index, 0);
  exchange(self, of, index, code);
  for (int dropped = format->fraction_bits + format->padding_bits; dropped > 0; dropped--)
    if (code >> dropped << dropped == code ||
        try_values(self, of, index, index + 1, code >> dropped << dropped))
      return;
}

static void simplify_values(shrinker *self, input *of, int64_t first, int64_t end, int *budget) {
  const lp_format *format = of->storage.format;
  if (--*budget < 0 || try_values(self, of, first, end, code_of(format, 0)) ||
      ((end - first == of->count || end - first == 1) &&
       try_values(self, of, first, end, code_of(format, 1))))
    return;
  if (end - first > 1) {
    simplify_values(self, of, first, (first + end) / 2, budget);
    simplify_values(self, of, (first + end) / 2, end, budget);
  } else if (of->count <= FEW_VALUES) {
    shorten_value(self, of, first);
  }
}

static void simplify_input(shrinker *self, int tensor) {
  const lp_part *part = &self->specimen.parts[tensor];
  lp_tensor cut = lp_specimen_tensor(&self->specimen, tensor);
  input of = {tensor, lp_tensor_count(&cut), lp_view_at(&cut.format, part->storage, 0)};
  int budget = 8 * MOST_PIECES;
  if (of.count > 0)
    simplify_values(self, &of, 0, of.count, &budget);
}

/* ---- The whole ---- */

static void shrink_once(shrinker *self) {
  lp_specimen *specimen = &self->specimen;
  int tensor_count = (int)arrlen(specimen->original->tensors);
  for (int node = 0; node < specimen->failed_node; node++)
    try_without(self, &specimen->keeps_node[node]);
  try_without(self, &specimen->is_fused);
  for (int tensor = 0; tensor < tensor_count; tensor++)
    if (specimen->parts[tensor].storage ||
        tensor == specimen->original->nodes[specimen->failed_node].results[0])
      try_without(self, &specimen->parts[tensor].keeps_layout);
  LP_EACH(dimension, specimen->dimensions) { cut_dimension(self, dimension); }
  for (int tensor = 0; tensor < tensor_count; tensor++)
    if (lp_specimen_is_input(specimen, tensor))
      simplify_input(self, tensor);
}

static bool shrink_from(shrinker *self, const lp_case *original, int first_node) {
  bool fails = lp_specimen_take(&self->specimen, original, self->failure, first_node,
                                self->lab->options->seed);
  self->deadline = lp_seconds() + BUDGET_SECONDS;
  fails = fails && find_window(self);
  for (int round = 0; fails && round < MOST_ROUNDS && self->successes > 0; round++) {
    self->successes = 0;
    shrink_once(self);
  }
  lp_specimen_free(&self->specimen);
  return fails;
}

char *lp_shrink(lp_lab *lab, const lp_case *original, const lp_outcome *failure) {
  shrinker self = {lab, failure, .best = NULL};
  if (strcmp(failure->kind, LP_KIND_HANG) == 0) /* or each candidate would use up the budget */
    lab->target.launch.timeout = fmin(lab->target.launch.timeout, HANG_SECONDS);
  /* Most nodes fail by themselves. The others need their fused chain, or the calls before them. */
  bool is_found = (failure->node > 0 && shrink_from(&self, original, failure->node)) ||
                  shrink_from(&self, original, 0);
  if (!is_found)
    lp_fail("no smaller case fails in the same way, or none that is small enough to write out");
  return self.best;
}
