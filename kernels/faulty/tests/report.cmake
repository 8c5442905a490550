# Runs lprun and reads its JSON, for the scripts beside this one. LPRUN is the program's path.

function(lprun_read_json result)
  execute_process(COMMAND ${LPRUN} ${ARGN} --json -
    OUTPUT_VARIABLE json ERROR_VARIABLE messages RESULT_VARIABLE status)
  if(NOT status MATCHES "^[01]$")
    message(FATAL_ERROR "lprun ${ARGN} ended with ${status}:\n${messages}")
  endif()
  set(${result} "${json}" PARENT_SCOPE)
endfunction()

# The kind of each failed case's first failure.
function(lprun_list_failures result)
  lprun_read_json(json ${ARGN})
  string(REGEX MATCHALL "\"id\": \"[^\"]*\",\n *\"kind\": \"[^\"]*" kinds "${json}")
  list(TRANSFORM kinds REPLACE "^.*\"kind\": \"" "")
  set(${result} "${kinds}" PARENT_SCOPE)
endfunction()

# The values that the faulty back end lists for an option.
function(lprun_list_variants result option)
  lprun_read_json(json backends --backend faulty)
  string(JSON values GET "${json}" 0 options ${option})
  string(REGEX MATCHALL "[a-z0-9-]+" values "${values}")
  set(${result} "${values}" PARENT_SCOPE)
endfunction()
