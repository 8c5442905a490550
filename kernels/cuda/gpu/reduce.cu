/* Sums without atomics: each lane adds its terms in order, and lanes meet in a fixed tree. */
#include "runs.cuh"
#include "terms.cuh"

namespace {

using Positions = int64_t[LP_REDUCE_SLOTS];

/* Each summation adds the terms at one point to its `outputs` sums. */

struct Reals {
  using Sum = double;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, Sum *sums) {
    double arguments[LP_STEP_ARGUMENTS] = {};
#pragma unroll
    for (int slot = 1; slot < LP_REDUCE_SLOTS; slot++)
      if (slot < job.slot_count)
        arguments[slot - 1] =
            decode_real<double>(job.places[slot], load_code(job.places[slot], at[slot]));
    sums[0] += compute_real(job.term, arguments[0], arguments[1], arguments[2]);
  }
};

struct Integers {
  using Sum = ExactInteger;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, Sum *sums) {
    auto load = [&](int slot) {
      return lp_decode_integer(&job.places[slot].coding, load_code(job.places[slot], at[slot]));
    };
    sums[0] =
        sums[0] + compute_integer(job.term, load(1), job.slot_count > 2 ? load(2) : lp_number());
  }
};

/* Terms a, -a and a * b in f32. A slot that does not move along the runs is a broadcast. */
template <bool across> struct Runs {
  using Sum = float;
  static constexpr int outputs = across ? LP_REDUCE_RUN : 1;

  static __device__ void load(const lp_reduction &job, int slot, int64_t position,
                              uint32_t *words) {
    const lp_nest &nest = across ? job.outer : job.summed;
    bool broadcast = nest.loops[nest.count - 1].strides[slot] == 0;
    with_codec<32, false>(job.places[slot], [&](auto codec) {
      load_runs<LP_REDUCE_RUN, 1>(codec, job.places[slot], {position, 0, 1}, broadcast, words);
    });
  }

  static __device__ void add(const lp_reduction &job, const Positions &at, Sum *sums) {
    uint32_t a[LP_REDUCE_RUN] = {}, b[LP_REDUCE_RUN];
#pragma unroll
    for (uint32_t &word : b)
      word = to_word<uint32_t>(job.term == LP_TERM_NEG ? -1.0F : 1.0F);
    load(job, 1, at[1], a);
    if (job.term == LP_TERM_MUL)
      load(job, 2, at[2], b);
#pragma unroll
    for (int i = 0; i < LP_REDUCE_RUN; i++)
      sums[i % outputs] = fmaf(from_word<float>(a[i]), from_word<float>(b[i]), sums[i % outputs]);
  }
};

/* The sum held by the thread whose index differs by `distance`, a power of two. */
template <class Sum> __device__ Sum exchange(Sum sum, int distance) {
  if (distance < 32) {
    auto words = cast_bits<Vector<uint32_t, sizeof(Sum) / 4>>(sum);
#pragma unroll
    for (uint32_t &word : words.at)
      word = __shfl_xor_sync(UINT32_MAX, word, distance);
    return cast_bits<Sum>(words);
  }
  Sum *sums = shared_memory<Sum>();
  sums[threadIdx.x] = sum;
  __syncthreads();
  Sum other = sums[threadIdx.x ^ distance];
  __syncthreads();
  return other;
}

template <class Sum> __device__ void finish(const lp_reduction &job, int64_t position, Sum sum) {
  const lp_place &out = job.places[0];
  if constexpr (std::is_same_v<Sum, ExactInteger>)
    store_code(out, position, encode_exact(out.coding, sum));
  else if (job.divisor == 1)
    store_real(out, position, sum);
  else
    store_any(out, position, sum / job.divisor);
}

template <class Summation>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 4)
    reduce_terms(LP_PARAMETERS(lp_reduction) job, int64_t first_block) {
  int group_shift = LP_BLOCK_SHIFT - job.lane_shift, lanes = 1 << job.lane_shift;
  int lane_spacing = job.adjacent_lanes ? 0 : group_shift;
  int group_spacing = job.adjacent_lanes ? job.lane_shift : 0;
  int lane = threadIdx.x >> lane_spacing & (lanes - 1);
  int group = threadIdx.x >> group_spacing & ((1 << group_shift) - 1);
  int64_t block = first_block + blockIdx.x, piece = block % job.pieces;
  int64_t output = (block / job.pieces << group_shift) + group;

  typename Summation::Sum sums[Summation::outputs] = {};
  Positions origin;
#pragma unroll
  for (int slot = 0; slot < LP_REDUCE_SLOTS; slot++)
    origin[slot] = job.places[slot].offset;
  if (output < job.outputs) {
    locate(origin, job.outer, job.outer.count, 0, output);
    int64_t end = smaller(job.terms, (piece + 1) * job.piece_length);
    for (int64_t term = piece * job.piece_length + lane; term < end; term += lanes) {
      Positions at = {0, origin[1], origin[2], origin[3]};
      locate(at, job.summed, job.summed.count, 0, term);
      Summation::add(job, at, sums);
    }
  }

  for (int level = 0; level < job.lane_shift; level++)
#pragma unroll
    for (auto &sum : sums)
      sum = sum + exchange(sum, 1 << (lane_spacing + level));
  if (output < job.outputs && lane == 0)
#pragma unroll
    for (int i = 0; i < Summation::outputs; i++)
      finish(job, origin[0] + piece * job.piece_stride + i * job.run_stride, sums[i]);
}

template <class Summation> lp_kernel describe() {
  return describe_kernel(reduce_terms<Summation>,
                         LP_BLOCK_THREADS * sizeof(typename Summation::Sum));
}

} // namespace

lp_kernel lp_find_reduce_kernel(lp_summation summation) {
  switch (summation) {
  case LP_SUM_REALS: return describe<Reals>();
  case LP_SUM_INTEGERS: return describe<Integers>();
  case LP_SUM_RUNS_ALONG: return describe<Runs<false>>();
  default: return describe<Runs<true>>();
  }
}
