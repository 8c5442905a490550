/* The table of operators that lower to one formula, and the formats that each takes. */
#include "stages.h"

#include <string.h>

enum { X, Y, Z, G = LP_RESULT_ROLE, NONE = LP_NO_ROLE };

enum {
  ALIGN = LP_TAKES_ALIGN,
  SATURATE = LP_TAKES_SATURATE,
  AXES = LP_TAKES_AXES,
  RETYPING = LP_TAKES_DTYPE | SATURATE,
};

// clang-format off
#define MAP LP_TASK_MAP, lp_space_of_pointwise
#define SUM LP_TASK_REDUCE, lp_space_of_reduction
#define MAXIMUM LP_TASK_MAXIMUM, lp_space_of_maximum
#define ROWS LP_TASK_ROWS, lp_space_of_rows, LP_REALS
#define ACTIVATION(name, attributes, term) \
  {name, MAP, LP_REALS, attributes, {term, 1, {X}}, {{term##_GRADIENT, 2, {G, X}}}}
#define NO_GRADIENT {{0}}

static const lp_operator_entry operators[] = {
  {"cast", MAP, LP_ANY_TO_ANY, RETYPING | LP_TAKES_ROUND, {LP_TERM_COPY, 1, {X}},
   {{LP_TERM_COPY, 1, {G}}}},
  {"add", MAP, LP_NUMBERS, ALIGN | SATURATE, {LP_TERM_ADD, 2, {X, Y}},
   {{LP_TERM_COPY, 1, {G}}, {LP_TERM_COPY, 1, {G}}}},
  {"sub", MAP, LP_NUMBERS, ALIGN | SATURATE, {LP_TERM_SUB, 2, {X, Y}},
   {{LP_TERM_COPY, 1, {G}}, {LP_TERM_NEG, 1, {G}}}},
  {"mul", MAP, LP_NUMBERS, ALIGN | SATURATE, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {G, X}}}},
  {"div", MAP, LP_NUMBERS, ALIGN | SATURATE, {LP_TERM_DIV, 2, {X, Y}},
   {{LP_TERM_DIV, 2, {G, Y}}, {LP_TERM_DIV_GRADIENT, 3, {G, X, Y}}}},
  {"neg", MAP, LP_NUMBERS, SATURATE, {LP_TERM_NEG, 1, {X}}, {{LP_TERM_NEG, 1, {G}}}},
  {"clip", MAP, LP_NUMBERS, LP_TAKES_BOUNDS, {LP_TERM_CLIP, 1, {X}},
   {{LP_TERM_CLIP_GRADIENT, 2, {G, X}}}},
  {"relu", MAP, LP_NUMBERS, LP_IMPLIES_MIN_ZERO, {LP_TERM_CLIP, 1, {X}},
   {{LP_TERM_CLIP_GRADIENT, 2, {G, X}}}},

  {"stochastic_cast", MAP, LP_DITHERED, RETYPING | LP_TAKES_RANDOM_BITS,
   {LP_TERM_STOCHASTIC, 2, {X, Y}}, NO_GRADIENT},
  {"fma", MAP, LP_NUMBERS, SATURATE, {LP_TERM_FMA, 3, {X, Y, Z}}, NO_GRADIENT},
  {"abs", MAP, LP_NUMBERS, SATURATE, {LP_TERM_ABS, 1, {X}}, NO_GRADIENT},
  {"sqrt", MAP, LP_REALS, SATURATE, {LP_TERM_SQRT, 1, {X}}, NO_GRADIENT},
  {"minimum", MAP, LP_NUMBERS, ALIGN, {LP_TERM_MINIMUM, 2, {X, Y}}, NO_GRADIENT},
  {"maximum", MAP, LP_NUMBERS, ALIGN, {LP_TERM_MAXIMUM, 2, {X, Y}}, NO_GRADIENT},
  {"eq", MAP, LP_COMPARED, ALIGN, {LP_TERM_EQ, 2, {X, Y}}, NO_GRADIENT},
  {"ne", MAP, LP_COMPARED, ALIGN, {LP_TERM_NE, 2, {X, Y}}, NO_GRADIENT},
  {"lt", MAP, LP_COMPARED, ALIGN, {LP_TERM_LT, 2, {X, Y}}, NO_GRADIENT},
  {"le", MAP, LP_COMPARED, ALIGN, {LP_TERM_LE, 2, {X, Y}}, NO_GRADIENT},
  {"gt", MAP, LP_COMPARED, ALIGN, {LP_TERM_GT, 2, {X, Y}}, NO_GRADIENT},
  {"ge", MAP, LP_COMPARED, ALIGN, {LP_TERM_GE, 2, {X, Y}}, NO_GRADIENT},
  {"where", MAP, LP_SELECTED, 0, {LP_TERM_WHERE, 3, {X, Y, Z}}, NO_GRADIENT},

  ACTIVATION("exp", 0, LP_TERM_EXP),
  ACTIVATION("log", 0, LP_TERM_LOG),
  ACTIVATION("tanh", 0, LP_TERM_TANH),
  ACTIVATION("sigmoid", 0, LP_TERM_SIGMOID),
  ACTIVATION("erf", 0, LP_TERM_ERF),
  ACTIVATION("rsqrt", 0, LP_TERM_RSQRT),
  ACTIVATION("silu", 0, LP_TERM_SILU),
  ACTIVATION("gelu", LP_TAKES_APPROXIMATE, LP_TERM_GELU),

  {"sum", SUM, LP_NUMBERS, AXES | SATURATE, {LP_TERM_COPY, 1, {X}}, {{LP_TERM_COPY, 1, {G}}}},
  {"mean", SUM, LP_REALS, AXES | SATURATE, {LP_TERM_COPY, 1, {X}}, {{LP_TERM_SHARE, 1, {G}}}},
  {"max", MAXIMUM, LP_NUMBERS, AXES, {LP_TERM_MAXIMUM, 1, {X}}, NO_GRADIENT},
  {"argmax", MAXIMUM, LP_SEARCHED, AXES, {LP_TERM_ARGMAX, 1, {X}}, NO_GRADIENT},

  {"softmax", ROWS, LP_TAKES_AXIS, {LP_TERM_SOFTMAX, 3, {X, NONE, NONE}},
   {{LP_TERM_SOFTMAX_GRADIENT, 3, {X, NONE, G}}}},
  {"log_softmax", ROWS, LP_TAKES_AXIS, {LP_TERM_LOG_SOFTMAX, 3, {X, NONE, NONE}},
   {{LP_TERM_LOG_SOFTMAX_GRADIENT, 3, {X, NONE, G}}}},
  {"layer_norm", ROWS, LP_TAKES_AXIS | LP_TAKES_EPS, {LP_TERM_LAYER_NORM, 3, {X, Y, Z}},
   {{LP_TERM_LAYER_NORM_GRADIENT, 3, {X, Y, G}},
    {LP_TERM_LAYER_NORM_WEIGHT_GRADIENT, 3, {X, NONE, G}}, {LP_TERM_COPY, 1, {G}}}},
  {"rms_norm", ROWS, LP_TAKES_AXIS | LP_TAKES_EPS, {LP_TERM_RMS_NORM, 3, {X, Y, NONE}},
   {{LP_TERM_RMS_NORM_GRADIENT, 3, {X, Y, G}},
    {LP_TERM_RMS_NORM_WEIGHT_GRADIENT, 3, {X, NONE, G}}}},

  {"matmul", LP_TASK_PRODUCT, lp_space_of_matmul, LP_FACTORS, RETYPING, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {X, G}}}},
  {"bmm", LP_TASK_PRODUCT, lp_space_of_bmm, LP_FACTORS, RETYPING, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {X, G}}}},
};
// clang-format on

const lp_operator_entry *lp_operator_entry_find(const char *name) {
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
    if (strcmp(operators[i].name, name) == 0)
      return &operators[i];
  return NULL;
}

int lp_operator_entry_operands(const lp_operator_entry *entry) {
  int count = 0;
  while (count < entry->value.count && entry->value.roles[count] != NONE)
    count++;
  return count;
}

/* Whether the operands from `first` on have one format. */
static bool operands_agree(const lp_operation *operation, int first) {
  for (int i = first + 1; i < LP_NODE_OPERANDS; i++)
    if (operation->operands[i] &&
        !lp_formats_match(&operation->operands[i]->format, &operation->operands[first]->format))
      return false;
  return true;
}

bool lp_signature_admits(lp_signature signature, const lp_operation *operation) {
  const lp_format *x = &operation->operands[X]->format, *result = &operation->result->format;
  bool numbers = x->kind != LP_BOOL && operands_agree(operation, X);
  switch (signature) {
  case LP_NUMBERS: return numbers && lp_formats_match(x, result);
  case LP_REALS: return numbers && lp_formats_match(x, result) && x->kind == LP_FLOAT;
  case LP_ANY_TO_ANY: return true;
  case LP_FACTORS:
    return numbers && result->kind != LP_BOOL &&
           (x->kind == LP_FLOAT) == (result->kind == LP_FLOAT);
  case LP_COMPARED: return numbers && result->kind == LP_BOOL;
  case LP_SEARCHED: return numbers && result->kind == LP_SIGNED && result->bits == 64;
  case LP_SELECTED:
    return x->kind == LP_BOOL && operands_agree(operation, Y) &&
           lp_formats_match(&operation->operands[Y]->format, result);
  case LP_DITHERED:
    return x->kind == LP_FLOAT && result->kind == LP_FLOAT &&
           operation->operands[Y]->format.kind == LP_UNSIGNED &&
           operation->operands[Y]->format.bits <= 32;
  }
  return false;
}
