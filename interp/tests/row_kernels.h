/* Simulated kernels of softmax and the norms: many right methods, on a choice of arithmetic. */
#ifndef LPRUN_INTERP_TESTS_ROW_KERNELS_H
#define LPRUN_INTERP_TESTS_ROW_KERNELS_H

#include "fixture.h"

typedef enum row_operator {
  SOFTMAX,
  LOG_SOFTMAX,
  LAYER_NORM,
  RMS_NORM,
  ROW_OPERATORS
} row_operator;
typedef enum row_result { OF_X, OF_WEIGHT, FORWARD } row_result;

/* A call on a tensor of (outer, length, inner), along its middle axis. */
typedef struct row_call {
  fixture f;
  const lp_format *format;
  row_operator op;
  row_result wanted;
  int outer, length, inner;
  double eps;
  int x, weight, bias, upstream, result; /* tensors; a weight and a bias may be NONE */
} row_call;

/* Adds the node, given everything but `result`. */
void row_call_finish(row_call *call);

typedef enum row_flaw {
  NO_FLAW,
  NO_MAXIMUM,
  UNGUARDED_STREAM,
  DROPPED_TAIL,
  DIFFERENCE_OF_SQUARES,
  UNBIASED,
  EPS_OUTSIDE,
  EPS_IGNORED,
} row_flaw;

/* Besides rounding to nearest, each step can be off by all that its precision allows. */
typedef enum row_drift { NEAREST, OUTWARD, INWARD, EITHER_WAY, DRIFTS } row_drift;

enum { ROW_METHODS = 4, ROW_FORMS = 3 };

typedef struct row_kernel {
  const lp_format *steps, *sums;
  bool flushes, chops;
  int allowance;
  row_drift drift;
  int method; /* of the statistics: two passes, one pass, or parts merged in two ways */
  int form;   /* of the result, and of a gradient */
  row_flaw flaw;
} row_kernel;

/* Writes the call's result. */
void row_kernel_run(const row_kernel *kernel, row_call *call);

#endif
