/* Primitives for AVX2 with FMA and F16C. vector.h says what each does. */
#include <immintrin.h>

#define LP_BLENDS
#define LP_ORDERS_REALS

enum { PANEL_VECTORS = 2 };

INLINE void stream_store(void *to, words value) { _mm256_stream_si256(to, (__m256i)value); }
INLINE void stream_fence(void) { _mm_sfence(); }

INLINE words choose(signed_words mask, words if_set, words if_clear) {
  return (words)_mm256_blendv_ps((__m256)if_clear, (__m256)if_set, (__m256)mask);
}

/* A byte shuffle cannot cross the middle of a register, so each half is narrowed alone. */
INLINE void narrow(void *to, words value, int bytes) {
  typedef char half_vector __attribute__((vector_size(16)));
  const half_vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  half_vector sources = places / (char)bytes * (char)LANE_BYTES + places % (char)bytes;
  __m256i parts =
      _mm256_shuffle_epi8((__m256i)value, _mm256_broadcastsi128_si256((__m128i)sources));
  __m128i low = _mm256_castsi256_si128(parts), high = _mm256_extracti128_si256(parts, 1);
  if (bytes * LANES == 4)
    _mm_storeu_si32(to, _mm_unpacklo_epi16(low, high));
  else if (bytes * LANES == 8)
    _mm_storeu_si64(to, _mm_unpacklo_epi32(low, high));
  else
    _mm_storeu_si128(to, _mm_unpacklo_epi64(low, high));
}

#if LP_LANE_BITS == 32
#define LP_CONVERTS_HALF
#define LP_JOINS_HALVES
#define LP_PERMUTES_HALVES

/* Loading the codes into both halves of a register leaves no shuffle that crosses its middle. */
INLINE words widen_top(const void *from) {
  const words first_bytes = {0, 2, 4, 6, 8, 10, 12, 14}, zeroed = (words){0} + 0x8080;
  return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(from)),
                                    (__m256i)(first_bytes * 0x01010000 + 0x01000000 + zeroed));
}
INLINE void narrow_top(void *to, words value) {
  const __m256i tops = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi64x(0x0f0e0b0a07060302));
  _mm_storeu_si128(
      to, _mm_unpacklo_epi64(_mm256_castsi256_si128(tops), _mm256_extracti128_si256(tops, 1)));
}

/* Packing too works within each half of a register, and so interleaves the two vectors' fours. */
INLINE __m256i pack_halves(words first, words second) {
  return _mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)first, (__m256i)second),
                                  _MM_SHUFFLE(3, 1, 2, 0));
}
INLINE words join_tops(words first, words second) {
  return (words)pack_halves(first >> 16, second >> 16);
}
INLINE halves join_bottoms(words first, words second) {
  return (halves)pack_halves(first & 0xffff, second & 0xffff);
}

INLINE words lesser_halves(words a, words b) {
  return (words)_mm256_min_epi16((__m256i)a, (__m256i)b);
}
INLINE words if_halves_exceed(words a, words b, words then, words otherwise) {
  return (words)_mm256_blendv_epi8((__m256i)otherwise, (__m256i)then,
                                   _mm256_cmpgt_epi16((__m256i)a, (__m256i)b));
}
INLINE void narrow_halves(void *to, words value) {
  _mm_storeu_si128(to, _mm_packus_epi16(_mm256_castsi256_si128((__m256i)value),
                                        _mm256_extracti128_si256((__m256i)value, 1)));
}
INLINE reals at_least_in_magnitude(reals a, reals least) {
  const words sign = (words)a & SIGN;
  return (reals)_mm256_max_epu32((__m256i)a, (__m256i)((words)least | sign));
}

INLINE words widen(const void *from, int bytes) {
  return (words)(bytes == 1 ? _mm256_cvtepu8_epi32(_mm_loadu_si64(from))
                            : _mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
}

INLINE reals look_up(const real *table, words index) {
  return _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)index),
                          _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), (__m256i)index),
                          (reals)(index << 28));
}

enum { UNSIGNED_DOTS = true };
INLINE words add_i8_dots(words sum, words x, words y) {
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
  return sum;
}
INLINE words add_i16_dots(words sum, words x, words y) {
  return sum + (words)_mm256_madd_epi16((__m256i)x, (__m256i)y);
}

INLINE reals widen_half(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE void narrow_half(void *to, reals value) {
  _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE words lesser(words a, words b) { return (words)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE words greater(words a, words b) { return (words)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE reals multiply_add(reals a, reals b, reals c) { return _mm256_fmadd_ps(a, b, c); }
INLINE reals smaller(reals a, reals b) { return _mm256_min_ps(a, b); }
INLINE reals larger(reals a, reals b) { return _mm256_max_ps(a, b); }
INLINE reals square_root(reals a) { return _mm256_sqrt_ps(a); }
#else
INLINE words widen(const void *from, int bytes) {
  int32_t four_bytes;
  memcpy(&four_bytes, from, sizeof four_bytes);
  return (words)(bytes == 1   ? _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four_bytes))
                 : bytes == 2 ? _mm256_cvtepu16_epi64(_mm_loadu_si64(from))
                              : _mm256_cvtepu32_epi64(_mm_loadu_si128(from)));
}

INLINE words lesser(words a, words b) { return choose((signed_words)a > (signed_words)b, b, a); }
INLINE words greater(words a, words b) { return choose((signed_words)a > (signed_words)b, a, b); }
INLINE reals multiply_add(reals a, reals b, reals c) { return _mm256_fmadd_pd(a, b, c); }
INLINE reals smaller(reals a, reals b) { return _mm256_min_pd(a, b); }
INLINE reals larger(reals a, reals b) { return _mm256_max_pd(a, b); }
INLINE reals square_root(reals a) { return _mm256_sqrt_pd(a); }
#endif
