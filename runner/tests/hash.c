/* A tensor's hash covers format, shape and values, and nothing else. */
#include "hash.h"

#include <omp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static lp_tensor matrix(const char *format, int64_t rows, int64_t columns) {
  lp_tensor tensor = {*lp_format_find(format), .rank = 2, .shape = {rows, columns}};
  lp_tensor_make_contiguous(&tensor);
  return tensor;
}

static bool same(lp_tensor a, void *a_data, lp_tensor b, void *b_data) {
  return lp_hash_equal(lp_hash_tensor(&a, a_data), lp_hash_tensor(&b, b_data));
}

static void layout_and_nan_payloads_do_not_count(void **state) {
  (void)state;
  uint16_t rows[] = {1, 2, 0x7e00, 4, 5, 6}, columns[] = {99, 1, 4, 2, 5, 0xfc01, 6};
  lp_tensor transposed = matrix("f16", 2, 3);
  transposed.offset = transposed.strides[0] = 1;
  transposed.strides[1] = 2;
  assert_true(same(matrix("f16", 2, 3), rows, transposed, columns));
}

static void format_shape_and_the_sign_of_zero_count(void **state) {
  (void)state;
  uint16_t zeros[6] = {0}, signed_zeros[6] = {[5] = 0x8000};
  assert_false(same(matrix("f16", 2, 3), zeros, matrix("bf16", 2, 3), zeros));
  assert_false(same(matrix("f16", 2, 3), zeros, matrix("f16", 3, 2), zeros));
  assert_false(same(matrix("f16", 0, 3), zeros, matrix("f16", 3, 0), zeros));
  assert_false(same(matrix("f16", 2, 3), zeros, matrix("f16", 2, 3), signed_zeros));
}

static void threads_do_not_count_and_order_does(void **state) {
  (void)state;
  enum { SIDE = 1024 };
  lp_tensor tensor = matrix("u8", SIDE, SIDE);
  uint8_t *data = calloc(SIDE, SIDE);
  data[0] = 1;
  omp_set_num_threads(1);
  lp_hash values = lp_hash_tensor(&tensor, data), bytes = lp_hash_memory(data, SIDE * SIDE);
  omp_set_num_threads(3);
  assert_true(lp_hash_equal(values, lp_hash_tensor(&tensor, data)));
  assert_true(lp_hash_equal(bytes, lp_hash_memory(data, SIDE * SIDE)));

  data[0] = 0;
  data[SIDE * SIDE / 2] = 1; /* the same place in another chunk */
  assert_false(lp_hash_equal(values, lp_hash_tensor(&tensor, data)));
  assert_false(lp_hash_equal(bytes, lp_hash_memory(data, SIDE * SIDE)));
  free(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(layout_and_nan_payloads_do_not_count),
      cmocka_unit_test(format_shape_and_the_sign_of_zero_count),
      cmocka_unit_test(threads_do_not_count_and_order_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
