/* peak-memory FILE COMMAND...: runs a command, and writes to FILE the most MiB that it and its
 * children held. The command's own peak counts the pages that it shares with them. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static long unshared_kib(long pid) {
  char path[64], line[256];
  snprintf(path, sizeof path, "/proc/%ld/status", pid);
  FILE *status = fopen(path, "re");
  long kib = 0;
  while (status && fgets(line, sizeof line, status))
    if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssFile:", 8) == 0)
      kib += strtol(line + 8, NULL, 10);
  if (status)
    fclose(status);
  return kib;
}

/* A child that is still being spawned shares all its parent's pages, and has its parent's name. */
static long children_kib(pid_t parent) {
  glob_t found;
  long kib = 0;
  if (glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found) != 0)
    return 0;
  for (size_t i = 0; i < found.gl_pathc; i++) {
    char line[256] = "";
    FILE *stat = fopen(found.gl_pathv[i], "re");
    const char *name_end = stat && fgets(line, sizeof line, stat) ? strrchr(line, ')') : NULL;
    if (name_end && strtol(name_end + 4, NULL, 10) == parent && !strstr(line, "(lprun)"))
      kib += unshared_kib(strtol(line, NULL, 10));
    if (stat)
      fclose(stat);
  }
  globfree(&found);
  return kib;
}

int main(int argc, char **argv) {
  pid_t command = argc > 2 ? fork() : -1;
  if (command == 0)
    execv(argv[2], argv + 2);
  if (command <= 0)
    return 127;
  long children = 0;
  int status = 0;
  struct rusage usage;
  while (wait4(command, &status, WNOHANG, &usage) == 0) {
    long now = children_kib(command);
    children = now > children ? now : children;
    usleep(20000);
  }
  FILE *out = fopen(argv[1], "we");
  if (!out)
    return 127;
  fprintf(out, "%ld\n", (usage.ru_maxrss + children) >> 10);
  fclose(out);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 126;
}
