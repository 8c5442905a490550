/* Digests all that defines some cases: their IDs, programs, demands and inputs' recipes. */
#include "case.h"

#include "mapping.h"

#include <stdlib.h>
#include <string.h>

/* Certificates hold these digests, so neither this order nor the enums' numbers may change. */
#define ADD_ARRAY(array) lp_digester_add(digester, array, arrlenu(array) * sizeof *(array))
#define ADD_VALUES(type, ...)                                                                      \
  lp_digester_add(digester, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void add_stored_piece(void *digester, size_t at, const uint8_t *piece, size_t size) {
  (void)at;
  lp_digester_add_piece(digester, piece, size);
}

static void add_fill(lp_digester *digester, const lp_fill *fill) {
  const lp_generator *generator = &fill->generator;
  lp_digester_add(digester, &fill->region, sizeof fill->region);
  ADD_VALUES(int64_t, fill->ordinal, fill->previous, generator->kind, generator->first,
             (int64_t)generator->count);
  ADD_VALUES(double, generator->low, generator->high, generator->scale);
  lp_digester_add(digester, generator->target, generator->target ? sizeof(lp_format) : 0);
  lp_digester_add(digester, generator->codes,
                  generator->codes ? generator->count * sizeof *generator->codes : 0);
  size_t bytes = (lp_tensor_count(&fill->region) * fill->region.format.bits + 7) / 8;
  lp_digester_announce(digester, generator->stored ? bytes : 0);
  lp_mapping_read(generator->stored, generator->stored ? bytes : 0, add_stored_piece, digester);
}

static void add_case(lp_digester *digester, const lp_case *described) {
  lp_digester_add(digester, described->id, strlen(described->id));
  ADD_VALUES(int64_t, described->is_fused, described->repeats, arrlen(described->storages),
             arrlen(described->fills));
  ADD_ARRAY(described->nodes);
  ADD_ARRAY(described->tensors);
  ADD_ARRAY(described->attributes);
  LP_EACH(note, described->notes) { ADD_VALUES(int64_t, note->demand); }
  LP_EACH(storage, described->storages) {
    ADD_VALUES(int64_t, storage->bits, storage->origin, storage->last_fill, storage->is_checked);
  }
  LP_EACH(fill, described->fills) { add_fill(digester, fill); }
}

static int by_id(const void *a, const void *b) {
  return strcmp(((const lp_case *)a)->id, ((const lp_case *)b)->id);
}

lp_digest lp_cases_digest(const lp_case *cases) {
  size_t count = arrlenu(cases);
  lp_case *sorted = memcpy(calloc(count + 1, sizeof *sorted), cases, count * sizeof *cases);
  qsort(sorted, count, sizeof *sorted, by_id);
  lp_digester digester;
  lp_digester_start(&digester);
  for (size_t i = 0; i < count; i++)
    add_case(&digester, &sorted[i]);
  free(sorted);
  return lp_digester_finish(&digester);
}
