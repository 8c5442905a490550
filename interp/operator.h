/* The operator table: what each operator takes, how its indices meet, and what it computes. */
#ifndef LPRUN_INTERP_OPERATOR_H
#define LPRUN_INTERP_OPERATOR_H

#include "curve.h"
#include "vector.h"
#include "view.h"

enum {
  LP_MAX_FACTORS = 3,  /* tensors that one formula reads */
  LP_MAX_RESULTS = 2,  /* of a call; a gradient has one for each operand */
  LP_MAX_OUTCOMES = 3, /* values that a pointwise formula may allow at a kink */
  LP_UPSTREAM =
      LP_MAX_OPERANDS, /* numbers the call's result, or its upstream, after the operands */
  LP_REASON_SIZE = 200,
};

/* ---- Attributes ---- */

typedef enum lp_parameter_type {
  LP_PARAMETER_FLAG,
  LP_PARAMETER_INTEGER,
  LP_PARAMETER_INTEGERS,
  LP_PARAMETER_VALUE,         /* a value of the first operand's format */
  LP_PARAMETER_REAL,          /* rounded to f32, unless the first operand is f64 */
  LP_PARAMETER_CHOICE,        /* one of `choices` */
  LP_PARAMETER_RESULT_FORMAT, /* travels as a result's format, not as an attribute */
} lp_parameter_type;

typedef struct lp_parameter {
  const char *name;
  lp_parameter_type type;
  bool is_required;
  const char *const *choices; /* ends with NULL */
  int result;                 /* whose format it is */
} lp_parameter;

/* A call of an operator, gathered from a node or from a case that is being built. */
typedef struct lp_signature {
  const struct lp_operator *op;
  const lp_tensor *operands[LP_MAX_OPERANDS]; /* NULL where one is left out */
  const lp_attribute *attributes;
  int attribute_count;
  const lp_format *result_formats[LP_MAX_RESULTS]; /* before inference, NULL for the default */
} lp_signature;

/* For a gradient, the call that it differentiates. */
lp_signature lp_signature_of(const lp_program *program, const lp_node *node);

const lp_attribute *lp_signature_attribute(const lp_signature *call, const char *name);

/* ---- Indices ---- */

/* A call as a nest of loops. Each axis of an operand or of the result follows one loop, or stands
 * still where its length is 1. A formula sums over the loops that its target does not follow. */
typedef struct lp_loops {
  int count;
  int64_t lengths[LP_MAX_LOOPS];
  int result_rank;
  /* By operand. LP_NO_LOOP marks a kept dimension, and an axis of scales that counts blocks. */
  int of_axis[LP_UPSTREAM + 1][LP_MAX_RANK];
  int second_rank; /* a second result follows no loop */
  int64_t second_shape[LP_MAX_RANK];
} lp_loops;

enum { LP_NO_LOOP = -1 };

typedef enum lp_validity {
  LP_VALID,
  LP_BAD_SHAPE,
  LP_BAD_ATTRIBUTE,
  LP_BAD_FORMAT, /* a mistake in the case: no back end is asked about it */
} lp_validity;

/* ---- Formulas ---- */

/* A pointwise formula's attributes, ready to use. */
typedef struct lp_constants {
  const lp_format *format; /* of the operands */
  bool has_min, has_max;
  uint64_t min, max; /* codes */
  lp_rounding rounding;
  const lp_curve *curve; /* NULL unless the formula is transcendental */
} lp_constants;

/* One result element from one element of each factor. It is monotone in each of them, but across
 * a pole or a turn. */
typedef struct lp_pointwise {
  /* The plain definition. Sets the allowed exact values, canonical first, rounded to odd if need
   * be. Returns how many there are: 0 if undetermined. */
  int (*exact)(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants);

  /* Fast paths. `floats` leaves f64 values in its first factor that round as the
   * exact ones do; at a kink, the other outcomes follow in the next factors. `integers` leaves
   * extended results there, wrapped or saturated. */
  void (*floats)(double (*factors)[LP_TILE], uint64_t *marks, int count,
                 const lp_constants *constants);
  void (*integers)(uint64_t (*factors)[LP_TILE], uint64_t *marks, int count,
                   const lp_constants *constants);
  /* May be NULL. As `floats`, with each result rounded to f32. */
  void (*singles)(float (*factors)[LP_TILE], int count);

  const lp_curve *curves; /* in place of fast paths; `approximate` picks the second */

  bool has_turn;
  double turn[2]; /* it changes direction, or its domain ends, somewhere in this range */
  bool has_pole;  /* at zero, though it does not divide */
  bool has_signless_zero;
  bool picks;         /* a factor or a bound, by comparing them */
  bool divides;       /* by its last factor */
  bool always_rounds; /* even where the profile declares excess precision */
} lp_pointwise;

struct lp_allowed;
struct lp_derivation;
struct lp_doubts;
struct lp_plan;
struct lp_sink;

/* A formula with a rule of its own. It reads the plan's `tensors` and `data`, or its factors. */
typedef struct lp_composite {
  /* Completes a plan, if not NULL: its rounding, its arithmetic, and in `term_count` the cost of
   * one element's plain definition. The plan may have no data. */
  void (*prepare)(struct lp_plan *plan);
  /* Starts `allowed` and fills it. Sets `is_rounded` unless the result needs no rounding. */
  void (*plain)(const struct lp_plan *plan, int64_t index, struct lp_allowed *allowed,
                struct lp_derivation *derivation);
  /* Hands every tile to the sink. A tile without `sums` allows its canonical codes alone, unless
   * lp_plan_is_widened. */
  void (*fast)(const struct lp_plan *plan, struct lp_sink sink);
  /* As lp_doubts_inherit. If NULL, any doubtful value among the operands spreads to all results. */
  bool (*inherit)(const struct lp_plan *plan, const struct lp_doubts *of_buffer, int64_t first,
                  int count, uint64_t *doubts);
  bool inherits_as_sum; /* in place of `inherit`: each result reads its own terms alone */
  bool has_signless_zero;
  bool always_rounds;
} lp_composite;

/* How one result is computed: pointwise, as a composite, or as a sum of terms
 *
 *   (-1 if negated) * the product of the factors / (the last factor)^denominator_power
 *
 * where a last factor that is a denominator is left out of the product. */
typedef struct lp_formula {
  int factor_count;
  int factors[LP_MAX_FACTORS]; /* operand numbers, or LP_UPSTREAM */
  const lp_pointwise *pointwise;
  const lp_composite *composite;
  bool is_negated;
  int denominator_power;
  bool is_averaged; /* divided by the number of terms in the operator's own sum */
  void (*prepare)(struct lp_plan *plan); /* completes the plan of a sum, if not NULL */
} lp_formula;

typedef struct lp_operand {
  const char *name; /* of an optional one; those come last */
  /* Set for an operand that only serves the others, as scales do: the format of a Lua number here.
   * Its own format selects no departure. */
  const char *number_format;
} lp_operand;

typedef struct lp_operator {
  const char *name;
  const char *family;
  int operand_count;
  lp_operand operands[LP_MAX_OPERANDS];
  const char *result_names[LP_MAX_RESULTS]; /* if it has several */
  const lp_parameter *parameters;           /* ends with a NULL name */
  unsigned kinds;                           /* of its operands: bit i for lp_kind i */
  bool is_matrix_product;                   /* its last three loops are M, K and N */
  /* Checks the formats, and sets those of the results that are NULL. If this is NULL itself, the
   * operands share one format of `kinds`, which is the result's default. */
  bool (*formats)(lp_signature *call, char *reason);
  /* Lays out the loops. Even for an invalid call it leaves a likely shape for the result. */
  lp_validity (*loops)(const lp_signature *call, lp_loops *loops, char *reason);
  lp_constants constants; /* before the call's attributes are read */
  lp_formula value, second_value;
  lp_formula gradients[LP_MAX_FACTORS]; /* by operand; left empty where there is none */
} lp_operator;

static inline int lp_operator_result_count(const lp_operator *op) {
  return op->result_names[1] ? 2 : 1;
}
bool lp_operator_has_gradient(const lp_operator *op, int operand);

/* Ends with NULL. */
extern const lp_operator *const lp_operators[];
const lp_operator *lp_operator_find(const char *name);

typedef struct lp_inference {
  lp_validity validity;
  char reason[LP_REASON_SIZE];
  lp_tensor results[LP_MAX_RESULTS]; /* their formats and shapes */
  double work;                       /* passes through the innermost loop */
} lp_inference;

void lp_signature_infer(const lp_signature *given, lp_inference *inference);

#endif
