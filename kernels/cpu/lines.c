/* Feeds the kernel that multiplies lines of codes by a vector. The matrix is never packed, since
 * each of its elements is used once. */
#include "lines.h"

#include <string.h>

enum {
  LEAST_DEPTH = LP_LINE_SUMS,
  MOST_DEPTH = 1 << 15, /* for which a workspace holds the vectors and the scales */
  SCALED_LINES = 64,    /* whose scales are loaded at once: a cache line of them */
};

/* Whether the matrix has rows of adjoining codes, each of whole bytes. */
static bool has_whole_rows(const lp_operand *matrix, int64_t columns, const lp_task *task) {
  const lp_loop *depth = task->summed.loops;
  int64_t starts =
      matrix->offset | (matrix->along ? depth->length | matrix->line_stride : matrix->depth_stride);
  for (int i = 0; i < task->outer.count - 2; i++)
    starts |= task->outer.loops[i].strides[matrix->slot];
  const int bits = matrix->port.codec.format->bits;
  if (bits % 8 && (bits != 4 || starts % 2))
    return false;
  return matrix->along
             ? matrix->depth_stride == 1 && columns >= LP_GROUP
             : matrix->line_stride == 1 && columns >= LP_WIDE_ROW && columns % LP_GROUP == 0;
}

static bool has_kernel(const lp_operand *matrix) {
  const lp_codec *codec = &matrix->port.codec;
  const lp_block_shape block = matrix->scales.block;
  if (codec->format->padding_bits || (!matrix->converts && !codec->format->has_zero))
    return false;
  if (codec->bytes > 1)
    return !matrix->scales.with_terms &&
           (codec->decoding == LP_CODING_NATIVE || codec->decoding == LP_CODING_HALF ||
            codec->decoding == LP_CODING_UPPER);
  return !matrix->scales.with_terms || !matrix->along ||
         (block.depth >= LP_GROUP && !(block.depth & (block.depth - 1)) &&
          (block.lines == 1 || block.lines % LP_GROUP == 0));
}

/* The choice may depend on the instruction set only where the other way is exact too. */
bool lp_lines_serve(lp_factoring *factors, int64_t rows, int64_t columns, const lp_engine *engine,
                    const lp_task *task) {
  const lp_operand *matrix = &factors->y;
  const lp_format *format = matrix->port.codec.format;
  const int64_t depth = task->summed.loops->length;

  /* Each row decodes the matrix anew, which for a few is faster than scaling and packing it. */
  const int64_t most_rows = matrix->scales.with_terms ? 16 / format->bits : 1;
  if (rows > most_rows || task->summed.count > 1 || depth < LEAST_DEPTH || depth > MOST_DEPTH ||
      matrix->port.kernels->lane_bits != 32 || !has_whole_rows(matrix, columns, task))
    return false;

  /* Flipping the matrix's signs leaves an excess that is the same for all its lines. Bytes pay even
   * without their dot instruction, since the matrix is then not packed. */
  lp_factoring exchanged = {.x = factors->y, .y = factors->x};
  lp_factors_choose(&exchanged, engine->isa.extensions | LP_BYTE_DOTS, task);
  if (exchanged.kind == LP_FACTORS_I8 && matrix->along && format->kind != LP_FLOAT &&
      format->bits == 8)
    *factors = (lp_factoring){exchanged.y, exchanged.x, exchanged.kind, .unit = exchanged.unit};
  else if (task->steps[0].format.kind == LP_FLOAT && has_kernel(matrix) &&
           (exchanged.kind < LP_FACTORS_I16 || format->bits == 4))
    factors->kind = LP_FACTORS_REAL;
  else
    return false;
  factors->x.along = true;
  factors->splits_bytes = !(engine->isa.extensions & LP_BYTE_DOTS);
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

/* A matrix, its vectors and their sums. Pitches count lanes. */
typedef struct line_job {
  const lp_operand *matrix;
  const lp_factor_block *block;
  lp_factor_scratch scratch;
  char *vectors, *sums;
  int64_t rows, vector_pitch, sums_pitch;
} line_job;

/* Multiplies each vector by the part of the matrix that begins `line` and `k` into the block. */
static void multiply_part(const line_job *job, lp_line_product *product, int64_t line, int64_t k) {
  const lp_operand *matrix = job->matrix;
  const int64_t position = job->block->matrices.position + k * matrix->depth_stride +
                           (job->block->lines.start + line) * matrix->line_stride;
  product->codes = matrix->port.data + position * matrix->port.codec.format->bits / 8;
  for (int64_t row = 0; row < job->rows; row++) {
    product->vector = job->vectors + 4 * (row * job->vector_pitch + k);
    product->sums = job->sums + 4 * (row * job->sums_pitch + line);
    matrix->dots->multiply_lines(product);
  }
}

static void run_along(const line_job *job, lp_line_product *product) {
  static const float one = 1;
  const lp_interval lines = job->block->lines, depth = job->block->depth;
  product->scaled = (lp_scaled_runs){
      .scales = &one, .lines = lines.length, .length = depth.length, .run = MOST_DEPTH};
  for (int64_t done = 0; done < lines.length; done += product->scaled.lines) {
    const lp_interval some = {lines.start + done, lp_min(SCALED_LINES, lines.length - done)};
    if (job->matrix->scales.with_terms)
      product->scaled = lp_scales_load(&job->matrix->scales, some, depth, job->scratch.lanes,
                                       job->scratch.staging);
    multiply_part(job, product, done, 0);
  }
}

static void run_across(const line_job *job, lp_line_product *product) {
  const lp_scales *scales = &job->matrix->scales;
  const lp_interval lines = job->block->lines, depth = job->block->depth;
  const lp_scaled_lanes ones = {job->scratch.lanes, true, lines.length, lines};
  const int64_t run = scales->with_terms ? scales->block.depth : depth.length;
  memset(job->sums, 0, 4 * job->rows * job->sums_pitch);
  for (int64_t k = 0; k < depth.length; k += run) {
    job->matrix->port.kernels->fill(ones.lanes, 1, lines.length);
    if (scales->with_terms)
      lp_scales_apply_to_terms(scales, &ones, (lp_interval){k, 1}, job->scratch.spare,
                               job->scratch.staging);
    product->scaled = (lp_scaled_runs){
        .scales = ones.lanes, .lines = lines.length, .length = lp_min(run, depth.length - k)};
    multiply_part(job, product, 0, k);
  }
}

void lp_lines_multiply(char *sums, int64_t pitch, const lp_factoring *factors,
                       const lp_factor_block *x, const lp_factor_block *y, char *workspace) {
  const lp_operand *matrix = &factors->y;
  const int64_t depth = lp_round_up(y->depth.length, LP_LINE_SUMS);
  const int64_t scratch_bytes = 4 * lp_max(depth * SCALED_LINES / LP_GROUP, pitch);
  line_job job = {matrix, y, .sums = sums, .rows = x->lines.length, .sums_pitch = pitch};
  job.scratch = lp_factor_scratch_take(&workspace, scratch_bytes);
  job.vectors = workspace;
  job.vector_pitch = lp_round_up(depth / lp_factors_per_lane(factors->kind), LP_LINE_SUMS);
  pack_vectors(job.vectors, job.vector_pitch, factors, x, &job.scratch);

  const int bits = matrix->port.codec.format->bits;
  float table[LP_GROUP];
  if (bits == 4)
    make_table(table, matrix);
  lp_line_product product = {.kind = factors->kind,
                             .codec = &matrix->port.codec,
                             .table = table,
                             .flip = matrix->flip,
                             .splits_bytes = factors->splits_bytes,
                             .along = matrix->along,
                             .row_bytes = lp_operand_row_stride(matrix) * bits / 8,
                             .length_bytes = y->depth.length * bits / 8,
                             .upcoming = y->upcoming * bits / 8};
  (matrix->along ? run_along : run_across)(&job, &product);
}
