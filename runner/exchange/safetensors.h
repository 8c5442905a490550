/* Reads safetensors files, which come from strangers: 8 bytes that give a JSON header's length, the
 * header, and then each tensor's elements in row-major order. */
#ifndef LPRUN_RUNNER_EXCHANGE_SAFETENSORS_H
#define LPRUN_RUNNER_EXCHANGE_SAFETENSORS_H

#include "text.h"

#include <jansson.h>

#define LP_SAFETENSORS_METADATA "__metadata__"

typedef struct lp_safetensors {
  void *mapping;
  size_t size;
  json_t *tensors, *metadata; /* objects, by name; `metadata` may be NULL */
  const uint8_t *data;
  size_t data_size;
  size_t missing_bytes; /* at the end, if the file is truncated */
} lp_safetensors;

typedef struct lp_stored {
  lp_tensor shaped;    /* a format and a shape */
  const uint8_t *data; /* in the mapping, at any alignment */
  size_t size;
} lp_stored;

/* Maps a file and checks its header. One that is cut short after its header still opens. */
bool lp_safetensors_open(lp_safetensors *file, const char *path, lp_text *why_not);
void lp_safetensors_close(lp_safetensors *file);

/* `name` is a key of `file->tensors`. Any number of threads may call it. */
bool lp_safetensors_get(const lp_safetensors *file, const char *name, lp_stored *stored,
                        lp_text *why_not);

/* What safetensors calls a format, or NULL if it has no name for it. */
const char *lp_safetensors_dtype(const lp_format *format);

#endif
