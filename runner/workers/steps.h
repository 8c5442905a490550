/* Runs the batch of steps that an arena's mailbox holds. */
#ifndef LPRUN_RUNNER_WORKERS_STEPS_H
#define LPRUN_RUNNER_WORKERS_STEPS_H

#include "protocol.h"

#include <sys/types.h>

typedef struct lp_stepper {
  const lp_backend *backend;
  lp_session *session;
  char *arena;
  size_t arena_bytes, page_bytes;
  bool *is_guard; /* by page of the arena */
  unsigned mode;  /* of floating-point arithmetic, at the start */
  pid_t worker;
} lp_stepper;

/* For a session that is open. */
lp_stepper lp_stepper_start(const lp_backend *backend, lp_session *session, char *arena,
                            size_t arena_bytes);
/* Fails, and says so, at a step that no runner would have posted. */
bool lp_stepper_run_batch(lp_stepper *self);
void lp_stepper_end(lp_stepper *self);

#endif
