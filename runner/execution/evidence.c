/* A call's results in the forms that a certificate's evidence holds. */
#include "trial.h"

#include "digest.h"

#include <stdlib.h>

/* A result's elements in logical order, packed. */
static size_t packed_size(const lp_tensor *result) {
  return (lp_tensor_count(result) * result->format.bits + 7) / 8;
}

static void copy_elements(const lp_trial *trial, const lp_tensor *result, void *packed,
                          bool unpacks) {
  lp_view laid_out = lp_view_of(result, trial->buffers[result->buffer].data);
  lp_view flat = lp_view_at(&result->format, packed, 0);
  lp_view_append(&flat, laid_out.count, 1);
  lp_view_copy(unpacks ? &laid_out : &flat, unpacks ? &flat : &laid_out);
}

lp_packed_result *lp_trial_pack_results(const lp_trial *trial, lp_span span) {
  lp_packed_result *results = NULL;
  LP_EACH(use, span.uses) {
    if (!(use->flags & LP_BUFFER_WRITTEN))
      continue;
    const lp_tensor *result = &trial->described->tensors[use->written];
    arrput(results, ((lp_packed_result){calloc(packed_size(result) + 1, 1), packed_size(result)}));
    copy_elements(trial, result, arrlast(results).data, false);
  }
  return results;
}

void lp_packed_results_free(lp_packed_result *results) {
  LP_EACH(result, results) { free(result->data); }
  arrfree(results);
}

json_t *lp_evidence_of_outputs(const lp_packed_result *results) {
  json_t *outputs = json_array();
  LP_EACH(result, results) {
    char *text = lp_base64_encode(result->data, result->size);
    json_array_append_new(outputs, json_string_nocheck(text));
    free(text);
  }
  return outputs;
}

json_t *lp_evidence_of_canonical(const lp_trial *trial, lp_span span) {
  lp_packed_result *results = lp_trial_pack_results(trial, span);
  lp_digester digester;
  lp_digester_start(&digester);
  LP_EACH(result, results) { lp_digester_add(&digester, result->data, result->size); }
  lp_packed_results_free(results);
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
      copy_elements(trial, result, packed, true);
    free(packed);
    if (!fits)
      return false;
  }
  return count == json_array_size(outputs);
}
