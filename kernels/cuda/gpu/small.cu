/* Small matrix products on tensor cores. A warp takes one tile and loads its fragments straight
 * from global memory, so there is no shared memory, no barrier and no rule on strides. */
#include "product.cuh"

namespace {

constexpr int side = 16, warps = LP_BLOCK_THREADS / 32;

/* A fragment's word: adjacent depths of one line, from `k` on, and zeros outside the matrix. */
template <int bits>
__device__ uint32_t load_word(const lp_matrix &matrix, int64_t position, int64_t k, int64_t depth) {
  constexpr int count = 32 / bits;
  position += k * matrix.depth_stride;
  if (matrix.has_runs && k + count <= depth)
    return aligned<uint32_t>(matrix.place.data + position * (bits / 8));
  uint32_t word = 0;
#pragma unroll
  for (int i = 0; i < count; i++, position += matrix.depth_stride)
    if (k + i < depth)
      word |= lp_load_code(matrix.place.data, bits, position) << i * bits;
  return word;
}

/* Word 2 * half + i lies in that half of the step, on line `line + 8 * i`. */
template <int bits>
__device__ void load_fragment(uint32_t (&words)[4], const lp_matrix &matrix, int64_t corner,
                              int lines, int64_t k, int64_t depth) {
  int line = threadIdx.x % 32 / 4;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    int own_line = line + 8 * (i % 2), word = threadIdx.x % 4 + 4 * (i / 2);
    words[i] = load_word<bits>(matrix, corner + own_line * matrix.line_stride,
                               k + word * (32 / bits), own_line < lines ? depth : 0);
  }
}

template <lp_codec codec>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 4)
    multiply_small(LP_PARAMETERS(lp_product) product, int64_t first_block) {
  constexpr int bits = mma_element_bits<codec>;
  int64_t index = (first_block + blockIdx.x) * warps + threadIdx.x / 32;
  if (index >= product.tiles)
    return;
  Tile tile = place_tile(product, index, side);
  float sums[2][4] = {};
#pragma unroll 1
  for (int64_t k = 0; k < product.depth; k += 256 / bits) {
    uint32_t x[4], y[4];
    load_fragment<bits>(x, product.x, tile.x, tile.rows, k, product.depth);
    load_fragment<bits>(y, product.y, tile.y, tile.columns, k, product.depth);
    multiply_fragments<codec>(sums[0], x, y[0], y[2]);
    multiply_fragments<codec>(sums[1], x, y[1], y[3]);
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    int row = threadIdx.x % 32 / 4 + 8 * (i % 2), column = threadIdx.x % 4 * 2 + 8 * (i / 2);
    if (row < tile.rows)
      write_run<2>(product, tile, row, column,
                   {sums[i / 2][i % 2 * 2], sums[i / 2][i % 2 * 2 + 1]});
  }
}

} // namespace

lp_product_kernel lp_find_small_kernel(lp_codec codec) {
  return {describe_kernel(codec == LP_CODEC_F16    ? multiply_small<LP_CODEC_F16>
                          : codec == LP_CODEC_BF16 ? multiply_small<LP_CODEC_BF16>
                          : codec == LP_CODEC_E4M3 ? multiply_small<LP_CODEC_E4M3>
                                                   : multiply_small<LP_CODEC_E5M2>,
                          0),
          side, warps};
}
