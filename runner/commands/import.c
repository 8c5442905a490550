/* lprun import: a run whose back end is the outputs that came back for an export. */
#include "contest.h"

#include "exchange/part.h"
#include "exchange/replies.h"
#include "reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char DESCRIPTION[] = "outputs/backend.json";

typedef struct importer {
  const char *folder;
  char *real_folder;
  json_t *index, *parts, *cases;
  lp_replies *replies; /* by part */
} importer;

/* The folder comes back from a stranger. Sets `path` to NULL if there is no such file. */
static bool locate(const importer *self, const char *name, char **path) {
  *path = lp_print("%s/%s", self->folder, name);
  char *real = realpath(*path, NULL);
  bool leaves =
      *name == '/' || strstr(name, "..") || (real && !lp_is_inside(real, self->real_folder));
  bool ok = leaves ? lp_fail("%s leads out of %s", name, self->folder)
                   : real || errno == ENOENT || lp_fail("%s: %s", *path, strerror(errno));
  struct stat status;
  if (ok && real && (stat(real, &status) != 0 || !S_ISREG(status.st_mode)))
    ok = lp_fail("%s is not a file", *path);
  if (!ok || !real) {
    free(*path);
    *path = NULL;
  }
  free(real);
  return ok;
}

/* Leaves `value` as it is if there is no such file. */
static bool read_json(const importer *self, const char *name, json_t **value) {
  char *path;
  if (!locate(self, name, &path))
    return false;
  if (!path)
    return true;
  *value = lp_json_read(path);
  json_int_t format = json_integer_value(json_object_get(*value, "format"));
  bool ok = *value && lp_check_not_newer(path, format, LP_EXPORT_FORMAT);
  free(path);
  return ok;
}

/* ---- The index ---- */

static bool read_entry(const importer *self, json_t *entry, lp_exported *exported) {
  json_int_t part;
  if (json_unpack(entry, "{s:I, s:s, s:s}", "part", &part, "stamp", &exported->stamp, "operands",
                  &exported->handed_over) != 0 ||
      part < 0)
    return false;
  /* Cases that call nothing may follow the last part. */
  exported->replies = &self->replies[lp_min(part, (json_int_t)json_array_size(self->parts) - 1)];
  return true;
}

static const char *why_left_out(const json_t *entry) {
  return json_string_value(json_object_get(entry, "left_out"));
}

static bool read_index(importer *self, lp_options *options) {
  json_int_t format = 0, seed = 0;
  json_t *paths, *item;
  int is_filtered = 0;
  bool ok = json_unpack(self->index, "{s:I, s:I, s:o, s:b, s:o, s:o}", "format", &format, "seed",
                        &seed, "paths", &paths, "filtered", &is_filtered, "parts", &self->parts,
                        "cases", &self->cases) == 0 &&
            format == LP_EXPORT_FORMAT && json_array_size(self->parts) &&
            json_object_size(self->cases);
  self->replies = calloc(json_array_size(self->parts) + 1, sizeof *self->replies);
  size_t i;
  const char *id;
  json_array_foreach(self->parts, i, item) {
    ok = ok && json_unpack(item, "{s:s}", "outputs", &self->replies[i].name) == 0;
  }
  sh_new_arena(options->selection.exported);
  json_object_foreach(self->cases, id, item) {
    ok = ok && (why_left_out(item) || read_entry(self, item, &(lp_exported){0}));
    shput(options->selection.exported, id, true);
  }
  for (i = 0; ok && arrlen(options->imported) == 1 && i < json_array_size(paths); i++) {
    arrput(options->paths, json_string_value(json_array_get(paths, i)));
    ok = arrlast(options->paths) != NULL;
  }
  if (!ok)
    return lp_fail("%s/%s is not as `lprun export` wrote it", self->folder, LP_EXPORT_INDEX);
  if (options->has_seed && options->seed != (uint64_t)seed)
    return lp_fail("%s was exported with seed %lld, so it says nothing of seed %ju", self->folder,
                   seed, options->seed);
  options->seed = seed;
  options->has_seed = true;
  options->selection.was_export_filtered = is_filtered;
  return true;
}

static bool check_paths(const importer *self, const lp_options *options) {
  struct stat status;
  LP_EACH(path, options->paths) {
    if (arrlen(options->imported) == 1 && stat(*path, &status) != 0)
      return lp_fail("%s was exported from %s, which is not here; name the cases after the folder",
                     self->folder, *path);
  }
  return true;
}

static bool open_export(importer *self, lp_options *options) {
  self->real_folder = realpath(self->folder, NULL);
  if (!self->real_folder)
    return lp_fail("%s: %s", self->folder, strerror(errno));
  return read_json(self, LP_EXPORT_INDEX, &self->index) &&
         (self->index ||
          lp_fail("%s has no %s, so it is not a finished export", self->folder, LP_EXPORT_INDEX)) &&
         read_index(self, options) && check_paths(self, options);
}

/* ---- The outputs ---- */

/* A name that begins with no stamp is the far side's own business. */
static bool check_stamps(const importer *self, json_t *named, const json_t *stamps,
                         const lp_replies *replies) {
  const char *name;
  json_t *item;
  json_object_foreach(named, name, item) {
    char stamp[LP_STAMP_LENGTH + 1];
    snprintf(stamp, sizeof stamp, "%s", name);
    if (strspn(name, "0123456789abcdef") == LP_STAMP_LENGTH && name[LP_STAMP_LENGTH] == '.' &&
        !json_object_get(stamps, stamp))
      return lp_fail("%s/%s answers another export, with another seed or other cases: no case "
                     "here has the stamp %s",
                     self->folder, replies->name, stamp);
  }
  return true;
}

static bool open_replies(const importer *self, lp_replies *replies, const json_t *stamps) {
  char *path;
  if (!locate(self, replies->name, &path))
    return false;
  if (!path) {
    replies->fault_kind = LP_KIND_MISSING;
    replies->fault = (lp_text){"there is no such file"};
  } else if (!lp_safetensors_open(&replies->file, path, &replies->fault)) {
    replies->fault_kind = LP_KIND_MALFORMED;
  }
  free(path);
  return check_stamps(self, replies->file.tensors, stamps, replies) &&
         check_stamps(self, replies->file.metadata, stamps, replies);
}

static bool open_outputs(const importer *self, lp_corpus *corpus) {
  json_t *stamps = json_object(), *entry;
  const char *id;
  bool ok = true;
  json_object_foreach(self->cases, id, entry) {
    lp_exported exported;
    if (read_entry(self, entry, &exported))
      json_object_set_new(stamps, exported.stamp, json_true());
    ok = ok &&
         (shgeti(corpus->ids, id) >= 0 ||
          lp_fail("the cases have changed since %s was exported: %s is gone", self->folder, id));
  }
  for (size_t i = 0; ok && i < json_array_size(self->parts); i++)
    ok = open_replies(self, &self->replies[i], stamps);
  json_decref(stamps);
  return ok;
}

/* ---- The back end ---- */

static bool judge_case(const lp_job *job, lp_assignment assigned) {
  const importer *self = job->target->stand_in_context;
  json_t *entry = json_object_get(self->cases, assigned.described->id);
  lp_exported exported;
  if (read_entry(self, entry, &exported))
    return lp_replies_judge(&exported, job, assigned);
  lp_outcome_skip(assigned.outcome, -1, why_left_out(entry));
  return true;
}

static bool describe(const importer *self, lp_target *target, json_t *said) {
  const char *keys[] = {"name", "version", "device"}, *facts[] = {"imported", "", ""};
  json_t *profile = NULL;
  json_error_t error;
  int format;
  if (said &&
      json_unpack_ex(said, &error, 0, "{s?i, s?s, s?s, s?s, s?o !}", "format", &format, keys[0],
                     &facts[0], keys[1], &facts[1], keys[2], &facts[2], "profile", &profile) != 0)
    return lp_fail("%s/%s takes the texts name, version and device, and a profile: %s",
                   self->folder, DESCRIPTION, error.text);
  target->description =
      json_pack("{s:{}, s:{}, s:[], s:b}", "options", "option_help", "libraries", "imported", true);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
    char *clean = lp_clean_text(facts[i], LP_MESSAGE_SIZE);
    json_object_set_new(target->description, keys[i], json_string(clean));
    free(clean);
  }
  target->label = strdup(*facts[0] ? lp_target_fact(target, "name") : "imported");
  char *declared = profile && !json_is_null(profile) ? json_dumps(profile, JSON_ENCODE_ANY) : NULL;
  bool ok = lp_target_read_profile(target, declared);
  free(declared);
  return ok;
}

static bool enter(lp_contest *contest, void *context) {
  importer *self = context;
  const char *profile = contest->options->defaults.profile;
  lp_target target = {strdup(self->folder), .profile_source = profile ? strdup(profile) : NULL,
                      .stand_in = judge_case, .stand_in_context = self};
  arrput(contest->entrants, ((lp_entrant){target, .outcomes = lp_outcomes_new(&contest->corpus)}));
  json_t *said = NULL;
  bool ok = read_json(self, DESCRIPTION, &said) &&
            describe(self, &contest->entrants->target, said) &&
            open_outputs(self, &contest->corpus);
  json_decref(said);
  return ok;
}

int lp_command_import(lp_options *options) {
  options->imported = options->paths;
  options->paths = NULL;
  for (ptrdiff_t i = 1; i < arrlen(options->imported); i++)
    arrput(options->paths, options->imported[i]);
  importer self = {.folder = options->imported[0]};
  bool ok = lp_reports_withdraw(options) && open_export(&self, options);
  int status = ok ? lp_run_contest(options, enter, &self) : LP_EXIT_BROKEN;
  for (size_t i = 0; self.replies && i < json_array_size(self.parts); i++)
    lp_safetensors_close(&self.replies[i].file);
  free(self.replies);
  free(self.real_folder);
  json_decref(self.index);
  return status;
}
