/* One part of an export: a file of calls as JSON, and a safetensors file of their inputs. */
#ifndef LPRUN_RUNNER_EXCHANGE_PART_H
#define LPRUN_RUNNER_EXCHANGE_PART_H

#include "packing.h"
#include "tour.h"

enum { LP_EXPORT_FORMAT = 1 };
#define LP_EXPORT_INDEX "export.json"

typedef struct lp_part_draft {
  char **calls; /* an stb_ds array of JSON texts */
  json_t *formats;
  lp_packing inputs;
} lp_part_draft;

/* A draft starts as zeros, but for its inputs' folder. This adds the call at hand, with the
 * storages that it reads. */
void lp_part_add_call(lp_part_draft *part, const lp_tour *tour);
bool lp_part_write(const lp_part_draft *part, const char *programs_path, const char *inputs_path);
/* Leaves it empty, and ready for use. */
void lp_part_clear(lp_part_draft *part);

#endif
