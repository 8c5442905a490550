/* Finds Lua files and their roots. */
#include "corpus.h"

#include "lua/script.h"
#include "reading.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FOLDER_DEPTH = 100 };
static const char MANIFEST[] = "manifest.lua", EXTENSION[] = ".lua";

static bool is_lua(const char *name) {
  const char *dot = strrchr(name, '.');
  return dot && strcmp(dot, EXTENSION) == 0;
}

/* The length of the part of `folder` that names the nearest folder with a manifest, or -1. */
static int find_manifest(const char *folder) {
  for (int length = (int)strlen(folder); length >= 0; length--) {
    if (folder[length] != '/' && folder[length] != '\0')
      continue;
    char *path = lp_print("%.*s/%s", length, folder, MANIFEST);
    bool found = lp_exists(path);
    free(path);
    if (found)
      return length;
  }
  return -1;
}

/* Returns the index of the root for files in a folder, or -1. */
static int find_root(lp_corpus *corpus, const char *folder) {
  int length = find_manifest(folder);
  lp_root root = {strndup(folder, length < 0 ? strlen(folder) : (size_t)length), NULL};
  for (int i = 0; i < arrlen(corpus->roots); i++)
    if (strcmp(corpus->roots[i].folder, root.folder) == 0) {
      free(root.folder);
      return i;
    }
  char *manifest = lp_print("%s/%s", root.folder, MANIFEST);
  root.prefix = length < 0 ? strdup("") : lp_script_read_manifest(manifest, root.folder);
  free(manifest);
  arrput(corpus->roots, root);
  return root.prefix ? (int)arrlen(corpus->roots) - 1 : -1;
}

/* A file's name in IDs: its path below the root, with +HH for each byte that no name may hold.
 * Takes over `path`. */
static char *spell_name(char *path) {
  char *name = calloc(3 * strlen(path) + 1, 1), *end = name;
  for (const char *at = path; *at; at++)
    end += *at == '/' || strchr(LP_NAME_CHARACTERS, *at) ? sprintf(end, "%c", *at)
                                                         : sprintf(end, "+%02X", (uint8_t)*at);
  free(path);
  return name;
}

bool lp_root_has_file(const lp_root *root, const char *name, int length) {
  char *path = lp_print("%s/%.*s%s", root->folder, length, name, EXTENSION);
  bool exists = lp_exists(path);
  char *end = path + strlen(root->folder);
  for (const char *at = end; *at; at++) {
    bool is_spelt = *at == '+' && strspn(at + 1, "0123456789ABCDEF") >= 2;
    *end++ = is_spelt ? (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at;
    at += is_spelt ? 2 : 0;
  }
  *end = '\0';
  exists |= lp_exists(path);
  free(path);
  return exists;
}

char *lp_corpus_absolute_path(const char *path) {
  const char *name = strrchr(path, '/');
  char *copy = strdup(path), *real = realpath(is_lua(path) ? dirname(copy) : path, NULL);
  char *absolute = real && is_lua(path) ? lp_print("%s/%s", real, name ? name + 1 : path)
                                        : strdup(real ? real : path);
  free(real);
  free(copy);
  return absolute;
}

static bool add_file(lp_corpus *corpus, const FTSENT *entry) {
  char *copy = strdup(entry->fts_path);
  char *folder = realpath(dirname(copy), NULL);
  free(copy);
  if (!folder)
    return lp_fail("%s: %s", entry->fts_path, strerror(errno));
  lp_file file = {.root = find_root(corpus, folder)};
  if (file.root >= 0) {
    const char *inner = folder + strlen(corpus->roots[file.root].folder);
    const char *base = strrchr(entry->fts_path, '/');
    base = base ? base + 1 : entry->fts_path;
    file.name = spell_name(lp_print("%s%s%.*s", inner + (*inner == '/'), *inner ? "/" : "",
                                    (int)(strlen(base) - strlen(EXTENSION)), base));
  }
  free(folder);
  if (!file.name)
    return false;

  LP_EACH(known, corpus->files) {
    if (known->root == file.root && strcmp(known->name, file.name) == 0) {
      free(file.name);
      struct stat other = {0}; /* it may be another: "a b.lua" and "a+20b.lua" */
      stat(known->path, &other);
      return other.st_ino == entry->fts_statp->st_ino ||
             lp_fail("%s and %s would have the same IDs", known->path, entry->fts_path);
    }
  }
  file.path = strdup(entry->fts_path);
  arrput(corpus->files, file);
  return true;
}

typedef struct seen_folder {
  char *key; /* its device and inode */
  bool value;
} seen_folder;

/* Links can lead to one folder in more ways than there is time to walk. */
static bool enter_folder(FTS *walk, FTSENT *entry, seen_folder **seen) {
  if (entry->fts_level > MAX_FOLDER_DEPTH)
    return lp_fail("%s: folders nest past the limit of %d", entry->fts_path, MAX_FOLDER_DEPTH);
  char *key = lp_print("%ju %ju", entry->fts_statp->st_dev, entry->fts_statp->st_ino);
  if (shgeti(*seen, key) >= 0)
    fts_set(walk, entry, FTS_SKIP);
  shput(*seen, key, true);
  free(key);
  return true;
}

static bool visit(lp_corpus *corpus, FTS *walk, FTSENT *entry, seen_folder **seen) {
  bool is_named = entry->fts_level == FTS_ROOTLEVEL;
  if (!is_named && entry->fts_name[0] == '.')
    return fts_set(walk, entry, FTS_SKIP) == 0;
  switch (entry->fts_info) {
  case FTS_D: return enter_folder(walk, entry, seen);
  case FTS_DP: return true;
  case FTS_DC: return lp_fail("%s: a link leads back to a folder above it", entry->fts_path);
  case FTS_F:
    if (is_lua(entry->fts_name) && strcmp(entry->fts_name, MANIFEST) != 0)
      return add_file(corpus, entry);
    return !is_named || lp_fail("%s: not a Lua file of cases", entry->fts_path);
  case FTS_SLNONE:
  case FTS_DEFAULT:
    return (!is_named && !is_lua(entry->fts_name)) || lp_check_file(entry->fts_path);
  default: return lp_fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));
  }
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool find_files(lp_corpus *corpus, const char *path) {
  FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
  if (!walk)
    return lp_fail("%s: %s", path, strerror(errno));
  seen_folder *seen = NULL;
  sh_new_arena(seen);
  bool ok = true, has_lua = false;
  for (FTSENT *entry; ok && (errno = 0, entry = fts_read(walk));) {
    has_lua |= is_lua(entry->fts_name);
    ok = visit(corpus, walk, entry, &seen);
  }
  ok = ok && (!errno || lp_fail("%s: %s", path, strerror(errno)));
  shfree(seen);
  fts_close(walk);
  return ok && (has_lua || lp_fail("%s holds no Lua file", path));
}

/* A mistyped filter must not hide behind one that matches. */
static bool uses_every_filter(const lp_corpus *corpus, const lp_selection *selection) {
  LP_EACH(filter, selection->filters) {
    const lp_case *each = corpus->cases, *end = each + arrlen(corpus->cases);
    while (each < end && !lp_pattern_matches(*filter, each->id, each->axes))
      each++;
    if (each == end)
      return lp_fail("--filter %s selects no case; `lprun list --tier full` shows their IDs",
                     *filter);
  }
  return true;
}

/* No error, since a shell's glob may name helpers and files of a higher tier. */
static void note_if_idle(const lp_corpus *corpus, const char *path, int first_file, int end_file) {
  LP_EACH(test, corpus->tests) {
    if (test->file >= first_file && test->file < end_file && test->selected_count)
      return;
  }
  if (first_file < end_file)
    lp_note("%s has no case in this tier", path);
}

bool lp_corpus_load(lp_corpus *corpus, const char **paths, lp_selection *selection) {
  sh_new_arena(corpus->ids);
  if (!lp_selection_open(selection))
    return false;
  int ends[arrlen(paths) + 1]; /* of each path's files */
  for (int i = 0; i < arrlen(paths); i++) {
    if (!find_files(corpus, paths[i]))
      return false;
    ends[i] = (int)arrlen(corpus->files);
  }
  if (selection->suite_name && corpus->roots &&
      !lp_suite_read(&selection->suite, corpus->roots[0].folder, selection->suite_name))
    return false;
  for (int file = 0; file < arrlen(corpus->files); file++)
    if (!lp_script_read_cases(corpus, file, selection))
      return false;
  if (!lp_selection_check_complete(selection))
    return false;
  if (shlen(corpus->ids) == 0)
    return lp_fail("those paths hold no case");
  if (!corpus->cases)
    return lp_fail("no case is selected, out of %td; `lprun list --tier full` shows their IDs",
                   shlen(corpus->ids));
  for (int i = 0; i < arrlen(paths) && !lp_selection_is_filtered(selection); i++)
    note_if_idle(corpus, paths[i], i ? ends[i - 1] : 0, ends[i]);
  return uses_every_filter(corpus, selection) &&
         (!selection->suite.name || lp_suite_seal(&selection->suite, corpus->cases)) &&
         (!selection->shard.count || lp_corpus_keep_shard(corpus, selection->shard));
}

bool lp_corpus_load_text(lp_corpus *corpus, const char *name, const char *text) {
  char *folder = getcwd(NULL, 0);
  sh_new_arena(corpus->ids);
  arrput(corpus->roots, ((lp_root){folder ? folder : strdup("."), strdup("")}));
  arrput(corpus->files, ((lp_file){lp_print("%s%s", name, EXTENSION), strdup(name), text, 0}));
  return lp_script_read_cases(corpus, 0, &(lp_selection){.tier = LP_TIER_FULL}) &&
         (arrlen(corpus->cases) == 1 || lp_fail("%s must make exactly one case", name));
}

void lp_corpus_free(lp_corpus *corpus) {
  LP_EACH(root, corpus->roots) {
    free(root->folder);
    free(root->prefix);
  }
  LP_EACH(file, corpus->files) {
    free(file->path);
    free(file->name);
  }
  LP_EACH(test, corpus->tests) { free(test->name); }
  LP_EACH(described, corpus->cases) { lp_case_free(described); }
  arrfree(corpus->roots);
  arrfree(corpus->files);
  arrfree(corpus->tests);
  LP_EACH(format, corpus->formats) { free(*format); }
  arrfree(corpus->formats);
  arrfree(corpus->cases);
  shfree(corpus->ids);
  for (ptrdiff_t i = 0; i < shlen(corpus->loaded); i++)
    lp_safetensors_close(&corpus->loaded[i].value);
  shfree(corpus->loaded);
}
