/* Looks things up in the ABI's structs. */
#include "abi.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

lp_status lp_status_explain(lp_status status, char *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): clang-tidy 14 misses va_start
  vsnprintf(message, LP_MESSAGE_SIZE, format, arguments);
  va_end(arguments);
  return status;
}

const char *lp_find_setting(const lp_session *session, const char *key) {
  const char *value = NULL;
  for (uint32_t i = 0; i < session->setting_count; i++)
    if (strcmp(session->settings[i].key, key) == 0)
      value = session->settings[i].value;
  return value;
}

int lp_find_choice(const lp_session *session, const char *key, const char *const *values,
                   int absent) {
  const char *value = lp_find_setting(session, key);
  for (int i = 0; value && values[i]; i++)
    if (strcmp(values[i], value) == 0)
      return i;
  return absent;
}

const lp_attribute *lp_find_attribute(const lp_program *program, const lp_node *node,
                                      const char *name) {
  for (int i = node->first_attribute; i < node->first_attribute + node->attribute_count; i++)
    if (strcmp(program->attributes[i].name, name) == 0)
      return &program->attributes[i];
  return NULL;
}

int64_t lp_integer_or(const lp_attribute *attribute, int64_t absent) {
  return attribute ? attribute->value.integers[0] : absent;
}

double lp_real_or(const lp_attribute *attribute, double absent) {
  if (!attribute)
    return absent;
  return attribute->type == LP_ATTRIBUTE_REAL ? attribute->value.real
                                              : (double)attribute->value.integers[0];
}

bool lp_tensor_has_shape(const lp_tensor *tensor, int rank, const int64_t *shape) {
  return tensor->rank == rank && memcmp(tensor->shape, shape, rank * sizeof *shape) == 0;
}

bool lp_program_only_multiplies(const lp_program *program) {
  for (const lp_node *node = program->nodes; node < program->nodes + program->node_count; node++)
    if (strcmp(node->op, "matmul") != 0 && strcmp(node->op, "bmm") != 0 &&
        strcmp(node->op, "gemm") != 0 && strcmp(node->op, "scaled_matmul") != 0)
      return false;
  return true;
}
