/* The PTX instructions that CUDA C++ has no plain name for. shim/intrinsics.h has their twins. */
#ifndef LPRUN_CUDA_GPU_PTX_CUH
#define LPRUN_CUDA_GPU_PTX_CUH

#include "kernels.h"

/* Read in place, so that a run-time index does not copy the struct to local memory. */
#define LP_PARAMETERS(Type) const __grid_constant__ Type

/* The host never asks a device for fp8 instructions that it lacks. */
#if __CUDA_ARCH__ >= 890
#define LP_FP8_ASM asm volatile
#else
#define LP_FP8_ASM(...) __trap()
#endif

LP_INLINE bool is_hopper() {
#if __CUDA_ARCH__ == 900
  return true;
#else
  return false;
#endif
}

template <class Type> LP_INLINE Type *shared_memory() {
  extern __shared__ __align__(128) uint8_t dynamic_shared[];
  return reinterpret_cast<Type *>(dynamic_shared);
}

/* One access as wide as the type, to which the address must be aligned. */
template <class Type> LP_INLINE Type &aligned(void *address) {
  return *static_cast<Type *>(address);
}

LP_INLINE float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

LP_INLINE float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/* Truncates, and clamps to the integer's range, where CUDA's own conversions are undefined. */
template <class Integer, class Real> LP_INLINE Integer cut_to_integer(Real value) {
  Integer integer;
  if constexpr (sizeof(Integer) == 4)
    asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(integer) : "f"(value));
  else if constexpr (sizeof(Real) == 4)
    asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(integer) : "f"(value));
  else
    asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(integer) : "d"(value));
  return integer;
}

/* Rounds to nearest even; fp8 saturates. PTX names the high half first. */
template <lp_codec codec> LP_INLINE uint32_t narrow_pair(float low, float high) {
  uint32_t pair = 0;
  uint16_t bytes = 0;
  if constexpr (codec == LP_CODEC_F16)
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  else if constexpr (codec == LP_CODEC_BF16)
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  else if constexpr (codec == LP_CODEC_E4M3)
    LP_FP8_ASM("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(bytes) : "f"(low), "f"(high));
  else
    LP_FP8_ASM("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(bytes) : "f"(low), "f"(high));
  return pair | bytes;
}

/* Unlike a shift, this folds into the conversion that follows. */
LP_INLINE uint16_t high_half(uint32_t word) {
  uint16_t half;
  asm("{ .reg .b16 low; mov.b32 {low, %0}, %1; }" : "=h"(half) : "r"(word));
  return half;
}

LP_INLINE float widen_f16(uint16_t code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

/* Gives a pair of f16. */
template <lp_codec codec> LP_INLINE uint32_t widen_fp8_pair(uint16_t pair) {
  uint32_t halves = 0;
  if constexpr (codec == LP_CODEC_E4M3)
    LP_FP8_ASM("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  else
    LP_FP8_ASM("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}

/* Starts to fill 16 bytes of shared memory: `count` from global memory, and then zeros. */
LP_INLINE void copy_async(uint8_t *shared, const uint8_t *global, int count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"((uint32_t)__cvta_generic_to_shared(shared)),
                 "l"(__cvta_generic_to_global(global)), "r"(count)
               : "memory");
}

LP_INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/* Waits for all of this thread's groups of copies but the latest `pending`. */
template <int pending> LP_INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

/* Four 8x8 matrices of 16-bit elements. Lane 8 * i + j names row j of matrix i. */
template <bool transpose> LP_INLINE void load_matrices(uint32_t (&words)[4], const uint8_t *row) {
#define LP_LDMATRIX(modifier)                                                                      \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                    \
               : "r"((uint32_t)__cvta_generic_to_shared(row))                                      \
               : "memory")
  if constexpr (transpose)
    LP_LDMATRIX(".trans");
  else
    LP_LDMATRIX("");
#undef LP_LDMATRIX
}

/* The warp adds to 16x8 sums the products over 32 bytes of depth. */
template <lp_codec codec>
LP_INLINE void multiply_fragments(float (&sums)[4], const uint32_t (&x)[4], uint32_t y0,
                                  uint32_t y1) {
#define LP_MMA(statement, shape, type)                                                             \
  statement("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                        \
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                      \
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                           \
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y0), "r"(y1))
  if constexpr (codec == LP_CODEC_F16)
    LP_MMA(asm volatile, "m16n8k16", "f16");
  else if constexpr (codec == LP_CODEC_BF16)
    LP_MMA(asm volatile, "m16n8k16", "bf16");
  else if constexpr (codec == LP_CODEC_E4M3)
    LP_MMA(LP_FP8_ASM, "m16n8k32", "e4m3");
  else
    LP_MMA(LP_FP8_ASM, "m16n8k32", "e5m2");
#undef LP_MMA
}

#endif
