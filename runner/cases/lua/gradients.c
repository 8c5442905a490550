/* lp.grad: one gradient node for each call between the inputs and the output, in reverse. */
#include "binding.h"

#include "text.h"

#include <string.h>

/* By tensor, for those that existed when lp.grad was called. */
typedef struct flow {
  bool is_needed; /* it is a named input, or depends on one */
  int gradient;   /* what has come back to it so far */
} flow;

static lp_demand demand_of(lua_State *L) {
  return lp_script_of(L)->demand == LP_MAY_REFUSE ? LP_MAY_REFUSE : LP_MUST_RUN;
}

static void accumulate(lua_State *L, flow *to, int gradient) {
  to->gradient =
      to->gradient == LP_NO_TENSOR
          ? gradient
          : lp_add_call(L, lp_operator_find("add"), (int[]){to->gradient, gradient}, demand_of(L));
}

static void check_float(lua_State *L, int tensor) {
  const lp_format *format = &lp_built(L)->tensors[tensor].format;
  if (!lp_format_is_float(format))
    lp_mistake(L, "gradients are defined for floats, not for %s", format->name);
}

static void add_gradient_node(lua_State *L, int call, flow *flows) {
  lp_case *built = lp_built(L);
  lp_node node = built->nodes[call];
  node.upstream = flows[node.results[0]].gradient;
  node.result_count = 0;
  for (int i = 0; i < node.operand_count; i++)
    if (node.operands[i] != LP_NO_TENSOR && flows[node.operands[i]].is_needed) {
      if (!lp_operator_has_gradient(lp_operator_find(node.op), i))
        lp_mistake(L, "lprun defines no gradient of %s", node.op);
      check_float(L, node.operands[i]);
      node.gradients |= 1U << i;
      node.results[node.result_count++] =
          lp_add_contiguous(L, &built->tensors[node.operands[i]], LP_ORIGIN_RESULT);
    }
  if (!node.gradients)
    return;
  lp_add_node(L, &node, demand_of(L), built->notes[call].work * node.result_count);
  arrlast(built->notes).call = call;
  for (int i = 0, result = 0; i < node.operand_count; i++)
    if (node.gradients >> i & 1)
      accumulate(L, &flows[node.operands[i]], node.results[result++]);
}

static bool reads_needed(const lp_node *node, const flow *flows) {
  int reads[LP_MAX_OPERANDS + 1];
  for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--)
    if (flows[reads[i]].is_needed)
      return true;
  return false;
}

static void spread_need(const lp_node *node, flow *flows) {
  for (int i = 0; i < node->result_count; i++)
    flows[node->results[i]].is_needed |= reads_needed(node, flows);
}

static bool has_gradient(const lp_node *node, const flow *flows) {
  for (int i = 0; i < node->result_count; i++)
    if (flows[node->results[i]].gradient != LP_NO_TENSOR)
      return true;
  return false;
}

static void refuse_second_order(lua_State *L, const lp_node *node, const flow *flows) {
  if (has_gradient(node, flows) && reads_needed(node, flows))
    lp_mistake(L, "the output depends on its inputs through a gradient, which has no gradient");
}

static int check_upstream(lua_State *L, int index, int out) {
  lp_case *built = lp_built(L);
  const lp_tensor value = built->tensors[out];
  if (lua_isnil(L, index)) {
    lua_pushinteger(L, 1);
    lua_replace(L, index);
  }
  if (!lp_is_tensor(L, index)) {
    int upstream = lp_add_contiguous(L, &value, LP_ORIGIN_INPUT);
    lp_generator generator = lp_check_generator(L, index, &value.format);
    lp_add_fill(L, &built->tensors[upstream], &generator);
    return upstream;
  }
  int upstream = lp_check_operand(L, index, "the upstream value");
  const lp_tensor *given = &built->tensors[upstream];
  if (!lp_format_equal(&given->format, &value.format) || given->rank != value.rank ||
      memcmp(given->shape, value.shape, sizeof value.shape) != 0)
    lp_mistake(L, "the upstream value is %s %s, but the output is %s %s", given->format.name,
               lp_shape_text(given).text, value.format.name, lp_shape_text(&value).text);
  return upstream;
}

static int named_input(lua_State *L, int64_t number) {
  lua_rawgeti(L, 2, number);
  int tensor = lp_check_operand(L, -1, "each input of lp.grad");
  lua_pop(L, 1);
  return tensor;
}

static int grad(lua_State *L) {
  lp_check_argument_count(L, 3, "lp.grad");
  lp_case *built = lp_built(L);
  int out = lp_check_operand(L, 1, "lp.grad's output");
  int64_t input_count = lp_check_list(L, 2, "lp.grad's inputs");
  check_float(L, out);
  int upstream = check_upstream(L, 3, out);

  int node_count = (int)arrlen(built->nodes);
  flow *flows = lua_newuserdatauv(L, arrlenu(built->tensors) * sizeof *flows, 0);
  for (ptrdiff_t i = 0; i < arrlen(built->tensors); i++)
    flows[i] = (flow){false, LP_NO_TENSOR};
  for (int64_t i = 1; i <= input_count; i++)
    flows[named_input(L, i)].is_needed = true;
  for (int index = 0; index < node_count; index++)
    spread_need(&built->nodes[index], flows);

  flows[out].gradient = upstream;
  for (int call = node_count - 1; call >= 0; call--)
    if (built->nodes[call].gradients)
      refuse_second_order(L, &built->nodes[call], flows);
    else if (built->notes[call].demand != LP_MUST_REFUSE &&
             has_gradient(&built->nodes[call], flows))
      add_gradient_node(L, call, flows);

  lua_createtable(L, (int)input_count, 0);
  for (int64_t i = 1; i <= input_count; i++) {
    int gradient = flows[named_input(L, i)].gradient;
    if (gradient == LP_NO_TENSOR)
      lp_mistake(L,
                 "the output does not depend on input %d of lp.grad; a view is an input of its own",
                 (int)i);
    lp_push_tensor(L, gradient);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

void lp_bind_gradients(lua_State *L, int module) {
  lp_bind(L, module, (const luaL_Reg[]){{"grad", grad}, {0}});
}
