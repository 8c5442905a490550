/* Compares names by their edit distance. */
#include "spelling.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 64 };

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static int edit_distance(const char *a, const char *b) {
  int rows = (int)strnlen(a, MAX_NAME), columns = (int)strnlen(b, MAX_NAME);
  uint8_t cost[MAX_NAME + 1][MAX_NAME + 1] = {0};
  for (int i = 0; i <= rows; i++)
    for (int j = 0; j <= columns; j++) {
      int best = i + j;
      if (i && j) {
        best = cost[i - 1][j - 1] + ((a[i - 1] | 0x20) != (b[j - 1] | 0x20));
        best = cost[i - 1][j] < best ? cost[i - 1][j] + 1 : best;
        best = cost[i][j - 1] < best ? cost[i][j - 1] + 1 : best;
      }
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] &&
          cost[i - 2][j - 2] < best)
        best = cost[i - 2][j - 2] + 1;
      cost[i][j] = best;
    }
  return cost[rows][columns];
}

const char *lp_nearest_name(const char *name, const char *const *candidates) {
  const char *nearest = NULL;
  int least = (int)strlen(name) * 2 / 3 + 1;
  for (; *candidates; candidates++) {
    int distance = edit_distance(name, *candidates);
    if (distance < least) {
      least = distance;
      nearest = *candidates;
    }
  }
  return nearest;
}

bool lp_is_slip(const char *name, const char *known) {
  return strlen(name) >= 5 && labs((long)strlen(name) - (long)strlen(known)) <= 1 &&
         edit_distance(name, known) <= 1;
}
