/* Primitives for AArch64's NEON. vector.h says what each does. */
#include <arm_neon.h>

enum { PANEL_VECTORS = 4 };

/* Arm cores notice a run of whole-line stores, and bypass their caches unasked. */
INLINE void stream_store(void *to, words value) { *(stored_words *)to = value; }
INLINE void stream_fence(void) {}

static const uint8x16_t BYTE_PLACES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* A table look-up gives zero for an index out of range. */
INLINE words widen(const void *from, int bytes) {
  uint64_t codes = 0;
  memcpy(&codes, from, (size_t)bytes * LANES);
  uint8x16_t within = BYTE_PLACES % (uint8_t)LANE_BYTES;
  uint8x16_t sources = BYTE_PLACES / (uint8_t)LANE_BYTES * (uint8_t)bytes + within;
  return (words)vqtbl1q_u8((uint8x16_t)vdupq_n_u64(codes),
                           sources | (uint8x16_t)(within >= (uint8_t)bytes));
}

INLINE void narrow(void *to, words value, int bytes) {
  uint8x16_t sources =
      BYTE_PLACES / (uint8_t)bytes * (uint8_t)LANE_BYTES + BYTE_PLACES % (uint8_t)bytes;
  uint64_t codes = vgetq_lane_u64((uint64x2_t)vqtbl1q_u8((uint8x16_t)value, sources), 0);
  memcpy(to, &codes, (size_t)bytes * LANES);
}

#if LP_LANE_BITS == 32
#define LP_CONVERTS_HALF

INLINE reals look_up(const real *table, words index) {
  words bytes = (index & 15) * 0x04040404 + 0x03020100;
  return (reals)vqtbl4q_u8(vld1q_u8_x4((const uint8_t *)table), (uint8x16_t)bytes);
}

enum { UNSIGNED_DOTS = false };
INLINE words add_i8_dots(words sum, words x, words y) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(y));
  return sum;
}
INLINE words add_i16_dots(words sum, words x, words y) {
  int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)x), vget_low_s16((int16x8_t)y));
  return sum + (words)vpaddq_s32(low, vmull_high_s16((int16x8_t)x, (int16x8_t)y));
}

INLINE reals widen_half(const void *from) {
  return (reals)vcvt_f32_f16((float16x4_t)vld1_u8(from));
}
INLINE void narrow_half(void *to, reals value) {
  vst1_u8(to, (uint8x8_t)vcvt_f16_f32((float32x4_t)value));
}

INLINE words lesser(words a, words b) { return (words)vminq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE words greater(words a, words b) { return (words)vmaxq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE reals multiply_add(reals a, reals b, reals c) {
  return (reals)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}
INLINE reals square_root(reals a) { return (reals)vsqrtq_f32((float32x4_t)a); }
#else
INLINE words lesser(words a, words b) {
  return (words)vbslq_u64(vcltq_s64((int64x2_t)a, (int64x2_t)b), (uint64x2_t)a, (uint64x2_t)b);
}
INLINE words greater(words a, words b) {
  return (words)vbslq_u64(vcgtq_s64((int64x2_t)a, (int64x2_t)b), (uint64x2_t)a, (uint64x2_t)b);
}
INLINE reals multiply_add(reals a, reals b, reals c) {
  return (reals)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}
INLINE reals square_root(reals a) { return (reals)vsqrtq_f64((float64x2_t)a); }
#endif
