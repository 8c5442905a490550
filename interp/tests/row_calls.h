/* Seeded calls of softmax and the norms, and the arithmetics to judge them under. */
#ifndef LPRUN_INTERP_TESTS_ROW_CALLS_H
#define LPRUN_INTERP_TESTS_ROW_CALLS_H

#include "row_kernels.h"

/* LPRUN_TEST_ROUNDS times as many. */
long row_trials(long count);

typedef enum contour { PLAIN, OFFSET, RISING, MASKED, CONSTANT, PEAKED, SCALED, CONTOURS } contour;

/* Gives a call its operands and its node. */
void row_call_fill(row_call *call, flavour of_x, flavour of_others, contour kind);
/* Any operator, result and values, on a few rows. */
void row_call_start_awkward(row_call *call, const lp_format *format, int longest);

typedef struct arithmetic {
  const char *departures, *format; /* a NULL format stands for each in turn */
  const char *sums;
  bool is_narrow, flushes, chops;
  int allowance;
} arithmetic;

static const arithmetic arithmetics[] = {
    {0},
    {FLUSH, .flushes = true},
    {NARROW, "bf16", .is_narrow = true},
    {NARROW, "f16", .is_narrow = true},
    {NARROW ", " FLUSH, "f16", .is_narrow = true, .flushes = true},
    {"'accumulator': 'f16'", "f16", .sums = "f16"},
    {"'accumulator': 'bf16'", "bf16", .sums = "bf16"},
    {ANY ", 'accumulator': 'tf32'", "f32", .sums = "tf32", .chops = true},
    {"'allowance_ulps': 256", "f32", .allowance = 256},
};

#endif
