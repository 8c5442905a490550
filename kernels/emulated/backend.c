/* The `emulated` plug-in: matrix products with the bits of a chosen GPU's tensor cores, and
 * all else on the cpu kernels. */
#include "common/codings.h"
#include "common/delegate.h"
#include "product.h"
#include "profile.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const unit_names[LP_GPU_COUNT + 1] = {"v100", "a100", "ada", "h100", "b200"};
static const char *const fp8_instructions[] = {"native", "mma.sync", NULL};
static const char *const fates[] = {"cpu", "skip", NULL};
static const lp_option options[] = {
    {"unit", "whose tensor cores to model (default h100)", unit_names},
    {"fp8", "the fp8 unit (default), or mma.sync, which bypasses it on h100 and b200",
     fp8_instructions},
    {"rest", "what the tensor cores do not take: run it on the cpu kernels (default), or skip it",
     fates},
    {NULL, NULL, NULL},
};

static const lp_format *const input_formats[LP_UNIT_INPUT_COUNT] = {
    [LP_UNIT_F16] = &lp_f16,     [LP_UNIT_BF16] = &lp_bf16, [LP_UNIT_TF32] = &lp_tf32,
    [LP_UNIT_E4M3] = &lp_e4m3fn, [LP_UNIT_E5M2] = &lp_e5m2,
};

typedef struct model {
  lp_instruction instruction; /* each product sets the formats */
  bool skips_rest;
  lp_delegate cpu;
  char device[96], profile[LP_PROFILE_SIZE];
} model;

typedef struct job {
  lp_plan plan;
  bool is_delegated;
} job;

static bool find_unit(const model *gpu, lp_unit_input x, lp_unit_input y, lp_unit *unit) {
  lp_instruction instruction = gpu->instruction;
  instruction.x = x;
  instruction.y = y;
  return x < LP_UNIT_INPUT_COUNT && y < LP_UNIT_INPUT_COUNT && lp_find_unit(instruction, unit);
}

static lp_status open_model(lp_session *session) {
  model *gpu = session->state = calloc(1, sizeof *gpu);
  if (!gpu)
    return lp_status_explain(LP_FAILED, session->message, "out of memory");
  gpu->instruction.gpu = lp_find_choice(session, "unit", unit_names, LP_GPU_H100);
  gpu->instruction.mma_sync = lp_find_choice(session, "fp8", fp8_instructions, 0) == 1;
  gpu->skips_rest = lp_find_choice(session, "rest", fates, 0) == 1;
  snprintf(gpu->device, sizeof gpu->device, "no GPU: a model of %s tensor cores%s",
           unit_names[gpu->instruction.gpu], gpu->instruction.mma_sync ? ", fp8 by mma.sync" : "");

  lp_unit fp8;
  bool has_fp8 = find_unit(gpu, LP_UNIT_E4M3, LP_UNIT_E4M3, &fp8);
  lp_write_profile(gpu->profile, LP_ALSO_TF32,
                   has_fp8 ? lp_count_unit_bits(&fp8) : LP_F32_PRECISION);
  session->device = gpu->device;
  session->profile = gpu->profile;
  session->libraries = gpu->cpu.libraries;
  return lp_delegate_open(&gpu->cpu, "cpu.so", NULL, session->message);
}

static void close_model(lp_session *session) {
  model *gpu = session->state;
  lp_delegate_close(&gpu->cpu);
  free(gpu);
}

/* LP_UNIT_INPUT_COUNT if no tensor core takes the format. */
static lp_unit_input find_input(const lp_format *format) {
  lp_unit_input input = 0;
  while (input < LP_UNIT_INPUT_COUNT && !lp_formats_match(format, input_formats[input]))
    input++;
  return input;
}

/* The operands of a gradient or a scaled product may differ in format. They are then widened, as a
 * GEMM's caller would. */
static lp_status choose_unit(lp_call *call, const lp_task *product, lp_unit *unit) {
  const model *gpu = call->session->state;
  const lp_format *x = &product->slots[1].format, *y = &product->slots[2].format;
  lp_unit_input x_input = find_input(x), y_input = find_input(y);
  for (int i = 0; i < 2; i++)
    if (!find_unit(gpu, i ? y_input : x_input, i ? y_input : x_input, unit))
      return lp_status_explain(LP_UNSUPPORTED, call->message, "%s tensor cores do not take %s",
                               unit_names[gpu->instruction.gpu], (i ? y : x)->name);
  if (find_unit(gpu, x_input, y_input, unit))
    return LP_DONE;
  lp_unit_input wide = LP_UNIT_F16; /* ends at tf32, which holds them all */
  while (!lp_format_holds(input_formats[wide], x) || !lp_format_holds(input_formats[wide], y))
    wide++;
  find_unit(gpu, wide, wide, unit);
  return LP_DONE;
}

/* A unit can only be restarted between its steps. */
static lp_status check_product(lp_call *call, const lp_task *product) {
  lp_unit unit;
  lp_status status = choose_unit(call, product, &unit);
  if (status != LP_DONE || product->kind == LP_TASK_PRODUCT)
    return status;
  if (product->slots[LP_SCALED_ADDEND].format.bits == 64)
    return lp_status_explain(LP_UNSUPPORTED, call->message, "an f32 epilogue adds no f64");
  if (lp_task_granule(product) % unit.length)
    return lp_status_explain(LP_UNSUPPORTED, call->message,
                             "scales cannot change within a step of %d products", unit.length);
  return LP_DONE;
}

static lp_status check_program(lp_call *call, lp_plan *plan) {
  const lp_program *program = call->program;
  if (!lp_program_only_multiplies(program))
    return lp_status_explain(LP_UNSUPPORTED, call->message, "tensor cores only multiply matrices");
  lp_status status = lp_check_formats(program, call->message);
  if (status == LP_DONE)
    status = lp_plan_build(plan, program, call->message);
  for (int i = 0; status == LP_DONE && i < plan->task_count; i++)
    if (plan->tasks[i].kind != LP_TASK_MAP)
      status = check_product(call, &plan->tasks[i]);
  return status;
}

static lp_status prepare(lp_call *call) {
  const model *gpu = call->session->state;
  job *work = call->state = calloc(1, sizeof *work);
  if (!work)
    return lp_status_explain(LP_FAILED, call->message, "out of memory");
  lp_status status = check_program(call, &work->plan);
  work->is_delegated = status == LP_UNSUPPORTED && !gpu->skips_rest;
  if (work->is_delegated)
    return LP_DONE;
  return status == LP_DONE ? lp_plan_allocate(&work->plan, call->program, call->message) : status;
}

static lp_status run(lp_call *call) {
  const job *work = call->state;
  if (work->is_delegated)
    return lp_delegate_run(&((model *)call->session->state)->cpu, call->program, call);
  uint8_t *const *buffers = work->plan.buffers;
  for (int i = 0; i < work->plan.task_count; i++) {
    const lp_task *task = &work->plan.tasks[i];
    lp_unit unit;
    if (task->kind == LP_TASK_MAP) /* the plan copies the bytes of an operand that `out` overlaps */
      memcpy(buffers[task->slots[0].buffer] + task->slots[0].offset,
             buffers[task->slots[1].buffer] + task->slots[1].offset, lp_nest_size(&task->outer));
    else if (choose_unit(call, task, &unit) == LP_DONE &&
             !lp_multiply_on_unit(&unit, task, buffers, (int)call->threads))
      return lp_status_explain(LP_FAILED, call->message, "out of memory");
  }
  return LP_DONE;
}

static void release(lp_call *call) {
  job *work = call->state;
  if (work)
    lp_plan_free(&work->plan);
  free(work);
}

const lp_backend *lp_backend_entry(void) {
  static const lp_backend backend = {
      .abi_version = LP_ABI_VERSION,
      .size = sizeof backend,
      .name = "emulated",
      .version = LPRUN_VERSION,
      .options = options,
      .open = open_model,
      .close = close_model,
      .prepare = prepare,
      .run = run,
      .release = release,
  };
  return &backend;
}
