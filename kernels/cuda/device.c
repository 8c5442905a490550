/* Opens a device, and times work on it. */
#include "device.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_CAPABILITY = 80 };

lp_status lp_read_ordinal(lp_session *session, int *ordinal) {
  const char *text = lp_find_setting(session, "device");
  char *end = NULL;
  long number = text ? strtol(text, &end, 10) : 0;
  if (text && (end == text || *end || number < 0 || number > INT_MAX))
    return lp_status_explain(LP_INVALID, session->message, "device=%s is not a device's number",
                             text);
  *ordinal = (int)number;
  return LP_DONE;
}

lp_status lp_check_cuda(cudaError_t error, const char *action, char *message) {
  if (error == cudaSuccess)
    return LP_DONE;
  return lp_status_explain(LP_FAILED, message, "CUDA error while %s: %s", action,
                           cudaGetErrorString(error));
}

lp_status lp_open_device(lp_device *device, lp_session *session, int ordinal) {
  int driver = 0, count = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    return lp_status_explain(LP_UNSUPPORTED, session->message, "no CUDA driver is installed");
  struct cudaDeviceProp properties;
  cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess)
    error = cudaGetDeviceProperties(&properties, ordinal);
  if (error != cudaSuccess)
    return lp_status_explain(LP_UNSUPPORTED, session->message, "no CUDA device %d: %s", ordinal,
                             cudaGetErrorString(error));

  device->capability = 10 * properties.major + properties.minor;
  device->multiprocessors = properties.multiProcessorCount;
  device->most_blocks = properties.maxGridSize[0];
  char version[48] = "";
  if (driver >= 1000)
    snprintf(version, sizeof version, ", driver for CUDA %d.%d", driver / 1000, driver % 1000 / 10);
  snprintf(device->description, sizeof device->description, "%s, compute capability %d.%d%s",
           properties.name, properties.major, properties.minor, version);
  if (device->capability < LEAST_CAPABILITY)
    return lp_status_explain(LP_UNSUPPORTED, session->message,
                             "compute capability 8.0 is needed, and the device is %s",
                             device->description);
  session->device = device->description;
  session->profile = device->profile;

  error = cudaSetDevice(ordinal);
  if (error == cudaSuccess)
    error = cudaEventCreate(&device->started);
  if (error == cudaSuccess)
    error = cudaEventCreate(&device->ended);
  return lp_check_cuda(error, "opening the device", session->message);
}

void lp_close_device(lp_device *device) {
  if (device->started)
    cudaEventDestroy(device->started);
  if (device->ended)
    cudaEventDestroy(device->ended);
}

lp_status lp_start_clock(const lp_device *device, lp_call *call) {
  return lp_check_cuda(cudaEventRecord(device->started, NULL), "starting a run", call->message);
}

lp_status lp_stop_clock(const lp_device *device, lp_call *call) {
  float milliseconds = 0;
  cudaError_t error = cudaEventRecord(device->ended, NULL);
  if (error == cudaSuccess)
    error = cudaEventSynchronize(device->ended);
  if (error == cudaSuccess)
    error = cudaEventElapsedTime(&milliseconds, device->started, device->ended);
  call->seconds = milliseconds * 1e-3;
  return lp_check_cuda(error, "running", call->message);
}
