/* Decodes both operands, sums each element in order of depth in f32, and rounds it once. */
#include "product.h"

#include "common/codings.h"

#include <stdlib.h>

enum { OUT, X, Y, TERMS_WORTH_THREADS = 1 << 16 };

typedef struct tensor {
  uint8_t *data;
  int64_t offset;
  lp_coding coding;
} tensor;

/* How far a slot moves to reach a point of the first `count` loops. */
static int64_t locate(const lp_nest *nest, int count, int slot, int64_t point) {
  int64_t position = 0;
  for (int i = count - 1; i >= 0; point /= nest->loops[i--].length)
    position += point % nest->loops[i].length * nest->loops[i].strides[slot];
  return position;
}

/* Lays an operand's rows or columns end to end. */
static void decode_lines(float *values, const tensor *operand, const lp_task *product, int slot,
                         int64_t batch) {
  int batch_loops = product->outer.count - 2;
  const lp_loop *lines = &product->outer.loops[batch_loops + (slot == Y)];
  int64_t first = operand->offset + locate(&product->outer, batch_loops, slot, batch);
  int64_t depth = lp_nest_size(&product->summed);
  for (int64_t k = 0; k < depth; k++) {
    int64_t position = first + locate(&product->summed, product->summed.count, slot, k);
    for (int64_t line = 0; line < lines->length; line++, position += lines->strides[slot])
      values[line * depth + k] = (float)lp_decode_real(
          &operand->coding, lp_load_code(operand->data, operand->coding.bits, position));
  }
}

static void store(const tensor *out, int64_t position, float sum) {
  uint64_t code = lp_encode_real(&out->coding, sum);
  int bits = out->coding.bits;
  if (bits >= 8) {
    lp_store_code(out->data, bits, position, code);
    return;
  }
  for (int64_t bit = position * bits; bit < (position + 1) * bits; bit++, code >>= 1)
    out->data[bit / 8] = (out->data[bit / 8] & ~(1U << bit % 8)) | (code & 1) << bit % 8;
}

bool lp_multiply_on_unit(const lp_unit *unit, const lp_task *product, uint8_t *const *buffers,
                         int threads) {
  tensor tensors[3];
  for (int i = 0; i < 3; i++) {
    const lp_slot *slot = &product->slots[i];
    tensors[i] =
        (tensor){buffers[slot->buffer], slot->offset,
                 lp_describe_coding(&slot->format, LP_TO_NEAREST_EVEN, product->steps[0].saturate)};
  }
  const lp_nest *outer = &product->outer;
  int64_t rows = outer->loops[outer->count - 2].length;
  int64_t columns = outer->loops[outer->count - 1].length;
  int64_t depth = lp_nest_size(&product->summed), count = rows * columns;
  float *x = malloc(((rows + columns) * depth + count) * sizeof(float));
  if (!x)
    return false;
  float *y = x + rows * depth, *sums = y + columns * depth;

  for (int64_t batch = 0, batches = lp_nest_size(outer) / count; batch < batches; batch++) {
    decode_lines(x, &tensors[X], product, X, batch);
    decode_lines(y, &tensors[Y], product, Y, batch);
#pragma omp parallel for num_threads(threads) if (count * depth >= TERMS_WORTH_THREADS)
    for (int64_t i = 0; i < count; i++)
      sums[i] = lp_sum_on_unit(unit, x + i / columns * depth, y + i % columns * depth, depth, 0);
    for (int64_t i = 0; i < count; i++)
      store(&tensors[OUT],
            tensors[OUT].offset + locate(outer, outer->count, OUT, batch * count + i), sums[i]);
  }
  free(x);
  return true;
}
