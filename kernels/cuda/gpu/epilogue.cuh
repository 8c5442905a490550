/* What a scaled product does to each finished sum of floats. */
#ifndef LPRUN_CUDA_GPU_EPILOGUE_CUH
#define LPRUN_CUDA_GPU_EPILOGUE_CUH

#include "elements.cuh"

LP_INLINE int64_t locate(const lp_matrix &matrix, int64_t line, int64_t depth) {
  return matrix.place.offset + line * matrix.line_stride + depth * matrix.depth_stride;
}

template <class Real> struct Epilogue {
  const lp_epilogue &plan;
  Real alpha, out_scale;

  __device__ explicit Epilogue(const lp_epilogue &given)
      : plan(given), alpha(static_cast<Real>(plan.alpha) * load_factor(plan.alpha_tensor)),
        out_scale(load_factor(plan.out_scale)) {}

  __device__ Real operator()(Real sum, int64_t row, int64_t column) const {
    if (plan.scales[0].values)
      sum *= Real{plan.scales[0].values[row]} * plan.scales[1].values[column];
    sum *= alpha;
    if (plan.addend.place.data)
      sum = fma(static_cast<Real>(plan.beta),
                load_real<Real>(plan.addend.place, locate(plan.addend, row, column)), sum);
    return sum * out_scale;
  }
};

#endif
