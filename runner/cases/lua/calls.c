/* Checks an operator's call, and adds its node, with a control if it may be refused. */
#include "binding.h"

#include "text.h"

#include <string.h>

lp_invocation lp_invocation_start(const lp_operator *op) {
  lp_invocation made = {.op = op, .outs = {LP_NO_TENSOR, LP_NO_TENSOR}};
  for (int i = 0; i < LP_MAX_OPERANDS; i++)
    made.operands[i] = LP_NO_TENSOR;
  return made;
}

static void check_out(lua_State *L, const char *name, const lp_tensor *out, const lp_tensor *result,
                      lp_inference *inference) {
  if (!lp_format_equal(&out->format, &result->format))
    lp_mistake(L, "%s: out is %s, but the result is %s", name, out->format.name,
               result->format.name);
  if (lp_tensor_may_overlap_itself(out))
    lp_mistake(L, "%s: out's strides interleave or repeat, so its elements may overlap", name);
  if (inference->validity == LP_VALID &&
      (out->rank != result->rank || memcmp(out->shape, result->shape, sizeof out->shape) != 0)) {
    inference->validity = LP_BAD_SHAPE;
    snprintf(inference->reason, sizeof inference->reason, "out is %.60s, but the result is %.60s",
             lp_shape_text(out).text, lp_shape_text(result).text);
  }
}

static void infer(lua_State *L, const lp_invocation *made, lp_inference *inference) {
  const lp_case *built = lp_built(L);
  lp_signature signature = {made->op, .attributes = made->unrounded,
                            .attribute_count = made->attribute_count,
                            .result_formats = {made->result_formats[0], made->result_formats[1]}};
  for (int i = 0; i < made->op->operand_count; i++)
    if (made->operands[i] != LP_NO_TENSOR)
      signature.operands[i] = &built->tensors[made->operands[i]];
  lp_signature_infer(&signature, inference);
  if (inference->validity == LP_BAD_FORMAT)
    lp_mistake(L, "%s: %s", made->op->name, inference->reason);
  for (int i = 0; i < LP_MAX_RESULTS; i++)
    if (made->outs[i] != LP_NO_TENSOR)
      check_out(L, made->op->name, &built->tensors[made->outs[i]], &inference->results[i],
                inference);
}

/* Gives the first `shaped` operands length 2 on every axis, of this rank, or if that is negative of
 * the refused call's ranks. Later ones are scalars, or left out. Returns whether the call is valid.
 */
static bool shape_control(const lp_case *built, const lp_invocation *refused, int rank, int shaped,
                          lp_tensor *operands, lp_signature *control) {
  const lp_operator *op = refused->op;
  *control = (lp_signature){
      op, .result_formats = {refused->result_formats[0], refused->result_formats[1]}};
  for (int i = 0; i < op->operand_count; i++) {
    if (refused->operands[i] == LP_NO_TENSOR || (i >= shaped && op->operands[i].name))
      continue;
    const lp_tensor *model = &built->tensors[refused->operands[i]];
    operands[i] = (lp_tensor){model->format, .rank = i >= shaped ? 0
                                                     : rank < 0  ? model->rank
                                                                 : rank};
    for (int axis = 0; axis < operands[i].rank; axis++)
      operands[i].shape[axis] = 2;
    control->operands[i] = &operands[i];
  }
  lp_inference inference;
  lp_signature_infer(control, &inference);
  return inference.validity == LP_VALID;
}

/* A valid call on ones, as like the refused one as may be. */
static void add_control(lua_State *L, const lp_invocation *refused) {
  const int ranks[] = {-1, 2, 3};
  lp_tensor operands[LP_MAX_OPERANDS];
  lp_signature valid = {0};
  bool is_found = false;
  for (int shaped = refused->op->operand_count; shaped > 0 && !is_found; shaped--)
    for (int i = 0; i < 3 && !is_found; i++)
      is_found = shape_control(lp_built(L), refused, ranks[i], shaped, operands, &valid);
  lp_invocation control = lp_invocation_start(refused->op);
  memcpy(control.result_formats, refused->result_formats, sizeof control.result_formats);
  for (int i = 0; i < control.op->operand_count; i++)
    if (valid.operands[i]) {
      uint64_t one;
      lp_format_round_integer(&operands[i].format, 1, (lp_rounding){0}, &one);
      control.operands[i] = lp_add_constant(L, &operands[i], one);
    }
  lp_add_invocation(L, &control, LP_CONTROL);
}

/* Inside lp.rejects, valid calls prepare the one that is invalid. */
static lp_demand settle_demand(lua_State *L, const lp_invocation *made,
                               const lp_inference *inference, lp_demand demand) {
  lp_script *script = lp_script_of(L);
  if (inference->validity == LP_VALID)
    return demand == LP_MUST_REFUSE ? LP_MUST_RUN : demand;
  if (demand != LP_MUST_REFUSE || script->awaited_fault == LP_VALID)
    lp_mistake(L, "%s: %s", made->op->name, inference->reason);
  if (script->awaited_fault != inference->validity)
    lp_mistake(L, "%s: %s, which lp.rejects calls \"%s\"", made->op->name, inference->reason,
               inference->validity == LP_BAD_SHAPE ? "shape" : "attribute");
  script->awaited_fault = LP_VALID;
  return demand;
}

static int add_result(lua_State *L, int out, const lp_tensor *result, lp_validity validity) {
  const lp_case *built = lp_built(L);
  if (out == LP_NO_TENSOR)
    return lp_add_contiguous(L, result, validity == LP_VALID ? LP_ORIGIN_RESULT : LP_ORIGIN_VOID);
  /* New values get a new name, so that lp.grad can tell them from those they replace. */
  const lp_storage *storage = &built->storages[built->tensors[out].buffer];
  bool is_fresh = storage->origin == LP_ORIGIN_EMPTY && !storage->is_written;
  return is_fresh ? out : lp_add_view(L, &built->tensors[out]);
}

void lp_add_invocation(lua_State *L, const lp_invocation *made, lp_demand demand) {
  lp_case *built = lp_built(L);
  lp_inference inference;
  infer(L, made, &inference);
  demand = settle_demand(L, made, &inference, demand);
  if (demand == LP_MUST_REFUSE || demand == LP_MAY_REFUSE)
    add_control(L, made);

  lp_node node = {.operand_count = made->op->operand_count,
                  .result_count = lp_operator_result_count(made->op),
                  .first_attribute = (int)arrlen(built->attributes),
                  .attribute_count = made->attribute_count,
                  .upstream = LP_NO_TENSOR};
  snprintf(node.op, sizeof node.op, "%s", made->op->name);
  memcpy(node.operands, made->operands, node.operand_count * sizeof *node.operands);
  for (int i = 0; i < node.result_count; i++)
    node.results[i] = add_result(L, made->outs[i], &inference.results[i], inference.validity);
  /* Rounding could hide what makes a call invalid. */
  const lp_attribute *attributes = demand == LP_MUST_REFUSE ? made->unrounded : made->attributes;
  for (int i = 0; i < made->attribute_count; i++)
    arrput(built->attributes, attributes[i]);
  lp_add_node(L, &node, demand, inference.work);
  arrlast(built->notes).fault = inference.validity;
}

int lp_add_call(lua_State *L, const lp_operator *op, const int *operands, lp_demand demand) {
  lp_invocation made = lp_invocation_start(op);
  memcpy(made.operands, operands, op->operand_count * sizeof *operands);
  lp_add_invocation(L, &made, demand);
  return arrlast(lp_built(L)->nodes).results[0];
}
