/* Finds scales and quantizes in one kernel, with a team to each block, which it reads a second time
 * from the cache. */
#include "runs.cuh"
#include "teams.cuh"
#include "terms.cuh"

namespace {

enum { VALUES = LP_QUANTIZED_VALUES, X = LP_QUANTIZED_X, SCALES = LP_QUANTIZED_SCALES, AMAX };

/* The exponents of two doubles differ by the top bits of the difference of their codes, once that
 * is rounded down or up. So no quotient is ever rounded. */
__device__ uint32_t find_power_code(const lp_quantization &how, float amax) {
  constexpr int64_t fraction = (int64_t{1} << 52) - 1, bias = 127, largest = 254;
  if (isnan(amax))
    return largest + 1;
  auto greatest = cast_bits<int64_t>(double{amax}), limit = cast_bits<int64_t>(double{how.largest});
  int64_t gap = greatest - (how.rule == LP_SCALE_FLOOR ? limit & ~fraction : limit - fraction);
  return clip<int64_t>((gap >> 52) + bias, 0, largest);
}

__device__ __noinline__ uint32_t find_nearest_code(const lp_quantizer &job, float amax,
                                                   float tensor_scale) {
  return lp_encode_real(&job.places[SCALES].coding, amax / job.how.largest / tensor_scale);
}

template <int run>
__device__ void store_values(const lp_place &place, int64_t position, const float (&values)[run]) {
  if constexpr (run == 1) {
    store_any(place, position, values[0]);
  } else {
    auto largest = static_cast<float>(static_cast<uint32_t>(place.coding.largest));
    uint32_t words[run];
#pragma unroll
    for (int i = 0; i < run; i++)
      words[i] = place.coding.kind == LP_FLOAT
                     ? to_word<uint32_t>(values[i])
                     : cut_to_integer<int32_t>(rintf(clip(values[i], -largest - 1, largest)));
    with_codec<8, true>(place, [&](auto codec) {
      store_runs<run, 1>(codec, place, {position, 0, 1}, words);
    });
  }
}

template <int run>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 4)
    quantize_blocks(LP_PARAMETERS(lp_quantizer) job, int64_t first_block) {
  Member<LP_TEAM_SLOTS> member(job.teams, job.places, first_block + blockIdx.x);
  auto load = [&](int64_t position, float(&values)[run]) {
    load_reals(job.places[X], position, job.x_is_broadcast, values);
  };
  float amax = 0;
  if (job.places[AMAX].data) {
    amax = load_real<float>(job.places[AMAX], member.origin[AMAX]);
  } else {
    member.walk([&](const auto &at, int64_t) {
      float values[run];
      load(at[X], values);
#pragma unroll
      for (float value : values)
        amax = max_or_nan(amax, fabsf(value));
    });
    amax = member.meet(amax, [](float a, float b) { return max_or_nan(a, b); });
  }

  float tensor_scale = load_factor(job.tensor_scale);
  uint32_t code = job.how.rule == LP_SCALE_NEAREST ? find_nearest_code(job, amax, tensor_scale)
                                                   : find_power_code(job.how, amax);
  if (member.leads() && member.piece == 0)
    store_code(job.places[SCALES], member.origin[SCALES], code);
  auto scale = decode_real<float>(job.places[SCALES], code);
  float divisor = scale * tensor_scale;
  member.walk([&](const auto &at, int64_t) {
    float values[run];
    load(at[X], values);
#pragma unroll
    for (float &value : values)
      value = scale == 0 ? copysignf(0, value) : value / divisor;
    store_values(job.places[VALUES], at[VALUES], values);
  });
}

} // namespace

lp_kernel lp_find_quantize_kernel(bool in_runs) {
  return describe_team_kernel(in_runs ? quantize_blocks<LP_TEAM_RUN> : quantize_blocks<1>);
}
