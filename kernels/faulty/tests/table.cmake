# Reads faults.txt. Sets `faults` to the names, and for each of them NAME_kind, NAME_file, NAME_cases
# and NAME_failure.

set(columns kind file cases failure)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/faults.txt lines REGEX "^[^#]")
set(faults)
foreach(line IN LISTS lines)
  string(REGEX REPLACE " *\\| *" ";" fields "${line}")
  list(POP_FRONT fields name)
  list(APPEND faults ${name})
  foreach(column field IN ZIP_LISTS columns fields)
    set(${name}_${column} "${field}")
  endforeach()
endforeach()
