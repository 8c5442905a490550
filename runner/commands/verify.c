/* lprun verify: checks a certificate's signature, and judges its evidence again. */
#include "contest.h"

#include "certificates/certificate.h"
#include "installation.h"
#include "reading.h"
#include "reports/failure.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_SHOWN = 3 };
enum { MAX_EVIDENCE_MIB = 4096, MAX_OTHER_MIB = 16 };

typedef struct verifier {
  const char *folder;
  lp_key key;
  json_t *certificate;
  char *evidence; /* its text */
  json_t *calls;  /* by case ID */
  lp_contest contest;
  lp_target target;
  size_t faulty_cases;
  bool is_unjudged;
  bool is_refused; /* otherwise a step that fails leaves the question open */
} verifier;

/* Takes over the reason, which may quote a stranger. */
static bool refuse(verifier *self, char *reason) {
  char *clean = lp_clean_text(reason, LP_MESSAGE_SIZE);
  printf("%s is REFUSED: %s\n", self->folder, clean);
  free(clean);
  free(reason);
  self->is_refused = true;
  return false;
}

#define REFUSE(...) refuse(self, lp_print(__VA_ARGS__))

/* ---- The files ---- */

/* Every byte as it is, and read once, so that what is checked is what is used. */
static bool read_file(verifier *self, const char *name, char **text) {
  if (strchr(name, '/'))
    return REFUSE("it names %s, which is no file of its own folder", name);
  char *path = lp_print("%s/%s", self->folder, name);
  struct stat status;
  int most_mib = strcmp(name, LP_EVIDENCE_FILE) == 0 ? MAX_EVIDENCE_MIB : MAX_OTHER_MIB;
  bool is_file = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
  bool fits = is_file && status.st_size >> 20 < most_mib;
  *text = fits ? calloc(status.st_size + 1, 1) : NULL;
  FILE *file = *text ? fopen(path, "rbe") : NULL;
  free(path);
  if (!is_file)
    return REFUSE("it has no plain file %s", name);
  if (!fits)
    return REFUSE("%s passes the limit of %d MiB", name, most_mib);
  if (!file)
    return lp_fail("%s/%s: %s", self->folder, name, strerror(errno));
  size_t size = fread(*text, 1, status.st_size, file);
  fclose(file);
  return (size == (size_t)status.st_size && strlen(*text) == size) ||
         REFUSE("%s is not text", name);
}

static bool read_certificate(verifier *self) {
  char *text = NULL, *signature = NULL;
  bool ok =
      read_file(self, LP_CERTIFICATE_FILE, &text) && read_file(self, LP_SIGNATURE_FILE, &signature);
  const char *fault = ok ? lp_signature_check(&self->key, text, signature) : NULL;
  ok = ok && (!fault || REFUSE("%s", fault));
  self->certificate = ok ? json_loads(text, JSON_REJECT_DUPLICATES, NULL) : NULL;
  free(text);
  free(signature);
  json_int_t format = json_integer_value(json_object_get(self->certificate, "format"));
  if (!lp_check_not_newer(self->folder, format, LP_CERTIFICATE_FORMAT))
    return false;
  return ok && (format == LP_CERTIFICATE_FORMAT || REFUSE("what was signed is no certificate"));
}

static bool check_files(verifier *self) {
  const char *name;
  json_t *digest;
  json_object_foreach(json_object_get(self->certificate, "files"), name, digest) {
    char *text = NULL;
    bool ok = read_file(self, name, &text) &&
              ((json_is_string(digest) &&
                strcmp(json_string_value(digest), lp_digest_text(text).text) == 0) ||
               REFUSE("%s has changed since the certificate was signed", name));
    if (strcmp(name, LP_EVIDENCE_FILE) == 0)
      self->evidence = text;
    else
      free(text);
    if (!ok)
      return false;
  }
  return self->evidence || REFUSE("it names no evidence");
}

/* ---- The claim ---- */

static bool check_wanted_suite(verifier *self, const lp_options *options, const char *name) {
  lp_suite wanted = {0};
  bool ok = lp_suite_read(&wanted, options->paths[0], options->selection.suite_name) &&
            (strcmp(wanted.name, name) == 0 ||
             REFUSE("it is for the suite %s, not %s", name, wanted.name));
  lp_suite_free(&wanted);
  return ok;
}

static bool load_suite(verifier *self, lp_options *options, const char *name, const char *digest,
                       json_int_t count) {
  lp_selection *selection = &options->selection;
  if (selection->suite_name && !check_wanted_suite(self, options, name))
    return false;
  char *clean = lp_clean_text(name, LP_NAME_SIZE * 4);
  selection->suite_name = clean;
  bool ok = lp_contest_load(&self->contest, options);
  selection->suite_name = NULL;
  free(clean);
  if (ok && !selection->suite.digest.text[0])
    return lp_fail("%s lacks some of the cases of %s", options->paths[0], selection->suite.name);
  return ok && ((strcmp(selection->suite.name, name) == 0 && count == shlen(selection->suite.ids) &&
                 strcmp(selection->suite.digest.text, digest) == 0) ||
                REFUSE("it was earned on other cases than those of %s in %s", selection->suite.name,
                       options->paths[0]));
}

static bool check_profile(verifier *self, json_t *profile, const char *grade) {
  char message[256];
  self->target.profile = lp_profile_from_json(profile, message, sizeof message);
  if (!self->target.profile)
    return REFUSE("its profile: %s", message);
  const char *earned = lp_certificate_grade(lp_profile_departures(self->target.profile));
  if (strcmp(grade, earned) != 0)
    return REFUSE("its profile makes its grade %s, not %s", earned, grade);
  char *excess = lp_suite_find_excess(&self->contest.options->selection.suite,
                                      self->contest.corpus.cases, self->target.profile);
  return !excess || refuse(self, excess);
}

/* What --profile gives is the loosest that the verifier accepts. */
static bool check_wanted_profile(verifier *self, const char *source) {
  lp_target wanted = {.profile_source = (char *)source};
  if (!source || !lp_target_read_profile(&wanted, NULL))
    return !source;
  lp_suite stricter = {(char *)source, .floor = wanted.profile};
  char *excess = lp_suite_find_excess(&stricter, self->contest.corpus.cases, self->target.profile);
  lp_profile_free(wanted.profile);
  return !excess || refuse(self, excess);
}

static bool check_claim(verifier *self, lp_options *options) {
  const char *name, *digest, *grade, *key;
  json_int_t seed, count;
  json_t *profile;
  if (json_unpack(self->certificate, "{s:{s:s, s:s, s:I}, s:I, s:s, s:o, s:s}", "suite", "name",
                  &name, "digest", &digest, "cases", &count, "seed", &seed, "grade", &grade,
                  "profile", &profile, "key", &key) != 0)
    return REFUSE("it lacks its suite, seed, grade, profile or key");
  const char *text;
  if (json_unpack(self->certificate, "{s:{s:s}, s:s, s:s, s:s}", "backend", "name", &text, "source",
                  &text, "lprun", &text, "issued", &text) != 0)
    return REFUSE("it does not say what was certified, how or when");
  if (strtoull(key, NULL, 16) != lp_key_id(&self->key))
    return REFUSE("it names another key than the one that signed it");
  if (options->has_seed && options->seed != (uint64_t)seed)
    return REFUSE("it is for seed %lld, not %ju", seed, options->seed);
  options->seed = seed;
  return load_suite(self, options, name, digest, count) && check_profile(self, profile, grade) &&
         check_wanted_profile(self, options->defaults.profile);
}

/* ---- The evidence ---- */

static bool add_case(verifier *self, json_t *line) {
  const char *id, *status;
  json_t *calls;
  if (json_unpack(line, "{s:s, s:s, s:o !}", "id", &id, "status", &status, "calls", &calls) != 0)
    return REFUSE("a line of its evidence is no case");
  if (shgeti(self->contest.options->selection.suite.ids, id) < 0)
    return REFUSE("its evidence has %s, which is not in the suite", id);
  if (json_object_get(self->calls, id))
    return REFUSE("its evidence has %s twice", id);
  json_object_set(self->calls, id, calls);
  return strcmp(status, lp_verdict_names[LP_PASSED]) == 0 || REFUSE("%s has not passed", id);
}

static bool read_evidence(verifier *self) {
  json_t *header = lp_certificate_evidence_header(self->certificate);
  self->calls = json_object();
  bool ok = true;
  for (char *rest = self->evidence, *text; ok && rest && *rest;) {
    text = strsep(&rest, "\n");
    json_t *line = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    ok = text != self->evidence ? add_case(self, line)
                                : json_equal(line, header) ||
                                      REFUSE("its evidence is for another suite, seed or profile");
    json_decref(line);
  }
  json_decref(header);
  LP_EACH(described, self->contest.corpus.cases) {
    ok = ok && (json_object_get(self->calls, described->id) ||
                REFUSE("its evidence lacks %s", described->id));
  }
  return ok;
}

static bool on_outcome(void *context, int index, lp_outcome *outcome) {
  verifier *self = context;
  if (outcome->verdict == LP_SKIPPED) {
    self->is_unjudged = true;
    return lp_fail("%s cannot be judged in this machine's memory",
                   self->contest.corpus.cases[index].id);
  }
  if (outcome->verdict == LP_PASSED || self->faulty_cases++ >= MOST_SHOWN)
    return true;
  printf("%s: %s\n", self->contest.corpus.cases[index].id,
         outcome->kind ? outcome->kind : lp_verdict_names[outcome->verdict]);
  lp_failure_print_proof(stdout, outcome);
  return true;
}

static bool judge_evidence(verifier *self) {
  lp_contest *contest = &self->contest;
  lp_outcome *outcomes = lp_outcomes_new(&contest->corpus);
  self->target.stand_in = lp_retrial_judge;
  self->target.stand_in_context = self->calls;
  contest->schedule.on_outcome = on_outcome;
  contest->schedule.context = self;
  bool ok = lp_schedule_run(&contest->schedule, &self->target, &(lp_process){0}, outcomes);
  lp_outcomes_free(outcomes, &contest->corpus);
  return ok && !self->is_unjudged &&
         (!self->faulty_cases || REFUSE("the evidence of %zu of its %td cases does not pass",
                                        self->faulty_cases, arrlen(contest->corpus.cases)));
}

int lp_command_verify(lp_options *options) {
  verifier self = {.folder = options->paths[0]};
  char *bundled = lp_installed_path(LP_INSTALLED_CORPUS);
  options->paths[0] = options->corpus ? options->corpus : bundled;
  struct stat status;
  bool ok = (stat(self.folder, &status) == 0 || lp_fail("%s: %s", self.folder, strerror(errno))) &&
            lp_key_read_public(&self.key, options->public_key) && read_certificate(&self) &&
            check_files(&self) && check_claim(&self, options) && read_evidence(&self) &&
            judge_evidence(&self);
  if (ok) {
    lp_certificate_print(stdout, self.certificate);
    printf("%s is verified: the evidence of each case passes\n", self.folder);
  }
  lp_contest_close(&self.contest);
  lp_target_free(&self.target);
  json_decref(self.calls);
  json_decref(self.certificate);
  free(self.evidence);
  free(bundled);
  return ok ? LP_EXIT_PASSED : self.is_refused ? LP_EXIT_FAILED : LP_EXIT_BROKEN;
}
