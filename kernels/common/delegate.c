/* Loads a plug-in that lies beside this one, and calls it through the public ABI. */
#include "delegate.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* The library stays loaded, since OpenMP's threads outlive a session. */
static const lp_backend *load_backend(const char *file, char *path) {
  static const char landmark = 0;
  Dl_info self;
  if (!dladdr(&landmark, &self))
    return NULL;
  const char *slash = strrchr(self.dli_fname, '/');
  snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname,
           file);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const lp_backend *(*entry)(void) = library ? dlsym(library, "lp_backend_entry") : NULL;
  return entry ? entry() : NULL;
}

lp_status lp_delegate_open(lp_delegate *delegate, const char *file, const lp_setting *setting,
                           char *message) {
  const lp_backend *backend = load_backend(file, delegate->path);
  if (!backend) {
    snprintf(message, LP_MESSAGE_SIZE, "cannot load %s: %s", file, dlerror());
    return LP_FAILED;
  }
  delegate->libraries[0] = delegate->path;
  delegate->libraries[1] = NULL;
  delegate->session = (lp_session){sizeof(lp_session), setting != NULL, .settings = setting};
  lp_status status = backend->open(&delegate->session);
  memcpy(message, delegate->session.message, LP_MESSAGE_SIZE);
  delegate->backend = status == LP_DONE ? backend : NULL;
  return status;
}

void lp_delegate_close(lp_delegate *delegate) {
  if (delegate->backend)
    delegate->backend->close(&delegate->session);
}

lp_status lp_delegate_run(lp_delegate *delegate, const lp_program *program, lp_call *call) {
  const lp_backend *backend = delegate->backend;
  lp_call inner = {sizeof inner, call->threads, &delegate->session, .program = program};
  lp_status status = backend->prepare ? backend->prepare(&inner) : LP_DONE;
  if (status == LP_DONE)
    status = backend->run(&inner);
  if (backend->release)
    backend->release(&inner);
  memcpy(call->message, inner.message, LP_MESSAGE_SIZE);
  return status;
}
