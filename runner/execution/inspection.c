/* Looks for bytes that a back end changed and had no right to. */
#include "trial.h"

#include "footprint.h"
#include "share.h"
#include "vector.h"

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

/* ---- A storage that a call writes in part ---- */

/* What a call must leave as it was: all of a storage, or what lies outside a result. */
typedef struct preserve {
  const lp_buffer *buffer;
  int64_t bits;
  const lp_tensor *written; /* or NULL */
  lp_hash *hashes;          /* by piece, while they are being found */
} preserve;

static preserve preserve_of(const lp_trial *trial, const lp_use *use, bool has_results) {
  const lp_case *described = trial->described;
  return (preserve){&trial->slots[use->buffer].buffer, described->storages[use->buffer].bits,
                    has_results ? &described->tensors[use->written] : NULL, NULL};
}

/* Copies a piece, with zeros for the bits that the call may write. Returns its size. */
LP_CLONES static size_t read_piece(const preserve *of, int64_t piece, uint8_t *restrict bytes) {
  const size_t size = lp_piece_bytes(of->buffer->size, piece);
  const uint8_t *restrict data = (const uint8_t *)of->buffer->data + piece * LP_PIECE_BYTES;
  if (!of->written) {
    memcpy(bytes, data, size);
    return size;
  }
  lp_footprint_mask(of->written, piece, size, bytes);
  if (of->bits % 8 && piece == lp_count_pieces(of->buffer->size) - 1)
    bytes[size - 1] |= 0xff << of->bits % 8; /* the last byte's spare bits are anyone's */
  for (size_t i = 0; i < size; i++)
    bytes[i] = data[i] & ~bytes[i];
  return size;
}

static void hash_piece(const void *context, int64_t piece, int count) {
  (void)count;
  const preserve *of = context;
  _Alignas(64) uint8_t bytes[LP_PIECE_BYTES];
  of->hashes[piece] = lp_hash_bytes(bytes, read_piece(of, piece, bytes), 0);
}

/* The caller frees them. */
static lp_hash *hash_pieces(preserve of) {
  const int64_t count = lp_count_pieces(of.buffer->size);
  of.hashes = calloc(count + 1, sizeof *of.hashes);
  if (!of.written || lp_tensor_count(of.written) * of.written->format.bits < of.bits)
    lp_share(count, 1, LP_PIECE_BYTES / 8, hash_piece, &of);
  return of.hashes;
}

void lp_trial_note_laid(lp_trial *trial, const lp_use *use) {
  lp_slot *slot = &trial->slots[use->buffer];
  slot->laid_outside = hash_pieces(preserve_of(trial, use, true));
  slot->laid_whole = slot->has_values ? hash_pieces(preserve_of(trial, use, false)) : NULL;
}

/* The first piece that is not as it was laid, or -1. */
static int64_t find_changed_piece(preserve of, const lp_hash *laid) {
  const int64_t count = lp_count_pieces(of.buffer->size);
  lp_hash *actual = hash_pieces(of);
  int64_t piece = 0;
  while (piece < count && lp_hash_equal(actual[piece], laid[piece]))
    piece++;
  free(actual);
  return piece < count ? piece : -1;
}

/* No copy was kept, so the piece is laid again. That gives other bytes only where an earlier call
 * left something of its own, as by accepting an invalid call. */
static lp_text name_changed_byte(lp_trial *trial, lp_span span, preserve of, int64_t piece,
                                 lp_hash laid) {
  _Alignas(64) uint8_t actual[LP_PIECE_BYTES], expected[LP_PIECE_BYTES];
  const size_t size = read_piece(&of, piece, actual), start = piece * LP_PIECE_BYTES;
  lp_trial_rewind(trial, span);
  read_piece(&of, piece, expected);
  size_t at = 0;
  while (at < size - 1 && actual[at] == expected[at])
    at++;
  lp_text name;
  if (lp_hash_equal(laid, lp_hash_bytes(expected, size, 0)))
    snprintf(name.text, sizeof name.text, "byte %zu", start + at);
  else
    snprintf(name.text, sizeof name.text, "among bytes %zu to %zu", start, start + size - 1);
  return name;
}

/* ---- Every storage of a call ---- */

static bool inspect_contents(lp_trial *trial, lp_span span, const lp_use *use, lp_status status) {
  bool has_results = status == LP_DONE;
  const lp_slot *slot = &trial->slots[use->buffer];
  if (use->written == LP_NO_TENSOR)
    return lp_hash_equal(slot->seal, lp_hash_memory(slot->buffer.data, slot->buffer.size)) ||
           fail(trial, span, LP_KIND_CHANGED_INPUT, strdup("it wrote to an operand"));
  if (!has_results && !slot->has_values)
    return status != LP_INVALID || slot->buffer.size == 0 ||
           find_other(slot->buffer.data, slot->buffer.size, trial->poison) < 0 ||
           fail(trial, span, LP_KIND_OUT_OF_BOUNDS,
                strdup("it wrote to its output, and then refused the call"));
  const preserve kept = preserve_of(trial, use, has_results);
  const lp_hash *laid = has_results ? slot->laid_outside : slot->laid_whole;
  const int64_t piece = laid ? find_changed_piece(kept, laid) : -1;
  if (piece < 0)
    return true;
  return fail(
      trial, span, use->flags & LP_BUFFER_READ ? LP_KIND_CHANGED_INPUT : LP_KIND_OUT_OF_BOUNDS,
      lp_print("it wrote %s of the output's storage, %s",
               name_changed_byte(trial, span, kept, piece, laid[piece]).text,
               has_results ? "outside the output's elements" : "and then declined the call"));
}

void lp_trial_inspect_memory(lp_trial *trial, lp_span span, lp_status status) {
  LP_EACH(use, span.uses) {
    if (use->flags &&
        !(inspect_guards(trial, span, use) && inspect_contents(trial, span, use, status)))
      return;
  }
}
