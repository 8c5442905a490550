/* Decodes both operands, sums each element in order of depth in f32, scales it and rounds it. */
#include "product.h"

#include "common/codings.h"

#include <stdlib.h>

enum { OUT, X, Y, TERMS_WORTH_THREADS = 1 << 16 };

typedef struct tensor {
  uint8_t *data;
  int64_t offset;
  lp_coding coding;
} tensor;

static tensor find_tensor(const lp_task *product, int index, uint8_t *const *buffers) {
  const lp_slot *slot = &product->slots[index];
  if (index > Y && (product->kind == LP_TASK_PRODUCT || slot->buffer == LP_NO_TENSOR))
    return (tensor){0};
  return (tensor){
      buffers[slot->buffer], slot->offset,
      lp_describe_coding(&slot->format, LP_TO_NEAREST_EVEN, product->steps[0].saturate)};
}

/* How far a slot moves to reach a point of the first `count` loops. */
static int64_t locate(const lp_nest *nest, int count, int slot, int64_t point) {
  int64_t position = 0;
  for (int i = count - 1; i >= 0; point /= nest->loops[i--].length)
    position += point % nest->loops[i].length * nest->loops[i].strides[slot];
  return position;
}

static double load(const tensor *input, int64_t position) {
  return lp_decode_real(&input->coding, lp_load_code(input->data, input->coding.bits, position));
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
      values[line * depth + k] = (float)load(operand, position);
  }
}

static void store(const tensor *out, int64_t position, float sum) {
  lp_store_any_code(out->data, out->coding.bits, position, lp_encode_real(&out->coding, sum));
}

/* A scaled product's input for one term of one result, as f32. It is 1 if it is left out. */
static float find_factor(const tensor *tensors, const lp_task *product, int slot, int64_t point,
                         int64_t k) {
  if (!tensors[slot].data)
    return 1;
  lp_block_shape block = {1, 1};
  if (slot < LP_SCALED_ADDEND)
    block = product->scaling.blocks[slot - LP_SCALED_X_SCALES];
  const lp_loop *rows = product->outer.loops, *columns = rows + 1;
  return (float)load(&tensors[slot],
                     tensors[slot].offset +
                         point / columns->length / block.lines * rows->strides[slot] +
                         point % columns->length / block.lines * columns->strides[slot] +
                         k / block.depth * product->summed.loops[0].strides[slot]);
}

/* The unit starts from zero wherever a scale may change, and its sums are scaled and added in f32.
 */
static float sum_scaled(const lp_unit *unit, const tensor *tensors, const lp_task *product,
                        const float *x, const float *y, int64_t point) {
  int64_t depth = product->summed.loops[0].length, granule = lp_task_granule(product);
  granule = granule ? granule : depth;
  float sum = 0;
  for (int64_t k = 0; k < depth; k += granule)
    sum = fmaf(lp_sum_on_unit(unit, x + k, y + k, granule < depth - k ? granule : depth - k, 0),
               find_factor(tensors, product, LP_SCALED_X_SCALES, point, k) *
                   find_factor(tensors, product, LP_SCALED_Y_SCALES, point, k),
               sum);
  sum *= (float)product->scaling.alpha * find_factor(tensors, product, LP_SCALED_ALPHA, point, 0);
  if (tensors[LP_SCALED_ADDEND].data)
    sum = fmaf((float)product->scaling.beta,
               find_factor(tensors, product, LP_SCALED_ADDEND, point, 0), sum);
  return sum * find_factor(tensors, product, LP_SCALED_OUT_SCALE, point, 0);
}

bool lp_multiply_on_unit(const lp_unit *unit, const lp_task *product, uint8_t *const *buffers,
                         int threads) {
  tensor tensors[LP_TASK_SLOTS];
  for (int slot = 0; slot < LP_TASK_SLOTS; slot++)
    tensors[slot] = find_tensor(product, slot, buffers);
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
    for (int64_t i = 0; i < count; i++) {
      const float *row = x + i / columns * depth, *column = y + i % columns * depth;
      sums[i] = product->kind == LP_TASK_PRODUCT
                    ? lp_sum_on_unit(unit, row, column, depth, 0)
                    : sum_scaled(unit, tensors, product, row, column, i);
    }
    for (int64_t i = 0; i < count; i++)
      store(&tensors[OUT],
            tensors[OUT].offset + locate(outer, outer->count, OUT, batch * count + i), sums[i]);
  }
  free(x);
  return true;
}
