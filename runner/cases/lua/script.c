/* Assembles the `lp` module, and takes in the tests and cases that a file describes. */
#include "script.h"

#include "binding.h"
#include "embed.h"
#include "spelling.h"

#include <stdlib.h>
#include <string.h>

/* The parts of `lp` that are written in Lua. */
#define EMBED(name) LP_EMBED(lp_lua_##name, LPRUN_LUA_DIR "/" #name ".lua")
EMBED(order);
EMBED(tests);
EMBED(witness);

/* ---- What tests.lua calls ---- */

static int native_check_name(lua_State *L) {
  lp_check_name(L, 1, luaL_checkstring(L, 2));
  return 0;
}

static int native_unknown(lua_State *L) {
  lp_mistake_unknown_key(L, luaL_checkstring(L, 1), luaL_tolstring(L, 2, NULL), 3);
}

/* (name, table with string keys) */
static int native_is_slip(lua_State *L) {
  bool is_slip = false;
  luaL_checktype(L, 2, LUA_TTABLE);
  for (lua_pushnil(L); lua_type(L, 1) == LUA_TSTRING && lua_next(L, 2); lua_pop(L, 1))
    is_slip |=
        lua_type(L, -2) == LUA_TSTRING && lp_is_slip(lua_tostring(L, 1), lua_tostring(L, -2));
  lua_pushboolean(L, is_slip);
  return 1;
}

static int native_line(lua_State *L) {
  lua_pushinteger(L, lp_sandbox_line(L));
  return 1;
}

/* (name): starts a test, and returns its ID. */
static int native_test(lua_State *L) {
  lp_script *script = lp_script_of(L);
  lp_corpus *corpus = script->corpus;
  const lp_file *file = &corpus->files[script->file];
  lp_test test = {lp_print("%s:%s", file->name, luaL_checkstring(L, 1)), script->file,
                  .first_case = (int)arrlen(corpus->cases)};
  arrput(corpus->tests, test);
  lua_pushfstring(L, "%s%s", corpus->roots[file->root].prefix, test.name);
  return 1;
}

static void check_reached(lua_State *L, int test_line) {
  const lp_case *built = lp_built(L);
  bool checks = arrlen(built->expectations) || lp_script_of(L)->corpus->takes_unchecked;
  LP_EACH(note, built->notes) { checks |= note->is_reached; }
  if (!checks)
    lp_mistake(L, "%s:%d: the case checks nothing: pass a result to lp.check", built->path,
               test_line);
  for (ptrdiff_t i = 0; i < arrlen(built->notes); i++)
    if (!built->notes[i].is_reached)
      lp_mistake(L, "%s:%d: no check reaches this %s", built->path,
                 built->notes[i].line ? built->notes[i].line : test_line,
                 lp_node_name(&built->nodes[i]).text);
}

static void claim_id(lua_State *L, const char *id, int line) {
  lp_script *script = lp_script_of(L);
  lp_corpus *corpus = script->corpus;
  const struct lp_known_id *known = shgetp_null(corpus->ids, id);
  if (known)
    lp_mistake(L, "%s:%d: duplicate ID %s, which %s already has", script->path, line, id,
               corpus->files[known->value].path);
  lp_reserve(L, 64 + strlen(id));
  shput(corpus->ids, id, script->file);
}

/* (id, line, tier, fuse, repeats, axes, run, p): builds the case if it is selected. */
static int native_case(lua_State *L) {
  lp_script *script = lp_script_of(L);
  lp_corpus *corpus = script->corpus;
  const char *id = luaL_checkstring(L, 1);
  int line = (int)luaL_checkinteger(L, 2);
  lp_tier tier = lp_check_choice(L, 3, "tier", lp_tier_names);
  claim_id(L, id, line);
  arrlast(corpus->tests).case_count++;
  if (!lp_selection_wants(script->selection, id, luaL_checkstring(L, 6), tier))
    return 0;

  lp_case *built = &script->built;
  built->id = strdup(id);
  built->axes = strdup(lua_tostring(L, 6));
  built->path = script->path;
  built->test = (int)arrlen(corpus->tests) - 1;
  built->tier = tier;
  built->is_fused = lua_toboolean(L, 4);
  built->repeats = (int)luaL_checkinteger(L, 5);
  script->is_building = true;
  script->serial++;
  script->ordinal = 0;
  script->demand = LP_MUST_RUN;
  lp_watchdog_renew();
  lua_call(L, 1, 0);
  check_reached(L, line);

  script->is_building = false;
  arrput(corpus->cases, lp_case_take(built));
  arrlast(corpus->tests).selected_count++;
  return 0;
}

/* ---- Files ---- */

static int keep_bytecode(lua_State *L, const void *piece, size_t size, void *bytecode) {
  (void)L;
  if (size)
    memcpy(arraddnptr(*(char **)bytecode, size), piece, size);
  return 0;
}

/* Runs a part with the values on the stack below `top` as its arguments; leaves one result.
 * Compiling takes longer than a small file's cases do, so `bytecode` keeps it for the next. */
static void run_part(lua_State *L, const char *name, const char *source, char **bytecode, int top) {
  if ((*bytecode ? luaL_loadbufferx(L, *bytecode, arrlenu(*bytecode), name, "b")
                 : luaL_loadbufferx(L, source, strlen(source), name, "t")) != LUA_OK)
    lua_error(L);
  if (!*bytecode)
    lua_dump(L, keep_bytecode, bytecode, false);
  for (int i = 1; i <= top; i++)
    lua_pushvalue(L, i);
  lua_call(L, top, 1);
}

static int read_cases(lua_State *L) {
  enum { MODULE = 1, NATIVE, METHODS };
  lua_newtable(L);
  lua_newtable(L);
  lua_newtable(L);
  lp_bind(L, NATIVE,
          (const luaL_Reg[]){{"check_name", native_check_name},
                             {"unknown", native_unknown},
                             {"is_slip", native_is_slip},
                             {"line", native_line},
                             {"test", native_test},
                             {"case", native_case},
                             {0}});
  lp_bind_formats(L, MODULE);
  lp_bind_generators(L, MODULE);
  lp_bind_tensors(L, MODULE, METHODS);
  lp_bind_operators(L, MODULE, METHODS);
  lp_bind_gradients(L, MODULE);
  lp_bind_checks(L, MODULE);
  lp_bind_load(L, MODULE);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushvalue(L, MODULE);
  lua_setfield(L, -2, "lp");

  static char *order, *witness, *tests;
  run_part(L, "=lp/order", lp_lua_order, &order, 0);
  run_part(L, "=lp/witness", lp_lua_witness, &witness, NATIVE);
  run_part(L, "=lp/tests", lp_lua_tests, &tests, NATIVE);
  const lp_script *script = lp_script_of(L);
  lp_sandbox_load(L, script->path, script->corpus->files[script->file].text);
  lua_pushstring(L, script->path);
  lua_call(L, 2, 0);
  return 0;
}

bool lp_script_read_cases(lp_corpus *corpus, int file, lp_selection *selection) {
  const lp_file *source = &corpus->files[file];
  lp_script script = {source->path, corpus->roots[source->root].folder, .corpus = corpus,
                      .selection = selection, .file = file};
  return lp_sandbox_run(&script, read_cases);
}

typedef struct manifest {
  lp_script script; /* first, so that the state leads here */
  char *prefix;
} manifest;

static int read_manifest(lua_State *L) {
  manifest *into = (manifest *)lp_script_of(L);
  lp_sandbox_load(L, into->script.path, NULL);
  lua_call(L, 0, 1);
  if (!lua_isnil(L, 1))
    lp_check_keys(L, 1, "manifest key", (const char *const[]){"name", NULL});
  bool has_name = !lua_isnil(L, 1) && lua_getfield(L, 1, "name") != LUA_TNIL;
  into->prefix = has_name ? lp_print("%s/", lp_check_name(L, -1, "the name")) : strdup("");
  return 0;
}

char *lp_script_read_manifest(const char *path, const char *root_folder) {
  manifest read = {{path, root_folder, .corpus = NULL}, NULL};
  lp_sandbox_run(&read.script, read_manifest);
  return read.prefix;
}
