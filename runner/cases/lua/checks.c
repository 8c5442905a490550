/* lp.check, lp.expect, lp.rejects and lp.may_refuse. */
#include "binding.h"

#include "text.h"

#include <string.h>

enum { MAX_NESTING = 16 };

static void mark_checked(lua_State *L, int tensor) {
  lp_case *built = lp_built(L);
  lp_reserve(L, 2 * sizeof tensor);
  arrput(built->checked, tensor);
  lp_storage *storage = &built->storages[built->tensors[tensor].buffer];
  storage->is_checked = storage->is_used = true;
  lp_reach(built, tensor);
}

static void check_value(lua_State *L, int index, int depth) {
  if (!lua_istable(L, index)) {
    mark_checked(L, lp_check_tensor(L, index, "what lp.check takes"));
    return;
  }
  if (depth == MAX_NESTING)
    lp_mistake(L, "lp.check's lists nest more than %d deep", MAX_NESTING);
  luaL_checkstack(L, 4, NULL);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    check_value(L, lua_gettop(L), depth + 1);
}

static int check(lua_State *L) {
  for (int i = 1, count = lua_gettop(L); i <= count; i++)
    check_value(L, i, 0);
  return 0;
}

static int expect(lua_State *L) {
  lp_check_argument_count(L, 2, "lp.expect");
  lp_case *built = lp_built(L);
  lp_expectation expectation = {lp_check_operand(L, 1, "what lp.expect checks"),
                                lp_check_operand(L, 2, "the known answer"),
                                (int)arrlen(built->nodes), lp_sandbox_line(L)};
  const lp_tensor *tensor = &built->tensors[expectation.tensor];
  const lp_tensor *known = &built->tensors[expectation.known];
  if (built->storages[known->buffer].is_written)
    lp_mistake(L, "the known answer must be an input, not a result");
  if (!lp_format_equal(&tensor->format, &known->format) || tensor->rank != known->rank ||
      memcmp(tensor->shape, known->shape, sizeof known->shape) != 0)
    lp_mistake(L, "the tensor is %s %s, but the known answer is %s %s", tensor->format.name,
               lp_shape_text(tensor).text, known->format.name, lp_shape_text(known).text);
  built->storages[known->buffer].is_used = true;
  lp_reserve(L, 2 * sizeof expectation);
  arrput(built->expectations, expectation);
  mark_checked(L, expectation.tensor);
  return 0;
}

/* Calls the last argument, with `demand` on the nodes that it builds. Returns its result count. */
static int build_under(lua_State *L, lp_demand demand, const char *name) {
  lp_script *script = lp_script_of(L);
  int base = lua_gettop(L) - 1;
  if (!lua_isfunction(L, -1))
    lp_mistake(L, "%s takes a function that makes the call", name);
  if (lp_built(L)->is_fused || script->demand != LP_MUST_RUN)
    lp_mistake(L, "%s cannot stand in a fused case, or inside another refusal", name);
  script->demand = demand;
  lua_call(L, 0, LUA_MULTRET);
  script->demand = LP_MUST_RUN;
  return lua_gettop(L) - base;
}

static int rejects(lua_State *L) {
  lp_check_argument_count(L, 2, "lp.rejects");
  lp_script *script = lp_script_of(L);
  int kind = lp_check_choice(L, 1, "kind", (const char *const[]){"shape", "attribute", NULL});
  script->awaited_fault = kind == 0 ? LP_BAD_SHAPE : LP_BAD_ATTRIBUTE;
  build_under(L, LP_MUST_REFUSE, "lp.rejects");
  if (script->awaited_fault != LP_VALID)
    lp_mistake(L, "lp.rejects awaits an invalid call, but every call in its function is valid");
  return 0;
}

static int may_refuse(lua_State *L) {
  lp_check_argument_count(L, 1, "lp.may_refuse");
  return build_under(L, LP_MAY_REFUSE, "lp.may_refuse");
}

void lp_bind_checks(lua_State *L, int module) {
  lp_bind(L, module,
          (const luaL_Reg[]){{"check", check},
                             {"expect", expect},
                             {"rejects", rejects},
                             {"may_refuse", may_refuse},
                             {0}});
}
