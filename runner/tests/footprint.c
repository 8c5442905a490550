/* A footprint is the bits of a tensor's elements, in any format and layout and across pieces. */
#include "execution/footprint.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { PIECES = 3, BYTES = PIECES * LP_PIECE_BYTES - 8 };

/* Reversed, transposed and stepped, with a broadcast axis. It nearly fills the storage. */
static lp_tensor scattered(const char *format, int64_t step, int64_t offset) {
  lp_tensor tensor = {*lp_format_find(format), .rank = 3};
  const int64_t pitch = 7 * step + 2, rows = 8 * BYTES / tensor.format.bits / pitch - 1;
  memcpy(tensor.shape, (int64_t[]){7, 2, rows}, sizeof(int64_t[3]));
  memcpy(tensor.strides, (int64_t[]){step, 0, -pitch}, sizeof(int64_t[3]));
  tensor.offset = offset + (rows - 1) * pitch;
  return tensor;
}

static void masks_hold_just_the_elements(void **state) {
  (void)state;
  static const char *const formats[] = {"e2m1", "e2m3", "i8", "bf16", "tf32", "f64"};
  for (int i = 0; i < 18; i++) {
    const lp_tensor tensor = scattered(formats[i % 6], 1 + i / 6, i % 5);
    const lp_view view = lp_view_of(&tensor, NULL);
    static uint8_t expected[BYTES];
    memset(expected, 0, sizeof expected);
    for (int64_t index = 0; index < view.count; index++) {
      const int64_t first = lp_view_position(&view, index) * tensor.format.bits;
      for (int64_t bit = first; bit < first + tensor.format.bits; bit++)
        expected[bit / 8] |= 1 << bit % 8;
    }
    for (int64_t piece = 0; piece < PIECES; piece++) {
      _Alignas(64) uint8_t mask[LP_PIECE_BYTES];
      const size_t size = lp_piece_bytes(BYTES, piece);
      lp_footprint_mask(&tensor, piece, size, mask);
      assert_memory_equal(mask, expected + piece * LP_PIECE_BYTES, size);
    }
  }
}

static void one_shared_element_is_a_meeting(void **state) {
  (void)state;
  const lp_tensor even = scattered("e2m1", 2, 0), odd = scattered("e2m1", 2, 1);
  assert_false(lp_footprints_may_meet(&even, &odd, BYTES));
  lp_tensor last = {odd.format, .offset = odd.offset};
  assert_true(lp_footprints_may_meet(&last, &odd, BYTES));
  assert_false(lp_footprints_may_meet(&last, &even, BYTES));
  last = (lp_tensor){*lp_u8, .offset = odd.offset / 2};
  assert_true(lp_footprints_may_meet(&last, &even, BYTES));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(masks_hold_just_the_elements),
                                     cmocka_unit_test(one_shared_element_is_a_meeting)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
