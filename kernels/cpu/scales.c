/* Reads the scales of a product, and applies them. */
#include "scales.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void lp_scales_open(lp_scales *scales, const lp_engine *engine, const lp_kernels *kernels,
                    const lp_task *task, int slot) {
  const int side = slot - LP_SCALED_X_SCALES;
  scales->with_terms = scales->with_sums = false;
  if (!lp_task_has(task, slot))
    return;
  const lp_block_shape block = task->scaling.blocks[side];
  const lp_loop *depth = task->summed.loops;
  *scales = (lp_scales){lp_port_of(engine, kernels, &task->slots[slot], task->steps),
                        block,
                        task->slots[slot].offset,
                        task->outer.loops[side].strides[slot],
                        depth->strides[slot],
                        block.depth < depth->length,
                        block.depth >= depth->length};
}

/* Gives each of the lines its scale in one block of depth. */
static void load_factors(const lp_scales *scales, lp_interval lines, int64_t depth_block,
                         lp_row_array *factors) {
  const int64_t side = scales->block.lines, bytes = scales->port.kernels->lane_bits / 8;
  for (int64_t done = 0, count; done < lines.length; done += count) {
    int64_t line = lines.start + done;
    count = side == 1 ? lines.length : lp_min(side - line % side, lines.length - done);
    lp_row_array part;
    lp_port_load_run(
        &scales->port,
        scales->offset + line / side * scales->line_stride + depth_block * scales->depth_stride,
        side == 1 ? scales->line_stride : 0, count, count == lines.length ? factors : &part);
    if (count < lines.length)
      memcpy(factors->lanes + done * bytes, &part, count * bytes);
  }
}

static void rescale(const lp_scales *scales, const lp_scaled_lanes *sheet, lp_interval places,
                    int64_t depth_block) {
  const lp_kernels *kernels = scales->port.kernels;
  const int64_t bytes = kernels->lane_bits / 8;
  lp_row_facts facts;
  for (int64_t done = 0; done < sheet->lines.length; done += LP_PORT_RUN) {
    lp_interval lines = {sheet->lines.start + done,
                         lp_min(LP_PORT_RUN, sheet->lines.length - done)};
    char *lanes = sheet->lanes + bytes * (sheet->across ? places.start * sheet->pitch + done
                                                        : done * sheet->pitch + places.start);
    load_factors(scales, lines, depth_block, &facts.factor);
    kernels->pass(&(lp_pass){LP_PASS_RESCALE, .across = sheet->across, .rows = lines.length,
                             .length = places.length, .lanes = {lanes, sheet->pitch},
                             .facts = &facts});
  }
}

/* They are read in the direction that they lie in memory. */
lp_scaled_runs lp_scales_load(const lp_scales *scales, lp_interval lines, lp_interval depth,
                              char *lanes, char *staging) {
  const lp_block_shape block = scales->block;
  const int64_t first = depth.start / block.depth;
  if (block.lines > 1)
    lines.length = lp_min(lines.length, block.lines - lines.start % block.lines);
  const lp_extent axes[2] = {
      {lines.length, scales->line_stride, 0},
      {(depth.start + depth.length - 1) / block.depth + 1 - first, scales->depth_stride, 0}};
  const bool along = block.lines > 1 || llabs(scales->depth_stride) < llabs(scales->line_stride);
  const int64_t pitch = block.lines > 1 ? 0 : axes[along].length;
  lp_box box;
  lp_box_start(&box, scales->offset + lines.start / block.lines * scales->line_stride +
                         first * scales->depth_stride);
  lp_box_add(&box, axes[along].length, axes[along].stride, 1);
  if (pitch)
    lp_box_add(&box, axes[!along].length, axes[!along].stride, pitch);
  lp_port_load(&scales->port, &box, lanes, staging);
  return (lp_scaled_runs){.scales = lanes,
                          .lines = lines.length,
                          .length = depth.length,
                          .first_run = (first + 1) * block.depth - depth.start,
                          .run = block.depth,
                          .line_pitch = along ? pitch : 1,
                          .run_pitch = along ? 1 : pitch};
}

void lp_scales_apply_to_terms(const lp_scales *scales, const lp_scaled_lanes *terms,
                              lp_interval depth, char *spare, char *staging) {
  const lp_kernels *kernels = scales->port.kernels;
  for (int64_t done = 0, count; terms->across && done < depth.length; done += count) {
    const int64_t k = depth.start + done, side = scales->block.depth;
    count = lp_min(side - k % side, depth.length - done);
    rescale(scales, terms, (lp_interval){done, count}, k / side);
  }
  for (int64_t done = 0; !terms->across && done < terms->lines.length;) {
    const lp_interval rest = {terms->lines.start + done, terms->lines.length - done};
    lp_scaled_runs runs = lp_scales_load(scales, rest, depth, spare, staging);
    runs.lanes = terms->lanes + done * terms->pitch * kernels->lane_bits / 8;
    kernels->scale_runs(&runs);
    done += runs.lines;
  }
}

void lp_scales_apply_to_sums(const lp_scales *scales, const lp_scaled_lanes *sums, int64_t length) {
  if (scales->with_sums)
    rescale(scales, sums, (lp_interval){0, length}, 0);
}

/* Two such scales leave room in f32 for the values of f16, and for their sum. A tiny scale, as a
 * block of zeros has, needs no room: it underflows only what f32 could not hold unquantized. */
enum { MODERATE_EXPONENT = 36 };
static const float LARGEST_MODERATE_SCALE = (float)(INT64_C(1) << MODERATE_EXPONENT);

static bool are_moderate(const lp_port *port, int64_t position, lp_extent run) {
  uint8_t extreme = 0;
  if (port->codec.decoding == LP_CODING_POWER && run.stride == 1) { /* the many scales of MX */
    const uint8_t *codes = (const uint8_t *)port->data + position;
    for (int64_t i = 0; i < run.length; i++) /* NaN's code wraps to 0 */
      extreme |= (uint8_t)(codes[i] + 1) > 128 + MODERATE_EXPONENT;
    return !extreme;
  }
  float values[LP_PORT_RUN + LP_GROUP];
  for (int64_t done = 0; done < run.length; done += LP_PORT_RUN) {
    const int64_t count = lp_min(LP_PORT_RUN, run.length - done);
    lp_port_load_run(port, position + done * run.stride, run.stride, count, values);
    for (int64_t i = 0; i < count; i++)
      extreme |= fabsf(values[i]) > LARGEST_MODERATE_SCALE;
  }
  return !extreme;
}

bool lp_scales_are_moderate(const lp_engine *engine, const lp_task *task, int slot) {
  if (!lp_task_has(task, slot) ||
      lp_format_largest_real(&task->slots[slot].format) <= LARGEST_MODERATE_SCALE)
    return true;
  lp_scales scales;
  lp_scales_open(&scales, engine, engine->isa.lanes_32, task, slot);
  const int64_t lines = task->outer.loops[slot - LP_SCALED_X_SCALES].length;
  const lp_extent axes[2] = {
      {lp_divide_up(lines, scales.block.lines), scales.line_stride, 0},
      {lp_divide_up(task->summed.loops->length, scales.block.depth), scales.depth_stride, 0}};
  const bool along_depth =
      axes[0].length == 1 || (axes[1].stride == 1 && axes[1].length >= LP_GROUP);
  const lp_extent inner = axes[along_depth], outer = axes[!along_depth];
  for (int64_t i = 0; i < outer.length; i++)
    if (!are_moderate(&scales.port, scales.offset + i * outer.stride, inner))
      return false;
  return true;
}
