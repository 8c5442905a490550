/* Right ways to take means, quotients, gradients and fused chains never fail under the profile
 * that declares them, and each of them fails somewhere without its departure. */
#include "fixture.h"

#include <string.h>

enum { ROWS = 48 };

/* Programs on x, y and g, each ROWS by some columns. */
typedef enum program {
  MEAN,           /* of each row of x */
  MEAN_GRADIENT,  /* of that, under g's first column */
  QUOTIENT,       /* x / y */
  PRODUCT,        /* x * y */
  MUL_GRADIENT,   /* of x * y, where x is one column */
  DIV_GRADIENT_X, /* of x / y, where x is one column */
  DIV_GRADIENT_Y, /* of x / y, where y is one column */
  BATCH_GRADIENT, /* of a matmul, where each column is a batch of 1 by 1 matrices that share x */
  CHAIN,          /* x * y + g */
  SQUARES,        /* (x + y) * (x - y) / g */
  CAST_CHAIN,     /* cast(x * y, e4m3fn) cast back, + g */
  SUM_OF_CHAIN,   /* of each row of x * y */
  EPILOGUE,       /* the sum of each row of x, + g's first column */
} program;

/* A kernel's formula is in postfix, on x, y, g, 1 and the count n. Each of + - * / rounds to
 * `steps`, and f is an fma. Others: ~ negates, h rounds to the tensors' format, q to e4m3fn, and
 * z flushes what is subnormal there. Where the program sums, `term` gives what is added in f32 or
 * f64, and s is that sum. */
static const struct kernel {
  program program;
  const char *term, *formula, *departures;
  const char *steps; /* NULL for the strict format */
} kernels[] = {
#define CONTRACT "'contraction': true, 'operators': ['mul']"
    {MEAN, "x", "sn/", NULL, NULL},
    {MEAN, "x", "s1n/*", NULL, NULL},
    {MEAN, "x", "sn/", NULL, "f64"},
    {MEAN, "xz", "s1n/*z", FLUSH, NULL},
    {MEAN_GRADIENT, NULL, "gn/", NULL, NULL},
    {MEAN_GRADIENT, NULL, "g1n/*", NULL, NULL},
    {MEAN_GRADIENT, NULL, "g1nh/h*", NARROW, NULL},
    {QUOTIENT, NULL, "xy/", NULL, "f64"},
    {QUOTIENT, NULL, "x1y/*", RECIPROCAL, NULL},
    {QUOTIENT, NULL, "xz1yz/*z", RECIPROCAL ", " FLUSH, NULL},
    {PRODUCT, NULL, "xy*", NULL, NULL},
    {PRODUCT, NULL, "xzyz*z", FLUSH, NULL},
    {PRODUCT, NULL, "xy*hz", FLUSH, NULL},
    {MUL_GRADIENT, "gy*", "s", NULL, NULL},
    {MUL_GRADIENT, "gy*h", "s", NARROW, NULL},
    {DIV_GRADIENT_X, "gy/", "s", NULL, NULL},
    {DIV_GRADIENT_X, "g1y/*", "s", NULL, NULL},
    {DIV_GRADIENT_X, "g1y/h*h", "s", NARROW, NULL},
    {DIV_GRADIENT_Y, "gx*yy*/~", "s", NULL, NULL},
    {DIV_GRADIENT_Y, "g~xy/y/*", "s", NULL, NULL},
    {DIV_GRADIENT_Y, "g~xy/*y/", "s", NULL, NULL},
    {DIV_GRADIENT_Y, "gy/xy/*~", "s", NULL, NULL},
    {DIV_GRADIENT_Y, "g~x*1yy*/*", "s", NULL, NULL},
    {DIV_GRADIENT_Y, "gx*", "s~yy*/", NULL, NULL},
    {DIV_GRADIENT_Y, "g~xy/y/*", "s", NULL, "f64"},
    {DIV_GRADIENT_Y, "g~x*h1y/h*h1y/h*h", "s", RECIPROCAL ", " NARROW, NULL},
    {DIV_GRADIENT_Y, "g~xy/hy/h*h", "s", NARROW, NULL},
    {DIV_GRADIENT_Y, "gx*hyy*h/h~", "s", NARROW, NULL},
    {BATCH_GRADIENT, "gy*h", "s", NARROW, NULL},
    {CHAIN, NULL, "xy*hg+", NULL, NULL},
    {CHAIN, NULL, "xygf", CONTRACT, NULL},
    {CHAIN, NULL, "xy*g+", EXCESS, NULL},
    {CHAIN, NULL, "xy*g+", EXCESS, "f64"},
    {CHAIN, NULL, "xzyz*hzgz+z", FLUSH, NULL},
    {SQUARES, NULL, "xy+hxy-h*hg/", NULL, NULL},
    {SQUARES, NULL, "xy+xy-*g/", EXCESS, NULL},
    {SQUARES, NULL, "xy+hxy-*hg/", EXCESS, "f64"},
    {SQUARES, NULL, "xy+xy-*1g/*", EXCESS ", " RECIPROCAL, NULL},
    {CAST_CHAIN, NULL, "xy*qhg+", EXCESS, NULL},
    {SUM_OF_CHAIN, "xy*h", "s", NULL, NULL},
    {SUM_OF_CHAIN, "xy*", "s", EXCESS, NULL},
    {EPILOGUE, "x", "shg+", NULL, NULL},
    {EPILOGUE, "x", "sg+", EXCESS, NULL},
};

typedef struct machine {
  const lp_format *format, *strict, *steps;
  double variables[128]; /* by letter */
} machine;

static double narrow(const lp_format *format, double value) {
  return oracle_decode(format, oracle_encode(format, value));
}

static double apply_unary(const machine *m, char symbol, double value) {
  switch (symbol) {
  case '~': return -value;
  case 'h': return narrow(m->format, value);
  case 'q': return narrow(format_named("e4m3fn"), value);
  default: return fabs(value) < lp_format_least_normal(m->format) ? copysign(0, value) : value;
  }
}

static double apply_binary(const lp_format *steps, char symbol, double a, double b) {
  if (symbol == '/')
    return oracle_divide(steps, a, b);
  if (symbol == '*')
    return oracle_fma(steps, LP_NEAREST_EVEN, a, b, -0.0);
  return oracle_fma(steps, LP_NEAREST_EVEN, a, 1, symbol == '-' ? -b : b);
}

static double evaluate(const machine *m, const char *formula) {
  double stack[16] = {0}, *top = stack + 2;
  for (const char *symbol = formula; *symbol; symbol++)
    if (strchr("~hqz", *symbol)) {
      *top = apply_unary(m, *symbol, *top);
    } else if (strchr("+-*/", *symbol)) {
      top--;
      *top = apply_binary(m->steps, *symbol, top[0], top[1]);
    } else if (*symbol == 'f') {
      top -= 2;
      *top = oracle_fma(m->steps, LP_NEAREST_EVEN, top[0], top[1], top[2]);
    } else {
      *++top = m->variables[(int)*symbol];
    }
  return *top;
}

enum { X, Y, G };

static int hidden(fixture *f, const char *op, int x, int y, const lp_format *format) {
  return fixture_hide(f, fixture_call(f, op, x, y, format));
}

static int reduce_rows(fixture *f, const char *op, int x, bool is_gradient) {
  fixture_integers(f, "axes", SHAPE(1));
  fixture_integers(f, "keepdims", SHAPE(1));
  return is_gradient ? fixture_gradient(f, op, x, NONE, G, 0) : fixture_call(f, op, x, NONE, NULL);
}

static int add_nodes(fixture *f, program which) {
  const lp_format *format = &f->tensors[X].format;
  switch (which) {
  case MEAN: return reduce_rows(f, "mean", X, false);
  case MEAN_GRADIENT: return reduce_rows(f, "mean", X, true);
  case QUOTIENT: return fixture_call(f, "div", X, Y, NULL);
  case PRODUCT: return fixture_call(f, "mul", X, Y, NULL);
  case MUL_GRADIENT: return fixture_gradient(f, "mul", X, Y, G, X);
  case DIV_GRADIENT_X: return fixture_gradient(f, "div", X, Y, G, X);
  case DIV_GRADIENT_Y: return fixture_gradient(f, "div", X, Y, G, Y);
  case BATCH_GRADIENT: return fixture_gradient(f, "matmul", X, Y, G, X);
  case CHAIN: return fixture_call(f, "add", hidden(f, "mul", X, Y, NULL), G, NULL);
  case SQUARES: {
    int sum = hidden(f, "add", X, Y, NULL), difference = hidden(f, "sub", X, Y, NULL);
    return fixture_call(f, "div", hidden(f, "mul", sum, difference, NULL), G, NULL);
  }
  case CAST_CHAIN: {
    int small = hidden(f, "cast", hidden(f, "mul", X, Y, NULL), NONE, format_named("e4m3fn"));
    return fixture_call(f, "add", hidden(f, "cast", small, NONE, format), G, NULL);
  }
  case SUM_OF_CHAIN: return reduce_rows(f, "sum", hidden(f, "mul", X, Y, NULL), false);
  default: return fixture_call(f, "add", fixture_hide(f, reduce_rows(f, "sum", X, false)), G, NULL);
  }
}

static int build(fixture *f, program which, const lp_format *format, flavour kind, int columns) {
  bool is_column[] = {which == MUL_GRADIENT || which == DIV_GRADIENT_X || which == BATCH_GRADIENT,
                      which == DIV_GRADIENT_Y, which == MEAN_GRADIENT || which == EPILOGUE};
  for (int role = X; role <= G; role++)
    fixture_random(f, format, SHAPE(ROWS, is_column[role] ? 1 : columns, 1, 1),
                   random_below(3) ? kind : ORDINARY);
  return add_nodes(f, which);
}

static void load(machine *m, const fixture *f, int row, int column) {
  for (int role = X; role <= G; role++) {
    int64_t width = f->tensors[role].shape[1];
    m->variables[(int)"xyg"[role]] = fixture_value(f, role, row * width + column % width);
  }
}

static void run(const struct kernel *kernel, fixture *f, int result, int columns) {
  machine m = {.format = &f->tensors[X].format, .variables = {['1'] = 1, ['n'] = columns}};
  m.strict = m.format->bits == 64 ? lp_f64 : lp_f32;
  m.steps = kernel->steps ? format_named(kernel->steps) : m.strict;
  const int width = (int)f->tensors[result].shape[1];
  for (int i = 0; i < ROWS * width; i++) {
    m.variables['s'] = 0;
    for (int column = 0; kernel->term && column < columns; column++) {
      load(&m, f, i / width, column);
      m.variables['s'] = apply_binary(m.strict, '+', m.variables['s'], evaluate(&m, kernel->term));
    }
    load(&m, f, i / width, i % width);
    fixture_set(f, result, i, evaluate(&m, kernel->formula));
  }
}

static void check_kernel(void **state) {
  static const char *const formats[] = {"f32", "f16", "bf16", "f64"};
  static const int widths[] = {1, 2, 3, 7};
  const struct kernel *kernel = *state;
  int64_t determined = 0, wrong_without = 0;
  random_seed(11);
  for (int i = 0; i < 2 * COUNT(formats) * FLAVOURS; i++) {
    fixture f = {0};
    const lp_format *format = format_named(formats[i / FLAVOURS % COUNT(formats)]);
    int columns = RANDOM_OF(widths);
    int result = build(&f, kernel->program, format, i % FLAVOURS, columns);
    run(kernel, &f, result, columns);
    lp_judgement judgement = fixture_judge_both_ways(&f, kernel->departures);
    if (judgement.wrong)
      fail_msg("%s, flavour %d, %d columns: %s, but the result is %.17g", format->name,
               i % FLAVOURS, columns, judgement.examples[0].derivation.exact,
               oracle_decode(format, judgement.examples[0].code));
    determined += judgement.judged - judgement.undetermined;
    wrong_without += fixture_judge(&f, NULL, false).wrong;
    fixture_free(&f);
  }
  assert_true(determined > 4 * ROWS);
  assert_int_equal(wrong_without > 0, kernel->departures != NULL);
}

int main(void) {
  struct CMUnitTest tests[COUNT(kernels)];
  char names[COUNT(kernels)][64];
  for (int i = 0; i < COUNT(kernels); i++) {
    snprintf(names[i], sizeof names[i], "kernel %d: %s %s", i,
             kernels[i].term ? kernels[i].term : "", kernels[i].formula);
    tests[i] = (struct CMUnitTest){names[i], check_kernel, .initial_state = (void *)&kernels[i]};
  }
  return cmocka_run_group_tests(tests, NULL, NULL);
}
