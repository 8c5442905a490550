/* Programs as plain data: all that the reference and the kernels share.
 *
 * These structs never change size. New operators, attributes and formats arrive as new values.
 * Names are NUL-terminated. Whoever passes a program owns all of its memory. */
#ifndef LPRUN_PROGRAM_H
#define LPRUN_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
  LP_MAX_RANK = 8,
  LP_MAX_OPERANDS = 8, /* also the most results of one node */
  LP_NAME_SIZE = 24,
  LP_NO_TENSOR = -1,
};

typedef enum lp_kind {
  LP_FLOAT,
  LP_SIGNED, /* two's complement */
  LP_UNSIGNED,
  LP_BOOL, /* a byte that holds 0 or 1 */
} lp_kind;

/* Which codes of a float format are not finite numbers. */
typedef enum lp_specials {
  LP_SPECIALS_NONE, /* none */
  LP_SPECIALS_IEEE, /* the top exponent: infinity with a zero fraction, else NaN */
  LP_SPECIALS_FN,   /* exponent and fraction all ones: NaN */
  LP_SPECIALS_FNUZ, /* the code of -0: NaN */
} lp_specials;

/* From its high bits down, a float's code is sign, exponent, fraction and padding. */
typedef struct lp_format {
  char name[LP_NAME_SIZE]; /* for people: the fields below decide the meaning */
  uint8_t kind;            /* an lp_kind */
  uint8_t bits;            /* of storage, for one element */
  uint8_t exponent_bits;
  uint8_t fraction_bits;
  uint8_t padding_bits; /* ignored when read, written as zeros: 13 in tf32 */
  uint8_t specials;     /* an lp_specials */
  uint8_t has_sign;
  uint8_t has_zero; /* if 0, exponent field 0 holds normal numbers, as in e8m0 */
  int32_t bias;
  uint32_t reserved; /* zero */
} lp_format;

enum {
  LP_BUFFER_READ = 1,    /* holds operands */
  LP_BUFFER_WRITTEN = 2, /* receives results; with neither flag, a hidden intermediate */
};

/* Host memory. Guard bytes lie on both sides, and must be the same after a run. A back end that
 * works on a copy takes them along, and returns every buffer whole, so that stray writes show. */
typedef struct lp_buffer {
  void *data;           /* aligned to 64 bytes; NULL for a hidden intermediate */
  uint64_t size;        /* bytes */
  uint32_t guard_below; /* bytes before data; a multiple of 64 */
  uint32_t guard_above; /* bytes after data + size */
  uint32_t flags;       /* LP_BUFFER_... */
  uint32_t reserved;    /* zero */
} lp_buffer;

/* Element (i, j, ...) is at position offset + i * strides[0] + j * strides[1] + ..., and position
 * p begins at bit p * format.bits of the buffer, little-endian. So 4-bit and 6-bit elements are
 * packed without gaps, the first in the low bits. Tensors that name one buffer may overlap. */
typedef struct lp_tensor {
  lp_format format;
  int32_t buffer; /* index into lp_program.buffers */
  int32_t rank;
  int64_t offset;               /* elements */
  int64_t shape[LP_MAX_RANK];   /* any may be zero */
  int64_t strides[LP_MAX_RANK]; /* elements; may be negative, and in an operand zero */
} lp_tensor;

typedef enum lp_attribute_type {
  LP_ATTRIBUTE_INTEGERS, /* `count` of them; a flag or a single integer has one */
  LP_ATTRIBUTE_REAL,
  LP_ATTRIBUTE_TEXT,
  LP_ATTRIBUTE_FORMAT,
} lp_attribute_type;

typedef struct lp_attribute {
  char name[LP_NAME_SIZE];
  int32_t type; /* an lp_attribute_type */
  int32_t count;
  union {
    int64_t integers[LP_MAX_RANK]; /* a value of an unsigned format is the bits of a uint64_t */
    double real;
    char text[64];
    lp_format format;
  } value;
} lp_attribute;

/* One call of an operator. Results come with their format, shape and layout, and an attribute that
 * is absent has its default.
 *
 * If `gradients` is not zero, the node is the gradient of that call: bit i asks for the gradient
 * of operand i, and the results are those gradients, in the operands' order. */
typedef struct lp_node {
  char op[LP_NAME_SIZE];
  int32_t operand_count;
  int32_t result_count;
  int32_t operands[LP_MAX_OPERANDS]; /* into lp_program.tensors; LP_NO_TENSOR if left out */
  int32_t results[LP_MAX_OPERANDS];
  int32_t first_attribute; /* into lp_program.attributes */
  int32_t attribute_count;
  uint32_t gradients;
  int32_t upstream; /* a gradient's: shaped and typed as the call's result; else LP_NO_TENSOR */
} lp_node;

/* Nodes run in order. More than one node is a request to fuse them. */
typedef struct lp_program {
  const lp_node *nodes;
  const lp_tensor *tensors;
  const lp_buffer *buffers;
  const lp_attribute *attributes;
  int32_t node_count;
  int32_t tensor_count;
  int32_t buffer_count;
  int32_t attribute_count;
} lp_program;

#endif
