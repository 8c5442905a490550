/* The --junit report: a suite for each back end, in the schema of Jenkins's xUnit plug-in. */
#include "conclusion.h"
#include "failure.h"
#include "writing.h"

#include <inttypes.h>
#include <libxml/xmlwriter.h>
#include <stdlib.h>
#include <string.h>

enum { JUNIT_FORMAT = 1 };

/* libxml2 escapes markup, but passes on bytes that XML forbids. So text is cleaned first. */
static void add_attribute(xmlTextWriter *xml, const char *name, const char *text) {
  char *clean = lp_clean_text(text, SIZE_MAX);
  xmlTextWriterWriteAttribute(xml, BAD_CAST name, BAD_CAST clean);
  free(clean);
}

static void add_number(xmlTextWriter *xml, const char *name, uint64_t number) {
  xmlTextWriterWriteFormatAttribute(xml, BAD_CAST name, "%" PRIu64, number);
}

static void add_lines(xmlTextWriter *xml, const char *text) {
  char *clean = lp_clean_lines(text);
  xmlTextWriterWriteString(xml, BAD_CAST clean);
  free(clean);
}

static void open_element(xmlTextWriter *xml, const char *name) {
  xmlTextWriterStartElement(xml, BAD_CAST name);
}

/* Takes over `value`. */
static void add_property(xmlTextWriter *xml, const char *name, char *value) {
  open_element(xml, "property");
  add_attribute(xml, "name", name);
  add_attribute(xml, "value", value);
  xmlTextWriterEndElement(xml);
  free(value);
}

typedef struct tally {
  uint64_t tests, failures, errors, skipped;
} tally;

static void count_cases(tally *counts, const lp_corpus *corpus, const lp_entrant *entrant) {
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++) {
    const lp_outcome *outcome = &entrant->outcomes[i];
    bool has_failed = outcome->verdict == LP_FAILED_CASE && !outcome->known;
    counts->tests++;
    counts->failures += has_failed;
    counts->skipped += !has_failed && outcome->verdict != LP_PASSED;
  }
}

/* Cases share calls to the back end, so they have no time. Some readers need one all the same. */
static void open_group(xmlTextWriter *xml, const char *element, const char *name, tally counts) {
  open_element(xml, element);
  add_attribute(xml, "name", name);
  add_number(xml, "tests", counts.tests);
  add_number(xml, "failures", counts.failures);
  add_number(xml, "errors", counts.errors);
  add_number(xml, "time", 0);
}

/* `target` may be NULL. */
static void open_suite(xmlTextWriter *xml, const lp_options *options, const lp_target *target,
                       tally counts) {
  open_group(xml, "testsuite", target ? target->label : "lprun", counts);
  add_number(xml, "skipped", counts.skipped);
  open_element(xml, "properties");
  add_property(xml, "lprun.format", lp_print("%d", JUNIT_FORMAT));
  add_property(xml, "lprun.version", strdup(LPRUN_VERSION));
  add_property(xml, "seed", lp_print("%" PRIu64, options->seed));
  if (target) {
    add_property(xml, "backend", strdup(target->spec));
    add_property(xml, "version", strdup(lp_target_fact(target, "version")));
    add_property(xml, "device", strdup(lp_target_fact(target, "device")));
    size_t i;
    json_t *departure;
    json_array_foreach(lp_profile_departures(target->profile), i, departure) {
      add_property(xml, "departure", json_dumps(departure, JSON_SORT_KEYS));
    }
  }
  xmlTextWriterEndElement(xml);
}

static void open_case(xmlTextWriter *xml, const char *class_name, const char *name) {
  open_element(xml, "testcase");
  add_attribute(xml, "classname", class_name);
  add_attribute(xml, "name", name);
  add_number(xml, "time", 0);
}

/* `text` may be NULL. */
static void add_result(xmlTextWriter *xml, const char *element, const char *type,
                       const char *message, const char *text) {
  open_element(xml, element);
  add_attribute(xml, "type", type);
  add_attribute(xml, "message", message);
  if (text)
    add_lines(xml, text);
  xmlTextWriterEndElement(xml);
}

/* GitLab shows a failure's text and not its message, so the text says everything. */
static void add_failure(xmlTextWriter *xml, const lp_options *options, const lp_target *target,
                        const lp_case *described, const lp_outcome *outcome) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  lp_failure_print(out, options, target, described, outcome);
  fclose(out);
  char *message = outcome->known
                      ? lp_print("known failure: %s: %s", outcome->kind, outcome->known)
                      : lp_print("%s: %s%s%s", outcome->kind, outcome->reason,
                                 outcome->cause ? "; " : "", outcome->cause ? outcome->cause : "");
  add_result(xml, outcome->known ? "skipped" : "failure",
             outcome->known ? "known failure" : outcome->kind, message, text + strspn(text, "\n"));
  free(message);
  free(text);
}

static void add_backend(xmlTextWriter *xml, const lp_contest *contest, const lp_entrant *entrant) {
  const lp_corpus *corpus = &contest->corpus;
  tally counts = {0};
  count_cases(&counts, corpus, entrant);
  open_suite(xml, contest->options, &entrant->target, counts);
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++) {
    const lp_case *described = &corpus->cases[i];
    const lp_outcome *outcome = &entrant->outcomes[i];
    /* GitLab drops a second case with the same two names, and Jenkins makes a package of what
     * precedes the dot. */
    char *class_name =
        lp_print("%s.%s", entrant->target.label, lp_corpus_file_of(corpus, described)->name);
    open_case(xml, class_name, described->id);
    free(class_name);
    if (outcome->verdict == LP_FAILED_CASE)
      add_failure(xml, contest->options, &entrant->target, described, outcome);
    else if (outcome->verdict != LP_PASSED)
      add_result(xml, "skipped", lp_verdict_names[outcome->verdict],
                 outcome->reason ? outcome->reason : "the run stopped before it", NULL);
    xmlTextWriterEndElement(xml);
  }
  xmlTextWriterEndElement(xml);
}

/* Without this, a run that fails as a whole could look green. */
static void add_flaw(xmlTextWriter *xml, const lp_options *options, lp_conclusion conclusion) {
  open_suite(xml, options, NULL, (tally){.tests = 1, .errors = 1});
  open_case(xml, "lprun", "the run as a whole");
  add_result(xml, "error", "run", conclusion.flaw,
             conclusion.remark ? conclusion.remark : conclusion.flaw);
  xmlTextWriterEndElement(xml);
  xmlTextWriterEndElement(xml);
}

bool lp_junit_write(const lp_contest *contest, lp_conclusion conclusion, const char *path) {
  xmlBuffer *buffer = xmlBufferCreate();
  xmlBufferSetAllocationScheme(buffer, XML_BUFFER_ALLOC_DOUBLEIT);
  xmlTextWriter *xml = xmlNewTextWriterMemory(buffer, 0);
  xmlTextWriterSetIndent(xml, true);
  xmlTextWriterStartDocument(xml, NULL, "UTF-8", NULL);
  tally counts = {.tests = conclusion.flaw != NULL, .errors = conclusion.flaw != NULL};
  LP_EACH(entrant, contest->entrants) { count_cases(&counts, &contest->corpus, entrant); }
  open_group(xml, "testsuites", "lprun", counts);
  if (conclusion.flaw)
    add_flaw(xml, contest->options, conclusion);
  LP_EACH(entrant, contest->entrants) { add_backend(xml, contest, entrant); }
  bool is_whole = xmlTextWriterEndDocument(xml) >= 0;
  xmlFreeTextWriter(xml);
  bool written = is_whole ? lp_write_text(path, (const char *)xmlBufferContent(buffer))
                          : lp_fail("%s: the report is too large", path);
  xmlBufferFree(buffer);
  return written;
}
