/* lprun merge: a run whose outcomes are those that its shards stored. */
#include "contest.h"

#include "reading.h"
#include "shards/record.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct shard {
  const char *path;
  json_t *file;
  int number;
  json_t *run, *backends;
} shard;

typedef struct merger {
  const char **paths; /* as typed; an stb_ds array */
  shard *shards;      /* likewise */
} merger;

static bool is_damaged(const shard *part) {
  return lp_fail("%s is damaged: it is not as lprun wrote it", part->path);
}

static json_t *field(const shard *part, const char *key) {
  return json_object_get(json_object_get(part->file, "shard"), key);
}

static bool read_shard(shard *part) {
  struct stat status = {0};
  bool is_folder = stat(part->path, &status) == 0 && S_ISDIR(status.st_mode);
  if (S_ISREG(status.st_mode) && status.st_size == 0)
    return lp_fail("%s is empty, so its run did not end; --resume goes on with it", part->path);
  char *path = lp_print("%s%s", part->path, is_folder ? "/" LP_SHARD_FILE : "");
  part->file = lp_json_read(path);
  free(path);
  json_int_t format = lp_max(json_integer_value(json_object_get(part->file, "format")),
                             json_integer_value(field(part, "format")));
  if (!lp_check_not_newer(part->path, format, LP_RECORD_FORMAT))
    return false;
  if (part->file && !json_object_get(part->file, "shard"))
    return lp_fail("%s is not the report of a run with --shard", part->path);
  part->number = (int)json_integer_value(field(part, "number"));
  part->run = field(part, "run");
  part->backends = field(part, "backends");
  return part->file &&
         ((json_object_size(part->run) && json_array_size(part->backends)) || is_damaged(part));
}

/* `--json s?.json` would empty the first shard, before the merge missed it. */
static bool check_spares_shards(const char *report) {
  struct stat status;
  if (!report || stat(report, &status) != 0 || !S_ISREG(status.st_mode))
    return true;
  json_t *file = json_load_file(report, 0, NULL);
  bool is_shard = json_object_get(file, "shard");
  json_decref(file);
  return !is_shard || lp_fail("%s is a shard, and would be written over", report);
}

static bool check_cover(const merger *self) {
  const shard *first = self->shards;
  json_int_t count = json_integer_value(json_object_get(first->run, "their number of shards"));
  LP_EACH(part, self->shards) {
    const char *difference = lp_run_difference(first->run, part->run);
    if (difference)
      return lp_fail("%s and %s are of two runs: they differ in %.80s", first->path, part->path,
                     difference);
    if (part->number < 1 || part->number > count)
      return is_damaged(part);
    for (const shard *earlier = first; earlier < part; earlier++)
      if (earlier->number == part->number)
        return lp_fail("%s and %s are both shard %d", earlier->path, part->path, part->number);
  }
  for (int number = 1; number <= count; number++) {
    bool is_there = false;
    LP_EACH(part, self->shards) { is_there |= part->number == number; }
    if (!is_there)
      return lp_fail("shard %d of %lld is missing", number, count);
  }
  return true;
}

/* Makes the options those of the run that was split. */
static bool adopt_run(const merger *self, lp_options *options) {
  const shard *first = self->shards;
  lp_selection *selection = &options->selection;
  size_t i;
  json_t *item;
  options->seed = json_integer_value(json_object_get(first->run, "their seed"));
  options->has_seed = true;
  options->defaults.profile = json_string_value(field(first, "profile"));
  selection->suite_name = json_string_value(json_object_get(first->run, "their suite"));
  selection->was_export_filtered = json_is_true(field(first, "filtered"));
  sh_new_arena(selection->exported);
  LP_EACH(part, self->shards) {
    json_array_foreach(json_object_get(json_array_get(part->backends, 0), "records"), i, item) {
      shput(selection->exported, lp_record_id(item), true);
    }
  }
  if (options->certifies && !json_is_true(json_object_get(first->run, "whether they certify")))
    return lp_fail("%s has no evidence: shards for a certificate come from `lprun certify`",
                   first->path);
  if (options->certifies && !selection->suite_name)
    return is_damaged(first);

  if (options->corpus) {
    arrput(options->paths, options->corpus);
    return true;
  }
  json_array_foreach(field(first, "paths"), i, item) {
    struct stat status;
    if (!json_is_string(item))
      return is_damaged(first);
    if (stat(json_string_value(item), &status) != 0)
      return lp_fail("the shards' cases are not here; --corpus says where they are now");
    arrput(options->paths, json_string_value(item));
  }
  return true;
}

static bool enter_backend(lp_contest *contest, const shard *first, json_t *stored) {
  const char *spec, *label;
  json_t *description, *departures;
  if (json_unpack(stored, "{s:s, s:o}", "spec", &spec, "description", &description) != 0 ||
      json_unpack(description, "{s:s, s:o}", "label", &label, "departures", &departures) != 0 ||
      !lp_is_printable(description) || !json_is_array(departures) ||
      (contest->options->certifies && !json_is_object(json_object_get(description, "digests"))))
    return is_damaged(first);
  char message[256];
  lp_target target = {strdup(spec), lp_clean_text(label, SIZE_MAX),
                      .description = json_incref(description)};
  if (json_array_size(departures))
    target.profile = lp_profile_of_departures(departures, message, sizeof message);
  arrput(contest->entrants, ((lp_entrant){target, .outcomes = lp_outcomes_new(&contest->corpus)}));
  return target.profile || !json_array_size(departures) ||
         lp_fail("the profile of %s: %s", spec, message);
}

static bool restore(lp_contest *contest, lp_entrant *entrant, lp_case_place *places,
                    const shard *part) {
  const json_t *stored = json_array_get(part->backends, entrant - contest->entrants), *record;
  const json_t *device = json_object_get(json_object_get(stored, "description"), "device");
  if (device && !json_equal(device, json_object_get(entrant->target.description, "device")))
    lp_note("%s ran %s on another device than the first shard did", part->path,
            entrant->target.label);
  size_t i;
  json_array_foreach(json_object_get(stored, "records"), i, record) {
    int index = shget(places, lp_record_id(record));
    if (index >= 0 && entrant->outcomes[index].verdict != LP_NOT_RUN)
      return lp_fail("the shards overlap: %s has %s again", part->path, lp_record_id(record));
    if (index < 0 ||
        !lp_record_restore(record, &contest->corpus.cases[index], &entrant->outcomes[index]) ||
        (contest->options->certifies && entrant->outcomes[index].verdict == LP_PASSED &&
         !entrant->outcomes[index].evidence))
      return is_damaged(part);
  }
  return true;
}

static bool enter(lp_contest *contest, void *context) {
  const merger *self = context;
  const shard *first = self->shards;
  const char *cases = json_string_value(json_object_get(first->run, "their cases"));
  if (!cases || strcmp(cases, lp_cases_digest(contest->corpus.cases).text) != 0)
    return lp_fail("the shards do not add up to their run: one stopped early, or the cases have "
                   "changed since");
  lp_case_place *places = lp_case_places(&contest->corpus);
  bool ok = true;
  for (size_t i = 0; ok && i < json_array_size(first->backends); i++) {
    ok = enter_backend(contest, first, json_array_get(first->backends, i));
    LP_EACH(part, self->shards) {
      ok = ok && restore(contest, &contest->entrants[i], places, part);
    }
    for (ptrdiff_t index = 0; ok && index < arrlen(contest->corpus.cases); index++)
      ok = contest->entrants[i].outcomes[index].verdict != LP_NOT_RUN ||
           lp_fail("no shard has run %s on %s", contest->corpus.cases[index].id,
                   contest->entrants[i].target.label);
  }
  shfree(places);
  return ok;
}

int lp_command_merge(lp_options *options) {
  merger self = {options->paths, NULL};
  options->paths = NULL;
  bool ok = check_spares_shards(options->json) && check_spares_shards(options->junit) &&
            check_spares_shards(options->html) && lp_reports_withdraw(options);
  LP_EACH(path, self.paths) {
    arrput(self.shards, ((shard){.path = *path}));
    ok = ok && read_shard(&arrlast(self.shards));
  }
  int status = ok && self.shards && check_cover(&self) && adopt_run(&self, options)
                   ? lp_run_contest(options, enter, &self)
                   : LP_EXIT_BROKEN;
  LP_EACH(part, self.shards) { json_decref(part->file); }
  arrfree(self.shards);
  arrfree(self.paths);
  return status;
}
