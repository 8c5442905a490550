/* Lays a product's factors out as its panels want them: copied, interleaved or transposed. */
#include "../dots.h"
#include "square.h"

/* Bits of bf16. Products of two factors this large are multiples of 2^-126, and so is every sum of
 * them: none is subnormal, so it does not matter that the dot instruction would flush one. */
enum { LEAST_BF16_FACTOR = (127 - 56) << 7 };

static const word EACH_HALF = 0x10001;

/* Gives a lane its packed form. The top bit of a half of `tiny` tells of a factor that is. */
INLINE words finish_lane(words lane, lp_factor_kind kind, word flip, words *tiny) {
  if (kind != LP_FACTORS_BF16)
    return lane ^ flip;
  words magnitudes = lane & 0x7fff * EACH_HALF;
  *tiny |=
      (magnitudes + 0x7fff * EACH_HALF) & ~(magnitudes + (0x8000 - LEAST_BF16_FACTOR) * EACH_HALF);
  return lane << 16 | lane >> 16;
}

INLINE void copy_lines(const lp_arrangement *job, const char *from, word *to, lp_factor_kind kind,
                       words *tiny) {
  const int64_t bytes = job->depth * LANE_BYTES / lp_factors_per_lane(kind);
  const bool adjoin = job->row_bytes == bytes && bytes % LANE_BYTES == 0;
  const int64_t length = adjoin ? bytes * job->lines : bytes;
  for (int64_t line = 0; line < (adjoin ? 1 : job->lines); line++) {
    for (int64_t done = 0; done < length; done += LP_VECTOR_BYTES) {
      if (job->upcoming)
        fetch_ahead(from + done, job->upcoming);
      store((char *)to + done, 0,
            finish_lane(load_up_to(from + done, length - done), kind, job->flip, tiny));
    }
    from += job->row_bytes;
    to += job->to.line_pitch;
  }
}

INLINE words widen_up_to(const char *from, int64_t count, int bytes) {
  if (bytes == LANE_BYTES)
    return load_up_to(from, count * bytes);
  if (count >= LANES)
    return widen(from, bytes);
  const words codes = load_up_to(from, count * bytes);
  return widen(&codes, bytes);
}

INLINE void interleave_rows(const lp_arrangement *job, const char *from, word *to,
                            lp_factor_kind kind, words *tiny) {
  const int parts = lp_factors_per_lane(kind), bytes = LANE_BYTES / parts;
  const int64_t panel = job->to.depth_pitch, panel_rest = job->to.panel_pitch - panel;
  for (int64_t k = 0; k < job->depth; k += parts, from += parts * job->row_bytes, to += panel)
    for (int64_t line = 0, place = 0, panel_end = panel; line < job->lines; line += LANES) {
      words lane = {0};
#pragma GCC unroll 4
      for (int i = 0; i < parts; i++)
        if (k + i < job->depth)
          lane |= widen_up_to(from + i * job->row_bytes + line * bytes, job->lines - line, bytes)
                  << 8 * bytes * i;
      if (job->upcoming) /* each of the lane's rows in turn */
        fetch_ahead(from + line / LANES % parts * job->row_bytes + line * bytes, job->upcoming);
      if (line == panel_end) {
        place += panel_rest;
        panel_end += panel;
      }
      store(to, place + line, finish_lane(lane, kind, job->flip, tiny));
    }
}

INLINE void transpose_lines(const lp_arrangement *job, const char *from, word *to,
                            lp_factor_kind kind, words *tiny) {
  const int64_t bytes = job->depth * LANE_BYTES / lp_factors_per_lane(kind);
  const int64_t panel = job->to.depth_pitch, depth = lp_divide_up(bytes, LANE_BYTES);
  for (int64_t line = 0, panel_end = panel; line < job->lines; line += LANES) {
    if (line == panel_end) {
      to += job->to.panel_pitch - panel;
      panel_end += panel;
    }
    for (int64_t k = 0; k < depth; k += LANES) {
      words square[LANES];
      load_transposed(square, from + line * job->row_bytes + k * LANE_BYTES, job->row_bytes,
                      job->lines - line, bytes - k * LANE_BYTES);
      for (int i = 0; job->upcoming && i < LANES; i++)
        fetch_ahead(from + (line + i) * job->row_bytes + k * LANE_BYTES, job->upcoming);
      word *row = to + k * panel + line;
#pragma GCC unroll 16
      for (int i = 0; i < LANES; i++, row = next_row(row, panel * LANE_BYTES)) {
        if (i == depth - k)
          break;
        store(row, 0, finish_lane(square[i], kind, 0, tiny));
      }
    }
  }
}

INLINE bool arrange_as(const lp_arrangement *given, lp_factor_kind kind) {
  const lp_arrangement job = *given;
  words tiny = {0};
  for (int64_t matrix = 0; matrix < job.count; matrix++) {
    const char *from = job.from + matrix * job.matrix_bytes;
    word *to = (word *)job.to.lanes + matrix * job.to.matrix_pitch;
    if (job.stays_along)
      copy_lines(&job, from, to, kind, &tiny);
    else if (job.along)
      transpose_lines(&job, from, to, kind, &tiny);
    else
      interleave_rows(&job, from, to, kind, &tiny);
  }
  word any = 0;
  for (int i = 0; i < LANES; i++)
    any |= tiny[i];
  return !(any & 0x8000 * EACH_HALF);
}

static bool arrange(const lp_arrangement *job) {
  switch (job->kind) {
#ifdef LP_DOTS_BF16
  case LP_FACTORS_BF16: return arrange_as(job, LP_FACTORS_BF16);
#endif
  case LP_FACTORS_I16: return arrange_as(job, LP_FACTORS_I16);
  case LP_FACTORS_I8: return arrange_as(job, LP_FACTORS_I8);
  default: return arrange_as(job, LP_FACTORS_REAL);
  }
}
