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

/* NaN wins. */
template <class Number> LP_INLINE Number extreme(bool greatest, Number a, Number b) {
  if constexpr (std::is_same_v<Number, float>)
    return greatest ? max_or_nan(a, b) : min_or_nan(a, b);
  else
    return (a < b) == greatest && a == a ? b : b == b ? a : b; // NOLINT(misc-redundant-expression)
}

/* A comparison's truth table has a bit for less, equal, greater and unordered. */
LP_INLINE uint32_t truth_table(int term) { return 0x6431D2 >> 4 * (term - LP_TERM_EQ); }

template <class Number> LP_INLINE uint32_t compare(uint32_t table, Number a, Number b) {
  return table >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1;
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

  /* As scratch holds it. */
  struct Words {
    uint64_t at[3];

    __device__ operator ExactInteger() const {
      return {static_cast<unsigned __int128>(at[1]) << 64 | at[0], at[2]};
    }
  };

  __device__ Words words() const {
    return {{static_cast<uint64_t>(low), static_cast<uint64_t>(low >> 64), high}};
  }

  __device__ ExactInteger operator-() const { return {-low, ~high + (low == 0)}; }

  __device__ ExactInteger operator+(const ExactInteger &other) const {
    unsigned __int128 sum = low + other.low;
    return {sum, high + other.high + (sum < low)};
  }

  __device__ ExactInteger operator*(int32_t factor) const {
    auto magnitude = static_cast<uint64_t>(llabs(factor));
    unsigned __int128 middle = (low >> 64) * magnitude + ((low & UINT64_MAX) * magnitude >> 64);
    ExactInteger product = {low * magnitude,
                            high * magnitude + static_cast<uint64_t>(middle >> 64)};
    return factor < 0 ? -product : product;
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
  case LP_TERM_ABS: return with_sign(false, a.significand);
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

#endif
