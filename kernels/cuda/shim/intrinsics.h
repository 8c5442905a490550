/* CUDA C++'s built-ins and the functions of gpu/ptx.cuh, for a host compiler. */
#ifndef LPRUN_CUDA_SHIM_INTRINSICS_H
#define LPRUN_CUDA_SHIM_INTRINSICS_H

#include "shim.h"

#include <fenv.h>
#include <limits>
#include <stdlib.h>

/* The runtime passes an address. */
#define LP_PARAMETERS(Type) const Type &

LP_INLINE bool is_hopper() { return lp_shim_current_gpu() == LP_GPU_H100; }

template <class Type> LP_INLINE Type *shared_memory() {
  return reinterpret_cast<Type *>(lp_shim_now.shared);
}

template <class Type> LP_INLINE Type &aligned(void *address) {
  lp_shim_check_alignment(address, alignof(Type));
  return *static_cast<Type *>(address);
}

/* A long double holds every double and every 64-bit integer. */
LP_INLINE float cut_to_float(long double value) {
  auto nearest = static_cast<float>(value);
  return fabsl(nearest) > fabsl(value) ? nextafterf(nearest, 0) : nearest;
}

template <class Integer> LP_INLINE Integer cut_to_integer(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (isnan(value))
    return 0;
  if (fabs(value) >= -static_cast<double>(Limits::min()))
    return value < 0 ? Limits::min() : Limits::max();
  return static_cast<Integer>(value);
}

/* The volatile accesses keep the arithmetic between the changes of mode. */
LP_INLINE float fuse_in_mode(int mode, volatile float a, float b, float c) {
  fesetround(mode);
  volatile float result = fmaf(a, b, c);
  fesetround(FE_TONEAREST);
  return result;
}

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __device__
#define __global__
#define __noinline__
#define __launch_bounds__(...)
#define __syncthreads lp_shim_sync_block
#define __shfl_xor_sync(members, word, lane_mask) lp_shim_shuffle(word, lane_mask)
#define __double2float_rz(value) cut_to_float(double{value})
#define __ll2float_rz(value) cut_to_float(int64_t{value})
#define __int2float_rz(value) cut_to_float(int32_t{value})
#define __fmaf_rd(a, b, c) fuse_in_mode(FE_DOWNWARD, a, b, c)
#define __fmaf_ru(a, b, c) fuse_in_mode(FE_UPWARD, a, b, c)
// NOLINTEND(bugprone-reserved-identifier)
#define threadIdx lp_shim_now.thread
#define blockIdx lp_shim_now.block

LP_INLINE void atomicAnd(unsigned *word, unsigned bits) { aligned<unsigned>(word) &= bits; }
LP_INLINE void atomicOr(unsigned *word, unsigned bits) { aligned<unsigned>(word) |= bits; }

LP_INLINE float max_or_nan(float a, float b) { return isunordered(a, b) ? NAN : fmaxf(a, b); }
LP_INLINE float min_or_nan(float a, float b) { return isunordered(a, b) ? NAN : fminf(a, b); }

template <lp_codec codec> LP_INLINE uint32_t narrow_pair(float low, float high) {
  int bits = codec >= LP_CODEC_E4M3 ? 8 : 16;
  return lp_shim_narrow(codec, low) | lp_shim_narrow(codec, high) << bits;
}

LP_INLINE uint16_t high_half(uint32_t word) { return word >> 16; }

LP_INLINE float widen_f16(uint16_t code) { return lp_shim_widen(LP_CODEC_F16, code); }

template <lp_codec codec> LP_INLINE uint32_t widen_fp8_pair(uint16_t pair) {
  return narrow_pair<LP_CODEC_F16>(lp_shim_widen(codec, pair & 0xff),
                                   lp_shim_widen(codec, pair >> 8));
}

#define copy_async lp_shim_copy_async
#define commit_copies lp_shim_commit_copies

template <int pending> LP_INLINE void await_copies() { lp_shim_await_copies(pending); }

template <bool transpose> LP_INLINE void load_matrices(uint32_t (&words)[4], const uint8_t *row) {
  lp_shim_load_matrices(words, row, transpose);
}

template <lp_codec codec>
LP_INLINE void multiply_fragments(float (&sums)[4], const uint32_t (&x)[4], uint32_t y0,
                                  uint32_t y1) {
  const uint32_t y[] = {y0, y1};
  lp_shim_multiply(codec, sums, x, y);
}

#endif
