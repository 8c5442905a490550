/* Reads the settings and nodes that the ABI passes in, and words the status that goes back. */
#ifndef LPRUN_COMMON_ABI_H
#define LPRUN_COMMON_ABI_H

#include <lprun/backend.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes `message` as printf would, and returns `status`. */
__attribute__((format(printf, 3, 4))) lp_status lp_status_explain(lp_status status, char *message,
                                                                  const char *format, ...);

/* The last value given for the key, or NULL. */
const char *lp_find_setting(const lp_session *session, const char *key);

/* The place of that value in `values`, which ends with NULL; `absent` if it has none. */
int lp_find_choice(const lp_session *session, const char *key, const char *const *values,
                   int absent);

/* NULL if the node has none of that name. */
const lp_attribute *lp_find_attribute(const lp_program *program, const lp_node *node,
                                      const char *name);

/* The value of an attribute that may be NULL. */
int64_t lp_integer_or(const lp_attribute *attribute, int64_t absent);
double lp_real_or(const lp_attribute *attribute, double absent);

bool lp_tensor_has_shape(const lp_tensor *tensor, int rank, const int64_t *shape);

/* Whether every node is a matrix product, scaled or not, or its gradient. */
bool lp_program_only_multiplies(const lp_program *program);

#ifdef __cplusplus
}
#endif

#endif
