/* The arithmetic of each term, on floats and on exact integers. */
#ifndef LPRUN_CUDA_GPU_TERMS_CUH
#define LPRUN_CUDA_GPU_TERMS_CUH

#include "elements.cuh"

/* NaN passes. */
template <class Number> LP_INLINE Number clip(Number value, Number low, Number high) {
  if constexpr (std::is_same_v<Number, float>)
    return min_or_nan(max_or_nan(value, low), high);
  else
    return value < low ? low : value > high ? high : value;
}

template <class Real> LP_INLINE Real clip_gradient(Real upstream, Real x, Real low, Real high) {
  return x >= low && x <= high ? upstream : 0;
}

/* The terms that have no attributes. Rounding the double again gives the correctly rounded value
 * in any format of 25 bits or fewer. */
LP_INLINE double compute_real(lp_term term, double a, double b, double c) {
  switch (term) {
  case LP_TERM_NEG: return -a;
  case LP_TERM_ADD: return a + b;
  case LP_TERM_SUB: return a - b;
  case LP_TERM_MUL: return a * b;
  case LP_TERM_DIV: return a / b;
  case LP_TERM_DIV_GRADIENT: return -(a * b) / (c * c);
  default: return a;
  }
}

/* 192 bits of two's complement: enough for any sum of products of 64-bit integers. */
struct ExactInteger {
  unsigned __int128 low;
  uint64_t high;

  __device__ ExactInteger operator-() const { return {-low, ~high + (low == 0)}; }

  __device__ ExactInteger operator+(const ExactInteger &other) const {
    unsigned __int128 sum = low + other.low;
    return {sum, high + other.high + (sum < low)};
  }
};

LP_INLINE ExactInteger with_sign(bool negative, unsigned __int128 magnitude) {
  ExactInteger value = {magnitude, 0};
  return negative ? -value : value;
}

LP_INLINE ExactInteger compute_integer(lp_term term, lp_number a, lp_number b) {
  bool opposite = a.negative != b.negative;
  switch (term) {
  case LP_TERM_NEG: return with_sign(!a.negative, a.significand);
  case LP_TERM_ADD:
  case LP_TERM_SUB:
    return with_sign(a.negative, a.significand) +
           with_sign(b.negative != (term == LP_TERM_SUB), b.significand);
  case LP_TERM_MUL:
    return with_sign(opposite, static_cast<unsigned __int128>(a.significand) * b.significand);
  case LP_TERM_DIV: return with_sign(opposite, b.significand ? a.significand / b.significand : 0);
  default: return with_sign(a.negative, a.significand);
  }
}

LP_INLINE uint64_t encode_exact(const lp_coding &coding, ExactInteger value) {
  bool negative = value.high >> 63 != 0;
  ExactInteger magnitude = negative ? -value : value;
  return lp_pack_integer(&coding, negative, static_cast<uint64_t>(magnitude.low),
                         magnitude.high != 0 || magnitude.low >> 64 != 0, coding.saturate);
}

/* An integer's code, extended to 64 bits. */
LP_INLINE uint64_t extend_integer(const lp_coding &coding, uint64_t code) {
  uint64_t sign = coding.kind == LP_SIGNED ? coding.largest + 1 : 0;
  return (code ^ sign) - sign;
}

#endif
