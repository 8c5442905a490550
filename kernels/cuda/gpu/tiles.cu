/* Matrix products without tensor cores, on any formats and strides.
 *
 * A team of threads computes one tile, and each thread a patch of it. Small tiles have small teams,
 * so one block takes many matrices of a batch. */
#include "product.cuh"
#include "terms.cuh"

namespace {

constexpr int slab_depth = 8;

/* Integers are summed modulo 2^64. */
template <class Value> __device__ Value decode(const lp_place &place, uint64_t code) {
  if constexpr (std::is_integral_v<Value>)
    return extend_integer(place.coding, code);
  else
    return decode_real<Value>(place, code);
}

template <class Value> __device__ Value multiply_add(Value x, Value y, Value sum) {
  if constexpr (std::is_integral_v<Value>)
    return x * y + sum;
  else if constexpr (std::is_same_v<Value, float>)
    return fmaf(x, y, sum);
  else
    return fma(x, y, sum);
}

template <class Value> __device__ void store(const lp_place &out, int64_t position, Value sum) {
  if constexpr (std::is_integral_v<Value>) {
    bool negative = sum >> 63 != 0;
    store_code(out, position, lp_encode_integer(&out.coding, {negative ? -sum : sum, 0, negative}));
  } else {
    store_real(out, position, sum);
  }
}

template <class Number, int tile_side, int patch_side> struct Shape {
  using Value = Number;
  static constexpr int side = tile_side, patch = patch_side, patches = side / patch;
  static constexpr int team = patches * patches, teams = LP_BLOCK_THREADS / team;
  static constexpr int per_vector = LP_VECTOR_BYTES / sizeof(Value);
  static constexpr int width = patch < per_vector ? patch : per_vector;
  static constexpr int least_blocks = sizeof(Value) == 4 && side == 8 ? 3 : 2;
  static_assert(team >= side && team >= slab_depth);

  /* The padding spreads the elements of one line over the banks. */
  using Slab = Value[slab_depth][side + width];

  /* A patch's lines come in vectors, and those of neighbouring threads are adjacent. */
  static __device__ int line_of(int patch_index, int i) {
    return (i / width * patches + patch_index) * width + i % width;
  }
};

/* Brings one operand's slabs through registers into shared memory. */
template <class Shape> struct Feeder {
  using Value = typename Shape::Value;
  static constexpr int count = Shape::side * slab_depth / Shape::team;
  const lp_matrix &matrix;
  int lines, line, depth, line_step, depth_step;
  std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t> codes[count];

  /* Neighbouring threads read along the shorter stride. */
  __device__ Feeder(const lp_matrix &operand, int line_count, int member)
      : matrix(operand), lines(line_count), codes() {
    bool by_depth = llabs(matrix.depth_stride) < llabs(matrix.line_stride);
    line = by_depth ? member / slab_depth : member % Shape::side;
    depth = by_depth ? member % slab_depth : member / Shape::side;
    line_step = by_depth ? Shape::team / slab_depth : 0;
    depth_step = by_depth ? 0 : Shape::team / Shape::side;
  }

  __device__ bool is_inside(int i, int depths) const {
    return line + i * line_step < lines && depth + i * depth_step < depths;
  }

  __device__ void fetch(int64_t corner, int depths) {
    int64_t position = corner + line * matrix.line_stride + depth * matrix.depth_stride;
    int64_t step = line_step * matrix.line_stride + depth_step * matrix.depth_stride;
#pragma unroll
    for (int i = 0; i < count; i++, position += step)
      if (is_inside(i, depths))
        codes[i] = load_code(matrix.place, position);
  }

  __device__ void deliver(typename Shape::Slab &slab, int depths) const {
#pragma unroll
    for (int i = 0; i < count; i++)
      slab[depth + i * depth_step][line + i * line_step] =
          is_inside(i, depths) ? decode<Value>(matrix.place, codes[i]) : 0;
  }
};

template <class Shape, class Value>
__device__ void read_patch(Value (&values)[Shape::patch], Value *line, int patch_index) {
#pragma unroll
  for (int i = 0; i < Shape::patch; i += Shape::width) {
    auto vector = aligned<Vector<Value, Shape::width>>(line + Shape::line_of(patch_index, i));
#pragma unroll
    for (int j = 0; j < Shape::width; j++)
      values[i + j] = vector.at[j];
  }
}

template <class Shape>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, Shape::least_blocks)
    multiply_tiles(LP_PARAMETERS(lp_product) product, int64_t first_block) {
  using Value = typename Shape::Value;
  int team = threadIdx.x / Shape::team, member = threadIdx.x % Shape::team;
  int patch_row = member / Shape::patches, patch_column = member % Shape::patches;
  int64_t index = (first_block + blockIdx.x) * Shape::teams + team;
  /* A team without a tile still meets the barriers. */
  Tile tile = index < product.tiles ? place_tile(product, index, Shape::side) : Tile();
  auto *slabs = shared_memory<typename Shape::Slab>() + 2 * team;
  Feeder<Shape> x_feeder(product.x, tile.rows, member), y_feeder(product.y, tile.columns, member);
  Value sums[Shape::patch][Shape::patch] = {};

  for (int64_t fold = 0; fold < product.folds; fold++) {
    int64_t corners[2] = {tile.x, tile.y};
    locate(corners, product.folded, product.folded.count, 1, fold);
    /* Each turn fetches one slab while it multiplies the one before. */
    for (int64_t k = 0; k < product.depth + slab_depth; k += slab_depth) {
      int depths = static_cast<int>(smaller<int64_t>(product.depth - k, slab_depth));
      x_feeder.fetch(corners[0] + k * product.x.depth_stride, depths);
      y_feeder.fetch(corners[1] + k * product.y.depth_stride, depths);
      if (k > 0)
#pragma unroll
        for (int depth = 0; depth < slab_depth; depth++) {
          Value x[Shape::patch], y[Shape::patch];
          read_patch<Shape>(x, slabs[0][depth], patch_row);
          read_patch<Shape>(y, slabs[1][depth], patch_column);
#pragma unroll
          for (int i = 0; i < Shape::patch * Shape::patch; i++) {
            Value &sum = sums[i / Shape::patch][i % Shape::patch];
            sum = multiply_add(x[i / Shape::patch], y[i % Shape::patch], sum);
          }
        }
      if (depths <= 0)
        break;
      __syncthreads();
      x_feeder.deliver(slabs[0], depths);
      y_feeder.deliver(slabs[1], depths);
      __syncthreads();
    }
  }

#pragma unroll
  for (int i = 0; i < Shape::patch * Shape::patch; i++) {
    int row = Shape::line_of(patch_row, i / Shape::patch);
    int column = Shape::line_of(patch_column, i % Shape::patch);
    if (row < tile.rows && column < tile.columns)
      store(product.out.place, locate_output(product, tile, row, column),
            sums[i / Shape::patch][i % Shape::patch]);
  }
}

template <class Value, int side, int patch> lp_product_kernel describe() {
  using Chosen = Shape<Value, side, patch>;
  int shared_bytes = Chosen::teams * 2 * sizeof(typename Chosen::Slab);
  return {describe_kernel(multiply_tiles<Chosen>, shared_bytes), side, Chosen::teams};
}

template <class Value> lp_product_kernel describe_wide(int64_t side) {
  return side <= 16 ? describe<Value, 8, 2>() : describe<Value, 64, 4>();
}

} // namespace

lp_product_kernel lp_find_tiles_kernel(lp_domain domain, int64_t side) {
  if (domain != LP_FLOATS)
    return domain == LP_DOUBLES ? describe_wide<double>(side) : describe_wide<uint64_t>(side);
  return side <= 8    ? describe<float, 8, 2>()
         : side <= 16 ? describe<float, 16, 4>()
         : side <= 64 ? describe<float, 32, 4>()
                      : describe<float, 128, 8>();
}
