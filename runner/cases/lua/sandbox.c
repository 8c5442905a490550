/* A Lua state that cannot reach outside its corpus, with caps on memory and time. */
#include "binding.h"

#include <errno.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_LUA_BYTES = 512 << 20, MAX_SECONDS = 5, EXIT_BROKEN_CASE = 2 };

/* ---- Limits ---- */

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

static const char *volatile watched_path, *volatile watched_work;

/* No count hook could stop a pcall loop or one long pattern match, so this ends the process.
 * Nothing is being written meanwhile, and workers end with their parent. */
static void on_overrun(int signal_number) {
  (void)signal_number;
  const char *parts[] = {"lprun: ", watched_path, ": ", watched_work,
                         " ran past the time limit of 5 s\n"};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
      break;
  _exit(EXIT_BROKEN_CASE);
}

/* Processor time, so that a busy machine breaks no case. */
static void set_watchdog(int seconds) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

void lp_sandbox_renew(const lp_script *script, const char *what) {
  watched_path = script->path;
  watched_work = what;
  set_watchdog(MAX_SECONDS);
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

static bool names_a_place(const char *message) {
  const char *extension = strstr(message, ".lua:");
  return extension && extension[5] >= '0' && extension[5] <= '9';
}

static int add_place(lua_State *L) {
  const char *message = luaL_tolstring(L, 1, NULL);
  lua_Debug frame;
  if (names_a_place(message))
    return 1;
  if (find_frame(L, NULL, &frame))
    lua_pushfstring(L, "%s:%d: %s", frame.source + 1, frame.currentline, message);
  else
    lua_pushfstring(L, "%s: %s", lp_script_of(L)->path, message);
  return 1;
}

/* ---- Code ---- */

void lp_sandbox_load(lua_State *L, const char *path, const char *text) {
  const char *name = lua_pushfstring(L, "@%s", path);
  if ((text ? luaL_loadbufferx(L, text, strlen(text), name, "t") : luaL_loadfilex(L, path, "t")) !=
      LUA_OK)
    lua_error(L);
  lua_remove(L, -2);
}

/* load, for text alone. Its upvalue is the original. */
static int load_text(lua_State *L) {
  int count = lua_gettop(L) > 3 ? 4 : 3;
  lua_settop(L, count);
  lua_pushliteral(L, "t");
  lua_replace(L, 3);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_call(L, count, LUA_MULTRET);
  return lua_gettop(L);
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
  for (int i = 1, count = lua_gettop(L); i <= count; i++) {
    char *text = lp_clean_text(luaL_tolstring(L, i, NULL), SIZE_MAX);
    fprintf(stderr, "%s%s", i > 1 ? "\t" : "", text);
    free(text);
    lua_pop(L, 1);
  }
  fputc('\n', stderr);
  return 0;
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
  lua_getglobal(L, "load");
  lua_pushcclosure(L, load_text, 1);
  lua_setglobal(L, "load");
  lp_bind_require(L);
  lua_register(L, "print", print_to_stderr);
  return 0;
}

static int call(lua_State *L, lua_CFunction function) {
  lua_settop(L, 0);
  lua_pushcfunction(L, add_place);
  lua_pushcfunction(L, function);
  return lua_pcall(L, 0, 0, 1);
}

bool lp_sandbox_run(lp_script *script, lua_CFunction body) {
  lua_State *L = lua_newstate(allocate, script);
  *(lp_script **)lua_getextraspace(L) = script;
  signal(SIGVTALRM, on_overrun);
  lp_sandbox_renew(script, "the file");

  int status = call(L, open_libraries);
  if (status == LUA_OK)
    status = call(L, body);
  bool reports = status != LUA_OK && !(script->corpus && script->corpus->is_quiet);
  if (reports && status == LUA_ERRMEM) {
    lp_fail("%s: it needs more than the memory limit of 512 MiB", script->path);
  } else if (reports) {
    char *message = lp_clean_text(lua_isstring(L, -1) ? lua_tostring(L, -1) : "error", 2000);
    if (script->is_building)
      lp_fail("%s (in case %s)", message, script->built.id);
    else
      lp_fail("%s", message);
    free(message);
  }
  script->is_building = false;
  lp_sandbox_renew(script, "a finalizer");
  lua_close(L);
  set_watchdog(0);
  lp_case_free(&script->built);
  return status == LUA_OK;
}
