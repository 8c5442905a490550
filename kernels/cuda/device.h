/* A CUDA device, and a program's buffers on it: what `cuda` and `cublas` have in common. */
#ifndef LPRUN_CUDA_DEVICE_H
#define LPRUN_CUDA_DEVICE_H

#include "common/plan.h"
#include "emulated/profile.h"

#include <cuda_runtime_api.h>

enum { LP_BUFFER_ALIGNMENT = 256, LP_FIRST_FP8_CAPABILITY = 89 };

typedef struct lp_device {
  int capability; /* 90 for compute capability 9.0 */
  int multiprocessors, most_blocks;
  cudaEvent_t started, ended;
  char description[384], profile[LP_PROFILE_SIZE];
} lp_device;

/* The option that lp_read_ordinal reads. */
#define LP_DEVICE_OPTION                                                                           \
  { "device", "the number of the CUDA device (default 0)", NULL }

lp_status lp_read_ordinal(lp_session *session, int *ordinal);

/* Fills a zeroed device, and points the session at its description and profile. */
lp_status lp_open_device(lp_device *device, lp_session *session, int ordinal);
void lp_close_device(lp_device *device);

/* LP_FAILED, with a message, for an error. */
lp_status lp_check_cuda(cudaError_t error, const char *action, char *message);

/* Stopping the clock waits for the work since it started, and sets call->seconds. */
lp_status lp_start_clock(const lp_device *device, lp_call *call);
lp_status lp_stop_clock(const lp_device *device, lp_call *call);

typedef struct lp_device_buffer {
  void *allocation;
  uint8_t *data; /* aligned to LP_BUFFER_ALIGNMENT, and whole to the end of its last 32-bit word */
} lp_device_buffer;

/* A plan's buffers under their numbers, then any that the back end adds. */
typedef struct lp_memory {
  lp_plan plan;
  lp_device_buffer *buffers;
  int count;
} lp_memory;

/* Plans the call, and copies its buffers to the device with their guards. */
lp_status lp_upload_program(lp_memory *memory, lp_call *call);
lp_status lp_download_program(const lp_memory *memory, lp_call *call);

/* The new buffer is the last. */
lp_status lp_add_buffer(lp_memory *memory, uint64_t bytes, char *message);
void lp_free_memory(lp_memory *memory);

#endif
