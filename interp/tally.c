/* Counts wrong and undetermined elements, and keeps the first wrong ones. */
#include "tally.h"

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

LP_CLONES static int64_t count_marks(const lp_tile *tile, uint64_t mark) {
  int64_t found = 0;
  for (int i = 0; i < tile->count; i++)
    found += (tile->marks[i] & mark) != 0;
  return found;
}

/* The results that were judged have lost the payloads of NaNs, so it reads them again. */
LP_CLONES static void keep_wrong_results(const lp_judge *judge, const lp_tile *tile) {
  const lp_view *view = &judge->plan->result;
  const uint64_t poison = judge->request->poison & lp_format_mask(view->format);
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_view_load(view, tile->first, tile->count, codes);
  int64_t poisoned = INT64_MAX;
  for (int64_t i = 0; i < tile->count; i++) {
    uint64_t misfit = (~tile->marks[i] & LP_MARK_CONDEMNED) | (codes[i] ^ poison);
    poisoned = lp_min(poisoned, (int64_t)((lp_ones_if(misfit != 0) >> 1) | (tile->first + i)));
  }
#pragma omp critical(judgement)
  {
    lp_judgement *judgement = judge->judgement;
    judgement->first_poisoned = lp_min(judgement->first_poisoned, poisoned);
    for (int i = 0, kept = 0; i < tile->count && kept < LP_MAX_EXAMPLES; i++)
      if (tile->marks[i] & LP_MARK_CONDEMNED) {
        keep_example(judgement, tile->first + i, codes[i]);
        kept++;
      }
  }
}

void lp_tally_tile(const lp_judge *judge, const lp_tile *tile) {
  lp_judgement *judgement = judge->judgement;
  for (int i = 0; judgement->verdicts && i < tile->count; i++)
    judgement->verdicts[tile->first + i] = tile->marks[i] & LP_MARK_CONDEMNED ? LP_ELEMENT_WRONG
                                           : tile->marks[i] & LP_MARK_UNDETERMINED
                                               ? LP_ELEMENT_UNDETERMINED
                                               : LP_ELEMENT_RIGHT;
  if (!judge->has_results)
    return;
  const int64_t wrong = count_marks(tile, LP_MARK_CONDEMNED);
  __atomic_fetch_add(&judgement->undetermined, count_marks(tile, LP_MARK_UNDETERMINED),
                     __ATOMIC_RELAXED);
  __atomic_fetch_add(&judgement->wrong, wrong, __ATOMIC_RELAXED);
  if (wrong)
    keep_wrong_results(judge, tile);
}
