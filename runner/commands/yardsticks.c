/* Times memcpy and OpenBLAS, each on one thread and on all, and keeps the faster. */
#include "yardsticks.h"

#include "plan.h"
#include "workers/timing.h"

#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

typedef struct task {
  int threads;
  int64_t batches, m, n, k; /* a copy has only `n`, in floats */
  float *a, *b, *c;
} task;

static double copy(void *context) {
  const task *of = context;
  int64_t share = (of->n + of->threads - 1) / of->threads;
#pragma omp parallel for num_threads(of->threads) if (of->threads > 1)
  for (int64_t first = 0; first < of->n; first += share)
    memcpy(of->c + first, of->a + first, lp_min(share, of->n - first) * sizeof(float));
  return 0;
}

static double multiply(void *context) {
  const task *of = context;
  int m = (int)of->m, n = (int)of->n, k = (int)of->k;
  /* OpenBLAS shares one product between threads, but not from inside a parallel region. */
#pragma omp parallel for if (of->threads > 1 && of->batches > 1)
  for (int64_t i = 0; i < of->batches; i++) {
    const float *a = of->a + i * m * k, *b = of->b + i * k * n;
    float *c = of->c + i * m * n;
    if (n == 1)
      cblas_sgemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, 0, c, 1);
    else if (m == 1)
      cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
    else
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
  }
  return 0;
}

static float *ones(int64_t count) {
  float *values = aligned_alloc(64, (count / 16 + 1) * 64);
  for (int64_t i = 0; i < count; i++)
    values[i] = 1;
  return values;
}

static double fastest(double (*work)(void *), task *of) {
  int all = omp_get_max_threads(), choices[] = {1, all};
  double best = INFINITY;
  for (int i = 0; i < 2; i++) {
    omp_set_num_threads(of->threads = choices[i]);
    work(of);
    best = fmin(best, lp_median_seconds(work, of));
  }
  free(of->a);
  free(of->b);
  free(of->c);
  return best;
}

static void add_product(lp_yardstick *total, const lp_plan *plan) {
  if (!plan->result.count || !plan->term_count)
    return;
  task gemm = {.m = plan->rows, .n = plan->columns, .k = plan->term_count};
  gemm.batches = plan->result.count / (gemm.m * gemm.n);
  gemm.a = ones(gemm.batches * gemm.m * gemm.k);
  gemm.b = ones(gemm.batches * gemm.k * gemm.n);
  gemm.c = ones(plan->result.count);
  total->amount += 2 * (double)plan->result.count * (double)gemm.k;
  total->seconds += fastest(multiply, &gemm);
}

lp_yardstick lp_yardstick_measure(const lp_case *described, double bytes) {
  lp_yardstick products = {"f32 GEMM", "GFLOP/s", 0, 0};
  lp_buffer *buffers = calloc(arrlenu(described->storages) + 1, sizeof *buffers);
  lp_program program = {described->nodes, described->tensors, buffers,
                        .attributes = described->attributes};
  for (ptrdiff_t i = 0; i < arrlen(described->nodes); i++) {
    const lp_node *node = &described->nodes[i];
    if (!lp_operator_find(node->op)->is_matrix_product ||
        described->notes[i].demand == LP_MUST_REFUSE)
      continue;
    for (int result = 0; result < node->result_count; result++) {
      lp_plan plan;
      lp_plan_build(&plan, &program, node, result, NULL, NULL);
      add_product(&products, &plan);
    }
  }
  free(buffers);
  if (products.amount > 0)
    return products;

  task moved = {.n = lp_max((int64_t)(bytes / 2 / sizeof(float)), 1)};
  moved.a = ones(moved.n);
  moved.c = ones(moved.n);
  return (lp_yardstick){"copy", "GB/s", bytes, fastest(copy, &moved)};
}

const char *lp_yardstick_library(void) { return openblas_get_config(); }
