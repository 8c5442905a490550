/* The parsers' entry points, for libFuzzer and for the seeded property tests alike. They work in a
 * folder that samples.sh has filled. */
#ifndef LPRUN_RUNNER_TESTS_FUZZ_FUZZ_H
#define LPRUN_RUNNER_TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_INPUT_BYTES = 1 << 14 };

typedef struct target {
  const char *name; /* its samples are in samples/NAME/ */
  const char *file; /* that the input replaces */
  /* Returns whether the input was accepted. `text` is the input, up to its first zero byte. */
  bool (*read)(const struct target *self, const char *text);
  const char *arguments; /* of lprun, if `read` runs a command */
} target;

extern const target targets[]; /* ends with a NULL name */

/* ---- harness.c ---- */

/* Readies the process, and returns the target of that name. For "list", prints all and exits. */
const target *start_fuzzing(const char *name);
/* Returns whether the input was accepted. Aborts if a refusal says nothing, if control characters
 * reach the terminal, or if a file stays open. */
bool try_input(const target *aimed, const char *data, size_t size);

void write_file(const char *path, const char *data, size_t size);
#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition))
_Noreturn void broken(const char *property);

/* ---- mutation.c ---- */

/* Changes `data`, which has room for `most` bytes, and returns its new size. */
size_t mutate(char *data, size_t size, size_t most, unsigned seed);

/* ---- requests.c ---- */

bool serve_request(const target *self, const char *text);

#endif
