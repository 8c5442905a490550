/* Reads a mapped file a piece at a time, so that its pages do not stay in lprun's memory. */
#ifndef LPRUN_RUNNER_MAPPING_H
#define LPRUN_RUNNER_MAPPING_H

#include <stddef.h>
#include <stdint.h>

/* Holds a whole number of any format's elements. */
enum { LP_MAPPED_PIECE_BYTES = 3 << 20 };

typedef void lp_piece_reader(void *context, size_t at, const uint8_t *piece, size_t size);

/* `mapped` lies in a read-only mapping of a file. The pieces come in order. */
void lp_mapping_read(const void *mapped, size_t size, lp_piece_reader *reader, void *context);
void lp_mapping_copy(void *into, const void *mapped, size_t size);

#endif
