/* Times memcpy and OpenBLAS, each on one thread and on all, and keeps the faster. */
#include "yardsticks.h"

#include "plan.h"
#include "workers/timing.h"

#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };
/* As f32 or f64, it repeats into a normal number whose square is one too. */
enum { OPERAND_BYTE = 0x3f };
/* One thread cannot win at work that takes all of them longer than this. */
static const double MOST_SERIAL_SECONDS = 0.005;

typedef struct lp_yardstick_task {
  double (*work)(void *context);
  int64_t element_bytes, batches, m, n, k; /* a copy is of `n` elements */
  int threads;
  char *a, *b, *c;
} task;

static double copy(void *context) {
  const task *of = context;
  int64_t share = (of->n + of->threads - 1) / of->threads;
  if (of->threads == 1) {
    memcpy(of->c, of->b, of->n);
    return 0;
  }
#pragma omp parallel for
  for (int64_t first = 0; first < of->n; first += share)
    memcpy(of->c + first, of->b + first, lp_min(share, of->n - first));
  return 0;
}

static void multiply_batch(const task *of, int64_t batch) {
  int m = (int)of->m, n = (int)of->n, k = (int)of->k;
  int64_t start = batch * of->element_bytes;
  void *a = of->a + start * m * k, *b = of->b + start * k * n, *c = of->c + start * m * n;
  if (of->element_bytes == sizeof(double))
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
  else if (n == 1)
    cblas_sgemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, 0, c, 1);
  else if (m == 1)
    cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
  else
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
}

static double multiply(void *context) {
  const task *of = context;
  /* OpenBLAS shares one product between threads, but not from inside a parallel region. */
  if (of->batches == 1) {
    multiply_batch(of, 0);
    return 0;
  }
#pragma omp parallel for
  for (int64_t batch = 0; batch < of->batches; batch++)
    multiply_batch(of, batch);
  return 0;
}

static bool is_product(const lp_case *described, ptrdiff_t node) {
  return lp_operator_find(described->nodes[node].op)->is_matrix_product &&
         described->notes[node].demand != LP_MUST_REFUSE;
}

static void add_products(lp_yardstick *into, const lp_program *program, const lp_node *node,
                         int element_bytes) {
  for (int result = 0; result < node->result_count; result++) {
    lp_plan plan;
    lp_plan_build(&plan, program, node, result, NULL, NULL);
    if (!plan.result.count || !plan.term_count)
      continue;
    int64_t batches = plan.result.count / (plan.rows * plan.columns);
    arrput(into->tasks, ((task){multiply, element_bytes, batches, plan.rows, plan.columns,
                                .k = plan.term_count}));
    into->amount += 2 * (double)plan.result.count * (double)plan.term_count;
  }
}

static lp_yardstick plan_products(const lp_trial *trial, lp_span span, bool in_f64) {
  lp_yardstick products = {in_f64 ? "f64 GEMM" : "f32 GEMM", .unit = "GFLOP/s"};
  lp_program program = lp_trial_program(trial, span);
  for (int i = 0; i < span.count; i++)
    if (is_product(trial->described, span.first + i))
      add_products(&products, &program, &program.nodes[i], in_f64 ? sizeof(double) : sizeof(float));
  return products;
}

lp_yardstick lp_yardstick_plan(const lp_trial *trial, lp_span span, bool in_f64) {
  lp_span whole = {.count = (int)arrlen(trial->described->nodes)};
  lp_yardstick products = plan_products(trial, whole, in_f64);
  lp_yardstick_free(&products);
  if (products.amount > 0)
    return plan_products(trial, span, in_f64);

  lp_yardstick moved = {"copy", .unit = "GB/s"};
  LP_EACH(use, span.uses) {
    moved.amount += (double)trial->buffers[use->buffer].size * __builtin_popcount(use->flags);
  }
  arrput(moved.tasks, ((task){copy, 1, 1, 1, lp_max((int64_t)moved.amount / 2, 1), .k = 1}));
  return moved;
}

static size_t matrix_bytes(const task *of, int64_t rows, int64_t columns) {
  return (of->element_bytes * of->batches * rows * columns / ALIGNMENT + 1) * ALIGNMENT;
}

static void place_operands(task *of, lp_yardstick_memory *memory) {
  size_t a = matrix_bytes(of, of->m, of->k), b = matrix_bytes(of, of->k, of->n);
  size_t bytes = a + b + matrix_bytes(of, of->m, of->n);
  if (bytes > memory->bytes) {
    free(memory->data);
    *memory = (lp_yardstick_memory){aligned_alloc(ALIGNMENT, bytes), bytes};
    lp_fill_memory(memory->data, OPERAND_BYTE, bytes);
  } else if (of->work == multiply) { /* earlier results lie there */
    lp_fill_memory(memory->data, OPERAND_BYTE, a + b);
  }
  of->a = memory->data;
  of->b = of->a + a;
  of->c = of->b + b;
}

static double time_on(task *of, int threads) {
  int all = omp_get_max_threads();
  omp_set_num_threads(of->threads = threads);
  of->work(of);
  double seconds = lp_median_seconds(of->work, of);
  omp_set_num_threads(all);
  return seconds;
}

double lp_yardstick_time(lp_yardstick *yardstick, lp_yardstick_memory *memory) {
  double seconds = 0;
  LP_EACH(each, yardstick->tasks) {
    place_operands(each, memory);
    double shared = time_on(each, omp_get_max_threads());
    seconds += shared < MOST_SERIAL_SECONDS ? fmin(shared, time_on(each, 1)) : shared;
  }
  return seconds;
}

void lp_yardstick_free(lp_yardstick *yardstick) { arrfree(yardstick->tasks); }

const char *lp_yardstick_library(void) { return openblas_get_config(); }
