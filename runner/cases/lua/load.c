/* lp.load: an input from a safetensors file. */
#include "binding.h"

#include "mapping.h"
#include "spelling.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PARSED_HEADER_FACTOR = 10 }; /* roughly, of a header's bytes to its memory as JSON values */

static const char *check_text(lua_State *L, int index, const char *what) {
  size_t length = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  if (!text || strlen(text) != length)
    lp_mistake(L, "lp.load takes a file and a tensor's name, and its %s must be text", what);
  return text;
}

/* A file is mapped once, for all cases. */
static const lp_safetensors *open_file(lua_State *L, const char *name) {
  if (*name == '/')
    lp_mistake(L, "cannot load \"%s\": the path must be relative to the file of cases", name);
  lp_script *script = lp_script_of(L);
  char folder[PATH_MAX], path[PATH_MAX];
  snprintf(folder, sizeof folder, "%s", script->path);
  lp_sandbox_resolve(L, "load", name, lua_pushfstring(L, "%s/%s", dirname(folder), name), path);

  lp_corpus *corpus = script->corpus;
  if (!corpus->loaded)
    sh_new_strdup(corpus->loaded);
  if (shgeti(corpus->loaded, path) < 0) {
    lp_safetensors file;
    lp_text why_not;
    if (!lp_safetensors_open(&file, path, &why_not))
      lp_mistake(L, "cannot load \"%s\": %s", name, why_not.text);
    shput(corpus->loaded, path, file);
    lp_reserve(L, PARSED_HEADER_FACTOR * (file.size - file.data_size));
  }
  const lp_safetensors *file = &shgetp(corpus->loaded, path)->value;
  if (file->missing_bytes)
    lp_mistake(L, "cannot load \"%s\": it is truncated, by %zu bytes", name, file->missing_bytes);
  return file;
}

static _Noreturn void refuse_name(lua_State *L, const lp_safetensors *file, const char *file_name,
                                  const char *name) {
  const char **names =
      lua_newuserdatauv(L, (json_object_size(file->tensors) + 1) * sizeof *names, 0);
  const char *key;
  const json_t *entry;
  size_t count = 0;
  json_object_foreach(file->tensors, key, entry) { names[count++] = key; }
  names[count] = NULL;
  const char *nearest = lp_nearest_name(name, names);
  if (nearest)
    lp_mistake(L, "%s has no tensor \"%s\"; did you mean \"%s\"?", file_name, name, nearest);
  if (count == 0)
    lp_mistake(L, "%s has no tensor at all", file_name);
  lp_mistake(L, "%s has no tensor \"%s\"; the first of its %zu is \"%s\"", file_name, name, count,
             names[0]);
}

static void gather_bits(void *context, size_t at, const uint8_t *piece, size_t size) {
  (void)at;
  uint8_t bits = 0;
  for (size_t i = 0; i < size; i++)
    bits |= piece[i];
  *(uint8_t *)context |= bits;
}

static bool holds_only_bools(const lp_stored *stored) {
  uint8_t bits = 0;
  lp_mapping_read(stored->data, stored->size, gather_bits, &bits);
  return bits <= 1;
}

static int load(lua_State *L) {
  lp_check_argument_count(L, 2, "lp.load");
  lp_case *built = lp_built(L);
  const char *file_name = check_text(L, 1, "file"), *name = check_text(L, 2, "name");
  const lp_safetensors *file = open_file(L, file_name);
  if (!json_object_get(file->tensors, name))
    refuse_name(L, file, file_name, name);
  lp_stored stored;
  lp_text why_not;
  if (!lp_safetensors_get(file, name, &stored, &why_not))
    lp_mistake(L, "cannot load \"%s\" from %s: %s", name, file_name, why_not.text);
  if (stored.shaped.format.kind == LP_BOOL && !holds_only_bools(&stored))
    lp_mistake(L, "cannot load \"%s\" from %s: a bool must be 0 or 1", name, file_name);

  int tensor = lp_add_contiguous(L, &stored.shaped, LP_ORIGIN_INPUT);
  lp_add_fill(L, &built->tensors[tensor],
              &(lp_generator){LP_GENERATE_STORED, .stored = stored.data});
  lp_push_tensor(L, tensor);
  return 1;
}

void lp_bind_load(lua_State *L, int module) {
  lp_bind(L, module, (const luaL_Reg[]){{"load", load}, {0}});
}
