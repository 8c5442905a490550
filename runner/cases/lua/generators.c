/* lp.uniform and its kin. */
#include "binding.h"

#include <math.h>
#include <stdlib.h>

#define GENERATOR_TYPE "lp generator"

/* lp.fill's value waits in the userdata's user value until the format is known. */
static int push_generator(lua_State *L, lp_generator generator) {
  *(lp_generator *)lua_newuserdatauv(L, sizeof generator, 1) = generator;
  luaL_setmetatable(L, GENERATOR_TYPE);
  return 1;
}

lp_generator lp_constant_generator(uint64_t code) {
  uint64_t *codes = malloc(sizeof *codes);
  *codes = code;
  return (lp_generator){LP_GENERATE_LITERAL, .count = 1, .codes = codes};
}

static lp_generator fitted(lua_State *L, lp_generator generator, const lp_format *format) {
  const char *fault = lp_generator_fit(&generator, format);
  if (fault)
    lp_mistake(L, "the generator does not suit %s, which %s", format->name, fault);
  return generator;
}

lp_generator lp_check_generator(lua_State *L, int index, const lp_format *format) {
  if (lua_isnoneornil(L, index)) {
    double reach = lp_format_is_float(format) ? 1 : 8;
    return fitted(L, (lp_generator){LP_GENERATE_UNIFORM, .low = -reach, .high = reach}, format);
  }
  if (lua_type(L, index) == LUA_TNUMBER || lua_isboolean(L, index))
    return lp_constant_generator(lp_check_value(L, index, format));
  const lp_generator *given = luaL_testudata(L, index, GENERATOR_TYPE);
  if (!given)
    lp_mistake(L, "expected a generator, such as lp.uniform(0, 1), or a number, not %s",
               luaL_typename(L, index));
  if (given->kind != LP_GENERATE_LITERAL)
    return fitted(L, *given, format);
  lua_getiuservalue(L, index, 1);
  uint64_t code = lp_check_value(L, -1, format);
  lua_pop(L, 1);
  return lp_constant_generator(code);
}

static double check_finite(lua_State *L, int index, const char *what) {
  double number = lp_check_number(L, index, what);
  if (!isfinite(number))
    lp_mistake(L, "%s must be finite", what);
  return number;
}

static int uniform(lua_State *L) {
  lp_check_argument_count(L, 2, "lp.uniform");
  double low = check_finite(L, 1, "lp.uniform's lo"), high = check_finite(L, 2, "lp.uniform's hi");
  if (low >= high)
    lp_mistake(L, "lp.uniform's lo must be below its hi");
  return push_generator(L, (lp_generator){LP_GENERATE_UNIFORM, .low = low, .high = high});
}

static int normal(lua_State *L) {
  lp_check_argument_count(L, 2, "lp.normal");
  double mean = lua_isnil(L, 1) ? 0 : check_finite(L, 1, "lp.normal's mean");
  double deviation = lua_isnil(L, 2) ? 1 : check_finite(L, 2, "lp.normal's sd");
  if (deviation < 0)
    lp_mistake(L, "lp.normal's sd must not be negative");
  return push_generator(L, (lp_generator){LP_GENERATE_NORMAL, .low = mean, .high = deviation});
}

static int integers(lua_State *L) {
  lp_check_argument_count(L, 3, "lp.integers");
  int64_t low = lp_check_integer(L, 1, "lp.integers' lo");
  int64_t high = lp_check_integer(L, 2, "lp.integers' hi");
  double scale = lua_isnil(L, 3) ? 1 : check_finite(L, 3, "lp.integers' scale");
  if (low >= high || scale <= 0)
    lp_mistake(L, "lp.integers' lo must be below its hi, and its scale positive");
  return push_generator(L, (lp_generator){LP_GENERATE_INTEGERS, .first = low,
                                          .count = (uint64_t)high - (uint64_t)low, .scale = scale});
}

static int fill(lua_State *L) {
  lp_check_argument_count(L, 1, "lp.fill");
  if (!lua_isboolean(L, 1))
    lp_check_number(L, 1, "lp.fill's value");
  push_generator(L, (lp_generator){.kind = LP_GENERATE_LITERAL});
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

static int codes(lua_State *L) {
  lp_check_argument_count(L, 0, "lp.codes");
  return push_generator(L, (lp_generator){.kind = LP_GENERATE_CODES});
}

static int edges(lua_State *L) {
  lp_check_argument_count(L, 0, "lp.edges");
  return push_generator(L, (lp_generator){.kind = LP_GENERATE_EDGES});
}

static int midpoints(lua_State *L) {
  lp_check_argument_count(L, 1, "lp.midpoints");
  return push_generator(L, (lp_generator){LP_GENERATE_MIDPOINTS, .target = lp_check_format(L, 1)});
}

static int binades(lua_State *L) {
  lp_check_argument_count(L, 0, "lp.binades");
  return push_generator(L, (lp_generator){.kind = LP_GENERATE_BINADES});
}

static int sticky(lua_State *L) {
  lp_check_argument_count(L, 1, "lp.sticky");
  return push_generator(L, (lp_generator){LP_GENERATE_STICKY, .target = lp_check_format(L, 1)});
}

/* Takes { first = F, count = N } or { F, N }. */
static int every(lua_State *L) {
  static const char *const keys[] = {"first", "count", NULL};
  lp_check_argument_count(L, 1, "lp.every");
  int64_t values[LP_MAX_RANK] = {0};
  bool has_count = false;
  if (lua_istable(L, 1) && lua_rawlen(L, 1) > 0) {
    int given = lp_check_integers(L, 1, "lp.every's argument", values);
    if (given > 2)
      lp_mistake(L, "lp.every takes { first, count }");
    has_count = given == 2;
  } else if (!lua_isnil(L, 1)) {
    lp_check_keys(L, 1, "key", keys);
    for (int i = 0; i < 2; i++) {
      has_count = lua_getfield(L, 1, keys[i]) != LUA_TNIL;
      values[i] = has_count ? lp_check_integer(L, -1, keys[i]) : 0;
    }
  }
  if (has_count && values[1] <= 0)
    lp_mistake(L, "lp.every's count must be positive");
  return push_generator(L,
                        (lp_generator){LP_GENERATE_EVERY, .first = values[0], .count = values[1]});
}

static int count(lua_State *L) {
  const lp_format *format = lp_check_format(L, 2);
  lp_generator generator =
      fitted(L, *(lp_generator *)luaL_checkudata(L, 1, GENERATOR_TYPE), format);
  uint64_t listed = lp_generator_count(&generator, format);
  if (listed == 0)
    lp_mistake(L, "only lp.edges, lp.binades, lp.midpoints, lp.sticky and lp.every have a count");
  lua_pushinteger(L, listed > INT64_MAX ? INT64_MAX : (int64_t)listed);
  return 1;
}

void lp_bind_generators(lua_State *L, int module) {
  lp_bind(L, module,
          (const luaL_Reg[]){{"uniform", uniform},
                             {"normal", normal},
                             {"integers", integers},
                             {"fill", fill},
                             {"codes", codes},
                             {"edges", edges},
                             {"midpoints", midpoints},
                             {"binades", binades},
                             {"sticky", sticky},
                             {"every", every},
                             {0}});
  luaL_newmetatable(L, GENERATOR_TYPE);
  lua_newtable(L);
  lp_bind(L, -1, (const luaL_Reg[]){{"count", count}, {0}});
  lua_setfield(L, -2, "__index");
  lua_pushboolean(L, false);
  lua_setfield(L, -2, "__metatable");
  lua_pop(L, 1);
}
