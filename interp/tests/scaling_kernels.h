/* Simulated right kernels for the operators that scale. They share nothing with the reference. */
#ifndef LPRUN_INTERP_TESTS_SCALING_KERNELS_H
#define LPRUN_INTERP_TESTS_SCALING_KERNELS_H

#include "fixture.h"

/* A kind of hardware, and the departures that it needs. */
typedef struct machine {
  const char *departures;
  const char *accumulator; /* NULL for f32, or f64 with f64 operands */
  bool chops, flushes, narrows;
} machine;

/* Writes a node's results, in an order of steps that it picks at random. Its operands are matrices,
 * with `blocks` as the rows and the columns that share a scale: of x, and in a product then of y.
 */
void simulate_scaling(fixture *f, int node, const machine *hardware, int64_t (*blocks)[2]);

#endif
