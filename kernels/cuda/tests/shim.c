/* The shim must notice what a GPU would, and the device layer must hide none of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cuda/device.h"
#include "cuda/shim/shim.h"

enum { THREADS = 2 * LP_WARP_LANES, GUARD = 64 };

static uint8_t seen[2][THREADS];
static _Alignas(16) const uint8_t source[16] = {7, 7};

static const char *run_block(lp_shim_kernel *kernel, bool careful, unsigned block) {
  static _Alignas(16) uint8_t shared[16 * THREADS];
  lp_shim_now = (lp_shim_context){
      .block = {block}, .shared = memset(shared, 0, sizeof shared), .shared_bytes = sizeof shared};
  return lp_shim_run_block(kernel, &careful, block, THREADS);
}

static void read_other_warp(const void *careful, int64_t block) {
  lp_shim_now.shared[lp_shim_now.thread.x] = 1;
  if (*(const bool *)careful)
    lp_shim_sync_block();
  seen[block][lp_shim_now.thread.x] = lp_shim_now.shared[lp_shim_now.thread.x ^ LP_WARP_LANES];
}

static void a_missing_barrier_shows_in_both_directions(void **state) {
  (void)state;
  for (int careful = 0; careful < 2; careful++) {
    assert_null(run_block(read_other_warp, careful, 0));
    assert_null(run_block(read_other_warp, careful, 1));
    assert_int_equal(seen[0][0], careful);
    assert_int_equal(seen[1][THREADS - 1], careful);
  }
}

static void read_copy(const void *careful, int64_t block) {
  uint8_t *target = lp_shim_now.shared + 16 * lp_shim_now.thread.x;
  lp_shim_copy_async(target, source, 1);
  lp_shim_commit_copies();
  lp_shim_await_copies(*(const bool *)careful ? 0 : 1);
  seen[block][lp_shim_now.thread.x] = target[0] + target[1];
}

static void a_copy_arrives_only_when_awaited(void **state) {
  (void)state;
  assert_non_null(run_block(read_copy, false, 0));
  assert_int_not_equal(seen[0][0], 7);
  assert_null(run_block(read_copy, true, 0));
  assert_int_equal(seen[0][0], 7);
}

static void skip_barrier(const void *careful, int64_t block) {
  if (*(const bool *)careful || lp_shim_now.thread.x != block)
    lp_shim_sync_block();
}

static void a_divergent_barrier_is_a_fault(void **state) {
  (void)state;
  assert_non_null(run_block(skip_barrier, false, 1));
  assert_null(run_block(skip_barrier, true, 1));
}

static void stray_writes_come_back(void **state) {
  (void)state;
  _Alignas(64) uint8_t host[GUARD + 5 + GUARD] = {1};
  lp_buffer buffer = {host + GUARD, 5, GUARD, GUARD, LP_BUFFER_READ, 0};
  lp_call call = {.program = &(lp_program){.buffers = &buffer, .buffer_count = 1}};
  lp_memory memory = {0};
  assert_int_equal(lp_upload_program(&memory, &call), LP_DONE);
  memory.buffers[0].data[-GUARD]++;
  memory.buffers[0].data[5 + GUARD - 1]++;
  assert_int_equal(lp_download_program(&memory, &call), LP_DONE);
  assert_int_equal(host[0], 2);
  assert_int_equal(host[sizeof host - 1], 1);
  lp_free_memory(&memory);
}

static void misalign(const void *parameters, int64_t block) {
  lp_shim_check_alignment((const char *)parameters + block, 2);
}

/* The error lasts, so this test comes last. */
static void a_kernel_fault_fails_the_run(void **state) {
  (void)state;
  lp_device device = {0};
  lp_call call = {0};
  assert_int_equal(lp_open_device(&device, &(lp_session){0}, 0), LP_DONE);
  assert_int_equal(lp_start_clock(&device, &call), LP_DONE);
  cudaLaunchKernel((void *)misalign, (dim3){1, 1, 1}, (dim3){THREADS, 1, 1},
                   (void *[]){(void *)source, &(int64_t){1}}, 0, NULL);
  assert_int_equal(lp_stop_clock(&device, &call), LP_FAILED);
  assert_non_null(strstr(call.message, "misaligned address"));
  lp_close_device(&device);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_missing_barrier_shows_in_both_directions),
      cmocka_unit_test(a_copy_arrives_only_when_awaited),
      cmocka_unit_test(a_divergent_barrier_is_a_fault),
      cmocka_unit_test(stray_writes_come_back),
      cmocka_unit_test(a_kernel_fault_fails_the_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
