/* far-side FOLDER storages|elements PLUG-IN [KEY=VALUE]: answers an export with a plug-in, from the
 * files alone. It returns every storage whole, or only the results' elements. */
#include "exchange/packing.h"
#include "exchange/safetensors.h"
#include "reading.h"
#include "reports/json.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD = 256 };

static const lp_backend *backend;
static lp_session session = {.size = sizeof session};
static bool returns_elements;

/* Arrays are stb_ds's. */
typedef struct rebuilt {
  const json_t *formats;
  lp_node *nodes;
  lp_tensor *tensors;
  const json_t **spelt; /* by tensor */
  lp_buffer *buffers;
  lp_attribute *attributes;
} rebuilt;

static const char *text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static int64_t integer(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static int integers(const json_t *list, int64_t *into) {
  for (size_t i = 0; i < json_array_size(list); i++)
    into[i] = json_integer_value(json_array_get(list, i));
  return (int)json_array_size(list);
}

static int choice(const char *name, const char *const *names) {
  int index = 0;
  while (name && strcmp(name, names[index]) != 0)
    index++;
  return index;
}

static lp_format read_format(const json_t *formats, const char *name) {
  const json_t *spelt = json_object_get(formats, name);
  int kind = choice(text(spelt, "kind"), (const char *[]){"float", "signed", "unsigned", "bool"});
  lp_format format = {
      "",
      kind,
      integer(spelt, "bits"),
      integer(spelt, "exponent_bits"),
      integer(spelt, "fraction_bits"),
      integer(spelt, "padding_bits"),
      choice(text(spelt, "specials"), (const char *[]){"none", "ieee", "fn", "fnuz"}),
      kind == LP_SIGNED || json_is_true(json_object_get(spelt, "has_sign")),
      !json_is_false(json_object_get(spelt, "has_zero")),
      .bias = (int)integer(spelt, "bias")};
  snprintf(format.name, sizeof format.name, "%s", name);
  return format;
}

static int add_tensor(rebuilt *call, const json_t *spelt) {
  if (!json_is_object(spelt))
    return LP_NO_TENSOR;
  lp_tensor tensor = {read_format(call->formats, text(spelt, "format")),
                      (int)integer(spelt, "storage"), .offset = integer(spelt, "offset")};
  tensor.rank = integers(json_object_get(spelt, "shape"), tensor.shape);
  integers(json_object_get(spelt, "strides"), tensor.strides);
  for (int i = 0; i < arrlen(call->tensors); i++)
    if (memcmp(&call->tensors[i], &tensor, sizeof tensor) == 0) {
      call->spelt[i] = text(spelt, "output") ? spelt : call->spelt[i];
      return i;
    }
  arrput(call->tensors, tensor);
  arrput(call->spelt, spelt);
  return (int)arrlen(call->tensors) - 1;
}

static lp_attribute read_attribute(const char *name, const json_t *value) {
  lp_attribute attribute = {.type = LP_ATTRIBUTE_INTEGERS, .count = 1};
  snprintf(attribute.name, sizeof attribute.name, "%s", name);
  const char *word = json_is_string(value) ? json_string_value(value) : "-";
  char *end;
  double real = strtod(word, &end);
  if (json_is_array(value)) {
    attribute.count = integers(value, attribute.value.integers);
  } else if (json_is_boolean(value) || json_is_integer(value)) {
    attribute.value.integers[0] = json_is_true(value) + json_integer_value(value);
  } else if (*word >= '0' && *word <= '9') {
    attribute.value.integers[0] = (int64_t)strtoull(word, NULL, 10);
  } else if (json_is_real(value) || !*end) {
    attribute.type = LP_ATTRIBUTE_REAL;
    attribute.value.real = json_is_real(value) ? json_real_value(value) : real;
  } else {
    attribute.type = LP_ATTRIBUTE_TEXT;
    snprintf(attribute.value.text, sizeof attribute.value.text, "%s", word);
  }
  return attribute;
}

static void add_node(rebuilt *call, const json_t *spelt) {
  lp_node node = {.first_attribute = (int)arrlen(call->attributes)};
  memcpy(node.op, text(spelt, "op"), strcspn(text(spelt, "op"), " "));
  size_t i;
  const char *name;
  json_t *item;
  json_array_foreach(json_object_get(spelt, "operands"), i, item) {
    node.operands[node.operand_count++] = add_tensor(call, item);
  }
  node.upstream = add_tensor(call, json_object_get(spelt, "upstream"));
  json_array_foreach(json_object_get(spelt, "results"), i, item) {
    node.results[node.result_count++] = add_tensor(call, item);
  }
  json_array_foreach(json_object_get(spelt, "gradients"), i, item) {
    node.gradients |= 1U << json_integer_value(item);
  }
  json_object_foreach(json_object_get(spelt, "attributes"), name, item) {
    arrput(call->attributes, read_attribute(name, item));
    node.attribute_count++;
  }
  arrput(call->nodes, node);
}

static lp_tensor form_of(const json_t *storage) {
  lp_tensor form = {0};
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    if (lp_safetensors_dtype(format) &&
        strcmp(lp_safetensors_dtype(format), text(storage, "dtype")) == 0)
      form.format = *format;
  form.rank = integers(json_object_get(storage, "shape"), form.shape);
  return form;
}

static void add_buffer(rebuilt *call, const json_t *storage, const lp_safetensors *inputs) {
  lp_tensor form = form_of(storage);
  lp_buffer buffer = {NULL, lp_tensor_count(&form) * form.format.bits / 8, GUARD,
                      .guard_above = GUARD};
  if (text(storage, "output")) {
    size_t bytes = (buffer.size / GUARD + 3) * GUARD;
    buffer.data = (char *)memset(aligned_alloc(GUARD, bytes), 0x55, bytes) + GUARD;
  }
  lp_stored stored;
  if (buffer.data && text(storage, "input")) {
    if (!lp_safetensors_get(inputs, text(storage, "input"), &stored, &(lp_text){""}) ||
        stored.size != buffer.size)
      abort();
    memcpy(buffer.data, stored.data, stored.size);
    buffer.flags = LP_BUFFER_READ;
  }
  arrput(call->buffers, buffer);
}

static void add_elements(lp_packing *outputs, const char *name, const lp_tensor *result,
                         void *data) {
  lp_tensor form = *result;
  lp_tensor_make_contiguous(&form);
  form.offset = 0;
  int64_t bytes = (lp_tensor_count(result) * result->format.bits + 7) / 8;
  void *gathered = calloc(bytes + 1, 1);
  lp_view from = lp_view_of(result, data), to = lp_view_of(&form, gathered);
  lp_view_copy(&to, 0, &from, 0, from.count);
  if (form.format.bits < 8)
    form = (lp_tensor){*lp_u8, .rank = 1, .shape = {bytes}};
  else if (!lp_safetensors_dtype(&form.format))
    form.format = *lp_format_find(form.format.bits == 8    ? "u8"
                                  : form.format.bits == 16 ? "u16"
                                                           : "u32");
  lp_packing_add(outputs, name, &form, gathered);
  free(gathered);
}

static lp_status run(lp_call *call) {
  lp_status status = backend->prepare ? backend->prepare(call) : LP_DONE;
  status = status == LP_DONE ? backend->run(call) : status;
  status = status == LP_DONE && backend->fetch ? backend->fetch(call) : status;
  if (backend->release)
    backend->release(call);
  return status;
}

static void answer(const json_t *spelt, const json_t *formats, const lp_safetensors *inputs,
                   lp_packing *outputs, json_t *notes) {
  rebuilt made = {.formats = formats};
  size_t i;
  const json_t *item, *storages = json_object_get(spelt, "storages");
  json_array_foreach(storages, i, item) { add_buffer(&made, item, inputs); }
  json_array_foreach(json_object_get(spelt, "nodes"), i, item) { add_node(&made, item); }
  for (i = 0; made.buffers && i < arrlenu(made.tensors); i++)
    made.buffers[made.tensors[i].buffer].flags |=
        text(made.spelt[i], "output") ? LP_BUFFER_WRITTEN : 0;
  lp_program program = {made.nodes,
                        made.tensors,
                        made.buffers,
                        made.attributes,
                        (int)arrlen(made.nodes),
                        (int)arrlen(made.tensors),
                        (int)arrlen(made.buffers),
                        (int)arrlen(made.attributes)};
  lp_call call = {sizeof call, 1, &session, .program = &program};
  lp_status status = run(&call);
  if (status != LP_DONE)
    json_object_set_new(
        notes, text(spelt, "name"),
        json_sprintf("%s: %s", (const char *[]){"", "unsupported", "invalid", "failed"}[status],
                     call.message));

  for (i = 0; status == LP_DONE && returns_elements && made.buffers && i < arrlenu(made.tensors);
       i++)
    if (text(made.spelt[i], "output"))
      add_elements(outputs, text(made.spelt[i], "output"), &made.tensors[i],
                   made.buffers[made.tensors[i].buffer].data);
  LP_EACH(buffer, made.buffers) {
    item = json_array_get(storages, buffer - made.buffers);
    lp_tensor form = form_of(item);
    if (buffer->data && !returns_elements)
      lp_packing_add(outputs, text(item, "output"), &form, buffer->data);
    free(buffer->data ? (char *)buffer->data - GUARD : NULL);
  }
  arrfree(made.nodes);
  arrfree(made.tensors);
  arrfree(made.spelt);
  arrfree(made.buffers);
  arrfree(made.attributes);
}

static bool answer_part(const json_t *part) {
  json_t *programs = lp_json_read(text(part, "programs")), *notes = json_object(), *call;
  lp_safetensors inputs;
  lp_packing outputs = {.folder = "."};
  size_t i;
  if (!programs || !lp_safetensors_open(&inputs, text(part, "inputs"), &(lp_text){""}))
    return false;
  json_array_foreach(json_object_get(programs, "calls"), i, call) {
    answer(call, json_object_get(programs, "formats"), &inputs, &outputs, notes);
  }
  unlink(text(part, "outputs"));
  bool ok = lp_packing_write(&outputs, notes, text(part, "outputs"));
  lp_packing_clear(&outputs);
  lp_safetensors_close(&inputs);
  json_decref(programs);
  return ok;
}

int main(int argc, char **argv) {
  void *library = argc > 3 ? dlopen(argv[3], RTLD_NOW) : NULL;
  if (!library || chdir(argv[1]) != 0)
    return 1;
  returns_elements = strcmp(argv[2], "elements") == 0;
  const lp_backend *(*entry)(void);
  *(void **)&entry = dlsym(library, "lp_backend_entry");
  backend = entry();
  static lp_setting setting;
  setting.key = strsep(&argv[4], "=");
  setting.value = argv[4];
  session.settings = &setting;
  session.setting_count = argc - 4;
  json_t *index = lp_json_read("export.json"), *part;
  bool ok = index && backend->open(&session) == LP_DONE &&
            lp_json_write(json_pack("{s:s, s:o*}", "name", backend->name, "profile",
                                    session.profile ? json_loads(session.profile, 0, NULL) : NULL),
                          "outputs/backend.json");
  size_t i;
  json_array_foreach(json_object_get(index, "parts"), i, part) { ok = ok && answer_part(part); }
  json_decref(index);
  if (ok && backend->close)
    backend->close(&session);
  return !ok;
}
