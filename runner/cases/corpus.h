/* The selected cases of the files and folders that a command names. */
#ifndef LPRUN_RUNNER_CASES_CORPUS_H
#define LPRUN_RUNNER_CASES_CORPUS_H

#include "exchange/safetensors.h"
#include "selection.h"

/* What the names in an ID are made of, so that it needs no quoting. */
#define LP_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-"

/* The folder that IDs are relative to. It holds the lock, and bounds `require`. */
typedef struct lp_root {
  char *folder;
  char *prefix; /* of IDs: the manifest's name and a slash, or empty */
} lp_root;

typedef struct lp_file {
  char *path;
  char *name;       /* as IDs spell it: relative to the root, without .lua */
  const char *text; /* while it is read, if it is not on disk */
  int root;
} lp_file;

typedef struct lp_test {
  char *name; /* FILE:TEST, without the root's prefix */
  int file;
  int case_count; /* selected or not */
  int first_case, selected_count;
} lp_test;

/* Arrays are stb_ds's. */
typedef struct lp_corpus {
  lp_root *roots;
  lp_file *files;
  lp_test *tests;
  lp_case *cases;
  lp_format **formats; /* that lp.format has made */
  struct lp_known_id {
    char *key;
    int value; /* its file */
  } * ids;
  struct lp_loaded_file {
    char *key; /* its real path */
    lp_safetensors value;
  } * loaded;           /* by lp.load */
  lp_digest whole;      /* of the selected cases, if these are only a shard of them */
  size_t bytes;         /* that the cases take, roughly */
  bool is_quiet;        /* mistakes fail without a word */
  bool takes_unchecked; /* a case need not check a node */
} lp_corpus;

static inline const lp_file *lp_corpus_file_of(const lp_corpus *corpus, const lp_case *described) {
  return &corpus->files[corpus->tests[described->test].file];
}

/* Fails, and says why, on a mistake in a case or if no case is selected. */
bool lp_corpus_load(lp_corpus *corpus, const char **paths, lp_selection *selection);
/* The same for a file that exists only as text, with the current folder as its root. */
bool lp_corpus_load_text(lp_corpus *corpus, const char *name, const char *text);
/* Drops the other shards' cases. Fails, and says why, if some shard would have none. */
bool lp_corpus_keep_shard(lp_corpus *corpus, lp_shard shard);
void lp_corpus_free(lp_corpus *corpus);

/* Whether a root has the file that the first `length` bytes of `name` stand for in IDs. */
bool lp_root_has_file(const lp_root *root, const char *name, int length);

/* A PATH as it is stored for another command, which finds the same IDs there from any folder. A
 * link to a file is not followed, as its own name makes the IDs. The caller frees it. */
char *lp_corpus_absolute_path(const char *path);

#endif
