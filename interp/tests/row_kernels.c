/* Computes in long double, and rounds each step as the simulated machine would. */
#include "row_kernels.h"

#include <stdlib.h>

typedef long double real;

static const row_kernel *machine;
static const row_call *current;
static const lp_format *strict;

void row_call_finish(row_call *call) {
  static const char *const names[] = {"softmax", "log_softmax", "layer_norm", "rms_norm"};
  fixture *f = &call->f;
  fixture_integers(f, "axis", SHAPE(1));
  if (call->op >= LAYER_NORM)
    fixture_real(f, "eps", call->eps);
  const int operands[] = {call->x, call->weight, call->bias};
  if (call->wanted == FORWARD) {
    call->result = fixture_call_on(f, names[call->op], operands, NULL);
    return;
  }
  call->result = fixture_gradient(f, names[call->op], call->x, call->weight, call->upstream,
                                  (int)call->wanted);
  lp_node *node = &f->nodes[f->program.node_count - 1];
  node->operand_count = lp_operator_find(node->op)->operand_count;
  node->operands[2] = call->bias;
}

/* ---- Arithmetic ---- */

static real drifted(real value, real error) {
  bool is_outward = machine->drift == EITHER_WAY ? random_below(2) : machine->drift == OUTWARD;
  return machine->drift == NEAREST ? value : value * (1 + (is_outward ? error : -error));
}

static real round_to(const lp_format *format, real value, bool chops) {
  if (value == 0 || !isfinite(value))
    return value;
  const int exponent = ilogbl(value), normal = lp_format_normal_exponent(format);
  const int place = (exponent < normal ? normal : exponent) - format->fraction_bits;
  if (exponent < normal && machine->flushes)
    return 0;
  if (machine->drift != NEAREST && exponent >= normal && !chops)
    value = drifted(value, ldexpl(0.99, -lp_format_precision(format)));
  else
    value = ldexpl((chops ? truncl : nearbyintl)(ldexpl(value, -place)), place);
  return fabsl(value) > lp_format_largest(format) ? value * INFINITY : value;
}

static real step(real value) { return round_to(machine->steps, value, false); }
static real wide(real value) { return round_to(strict, value, false); }
static real held(real value) { return round_to(machine->sums, value, machine->chops); }
static real plus(real a, real b) { return a == 0 || b == 0 ? a + b : held(a + b); }
static real times(real a, real b) { return a == 1 || b == 1 ? a * b : held(a * b); }
static real minus(real a, real b) { return b == 0 ? a : step(a - b); }

static real inexact(real value) {
  return wide(drifted(value, ldexpl(machine->allowance - 0.51, 1 - lp_format_precision(strict))));
}

static real exponential(real z) { return z == 0 ? 1 : inexact(expl(z)); }
static real narrowed(real value) { return machine->steps == strict ? value : step(value); }

static real add_up(const real *terms, int count) {
  if (count < 2)
    return count ? terms[0] : 0;
  const int first = machine->method % 2 ? count / 2 : count - 1;
  return plus(add_up(terms, first), add_up(terms + first, count - first));
}

static real mean_of(const real *terms, int count) {
  const real sum = narrowed(add_up(terms, count));
  return step(machine->form ? sum * step(1 / (real)count) : sum / count);
}

/* ---- Statistics ---- */

typedef struct part {
  real count, center, sum;
} part;

static bool is_softmax(void) { return current->op < LAYER_NORM; }

/* exp(x - m), or with log2(e) folded into each, fused or not. */
static real shifted_exp(real x, real m) {
  const real k = (real)(strict == lp_f64 ? M_LOG2E : (float)M_LOG2E);
  if (machine->form == 0 || !(fabsl(m) < 0x1p20))
    return narrowed(exponential(minus(x, m)));
  const real product = machine->form == 1 ? x * k : wide(x * k);
  return narrowed(inexact(exp2l(wide(product - (machine->drift ? m * k : wide(m * k))))));
}

static part merge(part a, part b) {
  const real count = a.count + b.count;
  if (is_softmax()) {
    const real top = fmaxl(a.center, b.center);
    const real shift = top == -INFINITY && machine->flaw != UNGUARDED_STREAM ? 0 : top;
    return (part){count, top,
                  plus(times(a.sum, exponential(wide(a.center - shift))),
                       times(b.sum, exponential(wide(b.center - shift))))};
  }
  const real gap = plus(b.center, -a.center), inverse = held(1 / count);
  const real share = times(b.count, inverse);
  const real center = machine->method == 3
                          ? plus(times(a.center, times(a.count, inverse)), times(b.center, share))
                          : plus(a.center, times(gap, share));
  /* Welford's own update. A drift may take the mean past x, which no real rounding does. */
  if (machine->method == 1)
    return (part){count, center, plus(a.sum, fabsl(times(gap, plus(b.center, -center))))};
  return (part){count, center,
                plus(a.sum, plus(b.sum, times(times(times(gap, gap), a.count), share)))};
}

static part merge_all(const real *x, int count, int shape_of_tree) {
  if (count == 1)
    return (part){1, x[0], !is_softmax() || x[0] == -INFINITY ? 0 : shifted_exp(x[0], x[0])};
  const int splits[] = {count - 1, 1, count / 2, 1 + random_below(count - 1)};
  const int first = splits[shape_of_tree];
  const part left = merge_all(x, first, shape_of_tree);
  return merge(left, merge_all(x + first, count - first, shape_of_tree));
}

static part measure(const real *x, int n, real *terms) {
  if (machine->method > 0 && current->op != RMS_NORM)
    return merge_all(x, n, machine->method == 1 ? 0 : random_below(4));
  part whole = {n, is_softmax() ? -INFINITY : current->op == LAYER_NORM ? mean_of(x, n) : 0, 0};
  for (int i = 0; i < n && is_softmax(); i++)
    whole.center = machine->flaw == NO_MAXIMUM ? 0 : fmaxl(whole.center, x[i]);
  const bool centers = machine->flaw != DIFFERENCE_OF_SQUARES;
  for (int i = 0; i < n; i++) {
    const real c = centers ? minus(x[i], whole.center) : x[i];
    terms[i] = is_softmax() ? shifted_exp(x[i], whole.center) : step(c * c);
  }
  whole.sum = add_up(terms, n) - (centers ? 0 : n * step(whole.center * whole.center));
  return whole;
}

/* ---- Results ---- */

typedef struct row {
  int n;
  real *x, *weight, *bias, *g, *y, *terms, *result;
} row;

static void run_softmax(const row *at, part whole) {
  const real m = whole.center, sum = narrowed(whole.sum), *g = at->g;
  const real logarithm = narrowed(inexact(logl(sum))), total = step(m + logarithm);
  const bool is_log = current->op == LOG_SOFTMAX,
             adds_back = fabsl(m) < 8 / (machine->steps == strict ? 0x1p-17 : 1);
  for (int i = 0; i < at->n; i++) {
    const real e = shifted_exp(at->x[i], m), z = minus(at->x[i], m);
    if (is_log)
      at->y[i] = machine->form == 2 && adds_back ? step(at->x[i] - total) : step(z - logarithm);
    else
      at->y[i] = step(machine->method % 2 ? e * step(1 / sum) : e / sum);
    at->result[i] = at->y[i];
    at->terms[i] = is_log               ? g[i]
                   : machine->form == 2 ? step(step(g[i] * step(1 / step(sum * sum))) * e)
                                        : step(g[i] * at->y[i]);
  }
  const real dot = narrowed(add_up(at->terms, at->n));
  for (int i = 0; i < at->n && current->wanted == OF_X; i++) {
    const real e = shifted_exp(at->x[i], m), y = at->y[i];
    if (is_log)
      at->result[i] =
          g[i] - step(machine->form == 1 ? e * step(dot / sum) : narrowed(exponential(y)) * dot);
    else
      at->result[i] = machine->form == 0   ? y * step(g[i] - dot)
                      : machine->form == 1 ? step(y * g[i]) - step(y * dot)
                                           : e * step(step(g[i] / sum) - dot);
    at->result[i] = step(at->result[i]);
  }
}

/* As written; as r*h + b*x + c, from sums that are not centered; and as autodiff finds it. */
static void differentiate_norm(const row *at, real mean, real r, real square) {
  const int n = at->n, form = machine->form;
  real *h = at->g;
  for (int i = 0; i < n; i++) {
    h[i] = step(h[i] * at->weight[i]);
    at->terms[i] = step(h[i] * (form == 0   ? at->y[i]
                                : form == 1 ? at->x[i]
                                            : minus(at->x[i], mean)));
  }
  const bool is_centered = current->op == LAYER_NORM;
  const real h_mean = is_centered ? mean_of(h, n) : 0, moment = mean_of(at->terms, n);
  const real b = form == 1 ? step(step(step(h_mean * mean) - moment) * step(step(r * r) * r))
                           : step(-moment * step(r / square));
  for (int i = 0; i < n; i++)
    at->result[i] = step(form == 0   ? step(step(h[i] - h_mean) - step(at->y[i] * moment)) * r
                         : form == 1 ? step(step(r * h[i]) + step(b * at->x[i])) -
                                           step(step(b * mean) + step(h_mean * r))
                                     : step(r * h[i]) + step(b * minus(at->x[i], mean)));
  const real rest = form == 2 && is_centered ? mean_of(at->result, n) : 0;
  for (int i = 0; i < n; i++)
    at->result[i] = minus(at->result[i], rest);
}

static void run_norm(const row *at, part whole) {
  const row_flaw flaw = machine->flaw;
  const real eps = flaw == EPS_IGNORED ? 1e-5 : narrowed(current->eps);
  const real variance = step(narrowed(whole.sum) / (at->n - (flaw == UNBIASED)));
  const real square = step(variance + eps), mean = narrowed(whole.center);
  const real r = flaw == EPS_OUTSIDE ? 1 / (sqrtl(variance) + eps)
                 : machine->form     ? narrowed(inexact(1 / sqrtl(square)))
                                     : step(1 / step(sqrtl(square)));
  for (int i = 0; i < at->n; i++) {
    const real x = at->x[i], scale = step(r * at->weight[i]);
    at->y[i] = step(machine->form == 1 ? step(x * r) - step(mean * r) : minus(x, mean) * r);
    if (current->wanted == OF_WEIGHT)
      at->result[i] = plus(at->result[i], step(at->g[i] * at->y[i]));
    else
      at->result[i] =
          step(machine->form == 2 ? step(x * scale) + step(at->bias[i] - step(mean * scale))
                                  : step(at->y[i] * at->weight[i]) + at->bias[i]);
  }
  if (current->wanted == OF_X)
    differentiate_norm(at, mean, r, square);
}

static real load(int tensor, int64_t index, real absent) {
  const real value = tensor == NONE ? absent : fixture_value(&current->f, tensor, index);
  return machine->flushes && fabsl(value) < lp_format_least_normal(current->format) ? 0 : value;
}

void row_kernel_run(const row_kernel *kernel, row_call *call) {
  machine = kernel;
  current = call;
  strict = call->format == lp_f64 ? lp_f64 : lp_f32;
  const int n = call->length, inner = call->inner;
  real *storage = calloc(7 * (size_t)n, sizeof *storage);
  const row at = {n,
                  storage,
                  storage + n,
                  storage + 2 * n,
                  storage + 3 * n,
                  storage + 4 * n,
                  storage + 5 * n,
                  storage + 6 * n};
  for (int index = 0; index < call->outer * inner; index++) {
    const int first = index / inner * inner * n + index % inner;
    for (int i = 0; i < n; i++) {
      at.x[i] = load(call->x, first + i * inner, 0);
      at.g[i] = load(call->upstream, first + i * inner, 0);
      at.weight[i] = load(call->weight, i, 1);
      at.bias[i] = load(call->op == LAYER_NORM ? call->bias : NONE, i, 0);
    }
    const part whole = measure(at.x, n - (kernel->flaw == DROPPED_TAIL), at.terms);
    (is_softmax() ? run_softmax : run_norm)(&at, whole);
    for (int i = 0; i < n; i++) {
      const bool vanishes =
          kernel->flushes && fabsl(at.result[i]) < lp_format_least_normal(call->format);
      uint64_t code;
      lp_format_round_double(call->format, vanishes ? 0 : (double)at.result[i], (lp_rounding){0},
                             &code);
      fixture_set_code(&call->f, call->result, call->wanted == OF_WEIGHT ? i : first + i * inner,
                       code);
    }
  }
  free(storage);
}
