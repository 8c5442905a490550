/* A trial's beginning and end: inputs, known answers and the closing verdict. */
#include "trial.h"

#include "fast/tile.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* Larger buffers are checked only when they are used, which saves a pass over memory. */
enum { LAST_CHECK_BYTES = 1 << 20 };
enum { PARALLEL_FILL_BYTES = 1 << 20 };

size_t lp_trial_slot_bytes(const lp_case *described) {
  size_t bytes = 0;
  LP_EACH(storage, described->storages) {
    bytes += storage->is_used ? lp_arena_slot_bytes(lp_storage_bytes(storage)) : 0;
  }
  return bytes;
}

void lp_fill_memory(char *data, int byte, size_t size) {
  if (size <= PARALLEL_FILL_BYTES) {
    memset(data, byte, size);
    return;
  }
#pragma omp parallel for
  for (size_t at = 0; at < size; at += PARALLEL_FILL_BYTES)
    memset(data + at, byte, lp_min(size - at, PARALLEL_FILL_BYTES));
}

void lp_slot_seal(lp_slot *slot) {
  slot->seal = lp_hash_memory(slot->buffer.data, slot->buffer.size);
  slot->is_sealed = true;
}

void lp_slot_forget(lp_slot *slot) {
  free(slot->laid_whole);
  free(slot->laid_outside);
  free(slot->snapshot);
  slot->snapshot = slot->laid_whole = slot->laid_outside = NULL;
}

bool lp_trial_check_seal(lp_trial *trial, int buffer) {
  const lp_slot *slot = &trial->slots[buffer];
  if (!slot->is_sealed ||
      lp_hash_equal(slot->seal, lp_hash_memory(slot->buffer.data, slot->buffer.size)))
    return true;
  lp_outcome_fail(trial->outcome, LP_KIND_OUT_OF_BOUNDS, -1,
                  "a call wrote to a tensor of another call");
  trial->is_stopped = true;
  return false;
}

static void generate(lp_trial *trial, int buffer) {
  const lp_case *described = trial->described;
  const lp_storage *storage = &described->storages[buffer];
  lp_slot *slot = &trial->slots[buffer];
  int *fills = NULL;
  arrput(fills, storage->last_fill);
  for (int fill; (fill = described->fills[arrlast(fills)].previous) >= 0;)
    arrput(fills, fill);

  /* Gaps between elements hold NaN, and so do the bits after the last of them. */
  const lp_tensor *whole = &described->fills[arrlast(fills)].region;
  bool has_gaps = !lp_case_is_dense(described, whole) || lp_tensor_may_overlap_itself(whole);
  size_t start = has_gaps ? 0 : (size_t)storage->bits / 8;
  lp_fill_memory((char *)slot->buffer.data + start, slot->nan_byte, slot->buffer.size - start);
  while (arrlen(fills)) {
    const lp_fill *fill = &described->fills[arrpop(fills)];
    lp_generator_fill(&fill->generator, &fill->region, slot->buffer.data, trial->key,
                      fill->ordinal);
  }
  arrfree(fills);

  lp_slot_seal(slot);
  slot->has_values = true;
  lp_hash_extend(&trial->outcome->inputs, slot->seal);
}

static uint8_t nan_byte(const lp_format *format) {
  if (format->kind == LP_BOOL)
    return 1; /* a view may read the gaps, and no other byte is a bool */
  return format->specials == LP_SPECIALS_FNUZ ? lp_format_nan(format) : 0xff;
}

/* Takes over `buffers`, and generates the inputs there. */
static void begin_in(lp_trial *trial, lp_buffer *buffers) {
  const lp_case *described = trial->described;
  size_t count = arrlenu(described->storages);
  trial->buffers = buffers;
  trial->slots = calloc(count + 1, sizeof *trial->slots);
  trial->sources = calloc(count, sizeof *trial->sources);
  for (size_t buffer = 0; buffer < count; buffer++) {
    const lp_storage *storage = &described->storages[buffer];
    if (!storage->is_used)
      continue;
    trial->slots[buffer].buffer = buffers[buffer];
    trial->slots[buffer].nan_byte = nan_byte(storage->format);
    if (storage->origin == LP_ORIGIN_INPUT)
      generate(trial, (int)buffer);
  }
  lp_trial_check_expectations(trial, 0);
}

void lp_trial_begin(lp_trial *trial, lp_arena *arena, uint64_t seed) {
  const lp_case *described = trial->described;
  lp_outcome_clear(trial->outcome);
  trial->outcome->evidence = trial->keeps_evidence ? json_array() : NULL;
  trial->key = lp_hash_bytes(described->id, strlen(described->id), seed);
  lp_buffer *buffers = calloc(arrlenu(described->storages) + 1, sizeof *buffers);
  LP_EACH(storage, described->storages) {
    if (storage->is_used)
      buffers[storage - described->storages] = lp_arena_take_slot(arena, lp_storage_bytes(storage));
  }
  begin_in(trial, buffers);
}

void lp_trial_rewind(lp_trial *trial, lp_span span) {
  const size_t count = arrlenu(trial->described->storages);
  lp_buffer *buffers = calloc(count + 1, sizeof *buffers);
  for (size_t buffer = 0; buffer < count; buffer++) {
    buffers[buffer] = trial->slots[buffer].buffer;
    lp_slot_forget(&trial->slots[buffer]);
  }
  lp_outcome unused = {0};
  lp_trial again = {trial->described, &unused, .poison = trial->poison, .key = trial->key,
                    .wave = 1};
  begin_in(&again, buffers);
  for (lp_span next; again.next_node <= span.first && lp_trial_next_span(&again, &next);
       again.wave++) {
    lp_trial_prepare(&again, next);
    if (next.first < span.first)
      lp_trial_judge(&again, next, NULL);
    arrfree(next.uses);
  }
  lp_trial_end(&again);
  lp_outcome_clear(&unused);
}

static void check_expectation(lp_trial *trial, const lp_expectation *expectation) {
  const lp_case *described = trial->described;
  const lp_tensor *tensor = &described->tensors[expectation->tensor];
  const lp_tensor *known = &described->tensors[expectation->known];
  lp_view views[] = {lp_view_of(tensor, trial->buffers[tensor->buffer].data),
                     lp_view_of(known, trial->buffers[known->buffer].data)};
  for (int64_t first = 0; first < views[0].count; first += LP_TILE) {
    uint64_t codes[2][LP_TILE];
    int count = (int)lp_min(views[0].count - first, LP_TILE);
    for (int side = 0; side < 2; side++) {
      lp_view_load(&views[side], first, count, codes[side]);
      lp_tile_unify_nans(&tensor->format, count, codes[side]);
    }
    for (int i = 0; i < count; i++)
      if (codes[0][i] != codes[1][i]) {
        lp_fail("%s:%d: at %s the reference gives %s, but the known answer is %s (in case %s)",
                described->path, expectation->line, lp_index_text(tensor, first + i).text,
                lp_code_text(&tensor->format, codes[0][i]).text,
                lp_code_text(&tensor->format, codes[1][i]).text, described->id);
        trial->is_broken = trial->is_stopped = true;
        return;
      }
  }
}

void lp_trial_check_expectations(lp_trial *trial, int node_count) {
  const lp_case *described = trial->described;
  LP_EACH(expectation, described->expectations) {
    int due = described->is_fused ? (int)arrlen(described->nodes) : expectation->after_nodes;
    if (due == node_count && !trial->is_stopped &&
        lp_trial_check_seal(trial, described->tensors[expectation->known].buffer) &&
        lp_trial_check_seal(trial, described->tensors[expectation->tensor].buffer))
      check_expectation(trial, expectation);
  }
}

lp_program lp_trial_program(const lp_trial *trial, lp_span span) {
  const lp_case *described = trial->described;
  return (lp_program){described->nodes + span.first,
                      described->tensors,
                      trial->buffers,
                      described->attributes,
                      span.count,
                      (int)arrlen(described->tensors),
                      (int)arrlen(described->storages),
                      (int)arrlen(described->attributes)};
}

void lp_trial_conclude(lp_trial *trial) {
  lp_outcome *outcome = trial->outcome;
  for (int buffer = 0; buffer < arrlen(trial->described->storages) && !trial->is_stopped; buffer++)
    if (trial->slots[buffer].buffer.size <= LAST_CHECK_BYTES)
      lp_trial_check_seal(trial, buffer);
  outcome->is_whole = !trial->is_stopped;
  if (!trial->described->nodes)
    lp_outcome_skip(outcome, -1, "the case calls no operator");
  if (outcome->judged > 0 && outcome->undetermined == outcome->judged)
    lp_outcome_skip(outcome, -1, "every element is undetermined");
  if (outcome->verdict == LP_NOT_RUN)
    outcome->verdict = LP_PASSED;
}

void lp_trial_end(lp_trial *trial) {
  lp_trial_conclude(trial);
  for (ptrdiff_t buffer = 0; buffer < arrlen(trial->described->storages); buffer++)
    lp_slot_forget(&trial->slots[buffer]);
  free(trial->slots);
  free(trial->buffers);
  free(trial->sources);
}
