/* What all planners ask about a task's slots: their codecs, addresses and layouts. */
#include "schedule.h"

/* f32 arithmetic, rounded again, is right for these, and their range is far from f32's ends. */
static bool is_small_float(const lp_format *format) {
  return (format->bits == 8 || format->bits == 4) && format->has_sign && format->has_zero &&
         !format->padding_bits && format->fraction_bits > 0 && format->exponent_bits <= 5 &&
         format->bias >= 0 && format->bias < 32;
}

static lp_codec choose_float_codec(const lp_device *device, const lp_format *format,
                                   bool saturate) {
  if (lp_format_is_fp8(format) && device->capability >= LP_FIRST_FP8_CAPABILITY)
    return lp_formats_match(format, &lp_e4m3fn) ? LP_CODEC_E4M3 : LP_CODEC_E5M2;
  if (is_small_float(format))
    return format->bits == 8 ? LP_CODEC_FLOAT8 : LP_CODEC_FLOAT4;
  if (saturate)
    return LP_CODEC_NONE;
  return lp_formats_match(format, &lp_f64)    ? LP_CODEC_RAW64
         : lp_formats_match(format, &lp_f32)  ? LP_CODEC_F32
         : lp_formats_match(format, &lp_f16)  ? LP_CODEC_F16
         : lp_formats_match(format, &lp_bf16) ? LP_CODEC_BF16
                                              : LP_CODEC_NONE;
}

/* Registers hold signed integers, so u32 and u64 have no codec. */
static lp_codec choose_integer_codec(const lp_format *format) {
  if (format->kind == LP_UNSIGNED && format->bits >= 32)
    return LP_CODEC_NONE;
  switch (format->bits) {
  case 4: return LP_CODEC_INT4;
  case 8: return LP_CODEC_INT8;
  case 16: return LP_CODEC_INT16;
  case 32: return LP_CODEC_INT32;
  case 64: return LP_CODEC_RAW64;
  default: return LP_CODEC_NONE;
  }
}

lp_place lp_place_format(const lp_schedule *schedule, const lp_format *format,
                         lp_rounding_mode rounding, bool saturate) {
  if (format->bits > 64) /* a kernel's own record */
    return (lp_place){.coding.bits = format->bits};
  lp_place place = {.coding = lp_describe_coding(format, rounding, saturate)};
  if (format->kind != LP_FLOAT)
    place.codec = choose_integer_codec(format);
  else if (rounding == LP_TO_NEAREST_EVEN)
    place.codec = choose_float_codec(schedule->device, format, saturate);
  return place;
}

lp_place lp_place_slot(const lp_schedule *schedule, const lp_task *task, int slot) {
  if (task->slots[slot].buffer == LP_NO_TENSOR)
    return (lp_place){0};
  const lp_step *last = &task->steps[task->step_count - 1];
  lp_place place =
      lp_place_format(schedule, &task->slots[slot].format,
                      slot ? LP_TO_NEAREST_EVEN : last->rounding, slot == 0 && last->saturate);
  place.data = schedule->memory.buffers[task->slots[slot].buffer].data;
  place.offset = task->slots[slot].offset;
  return place;
}

bool lp_slot_has_runs(const lp_task *task, int slot, const lp_loop *loop, int run) {
  const lp_nest *nests[] = {&task->outer, &task->summed};
  for (int i = 0; i < 2; i++)
    for (const lp_loop *other = nests[i]->loops; other < nests[i]->loops + nests[i]->count; other++)
      if (other != loop && other->length > 1 && other->strides[slot] % run != 0)
        return false;
  return loop->strides[slot] == 1 && task->slots[slot].offset % run == 0;
}

bool lp_sum_may_wrap(const lp_task *task) {
  int term_bits = task->slots[1].format.bits * (task->slot_count - 1);
  return !task->steps[0].saturate || term_bits + lp_ceil_log2(lp_nest_size(&task->summed)) < 64;
}

void lp_drop_unit_loops(lp_nest *nest) {
  int kept = 0;
  for (int i = 0; i < nest->count; i++)
    if (nest->loops[i].length != 1)
      nest->loops[kept++] = nest->loops[i];
  nest->count = kept;
}

int64_t lp_lay_out(lp_nest *nest, int slot, int64_t stride) {
  for (int i = nest->count - 1; i >= 0; i--) {
    nest->loops[i].strides[slot] = stride;
    stride *= nest->loops[i].length;
  }
  return stride;
}
