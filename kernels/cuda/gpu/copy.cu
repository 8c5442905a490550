/* Copies tiles through shared memory, so that both sides of a transposition are contiguous. */
#include "elements.cuh"

namespace {

constexpr int lines_per_pass = LP_BLOCK_THREADS / LP_COPY_TILE;
constexpr int passes = LP_COPY_TILE / lines_per_pass;

/* The extra column puts the elements of a column in different banks. */
using Tile = uint32_t[LP_COPY_TILE][LP_COPY_TILE + 1];

/* One side of a tile, as a thread walks it. */
struct Axis {
  int64_t stride;
  int length, tile_stride;
};

/* Calls visit(pass, position, index in the tile), with neighbouring threads along `near`. */
template <class Visit> __device__ void walk(int64_t corner, Axis near, Axis far, Visit visit) {
  int across = threadIdx.x % LP_COPY_TILE, first = threadIdx.x / LP_COPY_TILE;
  int64_t position = corner + across * near.stride + first * far.stride;
#pragma unroll
  for (int pass = 0; pass < passes; pass++, position += lines_per_pass * far.stride) {
    int line = first + pass * lines_per_pass;
    if (across < near.length && line < far.length)
      visit(pass, position, across * near.tile_stride + line * far.tile_stride);
  }
}

template <int bits>
__device__ void copy_tile(const lp_copy &copy, const int64_t (&corners)[2], const Axis (&rows)[2],
                          const Axis (&columns)[2]) {
  auto *tile = shared_memory<uint32_t>();
  bool by_rows = llabs(rows[1].stride) < llabs(columns[1].stride);
  Axis near = by_rows ? rows[1] : columns[1], far = by_rows ? columns[1] : rows[1];
  uint32_t codes[passes] = {};
  walk(corners[1], near, far, [&](int pass, int64_t position, int) {
    codes[pass] = lp_load_code(copy.from.data, bits, position);
  });
  walk(corners[1], near, far, [&](int pass, int64_t, int index) { tile[index] = codes[pass]; });
  __syncthreads();
  walk(corners[0], columns[0], rows[0], [&](int, int64_t position, int index) {
    lp_store_code(copy.to.data, bits, position, tile[index]);
  });
}

__global__ void __launch_bounds__(LP_BLOCK_THREADS)
    copy_tiles(LP_PARAMETERS(lp_copy) copy, int64_t first_block) {
  int64_t rest = first_block + blockIdx.x, corners[2] = {copy.to.offset, copy.from.offset};
  Axis axes[2][2]; /* rows and columns, each in the output and the input */
#pragma unroll
  for (int axis = 1; axis >= 0; axis--) {
    const lp_loop &loop = copy.nest.loops[copy.nest.count - 2 + axis];
    int64_t tiles = (loop.length + LP_COPY_TILE - 1) / LP_COPY_TILE;
    int64_t first = rest % tiles * LP_COPY_TILE;
    rest /= tiles;
#pragma unroll
    for (int slot = 0; slot < 2; slot++) {
      corners[slot] += first * loop.strides[slot];
      axes[axis][slot] = {loop.strides[slot],
                          static_cast<int>(smaller<int64_t>(loop.length - first, LP_COPY_TILE)),
                          axis ? 1 : LP_COPY_TILE + 1};
    }
  }
  locate(corners, copy.nest, copy.nest.count - 2, 0, rest);
  if (copy.to.coding.bits == 8)
    copy_tile<8>(copy, corners, axes[0], axes[1]);
  else
    copy_tile<16>(copy, corners, axes[0], axes[1]);
}

} // namespace

lp_kernel lp_find_copy_kernel(void) { return describe_kernel(copy_tiles, sizeof(Tile)); }
