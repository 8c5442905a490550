/* Runs programs on another plug-in. */
#ifndef LPRUN_COMMON_DELEGATE_H
#define LPRUN_COMMON_DELEGATE_H

#include <limits.h>
#include <lprun/backend.h>

typedef struct lp_delegate {
  const lp_backend *backend;
  lp_session session;
  char path[PATH_MAX];
  const char *libraries[2]; /* that path, as a session lists it */
} lp_delegate;

/* `file` is relative to the folder of the plug-in that calls. `setting` may be NULL. The delegate
 * must have `open` and `close`, and work in host memory. */
lp_status lp_delegate_open(lp_delegate *delegate, const char *file, const lp_setting *setting,
                           char *message);
void lp_delegate_close(lp_delegate *delegate);

/* Takes its threads from `call`, and leaves any message there. */
lp_status lp_delegate_run(lp_delegate *delegate, const lp_program *program, lp_call *call);

#endif
