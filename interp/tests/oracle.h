/* A second opinion on codes and rounding. It searches a format's sorted values, and shares no
 * arithmetic with the reference. */
#ifndef LPRUN_INTERP_TESTS_ORACLE_H
#define LPRUN_INTERP_TESTS_ORACLE_H

#include "format.h"

#include <stdio.h> /* before mpfr.h */

#include <mpfr.h>

/* Holds any sum of products of f64 values. */
enum { ORACLE_BITS = 4480 };

double oracle_decode(const lp_format *format, uint64_t code); /* of a float format */
void oracle_value(mpfr_ptr value, const lp_format *format, uint64_t code);

/* Where a value's magnitude lies among those of a format. */
typedef struct oracle_place {
  const lp_format *format;
  lp_class class;
  bool negative;
  bool is_beyond;  /* no rounding brings it into the format's range */
  uint64_t below;  /* the greatest magnitude that is not above it, counted from the least */
  bool is_inexact; /* it lies above that one */
  int side;        /* of the midpoint to the next: -1, 0 or 1 */
} oracle_place;

typedef struct oracle_result {
  bool is_determined;
  uint64_t code; /* 0 if it is not */
} oracle_result;

oracle_place oracle_locate(const lp_format *format, mpfr_srcptr value);
oracle_result oracle_pick(const oracle_place *place, lp_rounding rounding);

oracle_result oracle_round(const lp_format *format, mpfr_srcptr value, lp_rounding rounding);
uint64_t oracle_round_rational(const lp_format *format, mpq_srcptr value); /* to nearest even */
uint64_t oracle_encode(const lp_format *format, double value);             /* to nearest even */
/* An integer result: clamped, or modulo 2^width. */
uint64_t oracle_fit(const lp_format *format, mpz_srcptr value, bool saturate);

/* One step of a simulated kernel: a * b + c, or a / b, rounded once into a float format. */
double oracle_fma(const lp_format *format, lp_round_mode mode, double a, double b, double c);
double oracle_divide(const lp_format *format, double a, double b);

#endif
