/* Sums and maxima without atomics: each lane adds its terms in order, and lanes meet in a fixed
 * tree. */
#include "runs.cuh"
#include "teams.cuh"
#include "terms.cuh"

namespace {

using Positions = int64_t[LP_TEAM_SLOTS];

/* Each summation adds the terms at one point to its `outputs` sums. */

struct Reals {
  using Sum = double;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, int64_t, Sum *sums) {
    double arguments[LP_STEP_ARGUMENTS] = {};
#pragma unroll
    for (int slot = 1; slot < LP_TEAM_SLOTS; slot++)
      if (slot < job.slot_count)
        arguments[slot - 1] = load_real<double>(job.places[slot], at[slot]);
    sums[0] += compute_real(job.term, arguments[0], arguments[1], arguments[2]);
  }
};

struct Integers {
  using Sum = ExactInteger;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, int64_t, Sum *sums) {
    auto load = [&](int slot) {
      return lp_decode_integer(&job.places[slot].coding, load_code(job.places[slot], at[slot]));
    };
    sums[0] =
        sums[0] + compute_integer(job.term, load(1), job.slot_count > 2 ? load(2) : lp_number());
  }
};

/* A slot that does not move along the runs is a broadcast. */
__device__ void load_run(const lp_reduction &job, const lp_nest &nest, int slot, int64_t position,
                         float (&values)[LP_TEAM_RUN]) {
  load_reals(job.places[slot], position, nest.loops[nest.count - 1].strides[slot] == 0, values);
}

/* Terms a, -a and a * b in f32. */
template <bool across> struct Runs {
  using Sum = float;
  static constexpr int outputs = across ? LP_TEAM_RUN : 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, int64_t, Sum *sums) {
    const lp_nest &nest = across ? job.teams.outer : job.teams.summed;
    float a[LP_TEAM_RUN], b[LP_TEAM_RUN];
#pragma unroll
    for (float &factor : b)
      factor = job.term == LP_TERM_NEG ? -1 : 1;
    load_run(job, nest, 1, at[1], a);
    if (job.term == LP_TERM_MUL)
      load_run(job, nest, 2, at[2], b);
#pragma unroll
    for (int i = 0; i < LP_TEAM_RUN; i++)
      sums[i % outputs] = fmaf(a[i], b[i], sums[i % outputs]);
  }
};

constexpr uint64_t top_bit = uint64_t{1} << 63;

/* The best element so far. Zeros make one that loses to any other, and + keeps the better. */
struct Candidate {
  uint64_t key;       /* rises with the value, up to NaN */
  uint64_t earliness; /* the complement of its number */

  __device__ Candidate operator+(const Candidate &other) const {
    return (key == other.key ? earliness > other.earliness : key > other.key) ? *this : other;
  }
};

__device__ Candidate nominate(double real, int64_t number) {
  auto magnitude = cast_bits<uint64_t>(fabs(real));
  return {isnan(real) ? UINT64_MAX
          : real < 0  ? top_bit - magnitude
                      : top_bit + magnitude,
          ~static_cast<uint64_t>(number)};
}

struct SearchElements {
  using Sum = Candidate;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, int64_t number,
                             Sum *best) {
    const lp_place &x = job.places[1];
    if (x.coding.bits == LP_CANDIDATE_BITS) {
      *best = *best + load_record<Candidate>(x, at[1]);
    } else if (x.coding.kind != LP_FLOAT) {
      *best = *best + Candidate{load_code(x, at[1]) ^ sign_bit_of(x.coding),
                                ~static_cast<uint64_t>(number)};
    } else {
      auto real = load_real<double>(x, at[1]);
      *best = *best + nominate(job.term == LP_TERM_ABS ? fabs(real) : real, number);
    }
  }
};

struct SearchRuns {
  using Sum = Candidate;
  static constexpr int outputs = 1;

  static __device__ void add(const lp_reduction &job, const Positions &at, int64_t number,
                             Sum *best) {
    float values[LP_TEAM_RUN], greatest = -INFINITY;
    load_run(job, job.teams.summed, 1, at[1], values);
#pragma unroll
    for (float value : values)
      greatest = max_or_nan(greatest, job.term == LP_TERM_ABS ? fabsf(value) : value);
    int first = 0;
#pragma unroll
    for (int i = LP_TEAM_RUN - 1; i >= 0; i--)
      first = values[i] == greatest || isnan(values[i]) ? i : first;
    *best = *best + nominate(greatest, number * LP_TEAM_RUN + first);
  }
};

template <class Real> __device__ void finish(const lp_reduction &job, int64_t position, Real sum) {
  if (job.divisor == 1)
    store_real(job.places[0], position, sum);
  else
    store_any(job.places[0], position, sum / job.divisor);
}

__device__ void finish(const lp_reduction &job, int64_t position, ExactInteger sum) {
  const lp_place &out = job.places[0];
  if (out.coding.bits == LP_EXACT_BITS)
    store_record(out, position, sum.words());
  else
    store_code(out, position, encode_exact(out.coding, sum));
}

__device__ void finish(const lp_reduction &job, int64_t position, Candidate best) {
  const lp_place &out = job.places[0];
  if (out.coding.bits == LP_CANDIDATE_BITS)
    store_record(out, position, best);
  else if (job.term == LP_TERM_ARGMAX)
    store_code(out, position, ~best.earliness);
  else if (out.coding.kind != LP_FLOAT)
    store_code(out, position, best.key ^ sign_bit_of(out.coding));
  else
    store_any(out, position,
              cast_bits<double>(best.key < top_bit ? -best.key : best.key - top_bit));
}

template <class Summation>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 4)
    reduce_terms(LP_PARAMETERS(lp_reduction) job, int64_t first_block) {
  using Sum = typename Summation::Sum;
  Member<LP_TEAM_SLOTS> member(job.teams, job.places, first_block + blockIdx.x);
  Sum sums[Summation::outputs] = {};
  member.walk([&](const Positions &at, int64_t number) { Summation::add(job, at, number, sums); });
#pragma unroll
  for (Sum &sum : sums)
    sum = member.meet(sum, [](const Sum &a, const Sum &b) { return a + b; });
  if (member.leads())
#pragma unroll
    for (int i = 0; i < Summation::outputs; i++)
      finish(job, member.origin[0] + member.piece * job.piece_stride + i * job.run_stride, sums[i]);
}

} // namespace

lp_kernel lp_find_reduce_kernel(lp_summation summation) {
  switch (summation) {
  case LP_SUM_REALS: return describe_team_kernel(reduce_terms<Reals>);
  case LP_SUM_INTEGERS: return describe_team_kernel(reduce_terms<Integers>);
  case LP_SUM_RUNS_ALONG: return describe_team_kernel(reduce_terms<Runs<false>>);
  case LP_SUM_RUNS_ACROSS: return describe_team_kernel(reduce_terms<Runs<true>>);
  case LP_SEARCH_ELEMENTS: return describe_team_kernel(reduce_terms<SearchElements>);
  default: return describe_team_kernel(reduce_terms<SearchRuns>);
  }
}
