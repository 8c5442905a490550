/* XXH3 over chunks. Each chunk is seeded by its place and the results are added, so that any
 * number of threads gives the same hash. */
#include "hash.h"

#include "fast/fast.h"
#include "fast/words.h"

#include <inttypes.h>
#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* the same hashes, on the widest vectors that the processor has */
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "codes are hashed as they are stored");

enum { CHUNK_BYTES = 1 << 18, CHUNK_ELEMENTS = 4096 };

lp_hash lp_hash_bytes(const void *data, size_t size, uint64_t seed) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, seed);
  return (lp_hash){hash.low64, hash.high64};
}

void lp_hash_extend(lp_hash *hash, lp_hash next) {
  lp_hash pair[] = {*hash, next};
  *hash = lp_hash_bytes(pair, sizeof pair, 0);
}

lp_hash lp_hash_memory(const void *data, size_t size) {
  if (size <= CHUNK_BYTES)
    return lp_hash_bytes(data, size, 0);
  uint64_t low = 0, high = 0;
#pragma omp parallel for reduction(+ : low, high)
  for (size_t at = 0; at < size; at += CHUNK_BYTES) {
    lp_hash chunk = lp_hash_bytes((const char *)data + at, lp_min(size - at, CHUNK_BYTES), at);
    low += chunk.low;
    high += chunk.high;
  }
  return (lp_hash){low, high};
}

#define COPY_WITH_ONE_NAN(type)                                                                    \
  for (int i = 0; i < count; i++) {                                                                \
    type code = ((const type *)from)[i];                                                           \
    ((type *)to)[i] = (type)(code & mask) > (type)last ? (type)nan : code;                         \
  }

/* Works at the codes' own width, so that it keeps up with memory. */
LP_CLONES static void copy_with_one_nan(const lp_format *format, int count,
                                        const void *restrict from, void *restrict to) {
  const uint64_t mask = lp_format_magnitude_mask(format), last = lp_format_last_number(format);
  const uint64_t nan = lp_format_nan(format);
  switch (format->bits) {
  case 8: COPY_WITH_ONE_NAN(uint8_t) break;
  case 16: COPY_WITH_ONE_NAN(uint16_t) break;
  case 32: COPY_WITH_ONE_NAN(uint32_t) break;
  default: COPY_WITH_ONE_NAN(uint64_t)
  }
}

static void gather(const lp_view *from, int64_t first, int count, const lp_view *to, int at) {
  if (from->format->bits == 64) {
    lp_view_load(from, first, count, (uint64_t *)to->data + at);
    lp_tile_unify_nans(from->format, count, (uint64_t *)to->data + at);
    return;
  }
  _Alignas(64) uint32_t codes[LP_TILE];
  lp_view_load_words(from, first, count, codes);
  lp_words_unify_nans(from->format, count, codes);
  lp_view_store_words(to, at, count, codes);
}

static lp_hash hash_chunk(const lp_view *view, int64_t first) {
  _Alignas(64) uint64_t chunk[CHUNK_ELEMENTS];
  const int count = (int)lp_min(view->count - first, CHUNK_ELEMENTS);
  /* A packed element takes a byte here. */
  lp_view gathered = lp_view_at(view->format->bits < 8 ? lp_u8 : view->format, chunk, 0);
  lp_view_append(&gathered, CHUNK_ELEMENTS, 1);
  const size_t width = gathered.format->bits / 8;
  if (view->rank == 1 && view->strides[0] == 1 && view->format->bits >= 8) {
    const char *in_place = (const char *)view->data + (view->offset + first) * width;
    if (!lp_format_has_nan(view->format))
      return lp_hash_bytes(in_place, count * width, first);
    copy_with_one_nan(view->format, count, in_place, chunk);
  } else {
    for (int at = 0; at < count; at += LP_TILE)
      gather(view, first + at, (int)lp_min(count - at, LP_TILE), &gathered, at);
  }
  return lp_hash_bytes(chunk, count * width, first);
}

static lp_hash add_chunks(const lp_view *view) {
  if (view->count > 0 && view->count <= CHUNK_ELEMENTS)
    return hash_chunk(view, 0);
  uint64_t low = 0, high = 0;
#pragma omp parallel for reduction(+ : low, high) if (view->count >= LP_PARALLEL_WORK)
  for (int64_t first = 0; first < view->count; first += CHUNK_ELEMENTS) {
    lp_hash chunk = hash_chunk(view, first);
    low += chunk.low;
    high += chunk.high;
  }
  return (lp_hash){low, high};
}

lp_hash lp_hash_tensor(const lp_tensor *tensor, void *data) {
  lp_view view = lp_view_of(tensor, data);
  lp_hash hash =
      lp_hash_bytes(&tensor->format.kind, sizeof(lp_format) - offsetof(lp_format, kind), 0);
  lp_hash_extend(&hash, lp_hash_bytes(tensor->shape, tensor->rank * sizeof *tensor->shape, 0));
  lp_hash_extend(&hash, add_chunks(&view));
  return hash;
}

lp_hash_text lp_hash_to_text(lp_hash hash) {
  lp_hash_text text;
  snprintf(text.text, sizeof text.text, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
  return text;
}
