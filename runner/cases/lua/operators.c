/* Binds every operator of the reference's table. Nothing here knows one from another. */
#include "binding.h"

#include <math.h>
#include <string.h>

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
static void read_parameter(lua_State *L, lp_invocation *into, const lp_parameter *parameter) {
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

static void read_operand(lua_State *L, lp_invocation *into, int operand, int index) {
  const char *name = into->op->operands[operand].number_format;
  if (lua_type(L, index) != LUA_TNUMBER) {
    into->operands[operand] = lp_check_operand(L, index, "an operand");
    return;
  }
  lp_tensor scalar = {.format = *(name ? lp_format_find(name) : shared_format(L, into->op))};
  into->operands[operand] = lp_add_constant(L, &scalar, lp_check_value(L, index, &scalar.format));
}

/* Reads the value on top of the stack: a tensor, or for several results a record of them. */
static void read_outs(lua_State *L, lp_invocation *into) {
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
  const char *names[LP_MAX_PARAMETERS + LP_MAX_OPERANDS + 2] = {"out"}, **next = names + 1;
  for (const lp_parameter *parameter = op->parameters; parameter->name; parameter++)
    *next++ = parameter->name;
  for (int i = 0; i < op->operand_count; i++)
    if (op->operands[i].name)
      *next++ = op->operands[i].name;
  lp_check_keys(L, table, "attribute", names);
}

/* Optional operands and required parameters may follow the other operands, or go by name in the
 * table that comes last. */
static void read_arguments(lua_State *L, lp_invocation *into) {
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

/* ---- Functions ---- */

/* Its upvalue is the operator. */
static int call_operator(lua_State *L) {
  lp_invocation made = lp_invocation_start(lua_touserdata(L, lua_upvalueindex(1)));
  read_arguments(L, &made);
  lp_add_invocation(L, &made, lp_script_of(L)->demand);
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
