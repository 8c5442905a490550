/* Moves a program's buffers to the device and back. */
#include "device.h"

#include "common/codings.h"

#include <stdlib.h>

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
  const lp_program *program = call->program;
  lp_status status = lp_check_formats(program, call->message);
  if (status == LP_DONE)
    status = lp_plan_build(&memory->plan, program, call->message);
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
