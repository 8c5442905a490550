/* A map runs as a list of instructions, each on a strip: a few vectors that stay in registers. */
#ifndef LPRUN_CPU_INSTRUCTION_H
#define LPRUN_CPU_INSTRUCTION_H

#include "codec.h"

enum {
  LP_STRIP_BYTES = 512, /* at most */
  LP_SPREAD_SHIFT = 28,
  LP_SPREAD_REACH = 1 << LP_SPREAD_SHIFT / 2, /* the most elements, and the longest run */
};

/* Loads and stores use the first operand. A term has the strip as its first argument. */
typedef enum lp_opcode {
  LP_OP_END, /* goes on to the next strip */

  LP_OP_LOAD_1, /* codes of so many bytes, zero-extended */
  LP_OP_LOAD_2,
  LP_OP_LOAD_4,
  LP_OP_LOAD_LANES,
  LP_OP_LOAD_BF16, /* these three decode too */
  LP_OP_LOAD_HALF,
  LP_OP_LOAD_SINGLE,
  LP_OP_SPREAD,     /* lanes that each serve a run of whole vectors */
  LP_OP_SPREAD_ANY, /* or a run of any length from 2; for 32-bit lanes */
  LP_OP_PREFETCH,   /* the operand, `min` bytes on */

  LP_OP_UNPAD,
  LP_OP_DECODE_INTEGER,
  LP_OP_DECODE_POWER,
  LP_OP_DECODE_NIBBLE, /* for 32-bit lanes */
  LP_OP_DECODE_UPPER,
  LP_OP_DECODE_GENERAL,

  LP_OP_TAME_NAN,    /* gives it a payload that rounding leaves alone */
  LP_OP_ROUND_UPPER, /* these three encode and decode; for the first, NaN must be tame */
  LP_OP_ROUND_HALF,
  LP_OP_ROUND_SINGLE,
  LP_OP_ENCODE_INTEGER,
  LP_OP_ENCODE_UPPER,
  LP_OP_ENCODE_NARROW,
  LP_OP_ENCODE_GENERAL,
  LP_OP_PAD,

  LP_OP_STORE_1,
  LP_OP_STORE_2,
  LP_OP_STORE_4,
  LP_OP_STORE_LANES,
  LP_OP_STREAM,       /* as many bytes as the strip's codes have, aligned, past the caches */
  LP_OP_STORE_TOP,    /* values that bf16 holds */
  LP_OP_STORE_BF16,   /* these four encode too; for the first, NaN must be tame */
  LP_OP_STORE_NARROW, /* unpadded bytes */
  LP_OP_STORE_HALF,
  LP_OP_STORE_SINGLE,

  LP_OP_TRUTH,         /* 1 where a bit of `min` is set */
  LP_OP_CLAMP,         /* integers of `format` */
  LP_OP_FROM_INTEGER,  /* signed, to nearest */
  LP_OP_TRUNCATE,      /* into `format`, whose values are those of signed lanes */
  LP_OP_ROUND_TO_EVEN, /* into `format`, which is narrower than a lane's fraction */
  LP_OP_FMA_TO_ODD,
  LP_OP_DITHER,       /* stochastic rounding */
  LP_OP_DITHER_UPPER, /* the same, into a format with the lanes' exponent */
  LP_OP_CALL,         /* has lp_step_compute do a rare step, on operands in memory */

  /* These take a lane for several codes. */
  LP_OP_MASK, /* clears the bits of `min`, and flips those of `max` */
  LP_OP_ADD_1,
  LP_OP_SUB_1,
  LP_OP_MUL_1,
  LP_OP_ADD_2,
  LP_OP_SUB_2,
  LP_OP_MUL_2,

  /* Add an lp_term to these. */
  LP_OP_REAL,
  LP_OP_INTEGER = LP_OP_REAL + LP_TERM_GELU_TANH_GRADIENT + 1,

  /* The same for cheap terms of reals in 32-bit lanes, whose other operands would cost as much
   * again if they went through memory as lanes. The last serves + - * / alone. */
  LP_OP_WITH_BF16 = LP_OP_INTEGER + LP_TERM_WHERE + 1,
  LP_OP_WITH_HALF = LP_OP_WITH_BF16 + LP_TERM_WHERE + 1,
  LP_OP_WITH_SPREAD = LP_OP_WITH_HALF + LP_TERM_WHERE + 1,

  LP_OP_ALONE = LP_OP_WITH_SPREAD + LP_TERM_DIV + 1, /* the kernels add an opcode to this */
} lp_opcode;

/* Where an array begins. In a spread one, element i has lane i * rate >> LP_SPREAD_SHIFT. */
typedef struct lp_place {
  uintptr_t address;
  uint64_t rate;
} lp_place;

typedef struct lp_locator {
  uint8_t place;
  uint8_t step; /* bytes from one element to the next, or 0 where each strip has the same memory */
} lp_locator;

typedef struct lp_instruction {
  int32_t code; /* where the kernels carry it out */
  uint8_t opcode;
  lp_locator operands[LP_STEP_ARGUMENTS + 1];
  union {
    uint64_t constants[17]; /* the kernels' own, made from an lp_parameters */
    struct {
      const struct lp_isa *isa;
      const struct lp_kernels *kernels;
      const lp_step *step;
      const lp_format *source;
      int spares; /* the first of two places */
    } call;
  };
} lp_instruction;

/* What an instruction needs of these depends on its opcode. */
typedef struct lp_parameters {
  const lp_codec *codec;
  const lp_format *format;
  lp_bound min, max;
  int64_t count; /* as a step's */
} lp_parameters;

typedef struct lp_strip_kernels {
  int lanes; /* in a strip */
  /* Completes an instruction that has its opcode. */
  void (*prepare)(lp_instruction *instruction, const lp_parameters *parameters);

  /* Lets a prepared instruction be a whole list, if it has such a form. It then reads its first
   * operand and writes its last, a vector at a time, which suits a second-level cache better. */
  bool (*make_alone)(lp_instruction *instruction);

  /* Runs the list on each `step` elements from `first`, until `end` is reached or passed. */
  void (*run)(const lp_instruction *list, const lp_place *places, int64_t first, int64_t end,
              int64_t step);
} lp_strip_kernels;

#endif
