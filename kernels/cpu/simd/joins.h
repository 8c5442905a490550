/* Joins partial totals: two vectors lane by lane, or the lanes of each of several vectors. */
#ifndef LPRUN_CPU_JOINS_H
#define LPRUN_CPU_JOINS_H

#include "vector.h"

typedef enum joint { REAL_SUM, INTEGER_SUM, LARGER_REAL, GREATER_INTEGER, LESSER_INTEGER } joint;

INLINE reals join(joint how, reals a, reals b) {
  switch (how) {
  case REAL_SUM: return a + b;
  case INTEGER_SUM: return (reals)((words)a + (words)b);
  case LARGER_REAL: return larger(a, b);
  case GREATER_INTEGER: return (reals)greater((words)a, (words)b);
  default: return (reals)lesser((words)a, (words)b);
  }
}

/* What changes nothing that it is joined with. */
INLINE words neutral_of(joint how) {
  switch (how) {
  case LARGER_REAL: return splat(SIGN | INFINITE);
  case GREATER_INTEGER: return splat(SIGN);
  case LESSER_INTEGER: return splat(~SIGN);
  default: return splat(0);
  }
}

/* Of two vectors: a lane whose number has the bit `d` takes one of the second's, and any other one
 * of the first's. `flip` is 0 for the lower of two lanes that lie d apart, and d for the upper. */
#define SOURCE(i, d, flip) (((i) & (d) ? LANES - (d) : 0) + (i) + (flip))
#define JOINED(d)                                                                                  \
  join(how, __builtin_shufflevector(a, b, ALL_LANES(SOURCE, (d) % LANES, 0)),                      \
       __builtin_shufflevector(a, b, ALL_LANES(SOURCE, (d) % LANES, (d) % LANES)))

/* Joins lanes that lie `distance` apart, and puts the results of both vectors in one. */
INLINE reals join_lanes(joint how, reals a, reals b, int distance) {
  return distance == 8   ? JOINED(8)
         : distance == 4 ? JOINED(4)
         : distance == 2 ? JOINED(2)
                         : JOINED(1);
}

INLINE reals join_each_as(joint how, const reals *vectors) {
  reals joined[LANES / 2];
#pragma GCC unroll 8
  for (int j = 0; j < LANES / 2; j++)
    joined[j] = join_lanes(how, vectors[j], vectors[j + LANES / 2], LANES / 2);
#pragma GCC unroll 3
  for (int round = __builtin_ctz(LANES) - 2; round >= 0; round--)
#pragma GCC unroll 4
    for (int j = 0, half = 1 << round; j < half; j++)
      joined[j] = join_lanes(how, joined[j], joined[j + half], half);
  return joined[0];
}

/* Joins the lanes of vector j pairwise, into lane j. There are as many vectors as lanes. */
__attribute__((noinline)) static reals join_each(joint how, const reals *vectors) {
  switch (how) {
  case REAL_SUM: return join_each_as(REAL_SUM, vectors);
  case INTEGER_SUM: return join_each_as(INTEGER_SUM, vectors);
  case LARGER_REAL: return join_each_as(LARGER_REAL, vectors);
  case GREATER_INTEGER: return join_each_as(GREATER_INTEGER, vectors);
  default: return join_each_as(LESSER_INTEGER, vectors);
  }
}

#endif
