/* Conversions and warp instructions, as the PTX manual lays them out. */
#include "shim.h"

#include "common/codings.h"

static const struct {
  const lp_format *format;
  lp_unit_input input;
} hardware[] = {
    [LP_CODEC_F16] = {&lp_f16, LP_UNIT_F16},
    [LP_CODEC_BF16] = {&lp_bf16, LP_UNIT_BF16},
    [LP_CODEC_E4M3] = {&lp_e4m3fn, LP_UNIT_E4M3},
    [LP_CODEC_E5M2] = {&lp_e5m2, LP_UNIT_E5M2},
};

static const lp_coding *coding_of(lp_codec codec) {
  static lp_coding codings[LP_CODEC_E5M2 + 1];
  bool fp8 = codec >= LP_CODEC_E4M3;
  if (fp8 && lp_shim_current_gpu() < LP_GPU_ADA)
    lp_shim_fault("this device has no fp8 instructions");
  if (!codings[codec].bits)
    codings[codec] = lp_describe_coding(hardware[codec].format, LP_TO_NEAREST_EVEN, fp8);
  return &codings[codec];
}

void lp_shim_check_alignment(const void *address, size_t alignment) {
  if ((uintptr_t)address & (alignment - 1))
    lp_shim_fault("misaligned address");
}

uint32_t lp_shim_narrow(lp_codec codec, float value) {
  return lp_encode_real(coding_of(codec), value);
}

float lp_shim_widen(lp_codec codec, uint32_t code) {
  return (float)lp_decode_real(coding_of(codec), code);
}

typedef struct shuffle {
  uint32_t given, taken;
  int lane_mask;
} shuffle;

static void run_shuffle(void *const lanes[LP_WARP_LANES]) {
  for (int lane = 0; lane < LP_WARP_LANES; lane++) {
    shuffle *own = lanes[lane];
    own->taken = ((const shuffle *)lanes[(lane ^ own->lane_mask) % LP_WARP_LANES])->given;
  }
}

uint32_t lp_shim_shuffle(uint32_t word, int lane_mask) {
  shuffle operands = {word, 0, lane_mask};
  lp_shim_sync_warp(run_shuffle, &operands);
  return operands.taken;
}

typedef struct matrix_load {
  uint32_t *words;
  const uint16_t *row;
  bool transpose;
} matrix_load;

/* Of each matrix, lane 4 * r + c receives elements 2 * c and 2 * c + 1 of row r. */
static void run_matrix_load(void *const lanes[LP_WARP_LANES]) {
  for (int lane = 0; lane < LP_WARP_LANES; lane++) {
    matrix_load *own = lanes[lane];
    for (int matrix = 0; matrix < 4; matrix++) {
      own->words[matrix] = 0;
      for (int half = 0; half < 2; half++) {
        int row = lane / 4, column = lane % 4 * 2 + half;
        const matrix_load *source = lanes[8 * matrix + (own->transpose ? column : row)];
        own->words[matrix] |= (uint32_t)source->row[own->transpose ? row : column] << 16 * half;
      }
    }
  }
}

void lp_shim_load_matrices(uint32_t words[4], const uint8_t *row, bool transpose) {
  lp_shim_check_alignment(row, LP_VECTOR_BYTES);
  if ((size_t)(row - lp_shim_now.shared) >= lp_shim_now.shared_bytes)
    lp_shim_fault("ldmatrix is out of bounds");
  lp_shim_sync_warp(run_matrix_load, &(matrix_load){words, (const uint16_t *)row, transpose});
}

typedef struct multiplication {
  lp_codec codec;
  float *sums;
  const uint32_t *x, *y;
} multiplication;

/* Lane 4 * g + t holds words t and t + 4 of the depth of rows g and g + 8 of x, and of column g of
 * y. It holds columns 2 * t and 2 * t + 1 of those two rows of sums. */
static void run_multiplication(void *const lanes[LP_WARP_LANES]) {
  lp_codec codec = ((const multiplication *)lanes[0])->codec;
  const lp_coding *coding = coding_of(codec);
  int per_word = 32 / coding->bits;
  float x[16][32], y[8][32];
  for (int lane = 0; lane < LP_WARP_LANES; lane++) {
    const multiplication *own = lanes[lane];
    for (int half = 0; half < 2; half++)
      for (int i = 0; i < per_word; i++) {
        int k = (lane % 4 + 4 * half) * per_word + i;
        float *targets[] = {&x[lane / 4][k], &x[lane / 4 + 8][k], &y[lane / 4][k]};
        uint32_t words[] = {own->x[2 * half], own->x[2 * half + 1], own->y[half]};
        for (int j = 0; j < 3; j++)
          *targets[j] = (float)lp_decode_real(coding, words[j] >> i * coding->bits &
                                                          lp_mask_bits(coding->bits));
      }
  }

  lp_unit unit;
  lp_unit_input input = hardware[codec].input;
  lp_find_unit((lp_instruction){lp_shim_current_gpu(), input, input, .mma_sync = true}, &unit);
  for (int lane = 0; lane < LP_WARP_LANES; lane++) {
    float *sums = ((multiplication *)lanes[lane])->sums;
    for (int i = 0; i < 4; i++)
      sums[i] = lp_sum_on_unit(&unit, x[lane / 4 + i / 2 * 8], y[lane % 4 * 2 + i % 2],
                               8 * per_word, sums[i]);
  }
}

void lp_shim_multiply(lp_codec codec, float sums[4], const uint32_t x[4], const uint32_t y[2]) {
  lp_shim_sync_warp(run_multiplication, &(multiplication){codec, sums, x, y});
}
