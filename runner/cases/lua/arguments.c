/* Reads Lua values, and says exactly what is wrong with one that does not fit. */
#include "binding.h"

#include "format_names.h"
#include "spelling.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KNOWN_NAMES = 255 };

void lp_mistake(lua_State *L, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  lua_pushstring(L, message);
  lua_error(L);
  abort();
}

void lp_mistake_unknown(lua_State *L, const char *what, const char *name,
                        const char *const *known) {
  lp_text advice = strcmp(what, "format") == 0 ? lp_format_advice(name) : (lp_text){""};
  if (advice.text[0])
    lp_mistake(L, "unknown format \"%s\"; %s", name, advice.text);
  const char *nearest = lp_nearest_name(name, known);
  if (nearest)
    lp_mistake(L, "unknown %s \"%s\"; did you mean \"%s\"?", what, name, nearest);
  luaL_Buffer list;
  luaL_buffinit(L, &list);
  for (const char *const *each = known; *each; each++) {
    luaL_addstring(&list, each == known ? "" : ", ");
    luaL_addstring(&list, *each);
  }
  luaL_pushresult(&list);
  lp_mistake(L, "unknown %s \"%s\"; known are %s", what, name, lua_tostring(L, -1));
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void lp_mistake_unknown_key(lua_State *L, const char *what, const char *name, int index) {
  const char *known[MAX_KNOWN_NAMES + 1] = {0};
  int count = 0;
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING && count < MAX_KNOWN_NAMES)
      known[count++] = lua_tostring(L, -2);
  qsort(known, count, sizeof *known, by_text);
  lp_mistake_unknown(L, what, name, known);
}

static void check_type(lua_State *L, int index, int type, const char *what) {
  if (lua_type(L, index) != type)
    lp_mistake(L, "%s must be a %s, not %s", what, lua_typename(L, type),
               lp_is_tensor(L, index) ? "a tensor" : luaL_typename(L, index));
}

static int find(const char *name, const char *const *names) {
  for (int i = 0; names[i]; i++)
    if (strcmp(names[i], name) == 0)
      return i;
  return -1;
}

void lp_check_keys(lua_State *L, int index, const char *what, const char *const *known) {
  if (!lua_istable(L, index))
    lp_mistake(L, "expected a table of %ss, not %s", what, luaL_typename(L, index));
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (lua_type(L, -2) != LUA_TSTRING)
      lp_mistake(L, "each %s needs its name, as in { NAME = VALUE }", what);
    else if (find(lua_tostring(L, -2), known) < 0)
      lp_mistake_unknown(L, what, lua_tostring(L, -2), known);
}

void lp_check_argument_count(lua_State *L, int most, const char *what) {
  if (lua_gettop(L) > most)
    lp_mistake(L, "%s takes at most %d argument%s, not %d", what, most, most == 1 ? "" : "s",
               lua_gettop(L));
  lua_settop(L, most);
}

int lp_check_choice(lua_State *L, int index, const char *what, const char *const *choices) {
  check_type(L, index, LUA_TSTRING, what);
  int choice = find(lua_tostring(L, index), choices);
  if (choice < 0)
    lp_mistake_unknown(L, what, lua_tostring(L, index), choices);
  return choice;
}

double lp_check_number(lua_State *L, int index, const char *what) {
  check_type(L, index, LUA_TNUMBER, what);
  return lua_tonumber(L, index);
}

int64_t lp_check_integer(lua_State *L, int index, const char *what) {
  double number = lp_check_number(L, index, what);
  int is_integer;
  int64_t integer = lua_tointegerx(L, index, &is_integer);
  if (!is_integer)
    lp_mistake(L, "%s must be an integer, not %g", what, number);
  return integer;
}

int64_t lp_check_list(lua_State *L, int index, const char *what) {
  check_type(L, index, LUA_TTABLE, what);
  index = lua_absindex(L, index);
  int64_t length = (int64_t)lua_rawlen(L, index), entries = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    entries++;
  if (entries != length)
    lp_mistake(L, "%s must be a list, without names or nils", what);
  return length;
}

int lp_check_integers(lua_State *L, int index, const char *what, int64_t *integers) {
  int64_t count = lp_check_list(L, index, what);
  if (count > LP_MAX_RANK)
    lp_mistake(L, "%s has %d entries, but the greatest rank is %d", what, (int)count, LP_MAX_RANK);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    integers[i] = lp_check_integer(L, -1, "each length, stride and axis");
    lua_pop(L, 1);
  }
  return (int)count;
}

const char *lp_check_name(lua_State *L, int index, const char *what) {
  size_t length = 0;
  const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
  if (length == 0 || strspn(name, LP_NAME_CHARACTERS) != length)
    lp_mistake(L, "%s \"%s\" must be made of letters, digits and _.+-", what,
               luaL_tolstring(L, index, NULL));
  return name;
}

uint64_t lp_check_value(lua_State *L, int index, const lp_format *format) {
  if (format->kind == LP_BOOL && lua_isboolean(L, index))
    return lua_toboolean(L, index);
  double number = lp_check_number(L, index, "a value");
  uint64_t code;
  bool fits =
      lua_isinteger(L, index)
          ? lp_format_round_integer(format, lua_tointeger(L, index), (lp_rounding){0}, &code)
          : lp_format_round_double(format, number, (lp_rounding){0}, &code);
  if (!fits || (!lp_format_is_float(format) && number != floor(number)))
    lp_mistake(L, "%s has no value %.17g", format->name, number);
  return code;
}

void lp_bind(lua_State *L, int table, const luaL_Reg *functions) {
  lua_pushvalue(L, table);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}
