/* Each step is computed in f64, where it is exact or rounds harmlessly, and then rounded. */
#include "scaling_kernels.h"

#include <string.h>

typedef struct kernel {
  fixture *f;
  const lp_node *node;
  const machine *hardware;
  const lp_format *steps;
  int64_t (*blocks)[2];
  int order;
} kernel;

static const lp_attribute *attribute_of(const kernel *k, const char *name) {
  for (int i = 0; i < k->node->attribute_count; i++)
    if (strcmp(k->f->attributes[k->node->first_attribute + i].name, name) == 0)
      return &k->f->attributes[k->node->first_attribute + i];
  return NULL;
}

static const lp_format *format_of(const kernel *k, int tensor) {
  return &k->f->tensors[tensor].format;
}

static double flush(const kernel *k, const lp_format *format, double value) {
  bool is_subnormal = lp_format_is_float(format) && format->has_zero &&
                      fabs(value) < lp_format_least_normal(format);
  return k->hardware->flushes && is_subnormal ? value * 0 : value;
}

static double read_stored(const kernel *k, int tensor, int64_t index) {
  return tensor == NONE
             ? 1
             : lp_format_to_double(format_of(k, tensor), fixture_code(k->f, tensor, index));
}

static double read_operand(const kernel *k, int tensor, int64_t index) {
  double value = read_stored(k, tensor, index);
  return tensor == NONE ? 1 : flush(k, format_of(k, tensor), value);
}

static void write_result(const kernel *k, int tensor, int64_t index, double value,
                         lp_rounding rounding) {
  MPFR_DECL_INIT(exact, 53);
  mpfr_set_d(exact, value, MPFR_RNDN);
  fixture_set_code(k->f, tensor, index, oracle_round(format_of(k, tensor), exact, rounding).code);
}

static double step(const kernel *k, double value) {
  return flush(k, k->steps, oracle_decode(k->steps, oracle_encode(k->steps, value)));
}

static int64_t block_of(const kernel *k, int side, int64_t index) {
  const int64_t *lengths = k->blocks[side],
                columns = k->f->tensors[k->node->operands[side]].shape[1];
  return index / columns / lengths[0] * ((columns + lengths[1] - 1) / lengths[1]) +
         index % columns / lengths[1];
}

/* ---- Quantization ---- */

static double find_scale(const kernel *k, double maximum, double largest, double tensor_scale) {
  double encoding = step(k, 1 / tensor_scale);
  if (maximum == 0)
    return 0;
  switch (k->order) {
  case 0: return step(k, step(k, maximum / largest) / tensor_scale);
  case 1: return step(k, step(k, maximum * step(k, 1 / largest)) * encoding);
  case 2: return step(k, maximum * step(k, encoding * step(k, 1 / largest)));
  default: return step(k, 1 / step(k, step(k, largest * tensor_scale) / maximum));
  }
}

static double divide(const kernel *k, double x, double scale, double tensor_scale) {
  double encoding = step(k, 1 / tensor_scale);
  switch (k->order) {
  case 0: return step(k, x / step(k, scale * tensor_scale));
  case 1: return step(k, x * step(k, 1 / step(k, scale * step(k, 1 / encoding))));
  case 2: return step(k, x * step(k, encoding / scale));
  default: return step(k, step(k, x / tensor_scale) / scale);
  }
}

static void find_scales(const kernel *k) {
  const int x = k->node->operands[0], scales = k->node->results[1];
  const lp_format *values = format_of(k, k->node->results[0]), *format = format_of(k, scales);
  const double largest = lp_format_to_double(values, lp_format_greatest(values));
  const bool rounds_up = attribute_of(k, "scale_rule") != NULL;
  for (int64_t block = 0; block < fixture_count(k->f, scales); block++) {
    double maximum = 0;
    for (int64_t i = 0; i < fixture_count(k->f, x); i++)
      if (block_of(k, 0, i) == block && !(fabs(read_operand(k, x, i)) <= maximum) &&
          !isnan(maximum))
        maximum = fabs(read_operand(k, x, i));
    double scale = format->has_zero || rounds_up
                       ? find_scale(k, maximum, largest, read_stored(k, k->node->operands[1], 0))
                       : exp2(logb(maximum) - logb(largest));
    bool is_clamped = !format->has_zero || k->order == 2;
    if (is_clamped && scale < lp_format_least_normal(format))
      scale = lp_format_least_normal(format);
    write_result(k, scales, block, scale, (lp_rounding){rounds_up ? LP_UP : LP_NEAREST_EVEN, true});
  }
}

static void quantize(const kernel *k) {
  const lp_node *node = k->node;
  const bool finds = node->result_count == 2;
  if (finds)
    find_scales(k);
  const double tensor_scale = read_stored(k, node->operands[node->operand_count - 1], 0);
  for (int64_t i = 0; i < fixture_count(k->f, node->results[0]); i++) {
    double x = read_operand(k, node->operands[0], i);
    double scale = read_operand(k, finds ? node->results[1] : node->operands[1], block_of(k, 0, i));
    double value = finds && (scale == 0 || x == 0) ? x * 0 : divide(k, x, scale, tensor_scale);
    write_result(k, node->results[0], i, value, (lp_rounding){.saturate = true});
  }
}

static void dequantize(const kernel *k) {
  const int *operands = k->node->operands;
  for (int64_t i = 0; i < fixture_count(k->f, operands[0]); i++) {
    double factors[] = {read_operand(k, operands[0], i),
                        read_operand(k, operands[1], block_of(k, 0, i)),
                        read_stored(k, operands[2], 0)};
    int last = operands[2] == NONE ? 0 : k->order % 3;
    double value = step(k, factors[(last + 1) % 3] * factors[(last + 2) % 3]) * factors[last];
    write_result(k, k->node->results[0], i, k->order < 3 ? step(k, value) : value,
                 (lp_rounding){.saturate = attribute_of(k, "saturate") != NULL});
  }
}

/* ---- Products ---- */

enum { X_SCALE, Y_SCALE, ALPHA, OUT_SCALE, FACTORS };
/* Where a factor is applied. The scales come no later than a block's sum. */
enum { ON_X, ON_Y, ON_PRODUCT, ON_BLOCK, ON_BLOCK_TOGETHER, ON_TOTAL, PLACES };

static double accumulate(const kernel *k, double a, double b, double c) {
  lp_round_mode mode = k->hardware->chops ? LP_TOWARD_ZERO : LP_NEAREST_EVEN;
  return flush(k, k->steps, oracle_fma(k->steps, mode, a, b, c));
}

static double apply(const kernel *k, double value, const double *factors, const int *places,
                    int place) {
  for (int i = 0; i < FACTORS; i++)
    if (places[i] == place && factors[i] != 1) {
      value = accumulate(k, value, factors[i], 0);
      const lp_format *result = format_of(k, k->node->results[0]);
      if (k->hardware->narrows)
        value = oracle_decode(result, oracle_encode(result, value));
    }
  return value;
}

static double dot(const kernel *k, int64_t row, int64_t column, const int *places) {
  const int *operands = k->node->operands;
  const bool has_scales = k->node->operand_count > 3;
  const int64_t count = k->f->tensors[operands[0]].shape[1];
  const int64_t columns = k->f->tensors[operands[1]].shape[1];
  const lp_attribute *alpha = attribute_of(k, "alpha"), *beta = attribute_of(k, "beta");
  double factors[FACTORS] = {1, 1, alpha ? alpha->value.real : 1, 1}, addend = 0;
  if (has_scales) {
    factors[ALPHA] = read_stored(k, operands[5], 0);
    factors[OUT_SCALE] = read_stored(k, operands[6], 0);
    addend = operands[4] == NONE ? 0 : read_operand(k, operands[4], column);
  } else if (beta->value.real != 0) {
    addend = read_operand(k, operands[2], row * columns + column);
  }
  addend = accumulate(k, addend, beta ? beta->value.real : 1, 0);
  const bool starts = k->order % 2 && places[ALPHA] != ON_TOTAL && places[OUT_SCALE] != ON_TOTAL;
  addend = factors[OUT_SCALE] == 1 ? addend : accumulate(k, addend, factors[OUT_SCALE], 0);

  double total = starts ? addend : 0, block = 0;
  for (int64_t i = 0; i < count && (factors[ALPHA] != 0 || k->order < 2); i++) {
    int64_t at[] = {row * count + i, i * columns + column};
    for (int side = 0; side < 2 && has_scales; side++)
      factors[side] = read_operand(k, operands[2 + side], block_of(k, side, at[side]));
    double x = apply(k, read_operand(k, operands[0], at[0]), factors, places, ON_X);
    double y = apply(k, read_operand(k, operands[1], at[1]), factors, places, ON_Y);
    block = accumulate(k, apply(k, accumulate(k, x, y, 0), factors, places, ON_PRODUCT), 1, block);
    if (i + 1 < count && (i + 1) % k->blocks[0][1] && (i + 1) % k->blocks[1][0])
      continue;
    total = accumulate(k, apply(k, block, factors, places, ON_BLOCK),
                       apply(k, 1, factors, places, ON_BLOCK_TOGETHER), total);
    block = 0;
  }
  return starts ? total : accumulate(k, apply(k, total, factors, places, ON_TOTAL), 1, addend);
}

static void multiply(const kernel *k) {
  const int result = k->node->results[0];
  const int64_t columns = k->f->tensors[result].shape[1];
  for (int64_t i = 0; i < fixture_count(k->f, result); i++) {
    int places[FACTORS];
    for (int factor = 0; factor < FACTORS; factor++)
      places[factor] = random_below(factor < ALPHA ? ON_TOTAL : PLACES);
    write_result(k, result, i, dot(k, i / columns, i % columns, places),
                 (lp_rounding){.saturate = attribute_of(k, "saturate") != NULL});
  }
}

void simulate_scaling(fixture *f, int node, const machine *hardware, int64_t (*blocks)[2]) {
  kernel k = {f, &f->nodes[node], hardware, lp_f32, blocks, random_below(4)};
  const lp_format *x = format_of(&k, k.node->operands[0]);
  if (strcmp(k.node->op, "dequantize") == 0) {
    k.steps = hardware->narrows ? format_of(&k, k.node->results[0]) : lp_f32;
    dequantize(&k);
  } else if (k.node->op[0] == 'q') {
    k.steps = hardware->narrows ? x : lp_f32;
    quantize(&k);
  } else {
    k.steps = hardware->accumulator ? format_named(hardware->accumulator)
              : x->bits == 64       ? x
                                    : lp_f32;
    multiply(&k);
  }
}
