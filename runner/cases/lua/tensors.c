/* Inputs, literals and views. */
#include "binding.h"

#include "text.h"

#include <stdlib.h>
#include <string.h>

static int push(lua_State *L, int tensor) {
  lp_push_tensor(L, tensor);
  return 1;
}

static int64_t lowest_position(const lp_tensor *tensor) {
  int64_t lowest = tensor->offset, highest;
  if (lp_tensor_count(tensor) > 0)
    lp_tensor_span(tensor, &lowest, &highest);
  return lowest;
}

/* Without an offset in the layout, the tensor's lowest element is at `start`. */
static lp_tensor check_layout(lua_State *L, const lp_format *format, int shape, int layout,
                              int64_t start) {
  lp_tensor tensor = {.format = *format};
  tensor.rank = lp_check_integers(L, shape, "a shape", tensor.shape);
  lp_check_size(L, &tensor);
  lp_tensor_make_contiguous(&tensor);
  tensor.offset = start;
  if (lua_isnil(L, layout))
    return tensor;

  lp_check_keys(L, layout, "layout key", (const char *const[]){"strides", "offset", NULL});
  if (lua_getfield(L, layout, "strides") != LUA_TNIL &&
      lp_check_integers(L, -1, "strides", tensor.strides) != tensor.rank)
    lp_mistake(L, "shape %s needs %d strides", lp_shape_text(&tensor).text, tensor.rank);
  bool has_offset = lua_getfield(L, layout, "offset") != LUA_TNIL;
  if (has_offset)
    tensor.offset = lp_check_integer(L, -1, "an offset");
  lp_check_size(L, &tensor);
  if (!has_offset)
    tensor.offset += start - lowest_position(&tensor);
  if (lowest_position(&tensor) < 0)
    lp_mistake(L, "the layout reaches before the start of its storage: its offset is too small");
  lua_pop(L, 2);
  return tensor;
}

static int input(lua_State *L) {
  lp_check_argument_count(L, 4, "lp.input");
  if (lua_istable(L, 3) && lua_isnil(L, 4)) /* a layout, and no generator */
    lua_rotate(L, 3, 1);
  const lp_format *format = lp_check_format(L, 1);
  lp_tensor laid_out = check_layout(L, format, 2, 4, 0);
  int tensor = lp_add_tensor(L, &laid_out, LP_ORIGIN_INPUT);
  lp_generator generator = lp_check_generator(L, 3, format);
  lp_add_fill(L, &lp_built(L)->tensors[tensor], &generator);
  return push(L, tensor);
}

static int empty(lua_State *L) {
  lp_check_argument_count(L, 3, "lp.empty");
  lp_tensor laid_out = check_layout(L, lp_check_format(L, 1), 2, 3, 0);
  return push(L, lp_add_tensor(L, &laid_out, LP_ORIGIN_EMPTY));
}

/* ---- Literals ---- */

typedef uint64_t code_reader(lua_State *L, int index, const lp_format *format);

static uint64_t check_code(lua_State *L, int index, const lp_format *format) {
  uint64_t code = (uint64_t)lp_check_integer(L, index, "a code");
  if (code > (format->kind == LP_BOOL ? 1 : lp_format_mask(format)))
    lp_mistake(L, "%s has no code 0x%llx", format->name, (unsigned long long)code);
  return code;
}

/* Reads the nested list on top of the stack, and returns the end of its codes. */
static uint64_t *read_nested(lua_State *L, const lp_tensor *tensor, int axis, code_reader *read,
                             uint64_t *codes) {
  bool is_list = lua_istable(L, -1);
  if (is_list != (axis < tensor->rank) ||
      (is_list && lp_check_list(L, -1, "a literal") != tensor->shape[axis]))
    lp_mistake(L, "the nested lists are ragged: the first ones give the shape %s",
               lp_shape_text(tensor).text);
  if (!is_list)
    *codes++ = read(L, -1, &tensor->format);
  for (int64_t i = 0; is_list && i < tensor->shape[axis]; i++) {
    lua_rawgeti(L, -1, i + 1);
    codes = read_nested(L, tensor, axis + 1, read, codes);
    lua_pop(L, 1);
  }
  return codes;
}

static int literal(lua_State *L, code_reader *read) {
  lp_check_argument_count(L, 2, "a literal");
  lp_tensor shaped = {.format = *lp_check_format(L, 1)};
  for (; lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
    if (shaped.rank == LP_MAX_RANK)
      lp_mistake(L, "the lists nest deeper than the greatest rank, %d", LP_MAX_RANK);
    shaped.shape[shaped.rank++] = (int64_t)lua_rawlen(L, -1);
  }
  lua_settop(L, 2);
  int index = lp_add_contiguous(L, &shaped, LP_ORIGIN_INPUT);
  uint64_t count = lp_tensor_count(&shaped);
  lp_reserve(L, count * sizeof(uint64_t));
  uint64_t *codes = calloc(count + 1, sizeof *codes);
  if (!codes)
    lp_mistake(L, "this machine has no memory for a literal of shape %s",
               lp_shape_text(&shaped).text);
  lp_add_fill(L, &lp_built(L)->tensors[index],
              &(lp_generator){LP_GENERATE_LITERAL, .count = count, .codes = codes});
  read_nested(L, &shaped, 0, read, codes);
  return push(L, index);
}

static int values_literal(lua_State *L) { return literal(L, lp_check_value); }
static int codes_literal(lua_State *L) { return literal(L, check_code); }

/* ---- Views ---- */

static lp_tensor check_self(lua_State *L, int most_arguments, const char *method) {
  lp_check_argument_count(L, most_arguments, method);
  int tensor = lp_check_tensor(L, 1, "the first argument");
  return lp_built(L)->tensors[tensor];
}

static int view(lua_State *L) {
  lp_tensor source = check_self(L, 3, "view");
  lp_tensor seen = check_layout(L, &source.format, 2, 3, lowest_position(&source));
  seen.buffer = source.buffer;
  int64_t lowest, highest, length = lp_built(L)->storages[seen.buffer].bits / seen.format.bits;
  lp_tensor_span(&seen, &lowest, &highest);
  if (lp_tensor_count(&seen) > 0 && highest >= length)
    lp_mistake(L, "the view reaches element %lld of a storage that has %lld", (long long)highest,
               (long long)length);
  return push(L, lp_add_view(L, &seen));
}

static int64_t rescale(lua_State *L, int64_t elements, const lp_format *from, const lp_format *to) {
  if (elements * from->bits % to->bits)
    lp_mistake(L, "%lld elements of %s make no whole number of %s", (long long)elements, from->name,
               to->name);
  return elements * from->bits / to->bits;
}

static int bitcast(lua_State *L) {
  lp_tensor seen = check_self(L, 2, "bitcast");
  const lp_format from = seen.format, *to = lp_check_format(L, 2);
  seen.format = *to;
  if (to->kind == LP_BOOL && from.kind != LP_BOOL)
    lp_mistake(L, "not every byte is a bool: use cast");
  if (to->bits != from.bits) {
    int last = seen.rank - 1;
    if (last < 0 || (seen.strides[last] != 1 && seen.shape[last] > 1))
      lp_mistake(L, "a bitcast to another width needs a last axis of stride 1");
    seen.shape[last] = rescale(L, seen.shape[last], &from, to);
    seen.strides[last] = 1;
    seen.offset = rescale(L, seen.offset, &from, to);
    for (int axis = 0; axis < last; axis++)
      seen.strides[axis] = rescale(L, seen.strides[axis], &from, to);
  }
  return push(L, lp_add_view(L, &seen));
}

/* ---- with ---- */

/* Narrows one axis to the index or range on top of the stack. */
static void narrow(lua_State *L, lp_tensor *region, int axis) {
  int64_t length = region->shape[axis], ends[LP_MAX_RANK] = {0, length};
  bool is_range = lua_istable(L, -1);
  int given = is_range ? lp_check_integers(L, -1, "a range", ends) : 1;
  if (!is_range)
    ends[0] = lp_check_integer(L, -1, "an index");
  for (int i = 0; i < 2; i++)
    ends[i] += ends[i] < 0 ? length : 0;
  if (!is_range && ends[0] < length)
    ends[1] = ends[0] + 1;
  if (given > 2 || ends[0] < 0 || ends[0] > ends[1] - !is_range || ends[1] > length)
    lp_mistake(L, "the region does not lie within axis %d, whose length is %lld", axis,
               (long long)length);
  if (region->strides[axis] == 0 && ends[1] - ends[0] < length)
    lp_mistake(L, "axis %d has stride 0, so no part of it can differ from the rest", axis);
  region->offset += ends[0] * region->strides[axis];
  region->shape[axis] = ends[1] - ends[0];
}

static int with(lua_State *L) {
  lp_tensor copy = check_self(L, 3, "with");
  lp_case *built = lp_built(L);
  lp_storage storage = built->storages[copy.buffer];
  if (storage.origin != LP_ORIGIN_INPUT || storage.is_written)
    lp_mistake(L, "`with` works on inputs, not on results");
  copy.buffer = (int)arrlen(built->storages);

  lp_tensor region = copy;
  int64_t axes = lp_check_list(L, 2, "a region");
  if (axes > region.rank)
    lp_mistake(L, "the region has more entries than shape %s has axes", lp_shape_text(&copy).text);
  for (int axis = 0; axis < axes; axis++) {
    lua_rawgeti(L, 2, axis + 1);
    narrow(L, &region, axis);
    lua_pop(L, 1);
  }
  if (lua_isnil(L, 3))
    lp_mistake(L, "`with` needs a value or a generator");

  storage.is_used = storage.is_checked = false;
  arrput(built->storages, storage);
  lp_generator generator = lp_check_generator(L, 3, &copy.format);
  lp_add_fill(L, &region, &generator);
  return push(L, lp_add_view(L, &copy));
}

/* Its upvalue is the table of methods. */
static int index_tensor(lua_State *L) {
  lp_tensor tensor = check_self(L, 2, "indexing");
  const char *key = luaL_tolstring(L, 2, NULL);
  if (strcmp(key, "dtype") == 0) {
    lua_pushstring(L, tensor.format.name);
  } else if (strcmp(key, "shape") == 0) {
    lua_createtable(L, tensor.rank, 0);
    for (int axis = 0; axis < tensor.rank; axis++) {
      lua_pushinteger(L, tensor.shape[axis]);
      lua_rawseti(L, -2, axis + 1);
    }
  } else if (lua_getfield(L, lua_upvalueindex(1), key) == LUA_TNIL) {
    lp_mistake_unknown_key(L, "tensor field or method", key, lua_upvalueindex(1));
  }
  return 1;
}

void lp_bind_tensors(lua_State *L, int module, int methods) {
  lp_bind(L, module,
          (const luaL_Reg[]){{"input", input},
                             {"empty", empty},
                             {"tensor", values_literal},
                             {"bits", codes_literal},
                             {0}});
  /* The two fields are listed so that a misspelling can suggest them. */
  lp_bind(L, methods,
          (const luaL_Reg[]){{"view", view},
                             {"bitcast", bitcast},
                             {"with", with},
                             {"shape", NULL},
                             {"dtype", NULL},
                             {0}});
  luaL_newmetatable(L, LP_TENSOR_TYPE);
  lua_pushvalue(L, methods);
  lua_pushcclosure(L, index_tensor, 1);
  lua_setfield(L, -2, "__index");
  lua_pushboolean(L, false);
  lua_setfield(L, -2, "__metatable");
  lua_pop(L, 1);
}
