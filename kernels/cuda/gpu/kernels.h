/* What host code and kernels agree on: each kernel's parameters, and how to find it. */
#ifndef LPRUN_CUDA_GPU_KERNELS_H
#define LPRUN_CUDA_GPU_KERNELS_H

#include "common/codes.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { LP_BLOCK_SHIFT = 8, LP_BLOCK_THREADS = 1 << LP_BLOCK_SHIFT, LP_VECTOR_BYTES = 16 };

/* Every kernel takes its parameters and the number of its first block, since work that exceeds one
 * grid is launched in parts. */
typedef struct lp_kernel {
  const void *function;
  int threads, shared_bytes;
} lp_kernel;

/* Ways to convert whole vectors, rounding to nearest even. Floats come first. */
typedef enum lp_codec {
  LP_CODEC_NONE,
  LP_CODEC_F32,
  LP_CODEC_F16,
  LP_CODEC_BF16,
  LP_CODEC_E4M3, /* these two need compute capability 8.9 */
  LP_CODEC_E5M2,
  LP_CODEC_FLOAT8,
  LP_CODEC_FLOAT4,
  LP_CODEC_INT4,
  LP_CODEC_INT8,
  LP_CODEC_INT16,
  LP_CODEC_INT32,
  LP_CODEC_RAW64, /* f64 and i64 */
  LP_CODEC_E8M0,  /* only reads, and only single elements */
} lp_codec;

/* Where a tensor's elements lie in device memory, and how they are converted. */
typedef struct lp_place {
  uint8_t *data;  /* NULL for a tensor that is left out */
  int64_t offset; /* elements */
  lp_coding coding;
  lp_codec codec;
} lp_place;

#define LP_IS_COMPARISON(term) ((term) >= LP_TERM_EQ && (term) <= LP_TERM_GE)
#define LP_IS_ACTIVATION(term) ((term) >= LP_TERM_EXP && (term) <= LP_TERM_GELU_TANH_GRADIENT)

/* map.cu: any elementwise chain, an element to a thread. */

typedef struct lp_map_step {
  lp_term term;
  int argument_count;
  uint8_t arguments[LP_STEP_ARGUMENTS]; /* as in lp_step */
  lp_bound min, max;
  int64_t count;
} lp_map_step;

typedef struct lp_map {
  int64_t points;
  int slot_count, step_count;
  lp_nest nest;
  lp_place places[LP_TASK_SLOTS + LP_TASK_STEPS]; /* the slots, then each step's coding */
  lp_map_step steps[LP_TASK_STEPS];
} lp_map;

lp_kernel lp_find_map_kernel(void);

/* stream.cu: an elementwise chain over aligned rows, with one running value in registers. */

enum { LP_STREAM_BYTES = 64, LP_STREAM_SHELVES = 3, LP_STREAM_ORDERS = 32, LP_STREAM_LOOPS = 4 };

/* What registers hold. */
typedef enum lp_domain { LP_FLOATS, LP_DOUBLES, LP_INTEGERS } lp_domain;

/* Where an order finds its second argument. */
typedef enum lp_source { LP_NO_SOURCE, LP_FROM_SLOT, LP_FROM_SHELF, LP_FROM_VALUE } lp_source;

/* The running value becomes term(value, argument), is rounded, and may be shelved for later.
 * LP_TERM_COPY takes the argument or, without one, converts the value from `former_domain`. A term
 * of three arguments finds its first on `first_shelf`. An activation's gradient gives its slope. */
typedef struct lp_order {
  uint8_t term, domain, former_domain;
  uint8_t source, index; /* of a slot or a shelf */
  bool reversed;         /* the argument comes first */
  bool to_odd;           /* a conversion to f32 that a narrower rounding follows */
  bool to_nearest;       /* a conversion to an integer that does not truncate */
  int8_t shelf;          /* or -1 */
  uint8_t first_shelf, random_bits, fraction_bits;
  uint64_t words[2]; /* two bounds, a divisor, or the least normal value and step of a format */
  lp_place rounding; /* none without a codec */
} lp_order;

/* A run is what a thread moves in one access. A team of threads takes one chunk of a row. */
typedef struct lp_stream {
  int64_t runs_per_row;
  uint32_t teams, chunks_per_row;
  int team_shift, first_slot, order_count;
  bool has_rows;
  lp_loop loops[LP_STREAM_LOOPS]; /* the last is the row */
  lp_place places[LP_TASK_SLOTS];
  lp_order orders[LP_STREAM_ORDERS];
} lp_stream;

/* Runs hold 2, 4, 8 or 16 elements. Only runs of 2 may hold 64-bit values, and those take no
 * square root, activation or stochastic cast. */
lp_kernel lp_find_stream_kernel(int run_length, int shelves);

/* copy.cu: a copy of 8-bit or 16-bit elements that may transpose the last two loops. */

enum { LP_COPY_TILE = 64 };

typedef struct lp_copy {
  lp_nest nest;
  lp_place to, from;
} lp_copy;

lp_kernel lp_find_copy_kernel(void);

/* teams.cuh: how reductions, rows and quantization share out their work. */

enum { LP_TEAM_SLOTS = 1 + LP_STEP_ARGUMENTS, LP_TEAM_RUN = 8, LP_EXCHANGE_BYTES = 32 };

/* Each piece of an output's terms goes to its own block, where a team of lanes shares it. */
typedef struct lp_teams {
  int64_t outputs, terms, pieces, piece_length;
  int lane_shift;
  bool adjacent_lanes; /* else neighbouring threads take neighbouring outputs */
  lp_nest outer, summed;
} lp_teams;

/* reduce.cu: sums and maxima, in an order that depends on the shape and layout alone. */

typedef enum lp_summation {
  LP_SUM_REALS,
  LP_SUM_INTEGERS,
  LP_SUM_RUNS_ALONG,  /* a point of `summed` is a run of terms */
  LP_SUM_RUNS_ACROSS, /* a point of `outer` is a run of outputs */
  LP_SEARCH_ELEMENTS, /* for a maximum, its place, or with LP_TERM_ABS the greatest magnitude */
  LP_SEARCH_RUNS,
} lp_summation;

/* The widths of a kernel's own records in scratch: a search's best so far, and an exact integer. */
enum { LP_CANDIDATE_BITS = 128, LP_EXACT_BITS = 192 };

typedef struct lp_reduction {
  lp_teams teams;
  int64_t piece_stride, run_stride; /* in the output */
  double divisor;
  lp_term term;
  int slot_count;
  lp_place places[LP_TEAM_SLOTS];
} lp_reduction;

lp_kernel lp_find_reduce_kernel(lp_summation summation);

/* rows.cu: softmax, norms and their gradients. A weight's gradient is left as each row's share. */

typedef struct lp_rows {
  lp_teams teams;
  int64_t length;
  double eps;
  lp_term term;
  bool sums_upstream;
  lp_place places[LP_TEAM_SLOTS]; /* the output, and then each lp_row_argument */
} lp_rows;

lp_kernel lp_find_rows_kernel(lp_domain domain, bool in_runs);

/* quantize.cu: scales and values together. */

typedef struct lp_quantizer {
  lp_teams teams;
  lp_quantization how;
  bool x_is_broadcast;
  lp_place places[LP_TEAM_SLOTS]; /* values, x, scales, and each block's amax if that is known */
  lp_place tensor_scale;
} lp_quantizer;

lp_kernel lp_find_quantize_kernel(bool in_runs);

/* tiles.cu, small.cu and mma.cu: matrix products, without and with tensor cores. */

typedef struct lp_matrix {
  lp_place place;
  int64_t line_stride;  /* between rows; in y, between columns */
  int64_t depth_stride; /* in the output, between columns */
  bool has_runs; /* aligned words along an operand's depth, or LP_MMA_RUN along the output's rows */
} lp_matrix;

/* An operand's scales: one for each line, in a row for each granule of depth. */
typedef struct lp_scale_rows {
  const float *values; /* NULL for none */
  int64_t pitch;       /* padded with zeros to a multiple of LP_SCALED_SIDE */
} lp_scale_rows;

typedef struct lp_epilogue {
  lp_scale_rows scales[2]; /* of x and y, if neither changes along the depth */
  lp_matrix addend;
  lp_place alpha_tensor, out_scale;
  double alpha, beta;
} lp_epilogue;

/* What mma.cu adds to a product that has no batch. */
typedef struct lp_fusion {
  lp_scale_rows scales[2]; /* for the sum over each granule */
  int64_t granules, granule_steps;
  bool has_epilogue;
  lp_epilogue epilogue;
} lp_fusion;

typedef struct lp_product {
  int64_t rows, columns, depth;
  int64_t row_tiles, column_tiles, tiles; /* the last counts those of all batches */
  int64_t folds;                          /* points of `folded` */
  lp_matrix out, x, y;
  lp_nest batch, folded; /* the products along `folded` are added up */
  lp_fusion fusion;
} lp_product;

enum { LP_MMA_RUN = 8, LP_MMA_STEP_BYTES = 32, LP_SCALED_SIDE = 64 };

typedef struct lp_product_kernel {
  lp_kernel kernel;
  int side, tiles_per_block;
} lp_product_kernel;

/* A kernel whose square tiles suit matrices of that side. */
lp_product_kernel lp_find_tiles_kernel(lp_domain domain, int64_t side);

/* For f16, bf16 and fp8, with nothing folded. */
lp_product_kernel lp_find_small_kernel(lp_codec codec);

/* How many operands, counting from y, are contiguous along their lines and not their depth. */
typedef enum lp_majors { LP_BOTH_BY_DEPTH, LP_Y_BY_LINES, LP_BOTH_BY_LINES } lp_majors;

/* For f16, bf16 and, with LP_BOTH_BY_DEPTH, fp8. */
lp_product_kernel lp_find_mma_kernel(lp_codec codec, lp_majors majors, bool large);

/* For f16, bf16 and e4m3fn by depth, with scales that change along the depth. */
lp_product_kernel lp_find_scaled_mma_kernel(lp_codec codec);

/* scaled.cu: the passes before and after a scaled product. */

/* Fills an lp_scale_rows. With an operand, each scale is multiplied by its element. */
typedef struct lp_spread {
  float *values;
  int64_t lines, pitch, rows, granule;
  lp_block_shape block;
  lp_matrix scales, operand;
} lp_spread;

lp_kernel lp_find_spread_kernel(void);

typedef struct lp_finish {
  int64_t rows, columns;
  lp_place sums; /* row-major */
  lp_matrix out;
  lp_epilogue epilogue;
} lp_finish;

lp_kernel lp_find_finish_kernel(void);

#ifdef __cplusplus
}
#endif

#endif
