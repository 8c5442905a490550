/* Any elementwise chain on any formats and strides, an element to a thread. */
#include "functions.cuh"
#include "terms.cuh"

namespace {

/* a * b + c for values that f32 holds, rounded to odd so that it may be rounded again. The product
 * is exact, and so is Knuth's error of the sum. */
__device__ double fuse_to_odd(double a, double b, double c) {
  double product = a * b, sum = product + c, taken = sum - product;
  double error = (product - (sum - taken)) + (c - taken);
  if (!(fabs(error) > 0))
    return sum;
  return cast_bits<double>((cast_bits<uint64_t>(sum) - ((error < 0) != (sum < 0))) | 1);
}

/* Adds 32 random bits below the last place that the result keeps, and cuts the sum there. */
__device__ double dither(double real, uint32_t random, const lp_coding &result) {
  if (real == 0 || !isfinite(real))
    return real;
  lp_number number = lp_split_real(real);
  int least = result.has_zero - result.bias, top = number.exponent + 52;
  int step = (top > least ? top : least) - result.fraction_bits;
  if (step <= number.exponent)
    return real;
  uint64_t fine = lp_round_to_steps(number, step - 32, LP_TOWARD_ZERO);
  uint64_t kept =
      lp_round_to_steps(number, step, LP_TOWARD_ZERO) + (((fine & UINT32_MAX) + random) >> 32);
  return copysign(ldexp(static_cast<double>(kept), step), real);
}

/* In f32, unless the format is f64, so that the stream kernel gives the same bits. */
template <class Real> __device__ __noinline__ Real activate(lp_term term, Real a, Real b) {
  if (term == LP_TERM_LOG_GRADIENT)
    return a / b;
  bool gradient = (term - LP_TERM_EXP) % 2;
  Real value = gradient ? b : a;
  evaluate<1>(term, &value);
  return gradient ? a * value : value;
}

__device__ uint64_t step_on_reals(const lp_map &map, const lp_map_step &step,
                                  const lp_coding &result, const uint64_t *codes) {
  double arguments[LP_STEP_ARGUMENTS] = {};
#pragma unroll
  for (int i = 0; i < LP_STEP_ARGUMENTS; i++)
    if (i < step.argument_count)
      arguments[i] = decode_real<double>(map.places[step.arguments[i]], codes[step.arguments[i]]);
  auto [a, b, c] = arguments;
  if (LP_IS_COMPARISON(step.term))
    return compare(truth_table(step.term), a, b);
  double value;
  switch (step.term) {
  case LP_TERM_CLIP: value = clip(a, step.min.real, step.max.real); break;
  case LP_TERM_CLIP_GRADIENT: value = clip_gradient(a, b, step.min.real, step.max.real); break;
  case LP_TERM_SHARE: value = a / static_cast<double>(step.count); break;
  case LP_TERM_FMA: value = result.bits == 64 ? fma(a, b, c) : fuse_to_odd(a, b, c); break;
  case LP_TERM_ABS: value = fabs(a); break;
  case LP_TERM_SQRT: value = sqrt(a); break;
  case LP_TERM_MINIMUM:
  case LP_TERM_MAXIMUM: value = extreme(step.term == LP_TERM_MAXIMUM, a, b); break;
  case LP_TERM_STOCHASTIC:
    value = dither(a, static_cast<uint32_t>(codes[step.arguments[1]] << (32 - step.count)), result);
    break;
  default:
    value = !LP_IS_ACTIVATION(step.term) ? compute_real(step.term, a, b, c)
            : result.bits == 64          ? activate<double>(step.term, a, b)
                                         : activate<float>(step.term, a, b);
  }
  return lp_encode_real(&result, value);
}

__device__ uint64_t step_on_integers(const lp_coding &source, const lp_map_step &step,
                                     const lp_coding &result, const uint64_t *codes) {
  uint64_t a = codes[step.arguments[0]], b = codes[step.arguments[step.argument_count > 1]];
  uint64_t sign = sign_bit_of(source);
  auto decode = [&](uint64_t code) { return lp_decode_integer(&source, code); };
  if (LP_IS_COMPARISON(step.term))
    return compare(truth_table(step.term), a ^ sign, b ^ sign);
  switch (step.term) {
  case LP_TERM_COPY: return lp_encode_integer(&result, decode(a));
  case LP_TERM_WHERE:
    return codes[step.arguments[a ? 1 : 2]] >> result.padding_bits << result.padding_bits;
  case LP_TERM_MINIMUM:
  case LP_TERM_MAXIMUM: return extreme(step.term == LP_TERM_MAXIMUM, a ^ sign, b ^ sign) ^ sign;
  case LP_TERM_CLIP: {
    auto sorted = [&](lp_bound bound) {
      return (bound.integer & lp_mask_bits(source.bits)) ^ sign;
    };
    return clip(a ^ sign, sorted(step.min), sorted(step.max)) ^ sign;
  }
  default:
    bool fused = step.term == LP_TERM_FMA;
    ExactInteger value = compute_integer(fused ? LP_TERM_MUL : step.term, decode(a), decode(b));
    if (fused)
      value = value + compute_integer(LP_TERM_COPY, decode(codes[step.arguments[2]]), {});
    return encode_exact(result, value);
  }
}

__global__ void __launch_bounds__(LP_BLOCK_THREADS)
    map_elements(LP_PARAMETERS(lp_map) map, int64_t first_block) {
  int64_t point = (first_block + blockIdx.x) * LP_BLOCK_THREADS + threadIdx.x;
  if (point >= map.points)
    return;
  uint64_t codes[LP_TASK_SLOTS + LP_TASK_STEPS], last = 0;
  for (int slot = 1; slot < map.slot_count; slot++)
    codes[slot] = load_code(map.places[slot],
                            locate(map.places[slot], map.nest, map.nest.count, slot, point));
  for (int i = 0; i < map.step_count; i++) {
    const lp_map_step &step = map.steps[i];
    const lp_coding &source = map.places[step.arguments[0]].coding;
    const lp_coding &result = map.places[LP_TASK_SLOTS + i].coding;
    last = codes[LP_TASK_SLOTS + i] = source.kind == LP_FLOAT
                                          ? step_on_reals(map, step, result, codes)
                                          : step_on_integers(source, step, result, codes);
  }
  store_code(map.places[0], locate(map.places[0], map.nest, map.nest.count, 0, point), last);
}

} // namespace

lp_kernel lp_find_map_kernel(void) { return describe_kernel(map_elements, 0); }
