/* Any elementwise chain on any formats and strides, an element to a thread. */
#include "terms.cuh"

namespace {

__device__ uint64_t step_on_reals(const lp_map &map, const lp_map_step &step,
                                  const lp_coding &result, const uint64_t *codes) {
  double arguments[LP_STEP_ARGUMENTS] = {};
#pragma unroll
  for (int i = 0; i < LP_STEP_ARGUMENTS; i++)
    if (i < step.argument_count)
      arguments[i] = decode_real<double>(map.places[step.arguments[i]], codes[step.arguments[i]]);
  auto [a, b, c] = arguments;
  double value;
  switch (step.term) {
  case LP_TERM_CLIP: value = clip(a, step.min.real, step.max.real); break;
  case LP_TERM_CLIP_GRADIENT: value = clip_gradient(a, b, step.min.real, step.max.real); break;
  case LP_TERM_SHARE: value = a / static_cast<double>(step.count); break;
  default: value = compute_real(step.term, a, b, c);
  }
  return lp_encode_real(&result, value);
}

__device__ uint64_t step_on_integers(const lp_coding &source, const lp_map_step &step,
                                     const lp_coding &result, const uint64_t *codes) {
  uint64_t a = codes[step.arguments[0]], b = codes[step.arguments[step.argument_count - 1]];
  if (step.term == LP_TERM_COPY)
    return lp_encode_integer(&result, lp_decode_integer(&source, a));
  if (step.term != LP_TERM_CLIP)
    return encode_exact(result, compute_integer(step.term, lp_decode_integer(&source, a),
                                                lp_decode_integer(&source, b)));
  if (source.kind != LP_SIGNED)
    return clip<uint64_t>(a, step.min.integer, step.max.integer);
  return clip<int64_t>(extend_integer(source, a), step.min.integer, step.max.integer) &
         lp_mask_bits(result.bits);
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
