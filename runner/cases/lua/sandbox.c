/* A Lua state that cannot reach outside its corpus, with caps on memory and time. */
#include "binding.h"

#include "reading.h"

#include <errno.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LUA_BYTES = 512 << 20, MAX_PRINTED_BYTES = 16 << 20, MAX_MESSAGE_BYTES = 2000 };

static void *allocate(void *context, void *block, size_t old_size, size_t new_size) {
  lp_script *script = context;
  size_t others = script->lua_bytes - (block ? old_size : 0);
  if (new_size == 0) {
    free(block);
    script->lua_bytes = others;
    return NULL;
  }
  void *moved = new_size <= MAX_LUA_BYTES - others ? realloc(block, new_size) : NULL;
  if (moved)
    script->lua_bytes = others + new_size;
  return moved;
}

/* ---- Places ---- */

/* Finds the innermost running function that comes from a file, or from this one if it is named. */
static bool find_frame(lua_State *L, const char *path, lua_Debug *frame) {
  for (int level = 0; lua_getstack(L, level, frame); level++)
    if (lua_getinfo(L, "Sl", frame) && frame->source[0] == '@' &&
        (!path || strcmp(frame->source + 1, path) == 0))
      return true;
  return false;
}

int lp_sandbox_line(lua_State *L) {
  lua_Debug frame;
  return find_frame(L, lp_script_of(L)->path, &frame) ? frame.currentline : 0;
}

void lp_sandbox_place(lua_State *L, char place[LP_PLACE_SIZE]) {
  lua_Debug frame;
  if (find_frame(L, NULL, &frame))
    snprintf(place, LP_PLACE_SIZE, "%s:%d", frame.source + 1, frame.currentline);
  else
    snprintf(place, LP_PLACE_SIZE, "%s", lp_script_of(L)->path);
}

/* ---- Code ---- */

/* As Lua's own loader has it, a first line may be #!... */
static const char *skip_shebang(const char *text) {
  return *text == '#' ? strchrnul(text, '\n') : text;
}

void lp_sandbox_load(lua_State *L, const char *path, const char *text) {
  const char *name = lua_pushfstring(L, "@%s", path), *why_not = text ? NULL : lp_file_fault(path);
  char *read = text || why_not ? NULL : lp_try_read_text(path, &why_not);
  if (!text && !read)
    lp_mistake(L, "cannot read %s: %s", path, why_not);
  const char *code = skip_shebang(text ? text : read);
  int status = luaL_loadbufferx(L, code, strlen(code), name, "t");
  free(read);
  if (status != LUA_OK)
    lua_error(L);
  lua_remove(L, -2);
}

/* Each guard stands in for a function of Lua's, which is its upvalue. */
static int call_original(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  return lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
}

static int pass_on(lua_State *L, int status) {
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int load_text(lua_State *L) {
  lua_settop(L, lua_gettop(L) > 3 ? 4 : 3);
  lua_pushliteral(L, "t");
  lua_replace(L, 3);
  return pass_on(L, call_original(L));
}

/* A finalizer would run in the midst of any call of lp's, and no hook can stop one. */
static int set_metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 2);
  lua_pushliteral(L, "__gc");
  if (lua_istable(L, 2) && lua_rawget(L, 2) != LUA_TNIL)
    lp_mistake(L, "a case cannot have finalizers (__gc)");
  lua_settop(L, 2);
  return pass_on(L, call_original(L));
}

/* Lua 5.4.4 does not count how deep these nest, and overflows the C stack. */
static int close_coroutine(lua_State *L) {
  lp_script *script = lp_script_of(L);
  if (script->is_closing)
    lp_mistake(L, "calls of coroutine.close cannot nest");
  script->is_closing = true;
  int status = call_original(L);
  script->is_closing = false;
  return pass_on(L, status);
}

void lp_sandbox_resolve(lua_State *L, const char *verb, const char *name, const char *path,
                        char *resolved) {
  const char *root = lp_script_of(L)->root_folder;
  if (!realpath(path, resolved))
    lp_mistake(L, "cannot %s \"%s\": %s: %s", verb, name, path, strerror(errno));
  if (!lp_is_inside(resolved, root))
    lp_mistake(L, "cannot %s \"%s\": it lies outside %s", verb, name, root);
}

/* Standard output may carry a report. */
static int print_to_stderr(lua_State *L) {
  size_t *printed = &lp_script_of(L)->printed_bytes;
  for (int i = 1, count = lua_gettop(L); i <= count; i++) {
    const char *raw = luaL_tolstring(L, i, NULL);
    *printed += strlen(raw) + 1;
    if (*printed > MAX_PRINTED_BYTES)
      lp_mistake(L, "what the file prints passes the limit of 16 MiB");
    char *text = lp_clean_text(raw, SIZE_MAX);
    fprintf(stderr, "%s%s", i > 1 ? "\t" : "", text);
    free(text);
    lua_pop(L, 1);
  }
  fputc('\n', stderr);
  return 0;
}

static void guard(lua_State *L, const char *library, const char *name, lua_CFunction function) {
  lua_getglobal(L, library);
  lua_getfield(L, -1, name);
  lua_pushcclosure(L, function, 1);
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
}

static int open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {
      {LUA_GNAME, luaopen_base},        {LUA_TABLIBNAME, luaopen_table},
      {LUA_STRLIBNAME, luaopen_string}, {LUA_MATHLIBNAME, luaopen_math},
      {LUA_UTF8LIBNAME, luaopen_utf8},  {LUA_COLIBNAME, luaopen_coroutine},
  };
  static const char *const removed[][2] = {
      {LUA_GNAME, "dofile"},    {LUA_GNAME, "loadfile"},     {LUA_GNAME, "warn"},
      {LUA_STRLIBNAME, "dump"}, {LUA_MATHLIBNAME, "random"}, {LUA_MATHLIBNAME, "randomseed"},
  };
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
  for (size_t i = 0; i < sizeof removed / sizeof *removed; i++) {
    lua_getglobal(L, removed[i][0]);
    lua_pushnil(L);
    lua_setfield(L, -2, removed[i][1]);
  }
  guard(L, LUA_GNAME, "load", load_text);
  guard(L, LUA_GNAME, "setmetatable", set_metatable);
  guard(L, LUA_COLIBNAME, "close", close_coroutine);
  lp_bind_require(L);
  lua_register(L, "print", print_to_stderr);
  return 0;
}

/* ---- Running ---- */

static bool names_a_place(const char *message) {
  const char *extension = strstr(message, ".lua:");
  return extension && extension[5] >= '0' && extension[5] <= '9';
}

/* The caller frees it. */
static char *describe_error(lua_State *L, int status) {
  char place[LP_PLACE_SIZE];
  lp_sandbox_place(L, place);
  if (status == LUA_ERRMEM)
    return lp_print("%s: it needs more than the memory limit of 512 MiB", place);
  if (lua_type(L, -1) != LUA_TSTRING)
    return lp_print("%s: an error whose message is a %s", place, luaL_typename(L, -1));
  const char *message = lua_tostring(L, -1);
  if (strstr(message, "C stack overflow"))
    return lp_print("%s: brackets, callbacks, coroutines or requires nest past the limit of 200",
                    place);
  return names_a_place(message) || strstr(message, place)
             ? strndup(message, MAX_MESSAGE_BYTES)
             : lp_print("%s: %.*s", place, MAX_MESSAGE_BYTES, message);
}

static void report_error(lua_State *L, int status) {
  const lp_script *script = lp_script_of(L);
  char *raw = describe_error(L, status), *message = lp_clean_text(raw, SIZE_MAX);
  if (script->is_building)
    lp_fail("%s (in case %s)", message, script->built.id);
  else
    lp_fail("%s", message);
  free(message);
  free(raw);
}

static int resume(lua_State *thread, lua_CFunction function) {
  lua_pushcfunction(thread, function);
  return lua_resume(thread, NULL, 0, &(int){0});
}

bool lp_sandbox_run(lp_script *script, lua_CFunction body) {
  lua_State *L = lua_newstate(allocate, script);
  *(lp_script **)lua_getextraspace(L) = script;
  /* Unlike pcall, a thread keeps its frames after any error, also when memory runs out. */
  lua_State *thread = lua_newthread(L);
  lp_watchdog_start(thread);
  int status = resume(thread, open_libraries);
  if (status == LUA_OK)
    status = resume(thread, body);
  lp_watchdog_stop();
  if (status != LUA_OK && !(script->corpus && script->corpus->is_quiet))
    report_error(thread, status);
  lua_close(L);
  lp_case_free(&script->built);
  return status == LUA_OK;
}
