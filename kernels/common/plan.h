/* Checks a program and lowers it to strided loop nests: the front half of our own back ends.
 *
 * A back end allocates the plan's scratch buffers and runs its tasks in order. Validation,
 * broadcasting, gradients, fusion and overlapping operands are all settled here. */
#ifndef LPRUN_COMMON_PLAN_H
#define LPRUN_COMMON_PLAN_H

#include "abi.h"
#include "formats.h"
#include "scaling.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LP_TASK_SLOTS = 8, /* slot 0 is the output, and the inputs follow */
  LP_TASK_STEPS = 16,
  LP_STEP_ARGUMENTS = 3,
  LP_NO_SLOT = 0, /* as an argument */
};

typedef enum lp_task_kind {
  /* output[outer] = the last step. Each step rounds once, into its own format. */
  LP_TASK_MAP,
  /* output[outer] = the sum over `summed` of the one step's term. The step rounds only the sum. */
  LP_TASK_REDUCE,
  /* A reduction of LP_TERM_MUL that is a batch of matrix products. `outer` ends with a loop of
   * rows, along which slot 2 has stride 0, and one of columns, along which slot 1 has. `summed`
   * has at least one loop, and more only for a gradient over a broadcast batch. */
  LP_TASK_PRODUCT,
  /* output[outer] = the greatest of slot 1 over `summed`, which has at least one point. The term
   * is LP_TERM_MAXIMUM or LP_TERM_ARGMAX. For the latter, `summed` stays in row-major order. */
  LP_TASK_MAXIMUM,
  /* A softmax, a norm or a gradient of one. `outer` runs over the rows, and `summed` is one loop
   * along a row, of length 1 or more, in which the output moves too. The one step has the three
   * arguments of lp_row_argument, and all slots have its format. */
  LP_TASK_ROWS,
  /* scaling.h describes these two. */
  LP_TASK_QUANTIZE,
  LP_TASK_SCALED_PRODUCT,
} lp_task_kind;

/* Of the arguments a, b and c. */
typedef enum lp_term {
  LP_TERM_COPY,          /* a; in a map, a cast */
  LP_TERM_NEG,           /* -a */
  LP_TERM_ADD,           /* a + b */
  LP_TERM_SUB,           /* a - b */
  LP_TERM_MUL,           /* a * b */
  LP_TERM_DIV,           /* a / b */
  LP_TERM_CLIP,          /* a, held between the bounds; NaN passes */
  LP_TERM_CLIP_GRADIENT, /* a where b lies between the bounds, else 0 */
  LP_TERM_DIV_GRADIENT,  /* -a * b / (c * c) */
  LP_TERM_SHARE,         /* a / count */

  LP_TERM_FMA, /* a * b + c */
  LP_TERM_ABS,
  LP_TERM_SQRT,
  LP_TERM_MINIMUM, /* of a and b; NaN if either is */
  LP_TERM_MAXIMUM,
  LP_TERM_EQ, /* these six compare a with b, which have one format, and give bool */
  LP_TERM_NE,
  LP_TERM_LT,
  LP_TERM_LE,
  LP_TERM_GT,
  LP_TERM_GE,
  LP_TERM_WHERE,      /* b if the bool a is true, else c */
  LP_TERM_STOCHASTIC, /* the float a, cast with the low `count` bits of the unsigned b */
  LP_TERM_ARGMAX,     /* the number of the point that holds the first NaN, or first maximum */

  /* f(a), each followed by its gradient a * f'(b). `relu` is a clip. */
  LP_TERM_EXP,
  LP_TERM_EXP_GRADIENT,
  LP_TERM_LOG,
  LP_TERM_LOG_GRADIENT,
  LP_TERM_TANH,
  LP_TERM_TANH_GRADIENT,
  LP_TERM_SIGMOID,
  LP_TERM_SIGMOID_GRADIENT,
  LP_TERM_ERF,
  LP_TERM_ERF_GRADIENT,
  LP_TERM_RSQRT,
  LP_TERM_RSQRT_GRADIENT,
  LP_TERM_SILU,
  LP_TERM_SILU_GRADIENT,
  LP_TERM_GELU,
  LP_TERM_GELU_GRADIENT,
  LP_TERM_GELU_TANH,
  LP_TERM_GELU_TANH_GRADIENT,

  /* Of rows. A gradient is that of x. A weight's gradient is summed over `outer`, along which the
   * output has stride 0. A bias's is an ordinary reduction. */
  LP_TERM_SOFTMAX,
  LP_TERM_SOFTMAX_GRADIENT,
  LP_TERM_LOG_SOFTMAX,
  LP_TERM_LOG_SOFTMAX_GRADIENT,
  LP_TERM_LAYER_NORM,
  LP_TERM_LAYER_NORM_GRADIENT,
  LP_TERM_LAYER_NORM_WEIGHT_GRADIENT,
  LP_TERM_RMS_NORM,
  LP_TERM_RMS_NORM_GRADIENT,
  LP_TERM_RMS_NORM_WEIGHT_GRADIENT,
} lp_term;

/* Places in a row step's `arguments`, where LP_NO_SLOT marks one that is absent or not needed. */
typedef enum lp_row_argument {
  LP_ROW_X,
  LP_ROW_WEIGHT,
  LP_ROW_BIAS,
  LP_ROW_UPSTREAM = LP_ROW_BIAS, /* of a gradient, which reads no bias */
} lp_row_argument;

typedef enum lp_rounding_mode {
  LP_TO_NEAREST_EVEN,
  LP_TO_NEAREST_AWAY,
  LP_TOWARD_ZERO,
  LP_UPWARD,
  LP_DOWNWARD,
  LP_TO_ODD,
} lp_rounding_mode;

/* A value of the clipped format. An absent bound holds nothing back. */
typedef union lp_bound {
  double real;
  int64_t integer; /* for an unsigned format, the bits of a uint64_t */
} lp_bound;

/* Arguments have the step's format, except in a cast or a product, or where the term says so. */
typedef struct lp_step {
  lp_term term;
  int32_t argument_count;
  int32_t arguments[LP_STEP_ARGUMENTS]; /* an input's slot, or LP_TASK_SLOTS + an earlier step */
  lp_rounding_mode rounding;
  bool saturate;
  lp_format format;
  lp_bound min, max;
  int64_t count;
  double eps; /* of a norm, already rounded */
} lp_step;

typedef struct lp_slot {
  lp_format format;
  int32_t buffer; /* a program's buffer, or past them one that the plan adds */
  int64_t offset; /* elements */
} lp_slot;

typedef struct lp_loop {
  int64_t length;
  int64_t strides[LP_TASK_SLOTS]; /* elements; zero for a broadcast and for unused slots */
} lp_loop;

/* Outermost loop first. Loops are ordered by falling stride and merged where they can be, and
 * those of length 1 are dropped, save a product's three. A nest of no loops has one point. */
typedef struct lp_nest {
  int32_t count;
  lp_loop loops[LP_MAX_RANK];
} lp_nest;

/* `outer` is never empty; `summed` may be, and the inputs then hold nothing. An input overlaps the
 * output only in a map or as a scaled product's addend, and only element for element. */
typedef struct lp_task {
  lp_task_kind kind;
  int32_t node;       /* the last of the program's nodes that this task computes */
  int32_t slot_count; /* the output included */
  int32_t step_count;
  bool averages; /* a reduction divides its sum by the number of terms */
  lp_quantization quantization;
  lp_product_scaling scaling;
  lp_slot slots[LP_TASK_SLOTS];
  lp_nest outer, summed;
  lp_step steps[LP_TASK_STEPS];
} lp_task;

typedef struct lp_plan {
  lp_task *tasks;
  uint64_t *scratch_sizes; /* for each buffer, the bytes that the back end must allocate, or 0 */
  uint8_t **buffers;       /* for each buffer, its address once lp_plan_allocate has run */
  int32_t task_count;
  int32_t buffer_count; /* at least the program's */
} lp_plan;

/* `message` holds LP_MESSAGE_SIZE bytes. lp_plan_free must follow, whatever the status. */
lp_status lp_plan_build(lp_plan *plan, const lp_program *program, char *message);
void lp_plan_free(lp_plan *plan);

/* For a back end that works in host memory: gives the plan its scratch, and fills `buffers`. */
lp_status lp_plan_allocate(lp_plan *plan, const lp_program *program, char *message);

/* The format of one of a step's `arguments`. */
static inline const lp_format *lp_task_format_of(const lp_task *task, int argument) {
  return argument < LP_TASK_SLOTS ? &task->slots[argument].format
                                  : &task->steps[argument - LP_TASK_SLOTS].format;
}

/* Of a scaled product: the longest runs of depth within which neither scale changes, or 0 if no
 * scale changes along the depth. */
int64_t lp_task_granule(const lp_task *task);

/* The number of points. */
int64_t lp_nest_size(const lp_nest *nest);

#ifdef __cplusplus
}
#endif

#endif
