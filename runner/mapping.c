/* Gives back a file's pages as soon as they have been read. */
#include "mapping.h"

#include "vector.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Smaller tensors share their pages, which would then be fetched again for each. */
enum { LEAST_RELEASED_BYTES = 1 << 14 };

void lp_mapping_read(const void *mapped, size_t size, lp_piece_reader *reader, void *context) {
  for (size_t at = 0; at < size; at += LP_MAPPED_PIECE_BYTES) {
    const uint8_t *piece = (const uint8_t *)mapped + at;
    const size_t length = lp_min(size - at, LP_MAPPED_PIECE_BYTES);
    reader(context, at, piece, length);
    /* Linux maps the pages around one that is touched, and so again those of the piece before. */
    const uint8_t *start = at ? piece - LP_MAPPED_PIECE_BYTES : piece;
    start -= (uintptr_t)start % getpagesize();
    if (size >= LEAST_RELEASED_BYTES)
      madvise((void *)start, piece + length - start, MADV_DONTNEED);
  }
}

static void copy_piece(void *into, size_t at, const uint8_t *piece, size_t size) {
  memcpy((char *)into + at, piece, size);
}

void lp_mapping_copy(void *into, const void *mapped, size_t size) {
  lp_mapping_read(mapped, size, copy_piece, into);
}
