/* One run of one case: its buffers in an arena, from the inputs to the last verdict.
 *
 * A buffer holds the back end's results until they are judged, and the reference's after that. */
#ifndef LPRUN_RUNNER_EXECUTION_TRIAL_H
#define LPRUN_RUNNER_EXECUTION_TRIAL_H

#include "cases/case.h"
#include "outcome.h"
#include "reference.h"
#include "workers/arena.h"

/* Both repeat every two bits, so an element's poison is the same at any width and position. */
enum { LP_POISON = 0x55, LP_OTHER_POISON = 0xaa };
enum { LP_CANARY = 0xc9 };

typedef struct lp_slot {
  lp_buffer buffer;
  lp_hash seal; /* of its bytes, if `is_sealed` */
  bool is_sealed;
  bool has_values; /* an input's, or an earlier node's */
  /* Before a step that writes only part of it, or over its values: the hashes of each piece, whole
   * and outside the result. Otherwise NULL. */
  lp_hash *laid_whole, *laid_outside;
  void *snapshot; /* its bytes before a step that writes over its own operands */
  int written_wave;
  uint8_t nan_byte; /* repeated, it is NaN if the format has one */
} lp_slot;

typedef struct lp_trial {
  const lp_case *described;
  lp_outcome *outcome;
  const lp_profile *profile;
  uint8_t poison;
  bool keeps_results; /* in the outcome, where they also serve to name a cause */
  bool keeps_evidence, is_surveyed;
  lp_place watched;
  bool is_watched_poison; /* as the back end left it */

  lp_hash key;
  lp_slot *slots;     /* by buffer */
  lp_buffer *buffers; /* by buffer, flagged for the step that is being judged */
  void **sources;
  int wave;      /* counts round trips to the worker, from 1 */
  int sent_wave; /* the last that carried a node */
  int next_node; /* to be sent */
  bool is_stopped;
  bool is_broken; /* the case or the reference is at fault, and that has been said */
} lp_trial;

/* One buffer that a span uses. */
typedef struct lp_use {
  int buffer;
  uint32_t flags; /* as the back end sees them */
  int written;    /* the tensor that a node writes there, or LP_NO_TENSOR */
} lp_use;

/* Consecutive nodes that a back end gets as one program. */
typedef struct lp_span {
  int first, count;
  lp_use *uses; /* an stb_ds array */
} lp_span;

/* The poison as a code of 64 bits. */
static inline uint64_t lp_trial_poison(const lp_trial *trial) {
  return trial->poison * 0x0101010101010101ULL;
}

/* What the case takes from an arena. */
size_t lp_trial_slot_bytes(const lp_case *described);

/* Takes slots and generates the inputs. The fields before `key` must be set. */
void lp_trial_begin(lp_trial *trial, lp_arena *arena, uint64_t seed);
/* Lays the buffers out again as they were for a span, by running the reference up to it. Every
 * result in them is lost, so the trial must stop. */
void lp_trial_rewind(lp_trial *trial, lp_span span);
/* Gives the outcome its closing verdict, which lp_trial_end does too. */
void lp_trial_conclude(lp_trial *trial);
void lp_trial_end(lp_trial *trial);

/* A span's nodes, on the trial's buffers. */
lp_program lp_trial_program(const lp_trial *trial, lp_span span);

/* memset, on all threads. */
void lp_fill_memory(char *data, int byte, size_t size);

/* Records a buffer's bytes, which no back end may change before a node writes them. */
void lp_slot_seal(lp_slot *slot);
/* Frees what it kept for the step at hand. */
void lp_slot_forget(lp_slot *slot);
/* Fails and stops the trial if some call has changed a sealed buffer that was not its own. */
bool lp_trial_check_seal(lp_trial *trial, int buffer);

/* Compares the reference's values with the known answers that follow this many nodes. */
void lp_trial_check_expectations(lp_trial *trial, int node_count);

/* ---- staging.c ---- */

/* Picks the next nodes, if they need no result of this wave. The caller frees the span's uses. */
bool lp_trial_next_span(lp_trial *trial, lp_span *span);
/* Lays poison and guards. */
void lp_trial_prepare(lp_trial *trial, lp_span span);
const lp_step *lp_trial_post(const lp_trial *trial, lp_span span, lp_arena *arena);

/* Results lie among canary bytes, and operands among NaN. */
static inline int lp_slot_guard(const lp_slot *slot, const lp_use *use) {
  return use->flags & LP_BUFFER_READ ? slot->nan_byte : LP_CANARY;
}

/* ---- inspection.c ---- */

/* Sets a slot's `laid_whole` and `laid_outside`. */
void lp_trial_note_laid(lp_trial *trial, const lp_use *use);
/* Fails and stops the trial if the back end wrote what it should not have. */
void lp_trial_inspect_memory(lp_trial *trial, lp_span span, lp_status status);

/* ---- evidence.c ---- */

/* Sets a result's elements from `size` of their packed bytes, which are aligned and begin with an
 * element at byte `at`. */
void lp_trial_unpack_result(const lp_trial *trial, const lp_tensor *result, size_t at,
                            const void *bytes, size_t size);

/* A span's results as the back end left them. Starts as zeros, but for the first two fields. */
typedef struct lp_delivered {
  const lp_trial *trial;
  lp_span span;
  bool is_copied;
  void **results; /* an stb_ds array of their packed elements */
} lp_delivered;

/* Copies them, once. It suits lp_request.before_replacing, so canonical results take no copy. */
void lp_delivered_copy(void *delivered);
void lp_delivered_free(lp_delivered *delivered);

json_t *lp_evidence_of_outputs(const lp_delivered *delivered);
/* For a span that has been judged. */
json_t *lp_evidence_of_canonical(const lp_trial *trial, lp_span span);
/* Puts stored outputs where a back end would. Returns false if they do not fit. */
bool lp_evidence_deliver(const lp_trial *trial, lp_span span, const json_t *outputs);

/* ---- wrong_values.c ---- */

void lp_trial_report_wrong_values(lp_trial *trial, lp_span span, const lp_request *request,
                                  const lp_judgement *judgement);

/* ---- judging.c ---- */

/* Judges a step's reply. With NULL, only evaluates the span. */
void lp_trial_judge(lp_trial *trial, lp_span span, const lp_step *reply);

#endif
