/* Writes random programs, for each family of operators. */
#ifndef LPRUN_CPU_TESTS_AUTHORS_H
#define LPRUN_CPU_TESTS_AUTHORS_H

#include "sketch.h"

enum { SMALL = 3000, LARGE = 1 << 19 };

/* Adds about `size` elements' worth of work to a sketch. All but a chain are one node. */
typedef void author(sketch *draft, int64_t size);

author write_cast, write_arithmetic, write_pointwise, write_reduction, write_maximum, write_rows,
    write_product, write_scaled_product, write_quantization, write_chain;

#endif
