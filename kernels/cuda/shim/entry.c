/* The `cuda-host` plug-in: our CUDA kernels on the processor, as a test aid. */
#include "cuda/backend.h"
#include "shim.h"

static lp_status open_model(lp_session *session) {
  const char *model = lp_find_setting(session, "model");
  int ordinal = 0;
  while (model && lp_shim_models[ordinal] && strcmp(lp_shim_models[ordinal], model) != 0)
    ordinal++;
  return lp_open_kernels(session, ordinal);
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {
      {"model", "the GPU to imitate (default h100)", lp_shim_models},
      {NULL, NULL, NULL},
  };
  return lp_describe_kernels("cuda-host", options, open_model);
}
