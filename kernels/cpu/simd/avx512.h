/* Primitives for AVX-512 F, BW, DQ and VL. vector.h says what each does. */
#include <immintrin.h>

#define LP_HAS_MASKS
#define LP_DIRECTS_ROUNDING
#define LP_ORDERS_REALS
#define LP_SCALES

enum { PANEL_VECTORS = 4 };

INLINE void stream_store(void *to, words value) { _mm512_stream_si512(to, (__m512i)value); }
INLINE void stream_fence(void) { _mm_sfence(); }

enum {
  DOWNWARD = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC,
  UPWARD = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC,
  GREATER_MAGNITUDE_FIRST_SIGN = 3,
  FIX_NAN_ONLY = 0x11111100, /* for each class of value: 0 takes the replacement, 1 the value */
};

#if LP_LANE_BITS == 32
#define LP_CONVERTS_HALF
#define LP_PERMUTES_HALVES
#define LP_JOINS_HALVES

static const words PLACES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE words widen_top(const void *from) {
  return (words)_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, (__m512i)(PLACES << 16),
                                               _mm512_castsi256_si512(_mm256_loadu_si256(from)));
}

INLINE words join_tops(words first, words second) {
  return (words)_mm512_permutex2var_epi16((__m512i)first, (__m512i)(PLACES * 0x40004 + 0x30001),
                                          (__m512i)second);
}

INLINE halves join_bottoms(words first, words second) {
  return (halves)_mm512_permutex2var_epi16((__m512i)first, (__m512i)(PLACES * 0x40004 + 0x20000),
                                           (__m512i)second);
}

INLINE words lesser_halves(words a, words b) {
  return (words)_mm512_min_epi16((__m512i)a, (__m512i)b);
}
INLINE words if_halves_exceed(words a, words b, words then, words otherwise) {
  return (words)_mm512_mask_mov_epi16(
      (__m512i)otherwise, _mm512_cmpgt_epi16_mask((__m512i)a, (__m512i)b), (__m512i)then);
}
INLINE void narrow_halves(void *to, words value) {
  _mm256_storeu_si256(to, _mm512_cvtepi16_epi8((__m512i)value));
}
INLINE reals at_least_in_magnitude(reals a, reals least) {
  return _mm512_range_ps(a, least, GREATER_MAGNITUDE_FIRST_SIGN);
}

INLINE void narrow_top(void *to, words value) {
  const __m512i tops =
      _mm512_permutexvar_epi16((__m512i)(PLACES * 0x40004 + 0x30001), (__m512i)value);
  _mm256_storeu_si256(to, _mm512_castsi512_si256(tops));
}

INLINE words widen(const void *from, int bytes) {
  return (words)(bytes == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(from))
                            : _mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
}

INLINE void narrow(void *to, words value, int bytes) {
  if (bytes == 1)
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)value));
  else
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE reals look_up(const real *table, words index) {
  return _mm512_permutexvar_ps((__m512i)index, _mm512_loadu_ps(table));
}

/* As assembly, an extension needs no compiler flag, which would let it spread to other code. */
#define LP_DOTS_BF16
enum { UNSIGNED_DOTS = true };
INLINE words add_bf16_dots(words sum, words x, words y) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}
INLINE words add_i8_dots(words sum, words x, words y) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}
INLINE words add_i16_dots(words sum, words x, words y) {
  return sum + (words)_mm512_madd_epi16((__m512i)x, (__m512i)y);
}

#define LP_LOADS_BYTES
INLINE words load_bytes(const void *from, int64_t count) {
  return (words)_mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - count), from);
}

INLINE reals widen_half(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE void narrow_half(void *to, reals value) {
  _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE words lesser(words a, words b) { return (words)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE words greater(words a, words b) { return (words)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE words if_exceeds(words a, words b, words then, words otherwise) {
  return (words)_mm512_mask_blend_epi32(_mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b),
                                        (__m512i)otherwise, (__m512i)then);
}
/* From the intrinsic, GCC 12 makes a needless copy. */
INLINE words add_where_any(words value, words bits, words addend) {
  __asm__("vpaddd %2, %0, %0%{%1%}"
          : "+v"(value)
          : "Yk"(_mm512_test_epi32_mask((__m512i)value, (__m512i)bits)), "v"(addend));
  return value;
}
INLINE words replace_nan(words value, words replacement) {
  return (words)_mm512_fixupimm_ps((reals)replacement, (reals)value,
                                   _mm512_set1_epi32(FIX_NAN_ONLY), 0);
}
INLINE words multiply_add_to_odd(reals a, reals b, reals c) {
  const __m512 down = _mm512_fmadd_round_ps(a, b, c, DOWNWARD);
  return (words)_mm512_mask_blend_ps(_mm512_test_epi32_mask((__m512i)down, _mm512_set1_epi32(1)),
                                     _mm512_fmadd_round_ps(a, b, c, UPWARD), down);
}
INLINE reals multiply_add(reals a, reals b, reals c) { return _mm512_fmadd_ps(a, b, c); }
INLINE reals smaller(reals a, reals b) { return _mm512_min_ps(a, b); }
INLINE reals larger(reals a, reals b) { return _mm512_max_ps(a, b); }
INLINE reals square_root(reals a) { return _mm512_sqrt_ps(a); }
INLINE reals scale(reals a, reals exponent) { return _mm512_scalef_ps(a, exponent); }
#else
#define LP_CONVERTS_SINGLE

INLINE reals widen_single(const void *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
INLINE void narrow_single(void *to, reals value) { _mm256_storeu_ps(to, _mm512_cvtpd_ps(value)); }

INLINE words widen(const void *from, int bytes) {
  return (words)(bytes == 1   ? _mm512_cvtepu8_epi64(_mm_loadu_si64(from))
                 : bytes == 2 ? _mm512_cvtepu16_epi64(_mm_loadu_si128(from))
                              : _mm512_cvtepu32_epi64(_mm256_loadu_si256(from)));
}

INLINE void narrow(void *to, words value, int bytes) {
  if (bytes == 1)
    _mm_storeu_si64(to, _mm512_cvtepi64_epi8((__m512i)value));
  else if (bytes == 2)
    _mm_storeu_si128(to, _mm512_cvtepi64_epi16((__m512i)value));
  else
    _mm256_storeu_si256(to, _mm512_cvtepi64_epi32((__m512i)value));
}

INLINE words lesser(words a, words b) { return (words)_mm512_min_epi64((__m512i)a, (__m512i)b); }
INLINE words greater(words a, words b) { return (words)_mm512_max_epi64((__m512i)a, (__m512i)b); }
INLINE words if_exceeds(words a, words b, words then, words otherwise) {
  return (words)_mm512_mask_blend_epi64(_mm512_cmpgt_epi64_mask((__m512i)a, (__m512i)b),
                                        (__m512i)otherwise, (__m512i)then);
}
INLINE words add_where_any(words value, words bits, words addend) {
  __asm__("vpaddq %2, %0, %0%{%1%}"
          : "+v"(value)
          : "Yk"(_mm512_test_epi64_mask((__m512i)value, (__m512i)bits)), "v"(addend));
  return value;
}
INLINE words replace_nan(words value, words replacement) {
  return (words)_mm512_fixupimm_pd((reals)replacement, (reals)value,
                                   _mm512_set1_epi64(FIX_NAN_ONLY), 0);
}
INLINE words multiply_add_to_odd(reals a, reals b, reals c) {
  const __m512d down = _mm512_fmadd_round_pd(a, b, c, DOWNWARD);
  return (words)_mm512_mask_blend_pd(_mm512_test_epi64_mask((__m512i)down, _mm512_set1_epi64(1)),
                                     _mm512_fmadd_round_pd(a, b, c, UPWARD), down);
}
INLINE reals multiply_add(reals a, reals b, reals c) { return _mm512_fmadd_pd(a, b, c); }
INLINE reals smaller(reals a, reals b) { return _mm512_min_pd(a, b); }
INLINE reals larger(reals a, reals b) { return _mm512_max_pd(a, b); }
INLINE reals square_root(reals a) { return _mm512_sqrt_pd(a); }
INLINE reals scale(reals a, reals exponent) { return _mm512_scalef_pd(a, exponent); }
#endif
