/* Reads, checks and rewrites each root's lock. */
#include "lock.h"

#include "reading.h"
#include "writing.h"

#include <stdlib.h>
#include <string.h>

enum { LOCK_FORMAT = 1, PART_COUNT = 3 };
static const char *const part_names[PART_COUNT] = {"programs", "inputs", "reference results"};

typedef struct pin {
  int case_count;
  lp_hash_text parts[PART_COUNT];
  bool is_defined; /* its test was read */
} pin;

typedef struct lock {
  char *path;
  struct named_pin {
    char *key; /* FILE:TEST */
    pin value;
  } * pins; /* an stb_ds map */
} lock;

static bool read_lines(lock *into, char *text) {
  int line_number = 0;
  if (!lp_read_format_line(&text, &line_number, into->path, "a lock", LOCK_FORMAT))
    return false;
  for (const char *line; (line = lp_next_line(&text, &line_number));) {
    pin read = {0};
    char count[10], *name = NULL;
    int end = 0;
    sscanf(line, "%ms %9[0-9] %32[0-9a-f] %32[0-9a-f] %32[0-9a-f]%n", &name, count,
           read.parts[0].text, read.parts[1].text, read.parts[2].text, &end);
    bool ok = end > 0 && line[end] == '\0' && strchr(name, ':') && shgeti(into->pins, name) < 0;
    if (ok) {
      read.case_count = (int)strtol(count, NULL, 10);
      shput(into->pins, name, read);
    }
    free(name);
    if (!ok)
      return lp_fail("%s:%d: each test has one line: its name, its count of cases and three hashes",
                     into->path, line_number);
  }
  return true;
}

static bool open_lock(lock *into, const lp_root *root) {
  *into = (lock){lp_print("%s/lprun.lock", root->folder), NULL};
  sh_new_arena(into->pins);
  if (!lp_exists(into->path))
    return true;
  char *text = lp_check_file(into->path) ? lp_read_text(into->path) : NULL;
  bool ok = text && read_lines(into, text);
  free(text);
  return ok;
}

static const pin *find_pin(lock *in, const char *name) {
  const struct named_pin *found = shgetp_null(in->pins, name);
  return found ? &found->value : NULL;
}

static void close_lock(lock *opened) {
  free(opened->path);
  shfree(opened->pins);
}

bool lp_lock_check_readable(const lp_corpus *corpus) {
  bool ok = true;
  LP_EACH(root, corpus->roots) {
    lock opened;
    ok &= open_lock(&opened, root);
    close_lock(&opened);
  }
  return ok;
}

/* Fails unless the whole test ran. Adding the cases' hashes makes their order of no account. */
static bool make_pin(const lp_corpus *corpus, const lp_test *test, const lp_outcome *outcomes,
                     pin *made) {
  lp_hash sums[PART_COUNT] = {0};
  for (int index = test->first_case; index < test->first_case + test->selected_count; index++) {
    const lp_case *described = &corpus->cases[index];
    if (!outcomes[index].is_whole)
      return false;
    lp_hash parts[] = {lp_case_hash(described), outcomes[index].inputs, outcomes[index].reference};
    for (int i = 0; i < PART_COUNT; i++) {
      lp_hash_extend(&parts[i], lp_hash_bytes(described->id, strlen(described->id), 0));
      sums[i] = (lp_hash){sums[i].low + parts[i].low, sums[i].high + parts[i].high};
    }
  }
  *made = (pin){.case_count = test->case_count};
  for (int i = 0; i < PART_COUNT; i++)
    made->parts[i] = lp_hash_to_text(sums[i]);
  return test->selected_count == test->case_count;
}

/* What differs first, or NULL. */
static const char *find_drift(const pin *locked, const pin *made) {
  if (locked->case_count != made->case_count)
    return "cases";
  for (int i = 0; i < PART_COUNT; i++)
    if (strcmp(locked->parts[i].text, made->parts[i].text) != 0)
      return part_names[i];
  return NULL;
}

static bool check_root(const lp_contest *contest, int root, lock *opened) {
  const lp_corpus *corpus = &contest->corpus;
  int unlocked = 0;
  bool ok = true;
  LP_EACH(test, corpus->tests) {
    if (corpus->files[test->file].root != root || test->selected_count == 0)
      continue;
    const pin *locked = find_pin(opened, test->name);
    const char *drift = NULL;
    unlocked += !locked;
    LP_EACH(entrant, contest->entrants) {
      pin made;
      if (locked && !drift && make_pin(corpus, test, entrant->outcomes, &made))
        drift = find_drift(locked, &made);
    }
    if (drift)
      ok = lp_fail("%s has drifted from %s: its %s differ", test->name, opened->path, drift);
  }
  if (!ok)
    lp_note("if you changed those tests on purpose, `lprun lock` pins them anew");
  if (unlocked)
    lp_note("%d test%s not yet locked in %s; `lprun lock` pins %s", unlocked,
            unlocked == 1 ? " is" : "s are", opened->path, unlocked == 1 ? "it" : "them");
  return ok;
}

bool lp_lock_check(const lp_contest *contest) {
  bool ok = true;
  for (int root = 0; root < arrlen(contest->corpus.roots); root++) {
    lock opened;
    ok &= open_lock(&opened, &contest->corpus.roots[root]) && check_root(contest, root, &opened);
    close_lock(&opened);
  }
  return ok;
}

/* A test is gone if its file is, or if its file was read and does not have it. */
static bool is_gone(const lp_corpus *corpus, int root, const struct named_pin *pinned) {
  const char *name = pinned->key;
  int length = (int)strcspn(name, ":");
  if (pinned->value.is_defined)
    return false;
  LP_EACH(file, corpus->files) {
    if (file->root == root && strncmp(file->name, name, length) == 0 && !file->name[length])
      return true;
  }
  return !lp_root_has_file(&corpus->roots[root], name, length);
}

static int by_key(const void *a, const void *b) {
  return strcmp(((const struct named_pin *)a)->key, ((const struct named_pin *)b)->key);
}

static bool write_lock(const lp_corpus *corpus, int root, lock *opened) {
  LP_EACH(test, corpus->tests) {
    struct named_pin *found = shgetp_null(opened->pins, test->name);
    if (found && corpus->files[test->file].root == root)
      found->value.is_defined = true;
  }
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  fprintf(out,
          "# Written by `lprun lock`: test, cases, and hashes of programs, inputs and reference "
          "results.\n"
          "format %d\n",
          LOCK_FORMAT);
  qsort(opened->pins, shlenu(opened->pins), sizeof *opened->pins, by_key); /* no look-up follows */
  for (const struct named_pin *each = opened->pins; each < opened->pins + shlen(opened->pins);
       each++)
    if (!is_gone(corpus, root, each))
      fprintf(out, "%s %d %s %s %s\n", each->key, each->value.case_count, each->value.parts[0].text,
              each->value.parts[1].text, each->value.parts[2].text);
  fclose(out);
  bool written = lp_write_text(opened->path, text);
  free(text);
  return written;
}

static bool update_root(const lp_corpus *corpus, int root, const lp_outcome *outcomes,
                        lock *opened) {
  int pinned = 0, added = 0, changed = 0;
  bool is_asked = false;
  LP_EACH(test, corpus->tests) {
    pin made;
    if (corpus->files[test->file].root != root || test->selected_count == 0)
      continue;
    is_asked = true;
    if (!make_pin(corpus, test, outcomes, &made)) {
      lp_note("%s did not run whole, so its lock stays as it was", test->name);
      continue;
    }
    const pin *locked = find_pin(opened, test->name);
    const char *drift = locked ? find_drift(locked, &made) : NULL;
    if (drift)
      printf("%s: its %s changed\n", test->name, drift);
    pinned++;
    added += !locked;
    changed += drift != NULL;
    shput(opened->pins, test->name, made);
  }
  if (!pinned && is_asked)
    return lp_fail("%s: no test ran whole, so nothing was pinned", opened->path);
  if (!write_lock(corpus, root, opened))
    return false;
  printf("%s: %d tests pinned, of which %d new and %d changed\n", opened->path, pinned, added,
         changed);
  return true;
}

bool lp_lock_update(const lp_corpus *corpus, const lp_outcome *outcomes) {
  bool ok = true;
  for (int root = 0; ok && root < arrlen(corpus->roots); root++) {
    lock opened;
    ok = open_lock(&opened, &corpus->roots[root]) && update_root(corpus, root, outcomes, &opened);
    close_lock(&opened);
  }
  return ok;
}
