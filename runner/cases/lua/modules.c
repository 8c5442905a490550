/* require: the files of the root, and the helpers of lprun's own corpus as corpus.NAME. */
#include "binding.h"

#include "installation.h"
#include "reading.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char BUNDLED[] = "corpus.";

static const char *push_path(lua_State *L, const char *folder, const char *name) {
  return lua_pushfstring(L, "%s/%s.lua", folder, luaL_gsub(L, name, ".", "/"));
}

static const char *push_bundled_path(lua_State *L, const char *name) {
  char *folder = lp_installed_path(LP_INSTALLED_CORPUS);
  const char *copy = lua_pushstring(L, folder);
  free(folder);
  return push_path(L, copy, name);
}

/* Pushes the module, or nil. */
static bool push_loaded(lua_State *L, const char *key) {
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  return lua_getfield(L, -1, key) != LUA_TNIL;
}

/* Replaces the chunk on top of the stack with its module. */
static int run_module(lua_State *L, const char *key) {
  lua_call(L, 0, 1);
  if (lua_isnil(L, -1))
    lua_pushboolean(L, true);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, key);
  lua_pop(L, 1);
  return 1;
}

/* A bundled helper has this as its own require, so that no file of the user's stands in for one. */
static int require_bundled(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  const char *key = strcmp(name, "lp") == 0 ? name : lua_pushfstring(L, "@%s%s", BUNDLED, name);
  if (push_loaded(L, key))
    return 1;
  const char *path = push_bundled_path(L, name);
  if (access(path, F_OK) != 0)
    lp_mistake(L, "cannot require \"%s%s\": lprun's corpus has no %s", BUNDLED, name, path);
  lp_sandbox_load(L, path, NULL);

  lua_newtable(L); /* the helper's globals */
  lua_pushcfunction(L, require_bundled);
  lua_setfield(L, -2, "require");
  lua_newtable(L);
  lua_pushglobaltable(L);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_setupvalue(L, -2, 1);
  return run_module(L, key);
}

static int require(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  if (push_loaded(L, name))
    return 1;
  const char *path = push_path(L, lp_script_of(L)->root_folder, name);
  bool is_missing = !lp_exists(path);
  if (is_missing && lp_begins_with(name, BUNDLED)) {
    lua_pushstring(L, name + strlen(BUNDLED));
    lua_replace(L, 1);
    return require_bundled(L);
  }
  if (is_missing && access(push_bundled_path(L, name), F_OK) == 0)
    lp_mistake(L, "cannot require \"%s\": there is no %s; lprun's own is \"%s%s\"", name, path,
               BUNDLED, name);
  char resolved[PATH_MAX];
  lp_sandbox_resolve(L, "require", name, path, resolved);
  lp_sandbox_load(L, path, NULL);
  return run_module(L, name);
}

void lp_bind_require(lua_State *L) { lua_register(L, "require", require); }
