/* lprun-worker PLUG-IN [KEY=VALUE...]: hosts one back end for lprun. */
#include "serve.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
  if (argc < 2)
    return lp_worker_serve(NULL, "no plug-in was named", 0, NULL);
  void *library = dlopen(argv[1], RTLD_NOW);
  const lp_backend *(*entry)(void) = library ? dlsym(library, "lp_backend_entry") : NULL;
  const char *error = entry ? "lp_backend_entry returned NULL" : dlerror();
  return lp_worker_serve(entry ? entry() : NULL, error, argc - 2, argv + 2);
}
