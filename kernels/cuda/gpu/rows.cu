/* Softmax, norms and their gradients, with a team to each row.
 *
 * One pass finds the row's centre: its maximum or its mean. A second sums about that centre, and a
 * third writes. The later passes find the row in the cache. */
#include "runs.cuh"
#include "teams.cuh"

namespace {

enum { OUT, X = 1 + LP_ROW_X, WEIGHT = 1 + LP_ROW_WEIGHT, EXTRA = 1 + LP_ROW_UPSTREAM };
enum Pass { CENTRE, SUMS, WRITE };

/* With d = x - centre, and h the upstream value times the weight. */
template <class Real> struct Sums {
  Real spread;  /* of e^d in a softmax, and of d * d in a norm */
  Real pull;    /* of h */
  Real aligned; /* of h * e^d, or of h * d */
};

template <class Real, int run> struct Row {
  const lp_rows &job;
  Real centre, scale; /* e^d or d, times the scale, is a softmax or a bare norm */
  Real shift, slope;  /* the parts of a result that the whole row shares */

  __device__ bool is_softmax() const { return job.term <= LP_TERM_LOG_SOFTMAX_GRADIENT; }
  __device__ bool is_rms() const { return job.term >= LP_TERM_RMS_NORM; }

  __device__ void load(int slot, int64_t position, bool wanted, Real absent,
                       Real (&values)[run]) const {
#pragma unroll
    for (Real &value : values)
      value = absent;
    if (wanted && job.places[slot].data)
      load_reals(job.places[slot], position, job.teams.summed.loops[0].strides[slot] == 0, values);
  }

  __device__ Real join_centres(Real a, Real b) const { return is_softmax() ? fmax(a, b) : a + b; }

  __device__ void settle(const Sums<Real> &sums) {
    auto length = static_cast<Real>(job.length);
    if (is_softmax()) {
      scale = 1 / sums.spread;
      shift = job.term == LP_TERM_LOG_SOFTMAX ? log(sums.spread) : sums.pull;
      slope = sums.aligned * scale;
    } else {
      scale = 1 / sqrt(sums.spread / length + static_cast<Real>(job.eps));
      shift = is_rms() ? 0 : sums.pull / length;
      slope = sums.aligned / length * scale;
    }
  }

  /* `bare` is d or, where a softmax needs it, e^d, and `extra` the bias or the upstream value. */
  __device__ Real conclude(Real bare, Real weight, Real extra) const {
    Real y = bare * scale;
    switch (job.term) {
    case LP_TERM_SOFTMAX: return y;
    case LP_TERM_SOFTMAX_GRADIENT: return y * (extra - slope);
    case LP_TERM_LOG_SOFTMAX: return bare - shift;
    case LP_TERM_LOG_SOFTMAX_GRADIENT: return fma(-y, shift, extra);
    case LP_TERM_LAYER_NORM:
    case LP_TERM_RMS_NORM: return fma(y, weight, extra);
    case LP_TERM_LAYER_NORM_GRADIENT:
    case LP_TERM_RMS_NORM_GRADIENT: return fma(-y, slope, extra * weight - shift) * scale;
    default: return y * extra;
    }
  }

  __device__ void visit(int pass, const int64_t (&at)[LP_TEAM_SLOTS], Sums<Real> &sums) const {
    Real bare[run], weight[run], extra[run];
    load(X, at[X], true, 0, bare);
    if (pass == CENTRE) {
#pragma unroll
      for (Real value : bare)
        sums.spread = join_centres(sums.spread, value);
      return;
    }
    load(WEIGHT, at[WEIGHT], pass == WRITE || job.sums_upstream, 1, weight);
    load(EXTRA, at[EXTRA], pass == WRITE || job.sums_upstream, -0.0, extra);
#pragma unroll
    for (Real &value : bare)
      value -= centre;
    if (is_softmax() && (pass == SUMS || job.term != LP_TERM_LOG_SOFTMAX))
#pragma unroll
      for (Real &value : bare)
        value = exp(value);
    if (pass == WRITE) {
#pragma unroll
      for (int i = 0; i < run; i++)
        bare[i] = conclude(bare[i], weight[i], extra[i]);
      return store_reals(job.places[OUT], at[OUT], bare);
    }
#pragma unroll
    for (int i = 0; i < run; i++) {
      Real pull = extra[i] * weight[i];
      sums.spread = fma(bare[i], is_softmax() ? 1 : bare[i], sums.spread);
      sums.pull += pull;
      sums.aligned = fma(pull, bare[i], sums.aligned);
    }
  }
};

template <class Real, int run>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 3)
    normalize_rows(LP_PARAMETERS(lp_rows) job, int64_t first_block) {
  Member<LP_TEAM_SLOTS> member(job.teams, job.places, first_block + blockIdx.x);
  Row<Real, run> row = {job, 0, 0, 0, 0};
  auto add = [](Real a, Real b) { return a + b; };
#pragma unroll 1
  for (int pass = row.is_rms() ? SUMS : CENTRE; pass <= WRITE; pass++) {
    Sums<Real> sums = {pass == CENTRE && row.is_softmax() ? -Real(INFINITY) : 0, 0, 0};
    member.walk([&](const auto &at, int64_t) { row.visit(pass, at, sums); });
    if (pass == CENTRE) {
      row.centre = member.meet(sums.spread, [&](Real a, Real b) { return row.join_centres(a, b); });
      if (!row.is_softmax())
        row.centre /= static_cast<Real>(job.length);
    } else if (pass == SUMS) {
      sums.spread = member.meet(sums.spread, add);
      if (job.sums_upstream) {
        sums.pull = member.meet(sums.pull, add);
        sums.aligned = member.meet(sums.aligned, add);
      }
      row.settle(sums);
    }
  }
}

} // namespace

lp_kernel lp_find_rows_kernel(lp_domain domain, bool in_runs) {
  return describe_team_kernel(domain == LP_DOUBLES ? normalize_rows<double, 1>
                              : in_runs            ? normalize_rows<float, LP_TEAM_RUN>
                                                   : normalize_rows<float, 1>);
}
