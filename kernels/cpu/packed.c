/* Copies codes narrower than a byte. Eight of them fill a whole number of bytes, so the middle of a
 * contiguous run moves by eights. */
#include "box.h"

#include <stdlib.h>
#include <string.h>

enum {
  PATCH_SIZE = 8192,
  PATCH_ROWS = 256,
  MOST_STEP = 8, /* between codes, for which moving the gaps too is faster than picking them out */
  LEAST_STEPPED = 24, /* codes that repay that */
};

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

/* Flips bits atomically, a word at a time where one is aligned. */
static void flip_bytes(uint8_t *bytes, const uint8_t *flips, int64_t count) {
  for (int64_t i = 0; i < count;)
    if ((uintptr_t)(bytes + i) % 8 == 0 && i + 8 <= count) {
      uint64_t eight;
      memcpy(&eight, flips + i, 8);
      if (eight)
        __atomic_fetch_xor((uint64_t *)(bytes + i), eight, __ATOMIC_RELAXED);
      i += 8;
    } else {
      if (flips[i])
        __atomic_fetch_xor(bytes + i, flips[i], __ATOMIC_RELAXED);
      i++;
    }
}

/* Codes that lie a few apart go through a patch of bytes, with their gaps. The patch begins a group
 * of eight. Packing flips the bits that differ, and so leaves the gaps to whoever owns them. */
static void copy_stepped(lp_extent run, int64_t position, uint8_t *tensor, uint8_t *array, int bits,
                         bool packs) {
  uint8_t patch[PATCH_SIZE], changed[PATCH_SIZE], flips[PATCH_SIZE];
  const int64_t last = position + (run.length - 1) * run.stride;
  const int64_t first = lp_min(position, last) & -8, span = lp_max(position, last) + 1 - first;
  lp_box in_patch;
  lp_box_start(&in_patch, position - first);
  lp_box_add(&in_patch, run.length, run.stride, run.pitch);
  unpack_run((packed_run){{span, 1, 1}, first, .eights = span / 8}, tensor, patch, bits);
  if (!packs) {
    lp_box_gather(&in_patch, (const char *)patch, (char *)array, 1);
    return;
  }
  const int64_t eights = lp_divide_up(span, 8);
  memset(patch + span, 0, 8 * eights - span);
  memcpy(changed, patch, 8 * eights);
  lp_box_scatter(&in_patch, (char *)changed, (const char *)array, 1);
  for (int64_t i = 0; i < 8 * eights; i++)
    changed[i] ^= patch[i];
  pack_run((packed_run){{8 * eights, 1, 1}, .eights = eights}, flips, changed, bits);
  flip_bytes(tensor + first / 8 * bits, flips, lp_divide_up(span * bits, 8));
}

static void copy_run(packed_run run, uint8_t *tensor, uint8_t *array, int bits, bool packs) {
  enum { PIECE = PATCH_SIZE / MOST_STEP - 2 }; /* with room for a group of eight at each end */
  const lp_extent whole = run.extent;
  if (run.eights || whole.length < LEAST_STEPPED || llabs(whole.stride) > MOST_STEP) {
    packs ? pack_run(run, tensor, array, bits) : unpack_run(run, tensor, array, bits);
    return;
  }
  for (int64_t done = 0; done < whole.length; done += PIECE)
    copy_stepped((lp_extent){lp_min(PIECE, whole.length - done), whole.stride, whole.pitch},
                 run.position + done * whole.stride, tensor, array + run.place + done * whole.pitch,
                 bits, packs);
}

static void copy_runs(const lp_box *box, uint8_t *tensor, uint8_t *array, int bits, bool packs) {
  lp_cursor cursor;
  lp_cursor_start(&cursor, box);
  do {
    for (int64_t row = 0; row < box->extents[1].length; row++)
      copy_run(run_at(box, &cursor, row), tensor, array, bits, packs);
  } while (lp_cursor_advance(&cursor, box));
}

/* A plane whose codes adjoin from row to row goes through a patch of bytes, which is transposed. */
static void copy_patch(lp_extent columns, lp_extent rows, int64_t position, uint8_t *tensor,
                       uint8_t *array, int bits, bool packs) {
  uint8_t patch[PATCH_SIZE];
  lp_box in_tensor, in_patch;
  lp_box_start(&in_tensor, position);
  lp_box_add(&in_tensor, rows.length, 1, 1);
  lp_box_add(&in_tensor, columns.length, columns.stride, rows.length);
  lp_box_start(&in_patch, 0);
  lp_box_add(&in_patch, columns.length, rows.length, columns.pitch);
  lp_box_add(&in_patch, rows.length, 1, rows.pitch);
  if (packs)
    lp_box_scatter(&in_patch, (char *)patch, (const char *)array, 1);
  copy_runs(&in_tensor, tensor, patch, bits, packs);
  if (!packs)
    lp_box_gather(&in_patch, (const char *)patch, (char *)array, 1);
}

static void copy_packed(const lp_box *given, uint8_t *tensor, uint8_t *array, int bits,
                        bool packs) {
  lp_box box;
  if (given->extents[0].stride != 1) {
    box = *given;
    lp_box_choose_rows(&box);
  }
  if (given->extents[0].stride == 1 || box.extents[1].stride != 1) {
    copy_runs(given, tensor, array, bits, packs);
    return;
  }
  const lp_extent columns = box.extents[0], rows = box.extents[1];
  const int64_t height = lp_min(rows.length, PATCH_ROWS), width = PATCH_SIZE / height & -LP_GROUP;
  lp_cursor cursor;
  lp_cursor_start(&cursor, &box);
  do {
    for (int64_t row = 0; row < rows.length; row += height)
      for (int64_t column = 0; column < columns.length; column += width)
        copy_patch(
            (lp_extent){lp_min(width, columns.length - column), columns.stride, columns.pitch},
            (lp_extent){lp_min(height, rows.length - row), 1, rows.pitch},
            cursor.position + row + column * columns.stride, tensor,
            array + cursor.place + row * rows.pitch + column * columns.pitch, bits, packs);
  } while (lp_cursor_advance(&cursor, &box));
}

void lp_box_unpack(const lp_box *box, const uint8_t *tensor, uint8_t *array, int bits) {
  copy_packed(box, (uint8_t *)tensor, array, bits, false);
}

void lp_box_pack(const lp_box *box, uint8_t *tensor, const uint8_t *array, int bits) {
  copy_packed(box, tensor, (uint8_t *)array, bits, true);
}
