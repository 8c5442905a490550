/* What the parts of the Lua binding share. Functions that take a state raise Lua errors. */
#ifndef LPRUN_RUNNER_CASES_LUA_BINDING_H
#define LPRUN_RUNNER_CASES_LUA_BINDING_H

#include "cases/corpus.h"
#include "operator.h"

#include <lauxlib.h>
#include <lua.h>

enum { LP_MAX_NODES = 10000, LP_MAX_FUSED_NODES = 256 };
#define LP_MAX_ELEMENTS (1LL << 36)
#define LP_MAX_WORK (1LL << 44)

typedef struct lp_script {
  const char *path, *root_folder;
  size_t lua_bytes;
  lp_corpus *corpus; /* NULL in a manifest */
  lp_selection *selection;
  int file;

  /* The case being built. */
  bool is_building;
  lp_case built;
  int serial; /* tells its tensors from those of earlier cases */
  int ordinal;
  lp_demand demand;
  lp_validity awaited_fault; /* inside lp.rejects; LP_VALID once it has come */

  size_t printed_bytes;
  bool is_closing; /* a coroutine */
} lp_script;

static inline lp_script *lp_script_of(lua_State *L) { return *(lp_script **)lua_getextraspace(L); }

/* ---- sandbox.c ---- */

/* Runs `body` in a fresh, limited state. On an error, says where and fails. */
bool lp_sandbox_run(lp_script *script, lua_CFunction body);
/* Pushes a file as a function. `text` stands in for the file unless it is NULL. */
void lp_sandbox_load(lua_State *L, const char *path, const char *text);
/* Follows the links of a path that must lie within the root. `resolved` has PATH_MAX bytes. */
void lp_sandbox_resolve(lua_State *L, const char *verb, const char *name, const char *path,
                        char *resolved);
/* The line of the script's own file that is running, or 0. */
int lp_sandbox_line(lua_State *L);
/* Writes FILE:LINE of the innermost file that is running, or else the script's path. */
enum { LP_PLACE_SIZE = PATH_MAX + 16 };
void lp_sandbox_place(lua_State *L, char place[LP_PLACE_SIZE]);

/* ---- watchdog.c ---- */

void lp_watchdog_start(lua_State *L);
/* Grants the time for one more case. */
void lp_watchdog_renew(void);
void lp_watchdog_stop(void);

/* ---- arguments.c ---- */

LP_PRINTF(2) _Noreturn void lp_mistake(lua_State *L, const char *format, ...);
/* Names the nearest of `known`, which ends with NULL. */
_Noreturn void lp_mistake_unknown(lua_State *L, const char *what, const char *name,
                                  const char *const *known);
/* The same, with the string keys of the table at `index` as the known names. */
_Noreturn void lp_mistake_unknown_key(lua_State *L, const char *what, const char *name, int index);

void lp_check_keys(lua_State *L, int index, const char *what, const char *const *known);
void lp_check_argument_count(lua_State *L, int most, const char *what);
int lp_check_choice(lua_State *L, int index, const char *what, const char *const *choices);
int64_t lp_check_integer(lua_State *L, int index, const char *what);
double lp_check_number(lua_State *L, int index, const char *what);
/* Reads a list of up to LP_MAX_RANK integers, and returns its length. */
int lp_check_integers(lua_State *L, int index, const char *what, int64_t *integers);
/* The length of a table that is a list and nothing else. */
int64_t lp_check_list(lua_State *L, int index, const char *what);
/* A name that needs no quoting in an ID. */
const char *lp_check_name(lua_State *L, int index, const char *what);
/* A number, rounded once. */
uint64_t lp_check_value(lua_State *L, int index, const lp_format *format);

/* ---- formats.c ---- */

/* One of lprun's formats or of the file's own, or NULL. It lasts as long as the corpus. */
const lp_format *lp_find_format(lua_State *L, const char *name);
const lp_format *lp_check_format(lua_State *L, int index);

/* ---- builder.c ---- */

lp_case *lp_built(lua_State *L);
/* Counts memory that outlives the state against the corpus's limit. */
void lp_reserve(lua_State *L, size_t bytes);
/* Refuses a shape or layout that is past the limits. */
void lp_check_size(lua_State *L, const lp_tensor *tensor);
/* Each returns the new tensor's index. */
int lp_add_view(lua_State *L, const lp_tensor *tensor);
int lp_add_tensor(lua_State *L, const lp_tensor *tensor, lp_origin origin);
int lp_add_contiguous(lua_State *L, const lp_tensor *format_and_shape, lp_origin origin);
/* Writes a fitted generator over a region of an input. It takes over a literal's codes. */
void lp_add_fill(lua_State *L, const lp_tensor *region, const lp_generator *generator);
int lp_add_constant(lua_State *L, const lp_tensor *format_and_shape, uint64_t code);
void lp_add_node(lua_State *L, const lp_node *node, lp_demand demand, double work);
/* Marks the nodes that a tensor's values come from as checked. */
void lp_reach(lp_case *built, int tensor);

void lp_push_tensor(lua_State *L, int tensor);
bool lp_is_tensor(lua_State *L, int index);
int lp_check_tensor(lua_State *L, int index, const char *what);
/* The same, for a tensor whose values are read. */
int lp_check_operand(lua_State *L, int index, const char *what);

/* ---- generators.c ---- */

/* A generator or a number, fitted to the format; nil is the default generator. */
lp_generator lp_check_generator(lua_State *L, int index, const lp_format *format);
lp_generator lp_constant_generator(uint64_t code);

/* ---- calls.c ---- */

enum { LP_MAX_PARAMETERS = 8 };

/* A call as a case wrote it, before it is a node. */
typedef struct lp_invocation {
  const lp_operator *op;
  int operands[LP_MAX_OPERANDS];
  int outs[LP_MAX_RESULTS];
  const lp_format *result_formats[LP_MAX_RESULTS]; /* NULL for the default */
  lp_attribute attributes[LP_MAX_PARAMETERS];
  int attribute_count;
  lp_attribute unrounded[LP_MAX_PARAMETERS]; /* validity is decided on these */
} lp_invocation;

/* A call without operands, attributes or outs. */
lp_invocation lp_invocation_start(const lp_operator *op);
void lp_add_invocation(lua_State *L, const lp_invocation *made, lp_demand demand);
/* Adds the node for a call without attributes, and returns its result. */
int lp_add_call(lua_State *L, const lp_operator *op, const int *operands, lp_demand demand);

/* ---- The module ---- */

/* Each adds its names to the `lp` table at `module`, and to the tensors' methods at `methods`. */
void lp_bind_formats(lua_State *L, int module);
void lp_bind_generators(lua_State *L, int module);
void lp_bind_tensors(lua_State *L, int module, int methods);
void lp_bind_operators(lua_State *L, int module, int methods);
void lp_bind_gradients(lua_State *L, int module);
void lp_bind_checks(lua_State *L, int module);
void lp_bind_load(lua_State *L, int module);
void lp_bind_require(lua_State *L);

void lp_bind(lua_State *L, int table, const luaL_Reg *functions);

#define LP_TENSOR_TYPE "lp tensor"

#endif
