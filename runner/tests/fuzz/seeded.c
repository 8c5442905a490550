/* fuzz-seeded TARGET SAMPLE...: each sample must be accepted, and its mutations handled. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARSER_ROUNDS = 400, COMMAND_ROUNDS = 60, MOST_MUTATIONS = 3 };

int main(int argc, char **argv) {
  const target *aimed = start_fuzzing(argv[1]);
  REQUIRE(argc > 2);
  int samples = argc - 2, rounds = aimed->arguments ? COMMAND_ROUNDS : PARSER_ROUNDS, refused = 0;
  unsigned seed = 0;
  for (int round = 0; round < samples + rounds; round++) {
    static char data[MAX_INPUT_BYTES];
    FILE *file = fopen(argv[2 + round % samples], "re");
    REQUIRE(file);
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    for (int count = round < samples ? 0 : 1 + rand_r(&seed) % MOST_MUTATIONS; count > 0; count--)
      size = mutate(data, size, sizeof data, rand_r(&seed));
    write_file("last-input", data, size);
    bool is_accepted = try_input(aimed, data, size);
    REQUIRE(is_accepted || round >= samples);
    refused += !is_accepted;
  }
  printf("%s: %d of %d mutations refused\n", aimed->name, refused, rounds);
  return 0;
}
