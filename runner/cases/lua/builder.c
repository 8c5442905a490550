/* Grows the case that is being built, within its limits. */
#include "binding.h"

#include "text.h"

#include <math.h>
#include <stdlib.h>

static const size_t MAX_CORPUS_BYTES = (size_t)2 << 30;

typedef struct handle {
  int serial, tensor;
} handle;

lp_case *lp_built(lua_State *L) {
  lp_script *script = lp_script_of(L);
  if (!script->is_building)
    lp_mistake(L, "tensors can be made and used only inside a test's run function");
  return &script->built;
}

void lp_reserve(lua_State *L, size_t bytes) {
  lp_corpus *corpus = lp_script_of(L)->corpus;
  corpus->bytes += bytes;
  if (corpus->bytes > MAX_CORPUS_BYTES)
    lp_mistake(L, "the cases' descriptions pass the memory limit of 2 GiB");
}

void lp_check_size(lua_State *L, const lp_tensor *tensor) {
  double count = 1, reach = fabs((double)tensor->offset);
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->shape[axis] < 0)
      lp_mistake(L, "shape %s has a negative length", lp_shape_text(tensor).text);
    count *= fmax((double)tensor->shape[axis], 1);
    reach = fmax(reach, fmax((double)tensor->shape[axis], 1) * fabs((double)tensor->strides[axis]));
  }
  if (count > LP_MAX_ELEMENTS || reach > LP_MAX_ELEMENTS)
    lp_mistake(L, "shape %s, or its layout, passes the limit of 2^36 elements",
               lp_shape_text(tensor).text);
}

int lp_add_view(lua_State *L, const lp_tensor *tensor) {
  lp_case *built = lp_built(L);
  lp_tensor copy = *tensor; /* the array may move */
  lp_reserve(L, 2 * (sizeof(lp_tensor) + sizeof(lp_storage)));
  arrput(built->tensors, copy);
  return (int)arrlen(built->tensors) - 1;
}

int lp_add_tensor(lua_State *L, const lp_tensor *tensor, lp_origin origin) {
  lp_case *built = lp_built(L);
  lp_storage storage = {lp_find_format(L, tensor->format.name), .origin = origin, .last_fill = -1};
  if (lp_tensor_count(tensor) > 0) {
    int64_t lowest, highest;
    lp_tensor_span(tensor, &lowest, &highest);
    storage.bits = (highest + 1) * tensor->format.bits;
  }
  int index = lp_add_view(L, tensor);
  built->tensors[index].buffer = (int)arrlen(built->storages);
  arrput(built->storages, storage);
  return index;
}

int lp_add_contiguous(lua_State *L, const lp_tensor *format_and_shape, lp_origin origin) {
  lp_tensor tensor = {.format = format_and_shape->format, .rank = format_and_shape->rank};
  memcpy(tensor.shape, format_and_shape->shape, tensor.rank * sizeof *tensor.shape);
  lp_check_size(L, &tensor);
  lp_tensor_make_contiguous(&tensor);
  return lp_add_tensor(L, &tensor, origin);
}

void lp_add_fill(lua_State *L, const lp_tensor *region, const lp_generator *generator) {
  lp_case *built = lp_built(L);
  lp_storage *storage = &built->storages[region->buffer];
  /* Literals and files draw nothing, so adding one leaves a case's random inputs as they were. */
  bool draws = generator->kind != LP_GENERATE_LITERAL && generator->kind != LP_GENERATE_STORED;
  int ordinal = draws ? lp_script_of(L)->ordinal++ : 0;
  arrput(built->fills, ((lp_fill){*region, *generator, ordinal, storage->last_fill}));
  storage->last_fill = (int)arrlen(built->fills) - 1;
  lp_reserve(L, 2 * sizeof(lp_fill));
}

int lp_add_constant(lua_State *L, const lp_tensor *format_and_shape, uint64_t code) {
  int tensor = lp_add_contiguous(L, format_and_shape, LP_ORIGIN_INPUT);
  lp_generator constant = lp_constant_generator(code);
  lp_add_fill(L, &lp_built(L)->tensors[tensor], &constant);
  return tensor;
}

static void check_fusable(lua_State *L, const lp_node *node) {
  const lp_case *built = lp_built(L);
  int reads[LP_MAX_OPERANDS + 1];
  for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--) {
    const lp_tensor *tensor = &built->tensors[reads[i]];
    const lp_storage *storage = &built->storages[tensor->buffer];
    if (storage->is_written &&
        (storage->origin != LP_ORIGIN_RESULT || !lp_format_equal(storage->format, &tensor->format)))
      lp_mistake(L, "a fused case cannot read an `out` tensor, or a bitcast of a result");
  }
  for (int i = 0; i < node->result_count; i++) {
    const lp_storage *storage = &built->storages[built->tensors[node->results[i]].buffer];
    if (storage->is_written || storage->origin == LP_ORIGIN_INPUT)
      lp_mistake(L, "in a fused case, `out` must be an lp.empty of its own");
  }
}

void lp_add_node(lua_State *L, const lp_node *node, lp_demand demand, double work) {
  lp_case *built = lp_built(L);
  int limit = built->is_fused ? LP_MAX_FUSED_NODES : LP_MAX_NODES;
  if (arrlen(built->nodes) == limit)
    lp_mistake(L, "the case passes the limit of %d nodes", limit);
  if (work > LP_MAX_WORK)
    lp_mistake(L, "the call passes the limit of 2^44 terms");
  if (built->is_fused)
    check_fusable(L, node);
  lp_reserve(L, 2 * (sizeof(lp_node) + node->attribute_count * sizeof(lp_attribute)));
  arrput(built->nodes, *node);
  arrput(built->notes, ((lp_node_note){demand, lp_sandbox_line(L), .work = work}));

  int reads[LP_MAX_OPERANDS + 1];
  for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--)
    built->storages[built->tensors[reads[i]].buffer].is_used = true;
  for (int i = 0; i < node->result_count; i++) {
    lp_storage *storage = &built->storages[built->tensors[node->results[i]].buffer];
    storage->is_used = true;
    storage->is_written |= demand != LP_MUST_REFUSE;
  }
  if (demand != LP_MUST_RUN)
    lp_reach(built, node->results[0]);
}

void lp_reach(lp_case *built, int tensor) {
  bool *is_needed = calloc(arrlenu(built->storages) + 1, sizeof *is_needed);
  is_needed[built->tensors[tensor].buffer] = true;
  for (ptrdiff_t index = arrlen(built->nodes) - 1; index >= 0; index--) {
    const lp_node *node = &built->nodes[index];
    bool contributes = false;
    for (int i = 0; i < node->result_count; i++)
      contributes |= is_needed[built->tensors[node->results[i]].buffer];
    if (!contributes || built->notes[index].is_reached)
      continue;
    built->notes[index].is_reached = true;
    if (node->gradients)
      is_needed[built->tensors[built->nodes[built->notes[index].call].results[0]].buffer] = true;
    int reads[LP_MAX_OPERANDS + 1];
    for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--)
      is_needed[built->tensors[reads[i]].buffer] = true;
  }
  free(is_needed);
}

void lp_push_tensor(lua_State *L, int tensor) {
  *(handle *)lua_newuserdatauv(L, sizeof(handle), 0) = (handle){lp_script_of(L)->serial, tensor};
  luaL_setmetatable(L, LP_TENSOR_TYPE);
}

bool lp_is_tensor(lua_State *L, int index) { return luaL_testudata(L, index, LP_TENSOR_TYPE); }

int lp_check_tensor(lua_State *L, int index, const char *what) {
  lp_built(L);
  const handle *given = luaL_testudata(L, index, LP_TENSOR_TYPE);
  if (!given)
    lp_mistake(L, "%s must be a tensor, not %s", what, luaL_typename(L, index));
  if (given->serial != lp_script_of(L)->serial)
    lp_mistake(L, "%s is a tensor of another case", what);
  return given->tensor;
}

static bool is_result(const lp_case *built, int tensor) {
  LP_EACH(node, built->nodes) {
    for (int i = 0; i < node->result_count; i++)
      if (node->results[i] == tensor)
        return true;
  }
  return false;
}

int lp_check_operand(lua_State *L, int index, const char *what) {
  int tensor = lp_check_tensor(L, index, what);
  const lp_case *built = lp_built(L);
  const lp_storage *storage = &built->storages[built->tensors[tensor].buffer];
  if (storage->origin == LP_ORIGIN_VOID)
    lp_mistake(L, "%s is the result of an invalid call", what);
  if (storage->origin == LP_ORIGIN_EMPTY && !storage->is_written)
    lp_mistake(L, "%s is an lp.empty that nothing has written", what);
  if (storage->origin == LP_ORIGIN_EMPTY && storage->format->kind == LP_BOOL &&
      !is_result(built, tensor))
    lp_mistake(L, "%s may read bytes of an lp.empty that are no bool", what);
  return tensor;
}
