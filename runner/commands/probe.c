/* lprun probe: measures a back end's arithmetic, and writes its profile. */
#include "diagnosis/probe.h"
#include "reports/json.h"
#include "writing.h"

int lp_command_probe(lp_options *options) {
  const char *path = options->output ? options->output : options->json ? options->json : "-";
  if (!lp_check_writable(path))
    return LP_EXIT_BROKEN;
  lp_lab lab;
  json_t *profile = NULL;
  if (lp_lab_open(&lab, options, options->backends ? options->backends[0] : "cpu"))
    profile = lp_probe(&lab, strcmp(path, "-") == 0 ? stderr : stdout);
  lp_lab_close(&lab);
  return profile && lp_json_write(profile, path) ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}
