/* cast: the operand itself, which the result's format then rounds. */
#include "operators.h"

static int cast_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  mpfr_set(values[0], factors[0], MPFR_RNDZ);
  return 1;
}

static void cast_floats(double (*factors)[LP_TILE], uint64_t *marks, int count,
                        const lp_constants *constants) {
  (void)factors, (void)marks, (void)count, (void)constants;
}

static void cast_integers(uint64_t (*factors)[LP_TILE], uint64_t *marks, int count,
                          const lp_constants *constants) {
  (void)factors, (void)marks, (void)count, (void)constants;
}

static void cast_singles(float (*factors)[LP_TILE], int count) { (void)factors, (void)count; }

static const lp_pointwise cast = {cast_exact, cast_floats, cast_integers, cast_singles,
                                  .always_rounds = true};

const lp_operator lp_cast = {
    .name = "cast",
    .family = "cast",
    .operand_count = 1,
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT, .is_required = true},
            {.name = "round", .type = LP_PARAMETER_CHOICE, .choices = lp_round_mode_names},
            {.name = "saturate", .type = LP_PARAMETER_FLAG},
            {0},
        },
    .kinds = LP_ANY_KIND,
    .loops = lp_loops_unary,
    .value = {1, {LP_X}, .pointwise = &cast},
    .gradients = {{1, {LP_G}, .pointwise = &cast}},
};
