/* Packs a product's operands. Each is read in the direction that it lies in memory, and only then
 * turned, as whole lanes. */
#include "factors.h"

#include <math.h>
#include <stdlib.h>

enum { BF16_PRECISION = 8 };

void lp_operand_open(lp_operand *operand, const lp_engine *engine, const lp_kernels *kernels,
                     const lp_task *task, int slot) {
  const lp_loop *lines = &task->outer.loops[task->outer.count - 2 + slot - LP_SCALED_X];
  const lp_loop *depth = &task->summed.loops[task->summed.count - 1];
  const int64_t line_gap = lines->length > 1 ? llabs(lines->strides[slot]) : 0;
  const int64_t depth_gap = depth->length > 1 ? llabs(depth->strides[slot]) : 0;
  *operand = (lp_operand){.port = lp_port_of(engine, kernels, &task->slots[slot], task->steps),
                          .dots = engine->isa.dots,
                          .slot = slot,
                          .offset = task->slots[slot].offset,
                          .line_stride = lines->strides[slot],
                          .depth_stride = depth->strides[slot],
                          .along = !line_gap || (depth_gap && depth_gap < line_gap),
                          .converts = task->slots[slot].format.kind != LP_FLOAT &&
                                      task->steps[0].format.kind == LP_FLOAT};
  lp_scales_open(&operand->scales, engine, kernels, task, slot - LP_SCALED_X + LP_SCALED_X_SCALES);
}

/* A format's values as multiples of its least step. */
typedef struct whole_range {
  double least, most;
  float multiplier; /* 0 for an integer format */
} whole_range;

static whole_range range_of(const lp_operand *operand) {
  const lp_format *format = operand->port.codec.format;
  if (format->kind != LP_FLOAT)
    return (whole_range){(double)lp_format_least_integer(format),
                         (double)lp_format_largest_integer(format), 0};
  if (format->specials != LP_SPECIALS_NONE || !format->has_zero)
    return (whole_range){-INFINITY, INFINITY, 0};
  const float multiplier = ldexpf(1, format->bias + format->fraction_bits - 1);
  const double most = lp_format_largest_real(format) * multiplier;
  return (whole_range){-most, most, multiplier};
}

static bool lies_within(whole_range range, double least, double most) {
  return range.least >= least && range.most <= most;
}

/* Every instruction set has integer factors, so a real product may take them even where a sum of
 * reals would round. It does for values of a byte, if 32 bits hold their sums. */
static bool suit_integers(whole_range x, whole_range y, const lp_task *task) {
  if (task->steps[0].format.kind != LP_FLOAT)
    return lies_within(x, INT16_MIN, INT16_MAX) && lies_within(y, INT16_MIN, INT16_MAX);
  return lies_within(x, INT8_MIN, UINT8_MAX) && lies_within(y, INT8_MIN, UINT8_MAX) &&
         (x.most + 1) * (y.most + 1) * (double)lp_nest_size(&task->summed) <= INT32_MAX;
}

static int precision_of(const lp_format *format) {
  return format->kind == LP_FLOAT ? format->fraction_bits + 1 : format->bits;
}

static bool suits_bf16(const lp_operand *operand) {
  const int scale =
      operand->scales.with_terms ? precision_of(operand->scales.port.codec.format) : 1;
  return precision_of(operand->port.codec.format) + (scale > 1 ? scale : 0) <= BF16_PRECISION;
}

static void choose_integers(lp_factoring *factors, whole_range x, whole_range y, bool has_dots) {
  factors->x.converts = factors->y.converts = false;
  factors->x.multiplier = x.multiplier;
  factors->y.multiplier = y.multiplier;
  const bool is_signed = lies_within(x, INT8_MIN, INT8_MAX),
             is_unsigned = lies_within(x, 0, UINT8_MAX);
  const bool bytes = has_dots && (is_signed || is_unsigned) && lies_within(y, INT8_MIN, INT8_MAX);
  factors->kind = bytes ? LP_FACTORS_I8 : LP_FACTORS_I16;
  if (bytes && !(factors->x.dots->takes_unsigned_x ? is_unsigned : is_signed))
    factors->x.flip = 0x80808080;
}

void lp_factors_choose(lp_factoring *factors, unsigned extensions, const lp_task *task) {
  const lp_operand *x = &factors->x, *y = &factors->y;
  const bool reals = task->steps[0].format.kind == LP_FLOAT;
  factors->kind = reals ? LP_FACTORS_REAL : LP_FACTORS_INTEGER;
  if (x->port.kernels->lane_bits != 32)
    return;
  const whole_range xs = range_of(x), ys = range_of(y);
  if (!x->scales.with_terms && !y->scales.with_terms && suit_integers(xs, ys, task)) {
    choose_integers(factors, xs, ys, extensions & LP_BYTE_DOTS);
    factors->unit =
        reals ? 1 / (xs.multiplier ? xs.multiplier : 1) / (ys.multiplier ? ys.multiplier : 1) : 0;
  } else if (reals && extensions & LP_BF16_DOTS && suits_bf16(x) && suits_bf16(y)) {
    factors->kind = LP_FACTORS_BF16;
  }
}

/* Some of a block's lines and depth, and their place in an array of rows. */
typedef struct piece {
  lp_interval lines, depth;
  bool along;
  int64_t pitch, matrix_pitch;
} piece;

static void find_piece(lp_box *box, const lp_operand *operand, const lp_factor_block *block,
                       const piece *part) {
  const lp_extent axes[2] = {{part->lines.length, operand->line_stride, 0},
                             {part->depth.length, operand->depth_stride, 0}};
  lp_box_start(box, block->matrices.position + part->lines.start * operand->line_stride +
                        part->depth.start * operand->depth_stride);
  lp_box_add(box, axes[part->along].length, axes[part->along].stride, 1);
  lp_box_add(box, axes[!part->along].length, axes[!part->along].stride, part->pitch);
  for (int i = 0; i < block->matrices.rank; i++) {
    const lp_extent *extent = &block->matrices.extents[i];
    lp_box_add(box, extent->length, extent->stride, extent->pitch * part->matrix_pitch);
  }
  if (block->upcoming)
    box->upcoming = lp_port_upcoming(&operand->port, box, block->upcoming);
}

/* Returns the number of lanes. */
static int64_t load_piece(char *lanes, const lp_operand *operand, const lp_factor_block *block,
                          const piece *part, const lp_factor_scratch *scratch) {
  lp_box box;
  find_piece(&box, operand, block, part);
  const int64_t count = lp_box_reach(&box);
  lp_port_load(&operand->port, &box, operand->converts ? scratch->spare : lanes, scratch->staging);
  if (operand->converts)
    operand->port.kernels->real_from_integer(lanes, scratch->spare, count,
                                             operand->port.codec.format, LP_TO_NEAREST_EVEN);
  if (operand->scales.with_terms)
    lp_scales_apply_to_terms(&operand->scales,
                             &(lp_scaled_lanes){lanes, !part->along, part->pitch, part->lines},
                             part->depth, scratch->spare, scratch->staging);
  return count;
}

static bool are_codes_factors(const lp_operand *operand, lp_factor_kind kind) {
  const lp_codec *codec = &operand->port.codec;
  if (operand->converts || operand->scales.with_terms || operand->multiplier != 0 ||
      codec->format->bits * lp_factors_per_lane(kind) != 32)
    return false;
  if (kind == LP_FACTORS_BF16)
    return codec->decoding == LP_CODING_UPPER && !codec->format->padding_bits;
  return codec->decoding == LP_CODING_NATIVE || codec->decoding == LP_CODING_INTEGER;
}

/* Gives the arrangement a piece to read, as dense factors. */
static void stage_piece(lp_arrangement *job, const lp_operand *operand,
                        const lp_factor_block *block, piece *part,
                        const lp_factor_scratch *scratch) {
  const int bytes = 4 / lp_factors_per_lane(job->kind);
  part->pitch = part->along ? part->depth.length : lp_round_up(part->lines.length, LP_GROUP);
  part->matrix_pitch = part->pitch * (part->along ? part->lines : part->depth).length;
  if (are_codes_factors(operand, job->kind)) {
    lp_box box;
    find_piece(&box, operand, block, part);
    lp_box_gather(&box, operand->port.data, scratch->lanes, bytes);
  } else {
    const int64_t count = load_piece(scratch->lanes, operand, block, part, scratch);
    if (bytes < 4)
      operand->dots->shorten(job->kind, scratch->lanes, count, operand->multiplier);
  }
  job->from = scratch->lanes;
  job->row_bytes = part->pitch * bytes;
  job->matrix_bytes = part->matrix_pitch * bytes;
  job->lines = part->lines.length;
  job->depth = part->depth.length;
}

/* Takes a few rows at a time through the first-level cache. */
static bool arrange_in_pieces(lp_arrangement job, const lp_operand *operand,
                              const lp_factor_block *block, const lp_factor_scratch *scratch) {
  const lp_panels to = job.to;
  const int64_t parts = lp_factors_per_lane(job.kind);
  const int64_t rows = job.along ? job.lines : job.depth;
  const int64_t grain = job.along && !job.stays_along ? to.depth_pitch : LP_GROUP;
  const int64_t fitting =
      LP_STAGED_FACTORS / (job.along ? job.depth : lp_round_up(job.lines, LP_GROUP));
  const int64_t most = job.count > 1 ? rows : lp_max(fitting / grain * grain, LP_GROUP);
  for (int64_t row = 0; row < rows; row += most) {
    piece part = {block->lines, block->depth, job.along, 0, 0};
    lp_interval *cut = job.along ? &part.lines : &part.depth;
    *cut = (lp_interval){cut->start + row, lp_min(most, rows - row)};
    const int64_t place = job.stays_along ? row * to.line_pitch
                          : job.along     ? row / grain * to.panel_pitch + row % grain
                                          : row / parts * to.depth_pitch;
    job.to.lanes = to.lanes + 4 * place;
    stage_piece(&job, operand, block, &part, scratch);
    if (!operand->dots->arrange(&job))
      return false;
  }
  return true;
}

/* Lanes that hold one factor are loaded straight into place, if that turns nothing or they have no
 * other way. */
static void load_panels(const lp_panels *to, const lp_operand *operand,
                        const lp_factor_block *block, bool along,
                        const lp_factor_scratch *scratch) {
  const int64_t width = along ? block->lines.length : to->depth_pitch;
  const int64_t line_bytes = block->depth.length * operand->port.kernels->lane_bits / 8;
  for (int64_t line = 0; line < block->lines.length; line += width) {
    const piece part = {{block->lines.start + line, lp_min(width, block->lines.length - line)},
                        block->depth,
                        along,
                        along ? to->line_pitch : to->depth_pitch,
                        to->matrix_pitch};
    load_piece(to->lanes + line * line_bytes, operand, block, &part, scratch);
  }
}

bool lp_factors_pack(lp_panels *to, const lp_operand *operand, const lp_factor_block *block,
                     lp_factor_kind kind, const lp_factor_scratch *scratch) {
  const int parts = lp_factors_per_lane(kind);
  const int64_t lines = block->lines.length, depth = lp_divide_up(block->depth.length, parts);
  const int64_t panel = block->panel ? block->panel : lp_round_up(lines, LP_GROUP);
  const bool stays_along = operand->along && !block->panel;
  *to = stays_along
            ? (lp_panels){to->lanes, depth, 1, lines * depth, 0}
            : (lp_panels){to->lanes, 1, panel, lp_round_up(lines, panel) * depth, panel * depth};
  const bool has_its_shape = stays_along || (!operand->along && lines <= panel);
  if (parts == 1 && (has_its_shape || operand->port.kernels->lane_bits != 32)) {
    load_panels(to, operand, block, stays_along, scratch);
    return true;
  }
  const int64_t bytes = operand->port.codec.bytes;
  const lp_arrangement job = {.kind = kind,
                              .from = operand->port.data,
                              .row_bytes = lp_operand_row_stride(operand) * bytes,
                              .matrix_bytes = block->matrices.extents[0].stride * bytes,
                              .along = operand->along,
                              .stays_along = stays_along,
                              .flip = operand->flip,
                              .count = lp_box_reach(&block->matrices),
                              .lines = lines,
                              .depth = block->depth.length,
                              .to = *to};
  if (!are_codes_factors(operand, kind) || block->matrices.rank > 1 ||
      (operand->along ? operand->depth_stride : operand->line_stride) != 1)
    return arrange_in_pieces(job, operand, block, scratch);
  lp_arrangement direct = job;
  direct.upcoming = block->upcoming * bytes;
  direct.from += (block->matrices.position + block->lines.start * operand->line_stride +
                  block->depth.start * operand->depth_stride) *
                 bytes;
  return operand->dots->arrange(&direct);
}
