/* Matrix products on tensor cores: cp.async fills a ring of slabs, and ldmatrix feeds mma.sync.
 *
 * Four warps share a square tile. Depth is counted in bytes, which makes fp8 the same as f16. */
#include "epilogue.cuh"
#include "product.cuh"

namespace {

constexpr int threads = 128, stages = 3;
constexpr int slab_bytes = 128, steps = slab_bytes / LP_MMA_STEP_BYTES;

/* One operand's part of a slab, laid out as in global memory: each row of shared memory is a line
 * of the matrix or, `by_lines`, one depth of all the tile's lines. */
template <int side, int element_bytes, bool by_lines> struct Operand {
  static constexpr int bytes = side * slab_bytes;
  static constexpr int row_bytes = by_lines ? side * element_bytes : slab_bytes;
  static constexpr int vectors = row_bytes / LP_VECTOR_BYTES, rows = bytes / row_bytes;
  static constexpr int rows_per_pass = threads / vectors;

  const uint8_t *next; /* this thread's first vector of the next slab */
  int64_t pitch;       /* bytes between rows in global memory */
  int lines;

  /* Swizzled, so that the eight rows that ldmatrix reads together lie in different banks. */
  static __device__ int offset_of(int row, int vector) {
    return row * row_bytes + (vector ^ (row & 7)) * LP_VECTOR_BYTES;
  }

  __device__ Operand(const lp_matrix &matrix, int64_t corner, int line_count)
      : pitch((by_lines ? matrix.depth_stride : matrix.line_stride) * element_bytes),
        lines(line_count) {
    next = matrix.place.data + corner * element_bytes + threadIdx.x / vectors * pitch +
           threadIdx.x % vectors * LP_VECTOR_BYTES;
  }

  /* What lies outside the matrix is not read, and arrives as zeros. */
  __device__ void fetch(uint8_t *slab, int depths) {
    int row = threadIdx.x / vectors, vector = threadIdx.x % vectors;
    int rows_inside = by_lines ? depths : lines;
    int bytes_inside = (by_lines ? lines : depths) * element_bytes - vector * LP_VECTOR_BYTES;
    int count = bytes_inside < 0 ? 0 : smaller<int>(bytes_inside, LP_VECTOR_BYTES);
    const uint8_t *source = next;
#pragma unroll
    for (int pass = 0; pass < rows; pass += rows_per_pass, source += rows_per_pass * pitch)
      copy_async(slab + offset_of(row + pass, vector), source,
                 row + pass < rows_inside ? count : 0);
    next = by_lines ? source : next + slab_bytes;
  }

  /* Reads 16 lines by one step of depth, as four 8x8 matrices. mma wants those of x to advance
   * along the lines first, and those of y along the depth first. */
  template <bool is_x>
  static __device__ void read(uint32_t (&words)[4], const uint8_t *slab, int line, int step) {
    int lane = threadIdx.x % 32, first = lane / 8 % 2, second = lane / 16;
    int lines_of_8 = line / 8 + (is_x ? first : second), half = 2 * step + (is_x ? second : first);
    load_matrices<by_lines>(words, slab + (by_lines ? offset_of(8 * half + lane % 8, lines_of_8)
                                                    : offset_of(8 * lines_of_8 + lane % 8, half)));
  }
};

/* The padding keeps a warp's writes of its fragments in different banks. */
template <int side> constexpr int staged_pitch = side + 8;

/* Finishes and rounds the sums that shared memory holds, and writes them by rows. */
__device__ __noinline__ void write_tile(const lp_product &product, int64_t index, int side,
                                        int pitch) {
  Tile tile = place_tile(product, index, side);
  Epilogue<float> epilogue(product.fusion.epilogue);
  int runs_per_row = side / LP_MMA_RUN, column = threadIdx.x % runs_per_row * LP_MMA_RUN;
#pragma unroll 1
  for (int row = threadIdx.x / runs_per_row; row < tile.rows; row += threads / runs_per_row) {
    float *staged = shared_memory<float>() + row * pitch + column;
    if (product.fusion.has_epilogue)
#pragma unroll 1
      for (int i = 0; i < smaller<int>(tile.columns - column, LP_MMA_RUN); i++)
        staged[i] = epilogue(staged[i], tile.first_row + row, tile.first_column + column + i);
    auto sums = aligned<Vector<float, LP_MMA_RUN>>(staged);
    write_run(product, tile, row, column, sums.at);
  }
}

/* A warp's quarter of a tile. A lane holds two adjacent columns in each of two rows, 8 apart. */
template <int side> using Sums = float[side / 32][side / 16][4];

template <int side> __device__ int warp_row() { return threadIdx.x / 64 * (side / 2); }
template <int side> __device__ int warp_column() { return threadIdx.x / 32 % 2 * (side / 2); }
template <int side> __device__ int lane_row() { return warp_row<side>() + threadIdx.x % 32 / 4; }
template <int side> __device__ int lane_column() {
  return warp_column<side>() + threadIdx.x % 4 * 2;
}

template <int side> __device__ void stage_sums(const Sums<side> &sums) {
  float *corner =
      shared_memory<float>() + lane_row<side>() * staged_pitch<side> + lane_column<side>();
#pragma unroll
  for (int i = 0; i < side / 16; i++)
#pragma unroll
    for (int j = 0; j < side / 16; j++)
      aligned<Vector<float, 2>>(corner + 8 * i * staged_pitch<side> + 8 * j) = {
          {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]}};
}

/* Scales the sums of each granule of depth, and adds them up outside the tensor cores. */
struct Granules {
  static constexpr int side = LP_SCALED_SIDE, lines = side / 16;
  const lp_fusion &fusion;
  const float *next_x, *next_y;
  int64_t left, steps_left = 0;
  float x_scales[lines] = {}, y_scales[lines][2] = {};
  Sums<side> totals = {};

  __device__ Granules(const lp_fusion &given, const Tile &tile)
      : fusion(given), next_x(given.scales[0].values + tile.first_row + lane_row<side>()),
        next_y(given.scales[1].values + tile.first_column + lane_column<side>()),
        left(given.granules) {
    open();
  }

  /* The scales are fetched while the granule is multiplied. */
  __device__ void open() {
#pragma unroll
    for (int i = 0; i < lines; i++) {
      x_scales[i] = next_x[8 * i];
      y_scales[i][0] = next_y[8 * i];
      y_scales[i][1] = next_y[8 * i + 1];
    }
    next_x += fusion.scales[0].pitch;
    next_y += fusion.scales[1].pitch;
    steps_left = fusion.granule_steps;
    left--;
  }

  __device__ void close(Sums<side> &sums) {
#pragma unroll
    for (int i = 0; i < lines; i++)
#pragma unroll
      for (int j = 0; j < 2 * lines; j++) {
        int place = i % 2 * 2 + j % 2;
        float &sum = sums[i / 2][j / 2][place], &total = totals[i / 2][j / 2][place];
        total = fmaf(sum, x_scales[i] * y_scales[j / 2][j % 2], total);
        sum = 0;
      }
  }

  /* The last granule stays open, through the zeros that pad the last slab. */
  __device__ void after_step(Sums<side> &sums) {
    if (--steps_left == 0 && left > 0) {
      close(sums);
      open();
    }
  }
};

template <lp_codec codec, lp_majors majors, int side> struct Block {
  static constexpr int element_bytes = mma_element_bits<codec> / 8;
  static constexpr int slab_depth = slab_bytes / element_bytes;
  static constexpr int squares = side / 2 / 16; /* of 16 by 16, along a warp's quarter */
  using X = Operand<side, element_bytes, majors == LP_BOTH_BY_LINES>;
  using Y = Operand<side, element_bytes, majors != LP_BOTH_BY_DEPTH>;
  static constexpr int stage_bytes = X::bytes + Y::bytes;
  static_assert(side * staged_pitch<side> * sizeof(float) <= stages * stage_bytes);

  struct Fragments {
    uint32_t x[squares][4], y[squares][4];
  };

  X x;
  Y y;
  int64_t unfetched; /* depth */
  Sums<side> sums;

  static __device__ uint8_t *slab(int stage) {
    return shared_memory<uint8_t>() + stage * stage_bytes;
  }

  /* Past the end it commits an empty group, so that the count of groups in flight stays fixed. */
  __device__ void fetch(int stage) {
    if (unfetched > 0) {
      int depths = static_cast<int>(smaller<int64_t>(unfetched, slab_depth));
      x.fetch(slab(stage), depths);
      y.fetch(slab(stage) + X::bytes, depths);
    }
    unfetched -= slab_depth;
    commit_copies();
  }

  static __device__ void read(Fragments &fragments, int stage, int step) {
#pragma unroll
    for (int i = 0; i < squares; i++) {
      X::template read<true>(fragments.x[i], slab(stage), warp_row<side>() + 16 * i, step);
      Y::template read<false>(fragments.y[i], slab(stage) + X::bytes, warp_column<side>() + 16 * i,
                              step);
    }
  }

  template <lp_codec input> __device__ void multiply_as(const Fragments &fragments) {
#pragma unroll
    for (int i = 0; i < squares; i++)
#pragma unroll
      for (int j = 0; j < 2 * squares; j++)
        multiply_fragments<input>(sums[i][j], fragments.x[i], fragments.y[j / 2][j % 2 * 2],
                                  fragments.y[j / 2][j % 2 * 2 + 1]);
  }

  /* Hopper's fp8 mma.sync widens to f16, and spends an addition on every sum. Widening here saves
   * those additions. Each word's low pair goes first, in x as in y. */
  __device__ void multiply(const Fragments &fragments) {
    if constexpr (element_bytes == 1)
      if (is_hopper()) {
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
          auto widen = [&](uint32_t word) {
            return widen_fp8_pair<codec>(pair ? high_half(word) : word);
          };
          Fragments halves;
#pragma unroll
          for (int i = 0; i < 4 * squares; i++) {
            halves.x[i / 4][i % 4] = widen(fragments.x[i / 4][i % 4]);
            halves.y[i / 4][i % 4] = widen(fragments.y[i / 4][i % 4]);
          }
          multiply_as<LP_CODEC_F16>(halves);
        }
        return;
      }
    multiply_as<codec>(fragments);
  }

  /* Fragments are read a step ahead, so a slab's last step already reads the next slab. The one
   * barrier both publishes that slab and frees this one. */
  template <class AfterStep> __device__ void accumulate(AfterStep after_step) {
    Fragments fragments[2];
#pragma unroll 1
    for (int stage = 0; stage < stages - 1; stage++)
      fetch(stage);
    await_copies<stages - 2>();
    __syncthreads();
    read(fragments[0], 0, 0);

#pragma unroll 1
    for (int stage = 0; unfetched > -(stages - 1) * slab_depth;) {
#pragma unroll
      for (int step = 0; step < steps; step++) {
        if (step == steps - 1) {
          await_copies<stages - 2>();
          __syncthreads();
          stage = stage == stages - 1 ? 0 : stage + 1;
        }
        read(fragments[(step + 1) % 2], stage, (step + 1) % steps);
        multiply(fragments[step % 2]);
        if (step == 0)
          fetch(stage == 0 ? stages - 1 : stage - 1);
        after_step();
      }
    }
  }
};

template <lp_codec codec, lp_majors majors, int side, bool in_granules = false>
__global__ void __launch_bounds__(threads, side == 128   ? 2
                                           : in_granules ? 3
                                                         : 4)
    multiply_on_tensor_cores(LP_PARAMETERS(lp_product) product, int64_t first_block) {
  Tile tile = place_tile(product, first_block + blockIdx.x, side);
  Block<codec, majors, side> block = {
      {product.x, tile.x, tile.rows}, {product.y, tile.y, tile.columns}, product.depth, {}};
  auto write = [&](const Sums<side> &sums) {
    __syncthreads(); /* slower warps may still be reading a step ahead */
    stage_sums<side>(sums);
    __syncthreads();
    write_tile(product, first_block + blockIdx.x, side, staged_pitch<side>);
  };
  if constexpr (in_granules) {
    Granules granules(product.fusion, tile);
    block.accumulate([&] { granules.after_step(block.sums); });
    granules.close(block.sums);
    write(granules.totals);
  } else {
    block.accumulate([] {});
    write(block.sums);
  }
}

template <class Function> lp_product_kernel describe_side(Function function, int side) {
  return {describe_kernel(function, stages * 2 * side * slab_bytes, threads), side, 1};
}

template <lp_codec codec, lp_majors majors> lp_product_kernel describe(bool large) {
  return large ? describe_side(multiply_on_tensor_cores<codec, majors, 128>, 128)
               : describe_side(multiply_on_tensor_cores<codec, majors, 64>, 64);
}

template <lp_codec codec> lp_product_kernel describe_scaled() {
  return describe_side(multiply_on_tensor_cores<codec, LP_BOTH_BY_DEPTH, LP_SCALED_SIDE, true>,
                       LP_SCALED_SIDE);
}

template <lp_codec codec> lp_product_kernel describe_halves(lp_majors majors, bool large) {
  return majors == LP_BOTH_BY_DEPTH ? describe<codec, LP_BOTH_BY_DEPTH>(large)
         : majors == LP_Y_BY_LINES  ? describe<codec, LP_Y_BY_LINES>(large)
                                    : describe<codec, LP_BOTH_BY_LINES>(large);
}

} // namespace

lp_product_kernel lp_find_mma_kernel(lp_codec codec, lp_majors majors, bool large) {
  switch (codec) {
  case LP_CODEC_F16: return describe_halves<LP_CODEC_F16>(majors, large);
  case LP_CODEC_BF16: return describe_halves<LP_CODEC_BF16>(majors, large);
  case LP_CODEC_E4M3: return describe<LP_CODEC_E4M3, LP_BOTH_BY_DEPTH>(large);
  default: return describe<LP_CODEC_E5M2, LP_BOTH_BY_DEPTH>(large);
  }
}

lp_product_kernel lp_find_scaled_mma_kernel(lp_codec codec) {
  switch (codec) {
  case LP_CODEC_F16: return describe_scaled<LP_CODEC_F16>();
  case LP_CODEC_BF16: return describe_scaled<LP_CODEC_BF16>();
  default: return describe_scaled<LP_CODEC_E4M3>();
  }
}
