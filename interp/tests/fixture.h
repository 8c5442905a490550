/* Builds small programs, and has the reference judge them. */
#ifndef LPRUN_INTERP_TESTS_FIXTURE_H
#define LPRUN_INTERP_TESTS_FIXTURE_H

#include "oracle.h"
#include "reference.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define SHAPE(...) ((shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

enum { FIXTURE_CAPACITY = 16, NONE = LP_NO_TENSOR };

typedef struct shape {
  int rank;
  int64_t lengths[LP_MAX_RANK];
} shape;

/* Starts as all zeros. Tensor i has buffer i. */
typedef struct fixture {
  bool scatters;                  /* new tensors get permuted, reversed and gapped strides */
  const lp_format *second_format; /* of a call's second result, or NULL for its default */
  uint64_t poison, audit_seed;
  lp_program program;
  lp_node nodes[FIXTURE_CAPACITY];
  lp_tensor tensors[FIXTURE_CAPACITY];
  lp_buffer buffers[FIXTURE_CAPACITY];
  lp_attribute attributes[FIXTURE_CAPACITY];
  int unused_attribute;              /* the first that no node has taken yet */
  void *canonical[FIXTURE_CAPACITY]; /* each buffer as the last judgement left it */
} fixture;

const lp_format *format_named(const char *name);

int fixture_tensor(fixture *f, const lp_format *format, shape dimensions);
int fixture_constant(fixture *f, const char *format, shape dimensions, const double *values);
int fixture_scalar(fixture *f, double value); /* in f32 */
void fixture_free(fixture *f);

/* Attributes for the next node. */
void fixture_integers(fixture *f, const char *name, shape values);
void fixture_real(fixture *f, const char *name, double value);
void fixture_text(fixture *f, const char *name, const char *text);
void fixture_rounding(fixture *f, lp_rounding rounding);

/* Each adds a node and returns its result. `y` may be NONE, and `format` NULL for that of x. */
int fixture_call(fixture *f, const char *op, int x, int y, const lp_format *format);
int fixture_call_on(fixture *f, const char *op, const int *operands, const lp_format *format);
int fixture_gradient(fixture *f, const char *op, int x, int y, int upstream, int operand);
/* Makes a result an intermediate of a fused run, and returns it. */
int fixture_hide(fixture *f, int tensor);

/* Elements, by logical index. */
int64_t fixture_count(const fixture *f, int tensor);
uint64_t fixture_code(const fixture *f, int tensor, int64_t index);
double fixture_value(const fixture *f, int tensor, int64_t index);
uint64_t fixture_canonical(const fixture *f, int tensor, int64_t index);
void fixture_set_code(fixture *f, int tensor, int64_t index, uint64_t code);
void fixture_set(fixture *f, int tensor, int64_t index, double value);

#define ANY "'accumulator_rounding': 'any'"
#define FLUSH "'flush_subnormals': true"
#define TF32 "'tf32_operands': true"
#define NARROW "'narrow_steps': true"
#define RECIPROCAL "'reciprocal_division': true"
#define EXCESS "'excess_precision': true"

/* `departures` is the inside of one departure's JSON object, with ' for ", or NULL for strict. */
lp_profile *profile_of(const char *departures);

/* Judges a copy, so the results stay as they are. Only the first lets the audit fail. */
lp_judgement fixture_judge_unchecked(fixture *f, const char *departures, bool is_plain);
lp_judgement fixture_judge(fixture *f, const char *departures, bool is_plain);
/* Checks that the fast paths and the plain definitions agree in everything. */
lp_judgement fixture_judge_both_ways(fixture *f, const char *departures);
/* Replaces a result with what the last judgement found canonical. */
void fixture_adopt_canonical(fixture *f, int tensor);

/* The code that many values further up, or the same one where the format ends. */
uint64_t code_after(const lp_format *format, uint64_t code, int64_t steps);

/* ---- Seeded samples ---- */

typedef enum flavour {
  ORDINARY,   /* full significands, near 1 */
  POSITIVE,   /* the same, of one sign, so that errors pile up */
  WHOLE,      /* small integers and zeros: exact sums, ties and cancellation */
  WIDE_WHOLE, /* integers whose sums lie around the limit of rule 1 */
  SPARSE,     /* two or three bits, far apart: ties and near ties */
  TINY,       /* around the least normal value, among ordinary ones */
  SUBNORMAL,  /* all around the least normal value */
  NEAR_OVERFLOW,
  SPREAD,     /* any finite code */
  NON_FINITE, /* ordinary, with zeros, infinities and NaNs */
  FLAVOURS,
} flavour;

void random_seed(uint64_t seed);
uint64_t random_bits(void);
int random_below(int limit);
/* Any that lp.format can make. It lasts as long as one fixture needs it. */
const lp_format *random_own_format(void);
uint64_t random_code(const lp_format *format, flavour kind);
int fixture_random(fixture *f, const lp_format *format, shape dimensions, flavour kind);

/* After a judgement, puts codes from around the ends of what is allowed in a result of the last
 * node. */
void fixture_perturb(fixture *f, const char *departures, int result);

#define RANDOM_OF(array) ((array)[random_below(COUNT(array))])

#endif
