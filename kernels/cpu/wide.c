/* Exact integer totals on 128-bit arithmetic. */
#include "wide.h"

enum { OUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

typedef uint64_t lane __attribute__((may_alias));

static const __int128 LANE_RANGE = (__int128)1 << 64;

static __int128 extend(const void *lanes, int64_t index, bool is_signed) {
  uint64_t value = ((const lane *)lanes)[index];
  return is_signed ? (__int128)(int64_t)value : (__int128)value;
}

static uint64_t clamp(__int128 value, int64_t least, uint64_t largest) {
  return value < least ? (uint64_t)least : value > largest ? largest : (uint64_t)value;
}

void lp_wide_accumulate(lp_wide_total *total, const void *a, const void *b, int64_t count,
                        bool is_signed) {
  unsigned __int128 low = total->low;
  __int128 high = total->high;
  for (int64_t i = 0; i < count; i++) {
    unsigned __int128 term = extend(a, i, is_signed);
    if (b)
      term *= (unsigned __int128)extend(b, i, is_signed);
    low += (uint64_t)term;
    high += is_signed ? (__int128)term >> 64 : (__int128)(term >> 64);
  }
  *total = (lp_wide_total){high + (__int128)(low >> 64), (uint64_t)low};
}

/* No addend can bring a total back into range from beyond 2^96. */
uint64_t lp_wide_finish(const lp_wide_total *total, int64_t alpha, int64_t beta, const void *addend,
                        const lp_format *format) {
  const __int128 far = (__int128)1 << 32;
  __int128 high = total->high < -far ? -far : total->high > far ? far : total->high;
  __int128 exact = alpha * (high * LANE_RANGE + total->low);
  if (beta)
    exact += beta * extend(addend, 0, format->kind == LP_SIGNED);
  return clamp(exact, lp_format_least_integer(format), lp_format_largest_integer(format));
}

typedef struct wide_product {
  const lp_task *task;
  lp_port ports[LP_TASK_SLOTS];
} wide_product;

static int64_t position_of(const lp_task *task, int slot, int64_t output) {
  const lp_loop *rows = task->outer.loops, *columns = rows + 1;
  return task->slots[slot].offset + output / columns->length * rows->strides[slot] +
         output % columns->length * columns->strides[slot];
}

static void run_wide_outputs(const void *context, int64_t first, int64_t end, char *workspace) {
  const wide_product *run = context;
  const lp_task *task = run->task;
  const lp_loop *depth = task->summed.loops;
  uint64_t lanes[ADDEND + 1][LP_PORT_RUN + LP_GROUP];
  for (int64_t output = first; output < end; output++) {
    lp_wide_total total = {0};
    for (int64_t k = 0; k < depth->length; k += LP_PORT_RUN) {
      int64_t count = lp_min(LP_PORT_RUN, depth->length - k);
      for (int slot = X; slot <= Y; slot++)
        lp_port_load_run(&run->ports[slot],
                         position_of(task, slot, output) + k * depth->strides[slot],
                         depth->strides[slot], count, lanes[slot]);
      lp_wide_accumulate(&total, lanes[X], lanes[Y], count,
                         task->slots[X].format.kind == LP_SIGNED);
    }
    lanes[ADDEND][0] = 0;
    if (lp_task_has(task, ADDEND))
      lp_port_load_run(&run->ports[ADDEND], position_of(task, ADDEND, output), 1, 1, lanes[ADDEND]);
    lanes[OUT][0] =
        lp_wide_finish(&total, (int64_t)task->scaling.alpha, (int64_t)task->scaling.beta,
                       lanes[ADDEND], &task->slots[OUT].format);
    lp_box box;
    lp_box_start(&box, position_of(task, OUT, output));
    lp_port_store(&run->ports[OUT], &box, lanes[OUT], workspace);
  }
}

void lp_wide_gemm_run(const lp_engine *engine, const lp_task *task) {
  wide_product run = {.task = task};
  const int64_t outputs = lp_nest_size(&task->outer);
  lp_ports_open(run.ports, engine, engine->isa.lanes_64, task);
  lp_engine_share(engine, 8.0 * (double)outputs * (double)task->summed.loops->length,
                  run_wide_outputs, &run, outputs);
}
