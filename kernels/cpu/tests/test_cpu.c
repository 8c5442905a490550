/* What the corpus cannot ask of the CPU kernels: that two ways of running a program agree. */
#include "authors.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { NONE = LP_NO_TENSOR, SMALL_TRIALS = 400, LARGE_TRIALS = 8 };

enum { MOST_ISAS = 8, DEFAULT_ISA = 0 };

static const lp_backend *plugin;
static const char *const *isas;
/* One for each instruction set, and then the default one without its extensions. */
static lp_session sessions[MOST_ISAS];
static lp_setting settings[MOST_ISAS];
static int session_count;

/* The same trial gives the same program and data. */
static void write_trial(sketch *draft, author *write, int trial) {
  sketch_start(draft, trial);
  draft->scrambles = trial % 2;
  draft->moderates = trial % 8 > 1;
  write(draft, trial < SMALL_TRIALS ? 1 + sketch_random(draft, SMALL) : LARGE);
}

static void run(const sketch *draft, int isa, int threads) {
  assert_int_equal(sketch_run(draft, plugin, &sessions[isa], threads), LP_DONE);
}

static void assert_same_results(const sketch *a, const sketch *b, int trial, const char *way) {
  const lp_node *node = &a->nodes[a->program.node_count - 1];
  for (int i = 0; i < node->result_count; i++) {
    int64_t index =
        sketch_difference(a, node->results[i], b, b->nodes[b->program.node_count - 1].results[i]);
    if (index >= 0)
      fail_msg("trial %d, %s: element %lld of %s differs", trial, way, (long long)index, node->op);
  }
}

static void every_isa_and_thread_count_agrees(void **state) {
  assert_non_null(isas[1]);
  for (int trial = 0; trial < SMALL_TRIALS + LARGE_TRIALS; trial++) {
    sketch first, other;
    write_trial(&first, *state, trial);
    run(&first, DEFAULT_ISA, 1);
    for (int i = 0; i < session_count; i++) {
      write_trial(&other, *state, trial);
      run(&other, i, 2 + i);
      assert_same_results(&first, &other, trial, settings[i].value);
      sketch_free(&other);
    }
    sketch_free(&first);
  }
}

/* With the old elements put back, every buffer must be as it was. */
static void only_results_are_written(void **state) {
  for (int trial = 1; trial < SMALL_TRIALS + LARGE_TRIALS; trial += 2) {
    sketch before, after;
    write_trial(&before, *state, trial);
    write_trial(&after, *state, trial);
    run(&after, DEFAULT_ISA, 3);
    for (int i = 0; i < after.nodes[0].result_count; i++) {
      int result = after.nodes[0].results[i];
      for (int64_t index = sketch_size(&after, result) - 1; index >= 0; index--)
        sketch_set_code(&after, result, index, sketch_code(&before, result, index));
    }
    for (int i = 0; i < after.program.buffer_count; i++)
      assert_int_equal(memcmp(before.buffers[i].data, after.buffers[i].data, after.buffers[i].size),
                       0);
    sketch_free(&before);
    sketch_free(&after);
  }
}

static void fused_equals_unfused(void **state) {
  (void)state;
  for (int trial = 0; trial < SMALL_TRIALS + 2; trial++) {
    sketch unfused, fused;
    write_trial(&unfused, write_chain, trial);
    write_trial(&fused, write_chain, trial);
    for (int i = 0; i + 1 < fused.program.node_count; i++)
      sketch_hide(&fused, fused.nodes[i].results[0]);
    run(&unfused, DEFAULT_ISA, 1);
    run(&fused, DEFAULT_ISA, 2);
    assert_same_results(&unfused, &fused, trial, "fused");
    sketch_free(&unfused);
    sketch_free(&fused);
  }
}

/* The first result is x itself, or x transposed. */
static void an_output_may_overlap_an_input(void **state) {
  (void)state;
  static const char *const ops[] = {"mul", "matmul"};
  const shape square = {2, {100, 100}};
  for (int trial = 0; trial < 64; trial++) {
    sketch drafts[2];
    for (int overlaps = 0; overlaps < 2; overlaps++) {
      sketch *draft = &drafts[overlaps];
      sketch_start(draft, trial);
      draft->moderates = true;
      const lp_format *format = sketch_format(draft, true);
      int x = sketch_tensor(draft, format, square), y = sketch_tensor(draft, format, square);
      sketch_node(draft, ops[trial % 2], x, y, sketch_tensor(draft, format, square));
      if (trial & 2)
        sketch_gradients(draft);
      if (overlaps)
        draft->nodes[0].results[0] = sketch_view(draft, x);
      if (trial & 4)
        memcpy(draft->tensors[draft->nodes[0].results[0]].strides, (int64_t[]){1, 100}, 16);
      run(draft, DEFAULT_ISA, 1);
    }
    assert_same_results(&drafts[0], &drafts[1], trial, "overlapping");
    sketch_free(&drafts[0]);
    sketch_free(&drafts[1]);
  }
}

/* A long map of narrow codes goes by table, unless it walks memory backwards. */
static void tables_equal_computing(void **state) {
  (void)state;
  const shape size = {1, {(1 << 20) + 37}};
  for (int trial = 0; trial < 2; trial++) {
    sketch drafts[2];
    for (int backwards = 0; backwards < 2; backwards++) {
      sketch *draft = &drafts[backwards];
      sketch_start(draft, trial);
      const lp_format *format = format_named(trial ? "e4m3fn" : "f16");
      int x = sketch_tensor(draft, format, size), y = sketch_tensor(draft, format, size);
      int views[] = {sketch_view(draft, x), sketch_view(draft, y)};
      for (int i = 0; backwards && i < 2; i++) {
        draft->tensors[views[i]].offset = size.lengths[0] - 1;
        draft->tensors[views[i]].strides[0] = -1;
      }
      sketch_node(draft, "erf", views[0], NONE, views[1]);
      run(draft, DEFAULT_ISA, 2);
      draft->nodes[0].results[0] = y;
    }
    assert_same_results(&drafts[0], &drafts[1], trial, "by table");
    sketch_free(&drafts[0]);
    sketch_free(&drafts[1]);
  }
}

/* Narrow rows, steps and packed codes each have their own way through a copy, in both directions.
 */
static void every_layout_is_copied(void **state) {
  (void)state;
  static const char *const names[] = {"u4", "e3m2", "u8", "u16", "u32", "u64"};
  static const int64_t widths[] = {2, 3, 7, 15, 17, 300};
  for (int trial = 0; trial < 6 * 6 * 3 * 2; trial++) {
    const int64_t rows = 67, columns = widths[trial / 6 % 6];
    const int64_t layouts[][3] = {{1, rows, 0}, {2 * columns, 2, 0}, {columns, -1, columns - 1}};
    const int64_t *layout = layouts[trial / 36 % 3];
    const lp_format *format = format_named(names[trial % 6]);
    sketch draft;
    sketch_start(&draft, trial);
    int odd = sketch_tensor(&draft, format, (shape){2, {rows, columns * (1 + (layout[1] == 2))}});
    int dense = sketch_tensor(&draft, format, (shape){2, {rows, columns}});
    draft.tensors[odd].shape[1] = columns;
    draft.tensors[odd].offset = layout[2];
    memcpy(draft.tensors[odd].strides, layout, 2 * sizeof *layout);
    sketch_node(&draft, "cast", trial < 108 ? odd : dense, NONE, trial < 108 ? dense : odd);
    run(&draft, DEFAULT_ISA, 1);
    if (sketch_difference(&draft, odd, &draft, dense) >= 0)
      fail_msg("trial %d, of %s, changes a code", trial, format->name);
    sketch_free(&draft);
  }
}

/* Some sets take 16-bit rows where they lie, and others decode them first. The shapes are ragged,
 * lie across, keep their exponentials, share their pieces among threads, or are read again. */
static void rows_of_halves_agree(void **state) {
  (void)state;
  static const char *const ops[] = {"softmax", "log_softmax", "layer_norm"};
  static const shape sizes[] = {{2, {35, 257}}, {2, {2100, 37}}, {2, {2, 70001}}, {2, {1, 270001}}};
  for (int trial = 0; trial < 4 * 3; trial++) {
    const shape size = sizes[trial % 4];
    const int axis = size.lengths[0] < size.lengths[1];
    const lp_format *format = format_named(trial % 5 % 2 ? "f16" : "bf16");
    sketch drafts[2];
    for (int i = 0, isa = DEFAULT_ISA; i < 2; i++) {
      sketch *draft = &drafts[i];
      sketch_start(draft, trial);
      draft->moderates = true;
      int x = sketch_tensor(draft, format, size);
      sketch_node(draft, ops[trial / 4], x, NONE, sketch_tensor(draft, format, size));
      if (trial / 4 == 2) {
        sketch_operand(draft, sketch_tensor(draft, format, (shape){1, {size.lengths[axis]}}));
        sketch_operand(draft, NONE);
      }
      sketch_integer(draft, "axis", axis);
      if ((trial + trial / 4) % 2)
        sketch_gradients(draft);
      while (i && strcmp(isas[isa], "plain") != 0)
        isa++;
      run(draft, isa, i ? 1 : 3);
    }
    assert_same_results(&drafts[0], &drafts[1], trial, "plain");
    sketch_free(&drafts[0]);
    sketch_free(&drafts[1]);
  }
}

/* No machine could allocate this intermediate, so only a fused plan can be prepared. */
static void a_chain_needs_no_scratch(void **state) {
  (void)state;
  sketch draft;
  sketch_start(&draft, 0);
  const shape size = {1, {100}};
  int x = sketch_tensor(&draft, format_named("f32"), size);
  int square = sketch_tensor(&draft, format_named("f32"), size);
  sketch_node(&draft, "mul", x, x, square);
  sketch_node(&draft, "cast", square, NONE, sketch_tensor(&draft, format_named("e4m3fn"), size));
  sketch_hide(&draft, square);
  draft.buffers[draft.tensors[square].buffer].size = UINT64_C(1) << 60;
  run(&draft, DEFAULT_ISA, 1);
  sketch_free(&draft);
}

/* Of one term, 4 * x_scale * 4 * y_scale. No verdict demands this: f32 would overflow on the way.
 */
static void a_huge_scale_does_not_overflow(void **state) {
  (void)state;
  static const struct {
    const char *format;
    uint64_t x_scale, y_scale;
  } trials[] = {{"e8m0", 254, 0}, {"f32", 0x7f000000, 0x00400000}};
  const shape one = {2, {1, 1}}, line = {1, {1}};
  for (int trial = 0; trial < 2; trial++) {
    sketch draft;
    sketch_start(&draft, 0);
    const int x = sketch_tensor(&draft, format_named("e2m1"), one);
    const int result = sketch_tensor(&draft, format_named("f32"), one);
    sketch_set_code(&draft, x, 0, 6);
    sketch_node(&draft, "scaled_matmul", x, x, result);
    for (int side = 0; side < 2; side++) {
      const int scale = sketch_tensor(&draft, format_named(trials[trial].format), line);
      sketch_set_code(&draft, scale, 0, side ? trials[trial].y_scale : trials[trial].x_scale);
      sketch_operand(&draft, scale);
    }
    for (int left_out = 0; left_out < 3; left_out++)
      sketch_operand(&draft, NONE);
    run(&draft, DEFAULT_ISA, 1);
    assert_int_equal(sketch_code(&draft, result, 0), 0x41800000); /* 16 */
    sketch_free(&draft);
  }
}

static long double sigmoid(long double x) { return 1 / (1 + expl(-x)); }
static long double rsqrt(long double x) { return 1 / sqrtl(x); }
static long double silu(long double x) { return x * sigmoid(x); }
static long double gelu(long double x) { return x * erfcl(-x / sqrtl(2)) / 2; }

/* Of a real with `digits` bits, whose least normal value is 2^(least - 1). */
static long double ulp_at(long double value, int digits, int least) {
  int exponent = least;
  if (value != 0)
    frexpl(value, &exponent);
  return ldexpl(1, (exponent > least ? exponent : least) - digits);
}

static long double real_at(const sketch *draft, int tensor, int64_t index) {
  const void *data = draft->buffers[draft->tensors[tensor].buffer].data;
  return draft->tensors[tensor].format.bits == 32 ? ((const float *)data)[index]
                                                  : ((const double *)data)[index];
}

/* The bounds of docs/cpu.md, which are tighter than a verdict's. Half of the arguments are any
 * code, and the others lie between 2^-8 and 2^10 in magnitude. */
static void activations_keep_their_accuracy(void **state) {
  (void)state;
  static const struct {
    const char *op;
    long double (*exact)(long double);
    double ulps, ulps_of_x;
  } functions[] = {{"exp", expl, 2, 0},    {"log", logl, 2, 0},        {"tanh", tanhl, 2, 0},
                   {"erf", erfl, 2, 0},    {"sigmoid", sigmoid, 2, 0}, {"rsqrt", rsqrt, 2, 0},
                   {"silu", silu, 3, 0.5}, {"gelu", gelu, 3, 0.5}};
  const shape size = {1, {40000}};
  for (size_t trial = 0; trial < 2 * sizeof functions / sizeof *functions; trial++) {
    const lp_format *format = format_named(trial % 2 ? "f64" : "f32");
    const int digits = format->fraction_bits + 1;
    sketch draft;
    sketch_start(&draft, trial);
    int x = sketch_tensor(&draft, format, size), y = sketch_tensor(&draft, format, size);
    for (int64_t i = 0; i < size.lengths[0]; i += 2) {
      uint64_t field = (2 * (uint64_t)format->bias + 1) << format->fraction_bits;
      uint64_t exponent = format->bias - 8 + sketch_random(&draft, 18);
      sketch_set_code(&draft, x, i,
                      (sketch_code(&draft, x, i) & ~field) | exponent << format->fraction_bits);
    }
    sketch_node(&draft, functions[trial / 2].op, x, NONE, y);
    run(&draft, DEFAULT_ISA, 1);
    for (int64_t i = 0; i < size.lengths[0]; i++) {
      long double argument = real_at(&draft, x, i), got = real_at(&draft, y, i);
      long double exact = functions[trial / 2].exact(argument);
      if (!isfinite(argument) || !(fabsl(exact) <= (trial % 2 ? DBL_MAX : FLT_MAX)))
        continue;
      long double bound =
          fmaxl(functions[trial / 2].ulps * ulp_at(exact, digits, 2 - format->bias),
                functions[trial / 2].ulps_of_x * ldexpl(fabsl(argument), 1 - digits));
      if (!(fabsl(got - exact) <= bound))
        fail_msg("%s(%La) in %s is %La, not %La", functions[trial / 2].op, argument, format->name,
                 got, exact);
    }
    sketch_free(&draft);
  }
}

static lp_status status_of(const char *op, const char *attribute, int64_t result_length) {
  sketch draft;
  sketch_start(&draft, 0);
  int x = sketch_tensor(&draft, format_named("f32"), (shape){1, {3}});
  sketch_node(&draft, op, x, NONE,
              sketch_tensor(&draft, format_named("f32"), (shape){1, {result_length}}));
  sketch_integer(&draft, attribute, 1);
  lp_status status = sketch_run(&draft, plugin, &sessions[DEFAULT_ISA], 1);
  sketch_free(&draft);
  return status;
}

/* What a later lprun may send must be skipped, never ignored or called a mistake. */
static void unknown_names_are_unsupported(void **state) {
  (void)state;
  assert_int_equal(status_of("neg", "saturate", 3), LP_DONE);
  assert_int_equal(status_of("neg", "saturate", 2), LP_INVALID);
  assert_int_equal(status_of("neg", "no-such-attribute", 3), LP_UNSUPPORTED);
  assert_int_equal(status_of("no-such-operator", "saturate", 3), LP_UNSUPPORTED);
}

static int open_sessions(void **state) {
  (void)state;
  isas = plugin->options[0].values;
  for (; isas[session_count]; session_count++)
    settings[session_count] = (lp_setting){"isa", isas[session_count]};
  settings[session_count++] = (lp_setting){"extensions", "off"};
  for (int i = 0; i < session_count; i++) {
    sessions[i] =
        (lp_session){.size = sizeof *sessions, .setting_count = 1, .settings = &settings[i]};
    assert_int_equal(plugin->open(&sessions[i]), LP_DONE);
  }
  return 0;
}

static int close_sessions(void **state) {
  (void)state;
  for (int i = 0; i < session_count; i++)
    plugin->close(&sessions[i]);
  return 0;
}

#define FOR_FAMILY(test, family)                                                                   \
  { #test ": " #family, test, NULL, NULL, write_##family }

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s PLUGIN\n", argv[0]);
    return 2;
  }
  plugin = plugin_load(argv[1]);
  const struct CMUnitTest tests[] = {
      FOR_FAMILY(every_isa_and_thread_count_agrees, cast),
      FOR_FAMILY(every_isa_and_thread_count_agrees, arithmetic),
      FOR_FAMILY(every_isa_and_thread_count_agrees, reduction),
      FOR_FAMILY(every_isa_and_thread_count_agrees, product),
      FOR_FAMILY(every_isa_and_thread_count_agrees, pointwise),
      FOR_FAMILY(every_isa_and_thread_count_agrees, maximum),
      FOR_FAMILY(every_isa_and_thread_count_agrees, rows),
      FOR_FAMILY(every_isa_and_thread_count_agrees, quantization),
      FOR_FAMILY(every_isa_and_thread_count_agrees, scaled_product),
      FOR_FAMILY(only_results_are_written, cast),
      FOR_FAMILY(only_results_are_written, arithmetic),
      FOR_FAMILY(only_results_are_written, reduction),
      FOR_FAMILY(only_results_are_written, product),
      FOR_FAMILY(only_results_are_written, pointwise),
      FOR_FAMILY(only_results_are_written, maximum),
      FOR_FAMILY(only_results_are_written, rows),
      FOR_FAMILY(only_results_are_written, quantization),
      FOR_FAMILY(only_results_are_written, scaled_product),
      cmocka_unit_test(activations_keep_their_accuracy),
      cmocka_unit_test(fused_equals_unfused),
      cmocka_unit_test(an_output_may_overlap_an_input),
      cmocka_unit_test(tables_equal_computing),
      cmocka_unit_test(every_layout_is_copied),
      cmocka_unit_test(rows_of_halves_agree),
      cmocka_unit_test(a_huge_scale_does_not_overflow),
      cmocka_unit_test(a_chain_needs_no_scratch),
      cmocka_unit_test(unknown_names_are_unsupported),
  };
  return cmocka_run_group_tests(tests, open_sessions, close_sessions);
}
