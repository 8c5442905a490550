/* Reads operands as f64 values. */
#include "fast.h"
#include "words.h"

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
