/* Generators keep to their ranges and distributions, and depend on nothing but key and index. */
#include "inputs/generator.h"

#include "inputs/normal.h"

#include <math.h>
#include <omp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { COUNT = 1 << 17 };

static uint64_t storage[COUNT];
static double values[COUNT];

static void generate(lp_generator generator, const lp_format *format, int64_t count,
                     uint64_t ordinal) {
  lp_tensor tensor = {*format, .rank = 1, .shape = {count}, .strides = {1}};
  assert_null(lp_generator_fit(&generator, format));
  lp_generator_fill(&generator, &tensor, storage, (lp_hash){1, 2}, ordinal);
  lp_view view = lp_view_of(&tensor, storage);
  for (int64_t i = 0; i < count; i++)
    values[i] = lp_format_to_double(format, lp_view_code_at(&view, i));
}

static double share_below(double limit) {
  int count = 0;
  for (int i = 0; i < COUNT; i++)
    count += values[i] < limit;
  return (double)count / COUNT;
}

static void ranges_exclude_their_top_in_every_format(void **state) {
  (void)state;
  for (const lp_format *format = lp_formats; format->name[0]; format++) {
    if (format->kind == LP_BOOL)
      continue;
    lp_generator generators[] = {{LP_GENERATE_UNIFORM, .low = 1, .high = 4},
                                 {LP_GENERATE_INTEGERS, .first = 1, .count = 3, .scale = 1}};
    for (int i = 0; i < 2; i++) {
      generate(generators[i], format, COUNT, 0);
      assert_true(share_below(1) == 0 && share_below(4) == 1);
      assert_in_range(100 * share_below(1.9), 15, 35);
    }
  }
}

static void normal_values_follow_the_distribution(void **state) {
  (void)state;
  const double *quantiles = lp_normal_quantiles();
  for (int cell = 0; cell < LP_NORMAL_CELLS; cell++)
    assert_true(fabs(erf(quantiles[cell] / sqrt(2)) - (double)cell / LP_NORMAL_CELLS) < 1e-6);
  generate((lp_generator){LP_GENERATE_NORMAL, .low = 10, .high = 2}, lp_f32, COUNT, 0);
  for (int x = -3; x <= 3; x++)
    assert_true(fabs(share_below(10 + 2 * x) - erfc(-x / sqrt(2)) / 2) < 0.005);
}

static void bits_depend_on_the_ordinal_and_not_on_threads_or_length(void **state) {
  (void)state;
  static double first[COUNT];
  const lp_generator uniform = {LP_GENERATE_UNIFORM, .low = 0, .high = 1};
  omp_set_num_threads(3);
  generate(uniform, lp_f64, COUNT, 0);
  memcpy(first, values, sizeof first);
  omp_set_num_threads(1);
  generate(uniform, lp_f64, COUNT - 5, 0);
  assert_memory_equal(first, values, sizeof first);
  generate(uniform, lp_f64, COUNT, 1);
  for (int i = 0; i < COUNT; i++)
    assert_true(first[i] != values[i]);
}

static bool holds(double wanted, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (values[i] == wanted || (isnan(wanted) && isnan(values[i])))
      return true;
  return false;
}

static void lists_hold_the_awkward_values(void **state) {
  (void)state;
  lp_generator ties = {LP_GENERATE_MIDPOINTS, .target = lp_format_find("e4m3fn")};
  int64_t count = (int64_t)lp_generator_count(&ties, lp_f32);
  generate(ties, lp_f32, count, 0);
  const float wanted_ties[] = {0x1p-10F, -1.0625F, 464};
  for (int i = 0; i < 3; i++)
    assert_true(holds(wanted_ties[i], count) &&
                holds(nextafterf(wanted_ties[i], INFINITY), count) &&
                holds(nextafterf(wanted_ties[i], -INFINITY), count));

  lp_generator edges = {.kind = LP_GENERATE_EDGES};
  const lp_format *f16 = lp_format_find("f16");
  count = (int64_t)lp_generator_count(&edges, f16);
  generate(edges, f16, count, 0);
  const double wanted_edges[] = {0, 0x1p-24, 0x1p-14, 1, -65504, INFINITY, NAN};
  for (int i = 0; i < 7; i++)
    assert_true(holds(wanted_edges[i], count));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ranges_exclude_their_top_in_every_format),
      cmocka_unit_test(normal_values_follow_the_distribution),
      cmocka_unit_test(bits_depend_on_the_ordinal_and_not_on_threads_or_length),
      cmocka_unit_test(lists_hold_the_awkward_values),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
