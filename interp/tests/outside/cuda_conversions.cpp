/* CUDA's conversions, which its headers also implement for the host, applied to arrays. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstdint>

/* against_cuda.py passes the values of CUDA's enums. A function ignores those that it lacks. */
#define CONVERSION(name, from, to, expression)                                                     \
  extern "C" __attribute__((visibility("default"))) void name(                                     \
      const void *in, void *out, int64_t count, [[maybe_unused]] int kind,                         \
      [[maybe_unused]] __nv_saturation_t saturate, [[maybe_unused]] cudaRoundMode round) {         \
    for (int64_t i = 0; i < count; i++) {                                                          \
      from x = static_cast<const from *>(in)[i];                                                   \
      static_cast<to *>(out)[i] = expression; /* NOLINT(bugprone-macro-parentheses) */             \
    }                                                                                              \
  }

#define FP8 __nv_fp8_interpretation_t(kind)
#define FP6 __nv_fp6_interpretation_t(kind)
#define NARROWING(name, from, cuda_name)                                                           \
  CONVERSION(name##_to_fp8, from, uint8_t, __nv_cvt_##cuda_name##_to_fp8(x, saturate, FP8))        \
  CONVERSION(name##_to_fp6, from, uint8_t, __nv_cvt_##cuda_name##_to_fp6(x, FP6, round))           \
  CONVERSION(name##_to_fp4, from, uint8_t, __nv_cvt_##cuda_name##_to_fp4(x, __NV_E2M1, round))
NARROWING(f64, double, double)
NARROWING(f32, float, float)
NARROWING(f16, __half_raw, halfraw)
NARROWING(bf16, __nv_bfloat16_raw, bfloat16raw)

CONVERSION(f64_to_e8m0, double, uint8_t, __nv_cvt_double_to_e8m0(x, saturate, round))
CONVERSION(f32_to_e8m0, float, uint8_t, __nv_cvt_float_to_e8m0(x, saturate, round))
CONVERSION(bf16_to_e8m0, __nv_bfloat16_raw, uint8_t,
           __nv_cvt_bfloat16raw_to_e8m0(x, saturate, round))

CONVERSION(fp8_to_f16, uint8_t, __half_raw, __nv_cvt_fp8_to_halfraw(x, FP8))
CONVERSION(fp6_to_f16, uint8_t, __half_raw, __nv_cvt_fp6_to_halfraw(x, FP6))
CONVERSION(fp4_to_f16, uint8_t, __half_raw, __nv_cvt_fp4_to_halfraw(x, __NV_E2M1))
CONVERSION(e8m0_to_bf16, uint8_t, __nv_bfloat16_raw, __nv_cvt_e8m0_to_bf16raw(x))

#define ROUNDED(function)                                                                          \
  (round == cudaRoundNearest  ? function##_rn(x)                                                   \
   : round == cudaRoundZero   ? function##_rz(x)                                                   \
   : round == cudaRoundPosInf ? function##_ru(x)                                                   \
                              : function##_rd(x))
#define SIXTEEN_BITS(name, type, cuda_name)                                                        \
  CONVERSION(f64_to_##name, double, type, __double2##cuda_name(x))                                 \
  CONVERSION(f32_to_##name, float, type, ROUNDED(__float2##cuda_name))                             \
  CONVERSION(i32_to_##name, int32_t, type, __int2##cuda_name##_rn(x))                              \
  CONVERSION(i64_to_##name, int64_t, type, __ll2##cuda_name##_rn(x))                               \
  CONVERSION(name##_to_f32, type, float, __##cuda_name##2float(x))
SIXTEEN_BITS(f16, __half, half)
SIXTEEN_BITS(bf16, __nv_bfloat16, bfloat16)
