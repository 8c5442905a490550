/* Generators: recipes for an input's codes, which give the same bits on every machine. */
#ifndef LPRUN_RUNNER_INPUTS_GENERATOR_H
#define LPRUN_RUNNER_INPUTS_GENERATOR_H

#include "hash.h"

typedef enum lp_generator_kind {
  LP_GENERATE_UNIFORM,
  LP_GENERATE_NORMAL,
  LP_GENERATE_INTEGERS,
  LP_GENERATE_CODES, /* any, at random */
  LP_GENERATE_EDGES,
  LP_GENERATE_MIDPOINTS,
  LP_GENERATE_EVERY,
  LP_GENERATE_LITERAL, /* a list of codes, repeated */
  LP_GENERATE_BINADES,
  LP_GENERATE_STICKY,
  LP_GENERATE_STORED, /* the bytes of a whole, contiguous tensor */
} lp_generator_kind;

typedef struct lp_generator {
  lp_generator_kind kind;
  double low, high;        /* uniform: the range; normal: the mean and the deviation */
  int64_t first;           /* integers, every */
  uint64_t count;          /* integers, every (0 for all the rest), literal */
  double scale;            /* integers */
  const lp_format *target; /* midpoints, sticky */
  const uint64_t *codes;   /* literal */
  const void *stored;      /* in a file that the corpus keeps mapped */
} lp_generator;

/* Fits a generator to a format. Returns NULL, or why the format has no such values. */
const char *lp_generator_fit(lp_generator *generator, const lp_format *format);

/* How many codes a fitted generator lists, or 0 if it does not list any. */
uint64_t lp_generator_count(const lp_generator *generator, const lp_format *format);

/* Writes a fitted generator's codes into a tensor. The bits depend on the key, the input's ordinal
 * and each element's logical index, and on nothing else. */
void lp_generator_fill(const lp_generator *generator, const lp_tensor *tensor, void *data,
                       lp_hash key, uint64_t ordinal);

#endif
