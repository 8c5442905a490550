/* Builds seeded programs, and runs them on the plug-in through its ABI. */
#ifndef LPRUN_CPU_TESTS_SKETCH_H
#define LPRUN_CPU_TESTS_SKETCH_H

#include <lprun/backend.h>
#include <stdbool.h>

enum { SKETCH_CAPACITY = 64 };

typedef struct shape {
  int rank;
  int64_t lengths[LP_MAX_RANK];
} shape;

typedef struct sketch {
  uint64_t seed;
  bool scrambles; /* new tensors get a random order of axes, gaps, reversals and an offset */
  bool moderates; /* new floats lie near 1, so that their sums stay finite */
  lp_program program;
  lp_node nodes[SKETCH_CAPACITY];
  lp_tensor tensors[SKETCH_CAPACITY];
  lp_buffer buffers[SKETCH_CAPACITY];
  lp_attribute attributes[SKETCH_CAPACITY];
} sketch;

void sketch_start(sketch *draft, uint64_t seed);
void sketch_free(sketch *draft);
int64_t sketch_random(sketch *draft, int64_t limit);

const lp_format *format_named(const char *name);
/* A float format if `floats_only`, and never bool. */
const lp_format *sketch_format(sketch *draft, bool floats_only);

/* A tensor in a buffer of its own, which is filled at random, gaps included. */
int sketch_tensor(sketch *draft, const lp_format *format, shape size);
/* Another tensor on the same buffer, for the caller to reshape. */
int sketch_view(sketch *draft, int tensor);
void sketch_hide(sketch *draft, int tensor);

/* `y` may be LP_NO_TENSOR. Attributes and gradients apply to the latest node. */
void sketch_node(sketch *draft, const char *op, int x, int y, int result);
void sketch_operand(sketch *draft, int tensor); /* one more, which may be LP_NO_TENSOR */
lp_attribute *sketch_attribute(sketch *draft, const char *name, lp_attribute_type type);
void sketch_integer(sketch *draft, const char *name, int64_t value);
/* Turns the node into the gradient of all its operands, with its result as the upstream value. */
void sketch_gradients(sketch *draft);

/* `index` counts elements in logical order. */
uint64_t sketch_code(const sketch *draft, int tensor, int64_t index);
void sketch_set_code(sketch *draft, int tensor, int64_t index, uint64_t code);
int64_t sketch_size(const sketch *draft, int tensor);

/* The first element at which two tensors differ, any NaN standing for any other, or -1. */
int64_t sketch_difference(const sketch *a, int a_tensor, const sketch *b, int b_tensor);

const lp_backend *plugin_load(const char *path);
lp_status sketch_run(const sketch *draft, const lp_backend *plugin, lp_session *session,
                     int threads);

#endif
