/* That the quick ways of running a map give what the slow ones do, on every instruction set. */
#include "sketch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const lp_backend *plugin;

static void run(const sketch *draft, const char *isa) {
  lp_session session = {
      .size = sizeof session, .setting_count = 1, .settings = &(lp_setting){"isa", isa}};
  assert_int_equal(plugin->open(&session), LP_DONE);
  assert_int_equal(sketch_run(draft, plugin, &session, 1), LP_DONE);
  plugin->close(&session);
}

/* The widths fall on either side of a vector, a strip and a tile. y is a column, a row or a scalar.
 */
static void broadcasts_equal_copies(void **state) {
  (void)state;
  static const int64_t widths[] = {2, 3, 16, 48, 97, 1030, 2049, 4096, 4097, 4112};
  static const char *const formats[] = {"f32", "bf16", "f16", "e4m3fn", "e2m1", "f64", "i8"};
  const char *const *isas = plugin->options[0].values;
  for (int trial = 0, isa = 0; trial < 3 * COUNT(widths) * COUNT(formats); trial++) {
    const int64_t width = widths[trial % COUNT(widths)], height = 2 + 8192 / width;
    const lp_format *format = format_named(formats[trial % COUNT(formats)]);
    const shape full = {2, {height, width}};
    const shape part = {2, {trial % 3 == 0 ? height : 1, trial % 3 == 1 ? width : 1}};
    sketch draft;
    sketch_start(&draft, trial);
    const int x = sketch_tensor(&draft, format, full), y = sketch_tensor(&draft, format, part);
    const int copy = sketch_tensor(&draft, format, full);
    for (int64_t i = 0; i < height * width; i++)
      sketch_set_code(&draft, copy, i,
                      sketch_code(&draft, y, i / width % part.lengths[0] + i % part.lengths[1]));
    const int quick = sketch_tensor(&draft, format, full),
              slow = sketch_tensor(&draft, format, full);
    sketch_node(&draft, "sub", x, y, quick);
    sketch_node(&draft, "sub", x, copy, slow);
    isa = isas[isa + 1] ? isa + 1 : 0;
    for (int i = 0; i < 2; i++) {
      run(&draft, isas[i * isa]);
      if (sketch_difference(&draft, quick, &draft, slow) >= 0)
        fail_msg("trial %d differs on %s", trial, isas[i * isa]);
    }
    sketch_free(&draft);
  }
}

/* Every set rounds two vectors as the plain one rounds each: all ties, and their neighbours. */
static void bytes_round_alike(void **state) {
  (void)state;
  static const char *const formats[] = {"e5m2", "e3m4", "e4m3fn", "e5m2fnuz", "e3m2", "e2m1"};
  static const uint16_t bottoms[] = {0, 1, 0xffff};
  const shape size = {1, {COUNT(bottoms) << 16}};
  for (int trial = 0; trial < 2 * COUNT(formats); trial++) {
    sketch draft;
    sketch_start(&draft, trial);
    const int x = sketch_tensor(&draft, format_named("f32"), size);
    const int y = sketch_tensor(&draft, format_named(formats[trial / 2]), size);
    const int plain = sketch_tensor(&draft, format_named(formats[trial / 2]), size);
    for (int64_t i = 0; i < size.lengths[0]; i++)
      sketch_set_code(&draft, x, i, i << 16 | bottoms[i >> 16]);
    sketch_node(&draft, "cast", x, LP_NO_TENSOR, plain);
    sketch_integer(&draft, "saturate", trial % 2);
    run(&draft, "plain");
    draft.nodes->results[0] = y;
    for (const char *const *isa = plugin->options[0].values; *isa; isa++) {
      run(&draft, *isa);
      if (sketch_difference(&draft, y, &draft, plain) >= 0)
        fail_msg("trial %d differs on %s", trial, *isa);
    }
    sketch_free(&draft);
  }
}

/* The output is large enough to bypass the caches. It has a ragged end, and its start is on a cache
 * line or not. Each half of it is too small for that. */
static void streams_equal_stores(void **state) {
  (void)state;
  static const char *const formats[] = {"f32", "bf16", "e4m3fn"};
  for (int trial = 0; trial < COUNT(formats); trial++) {
    const lp_format *format = format_named(formats[trial]);
    const int64_t half = (128 << 20) / format->bits + 77, bytes = format->bits / 8;
    sketch draft;
    sketch_start(&draft, trial);
    const int x = sketch_tensor(&draft, format_named("i8"), (shape){1, {2 * half}});
    const int y = sketch_tensor(&draft, format, (shape){1, {2 * half + 1}});
    const int halves = sketch_tensor(&draft, format, (shape){1, {2 * half}});
    sketch_node(&draft, "cast", x, LP_NO_TENSOR, halves);
    draft.tensors[x].shape[0] = draft.tensors[halves].shape[0] = half;
    for (int64_t start = half; start >= 0; start -= half) {
      draft.tensors[x].offset = draft.tensors[halves].offset = start;
      run(&draft, plugin->options[0].values[0]);
    }
    draft.nodes->results[0] = y;
    draft.tensors[x].shape[0] = draft.tensors[y].shape[0] = 2 * half;
    char *codes = draft.buffers[y].data;
    for (const char *const *isa = plugin->options[0].values; strcmp(*isa, "plain") != 0; isa++)
      for (int64_t start = 0; start < 2; start++) {
        draft.tensors[y].offset = start;
        memset(codes, 0x55, draft.buffers[y].size);
        run(&draft, *isa);
        assert_true(memcmp(codes + start * bytes, draft.buffers[halves].data, 2 * half * bytes) ==
                    0);
        assert_int_equal(codes[start ? 0 : 2 * half * bytes], 0x55);
      }
    sketch_free(&draft);
  }
}

/* Codes under a byte, copied between views whose elements lie a few apart. */
static void steps_keep_their_gaps(void **state) {
  (void)state;
  enum { MOST_STEP = 9 };
  for (int trial = 0; trial < 200; trial++) {
    const lp_format *format = format_named(trial % 2 ? "e3m2" : "u4");
    sketch draft;
    sketch_start(&draft, trial);
    const int64_t length = 1 + sketch_random(&draft, trial % 4 < 2 ? 60 : 2500);
    const shape whole = {1, {MOST_STEP * length + 8}};
    enum { FROM, TO, EXPECTED, FROM_VIEW, TO_VIEW, EXPECTED_VIEW };
    for (int tensor = FROM; tensor <= EXPECTED; tensor++)
      sketch_tensor(&draft, format, whole);
    for (int tensor = FROM; tensor <= TO; tensor++) {
      lp_tensor *view = &draft.tensors[sketch_view(&draft, tensor)];
      const int64_t step = tensor == TO ? 1 + sketch_random(&draft, MOST_STEP)
                                        : sketch_random(&draft, MOST_STEP + 1);
      view->shape[0] = length;
      view->strides[0] = sketch_random(&draft, 2) ? step : -step;
      view->offset = sketch_random(&draft, 8) + (view->strides[0] < 0 ? step * (length - 1) : 0);
    }
    draft.tensors[sketch_view(&draft, TO_VIEW)].buffer = EXPECTED;
    memcpy(draft.buffers[EXPECTED].data, draft.buffers[TO].data, draft.buffers[TO].size);
    for (int64_t i = 0; i < length; i++)
      sketch_set_code(&draft, EXPECTED_VIEW, i, sketch_code(&draft, FROM_VIEW, i));
    sketch_node(&draft, "cast", FROM_VIEW, LP_NO_TENSOR, TO_VIEW);
    run(&draft, plugin->options[0].values[0]);
    assert_memory_equal(draft.buffers[TO].data, draft.buffers[EXPECTED].data,
                        draft.buffers[TO].size);
    sketch_free(&draft);
  }
}

static __int128 value_at(const sketch *draft, int tensor, int64_t index) {
  const lp_format *format = &draft->tensors[tensor].format;
  const __int128 code = sketch_code(draft, tensor, index), range = (__int128)1 << format->bits;
  return format->kind == LP_SIGNED && code >= range / 2 ? code - range : code;
}

/* Of any length and sign, and half of them beside a power of two. */
static uint64_t awkward_code(sketch *draft, int bits) {
  const uint64_t top = UINT64_C(1) << sketch_random(draft, bits);
  const uint64_t rest = sketch_random(draft, 2) ? sketch_random(draft, INT64_MAX) & (top - 1)
                                                : (uint64_t)sketch_random(draft, 5) - 2;
  return sketch_random(draft, 3) ? top + rest : -(top + rest);
}

static __int128 exact_result(char op, __int128 a, __int128 b, __int128 c) {
  __int128 product;
  if (__builtin_mul_overflow(a, b, &product) || product >> 126 > 0) /* far out of range */
    product = (__int128)1 << 126;
  return op == 'a'   ? a + b
         : op == 's' ? a - b
         : op == 'n' ? -a
         : op == 'd' ? a / (b ? b : 1)
                     : product + (op == 'f' ? c : 0);
}

/* The kernels settle these from estimates in f64. */
static void wide_integers_are_exact(void **state) {
  (void)state;
  static const char *const ops[] = {"add", "sub", "mul", "div", "fma", "neg"};
  static const char *const formats[] = {"i64", "u64", "i32", "u32"};
  const shape size = {1, {3001}};
  for (int trial = 0; trial < COUNT(ops) * COUNT(formats); trial++) {
    const char *op = ops[trial % COUNT(ops)];
    const lp_format *format = format_named(formats[trial / COUNT(ops)]);
    const __int128 range = (__int128)1 << format->bits;
    const __int128 least = format->kind == LP_SIGNED ? -range / 2 : 0, largest = least + range - 1;
    sketch draft;
    sketch_start(&draft, trial);
    enum { X, Y, Z, RESULT };
    for (int tensor = X; tensor <= RESULT; tensor++) {
      sketch_tensor(&draft, format, size);
      for (int64_t i = 0; i < size.lengths[0]; i++)
        sketch_set_code(&draft, tensor, i, awkward_code(&draft, format->bits));
    }
    sketch_node(&draft, op, X, *op == 'n' ? LP_NO_TENSOR : Y, RESULT);
    if (*op == 'f')
      sketch_operand(&draft, Z);
    sketch_integer(&draft, "saturate", 1);
    for (const char *const *isa = plugin->options[0].values; *isa; isa++) {
      memset(draft.buffers[RESULT].data, 0x55, draft.buffers[RESULT].size);
      run(&draft, *isa);
      for (int64_t i = 0; i < size.lengths[0]; i++) {
        const __int128 exact = exact_result(*op, value_at(&draft, X, i), value_at(&draft, Y, i),
                                            value_at(&draft, Z, i));
        if (value_at(&draft, RESULT, i) != (exact < least     ? least
                                            : exact > largest ? largest
                                                              : exact))
          fail_msg("element %lld of %s in %s is wrong on %s", (long long)i, op, format->name, *isa);
      }
    }
    sketch_free(&draft);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s PLUGIN\n", argv[0]);
    return 2;
  }
  plugin = plugin_load(argv[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(broadcasts_equal_copies), cmocka_unit_test(bytes_round_alike),
      cmocka_unit_test(streams_equal_stores),    cmocka_unit_test(steps_keep_their_gaps),
      cmocka_unit_test(wide_integers_are_exact),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
