/* Gives a target one input, and checks what must hold of every parser. */
#include "fuzz.h"

#include "workers/protocol.h"

#include <fcntl.h>
#include <omp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void broken(const char *property) {
  fflush(stdout);
  dprintf(STDERR_FILENO, "not true: %s\n", property);
  abort();
}

void write_file(const char *path, const char *data, size_t size) {
  unlink(path); /* on some file systems, writing over a file waits for the disk */
  FILE *file = fopen(path, "we");
  REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

const target *start_fuzzing(const char *name) {
  REQUIRE(name && sodium_init() >= 0);
  omp_set_num_threads(1);
  dup2(STDIN_FILENO, LP_SOCKET_FD); /* a worker looks whether it is open */
  bool lists = strcmp(name, "list") == 0;
  for (const target *each = targets; each->name; each++)
    if (lists)
      puts(each->name);
    else if (strcmp(each->name, name) == 0)
      return each;
  exit(lists ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A leak takes one of the lowest free numbers. */
static unsigned long list_open_files(void) {
  unsigned long open = 0;
  for (int fd = 0; fd < 16; fd++)
    open |= (unsigned long)(fcntl(fd, F_GETFD) >= 0) << fd;
  return open;
}

static bool has_controls(const char *text, size_t size) {
  for (size_t i = 0; i < size; i++)
    if ((unsigned char)text[i] < ' ' && text[i] != '\n' && text[i] != '\t')
      return true;
  return false;
}

bool try_input(const target *aimed, const char *data, size_t size) {
  write_file(aimed->file, data, size);
  char *text = strndup(data, size), *said;
  size_t length;
  unsigned long open_before = list_open_files();
  FILE *real[] = {stdout, stderr};
  stdout = stderr = open_memstream(&said, &length);
  bool is_accepted = aimed->read(aimed, text);
  fclose(stdout);
  stdout = real[0];
  stderr = real[1];

  REQUIRE(is_accepted || length > 0);
  REQUIRE(!has_controls(said, length));
  REQUIRE(!strstr(said, "(null)") || memmem(data, size, "null)", strlen("null)")));
  REQUIRE(list_open_files() == open_before);
  free(said);
  free(text);
  return is_accepted;
}
