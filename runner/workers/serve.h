/* The worker's side, as a library that needs only libc, so that any program can host a back end. */
#ifndef LPRUN_RUNNER_WORKERS_SERVE_H
#define LPRUN_RUNNER_WORKERS_SERVE_H

#include <lprun/backend.h>

/* A library's function returns a new tensor, and so cannot be shown a result that has no shape. */
typedef enum lp_validity_hint {
  LP_HINT_VALID,
  LP_HINT_NO_RESULT,   /* the call is invalid, and its result is a placeholder */
  LP_HINT_INVALID_OUT, /* it is invalid, perhaps only for the `out` that its case gave */
} lp_validity_hint;

/* Every lp_call is the start of one of these. The rest is for hosts, and no part of the ABI. */
typedef struct lp_hosted_call {
  lp_call call;
  int32_t hint;        /* an lp_validity_hint */
  int32_t is_unharmed; /* set with LP_FAILED, if the worker need not be replaced */
} lp_hosted_call;

/* Serves the runner that started this process until it hangs up, and returns an exit status.
 * Settings are KEY=VALUE strings. With a NULL back end, it only reports `load_error`. */
__attribute__((visibility("default"))) int lp_worker_serve(const lp_backend *backend,
                                                           const char *load_error,
                                                           int setting_count, char **settings);

#endif
