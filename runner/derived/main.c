/* lprun-derive TEMPLATE FILE: a step of the build, which fills a template from lprun's tables. */
#include "derived.h"

#include "reading.h"
#include "reports/template.h"
#include "support.h"
#include "writing.h"

#include <stdlib.h>

int main(int argc, char **argv) {
  char *source = argc == 3 ? lp_read_text(argv[1]) : NULL;
  if (!source)
    return EXIT_FAILURE;
  json_t *values = json_pack("{s:s}", "version", LPRUN_VERSION);
  lp_derive_manual(values);
  lp_derive_annotations(values);
  char *text = lp_template_fill(source, values);
  bool is_written = lp_write_text(argv[2], text);
  free(text);
  free(source);
  return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}
