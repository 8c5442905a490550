/* Multiplies a matrix by a vector or a few, reading each of the matrix's lines where it lies. */
#ifndef LPRUN_CPU_LINES_H
#define LPRUN_CPU_LINES_H

#include "factors.h"

enum { LP_WIDE_ROW = 256 }; /* adjoining lines that keep the vectors busy with one chain each */

/* Whether this serves `rows` of x and `columns` of y. If so it stands in for lp_factors_choose. */
bool lp_lines_serve(lp_factoring *factors, int64_t rows, int64_t columns, const lp_engine *engine,
                    const lp_task *task);

/* Gives whole groups of sums, in rows `pitch` apart. Each block has one matrix and all the depth.
 */
void lp_lines_multiply(char *sums, int64_t pitch, const lp_factoring *factors,
                       const lp_factor_block *x, const lp_factor_block *y, char *workspace);

#endif
