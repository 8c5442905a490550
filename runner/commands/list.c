/* lprun list: prints the selected cases' IDs. */
#include "cases/corpus.h"
#include "options.h"

int lp_command_list(lp_options *options) {
  lp_corpus corpus = {0};
  bool ok = lp_corpus_load(&corpus, options->paths, &options->selection);
  for (ptrdiff_t i = 0; ok && i < arrlen(corpus.cases); i++)
    puts(corpus.cases[i].id);
  lp_corpus_free(&corpus);
  return ok ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}
