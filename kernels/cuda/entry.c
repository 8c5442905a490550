/* The `cuda` plug-in: our kernels on a GPU. */
#include "backend.h"

static lp_status open_gpu(lp_session *session) {
  int ordinal = 0;
  lp_status status = lp_read_ordinal(session, &ordinal);
  return status == LP_DONE ? lp_open_kernels(session, ordinal) : status;
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {LP_DEVICE_OPTION, {NULL, NULL, NULL}};
  return lp_describe_kernels("cuda", options, open_gpu);
}
