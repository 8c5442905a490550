/* Reads operands as f64 values. */
#include "fast.h"
#include "words.h"

#include <stdlib.h>

LP_CLONES void lp_tile_read(const lp_view *view, int64_t first, int count, double *values) {
  if (lp_words_hold(view->format)) {
    _Alignas(64) uint32_t words[LP_TILE];
    _Alignas(64) float singles[LP_TILE];
    lp_view_load_words(view, first, count, words);
    lp_words_decode(view->format, count, words, singles);
    for (int i = 0; i < count; i++)
      values[i] = singles[i];
    return;
  }
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_view_load(view, first, count, codes);
  lp_tile_values(view->format, count, codes, values);
}

typedef struct reading {
  const lp_view *view;
  double *values;
} reading;

static void read_tile(const void *context, int64_t first, int count) {
  const reading *self = context;
  lp_tile_read(self->view, first, count, self->values + first);
}

double *lp_plan_read_all(const lp_plan *plan, int tensor) {
  const lp_view view = lp_view_of(plan->tensors[tensor], plan->data[tensor]);
  double *values = malloc((view.count + 1) * sizeof *values);
  lp_share(view.count, LP_TILE, 1, read_tile, &(reading){&view, values});
  return values;
}
