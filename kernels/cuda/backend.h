/* The back end that `cuda` and `cuda-host` share. Each adds its name and its choice of device. */
#ifndef LPRUN_CUDA_BACKEND_H
#define LPRUN_CUDA_BACKEND_H

#include "device.h"

lp_status lp_open_kernels(lp_session *session, int ordinal);

const lp_backend *lp_describe_kernels(const char *name, const lp_option *options,
                                      lp_status (*open)(lp_session *));

#endif
