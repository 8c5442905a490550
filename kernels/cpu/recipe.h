/* Turns the steps of a map into instructions. */
#ifndef LPRUN_CPU_RECIPE_H
#define LPRUN_CPU_RECIPE_H

#include "port.h"

enum {
  LP_RECIPE_PLACES = 2 * LP_TASK_SLOTS + 3 * LP_TASK_STEPS,
  LP_RECIPE_LENGTH = 6 * LP_TASK_SLOTS + 12 * LP_TASK_STEPS,
};

/* What lies at a slot's place. */
typedef enum lp_supply {
  LP_SUPPLY_CODES,    /* one for each element, in whole bytes */
  LP_SUPPLY_CONSTANT, /* one strip of lanes */
  LP_SUPPLY_SPREAD,   /* lanes, as LP_OP_SPREAD reads them */
  LP_SUPPLY_SPREAD_ANY,
} lp_supply;

/* What is worth asking of memory, where the tensors are too large for the caches. */
typedef struct lp_traffic {
  bool prefetches, streams;
} lp_traffic;

/* The first LP_TASK_SLOTS places are the slots'. Each of the others needs LP_STRIP_BYTES. */
typedef struct lp_recipe {
  const lp_kernels *kernels;
  int count, place_count;
  int64_t strip; /* elements */
  bool streams;  /* its output, which must then begin a cache line */
  lp_instruction instructions[LP_RECIPE_LENGTH];
} lp_recipe;

/* Whether the map is best done on codes, several to a lane. Every slot must then supply codes. */
bool lp_recipe_keeps_codes(const lp_task *task);

void lp_recipe_make(lp_recipe *recipe, const lp_isa *isa, const lp_task *task, const lp_port *ports,
                    const lp_supply *supplies, lp_traffic traffic);

/* Roughly the work of one element in 32-bit lanes, as lp_engine_threads_for counts it. */
double lp_recipe_work(const lp_recipe *recipe);

#endif
