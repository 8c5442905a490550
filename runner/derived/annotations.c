/* The tables of operators and formats, for lua-language-server's annotations. */
#include "derived.h"

#include "operator.h"

#include <string.h>

static json_t *list_names(const char *const *names, int most) {
  json_t *list = json_array();
  for (int i = 0; names && i < most && names[i]; i++)
    json_array_append_new(list, json_pack("{s:s}", "name", names[i]));
  return list;
}

static json_t *describe_parameter(const lp_operator *op, const lp_parameter *parameter) {
  const char *type = "number";
  switch (parameter->type) {
  case LP_PARAMETER_VALUE:
  case LP_PARAMETER_REAL: break;
  case LP_PARAMETER_FLAG: type = "boolean"; break;
  case LP_PARAMETER_INTEGER: type = "integer"; break;
  case LP_PARAMETER_INTEGERS: type = "integer|integer[]"; break;
  case LP_PARAMETER_CHOICE: type = "nil"; break; /* its choices follow */
  case LP_PARAMETER_RESULT_FORMAT: type = "lp.Format"; break;
  }
  return json_pack("{s:s, s:s, s:s, s:o}", "op", op->name, "name", parameter->name, "type", type,
                   "choices", list_names(parameter->choices, INT32_MAX));
}

/* The table names only optional operands. An operand that serves the others shows by its format. */
static json_t *name_operand(const lp_operator *op, int index) {
  const char *format = op->operands[index].number_format;
  int place = 0, servants = 0;
  for (int i = 0; i < op->operand_count && !op->operands[i].name; i++) {
    servants += op->operands[i].number_format != NULL;
    place += i < index && !op->operands[i].number_format == !format;
  }
  if (!format)
    return json_sprintf("%c", 'x' + place);
  const char *role = strcmp(format, "bool") == 0 ? "condition"
                     : *format == 'u'            ? "random"
                                                 : "scales";
  return servants == 1 ? json_string(role) : json_sprintf("%c_%s", 'x' + place, role);
}

/* Optional operands and required parameters may follow the operands, or go among the attributes. */
static json_t *describe_operator(const lp_operator *op) {
  json_t *operands = json_array(), *optional = json_array(), *required = json_array(),
         *parameters = json_array();
  bool has_gradient = false;
  for (const lp_parameter *parameter = op->parameters; parameter->name; parameter++) {
    json_array_append_new(parameters, describe_parameter(op, parameter));
    if (parameter->is_required)
      json_array_append_new(required, describe_parameter(op, parameter));
  }
  for (int i = 0; i < op->operand_count; i++) {
    has_gradient |= lp_operator_has_gradient(op, i);
    if (op->operands[i].name)
      json_array_append_new(optional, json_pack("{s:s, s:s, s:O}", "name", op->operands[i].name,
                                                "op", op->name, "required", required));
    else
      json_array_append_new(operands, json_pack("{s:o}", "name", name_operand(op, i)));
  }
  return json_pack("{s:s, s:s, s:b, s:o, s:o, s:o, s:o, s:b, s:o}", "op", op->name, "family",
                   op->family, "has_gradient", has_gradient, "operands", operands, "optional",
                   optional, "required", required, "parameters", parameters, "has_record",
                   lp_operator_result_count(op) > 1, "results",
                   list_names(op->result_names, LP_MAX_RESULTS));
}

void lp_derive_annotations(json_t *values) {
  json_t *formats = json_array(), *operators = json_array();
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    json_array_append_new(formats, json_pack("{s:s}", "name", format->name));
  for (const lp_operator *const *op = lp_operators; *op; op++)
    json_array_append_new(operators, describe_operator(*op));
  json_object_set_new(values, "formats", formats);
  json_object_set_new(values, "specials", list_names(lp_specials_names, INT32_MAX));
  json_object_set_new(values, "operators", operators);
}
