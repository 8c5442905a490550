/* Facts about a finished case. */
#include "case.h"

#include <stdlib.h>
#include <string.h>

const char *const lp_tier_names[] = {"quick", "standard", "full", NULL};

/* A copy, as the pieces that realloc would cut off are too small for the next case's arrays. */
static void *trimmed(void *array, size_t item_bytes) {
  if (!array)
    return NULL;
  stbds_array_header *old = stbds_header(array);
  size_t bytes = sizeof *old + old->length * item_bytes;
  stbds_array_header *copy = memcpy(malloc(bytes), old, bytes);
  copy->capacity = copy->length;
  free(old);
  return copy + 1;
}

void lp_case_trim(lp_case *described) {
  described->nodes = trimmed(described->nodes, sizeof *described->nodes);
  described->notes = trimmed(described->notes, sizeof *described->notes);
  described->tensors = trimmed(described->tensors, sizeof *described->tensors);
  described->attributes = trimmed(described->attributes, sizeof *described->attributes);
  described->storages = trimmed(described->storages, sizeof *described->storages);
  described->fills = trimmed(described->fills, sizeof *described->fills);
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
