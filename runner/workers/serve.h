/* The worker's side, as a library that needs only libc, so that any program can host a back end. */
#ifndef LPRUN_RUNNER_WORKERS_SERVE_H
#define LPRUN_RUNNER_WORKERS_SERVE_H

#include <lprun/backend.h>

/* Serves the runner that started this process until it hangs up, and returns an exit status.
 * Settings are KEY=VALUE strings. With a NULL back end, it only reports `load_error`. */
int lp_worker_serve(const lp_backend *backend, const char *load_error, int setting_count,
                    char **settings);

#endif
