/* Deals cases out to shards by estimated cost. Only the cases decide, in integer arithmetic, so
 * every machine finds the same split. */
#include "corpus.h"

#include <stdlib.h>
#include <string.h>

/* In bytes' worth of generating, hashing and judging. */
enum { NODE_COST = 8000, TERMS_PER_BYTE = 8 };

typedef struct item {
  int64_t cost;
  const lp_case *described;
} item;

static int64_t estimate_cost(const lp_case *described) {
  int64_t cost = 0;
  LP_EACH(note, described->notes) { cost += NODE_COST + (int64_t)note->work / TERMS_PER_BYTE; }
  LP_EACH(storage, described->storages) {
    cost += storage->is_used ? (int64_t)lp_storage_bytes(storage) : 0;
  }
  return lp_min(cost, INT64_MAX >> 32) * described->repeats;
}

static int by_falling_cost(const void *a, const void *b) {
  const item *first = a, *second = b;
  int order = (first->cost < second->cost) - (first->cost > second->cost);
  return order ? order : strcmp(first->described->id, second->described->id);
}

/* Each case, dearest first, goes to the shard that has least so far. */
static bool *choose(const lp_case *cases, lp_shard shard) {
  size_t count = arrlenu(cases);
  item *items = calloc(count + 1, sizeof *items);
  int64_t *loads = calloc(shard.count, sizeof *loads);
  bool *is_kept = calloc(count + 1, sizeof *is_kept);
  for (size_t i = 0; i < count; i++)
    items[i] = (item){estimate_cost(&cases[i]) + 1, &cases[i]};
  qsort(items, count, sizeof *items, by_falling_cost);
  for (const item *next = items; next < items + count; next++) {
    int lightest = 0;
    for (int other = 1; other < shard.count; other++)
      lightest = loads[other] < loads[lightest] ? other : lightest;
    loads[lightest] += next->cost;
    is_kept[next->described - cases] = lightest + 1 == shard.number;
  }
  free(loads);
  free(items);
  return is_kept;
}

bool lp_corpus_keep_shard(lp_corpus *corpus, lp_shard shard) {
  if (arrlen(corpus->cases) < shard.count)
    return lp_fail("%td cases cannot make %d shards", arrlen(corpus->cases), shard.count);
  corpus->whole = lp_cases_digest(corpus->cases);
  bool *is_kept = choose(corpus->cases, shard);
  int kept = 0;
  LP_EACH(test, corpus->tests) {
    int first = test->first_case, end = first + test->selected_count;
    test->first_case = kept;
    for (int index = first; index < end; index++)
      if (is_kept[index])
        corpus->cases[kept++] = corpus->cases[index];
      else
        lp_case_free(&corpus->cases[index]);
    test->selected_count = kept - test->first_case;
  }
  arrsetlen(corpus->cases, kept);
  free(is_kept);
  return true;
}
