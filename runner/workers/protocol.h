/* What the runner and a worker say to each other.
 *
 * They share one arena: a mailbox, and then buffers between guard pages. A byte on a socket means
 * "your turn". The worker's arguments are the plug-in's path and its KEY=VALUE settings. */
#ifndef LPRUN_RUNNER_WORKERS_PROTOCOL_H
#define LPRUN_RUNNER_WORKERS_PROTOCOL_H

#include <lprun/backend.h>
#include <stdbool.h>

enum {
  LP_SOCKET_FD = 3,
  LP_ARENA_FD = 4,
  LP_LIFELINE_FD = 5, /* it need only stay open */
  LP_MAILBOX_BYTES = 16 << 20,
  LP_DESCRIPTION_BYTES = 1 << 20,
  LP_MAX_STEPS = 1024,
};

/* The worker's first message is its description, at the start of the arena: pairs of strings, of
 * which the first is one of these letters. An empty string ends it. */
typedef enum lp_field {
  LP_FIELD_NAME = 'n',
  LP_FIELD_VERSION = 'v',
  LP_FIELD_OPTION = 'o',
  LP_FIELD_HELP = 'h',  /* of the last option */
  LP_FIELD_VALUE = '=', /* of the last option */
  LP_FIELD_DEVICE = 'd',
  LP_FIELD_LIBRARY = 'l',
  LP_FIELD_PROFILE = 'p',
  LP_FIELD_UNAVAILABLE = 'u', /* the reason; the worker then exits */
  LP_FIELD_ERROR = 'e',       /* likewise */
} lp_field;

/* One program. Its nodes, tensors, buffers and attributes follow it, in that order, and a
 * buffer's `data` is an offset into the arena. */
typedef struct lp_step {
  int32_t node_count, tensor_count, buffer_count, attribute_count;
  int32_t hint; /* an lp_validity_hint */

  /* The reply. */
  int32_t status;
  int32_t is_unharmed;   /* though it failed */
  int32_t changed_mode;  /* of floating-point arithmetic */
  int64_t changed_later; /* its results, during a later step */
  double seconds;        /* the median, if runs are timed */
  char message[LP_MESSAGE_SIZE];
} lp_step;

static inline bool lp_step_spends_worker(const lp_step *step) {
  return (step->status == LP_FAILED && !step->is_unharmed) || step->changed_mode;
}

/* A batch of steps. The worker stops after one that spends it. */
typedef struct lp_mailbox {
  uint32_t step_count;
  uint32_t threads;
  uint32_t is_timed;
  uint32_t finished_count;      /* so that the runner can name a step that never ends */
  uint64_t steps[LP_MAX_STEPS]; /* offsets into the arena */
} lp_mailbox;

static inline size_t lp_step_bytes(const lp_step *step) {
  return sizeof *step + step->node_count * sizeof(lp_node) +
         step->tensor_count * sizeof(lp_tensor) + step->buffer_count * sizeof(lp_buffer) +
         step->attribute_count * sizeof(lp_attribute);
}

static inline lp_program lp_step_program(const lp_step *step) {
  const lp_node *nodes = (const lp_node *)(step + 1);
  const lp_tensor *tensors = (const lp_tensor *)(nodes + step->node_count);
  const lp_buffer *buffers = (const lp_buffer *)(tensors + step->tensor_count);
  const lp_attribute *attributes = (const lp_attribute *)(buffers + step->buffer_count);
  return (lp_program){nodes,
                      tensors,
                      buffers,
                      attributes,
                      step->node_count,
                      step->tensor_count,
                      step->buffer_count,
                      step->attribute_count};
}

#endif
