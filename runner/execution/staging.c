/* Gets nodes ready for a back end: which may go together, their poison and guards, their program.
 */
#include "trial.h"

#include "footprint.h"
#include "workers/serve.h"

#include <stdlib.h>
#include <string.h>

static void add_use(lp_use **uses, int buffer, uint32_t flag, int tensor) {
  lp_use *use = *uses;
  while (use && use < *uses + arrlen(*uses) && use->buffer != buffer)
    use++;
  if (!use || use == *uses + arrlen(*uses)) {
    arrput(*uses, ((lp_use){buffer, flag, tensor}));
  } else if (use->written == LP_NO_TENSOR) { /* otherwise a fused run reads its own result */
    use->flags |= flag;
    use->written = tensor;
  }
}

static lp_use *list_uses(const lp_trial *trial, lp_span span) {
  const lp_case *described = trial->described;
  lp_use *uses = NULL;
  arrsetcap(uses, LP_MAX_OPERANDS);
  for (int index = span.first; index < span.first + span.count; index++) {
    const lp_node *node = &described->nodes[index];
    int reads[LP_MAX_OPERANDS + 1], read_count = lp_node_reads(node, reads);
    for (int i = 0; i < read_count; i++)
      add_use(&uses, described->tensors[reads[i]].buffer, LP_BUFFER_READ, LP_NO_TENSOR);
    for (int i = 0; i < node->result_count; i++) {
      int buffer = described->tensors[node->results[i]].buffer;
      const lp_storage *storage = &described->storages[buffer];
      bool is_hidden =
          span.count > 1 && !storage->is_checked && storage->origin == LP_ORIGIN_RESULT;
      add_use(&uses, buffer, is_hidden ? 0 : LP_BUFFER_WRITTEN, node->results[i]);
    }
  }
  return uses;
}

bool lp_trial_next_span(lp_trial *trial, lp_span *span) {
  const lp_case *described = trial->described;
  int remaining = (int)arrlen(described->nodes) - trial->next_node;
  if (trial->is_stopped || remaining == 0)
    return false;
  *span = (lp_span){trial->next_node, described->is_fused ? remaining : 1, NULL};
  span->uses = list_uses(trial, *span);

  bool must_wait = false;
  LP_EACH(use, span->uses) {
    const lp_slot *slot = &trial->slots[use->buffer];
    /* A node that writes over values waits for all that could still read them. */
    must_wait |=
        slot->written_wave == trial->wave ||
        (use->written != LP_NO_TENSOR && slot->has_values && trial->sent_wave == trial->wave);
  }
  if (must_wait) {
    arrfree(span->uses);
    return false;
  }
  LP_EACH(use, span->uses) {
    if (use->written != LP_NO_TENSOR)
      trial->slots[use->buffer].written_wave = trial->wave;
  }
  trial->sent_wave = trial->wave;
  trial->next_node += span->count;
  return true;
}

static void poison_elements(const lp_trial *trial, const lp_tensor *tensor) {
  lp_view view = lp_view_of(tensor, trial->buffers[tensor->buffer].data);
  uint64_t codes[LP_TILE];
  for (int i = 0; i < LP_TILE; i++)
    codes[i] = lp_trial_poison(trial) & lp_format_mask(view.format);
  for (int64_t first = 0; first < view.count; first += LP_TILE)
    lp_view_store(&view, first, (int)lp_min(view.count - first, LP_TILE), codes);
}

static bool overwrites_operand(const lp_case *described, lp_span span, const lp_use *use) {
  for (int node = span.first; node < span.first + span.count; node++) {
    int reads[LP_MAX_OPERANDS + 1], count = lp_node_reads(&described->nodes[node], reads);
    for (int i = 0; i < count; i++)
      if (described->tensors[reads[i]].buffer == use->buffer &&
          lp_footprints_may_meet(&described->tensors[reads[i]], &described->tensors[use->written],
                                 lp_storage_bytes(&described->storages[use->buffer])))
        return true;
  }
  return false;
}

static void prepare_result(lp_trial *trial, lp_span span, const lp_use *use) {
  lp_slot *slot = &trial->slots[use->buffer];
  const lp_buffer *buffer = &slot->buffer;
  /* An input that serves as `out` holds what its case chose, such as NaN that must not leak. */
  bool keeps_old_values = trial->described->storages[use->buffer].origin == LP_ORIGIN_INPUT ||
                          trial->described->notes[span.first].demand == LP_MUST_REFUSE;
  lp_trial_check_seal(trial, use->buffer);
  slot->is_sealed = false;
  if (!slot->has_values && use->flags)
    lp_fill_memory(buffer->data, trial->poison, buffer->size);
  else if (use->flags == LP_BUFFER_WRITTEN && !keeps_old_values)
    poison_elements(trial, &trial->described->tensors[use->written]);
  if (slot->has_values ||
      !lp_case_is_dense(trial->described, &trial->described->tensors[use->written]))
    lp_trial_note_laid(trial, use);
  if (use->flags & LP_BUFFER_READ && overwrites_operand(trial->described, span, use))
    slot->snapshot = memcpy(malloc(buffer->size + 1), buffer->data, buffer->size);
}

static void prepare_buffer(lp_trial *trial, lp_span span, const lp_use *use) {
  lp_slot *slot = &trial->slots[use->buffer];
  const lp_buffer *buffer = &slot->buffer;
  if (use->written != LP_NO_TENSOR)
    prepare_result(trial, span, use);
  int guard = lp_slot_guard(slot, use);
  memset((char *)buffer->data - buffer->guard_below, guard, buffer->guard_below);
  memset((char *)buffer->data + buffer->size, guard, buffer->guard_above);
}

void lp_trial_prepare(lp_trial *trial, lp_span span) {
  LP_EACH(use, span.uses) { prepare_buffer(trial, span, use); }
}

/* The part of a case's program that a span needs, numbered afresh. */
typedef struct excerpt {
  lp_node *nodes;
  lp_tensor *tensors;
  int *tensor_origins;
  lp_buffer *buffers;
  lp_attribute *attributes;
} excerpt;

static void adopt_tensor(excerpt *into, const lp_case *described, lp_span span, int32_t *tensor) {
  if (*tensor == LP_NO_TENSOR)
    return;
  int index = 0;
  while (index < arrlen(into->tensor_origins) && into->tensor_origins[index] != *tensor)
    index++;
  if (index == arrlen(into->tensor_origins)) {
    lp_tensor adopted = described->tensors[*tensor];
    int buffer = 0;
    while (span.uses[buffer].buffer != adopted.buffer)
      buffer++;
    adopted.buffer = buffer;
    arrput(into->tensors, adopted);
    arrput(into->tensor_origins, *tensor);
  }
  *tensor = index;
}

static lp_validity_hint hint_of(const lp_case *described, int node) {
  if (described->notes[node].demand != LP_MUST_REFUSE)
    return LP_HINT_VALID;
  int buffer = described->tensors[described->nodes[node].results[0]].buffer;
  return described->storages[buffer].origin == LP_ORIGIN_VOID ? LP_HINT_NO_RESULT
                                                              : LP_HINT_INVALID_OUT;
}

const lp_step *lp_trial_post(const lp_trial *trial, lp_span span, lp_arena *arena) {
  const lp_case *described = trial->described;
  excerpt part = {0};
  LP_EACH(use, span.uses) {
    arrput(part.buffers, trial->slots[use->buffer].buffer);
    arrlast(part.buffers).flags = use->flags;
  }
  for (int index = span.first; index < span.first + span.count; index++) {
    lp_node node = described->nodes[index];
    for (int i = 0; i < node.operand_count; i++)
      adopt_tensor(&part, described, span, &node.operands[i]);
    adopt_tensor(&part, described, span, &node.upstream);
    for (int i = 0; i < node.result_count; i++)
      adopt_tensor(&part, described, span, &node.results[i]);
    for (int i = 0; i < node.attribute_count; i++)
      arrput(part.attributes, described->attributes[node.first_attribute + i]);
    node.first_attribute = (int)arrlen(part.attributes) - node.attribute_count;
    arrput(part.nodes, node);
  }

  lp_program program = {part.nodes,
                        part.tensors,
                        part.buffers,
                        part.attributes,
                        span.count,
                        (int)arrlen(part.tensors),
                        (int)arrlen(part.buffers),
                        (int)arrlen(part.attributes)};
  lp_step *step = lp_arena_post(arena, &program);
  step->hint = hint_of(described, span.first);
  arrfree(part.nodes);
  arrfree(part.tensors);
  arrfree(part.tensor_origins);
  arrfree(part.buffers);
  arrfree(part.attributes);
  return step;
}
