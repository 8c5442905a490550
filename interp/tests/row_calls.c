/* Draws calls, and gives their rows the contours that trouble kernels. */
#include "row_calls.h"

#include <stdlib.h>

long row_trials(long count) {
  const char *rounds = getenv("LPRUN_TEST_ROUNDS");
  return count * (rounds ? strtol(rounds, NULL, 10) : 1);
}

static void reshape_values(row_call *call, contour kind) {
  const int precision = lp_format_precision(call->format), n = call->length;
  const double offset = ldexp(random_below(2) ? 1.3 : -1.7, random_below(precision));
  const int reach = (int)lp_max(call->format->bias, 1);
  const double scale = ldexp(1, random_below(2 * reach) - reach);
  const double rise = ldexp(1, 2 - random_below(16));
  const int place = random_below(n);
  for (int64_t i = 0; i < fixture_count(&call->f, call->x) && kind != PLAIN; i++) {
    const int along = (int)(i / call->inner % n);
    const double x = fixture_value(&call->f, call->x, i);
    const double values[] = {[OFFSET] = x + offset,
                             [RISING] = along * rise,
                             [MASKED] = along < place && call->op < LAYER_NORM ? -INFINITY : x,
                             [CONSTANT] = offset,
                             [PEAKED] = along == place ? offset : x,
                             [SCALED] = x * scale};
    uint64_t code;
    lp_format_round_double(call->format, values[kind], (lp_rounding){0}, &code);
    fixture_set_code(&call->f, call->x, i, code);
  }
}

void row_call_fill(row_call *call, flavour of_x, flavour of_others, contour kind) {
  fixture *f = &call->f;
  const shape whole = SHAPE(call->outer, call->length, call->inner), vector = SHAPE(call->length);
  call->x = fixture_random(f, call->format, whole, of_x);
  call->upstream = fixture_random(f, call->format, whole, of_others);
  const bool has_weight = call->op >= LAYER_NORM && (call->wanted == OF_WEIGHT || random_below(3));
  call->weight = has_weight ? fixture_random(f, call->format, vector, of_others) : NONE;
  call->bias = random_below(2) ? fixture_random(f, call->format, vector, of_others) : NONE;
  reshape_values(call, kind);
  row_call_finish(call);
}

void row_call_start_awkward(row_call *call, const lp_format *format, int longest) {
  static const double epsilons[] = {1e-5, 1e-5, 0, 1e-12, 0.25};
  *call = (row_call){.f.scatters = random_below(3) == 0, .format = format};
  call->op = random_below(ROW_OPERATORS);
  call->wanted = random_below(FORWARD + 1);
  call->wanted = call->wanted == OF_WEIGHT && call->op < LAYER_NORM ? OF_X : call->wanted;
  call->length = 1 + random_below(random_below(8) ? 12 : longest);
  call->outer = 1 + random_below(call->length > 12 ? 2 : 5);
  call->inner = random_below(4) ? 1 : 2;
  call->eps = (float)RANDOM_OF(epsilons);
  const flavour of_x = random_below(2) ? random_below(POSITIVE + 1) : random_below(FLAVOURS);
  const flavour of_others = random_below(4) ? random_below(WHOLE + 1) : random_below(FLAVOURS);
  row_call_fill(call, of_x, of_others, random_below(CONTOURS));
}
