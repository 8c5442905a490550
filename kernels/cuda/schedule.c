/* Collects a call's launches and scratch, and runs them. */
#include "schedule.h"

#include <stdlib.h>

enum { DEFAULT_SHARED_BYTES = 48 * 1024 };

void lp_add_launch(lp_schedule *schedule, lp_kernel kernel, int64_t blocks, const void *parameters,
                   size_t size) {
  if (schedule->status != LP_DONE)
    return;
  lp_launch *launch = malloc(sizeof *launch + size);
  if (!launch) {
    schedule->status = lp_status_explain(LP_FAILED, schedule->message, "out of memory");
    return;
  }
  *launch = (lp_launch){.kernel = kernel, .blocks = blocks};
  memcpy(launch->parameters, parameters, size);
  *(schedule->last ? &schedule->last->next : &schedule->first) = launch;
  schedule->last = launch;

  /* This also loads the kernel, which would otherwise fall within the time of its first run. */
  schedule->status = lp_check_cuda(
      cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           (int)lp_most(kernel.shared_bytes, DEFAULT_SHARED_BYTES)),
      "loading a kernel", schedule->message);
}

lp_status lp_run_schedule(const lp_schedule *schedule) {
  int most_blocks = schedule->device->most_blocks;
  cudaError_t error = cudaSuccess;
  for (lp_launch *launch = schedule->first; launch; launch = launch->next)
    for (int64_t first = 0; error == cudaSuccess && first < launch->blocks; first += most_blocks) {
      dim3 grid = {lp_least(launch->blocks - first, most_blocks), 1, 1};
      dim3 block = {launch->kernel.threads, 1, 1};
      error = cudaLaunchKernel(launch->kernel.function, grid, block,
                               (void *[]){launch->parameters, &first}, launch->kernel.shared_bytes,
                               NULL);
    }
  return lp_check_cuda(error, "launching a kernel", schedule->message);
}

void lp_free_schedule(lp_schedule *schedule) {
  for (lp_launch *launch = schedule->first, *next; launch; launch = next) {
    next = launch->next;
    free(launch);
  }
  lp_free_memory(&schedule->memory);
}

lp_slot lp_add_scratch(lp_schedule *schedule, const lp_format *format, int64_t elements) {
  if (schedule->status == LP_DONE)
    schedule->status =
        lp_add_buffer(&schedule->memory, elements * format->bits / 8, schedule->message);
  return (lp_slot){*format, schedule->memory.count - 1, 0};
}
