/* What the corpus cannot ask of the CPU kernels: that two ways of running a program agree. */
#include "sketch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { NONE = LP_NO_TENSOR, SMALL = 3000, LARGE = 1 << 19, SMALL_TRIALS = 400, LARGE_TRIALS = 8 };

enum { MOST_ISAS = 8, DEFAULT_ISA = 0 };

static const lp_backend *plugin;
static const char *const *isas;
static lp_session sessions[MOST_ISAS];

/* Adds about `size` elements' worth of work to a sketch. */
typedef void author(sketch *draft, int64_t size);

static shape random_shape(sketch *draft, int64_t size) {
  shape result = {.rank = (int)sketch_random(draft, size > SMALL ? 3 : LP_MAX_RANK)};
  result.rank += size > SMALL || sketch_random(draft, 2);
  for (int axis = 0; axis < result.rank; axis++) {
    int64_t length = 1 + sketch_random(draft, sketch_random(draft, 3) || size < 4 ? 4 : size / 2);
    result.lengths[axis] = length < size ? length : size;
    size /= result.lengths[axis];
  }
  if (result.rank)
    result.lengths[sketch_random(draft, result.rank)] *= sketch_random(draft, 30) ? size : 0;
  return result;
}

static shape broadcast_from(sketch *draft, shape full) {
  for (int axis = 0; axis < full.rank; axis++)
    if (sketch_random(draft, 4) == 0)
      full.lengths[axis] = 1;
  return full;
}

/* Some nodes saturate, and some of the floats' become gradients. */
static void vary_node(sketch *draft, bool floats) {
  if (sketch_random(draft, 3) == 0)
    sketch_integer(draft, "saturate", 1);
  if (floats && sketch_random(draft, 3) == 0)
    sketch_gradients(draft);
}

static int add_cast(sketch *draft, int x, shape size) {
  static const char *const modes[] = {"nearest-even", "nearest-away", "toward-zero",
                                      "up",           "down",         "odd"};
  int result = sketch_tensor(draft, sketch_format(draft, false), size);
  sketch_node(draft, "cast", x, NONE, result);
  if (sketch_random(draft, 2))
    snprintf(sketch_attribute(draft, "round", LP_ATTRIBUTE_TEXT)->value.text, 16, "%s",
             modes[sketch_random(draft, 6)]);
  vary_node(draft, false);
  return result;
}

static int add_arithmetic(sketch *draft, int x, int y, shape size) {
  static const char *const ops[] = {"add", "sub", "mul", "div", "neg"};
  int64_t op = sketch_random(draft, 5);
  int result = sketch_tensor(draft, &draft->tensors[x].format, size);
  sketch_node(draft, ops[op], x, op < 4 ? y : NONE, result);
  return result;
}

static void write_cast(sketch *draft, int64_t size) {
  shape full = random_shape(draft, size);
  add_cast(draft, sketch_tensor(draft, sketch_format(draft, false), full), full);
}

static void write_arithmetic(sketch *draft, int64_t size) {
  const lp_format *format = sketch_format(draft, false);
  shape full = random_shape(draft, size);
  int x = sketch_tensor(draft, format, full);
  add_arithmetic(draft, x, sketch_tensor(draft, format, broadcast_from(draft, full)), full);
  vary_node(draft, format->kind == LP_FLOAT);
}

static void write_reduction(sketch *draft, int64_t size) {
  const lp_format *format = sketch_format(draft, false);
  shape full = random_shape(draft, size), reduced = {0};
  lp_attribute axes = {0};
  for (int axis = 0; axis < full.rank; axis++)
    if (sketch_random(draft, 2))
      axes.value.integers[axes.count++] = axis;
    else
      reduced.lengths[reduced.rank++] = full.lengths[axis];
  int x = sketch_tensor(draft, format, full), result = sketch_tensor(draft, format, reduced);
  bool averages = format->kind == LP_FLOAT && sketch_random(draft, 2);
  sketch_node(draft, averages ? "mean" : "sum", x, NONE, result);
  lp_attribute *attribute = sketch_attribute(draft, "axes", LP_ATTRIBUTE_INTEGERS);
  attribute->count = axes.count;
  attribute->value = axes.value;
  vary_node(draft, format->kind == LP_FLOAT);
}

static void write_product(sketch *draft, int64_t size) {
  static const int64_t lengths[] = {1, 2, 7, 16, 33, 70, 300, 1030};
  int64_t rows, columns, depth;
  do {
    rows = lengths[sketch_random(draft, 8)];
    columns = lengths[sketch_random(draft, 8)];
    depth = lengths[sketch_random(draft, 8)];
  } while (rows * columns * depth > 32 * size);
  int64_t batch = 1 + size / (rows * columns + (rows + columns) * depth) / 2;
  const lp_format *format = sketch_format(draft, false);
  bool floats = format->kind == LP_FLOAT;
  int x = sketch_tensor(draft, format, (shape){3, {batch, rows, depth}});
  int y = sketch_tensor(draft, format,
                        (shape){3, {sketch_random(draft, 2) ? batch : 1, depth, columns}});
  const lp_format *wide = format_named(floats ? "f32" : "i32");
  sketch_node(draft, "matmul", x, y,
              sketch_tensor(draft, sketch_random(draft, 2) ? wide : format,
                            (shape){3, {batch, rows, columns}}));
  vary_node(draft, floats);
}

/* Arithmetic on the latest value and an earlier one, broken by casts. */
static void write_chain(sketch *draft, int64_t size) {
  shape full = random_shape(draft, size);
  int latest = sketch_tensor(draft, sketch_format(draft, false), full), earlier = latest;
  for (int64_t left = 2 + sketch_random(draft, 19); left > 0; left--) {
    int64_t choice = sketch_random(draft, 4);
    if (choice == 0) {
      latest = earlier = add_cast(draft, latest, full);
      continue;
    }
    if (choice == 1)
      earlier = sketch_tensor(draft, &draft->tensors[latest].format, broadcast_from(draft, full));
    int result = add_arithmetic(draft, latest, earlier, full);
    vary_node(draft, false);
    earlier = latest;
    latest = result;
  }
  if (sketch_random(draft, 4) == 0)
    sketch_node(draft, "sum", latest, NONE,
                sketch_tensor(draft, &draft->tensors[latest].format, (shape){0}));
}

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
    for (int i = 0; isas[i]; i++) {
      write_trial(&other, *state, trial);
      run(&other, i, 2 + i);
      assert_same_results(&first, &other, trial, isas[i]);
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
  static lp_setting settings[MOST_ISAS];
  isas = plugin->options[0].values;
  for (int i = 0; isas[i]; i++) {
    settings[i] = (lp_setting){"isa", isas[i]};
    sessions[i] =
        (lp_session){.size = sizeof *sessions, .setting_count = 1, .settings = &settings[i]};
    assert_int_equal(plugin->open(&sessions[i]), LP_DONE);
  }
  return 0;
}

static int close_sessions(void **state) {
  (void)state;
  for (int i = 0; isas[i]; i++)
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
      FOR_FAMILY(only_results_are_written, cast),
      FOR_FAMILY(only_results_are_written, arithmetic),
      FOR_FAMILY(only_results_are_written, reduction),
      FOR_FAMILY(only_results_are_written, product),
      cmocka_unit_test(fused_equals_unfused),
      cmocka_unit_test(an_output_may_overlap_an_input),
      cmocka_unit_test(a_chain_needs_no_scratch),
      cmocka_unit_test(unknown_names_are_unsupported),
  };
  return cmocka_run_group_tests(tests, open_sessions, close_sessions);
}
