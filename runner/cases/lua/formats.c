/* Formats by name: lp.formats, and lp.format for a file's own. */
#include "binding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The registry's table from names to descriptors. */
static const char KNOWN[] = "lp formats";

const lp_format *lp_find_format(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, KNOWN);
  lua_getfield(L, -1, name);
  const lp_format *format = lua_touserdata(L, -1);
  lua_pop(L, 2);
  return format;
}

const lp_format *lp_check_format(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING)
    lp_mistake(L, "a format is a name such as \"bf16\", not %s", luaL_typename(L, index));
  const char *name = lua_tostring(L, index);
  const lp_format *format = lp_find_format(L, name);
  if (format)
    return format;
  lua_getfield(L, LUA_REGISTRYINDEX, KNOWN);
  lp_mistake_unknown_key(L, "format", name, -1);
}

/* ---- lp.formats ---- */

static void set_integer(lua_State *L, const char *key, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static void set_number(lua_State *L, const char *key, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, key);
}

static void push_facts(lua_State *L, const lp_format *format) {
  static const char *const kinds[] = {"float", "signed", "unsigned", "bool"};
  lua_newtable(L);
  lua_pushstring(L, format->name);
  lua_setfield(L, -2, "name");
  lua_pushstring(L, kinds[format->kind]);
  lua_setfield(L, -2, "kind");
  set_integer(L, "bits", format->bits);
  set_flag(L, "has_sign", format->has_sign);
  set_flag(L, "has_zero", format->has_zero);
  set_flag(L, "has_nan", lp_format_has_nan(format));
  set_flag(L, "has_infinity", lp_format_has_infinity(format));
  if (!lp_format_is_float(format)) {
    uint64_t greatest = lp_format_greatest(format);
    set_integer(L, "min", (int64_t)-lp_format_least(format));
    set_integer(L, "max", greatest > INT64_MAX ? INT64_MAX : (int64_t)greatest);
    return;
  }
  set_integer(L, "exponent_bits", format->exponent_bits);
  set_integer(L, "fraction_bits", format->fraction_bits);
  set_integer(L, "precision", lp_format_precision(format));
  set_integer(L, "bias", format->bias);
  set_integer(L, "min_exponent", lp_format_normal_exponent(format));
  set_integer(L, "max_exponent", ilogb(lp_format_largest(format)));
  set_number(L, "min", lp_format_to_double(format, lp_format_least(format)));
  set_number(L, "max", lp_format_largest(format));
  set_number(L, "min_normal", lp_format_least_normal(format));
  set_number(L, "min_positive", lp_format_least_step(format));
}

static void add_name(lua_State *L, int facts, const char *name, const lp_format *format) {
  push_facts(L, format);
  lua_setfield(L, facts, name);
  lua_getfield(L, LUA_REGISTRYINDEX, KNOWN);
  lua_pushlightuserdata(L, (void *)format);
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
}

/* ---- lp.format ---- */

static int64_t read_integer(lua_State *L, const char *key, int64_t least, int64_t most,
                            int64_t fallback) {
  int64_t value = lua_getfield(L, 1, key) == LUA_TNIL ? fallback : lp_check_integer(L, -1, key);
  if (value < least || value > most)
    lp_mistake(L, "lp.format needs %s, from %d to %d", key, (int)least, (int)most);
  return value;
}

static bool read_flag(lua_State *L, const char *key) {
  if (lua_getfield(L, 1, key) != LUA_TNIL && !lua_isboolean(L, -1))
    lp_mistake(L, "%s must be true or false, not %s", key, luaL_typename(L, -1));
  return lua_isnil(L, -1) || lua_toboolean(L, -1);
}

static lp_format read_format(lua_State *L) {
  lp_check_keys(L, 1, "format key",
                (const char *const[]){"name", "exponent_bits", "fraction_bits", "bias", "specials",
                                      "has_sign", "has_zero", "bits", NULL});
  lp_format format = {.kind = LP_FLOAT, .specials = LP_SPECIALS_IEEE};
  format.exponent_bits = read_integer(L, "exponent_bits", 1, 8, -1);
  format.fraction_bits = read_integer(L, "fraction_bits", 0, 23, -1);
  format.bias = (int)read_integer(L, "bias", -127, 150, (1 << (format.exponent_bits - 1)) - 1);
  if (lua_getfield(L, 1, "specials") != LUA_TNIL)
    format.specials = lp_check_choice(L, -1, "specials", lp_specials_names);
  format.has_sign = read_flag(L, "has_sign");
  format.has_zero = read_flag(L, "has_zero");
  int used = format.has_sign + format.exponent_bits + format.fraction_bits;
  format.bits = read_integer(L, "bits", used, 32, lp_format_storage_bits(used));
  format.padding_bits = format.bits - used;

  lua_getfield(L, 1, "name");
  const char *name = lp_check_name(L, -1, "the format's name");
  if (snprintf(format.name, sizeof format.name, "%s", name) >= LP_NAME_SIZE)
    lp_mistake(L, "the format's name has more than %d characters", LP_NAME_SIZE - 1);
  const char *fault = lp_format_find_fault(&format);
  if (fault)
    lp_mistake(L, "format %s: %s", format.name, fault);
  return format;
}

/* A format that lprun has goes by lprun's name, which is what profiles and back ends know. */
static const lp_format *keep_format(lua_State *L, const lp_format *format) {
  for (const lp_format *ours = lp_formats; ours->name[0]; ours++)
    if (lp_format_equal(ours, format))
      return ours;
  lp_reserve(L, 2 * sizeof *format);
  lp_format *kept = memcpy(malloc(sizeof *format), format, sizeof *format);
  arrput(lp_script_of(L)->corpus->formats, kept);
  return kept;
}

/* Its upvalue is lp.formats. */
static int define_format(lua_State *L) {
  lp_check_argument_count(L, 1, "lp.format");
  lp_format format = read_format(L);
  const lp_format *known = lp_find_format(L, format.name);
  if (known && !lp_format_equal(known, &format))
    lp_mistake(L, "another format is already called %s", format.name);
  if (!known)
    add_name(L, lua_upvalueindex(1), format.name, keep_format(L, &format));
  lua_pushstring(L, format.name);
  return 1;
}

void lp_bind_formats(lua_State *L, int module) {
  lua_newtable(L);
  lua_setfield(L, LUA_REGISTRYINDEX, KNOWN);
  lua_newtable(L);
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    add_name(L, lua_gettop(L), format->name, format);
  lua_pushvalue(L, -1);
  lua_setfield(L, module, "formats");
  lua_pushcclosure(L, define_format, 1);
  lua_setfield(L, module, "format");
}
