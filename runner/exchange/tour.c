/* Steps through a case's calls, and names and shapes their tensors. */
#include "tour.h"

#include "safetensors.h"

#include <string.h>

void lp_tour_begin(lp_tour *tour, lp_arena *arena, uint64_t seed) {
  lp_trial *trial = &tour->trial;
  trial->poison = LP_POISON;
  trial->watched.index = -1;
  lp_trial_begin(trial, arena, seed);
  lp_hash hash = trial->key;
  lp_hash_extend(&hash, lp_case_hash(trial->described));
  lp_hash_extend(&hash, trial->outcome->inputs);
  snprintf(tour->stamp, sizeof tour->stamp, "%.*s", LP_STAMP_LENGTH, lp_hash_to_text(hash).text);
}

/* A fused case reads only its inputs from outside. */
static void note_operands(lp_tour *tour) {
  const lp_case *described = tour->trial.described;
  int reads[LP_MAX_OPERANDS + 1];
  int count = described->is_fused ? 0 : lp_node_reads(&described->nodes[tour->span.first], reads);
  for (int i = 0; i < count; i++) {
    const lp_tensor *tensor = &described->tensors[reads[i]];
    if (described->storages[tensor->buffer].is_written)
      lp_hash_extend(&tour->handed_over,
                     lp_hash_tensor(tensor, tour->trial.buffers[tensor->buffer].data));
  }
}

bool lp_tour_next(lp_tour *tour) {
  arrfree(tour->span.uses);
  tour->trial.wave++;
  if (!lp_trial_next_span(&tour->trial, &tour->span)) {
    lp_trial_end(&tour->trial);
    return false;
  }
  note_operands(tour);
  lp_trial_prepare(&tour->trial, tour->span);
  return true;
}

/* ---- Forms ---- */

static lp_tensor bytes_form(int64_t bits) {
  return (lp_tensor){*lp_u8, .rank = 1, .shape = {(bits + 7) / 8}};
}

/* Packed formats go as bytes even where safetensors has a name, as F4 and F6 cannot have an odd
 * length and few libraries load them. */
lp_tensor lp_stored_form(const lp_tensor *tensor) {
  char name[8];
  snprintf(name, sizeof name, "u%d", tensor->format.bits);
  const lp_format *codes = tensor->format.bits < 8 ? NULL : lp_format_find(name);
  if (!codes)
    return bytes_form(lp_tensor_count(tensor) * tensor->format.bits);
  lp_tensor form = {lp_safetensors_dtype(&tensor->format) ? tensor->format : *codes,
                    .rank = tensor->rank};
  memcpy(form.shape, tensor->shape, tensor->rank * sizeof *form.shape);
  return form;
}

static bool is_whole_storage(const lp_case *described, const lp_tensor *tensor) {
  lp_tensor plain = *tensor;
  lp_tensor_make_contiguous(&plain);
  bool is_plain = tensor->offset == 0;
  for (int axis = 0; axis < tensor->rank; axis++)
    is_plain &= tensor->shape[axis] == 1 || tensor->strides[axis] == plain.strides[axis];
  return (is_plain || lp_tensor_count(tensor) == 0) && lp_case_is_dense(described, tensor);
}

/* The result that lies in a storage, or else its first operand. */
static const lp_tensor *main_tensor(const lp_tour *tour, const lp_use *use) {
  const lp_case *described = tour->trial.described;
  if (use->written != LP_NO_TENSOR)
    return &described->tensors[use->written];
  for (const lp_node *node = &described->nodes[tour->span.first];; node++) {
    int reads[LP_MAX_OPERANDS + 1], count = lp_node_reads(node, reads);
    for (int i = 0; i < count; i++)
      if (described->tensors[reads[i]].buffer == use->buffer)
        return &described->tensors[reads[i]];
  }
}

lp_tensor lp_tour_storage_form(const lp_tour *tour, const lp_use *use) {
  const lp_case *described = tour->trial.described;
  const lp_tensor *tensor = main_tensor(tour, use);
  int64_t bits = described->storages[use->buffer].bits;
  if (is_whole_storage(described, tensor))
    return lp_stored_form(tensor);
  if (bits % tensor->format.bits)
    return bytes_form(bits);
  return lp_stored_form(
      &(lp_tensor){tensor->format, .rank = 1, .shape = {bits / tensor->format.bits}});
}

/* ---- Names ---- */

static lp_text name(const lp_tour *tour, const lp_use *use, const char *suffix) {
  lp_text text;
  int length = sprintf(text.text, "%s.%d", tour->stamp, tour->span.first + 1);
  if (tour->run)
    length += sprintf(text.text + length, "-%d", tour->run + 1);
  if (use)
    sprintf(text.text + length, ".%td%s", use - tour->span.uses, suffix);
  return text;
}

lp_text lp_tour_call_name(const lp_tour *tour) { return name(tour, NULL, ""); }

lp_text lp_tour_storage_name(const lp_tour *tour, const lp_use *use) { return name(tour, use, ""); }

lp_text lp_tour_result_name(const lp_tour *tour, const lp_use *use) {
  bool is_whole = is_whole_storage(tour->trial.described, main_tensor(tour, use));
  return name(tour, use, is_whole ? "" : ".elements");
}
