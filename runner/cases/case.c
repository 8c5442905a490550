/* Facts about a finished case. */
#include "case.h"

#include <stdlib.h>
#include <string.h>

const char *const lp_tier_names[] = {"quick", "standard", "full", NULL};

/* Empties an stb_ds array into a copy that has no room to spare. */
static void *take_items(void *array, size_t item_bytes) {
  if (!array || stbds_header(array)->length == 0)
    return NULL;
  stbds_array_header *old = stbds_header(array);
  size_t bytes = sizeof *old + old->length * item_bytes;
  stbds_array_header *copy = memcpy(malloc(bytes), old, bytes);
  copy->capacity = copy->length;
  old->length = 0;
  return copy + 1;
}

lp_case lp_case_take(lp_case *draft) {
  lp_case taken = *draft;
  draft->id = draft->axes = NULL;
  taken.nodes = take_items(draft->nodes, sizeof *draft->nodes);
  taken.notes = take_items(draft->notes, sizeof *draft->notes);
  taken.tensors = take_items(draft->tensors, sizeof *draft->tensors);
  taken.attributes = take_items(draft->attributes, sizeof *draft->attributes);
  taken.storages = take_items(draft->storages, sizeof *draft->storages);
  taken.fills = take_items(draft->fills, sizeof *draft->fills);
  taken.expectations = take_items(draft->expectations, sizeof *draft->expectations);
  taken.checked = take_items(draft->checked, sizeof *draft->checked);
  return taken;
}

void lp_case_free(lp_case *described) {
  LP_EACH(fill, described->fills) { free((void *)fill->generator.codes); }
  free(described->id);
  free(described->axes);
  arrfree(described->nodes);
  arrfree(described->notes);
  arrfree(described->tensors);
  arrfree(described->attributes);
  arrfree(described->storages);
  arrfree(described->fills);
  arrfree(described->expectations);
  arrfree(described->checked);
}

lp_signature lp_case_signature(const lp_case *described, const lp_node *node) {
  return lp_signature_of(
      &(lp_program){.tensors = described->tensors, .attributes = described->attributes}, node);
}

lp_text lp_node_name(const lp_node *node) {
  lp_text name;
  snprintf(name.text, sizeof name.text, "%s%s", node->op, node->gradients ? " gradient" : "");
  return name;
}

int lp_node_reads(const lp_node *node, int tensors[LP_MAX_OPERANDS + 1]) {
  int count = 0;
  for (int i = 0; i < node->operand_count; i++)
    if (node->operands[i] != LP_NO_TENSOR)
      tensors[count++] = node->operands[i];
  if (node->gradients)
    tensors[count++] = node->upstream;
  return count;
}

/* The ABI's structs have no padding and never change, so their bytes are a stable description. */
lp_hash lp_case_hash(const lp_case *described) {
  lp_hash hash = {described->is_fused, described->repeats};
  lp_hash_extend(&hash,
                 lp_hash_bytes(described->nodes, arrlenu(described->nodes) * sizeof(lp_node), 0));
  lp_hash_extend(
      &hash, lp_hash_bytes(described->tensors, arrlenu(described->tensors) * sizeof(lp_tensor), 0));
  lp_hash_extend(&hash, lp_hash_bytes(described->attributes,
                                      arrlenu(described->attributes) * sizeof(lp_attribute), 0));
  LP_EACH(note, described->notes) { lp_hash_extend(&hash, (lp_hash){note->demand, 0}); }
  for (int i = 0; described->is_fused && i < arrlen(described->storages); i++)
    lp_hash_extend(&hash, (lp_hash){described->storages[i].is_checked, 0});
  return hash;
}

double lp_case_work(const lp_case *described) {
  double work = 0;
  LP_EACH(note, described->notes) { work += note->work; }
  return work;
}

bool lp_case_is_dense(const lp_case *described, const lp_tensor *tensor) {
  return lp_tensor_count(tensor) * tensor->format.bits == described->storages[tensor->buffer].bits;
}
