/* Gathers tensors, and writes them as a safetensors file. */
#ifndef LPRUN_RUNNER_EXCHANGE_PACKING_H
#define LPRUN_RUNNER_EXCHANGE_PACKING_H

#include "view.h"

#include <jansson.h>
#include <stdio.h>

typedef struct lp_packed {
  lp_tensor form;
  size_t start; /* in the spool */
} lp_packed;

/* Starts as zeros, but for `folder`. */
typedef struct lp_packing {
  /* A header must precede the tensors, so they wait in this folder, in a file without a name. */
  const char *folder;
  FILE *spool;
  int error; /* the first errno that it met */
  struct lp_named_packed {
    char *key;
    lp_packed value;
  } * tensors; /* an stb_ds map, by name */
  size_t bytes;
} lp_packing;

/* Copies a contiguous tensor, unless one of that name is there. Its format has whole bytes and a
 * name in safetensors. */
void lp_packing_add(lp_packing *packing, const char *name, const lp_tensor *form, const void *data);
/* Writes a new file, and takes over `metadata`, an object of texts. On failure, says why. */
bool lp_packing_write(const lp_packing *packing, json_t *metadata, const char *path);
/* Leaves it empty, and ready for use. */
void lp_packing_clear(lp_packing *packing);

json_t *lp_integers_to_json(const int64_t *integers, int count);

#endif
