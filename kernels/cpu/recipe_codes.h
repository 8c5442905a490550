/* Adds instructions to a recipe, above all those that decode and encode. */
#ifndef LPRUN_CPU_RECIPE_CODES_H
#define LPRUN_CPU_RECIPE_CODES_H

#include "recipe.h"

/* These two leave the operands to the caller. */
lp_instruction *lp_recipe_add(lp_recipe *recipe, int opcode, lp_parameters parameters);
lp_instruction *lp_recipe_add_coding(lp_recipe *recipe, int opcode, const lp_codec *codec);

void lp_recipe_load(lp_recipe *recipe, const lp_codec *codec, lp_locator from);
void lp_recipe_round(lp_recipe *recipe, const lp_codec *codec);

/* `exact` says that the strip holds only values of the format. */
void lp_recipe_store(lp_recipe *recipe, const lp_codec *codec, lp_locator to, bool exact);

/* Has the last store bypass the caches, if a strip's codes fill whole lines of them. */
bool lp_recipe_stream(lp_recipe *recipe);

/* And in 32-bit lanes, where it has opcodes of its own. */
static inline bool lp_codec_is_bf16(const lp_codec *codec) {
  return codec->decoding == LP_CODING_UPPER && lp_formats_match(codec->format, &lp_bf16);
}

#endif
