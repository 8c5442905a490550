/* The tensors of one node that scales, read and written an element at a time. */
#ifndef LPRUN_FAULTY_PORTS_H
#define LPRUN_FAULTY_PORTS_H

#include "scaling.h"

enum { C = 2, X_SCALES = 2, BIAS = 4, ALPHA, OUT_SCALE }; /* a product's operands */

/* Elements by position. */
typedef struct port {
  const lp_tensor *tensor; /* NULL if it is left out */
  uint8_t *data;
  lp_coding coding;
} port;

typedef struct kernel {
  const lp_scaling_recipe *recipe;
  const lp_program *program;
  port operands[LP_MAX_OPERANDS], results[2];
} kernel;

static inline const lp_attribute *attribute_of(const lp_program *program, const char *name) {
  return lp_find_attribute(program, program->nodes, name);
}

static inline bool is_named(const lp_program *program, const char *name) {
  return strcmp(program->nodes->op, name) == 0;
}

/* Of the element with this row-major index. */
static inline int64_t position_of(const port *at, int64_t index) {
  int64_t position = at->tensor->offset;
  for (int axis = at->tensor->rank - 1; axis >= 0; index /= at->tensor->shape[axis--])
    position += index % at->tensor->shape[axis] * at->tensor->strides[axis];
  return position;
}

static inline double load(const port *from, int64_t position) {
  return lp_code_to_real(&from->coding, lp_load_code(from->data, from->coding.bits, position));
}

static inline double load_scalar(const port *from) {
  return from->tensor ? load(from, from->tensor->offset) : 1;
}

static inline double load_scale(const kernel *state, const port *from, int64_t index) {
  uint64_t code = lp_load_code(from->data, from->coding.bits, position_of(from, index));
  double value = lp_code_to_real(&from->coding, code);
  return state->recipe->decode_scale ? state->recipe->decode_scale(code, value) : value;
}

static inline void store(const port *to, int64_t position, double value) {
  lp_store_any_code(to->data, to->coding.bits, position, lp_encode_real(&to->coding, value));
}

/* quantization.c and scaled_product.c */
lp_status lp_scaling_quantize(kernel *state, bool finds_scales, char *message);
void lp_scaling_dequantize(const kernel *state);
lp_status lp_scaling_multiply(const kernel *state, char *message);

#endif
