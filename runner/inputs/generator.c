/* Fills tensors from Philox, a tile at a time. Floating-point steps are IEEE's basic operations. */
#include "generator.h"

#include "awkward.h"
#include "fast/fast.h"
#include "mapping.h"
#include "normal.h"

#include <Random123/philox.h>
#include <assert.h>
#include <string.h>

typedef __int128 int128;

typedef struct filler {
  const lp_generator *generator;
  lp_view view;
  philox4x64_key_t key;
  uint64_t ordinal;
  uint64_t listed;        /* lp_generator_count */
  double least, greatest; /* the format's values at the ends of the range */
  uint64_t edges[LP_MAX_EDGES];
} filler;

static uint64_t last_code_index(const lp_format *format) {
  return format->kind == LP_BOOL ? 1 : lp_format_mask(format) >> format->padding_bits;
}

/* ---- Fitting ---- */

/* The values of a float format that lie in [low, high). */
static bool find_ends(const lp_format *format, double low, double high, double *least,
                      double *greatest) {
  uint64_t code;
  lp_format_round_double(format, low, (lp_rounding){LP_UP, .saturate = true}, &code);
  *least = lp_format_to_double(format, code);
  lp_format_round_double(format, nextafter(high, -INFINITY),
                         (lp_rounding){LP_DOWN, .saturate = true}, &code);
  *greatest = lp_format_to_double(format, code);
  return *least <= *greatest && *least >= low && *greatest < high;
}

static const char *fit_integers(lp_generator *generator, const lp_format *format, int128 low,
                                int128 high) {
  int128 least = -(int128)lp_format_least(format), end = (int128)lp_format_greatest(format) + 1;
  low = low < least ? least : low;
  high = high > end ? end : high;
  if (low >= high)
    return "has no value in that range";
  generator->kind = high - low > UINT64_MAX ? LP_GENERATE_CODES : LP_GENERATE_INTEGERS;
  generator->first = (int64_t)low;
  generator->count = (uint64_t)(high - low);
  return NULL;
}

static int128 ceiling(double value) { return (int128)ceil(fmin(fmax(value, -0x1p65), 0x1p65)); }

static const char *fit_range(lp_generator *generator, const lp_format *format) {
  bool is_uniform = generator->kind == LP_GENERATE_UNIFORM;
  int128 end = (int128)generator->first + generator->count;
  if (!lp_format_is_float(format) && is_uniform)
    return fit_integers(generator, format, ceiling(generator->low), ceiling(generator->high));
  if (!lp_format_is_float(format))
    return generator->scale == 1 ? fit_integers(generator, format, generator->first, end)
                                 : "takes no scale";
  if (!is_uniform) {
    generator->low = (double)generator->first * generator->scale;
    generator->high = (double)end * generator->scale;
  }
  double least, greatest;
  if (!find_ends(format, generator->low, generator->high, &least, &greatest))
    return "has no value in that range";
  /* Otherwise what lies past the format's ends would pile up on them. */
  generator->low = fmax(generator->low, lp_format_to_double(format, lp_format_least(format)));
  if (generator->high > 2 * lp_format_largest(format))
    generator->high = nextafter(lp_format_largest(format), INFINITY);
  return NULL;
}

const char *lp_generator_fit(lp_generator *generator, const lp_format *format) {
  if (generator->kind == LP_GENERATE_UNIFORM || generator->kind == LP_GENERATE_INTEGERS)
    return fit_range(generator, format);
  if (generator->kind != LP_GENERATE_EVERY)
    return NULL;
  uint64_t first = (uint64_t)generator->first, last = last_code_index(format);
  if (first > last || (generator->count && generator->count - 1 > last - first))
    return "has fewer codes";
  if (generator->count == 0)
    generator->count = last - first + (last - first < UINT64_MAX);
  return NULL;
}

uint64_t lp_generator_count(const lp_generator *generator, const lp_format *format) {
  uint64_t edges[LP_MAX_EDGES];
  switch (generator->kind) {
  case LP_GENERATE_EDGES: return lp_edges_list(format, edges);
  case LP_GENERATE_MIDPOINTS: return lp_midpoint_count(generator->target);
  case LP_GENERATE_BINADES: return lp_binade_count(format);
  case LP_GENERATE_STICKY: return lp_sticky_count(format);
  case LP_GENERATE_EVERY:
  case LP_GENERATE_LITERAL: return generator->count;
  default: return 0;
  }
}

/* ---- Drawing ---- */

/* Gives each element its own `width` bits of the stream, at the top of a word. */
LP_INLINE void draw(const filler *from, int64_t first, int count, int width, uint64_t *words) {
  union {
    philox4x64_ctr_t blocks[LP_TILE / 4];
    uint16_t quarters[4 * LP_TILE];
    uint32_t halves[2 * LP_TILE];
    uint64_t wholes[LP_TILE];
  } stream;
  const int per_block = 256 / width;
  for (int block = 0; block * per_block < count; block++) {
    philox4x64_ctr_t counter = {{first / per_block + block, from->ordinal, 0, 0}};
    stream.blocks[block] = philox4x64(counter, from->key);
  }
  for (int i = 0; i < count; i++)
    words[i] = width == 64   ? stream.wholes[i]
               : width == 32 ? (uint64_t)stream.halves[i] << 32
                             : (uint64_t)stream.quarters[i] << 48;
}

/* A word's top 53 bits, as a fraction of 1. */
LP_INLINE double unit_of(uint64_t word) {
  return lp_from_bits(lp_to_bits(1) | word >> 12) - 1 + (word >> 11 & 1 ? 0x1p-53 : 0);
}

LP_INLINE void draw_integers(const filler *from, int64_t first, int count, uint64_t *words) {
  const uint64_t low = (uint64_t)from->generator->first, span = from->generator->count;
  if (span <= 1 << 16) {
    if (span <= 1 << 8)
      draw(from, first, count, 16, words);
    else
      draw(from, first, count, 32, words);
    for (int i = 0; i < count; i++)
      words[i] = low + ((words[i] >> 32) * (uint32_t)span >> 32);
  } else {
    draw(from, first, count, 64, words);
    for (int i = 0; i < count; i++)
      words[i] = low + (uint64_t)((unsigned __int128)words[i] * span >> 64);
  }
}

LP_INLINE void shape_normal(const filler *from, int count, const uint64_t *words,
                            double *restrict values) {
  const double *quantiles = lp_normal_quantiles();
  const double mean = from->generator->low, deviation = from->generator->high;
  const uint64_t keeps_sign = from->view.format->has_sign ? UINT64_MAX : UINT64_MAX >> 1;
  for (int i = 0; i < count; i++) {
    uint64_t cell = words[i] << 1 >> 53;
    double x = quantiles[cell] + (quantiles[cell + 1] - quantiles[cell]) * unit_of(words[i] << 12);
    x = lp_from_bits(lp_to_bits(x) | (words[i] >> 63 << 63));
    values[i] = lp_from_bits(lp_to_bits(mean + deviation * x) & keeps_sign);
  }
}

LP_CLONES static void draw_numbers(const filler *from, int64_t first, int count, uint64_t *codes) {
  const lp_generator generator = *from->generator;
  const lp_format *format = from->view.format;
  _Alignas(64) uint64_t words[LP_TILE], marks[LP_TILE];
  memset(marks, 0, count * sizeof *marks);
  _Alignas(64) double values[LP_TILE];
  if (generator.kind == LP_GENERATE_INTEGERS)
    draw_integers(from, first, count, words);
  else if (format->bits == 64)
    draw(from, first, count, 64, words);
  else if (format->bits > 8)
    draw(from, first, count, 32, words);
  else
    draw(from, first, count, 16, words);

  if (generator.kind == LP_GENERATE_NORMAL) {
    shape_normal(from, count, words, values);
  } else if (!lp_format_is_float(format)) {
    lp_tile_round_integers(format, (lp_rounding){0}, true, count, words, codes, marks);
    return;
  } else {
    const double least = from->least, greatest = from->greatest;
    const double half_width = generator.high / 2 - generator.low / 2; /* which cannot overflow */
    if (generator.kind == LP_GENERATE_INTEGERS)
      for (int i = 0; i < count; i++)
        values[i] = (double)(int64_t)words[i] * generator.scale;
    else
      for (int i = 0; i < count; i++)
        values[i] = generator.low + half_width * unit_of(words[i]) + half_width * unit_of(words[i]);
    for (int i = 0; i < count; i++)
      values[i] = values[i] < least ? least : values[i] > greatest ? greatest : values[i];
  }
  lp_tile_round(format, (lp_rounding){.saturate = true}, count, values, codes, marks);
}

static uint64_t listed_code(const filler *from, uint64_t index) {
  const lp_format *format = from->view.format, *target = from->generator->target;
  switch (from->generator->kind) {
  case LP_GENERATE_MIDPOINTS: return lp_midpoint_code(format, target, index);
  case LP_GENERATE_BINADES: return lp_binade_code(format, index);
  case LP_GENERATE_STICKY: return lp_sticky_code(format, target, index);
  // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): edges are listed for their kind
  default: return from->edges[index];
  }
}

/* A tensor with room for the whole list begins with it. Every other element is a random pick. */
static void draw_listed(const filler *from, int64_t first, int count, uint64_t *codes) {
  assert(from->listed > 0);
  draw(from, first, count, 64, codes);
  bool has_room = (uint64_t)from->view.count >= from->listed;
  for (int i = 0; i < count; i++) {
    uint64_t index = first + i;
    if (!has_room || index >= from->listed)
      index = codes[i] % from->listed;
    codes[i] = listed_code(from, index);
  }
}

LP_CLONES static void count_through(const filler *from, int64_t first, int count,
                                    uint64_t *restrict codes) {
  const lp_generator *generator = from->generator;
  const uint64_t start = (uint64_t)generator->first, padding = from->view.format->padding_bits;
  assert(from->listed > 0);
  uint64_t index = (uint64_t)first % from->listed;
  for (int at = 0, length; at < count; at += length, index = 0) {
    length =
        from->listed - index < (uint64_t)(count - at) ? (int)(from->listed - index) : count - at;
    if (generator->codes)
      memcpy(codes + at, generator->codes + index, length * sizeof *codes);
    else
      for (int64_t i = 0; i < length; i++)
        codes[at + i] = (start + index + i) << padding;
  }
}

/* Sweeps spend much of their time here, so a tile of codes in order goes in narrow lanes. */
LP_CLONES static bool count_in_words(const filler *from, int64_t first, int count) {
  const uint32_t start = from->generator->first + first, padding = from->view.format->padding_bits;
  if (from->view.format->bits > 32 || (uint64_t)first + count > from->listed)
    return false;
  _Alignas(64) uint32_t codes[LP_TILE];
  for (int i = 0; i < LP_TILE; i++)
    codes[i] = (start + i) << padding;
  lp_view_store_words(&from->view, first, count, codes);
  return true;
}

static void fill_tile(const void *context, int64_t first, int count) {
  const filler *from = context;
  const lp_format *format = from->view.format;
  if (from->generator->kind == LP_GENERATE_EVERY && count_in_words(from, first, count))
    return;
  _Alignas(64) uint64_t codes[LP_TILE];
  switch (from->generator->kind) {
  case LP_GENERATE_EDGES:
  case LP_GENERATE_BINADES:
  case LP_GENERATE_STICKY:
  case LP_GENERATE_MIDPOINTS: draw_listed(from, first, count, codes); break;
  case LP_GENERATE_EVERY:
  case LP_GENERATE_LITERAL: count_through(from, first, count, codes); break;
  case LP_GENERATE_CODES:
    draw(from, first, count, 64, codes);
    for (int i = 0; i < count; i++)
      codes[i] = (codes[i] & last_code_index(format)) << format->padding_bits;
    break;
  default: draw_numbers(from, first, count, codes);
  }
  lp_view_store(&from->view, first, count, codes);
}

void lp_generator_fill(const lp_generator *generator, const lp_tensor *tensor, void *data,
                       lp_hash key, uint64_t ordinal) {
  if (generator->kind == LP_GENERATE_STORED) {
    lp_mapping_copy(data, generator->stored, lp_tensor_count(tensor) * tensor->format.bits / 8);
    return;
  }
  lp_tensor distinct = *tensor;
  for (int axis = 0; axis < distinct.rank; axis++)
    if (distinct.strides[axis] == 0)
      distinct.shape[axis] = lp_min(distinct.shape[axis], 1);

  filler from;
  from.generator = generator;
  from.view = lp_view_of(&distinct, data);
  from.key = (philox4x64_key_t){{key.low, key.high}};
  from.ordinal = ordinal;
  from.least = from.greatest = 0;
  from.listed = generator->kind == LP_GENERATE_EDGES
                    ? (uint64_t)lp_edges_list(&tensor->format, from.edges)
                    : lp_generator_count(generator, &tensor->format);
  bool has_range =
      generator->kind == LP_GENERATE_UNIFORM || generator->kind == LP_GENERATE_INTEGERS;
  if (has_range && lp_format_is_float(&tensor->format))
    find_ends(&tensor->format, generator->low, generator->high, &from.least, &from.greatest);

  /* Where elements share a position, the last one wins, so they go in order. */
  lp_share(from.view.count, LP_TILE, !lp_tensor_may_overlap_itself(&distinct), fill_tile, &from);
}
