/* A call's results in the forms that a certificate's evidence holds. */
#include "trial.h"

#include "digest.h"
#include "footprint.h"
#include "vector.h"

#include <stdlib.h>

/* A result's elements in logical order, packed. */
static size_t packed_size(const lp_tensor *result) {
  return (lp_tensor_count(result) * result->format.bits + 7) / 8;
}

/* Moves the elements that lie in `size` of those bytes, from byte `at` on. */
static void copy_elements(const lp_trial *trial, const lp_tensor *result, size_t at, void *bytes,
                          size_t size, bool unpacks) {
  const lp_view laid_out = lp_view_of(result, trial->buffers[result->buffer].data);
  const int64_t first = (int64_t)at * 8 / result->format.bits;
  lp_view flat = lp_view_at(&result->format, bytes, 0);
  lp_view_append(&flat, lp_min((int64_t)size * 8 / result->format.bits, laid_out.count - first), 1);
  if (unpacks)
    lp_view_copy(&laid_out, first, &flat, 0, flat.count);
  else
    lp_view_copy(&flat, 0, &laid_out, first, flat.count);
}

void lp_trial_unpack_result(const lp_trial *trial, const lp_tensor *result, size_t at,
                            const void *bytes, size_t size) {
  copy_elements(trial, result, at, (void *)bytes, size, true);
}

void lp_delivered_copy(void *delivered) {
  lp_delivered *self = delivered;
  if (__atomic_load_n(&self->is_copied, __ATOMIC_ACQUIRE))
    return;
#pragma omp critical(delivered)
  {
    LP_EACH(use, self->span.uses) {
      if (self->is_copied || !(use->flags & LP_BUFFER_WRITTEN))
        continue;
      const lp_tensor *result = &self->trial->described->tensors[use->written];
      arrput(self->results, calloc(packed_size(result) + 1, 1));
      copy_elements(self->trial, result, 0, arrlast(self->results), packed_size(result), false);
    }
    __atomic_store_n(&self->is_copied, true, __ATOMIC_RELEASE);
  }
}

void lp_delivered_free(lp_delivered *delivered) {
  LP_EACH(result, delivered->results) { free(*result); }
  arrfree(delivered->results);
}

json_t *lp_evidence_of_outputs(const lp_delivered *delivered) {
  json_t *outputs = json_array();
  LP_EACH(use, delivered->span.uses) {
    if (!(use->flags & LP_BUFFER_WRITTEN))
      continue;
    char *text = lp_base64_encode(delivered->results[json_array_size(outputs)],
                                  packed_size(&delivered->trial->described->tensors[use->written]));
    json_array_append_new(outputs, json_string_nocheck(text));
    free(text);
  }
  return outputs;
}

static void digest_result(const lp_trial *trial, const lp_tensor *result, lp_digester *digester) {
  const size_t size = packed_size(result);
  lp_digester_announce(digester, size);
  for (int64_t piece = 0; piece < lp_count_pieces(size); piece++) {
    _Alignas(64) uint8_t bytes[LP_PIECE_BYTES];
    const size_t length = lp_piece_bytes(size, piece);
    bytes[length - 1] = 0; /* for its spare bits */
    copy_elements(trial, result, piece * LP_PIECE_BYTES, bytes, length, false);
    lp_digester_add_piece(digester, bytes, length);
  }
}

json_t *lp_evidence_of_canonical(const lp_trial *trial, lp_span span) {
  lp_digester digester;
  lp_digester_start(&digester);
  LP_EACH(use, span.uses) {
    if (use->flags & LP_BUFFER_WRITTEN)
      digest_result(trial, &trial->described->tensors[use->written], &digester);
  }
  return json_string(lp_digester_finish(&digester).text);
}

bool lp_evidence_deliver(const lp_trial *trial, lp_span span, const json_t *outputs) {
  size_t count = 0;
  LP_EACH(use, span.uses) {
    if (!(use->flags & LP_BUFFER_WRITTEN))
      continue;
    const lp_tensor *result = &trial->described->tensors[use->written];
    const char *text = json_string_value(json_array_get(outputs, count++));
    void *packed = malloc(packed_size(result) + 1);
    bool fits = lp_base64_decode(text, packed, packed_size(result));
    if (fits)
      lp_trial_unpack_result(trial, result, 0, packed, packed_size(result));
    free(packed);
    if (!fits)
      return false;
  }
  return count == json_array_size(outputs);
}
