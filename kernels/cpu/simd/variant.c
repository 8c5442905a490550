/* One table of kernels. CMake compiles this file for each instruction set and lane width. */
#include "conclude.h"
#include "convert.h"
#include "passes.h"
#include "products.h"
#include "round.h"
#include "select.h"
#include "sums.h"
#include "terms.h"
#include "wide_terms.h"

static void stream(void *to, const void *from, int64_t bytes) {
  char *target = to;
  const char *source = from;
  find_pages_ahead(target, bytes);
  int64_t done = lp_min(bytes, (int64_t)(-(uintptr_t)to % LP_VECTOR_BYTES));
  if (done)
    memcpy(target, source, done);
  for (; done + LP_VECTOR_BYTES <= bytes; done += LP_VECTOR_BYTES)
    stream_store(target + done, load(source + done, 0));
  if (done < bytes)
    memcpy(target + done, source + done, bytes - done);
}

static void fill(void *to, double value, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i, (words)constant((real)value));
}

static void fence(void) { stream_fence(); }

extern const lp_strip_kernels LP_STRIPS;

const lp_kernels LP_TABLE = {
    .lane_bits = LP_LANE_BITS,
    .lanes = LANES,
    .panel_columns = PANEL_VECTORS * LANES > LP_GROUP ? PANEL_VECTORS *LANES : LP_GROUP,
    .decode = decode,
    .encode = encode,
    .fill = fill,
    .strips = &LP_STRIPS,
    .round = round_trip,
    .real_term = real_term,
    .wide_term = LP_LANE_BITS == 64 ? wide_term : NULL,
    .selection = selection,
    .real_from_integer = real_from_integer,
    .integer_from_real = integer_from_real,
    .clamp = clamp,
    .accumulate = accumulate,
    .multiply = multiply,
    .scale_runs = scale_runs,
    .finish_product = finish_product,
    .passes_take_codes = TAKES_CODES,
    .pass = run_pass,
    .conclude = conclude,
    .stream = stream,
    .fence = fence,
};
