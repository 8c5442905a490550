/* The `cuda-host` plug-in: our CUDA kernels on the processor, as a test aid. */
#include "cuda/backend.h"
#include "shim.h"

static lp_status open_model(lp_session *session) {
  return lp_open_kernels(session, lp_find_choice(session, "model", lp_shim_models, 0));
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {
      {"model", "the GPU to imitate (default h100)", lp_shim_models},
      {NULL, NULL, NULL},
  };
  return lp_describe_kernels("cuda-host", options, open_model);
}
