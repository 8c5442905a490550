/* What stands in for a GPU: threads, blocks and warp instructions on one processor thread. */
#ifndef LPRUN_CUDA_SHIM_SHIM_H
#define LPRUN_CUDA_SHIM_SHIM_H

#include "cuda/gpu/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "emulated/tensor_core.h"

enum { LP_WARP_LANES = 32, LP_SHIM_MOST_THREADS = 256 };

/* runtime.c. These are the devices, by ordinal; the list ends with NULL. */
extern const char *const lp_shim_models[];
lp_gpu lp_shim_current_gpu(void);

/* block.c */

typedef struct lp_shim_context {
  struct {
    unsigned x;
  } thread, block;
  uint8_t *shared;
  size_t shared_bytes;
} lp_shim_context;

/* Of the thread that is running. */
extern lp_shim_context lp_shim_now;

typedef void lp_shim_kernel(const void *parameters, int64_t first_block);

/* Runs the block that lp_shim_now names. Returns NULL, or how the kernel broke the rules. */
const char *lp_shim_run_block(lp_shim_kernel *kernel, const void *parameters, int64_t first_block,
                              int threads);

/* Abandons the running block. */
__attribute__((noreturn)) void lp_shim_fault(const char *reason);

void lp_shim_sync_block(void);

/* Waits for the whole warp, whose lanes each bring operands, and runs `instruction` once. */
typedef void lp_shim_instruction(void *const lanes[LP_WARP_LANES]);
void lp_shim_sync_warp(lp_shim_instruction *instruction, void *operands);

/* instructions.c: see gpu/ptx.cuh for their meaning. */

void lp_shim_check_alignment(const void *address, size_t alignment);
uint32_t lp_shim_narrow(lp_codec codec, float value);
float lp_shim_widen(lp_codec codec, uint32_t code);
uint32_t lp_shim_shuffle(uint32_t word, int lane_mask);
void lp_shim_load_matrices(uint32_t words[4], const uint8_t *row, bool transpose);
void lp_shim_multiply(lp_codec codec, float sums[4], const uint32_t x[4], const uint32_t y[2]);

/* copies.c */

void lp_shim_copy_async(uint8_t *shared, const uint8_t *global, int count);
void lp_shim_commit_copies(void);
void lp_shim_await_copies(int pending);

/* Drops the running thread's copies, and returns whether any had not been awaited. */
bool lp_shim_forget_copies(void);

#ifdef __cplusplus
}
#endif

#endif
