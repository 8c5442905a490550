/* The passes before and after a scaled product, an element to a thread. */
#include "epilogue.cuh"
#include "terms.cuh"

namespace {

__device__ int64_t own_point(int64_t first_block) {
  return (first_block + blockIdx.x) * LP_BLOCK_THREADS + threadIdx.x;
}

__global__ void __launch_bounds__(LP_BLOCK_THREADS)
    spread_scales(LP_PARAMETERS(lp_spread) job, int64_t first_block) {
  int64_t point = own_point(first_block), line = point % job.pitch, row = point / job.pitch;
  if (row >= job.rows)
    return;
  int64_t depth = row * job.granule;
  float value = 0;
  if (line < job.lines) {
    value = load_real<float>(job.scales.place,
                             locate(job.scales, line / job.block.lines, depth / job.block.depth));
    if (job.operand.place.data)
      value *= load_real<float>(job.operand.place, locate(job.operand, line, depth));
  }
  job.values[point] = value;
}

__device__ ExactInteger load_exact(const lp_place &place, int64_t position) {
  if (place.coding.bits == LP_EXACT_BITS)
    return load_record<ExactInteger::Words>(place, position);
  return compute_integer(LP_TERM_COPY, lp_decode_integer(&place.coding, load_code(place, position)),
                         {});
}

__global__ void __launch_bounds__(LP_BLOCK_THREADS)
    finish_sums(LP_PARAMETERS(lp_finish) job, int64_t first_block) {
  int64_t point = own_point(first_block), row = point / job.columns, column = point % job.columns;
  if (row >= job.rows)
    return;
  const lp_place &out = job.out.place;
  const lp_epilogue &plan = job.epilogue;
  int64_t position = locate(job.out, row, column);
  if (out.coding.kind == LP_FLOAT)
    return store_real(out, position,
                      Epilogue<double>(plan)(load_real<double>(job.sums, point), row, column));
  ExactInteger value = load_exact(job.sums, point) * static_cast<int32_t>(plan.alpha);
  if (plan.addend.place.data)
    value = value + load_exact(plan.addend.place, locate(plan.addend, row, column)) *
                        static_cast<int32_t>(plan.beta);
  store_code(out, position, encode_exact(out.coding, value));
}

} // namespace

lp_kernel lp_find_spread_kernel(void) { return describe_kernel(spread_scales, 0); }

lp_kernel lp_find_finish_kernel(void) { return describe_kernel(finish_sums, 0); }
