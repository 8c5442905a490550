/* The steps of the ABI: plan and upload, launch, download. */
#include "backend.h"

#include "schedule.h"

#include <stdlib.h>

lp_status lp_open_kernels(lp_session *session, int ordinal) {
  lp_device *device = calloc(1, sizeof *device);
  if (!device)
    return lp_status_explain(LP_FAILED, session->message, "out of memory");
  lp_status status = lp_open_device(device, session, ordinal);
  if (status != LP_DONE) {
    lp_close_device(device);
    free(device);
    session->device = session->profile = NULL;
    return status;
  }
  /* Only on Ada does mma.sync reach the short fp8 unit. H100 and B200 widen to f16. */
  bool ada = device->capability == LP_FIRST_FP8_CAPABILITY;
  lp_write_profile(device->profile, LP_ALSO_ANY_SCALED_MATMUL,
                   ada ? LP_FP8_UNIT_PRECISION : LP_F32_PRECISION);
  session->state = device;
  return LP_DONE;
}

static void close_kernels(lp_session *session) {
  if (session->state)
    lp_close_device(session->state);
  free(session->state);
}

static lp_status prepare(lp_call *call) {
  static void (*const planners[])(lp_schedule *, const lp_task *) = {
      [LP_TASK_MAP] = lp_schedule_map,
      [LP_TASK_REDUCE] = lp_schedule_reduction,
      [LP_TASK_PRODUCT] = lp_schedule_product,
      [LP_TASK_MAXIMUM] = lp_schedule_reduction,
      [LP_TASK_ROWS] = lp_schedule_rows,
      [LP_TASK_QUANTIZE] = lp_schedule_quantization,
      [LP_TASK_SCALED_PRODUCT] = lp_schedule_scaled_product,
  };
  lp_schedule *schedule = call->state = malloc(sizeof *schedule);
  if (!schedule)
    return lp_status_explain(LP_FAILED, call->message, "out of memory");
  *schedule = (lp_schedule){.device = call->session->state, .message = call->message};
  schedule->status = lp_upload_program(&schedule->memory, call);
  const lp_plan *plan = &schedule->memory.plan;
  for (int i = 0; schedule->status == LP_DONE && i < plan->task_count; i++)
    planners[plan->tasks[i].kind](schedule, &plan->tasks[i]);
  return schedule->status;
}

static lp_status run(lp_call *call) {
  const lp_schedule *schedule = call->state;
  lp_status status = lp_start_clock(schedule->device, call);
  if (status == LP_DONE)
    status = lp_run_schedule(schedule);
  return status == LP_DONE ? lp_stop_clock(schedule->device, call) : status;
}

static lp_status fetch(lp_call *call) {
  const lp_schedule *schedule = call->state;
  return lp_download_program(&schedule->memory, call);
}

static void release(lp_call *call) {
  if (call->state)
    lp_free_schedule(call->state);
  free(call->state);
}

const lp_backend *lp_describe_kernels(const char *name, const lp_option *options,
                                      lp_status (*open)(lp_session *)) {
  static lp_backend backend;
  backend = (lp_backend){
      .abi_version = LP_ABI_VERSION,
      .size = sizeof backend,
      .name = name,
      .version = LPRUN_VERSION,
      .options = options,
      .open = open,
      .close = close_kernels,
      .prepare = prepare,
      .run = run,
      .fetch = fetch,
      .release = release,
  };
  return &backend;
}
