/* Recognises frameworks' names for formats. They are never taken in place of ours: some stand for
 * different formats in different libraries, and a format's name is part of IDs. */
#include "format_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Keys are as `simplify` leaves them. */
typedef struct meaning {
  const char *key, *text;
} meaning;

static const meaning ambiguous[] = {
    {"e4m3",
     "write \"e4m3fn\" for the format that reaches 448, as in safetensors, CUDA and oneDNN, "
     "or \"e4m3\" for the one with infinities, as in JAX and ml_dtypes"},
    {"float", "write \"f32\" for C's and PyTorch's float, or \"f64\" for Python's"},
    {"int", "write \"i32\" for C's and PyTorch's int, or \"i64\" for NumPy's"},
    {"byte", "write \"u8\" for PyTorch's byte, or \"i8\" for NumPy's"},
    {"f4", "write \"e2m1\" for safetensors' F4, or \"f32\" for NumPy's f4"},
    {"f8",
     "say which: \"e4m3fn\", \"e5m2\", \"e4m3fnuz\" and \"e5m2fnuz\" are the usual floats of 8 "
     "bits, and NumPy's f8 is \"f64\""},
    {0},
};

static const meaning synonyms[] = {
    {"double", "f64"},    {"single", "f32"},    {"half", "f16"},
    {"bfloat16", "bf16"}, {"tfloat32", "tf32"}, {"short", "i16"},
    {"long", "i64"},      {"boolean", "bool"},  {"e2m1fn", "e2m1"},
    {"e2m1fnx2", "e2m1"}, {"e2m3fn", "e2m3"},   {"e3m2fn", "e3m2"},
    {"e8m0fnu", "e8m0"},  {"ue8m0", "e8m0"},    {"e4nv", "e4m3fn"},
    {"e5", "e5m2"},       {"e4b8", "e4m3fnuz"}, {"e5b16", "e5m2fnuz"},
    {"nvfp4", "e2m1"},    {"mxfp4", "e2m1"},    {0},
};

/* Before a width in bits. */
static const meaning kinds[] = {{"float", "f"}, {"fp", "f"}, {"uint", "u"},
                                {"int", "i"},   {"s", "i"},  {0}};

static const char *look_up(const meaning *table, const char *key) {
  while (table->key && strcmp(table->key, key) != 0)
    table++;
  return table->text;
}

static bool drop_prefix(char *key, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(key, prefix, length) != 0)
    return false;
  memmove(key, key + length, strlen(key + length) + 1);
  return true;
}

/* Without its module or namespace, capitals, underscores or C's _t. */
static lp_text plain_spelling(const char *name) {
  for (const char *mark; (mark = strpbrk(name, ".:"));)
    name = mark + 1;
  name += strncmp(name, "__nv_", strlen("__nv_")) == 0 ? strlen("__nv_") : 0;
  lp_text key = {""};
  for (size_t length = 0; *name && strcmp(name, "_t") != 0 && length < sizeof key.text - 1; name++)
    if (*name != '_')
      key.text[length++] = (char)tolower((unsigned char)*name);
  return key;
}

/* Makes f16 of float16, and e5m2 of float8_e5m2. Sets whether it is a narrow float's name. */
static lp_text simplify(const char *name, bool *is_narrow) {
  lp_text key = plain_spelling(name);
  for (const meaning *kind = kinds; kind->key; kind++) {
    const char *width = key.text + strlen(kind->key);
    if (strncmp(key.text, kind->key, strlen(kind->key)) == 0 && isdigit((unsigned char)*width)) {
      memmove(key.text + 1, width, strlen(width) + 1);
      key.text[0] = kind->text[0];
    }
  }
  static const char *const narrow[] = {"f8", "f6", "f4", "float"};
  *is_narrow = false;
  for (size_t i = 0; i < sizeof narrow / sizeof *narrow && !*is_narrow; i++) {
    const char *rest = key.text + strlen(narrow[i]);
    *is_narrow = (*rest == 'e' || *rest == 'u') && drop_prefix(key.text, narrow[i]);
  }
  return key;
}

lp_text lp_format_advice(const char *name) {
  lp_text advice = {""};
  if (lp_format_find(name))
    return advice;
  bool is_narrow;
  lp_text key = simplify(name, &is_narrow);
  const char *choice = look_up(ambiguous, key.text);
  const char *ours = lp_format_find(key.text) ? key.text : look_up(synonyms, key.text);
  if (choice)
    snprintf(advice.text, sizeof advice.text, "%s", choice);
  else if (ours)
    snprintf(advice.text, sizeof advice.text, "lprun calls it \"%.*s\"", LP_NAME_SIZE, ours);
  else if (is_narrow) /* the nearest name would be another format's */
    snprintf(advice.text, sizeof advice.text, "lprun lacks it, but lp.format can define it");
  return advice;
}
