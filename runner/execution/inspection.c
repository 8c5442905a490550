/* Looks for bytes that a back end changed and had no right to. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

/* The first byte that is not `expected`, or -1. */
static ptrdiff_t find_other(const uint8_t *bytes, size_t size, int expected) {
  if (bytes[0] == expected && memcmp(bytes, bytes + 1, size - 1) == 0)
    return -1;
  ptrdiff_t at = 0;
  while ((size_t)at < size - 1 && bytes[at] == expected)
    at++;
  return at;
}

static bool fail(lp_trial *trial, lp_span span, const char *kind, char *reason) {
  lp_outcome_fail(trial->outcome, kind, span.first + span.count - 1, "%s", reason);
  free(reason);
  trial->is_stopped = true;
  return false;
}

static bool inspect_guards(lp_trial *trial, lp_span span, const lp_use *use) {
  const lp_slot *slot = &trial->slots[use->buffer];
  const lp_buffer *buffer = &slot->buffer;
  const uint8_t *data = buffer->data;
  const char *owner = use->flags & LP_BUFFER_WRITTEN ? "an output" : "an input";
  int guard = lp_slot_guard(slot, use);
  ptrdiff_t above = find_other(data + buffer->size, buffer->guard_above, guard);
  ptrdiff_t below = find_other(data - buffer->guard_below, buffer->guard_below, guard);
  if (above >= 0)
    return fail(trial, span, LP_KIND_OUT_OF_BOUNDS,
                lp_print("it wrote byte %zu of %s that has %zu", (size_t)buffer->size + above,
                         owner, (size_t)buffer->size));
  return below < 0 ||
         fail(trial, span, LP_KIND_OUT_OF_BOUNDS,
              lp_print("it wrote %td bytes before %s", buffer->guard_below - below, owner));
}

/* The first byte that differs from the snapshot outside `written`, which may be NULL; or -1. */
static ptrdiff_t find_stray_byte(const lp_slot *slot, const lp_tensor *written, int64_t bits) {
  size_t size = slot->buffer.size;
  const uint8_t *actual = slot->buffer.data;
  uint8_t *expected = memcpy(malloc(size + 1), slot->snapshot, size);
  if (written) {
    lp_view from = lp_view_of(written, slot->buffer.data), to = lp_view_of(written, expected);
    lp_view_copy(&to, &from);
    if (bits % 8) { /* the last byte's spare bits are anyone's */
      uint8_t spare = 0xff << bits % 8;
      expected[size - 1] = (expected[size - 1] & ~spare) | (actual[size - 1] & spare);
    }
  }
  ptrdiff_t at = -1;
  if (memcmp(expected, actual, size) != 0)
    for (at = 0; (size_t)at < size - 1 && expected[at] == actual[at];)
      at++;
  free(expected);
  return at;
}

static bool inspect_contents(lp_trial *trial, lp_span span, const lp_use *use, lp_status status) {
  bool has_results = status == LP_DONE;
  const lp_case *described = trial->described;
  const lp_slot *slot = &trial->slots[use->buffer];
  if (use->written == LP_NO_TENSOR)
    return lp_hash_equal(slot->seal, lp_hash_memory(slot->buffer.data, slot->buffer.size)) ||
           fail(trial, span, LP_KIND_CHANGED_INPUT, strdup("it wrote to an operand"));
  if (!has_results && !slot->has_values)
    return status != LP_INVALID || slot->buffer.size == 0 ||
           find_other(slot->buffer.data, slot->buffer.size, trial->poison) < 0 ||
           fail(trial, span, LP_KIND_OUT_OF_BOUNDS,
                strdup("it wrote to its output, and then refused the call"));
  if (!slot->snapshot)
    return true;
  ptrdiff_t stray = find_stray_byte(slot, has_results ? &described->tensors[use->written] : NULL,
                                    described->storages[use->buffer].bits);
  if (stray < 0)
    return true;
  return fail(
      trial, span, use->flags & LP_BUFFER_READ ? LP_KIND_CHANGED_INPUT : LP_KIND_OUT_OF_BOUNDS,
      lp_print("it wrote byte %td of the output's storage, %s", stray,
               has_results ? "outside the output's elements" : "and then declined the call"));
}

void lp_trial_inspect_memory(lp_trial *trial, lp_span span, lp_status status) {
  LP_EACH(use, span.uses) {
    if (use->flags &&
        !(inspect_guards(trial, span, use) && inspect_contents(trial, span, use, status)))
      return;
  }
}
