/* A worker process, as the runner starts, watches and ends it. */
#ifndef LPRUN_RUNNER_WORKERS_PROCESS_H
#define LPRUN_RUNNER_WORKERS_PROCESS_H

#include "arena.h"

#include <sys/types.h>

typedef struct lp_launch {
  char **arguments; /* an stb_ds array that ends with NULL: wrapper, worker, plug-in, settings */
  bool is_wrapped;  /* a debugger may need the terminal */
  bool is_python;
  double timeout; /* seconds for one step */
} lp_launch;

typedef struct lp_process {
  pid_t pid; /* 0 if none runs */
  int socket;
  int lifeline; /* closing it kills the worker */
  bool leads_group;
  char ending[96]; /* how it ended, if it did so unasked */
} lp_process;

typedef enum lp_turn { LP_TURN_ANSWERED, LP_TURN_DIED, LP_TURN_HUNG } lp_turn;

/* Starts a worker and waits for its description. Unless it answers, it is gone afterwards. */
lp_turn lp_process_start(lp_process *process, const lp_launch *launch, lp_arena *arena);

/* Runs the posted steps, and sets how many were finished. Unless it answers, it is gone. */
lp_turn lp_process_run(lp_process *process, const lp_launch *launch, lp_arena *arena, int threads,
                       bool is_timed, uint32_t *finished);

/* Ends it and all that it started. If `lets_close`, it first gets a moment to close its back end.
 */
void lp_process_stop(lp_process *process, bool lets_close);

#endif
