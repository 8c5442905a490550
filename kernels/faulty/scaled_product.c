/* Plain gemm and scaled_matmul, with a recipe's hooks. */
#include "ports.h"

#include <stdlib.h>

double lp_dot_block(const lp_dot *dot, int64_t *first) {
  const double x_scale = dot->x_scales[*first], y_scale = dot->y_scales[*first];
  double sum = 0;
  do {
    sum = lp_dot_round(dot, sum + lp_dot_round(dot, dot->x[*first] * dot->y[*first]));
    ++*first;
  } while (*first < dot->count && dot->x_scales[*first] == x_scale &&
           dot->y_scales[*first] == y_scale);
  return sum;
}

double lp_dot_total(const lp_dot *dot) {
  double total = 0;
  for (int64_t term = 0; term < dot->count;) {
    double scale = lp_dot_round(dot, dot->x_scales[term] * dot->y_scales[term]);
    total = lp_dot_round(dot, total + lp_dot_round(dot, lp_dot_block(dot, &term) * scale));
  }
  return total;
}

double lp_dot_finish(const lp_dot *dot, double total) {
  double addend = dot->beta == 0 ? 0 : lp_dot_round(dot, dot->beta * dot->addend);
  total = lp_dot_round(dot, lp_dot_round(dot, dot->alpha * total) + addend);
  return lp_dot_round(dot, total * dot->out_scale);
}

/* Reads a row of x, if `side` is 0, or a column of y, and after it the scale of each term. */
static void read_line(const kernel *state, int side, int64_t line, double *values) {
  const port *operand = &state->operands[side], *scales = &state->operands[X_SCALES + side];
  const lp_attribute *block = attribute_of(state->program, side ? "y_block" : "x_block");
  const int64_t *strides = operand->tensor->strides, count = operand->tensor->shape[!side];
  for (int64_t term = 0; term < count; term++) {
    values[term] =
        load(operand, operand->tensor->offset + line * strides[side] + term * strides[!side]);
    int64_t number = line;
    if (block) {
      const int64_t *lengths = block->value.integers, length = lengths[block->count > 1 && !side];
      int64_t across = line / (block->count > 1 ? lengths[side] : 1);
      int64_t along =
          state->recipe->block_of ? state->recipe->block_of(term, count, length) : term / length;
      number = (side ? along : across) * scales->tensor->shape[1] + (side ? across : along);
    }
    values[count + term] = is_named(state->program, "gemm") ? 1 : load_scale(state, scales, number);
  }
}

static double read_addend(const port *addend, int64_t row, int64_t column) {
  if (!addend->tensor)
    return 0;
  const lp_tensor *tensor = addend->tensor;
  int64_t columns = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
  return load(addend, position_of(addend, row * columns + column % columns));
}

static double factor_of(const kernel *state, const char *name) {
  return lp_real_or(attribute_of(state->program, name), 1);
}

lp_status lp_scaling_multiply(const kernel *state, char *message) {
  const port *operands = state->operands, *out = state->results;
  const int64_t count = operands->tensor->shape[1], columns = out->tensor->shape[1];
  double *x = malloc((2 * count * (columns + 1) + 1) * sizeof *x);
  if (!x)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  double *y = x + 2 * count;
  for (int64_t column = 0; column < columns; column++)
    read_line(state, 1, column, y + 2 * count * column);
  lp_dot dot = {x,
                .x_scales = x + count,
                .count = count,
                .alpha = factor_of(state, "alpha") * load_scalar(&operands[ALPHA]),
                .beta = factor_of(state, "beta"),
                .out_scale = load_scalar(&operands[OUT_SCALE]),
                .result = &out->tensor->format,
                .is_wide = operands->coding.bits == 64};
  for (int64_t row = 0; row < out->tensor->shape[0]; row++) {
    read_line(state, 0, row, x);
    for (int64_t column = 0; column < columns; column++) {
      dot.y = y + 2 * count * column;
      dot.y_scales = dot.y + count;
      dot.addend = read_addend(&operands[is_named(state->program, "gemm") ? C : BIAS], row, column);
      store(out, position_of(out, row * columns + column),
            state->recipe->dot ? state->recipe->dot(&dot)
                               : lp_dot_finish(&dot, lp_dot_total(&dot)));
    }
  }
  free(x);
  return LP_DONE;
}
