/* Opens a device, times work on it, and moves buffers to it and back. */
#include "device.h"

#include "common/codings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_CAPABILITY = 80 };

const char *lp_find_setting(const lp_session *session, const char *key) {
  const char *value = NULL;
  for (uint32_t i = 0; i < session->setting_count; i++)
    if (strcmp(session->settings[i].key, key) == 0)
      value = session->settings[i].value;
  return value;
}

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

static uint64_t round_up(uint64_t bytes, uint64_t unit) { return (bytes + unit - 1) / unit * unit; }

/* One allocation for each buffer lets compute-sanitizer see its bounds. */
static lp_status add_guarded(lp_memory *memory, uint64_t below, uint64_t bytes, char *message) {
  lp_device_buffer *buffers = realloc(memory->buffers, (memory->count + 1) * sizeof *buffers);
  if (!buffers)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  memory->buffers = buffers;
  lp_device_buffer *buffer = &buffers[memory->count++];
  *buffer = (lp_device_buffer){0};
  uint64_t lead = round_up(below, LP_BUFFER_ALIGNMENT), total = lead + round_up(bytes, 4);
  if (total == 0)
    return LP_DONE;
  cudaError_t error = cudaMalloc(&buffer->allocation, total);
  if (error == cudaErrorMemoryAllocation) {
    cudaGetLastError(); /* this one leaves the device usable */
    return lp_status_explain(LP_UNSUPPORTED, message, "the device has no room for %llu more bytes",
                             (unsigned long long)total);
  }
  if (error == cudaSuccess)
    buffer->data = (uint8_t *)buffer->allocation + lead;
  return lp_check_cuda(error, "allocating", message);
}

lp_status lp_add_buffer(lp_memory *memory, uint64_t bytes, char *message) {
  return add_guarded(memory, 0, bytes, message);
}

static lp_status copy_buffers(const lp_memory *memory, lp_call *call, enum cudaMemcpyKind kind) {
  bool upload = kind == cudaMemcpyHostToDevice;
  cudaError_t error = cudaSuccess;
  for (int i = 0; error == cudaSuccess && i < call->program->buffer_count; i++) {
    const lp_buffer *buffer = &call->program->buffers[i];
    if (!buffer->data || !memory->buffers[i].data)
      continue;
    uint8_t *host = (uint8_t *)buffer->data - buffer->guard_below;
    uint8_t *device = memory->buffers[i].data - buffer->guard_below;
    error = cudaMemcpy(upload ? device : host, upload ? host : device,
                       buffer->guard_below + buffer->size + buffer->guard_above, kind);
  }
  return lp_check_cuda(error, upload ? "uploading" : "downloading", call->message);
}

lp_status lp_upload_program(lp_memory *memory, lp_call *call) {
  const lp_repertoire known = {LP_BITS_THROUGH(LP_TASK_SCALED_PRODUCT),
                               LP_BITS_THROUGH(LP_TERM_RMS_NORM_WEIGHT_GRADIENT)};
  const lp_program *program = call->program;
  lp_status status = lp_check_formats(program, call->message);
  if (status == LP_DONE)
    status = lp_plan_build(&memory->plan, program, call->message);
  if (status == LP_DONE)
    status = lp_plan_check(&memory->plan, program, known, call->message);
  for (int i = 0; status == LP_DONE && i < memory->plan.buffer_count; i++)
    if (i < program->buffer_count && program->buffers[i].data)
      status =
          add_guarded(memory, program->buffers[i].guard_below,
                      program->buffers[i].size + program->buffers[i].guard_above, call->message);
    else
      status = lp_add_buffer(memory, memory->plan.scratch_sizes[i], call->message);
  return status == LP_DONE ? copy_buffers(memory, call, cudaMemcpyHostToDevice) : status;
}

lp_status lp_download_program(const lp_memory *memory, lp_call *call) {
  return copy_buffers(memory, call, cudaMemcpyDeviceToHost);
}

void lp_free_memory(lp_memory *memory) {
  for (int i = 0; i < memory->count; i++)
    cudaFree(memory->buffers[i].allocation);
  free(memory->buffers);
  lp_plan_free(&memory->plan);
}
