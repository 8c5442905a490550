/* fuzz-guided TARGET [ARGUMENT...]: libFuzzer's hooks. The arguments are libFuzzer's own. */
#include "fuzz.h"

#include <stdint.h>

static const target *aimed;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  aimed = start_fuzzing((*argv)[1]);
  (*argv)[1] = (*argv)[0];
  ++*argv;
  --*argc;
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  return seed % 4 ? mutate((char *)data, size, most, seed) : LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  try_input(aimed, (const char *)data, size);
  return 0;
}
