/* Binds every operator of the reference's table. Nothing here knows one from another. */
#include "binding.h"

#include "text.h"

#include <math.h>
#include <string.h>

enum { MAX_PARAMETERS = 8 };

typedef struct call {
  const lp_operator *op;
  int operands[LP_MAX_OPERANDS];
  int outs[LP_MAX_RESULTS];
  const lp_format *result_formats[LP_MAX_RESULTS]; /* NULL for the default */
  lp_attribute attributes[MAX_PARAMETERS];
  int attribute_count;
  lp_attribute unrounded[MAX_PARAMETERS]; /* validity is decided on these */
} call;

/* ---- Attributes ---- */

/* A value that passes the format's ends stops there, unless the format has infinities. */
static void read_value(lua_State *L, const lp_format *format, lp_attribute *rounded,
                       lp_attribute *unrounded) {
  double number = lp_check_number(L, -1, rounded->name);
  lp_rounding rounding = {.saturate = !lp_format_has_infinity(format)};
  uint64_t code;
  if (lua_isinteger(L, -1))
    lp_format_round_integer(format, lua_tointeger(L, -1), rounding, &code);
  else
    lp_format_round_double(format, number, rounding, &code);

  if (lp_format_is_float(format)) {
    rounded->type = LP_ATTRIBUTE_REAL;
    rounded->value.real = isnan(number) ? NAN : lp_format_to_double(format, code);
    *unrounded = *rounded;
    unrounded->value.real = isnan(number) ? NAN : number;
    return;
  }
  if (number != floor(number))
    lp_mistake(L, "%s must be an integer for %s, not %g", rounded->name, format->name, number);
  uint64_t sign = lp_format_sign_bit(format);
  rounded->value.integers[0] = (int64_t)((code ^ sign) - sign);
  *unrounded = *rounded;
}

/* Reads the value on top of the stack. */
static void read_parameter(lua_State *L, call *into, const lp_parameter *parameter) {
  lp_attribute *attribute = &into->attributes[into->attribute_count];
  lp_attribute *unrounded = &into->unrounded[into->attribute_count];
  memset(attribute, 0, sizeof *attribute);
  snprintf(attribute->name, sizeof attribute->name, "%s", parameter->name);
  attribute->count = 1;
  int64_t *integers = attribute->value.integers;
  const lp_format *first = &lp_built(L)->tensors[into->operands[0]].format;

  switch (parameter->type) {
  case LP_PARAMETER_RESULT_FORMAT:
    into->result_formats[parameter->result] = lp_check_format(L, -1);
    return;
  case LP_PARAMETER_REAL:
    read_value(L, lp_format_equal(first, lp_f64) ? lp_f64 : lp_f32, attribute, unrounded);
    break;
  case LP_PARAMETER_VALUE:
    read_value(L, first, attribute, unrounded);
    into->attribute_count++;
    return;
  case LP_PARAMETER_FLAG:
    if (!lua_isboolean(L, -1))
      lp_mistake(L, "%s must be true or false, not %s", parameter->name, luaL_typename(L, -1));
    if (!lua_toboolean(L, -1))
      return;
    integers[0] = 1;
    break;
  case LP_PARAMETER_INTEGERS:
  case LP_PARAMETER_INTEGER:
    if (parameter->type == LP_PARAMETER_INTEGERS && lua_istable(L, -1))
      attribute->count = lp_check_integers(L, -1, parameter->name, integers);
    else
      integers[0] = lp_check_integer(L, -1, parameter->name);
    break;
  case LP_PARAMETER_CHOICE:
    attribute->type = LP_ATTRIBUTE_TEXT;
    snprintf(attribute->value.text, sizeof attribute->value.text, "%s",
             parameter->choices[lp_check_choice(L, -1, parameter->name, parameter->choices)]);
    break;
  }
  *unrounded = *attribute;
  into->attribute_count++;
}

/* ---- Arguments ---- */

/* The format of the first tensor among the operands that are alike. */
static const lp_format *shared_format(lua_State *L, const lp_operator *op) {
  int model = 0;
  for (int i = op->operand_count - 1; i >= 0; i--)
    if (!op->operands[i].number_format && !op->operands[i].name && lp_is_tensor(L, i + 1))
      model = i;
  if (op->operands[model].number_format)
    lp_mistake(L, "%s needs a tensor to take its format from", op->name);
  return &lp_built(L)->tensors[lp_check_operand(L, model + 1, "an operand")].format;
}

static void read_operand(lua_State *L, call *into, int operand, int index) {
  const char *name = into->op->operands[operand].number_format;
  if (lua_type(L, index) != LUA_TNUMBER) {
    into->operands[operand] = lp_check_operand(L, index, "an operand");
    return;
  }
  lp_tensor scalar = {.format = *(name ? lp_format_find(name) : shared_format(L, into->op))};
  into->operands[operand] = lp_add_constant(L, &scalar, lp_check_value(L, index, &scalar.format));
}

/* Reads the value on top of the stack: a tensor, or for several results a record of them. */
static void read_outs(lua_State *L, call *into) {
  const char *const *results = into->op->result_names;
  if (!results[0]) {
    into->outs[0] = lp_check_tensor(L, -1, "out");
    return;
  }
  lp_check_keys(L, -1, "result", (const char *const[]){results[0], results[1], NULL});
  for (int i = 0; i < LP_MAX_RESULTS; i++, lua_pop(L, 1))
    if (lua_getfield(L, -1, results[i]) != LUA_TNIL)
      into->outs[i] = lp_check_tensor(L, -1, "each entry of out");
  const lp_tensor *tensors = lp_built(L)->tensors;
  if (into->outs[0] != LP_NO_TENSOR && into->outs[1] != LP_NO_TENSOR &&
      tensors[into->outs[0]].buffer == tensors[into->outs[1]].buffer)
    lp_mistake(L, "%s: its results cannot share storage", into->op->name);
}

static void check_attribute_names(lua_State *L, int table, const lp_operator *op) {
  const char *names[MAX_PARAMETERS + LP_MAX_OPERANDS + 2] = {"out"}, **next = names + 1;
  for (const lp_parameter *parameter = op->parameters; parameter->name; parameter++)
    *next++ = parameter->name;
  for (int i = 0; i < op->operand_count; i++)
    if (op->operands[i].name)
      *next++ = op->operands[i].name;
  lp_check_keys(L, table, "attribute", names);
}

/* Optional operands and required parameters may follow the other operands, or go by name in the
 * table that comes last. */
static void read_arguments(lua_State *L, call *into) {
  const lp_operator *op = into->op;
  int last = lua_gettop(L), next = 1;
  for (; next <= op->operand_count && !op->operands[next - 1].name; next++)
    read_operand(L, into, next - 1, next);
  int table = last >= next && lua_istable(L, last) ? last : 0;
  if (table)
    check_attribute_names(L, table, op);

  for (int i = next - 1; i < op->operand_count; i++, lua_settop(L, last)) {
    bool is_listed = next <= last && next != table && lua_type(L, next) != LUA_TSTRING;
    if (is_listed && !lua_isnil(L, next))
      read_operand(L, into, i, next);
    next += is_listed;
    if (!table || lua_getfield(L, table, op->operands[i].name) == LUA_TNIL)
      continue;
    if (into->operands[i] != LP_NO_TENSOR)
      lp_mistake(L, "%s is given its %s twice", op->name, op->operands[i].name);
    read_operand(L, into, i, last + 1);
  }
  for (const lp_parameter *parameter = op->parameters; parameter->name; parameter++) {
    bool is_named = table && lua_getfield(L, table, parameter->name) != LUA_TNIL;
    if (!is_named && parameter->is_required) {
      if (next > last || next == table)
        lp_mistake(L, "%s needs its %s", op->name, parameter->name);
      lua_pushvalue(L, next++);
    }
    if (is_named || parameter->is_required)
      read_parameter(L, into, parameter);
    lua_settop(L, last);
  }
  for (; next <= last; next++)
    if (next != table && !lua_isnil(L, next))
      lp_mistake(L, "%s takes %d operand%s and then a table of attributes, not %s", op->name,
                 op->operand_count, op->operand_count == 1 ? "" : "s",
                 lp_is_tensor(L, next) ? "another tensor" : luaL_typename(L, next));
  if (table && lua_getfield(L, table, "out") != LUA_TNIL)
    read_outs(L, into);
}

/* ---- Nodes ---- */

static call start_call(const lp_operator *op) {
  call made = {.op = op, .outs = {LP_NO_TENSOR, LP_NO_TENSOR}};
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

static void infer(lua_State *L, const call *made, lp_inference *inference) {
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

static void add_call(lua_State *L, const call *made, lp_demand demand);

/* Gives the first `shaped` operands length 2 on every axis, of this rank, or if that is negative of
 * the refused call's ranks. Later ones are scalars, or left out. Returns whether the call is valid.
 */
static bool shape_control(const lp_case *built, const call *refused, int rank, int shaped,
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
static void add_control(lua_State *L, const call *refused) {
  const int ranks[] = {-1, 2, 3};
  lp_tensor operands[LP_MAX_OPERANDS];
  lp_signature valid = {0};
  bool is_found = false;
  for (int shaped = refused->op->operand_count; shaped > 0 && !is_found; shaped--)
    for (int i = 0; i < 3 && !is_found; i++)
      is_found = shape_control(lp_built(L), refused, ranks[i], shaped, operands, &valid);
  call control = start_call(refused->op);
  memcpy(control.result_formats, refused->result_formats, sizeof control.result_formats);
  for (int i = 0; i < control.op->operand_count; i++)
    if (valid.operands[i]) {
      uint64_t one;
      lp_format_round_integer(&operands[i].format, 1, (lp_rounding){0}, &one);
      control.operands[i] = lp_add_constant(L, &operands[i], one);
    }
  add_call(L, &control, LP_CONTROL);
}

/* Inside lp.rejects, valid calls prepare the one that is invalid. */
static lp_demand settle_demand(lua_State *L, const call *made, const lp_inference *inference,
                               lp_demand demand) {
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

static void add_call(lua_State *L, const call *made, lp_demand demand) {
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
  call made = start_call(op);
  memcpy(made.operands, operands, op->operand_count * sizeof *operands);
  add_call(L, &made, demand);
  return arrlast(lp_built(L)->nodes).results[0];
}

/* Its upvalue is the operator. */
static int call_operator(lua_State *L) {
  call made = start_call(lua_touserdata(L, lua_upvalueindex(1)));
  read_arguments(L, &made);
  add_call(L, &made, lp_script_of(L)->demand);
  const lp_node *node = &arrlast(lp_built(L)->nodes);
  if (node->result_count == 1) {
    lp_push_tensor(L, node->results[0]);
    return 1;
  }
  lua_newtable(L);
  for (int i = 0; i < node->result_count; i++) {
    lp_push_tensor(L, node->results[i]);
    lua_setfield(L, -2, made.op->result_names[i]);
  }
  return 1;
}

/* Lua passes a unary metamethod its operand twice. Its upvalue is the function to call. */
static int call_with_one(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

void lp_bind_operators(lua_State *L, int module, int methods) {
  for (const lp_operator *const *op = lp_operators; *op; op++) {
    lua_pushlightuserdata(L, (void *)*op);
    lua_pushcclosure(L, call_operator, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, module, (*op)->name);
    lua_setfield(L, methods, (*op)->name);
  }
  static const char *const symbols[][2] = {
      {"__add", "add"}, {"__sub", "sub"}, {"__mul", "mul"}, {"__div", "div"}};
  luaL_getmetatable(L, LP_TENSOR_TYPE);
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    lua_getfield(L, module, symbols[i][1]);
    lua_setfield(L, -2, symbols[i][0]);
  }
  lua_getfield(L, module, "neg");
  lua_pushcclosure(L, call_with_one, 1);
  lua_setfield(L, -2, "__unm");
  lua_pop(L, 1);
}
