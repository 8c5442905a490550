/* A batch of matrix products or a scaled product, computed as a GEMM on one tensor core would. */
#ifndef LPRUN_EMULATED_PRODUCT_H
#define LPRUN_EMULATED_PRODUCT_H

#include "common/plan.h"
#include "tensor_core.h"

/* `buffers` holds the address of each of the plan's buffers. Returns false if memory runs out. */
bool lp_multiply_on_unit(const lp_unit *unit, const lp_task *product, uint8_t *const *buffers,
                         int threads);

#endif
