/* The model against dot products recorded on real GPUs. The argument is their folder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulated/tensor_core.h"

enum { MOST_TERMS = 32, SKIPPED = 77 };

static const char *const gpu_folders[LP_GPU_COUNT] = {"V100", "A100", "Ada", "H100", "B200"};
static const char *const input_folders[LP_UNIT_INPUT_COUNT] = {"fp16", "bf16", "tf32", "E4M3",
                                                               "E5M2"};
static const char *folder;

static FILE *open_recording(lp_instruction instruction, char letter, const char *format) {
  const char *gpu = gpu_folders[instruction.gpu];
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s/%s/%c_%s_%s.txt", folder, gpu, input_folders[instruction.x],
           letter, gpu, format);
  return fopen(path, "r");
}

/* Reads a line of f32 bit patterns, and returns how many it held. */
static int read_line(FILE *file, int base, float values[MOST_TERMS]) {
  char line[512], *end;
  int count = 0;
  assert_non_null(file);
  for (char *at = fgets(line, sizeof line, file); at; at = end) {
    uint32_t bits = strtoul(at, &end, base);
    if (end == at)
      break;
    assert_true(count < MOST_TERMS);
    memcpy(&values[count++], &bits, sizeof bits);
  }
  return count;
}

/* Returns 1 if the instruction has a recording, else 0. */
static int replay(lp_instruction instruction) {
  FILE *results = open_recording(instruction, 'd', instruction.f16_accumulator ? "fp16" : "fp32");
  if (!results)
    return 0;
  const char *input = input_folders[instruction.x];
  FILE *xs = open_recording(instruction, 'a', input), *ys = open_recording(instruction, 'b', input);
  FILE *sums = open_recording(instruction, 'c', "fp32");

  /* Only H100's fp8 with an f32 result was recorded with wgmma, and from a sum of zero. */
  instruction.mma_sync =
      instruction.gpu != LP_GPU_H100 || instruction.x < LP_UNIT_E4M3 || instruction.f16_accumulator;
  lp_unit unit;
  assert_true(lp_find_unit(instruction, &unit));

  int line = 0;
  float x[MOST_TERMS], y[MOST_TERMS], sum[MOST_TERMS] = {0}, recorded[MOST_TERMS];
  while (read_line(results, 2, recorded)) {
    line++;
    int count = read_line(xs, 16, x);
    assert_int_equal(read_line(ys, 16, y), count);
    assert_int_equal(read_line(sums, 2, sum), 1);
    float start = instruction.f16_accumulator ? lp_round_to_f16(sum[0]) : sum[0];
    float modelled = lp_sum_on_unit(&unit, x, y, count, instruction.mma_sync ? start : 0);
    if (modelled != recorded[0])
      fail_msg("%s %s, line %d: %a, recorded as %a", gpu_folders[instruction.gpu], input, line,
               modelled, recorded[0]);
  }
  assert_true(line > 0);
  fclose(results);
  fclose(xs);
  fclose(ys);
  fclose(sums);
  return 1;
}

static size_t count_result_files(void) {
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s/*/*/d_*.txt", folder);
  glob_t found;
  size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
  globfree(&found);
  return count;
}

static void every_recorded_result_is_reproduced(void **state) {
  (void)state;
  size_t replayed = 0;
  for (lp_gpu gpu = 0; gpu < LP_GPU_COUNT; gpu++)
    for (lp_unit_input input = 0; input < LP_UNIT_INPUT_COUNT; input++)
      for (int f16 = 0; f16 < 2; f16++)
        replayed += replay((lp_instruction){gpu, input, input, .f16_accumulator = f16});
  assert_int_equal(replayed, count_result_files());
}

int main(int argc, char **argv) {
  folder = argc > 1 ? argv[1] : ".";
  if (count_result_files() == 0) {
    printf("no recordings in %s\n", folder);
    return SKIPPED;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_recorded_result_is_reproduced)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
