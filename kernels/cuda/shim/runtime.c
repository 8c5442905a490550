/* CUDA's runtime API on the processor, with a GPU's limits and its lasting errors. */
#include "shim.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The grid and the machine are small, so that small cases reach split launches and large tiles. */
enum { MOST_BLOCKS = 61, MULTIPROCESSORS = 4, DEFAULT_SHARED_BYTES = 48 * 1024, MOST_KERNELS = 64 };

const char *const lp_shim_models[] = {"h100", "ada", "a100", NULL};

static const struct {
  lp_gpu gpu;
  int major, minor, shared_kib;
} devices[] = {{LP_GPU_H100, 9, 0, 227}, {LP_GPU_ADA, 8, 9, 99}, {LP_GPU_A100, 8, 0, 163}};

enum { DEVICE_COUNT = sizeof devices / sizeof *devices };

struct CUevent_st {
  struct timespec time;
};

typedef struct kernel_limit {
  const void *function;
  size_t shared_bytes;
} kernel_limit;

static kernel_limit limits[MOST_KERNELS];
static int current;
static const char *fault; /* once a kernel has broken, nothing works again */

lp_gpu lp_shim_current_gpu(void) { return devices[current].gpu; }

cudaError_t cudaGetLastError(void) { return fault ? cudaErrorLaunchFailure : cudaSuccess; }

const char *cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorLaunchFailure)
    return fault;
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
  *driverVersion = 1; /* of no release */
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  *count = DEVICE_COUNT;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
  if (device < 0 || device >= DEVICE_COUNT)
    return cudaErrorInvalidDevice;
  *prop = (struct cudaDeviceProp){.major = devices[device].major,
                                  .minor = devices[device].minor,
                                  .multiProcessorCount = MULTIPROCESSORS,
                                  .maxGridSize = {MOST_BLOCKS, 1, 1}};
  snprintf(prop->name, sizeof prop->name, "no GPU: the processor imitating %s",
           lp_shim_models[device]);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= DEVICE_COUNT)
    return cudaErrorInvalidDevice;
  current = device;
  return cudaSuccess;
}

/* Fresh memory reads as NaN in every format that the hardware knows. */
cudaError_t cudaMalloc(void **devPtr, size_t size) {
  if (posix_memalign(devPtr, 256, size) != 0)
    return cudaErrorMemoryAllocation;
  memset(*devPtr, 0xff, size);
  return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr) {
  free(devPtr);
  return cudaGetLastError();
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
  (void)kind;
  memcpy(dst, src, count);
  return cudaGetLastError();
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
  *event = calloc(1, sizeof **event);
  return *event ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  free(event);
  return cudaGetLastError();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  (void)stream;
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  return cudaGetLastError();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  (void)event;
  return cudaGetLastError();
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
  *ms = (float)(end->time.tv_sec - start->time.tv_sec) * 1e3F +
        (float)(end->time.tv_nsec - start->time.tv_nsec) * 1e-6F;
  return cudaGetLastError();
}

static kernel_limit *find_limit(const void *function) {
  kernel_limit *limit = limits;
  while (limit < limits + MOST_KERNELS - 1 && limit->function && limit->function != function)
    limit++;
  if (limit->function != function)
    *limit = (kernel_limit){function, DEFAULT_SHARED_BYTES};
  return limit;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
  if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      value > devices[current].shared_kib * 1024)
    return cudaErrorInvalidValue;
  find_limit(func)->shared_bytes = value;
  return cudaGetLastError();
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
  (void)stream;
  if (gridDim.x == 0 || gridDim.x > MOST_BLOCKS || blockDim.x == 0 ||
      blockDim.x > LP_SHIM_MOST_THREADS || blockDim.x % LP_WARP_LANES ||
      gridDim.y * gridDim.z * blockDim.y * blockDim.z != 1 ||
      sharedMem > find_limit(func)->shared_bytes)
    return cudaErrorInvalidValue;
  void *shared = NULL;
  if (posix_memalign(&shared, 128, sharedMem ? sharedMem : 1) != 0)
    return cudaErrorMemoryAllocation;
  for (unsigned block = 0; block < gridDim.x && !fault; block++) {
    lp_shim_now = (lp_shim_context){
        .block = {block}, .shared = memset(shared, 0xff, sharedMem), .shared_bytes = sharedMem};
    fault =
        lp_shim_run_block((lp_shim_kernel *)func, args[0], *(int64_t *)args[1], (int)blockDim.x);
  }
  free(shared);
  return cudaGetLastError();
}
