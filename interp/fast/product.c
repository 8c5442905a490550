/* Cuts matrix products into blocks, and rounds their sums ever more finely until each is proven. */
#include "block.h"
#include "fast.h"
#include "integer_sums.h"
#include "narrowing.h"
#include "scaled.h"

#include <omp.h>
#include <string.h>

enum {
  SCRATCH_BYTES = 1 << 28, /* for all threads */
  REFINED_SHARE = 64,      /* one exact sum costs about as much as this many fine ones */
};

/* How a plan is cut. A job is one block, or as many whole matrices as fit in a tile. */
typedef struct cut {
  lp_block_size size;
  int64_t matrices, matrices_in_job;
  int64_t row_jobs, column_jobs, jobs;
  bool is_fine;
} cut;

/* ---- One job ---- */

LP_CLONES static int round_tile(lp_sums *sums, lp_tile *tile) {
  const lp_sum_rule *rule = sums->rule;
  const int count = tile->count;
  if (rule->plan->is_integer) {
    _Alignas(64) uint64_t totals[LP_TILE];
    const int wrapped = lp_sums_wrap(rule->plan) ? count : 0;
    memcpy(totals, sums->high, wrapped * sizeof *totals);
    for (int i = wrapped; i < count; i++)
      totals[i] = (int64_t)sums->high[i];
    lp_round_integer_sums(sums, totals, tile);
    return 0;
  }
  if (rule->scaled)
    lp_scaled_finish(sums, tile->first, count);
  lp_sums_round(sums, count, tile->codes, tile->marks);
  uint64_t unproven = 0;
  for (int i = 0; i < count; i++)
    unproven += tile->marks[i] & LP_MARK_UNPROVEN;
  return (int)(unproven / LP_MARK_UNPROVEN);
}

static void deliver(lp_sums *sums, lp_tile *tile, bool is_known, lp_sink sink) {
  if (is_known)
    lp_fast_deliver_sums(sums, tile, sink);
  else
    lp_fast_sum_tile(sums->rule, tile->first, tile->count, sink);
}

static void compute_block(lp_block *block, const cut *by, int64_t first, int height, int width,
                          lp_sink sink) {
  const int64_t columns = block->rule->plan->columns;
  const int rows_in_tile = width == columns ? LP_TILE / width : 1;
  lp_sums sums;
  lp_tile tile;
  sums.rule = block->rule;
  lp_block_add_up(block, first, height, width, by->is_fine);
  for (int row = 0, unproven = 0; row < height;) {
    const int rows = (int)lp_min(height - row, rows_in_tile);
    lp_tile_start(&tile, first + row * columns, rows * width, &sums);
    const bool is_known = lp_block_read(block, row, rows, &sums, 0);
    unproven += round_tile(&sums, &tile);
    if (!block->is_fine && unproven > height * width / REFINED_SHARE) {
      lp_block_add_up(block, first, height, width, true);
    } else {
      deliver(&sums, &tile, is_known, sink);
      row += rows;
    }
  }
}

static void compute_matrices(lp_block *block, const cut *by, int64_t first, int count,
                             lp_sink sink) {
  const int height = by->size.height, width = by->size.width, area = height * width;
  lp_sums sums;
  lp_tile tile;
  sums.rule = block->rule;
  lp_tile_start(&tile, first, count * area, &sums);
  for (bool is_fine = by->is_fine;; is_fine = true) {
    bool is_known = true;
    for (int at = 0; at < tile.count; at += area) {
      lp_block_add_up(block, first + at, height, width, is_fine);
      is_known &= lp_block_read(block, 0, height, &sums, at);
    }
    if (round_tile(&sums, &tile) <= tile.count / REFINED_SHARE || is_fine) {
      deliver(&sums, &tile, is_known, sink);
      return;
    }
  }
}

static void compute_job(lp_block *block, const cut *by, int64_t job, lp_sink sink) {
  const int64_t rows = block->rule->plan->rows, columns = block->rule->plan->columns;
  const int64_t column = job % by->column_jobs * by->size.width;
  const int64_t row = job / by->column_jobs % by->row_jobs * by->size.height;
  const int64_t matrix = job / by->column_jobs / by->row_jobs * by->matrices_in_job;
  const int64_t first = (matrix * rows + row) * columns + column;
  if (by->matrices_in_job > 1)
    compute_matrices(block, by, first, (int)lp_min(by->matrices - matrix, by->matrices_in_job),
                     sink);
  else
    compute_block(block, by, first, (int)lp_min(rows - row, by->size.height),
                  (int)lp_min(columns - column, by->size.width), sink);
}

/* ---- The cut ---- */

static int64_t count_parts(int64_t length, int64_t part) { return (length - 1) / part + 1; }

/* Parts of equal length, so that the last is no sliver. */
static int even_part(int64_t length, int most, int multiple) {
  int64_t part = count_parts(length, count_parts(length, most));
  return (int)lp_min(count_parts(part, multiple) * multiple, length);
}

static cut cut_within(const lp_plan *plan, lp_block_size most) {
  const int64_t area = plan->rows * plan->columns;
  cut by = {.size = {even_part(plan->rows, most.height, LP_STRIP),
                     even_part(plan->columns, most.width, LP_PATCH_WIDTH),
                     even_part(plan->term_count, most.depth, LP_STRIP)},
            .matrices = plan->result.count / area};
  by.row_jobs = count_parts(plan->rows, by.size.height);
  by.column_jobs = count_parts(plan->columns, by.size.width);
  by.matrices_in_job = by.row_jobs * by.column_jobs == 1 ? lp_max(LP_TILE / area, 1) : 1;
  by.jobs = count_parts(by.matrices, by.matrices_in_job) * by.row_jobs * by.column_jobs;
  return by;
}

/* Large blocks decode each factor less often. They shrink until every thread has work and room. */
static cut choose_cut(const lp_sum_rule *rule, int threads) {
  const lp_plan *plan = rule->plan;
  lp_block_size most = {256, 256, 128};
  cut by = cut_within(plan, most);
  while (lp_max(by.size.height, by.size.width) > 2 * LP_PATCH_WIDTH &&
         (by.jobs < threads || lp_block_bytes(rule, by.size) * threads > SCRATCH_BYTES)) {
    if (by.size.height >= by.size.width)
      most.height /= 2;
    else
      most.width /= 2;
    by = cut_within(plan, most);
  }
  /* f32's 24 bits and exponents, twice over, fit f64. An f64 result needs finer sums. */
  by.is_fine = !plan->is_integer &&
               (plan->factors[0].tensor->format.bits > 32 ||
                plan->factors[1].tensor->format.bits > 32 || plan->result.format->bits > 32);
  return by;
}

/* Batches that share their second factor are the rows of one matrix, if they are evenly spaced. */
static void stack_batches(lp_plan *plan) {
  const lp_view *x = &plan->factors[0].by_result, *y = &plan->factors[1].by_result;
  const int rank = plan->columns > 1 ? 2 : 1;
  const int64_t rows = plan->result.count / plan->columns;
  if (x->rank == rank && y->rank == rank && x->shape[0] == rows && y->shape[0] == rows &&
      y->strides[0] == 0)
    plan->rows = rows;
}

static bool is_suitable(const lp_plan *plan) {
  const int64_t area = plan->rows * plan->columns;
  return area >= 8 && area * plan->term_count >= 256 &&
         (plan->is_integer || !lp_plan_narrows_products(plan) || lp_narrowing_suits(plan));
}

bool lp_fast_product(const lp_plan *given, lp_sink sink) {
  if (!given->call.op->is_matrix_product)
    return false;
  lp_plan plan = *given;
  stack_batches(&plan);
  if (!is_suitable(&plan))
    return false;
  lp_sum_rule rule = lp_sum_rule_of(&plan);
  lp_scaled scaled;
  lp_scaled_attach(&scaled, &rule);
  const bool is_large = plan.result.count >= LP_PARALLEL_WORK * 16 / (plan.term_count + 64);
  const int threads = is_large && !omp_in_parallel() ? omp_get_max_threads() : 1;
  const cut by = choose_cut(&rule, threads);

#pragma omp parallel if (threads > 1 && by.jobs > 1)
  {
    lp_block block;
    lp_block_open(&block, &rule, by.size);
#pragma omp for schedule(dynamic, 1 + by.jobs / threads / 64) nowait
    for (int64_t job = 0; job < by.jobs; job++)
      compute_job(&block, &by, job, sink);
    lp_block_close(&block);
  }
  return true;
}
