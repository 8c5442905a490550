/* Reads the nodes of the operators that scale, for quantization.c and scaled_product.c. */
#ifndef LPRUN_COMMON_SCALED_NODE_H
#define LPRUN_COMMON_SCALED_NODE_H

#include "stages.h"

typedef struct lp_scaled_node {
  const lp_program *program;
  const lp_node *node;
  const lp_tensor *operands[LP_MAX_OPERANDS]; /* NULL where left out */
  const lp_tensor *results[2];
  char *message;
  lp_task *tasks; /* from malloc, with their loops still in logical order */
  int task_count;
} lp_scaled_node;

/* Whether lp_scaled_node_lower serves this operator. */
bool lp_operator_scales(const char *name);

/* Needs `program`, `node` and `message`. The caller frees `tasks`, whatever the status. */
lp_status lp_scaled_node_lower(lp_scaled_node *call);

lp_status lp_quantize_lower(lp_scaled_node *call);
lp_status lp_quantize_static_lower(lp_scaled_node *call);
lp_status lp_dequantize_lower(lp_scaled_node *call);
lp_status lp_gemm_lower(lp_scaled_node *call);
lp_status lp_scaled_matmul_lower(lp_scaled_node *call);

/* NULL if it is absent. */
const lp_attribute *lp_scaled_node_attribute(const lp_scaled_node *call, const char *name);

/* The step that rounds its first argument into the first result, as `saturate` says. */
lp_step lp_scaled_node_rounding(const lp_scaled_node *call, int argument);

/* Makes room for that many zeroed tasks. */
lp_status lp_scaled_node_reserve(lp_scaled_node *call, int count);

/* LP_INVALID, with a message that says `what`, unless the tensor has that shape. */
lp_status lp_expect_shape(const lp_scaled_node *call, const char *what, const lp_tensor *tensor,
                          int rank, const int64_t *shape);

/* LP_UNSUPPORTED unless the tensor is left out, or f32 holds its values. It must be a float, or
 * have at most `integer_bits`. */
lp_status lp_expect_narrow(const lp_scaled_node *call, const lp_tensor *tensor, int integer_bits);

/* For an f32 scalar that may be left out. */
lp_status lp_expect_factor(const lp_scaled_node *call, const char *what, const lp_tensor *tensor);

/* For a list of at most `most` lengths, which may be absent. */
lp_status lp_expect_block(const lp_scaled_node *call, const lp_attribute *block, int most);

/* Takes the step unless one before it failed. */
#define LP_THEN(status, step) ((status) = (status) == LP_DONE ? (step) : (status))

static inline lp_slot lp_slot_of(const lp_tensor *tensor) {
  return tensor ? (lp_slot){tensor->format, tensor->buffer, tensor->offset}
                : (lp_slot){.buffer = LP_NO_TENSOR};
}

static inline int64_t lp_count_blocks(int64_t length, int64_t block) {
  return length / block + (length % block != 0);
}

#endif
