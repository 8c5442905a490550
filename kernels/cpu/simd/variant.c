/* One table of kernels. CMake compiles this file for each instruction set and lane width. */
#include "convert.h"
#include "round.h"
#include "sums.h"
#include "terms.h"

static void stream(void *to, const void *from, int64_t bytes) {
  char *target = to;
  const char *source = from;
  int64_t done = lp_min(bytes, (int64_t)(-(uintptr_t)to % LP_VECTOR_BYTES));
  if (done)
    memcpy(target, source, done);
  for (; done + LP_VECTOR_BYTES <= bytes; done += LP_VECTOR_BYTES)
    stream_store(target + done, load(source + done, 0));
  if (done < bytes)
    memcpy(target + done, source + done, bytes - done);
}

static void fence(void) { stream_fence(); }

const lp_kernels LP_TABLE = {
    .lane_bits = LP_LANE_BITS,
    .panel_columns = PANEL_VECTORS * LANES > LP_GROUP ? PANEL_VECTORS *LANES : LP_GROUP,
    .decode = decode,
    .encode = encode,
    .round = round_trip,
    .real_term = real_term,
    .integer_term = integer_term,
    .real_from_integer = real_from_integer,
    .integer_from_real = integer_from_real,
    .truth = truth,
    .clamp = clamp,
    .accumulate = accumulate,
    .multiply = multiply,
    .stream = stream,
    .fence = fence,
};
