/* Appends outcomes as they arrive, and reads them back. */
#include "journal.h"

#include "reading.h"
#include "writing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char *choose_path(const lp_options *options) {
  const char *outputs[] = {options->output, options->json, options->record, options->junit,
                           options->html};
  for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
    struct stat status;
    const char *path = outputs[i];
    if (!path || strcmp(path, "-") == 0 ||
        (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
      continue;
    return lp_path_beside(path, ".progress");
  }
  return NULL;
}

static void add_build(json_t *builds, const char *path) {
  struct stat status = {0};
  if (path)
    stat(path, &status);
  json_array_append_new(builds, json_sprintf("%jd %jd.%09ld", status.st_size, status.st_mtime,
                                             status.st_mtim.tv_nsec));
}

/* A pass of one build says nothing of the next, whatever version both claim. */
static json_t *make_header(const lp_contest *contest) {
  json_t *run = lp_run_identity(contest), *builds = json_array(), *devices = json_array(), *library;
  add_build(builds, "/proc/self/exe");
  LP_EACH(entrant, contest->entrants) {
    size_t i;
    add_build(builds, entrant->target.file);
    json_array_foreach(json_object_get(entrant->target.description, "libraries"), i, library) {
      add_build(builds, json_string_value(library));
    }
    json_array_append_new(devices, json_string(lp_target_fact(&entrant->target, "device")));
  }
  json_object_set_new(run, "their shard", json_integer(contest->options->selection.shard.number));
  json_object_set_new(run, "their devices", devices);
  json_object_set_new(run, "the build of lprun or of a back end", builds);
  return json_pack("{s:i, s:o}", "format", LP_RECORD_FORMAT, "run", run);
}

/* A run goes on without its progress rather than stop for a full disk. */
static void write_line(lp_journal *journal, const json_t *value) {
  if (!journal->file || ferror(journal->file))
    return;
  char *text = json_dumps(value, JSON_COMPACT);
  if (fprintf(journal->file, "%s\n", text) < 0 || fflush(journal->file) != 0)
    lp_note("%s: %s, so no more progress is kept", journal->path, strerror(errno));
  free(text);
}

/* ---- Resuming ---- */

static bool check_header(const lp_journal *journal, const json_t *found, const json_t *header) {
  json_int_t format = json_integer_value(json_object_get(found, "format"));
  if (!lp_check_not_newer(journal->path, format, LP_RECORD_FORMAT))
    return false;
  const char *difference =
      lp_run_difference(json_object_get(header, "run"), json_object_get(found, "run"));
  return !difference ||
         lp_fail("%s is of another run than this: they differ in %s. Without --resume, this one "
                 "starts afresh.",
                 journal->path, difference);
}

static bool restore_line(lp_journal *journal, lp_contest *contest, lp_case_place *places,
                         const json_t *line) {
  json_int_t backend = json_integer_value(json_array_get(line, 0));
  const json_t *record = json_array_get(line, 1);
  int index = shget(places, lp_record_id(record));
  if (index < 0 || backend < 0 || backend >= arrlen(contest->entrants))
    return false;
  lp_outcome *outcome = &contest->entrants[backend].outcomes[index];
  bool is_whole = lp_record_restore(record, &contest->corpus.cases[index], outcome);
  if (!is_whole)
    lp_outcome_clear(outcome);
  journal->is_restored[backend * arrlen(contest->corpus.cases) + index] = is_whole;
  return is_whole;
}

/* Sets how many bytes hold. What follows a torn line is run again. */
static bool resume(lp_journal *journal, lp_contest *contest, const json_t *header, off_t *kept) {
  lp_case_place *places = lp_case_places(&contest->corpus);
  char *text = NULL;
  size_t room, count = 0;
  bool ok = true, is_whole = true;
  for (ssize_t size; ok && is_whole && (size = getline(&text, &room, journal->file)) > 0;) {
    json_t *line = text[size - 1] == '\n' ? json_loads(text, 0, NULL) : NULL;
    ok = *kept || !line || check_header(journal, line, header);
    is_whole = line && (!*kept || restore_line(journal, contest, places, line));
    count += is_whole && *kept;
    *kept += is_whole ? size : 0;
    json_decref(line);
  }
  free(text);
  shfree(places);
  journal->has_cases = count || !ok;
  if (ok)
    lp_note("resuming after %zu finished cases", count);
  return ok;
}

static bool open_file(lp_journal *journal, lp_contest *contest) {
  const lp_options *options = contest->options;
  if (lp_exists(journal->path) && !lp_check_file(journal->path))
    return false;
  FILE *file = fopen(journal->path, "a+e");
  if (!file)
    return !options->resumes || lp_fail("%s: %s", journal->path, strerror(errno));
  if (flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fclose(file);
    return lp_fail("%s: another run is writing the same output", journal->path);
  }
  journal->file = file;
  json_t *header = make_header(contest);
  off_t kept = 0;
  if (!options->resumes && fgetc(file) != EOF)
    lp_note("starting afresh; --resume would have gone on from %s", journal->path);
  bool ok = !options->resumes || resume(journal, contest, header, &kept);
  ok = ok && ((ftruncate(fileno(file), kept) == 0 && fseek(file, 0, SEEK_END) == 0) ||
              lp_fail("%s: %s", journal->path, strerror(errno)));
  if (ok && !kept)
    write_line(journal, header);
  json_decref(header);
  return ok;
}

bool lp_journal_open(lp_journal *journal, lp_contest *contest) {
  const lp_options *options = contest->options;
  size_t count = arrlenu(contest->corpus.cases);
  journal->is_restored = calloc(arrlenu(contest->entrants) * count + 1, sizeof(bool));
  journal->records = options->selection.shard.count ? json_array() : NULL;
  for (ptrdiff_t i = 0; journal->records && i < arrlen(contest->entrants); i++)
    json_array_append_new(journal->records, json_array());
  /* An import or a merge has its results already. */
  journal->path = contest->entrants->target.file ? choose_path(options) : NULL;
  if (journal->path)
    return open_file(journal, contest);
  return !options->resumes || lp_fail("progress is kept beside a run's output, so --resume needs a "
                                      "file for --json, --junit or --html");
}

void lp_journal_add(lp_journal *journal, const lp_contest *contest, const lp_entrant *entrant,
                    int index) {
  if (!journal->file && !journal->records)
    return;
  ptrdiff_t backend = entrant - contest->entrants;
  json_t *record = lp_record_store(&contest->corpus.cases[index], &entrant->outcomes[index]);
  json_array_append(json_array_get(journal->records, backend), record);
  json_t *line = json_pack("[i, o]", (int)backend, record);
  if (!journal->is_restored[backend * arrlen(contest->corpus.cases) + index])
    write_line(journal, line);
  journal->has_cases = true;
  json_decref(line);
}

void lp_journal_close(lp_journal *journal, bool is_still_needed) {
  if (journal->file && !(is_still_needed && journal->has_cases))
    unlink(journal->path);
  if (journal->file)
    fclose(journal->file);
  json_decref(journal->records);
  free(journal->is_restored);
  free(journal->path);
}
