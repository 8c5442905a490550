/* Feeds the kernel that multiplies lines of codes by a vector. The matrix is never packed, since
 * each of its elements is used once. */
#include "lines.h"

#include <string.h>

enum {
  LEAST_DEPTH = LP_LINE_SUMS,
  MOST_DEPTH = 1 << 15, /* for which a workspace holds the vectors and the scales */
  MOST_SCALED_ROWS = 4, /* that decode the matrix anew faster than it could be packed */
  SCALED_LINES = 64,    /* whose scales are loaded at once: a cache line of them */
};

static bool has_lines_of_bytes(const lp_operand *matrix, const lp_task *task) {
  int64_t starts = matrix->offset | task->summed.loops->length;
  for (int i = 0; i < task->outer.count; i++)
    starts |= task->outer.loops[i].strides[matrix->slot];
  const int bits = matrix->port.codec.format->bits;
  return matrix->depth_stride == 1 && (bits % 8 == 0 || (bits == 4 && starts % 2 == 0));
}

static bool has_kernel(const lp_operand *matrix) {
  const lp_codec *codec = &matrix->port.codec;
  const lp_block_shape block =
      matrix->scales.with_terms ? matrix->scales.block : (lp_block_shape){1, LP_GROUP};
  if (codec->format->padding_bits || (!matrix->converts && !codec->format->has_zero))
    return false;
  if (codec->bytes == 1)
    return block.depth >= LP_GROUP && !(block.depth & (block.depth - 1)) &&
           (block.lines == 1 || block.lines % LP_GROUP == 0);
  return !matrix->scales.with_terms && !matrix->converts &&
         (codec->decoding == LP_CODING_NATIVE || codec->decoding == LP_CODING_HALF ||
          codec->decoding == LP_CODING_UPPER);
}

/* The choice may depend on the instruction set only where the other way is exact too. */
bool lp_lines_serve(lp_factoring *factors, int64_t rows, int64_t columns, const lp_engine *engine,
                    const lp_task *task) {
  const int64_t depth = task->summed.loops->length;
  if (rows > (factors->y.scales.with_terms ? MOST_SCALED_ROWS : 1) || columns < LP_GROUP ||
      task->summed.count > 1 || depth < LEAST_DEPTH || depth > MOST_DEPTH ||
      factors->y.port.kernels->lane_bits != 32 || !has_lines_of_bytes(&factors->y, task))
    return false;

  /* Flipping the matrix's signs leaves an excess that is the same for all its lines. */
  lp_factoring exchanged = {.x = factors->y, .y = factors->x};
  lp_factors_choose(&exchanged, engine, task);
  const lp_format *format = factors->y.port.codec.format;
  if (exchanged.kind == LP_FACTORS_I8 && format->kind != LP_FLOAT && format->bits == 8)
    *factors = (lp_factoring){exchanged.y, exchanged.x, exchanged.kind, exchanged.unit};
  else if (task->steps[0].format.kind == LP_FLOAT && has_kernel(&factors->y) &&
           (exchanged.kind < LP_FACTORS_I16 || format->bits == 4))
    factors->kind = LP_FACTORS_REAL;
  else
    return false;
  factors->x.along = true;
  return true;
}

/* The reals that the codes of a nibble stand for. */
static void make_table(float table[LP_GROUP], const lp_operand *matrix) {
  static const char codes[LP_GROUP] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const lp_port *port = &matrix->port;
  int32_t integers[LP_GROUP];
  char *lanes = matrix->converts ? (char *)integers : (char *)table;
  port->kernels->decode(&port->codec, &(lp_plane){lanes, codes, 0, 0, 1, LP_GROUP, {0}});
  if (matrix->converts)
    port->kernels->real_from_integer(table, lanes, LP_GROUP, port->codec.format,
                                     LP_TO_NEAREST_EVEN);
}

/* Each is padded with zeros to `pitch` lanes. */
static void pack_vectors(char *vectors, int64_t pitch, const lp_factoring *factors,
                         const lp_factor_block *x, const lp_factor_scratch *scratch) {
  const int64_t length = lp_divide_up(x->depth.length, lp_factors_per_lane(factors->kind));
  lp_factor_block row = *x;
  for (int64_t i = 0; i < x->lines.length; i++, vectors += 4 * pitch) {
    row.lines = (lp_interval){x->lines.start + i, 1};
    lp_factors_pack(&(lp_panels){.lanes = vectors}, &factors->x, &row, factors->kind, scratch);
    memset(vectors + 4 * length, 0, 4 * (pitch - length));
  }
}

void lp_lines_multiply(char *sums, int64_t pitch, const lp_factoring *factors,
                       const lp_factor_block *x, const lp_factor_block *y, char *workspace) {
  const lp_operand *matrix = &factors->y;
  const lp_scales *scales = &matrix->scales;
  const int64_t depth = lp_round_up(y->depth.length, LP_LINE_SUMS);
  const int64_t scratch_bytes = 4 * depth * SCALED_LINES / LP_GROUP;
  const lp_factor_scratch scratch = {lp_workspace_take(&workspace, scratch_bytes),
                                     lp_workspace_take(&workspace, scratch_bytes),
                                     lp_workspace_take(&workspace, scratch_bytes)};
  const int64_t vector_pitch =
      lp_round_up(depth / lp_factors_per_lane(factors->kind), LP_LINE_SUMS);
  pack_vectors(workspace, vector_pitch, factors, x, &scratch);

  const int bits = matrix->port.codec.format->bits;
  float table[LP_GROUP], one = 1;
  if (bits == 4)
    make_table(table, matrix);
  lp_line_product product = {.kind = factors->kind,
                             .codec = &matrix->port.codec,
                             .table = table,
                             .flip = matrix->flip,
                             .line_bytes = matrix->line_stride * bits / 8,
                             .length_bytes = y->depth.length * bits / 8,
                             .scaled = {.scales = &one, .length = depth, .run = MOST_DEPTH}};
  for (int64_t done = 0; done < y->lines.length; done += product.scaled.lines) {
    lp_interval lines = {y->lines.start + done, y->lines.length - done};
    if (scales->with_terms) {
      lines.length = lp_min(lines.length, SCALED_LINES);
      product.scaled = lp_scales_load(scales, lines, y->depth, scratch.lanes, scratch.staging);
    } else {
      product.scaled.lines = lines.length;
    }
    product.codes =
        matrix->port.data + (y->matrices.position + lines.start * matrix->line_stride) * bits / 8;
    for (int64_t row = 0; row < x->lines.length; row++) {
      product.vector = workspace + 4 * row * vector_pitch;
      product.sums = sums + 4 * (row * pitch + done);
      matrix->dots->multiply_lines(&product);
    }
  }
}
