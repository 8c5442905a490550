/* A certificate's folder: what it holds, when one is earned, and how it is issued. */
#ifndef LPRUN_RUNNER_CERTIFICATES_CERTIFICATE_H
#define LPRUN_RUNNER_CERTIFICATES_CERTIFICATE_H

#include "minisign.h"
#include "reports/known.h"

enum { LP_CERTIFICATE_FORMAT = 1 };
#define LP_CERTIFICATE_FILE "certificate.json"
#define LP_SIGNATURE_FILE LP_CERTIFICATE_FILE ".minisig"
#define LP_PAGE_FILE "certificate.html"
#define LP_EVIDENCE_FILE "evidence.jsonl"

/* ---- standing.c ---- */

/* From the best. PARTLY_MET: it meets those of the suite's cases that were selected. */
typedef enum lp_standing { LP_MET, LP_PARTLY_MET, LP_UNMET } lp_standing;

/* Lists what stands between a back end and a certificate for the contest's suite. */
lp_standing lp_standing_report(const lp_contest *contest, const lp_entrant *entrant,
                               const lp_known *known, FILE *out);

/* ---- issue.c ---- */

/* Before the run: has evidence kept, and adds `digests` of the back end's files to its description.
 * Fails, and says why, if one cannot be read. */
bool lp_certificate_prepare(lp_target *target, const char *wrapper);

/* Writes the folder, whole or not at all, for a back end that lacks nothing. */
bool lp_certificate_issue(const lp_contest *contest, const lp_entrant *entrant, const lp_key *key,
                          const char *folder, FILE *out);

static inline const char *lp_certificate_grade(const json_t *departures) {
  return json_array_size(departures) ? "declared" : "strict";
}

/* The evidence's first line, which ties it to a certificate. */
json_t *lp_certificate_evidence_header(const json_t *certificate);

/* A few lines that say what is certified. */
void lp_certificate_print(FILE *out, const json_t *certificate);

/* ---- retrial.c ---- */

/* A `stand_in` whose context is a JSON object of each case's calls, by ID. */
bool lp_retrial_judge(const lp_job *job, lp_assignment assigned);

#endif
