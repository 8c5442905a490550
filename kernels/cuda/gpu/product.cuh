/* Gives each tile of a batch of products its place, and writes its results. */
#ifndef LPRUN_CUDA_GPU_PRODUCT_CUH
#define LPRUN_CUDA_GPU_PRODUCT_CUH

#include "runs.cuh"

template <lp_codec codec> constexpr int mma_element_bits = codec >= LP_CODEC_E4M3 ? 8 : 16;

struct Tile {
  int64_t out, x, y; /* the positions of its corner */
  int rows, columns; /* that lie inside the matrix */
  int64_t first_row, first_column;
};

/* Tiles go down bands of a few rows, so that those in flight share their operands in L2. */
LP_INLINE Tile place_tile(const lp_product &product, int64_t index, int side) {
  constexpr int64_t band_rows = 8;
  int64_t per_matrix = product.row_tiles * product.column_tiles;
  int64_t batch = index / per_matrix, row = 0, column = 0;
  if (per_matrix > 1) {
    int64_t in_matrix = index - batch * per_matrix, per_band = band_rows * product.column_tiles;
    int64_t band = in_matrix / per_band, in_band = in_matrix - band * per_band;
    int64_t height = smaller(band_rows, product.row_tiles - band * band_rows);
    row = (band * band_rows + in_band % height) * side;
    column = in_band / height * side;
  }
  int64_t corner[3] = {product.out.place.offset + row * product.out.line_stride +
                           column * product.out.depth_stride,
                       product.x.place.offset + row * product.x.line_stride,
                       product.y.place.offset + column * product.y.line_stride};
  locate(corner, product.batch, product.batch.count, 0, batch);
  return {corner[0],
          corner[1],
          corner[2],
          static_cast<int>(smaller<int64_t>(product.rows - row, side)),
          static_cast<int>(smaller<int64_t>(product.columns - column, side)),
          row,
          column};
}

LP_INLINE int64_t locate_output(const lp_product &product, const Tile &tile, int row, int column) {
  return tile.out + row * product.out.line_stride + column * product.out.depth_stride;
}

/* Rounds and writes those of `length` adjacent sums in a row that lie inside the tile. */
template <int length>
LP_INLINE void write_run(const lp_product &product, const Tile &tile, int row, int column,
                         const float (&sums)[length]) {
  const lp_place &out = product.out.place;
  int64_t position = locate_output(product, tile, row, column);
  if (product.out.has_runs && column + length <= tile.columns)
    return store_reals(out, position, sums);
#pragma unroll
  for (int i = 0; i < length; i++)
    if (column + i < tile.columns)
      store_real(out, position + i * product.out.depth_stride, sums[i]);
}

#endif
