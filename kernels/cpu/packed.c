/* Copies codes narrower than a byte. Eight of them fill a whole number of bytes, so the middle of a
 * contiguous run moves by eights. */
#include "box.h"

#include <string.h>

static uint8_t read_code(const uint8_t *tensor, int64_t position, int bits) {
  const uint8_t *byte = tensor + (position * bits >> 3);
  int shift = (int)(position * bits & 7);
  unsigned window = shift + bits > 8 ? byte[0] | byte[1] << 8 : byte[0];
  return window >> shift & ((1U << bits) - 1);
}

/* Flips only this code's bits, atomically, since another thread may own the rest of the byte. */
static void write_code(uint8_t *tensor, int64_t position, int bits, uint8_t code) {
  uint8_t *byte = tensor + (position * bits >> 3);
  unsigned flips = (unsigned)(read_code(tensor, position, bits) ^ code) << (position * bits & 7);
  for (; flips; flips >>= 8)
    __atomic_fetch_xor(byte++, (uint8_t)flips, __ATOMIC_RELAXED);
}

/* The low `bits` of each field of `field_bits`. */
static inline uint64_t low_bits(int bits, int field_bits) {
  return UINT64_MAX / (UINT64_MAX >> (64 - field_bits)) * ((UINT64_C(1) << bits) - 1);
}

/* Moves eight packed codes apart in three rounds, halving the groups each time. */
static inline uint64_t spread(uint64_t codes, int bits) {
  for (int group = 4; group >= 1; group /= 2) {
    uint64_t kept = low_bits(group * bits, 16 * group);
    codes = (codes & kept) | (codes >> group * bits & kept) << 8 * group;
  }
  return codes;
}

static inline uint64_t squeeze(uint64_t codes, int bits) {
  for (int group = 1; group <= 4; group *= 2) {
    uint64_t kept = low_bits(group * bits, 16 * group);
    codes = (codes & kept) | (codes >> 8 * group & kept) << group * bits;
  }
  return codes;
}

/* Compilers vectorise the loops over nibbles. Other widths read a whole word wherever the run has
 * one left. */
static inline void unpack_eights(uint8_t *restrict array, const uint8_t *restrict packed,
                                 int64_t eights, int bits) {
  for (int64_t i = 0; bits == 4 && i < 4 * eights; i++) {
    array[2 * i] = packed[i] & 15;
    array[2 * i + 1] = packed[i] >> 4;
  }
  for (int64_t i = 0; bits != 4 && i < eights; i++) {
    uint64_t codes = 0;
    if ((eights - i) * bits >= 8)
      memcpy(&codes, packed + i * bits, 8);
    else
      memcpy(&codes, packed + i * bits, bits);
    codes = spread(codes, bits);
    memcpy(array + 8 * i, &codes, 8);
  }
}

static inline void pack_eights(uint8_t *restrict packed, const uint8_t *restrict array,
                               int64_t eights, int bits) {
  for (int64_t i = 0; bits == 4 && i < 4 * eights; i++)
    packed[i] = array[2 * i] | array[2 * i + 1] << 4;
  for (int64_t i = 0; bits != 4 && i < eights; i++) {
    uint64_t codes;
    memcpy(&codes, array + 8 * i, 8);
    codes = squeeze(codes, bits);
    memcpy(packed + i * bits, &codes, bits);
  }
}

/* One row of a box. `eights` groups of eight begin `head` elements in. */
typedef struct packed_run {
  lp_extent extent;
  int64_t position, place, head, eights;
} packed_run;

static packed_run run_at(const lp_box *box, const lp_cursor *cursor, int64_t row) {
  packed_run run = {box->extents[0], cursor->position + row * box->extents[1].stride,
                    cursor->place + row * box->extents[1].pitch, 0, 0};
  if (run.extent.stride == 1 && run.extent.pitch == 1) {
    run.head = lp_min(-run.position & 7, run.extent.length);
    run.eights = (run.extent.length - run.head) / 8;
  }
  return run;
}

/* Counts the elements outside the eights. */
static int64_t skip_eights(const packed_run *run, int64_t index) {
  return index == run->head ? index + 8 * run->eights : index;
}

static void unpack_run(packed_run run, const uint8_t *tensor, uint8_t *array, int bits) {
  const uint8_t *packed = tensor + (run.position + run.head) / 8 * bits;
  if (bits == 6)
    unpack_eights(array + run.place + run.head, packed, run.eights, 6);
  else
    unpack_eights(array + run.place + run.head, packed, run.eights, bits);
  for (int64_t i = skip_eights(&run, 0); i < run.extent.length; i = skip_eights(&run, i + 1))
    array[run.place + i * run.extent.pitch] =
        read_code(tensor, run.position + i * run.extent.stride, bits);
}

static void pack_run(packed_run run, uint8_t *tensor, const uint8_t *array, int bits) {
  uint8_t *packed = tensor + (run.position + run.head) / 8 * bits;
  if (bits == 6)
    pack_eights(packed, array + run.place + run.head, run.eights, 6);
  else
    pack_eights(packed, array + run.place + run.head, run.eights, bits);
  for (int64_t i = skip_eights(&run, 0); i < run.extent.length; i = skip_eights(&run, i + 1))
    write_code(tensor, run.position + i * run.extent.stride, bits,
               array[run.place + i * run.extent.pitch]);
}

void lp_box_unpack(const lp_box *box, const uint8_t *tensor, uint8_t *array, int bits) {
  lp_cursor cursor;
  lp_cursor_start(&cursor, box);
  do {
    for (int64_t row = 0; row < box->extents[1].length; row++)
      unpack_run(run_at(box, &cursor, row), tensor, array, bits);
  } while (lp_cursor_advance(&cursor, box));
}

void lp_box_pack(const lp_box *box, uint8_t *tensor, const uint8_t *array, int bits) {
  lp_cursor cursor;
  lp_cursor_start(&cursor, box);
  do {
    for (int64_t row = 0; row < box->extents[1].length; row++)
      pack_run(run_at(box, &cursor, row), tensor, array, bits);
  } while (lp_cursor_advance(&cursor, box));
}
