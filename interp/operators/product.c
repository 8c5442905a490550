/* matmul and bmm. */
#include "operators.h"

/* The loops are batch..., M, K, N: in that order, x, y and the result each meet their own axes
 * in order. */
static lp_validity matmul_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_tensor *x = call->operands[LP_X], *y = call->operands[LP_Y];
  if (x->rank == 0 || y->rank == 0)
    return lp_loops_mismatch(call, "include a scalar", reason);
  int x_batches = (int)lp_max(x->rank - 2, 0), y_batches = (int)lp_max(y->rank - 2, 0);
  int m = (int)lp_max(x_batches, y_batches), k = m + 1, n = m + 2;

  lp_loops_start(loops, m);
  lp_loops_broadcast(loops, call, LP_X, x_batches, m - x_batches);
  bool batches_fit = lp_loops_broadcast(loops, call, LP_Y, y_batches, m - y_batches);

  loops->count = m + 3;
  loops->lengths[m] = x->rank > 1 ? x->shape[x_batches] : 1;
  loops->lengths[k] = x->shape[x->rank - 1];
  loops->lengths[n] = y->rank > 1 ? y->shape[y_batches + 1] : 1;
  loops->of_axis[LP_X][x->rank - 1] = loops->of_axis[LP_Y][y_batches] = k;
  if (x->rank > 1)
    loops->of_axis[LP_X][x_batches] = loops->of_axis[LP_UPSTREAM][loops->result_rank++] = m;
  if (y->rank > 1)
    loops->of_axis[LP_Y][y_batches + 1] = loops->of_axis[LP_UPSTREAM][loops->result_rank++] = n;

  if (y->shape[y_batches] != loops->lengths[k])
    return lp_loops_mismatch(call, "differ in their inner size", reason);
  return batches_fit ? LP_VALID : lp_loops_mismatch(call, "do not broadcast as batches", reason);
}

static lp_validity bmm_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_tensor *x = call->operands[LP_X], *y = call->operands[LP_Y];
  lp_validity validity = matmul_loops(call, loops, reason);
  if (x->rank != 3 || y->rank != 3)
    return lp_loops_mismatch(call, "are not both of rank 3", reason);
  if (x->shape[0] != y->shape[0])
    return lp_loops_mismatch(call, "differ in their batch size", reason);
  return validity;
}

static const lp_parameter parameters[] = {
    {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT},
    {.name = "saturate", .type = LP_PARAMETER_FLAG},
    {0},
};

/* In each formula the first factor varies with the target's rows, the second with its columns. */
#define PRODUCT(operator_name)                                                                     \
  {                                                                                                \
    .name = #operator_name, .family = "product", .operand_count = 2, .parameters = parameters,     \
    .kinds = LP_NUMBERS, .is_matrix_product = true, .loops = operator_name##_loops,                \
    .value = {2, {LP_X, LP_Y}, .is_negated = false},                                               \
    .gradients = {{2, {LP_G, LP_Y}, .is_negated = false}, {2, {LP_X, LP_G}, .is_negated = false}}, \
  }

const lp_operator lp_matmul = PRODUCT(matmul);
const lp_operator lp_bmm = PRODUCT(bmm);
