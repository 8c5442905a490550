# What `./bootstrap vendors` runs of the Python package. LPRUN_VENDORS is its virtual environment.
set(python ${LPRUN_VENDORS}/bin/python)
set(package ${CMAKE_CURRENT_SOURCE_DIR}/..)
set(environment LPRUN=${PROJECT_BINARY_DIR}/bin/lprun LPRUN_PYTHON=${python})

function(add_python_test name folder)
  add_test(NAME ${name} COMMAND ${ARGN} CONFIGURATIONS Vendors WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES LABELS vendors ENVIRONMENT "${environment}")
endfunction()

# add_adapter_test(NAME BACKEND ARGUMENT...): a run that fails only as known-failures/ADAPTER.txt says.
function(add_adapter_test name backend)
  string(REGEX MATCH "^[^,]+" adapter ${backend})
  add_python_test(${name} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/bin/lprun ${ARGN}
    --backend ${backend} --jobs 1
    --known-failures ${CMAKE_CURRENT_SOURCE_DIR}/known-failures/${adapter}.txt)
endfunction()

set(ruff_arguments --no-cache --config ${package}/pyproject.toml interp kernels runner)
add_python_test(python-ruff ${PROJECT_SOURCE_DIR} ${python} -m ruff check ${ruff_arguments})
add_python_test(python-format ${PROJECT_SOURCE_DIR} ${python} -m ruff format --check ${ruff_arguments})
add_python_test(python-mypy ${package} ${python} -m mypy --cache-dir ${CMAKE_CURRENT_BINARY_DIR}/mypy)
add_python_test(benchmarks-mypy ${package} ${python} -m mypy
  --cache-dir ${CMAKE_CURRENT_BINARY_DIR}/benchmarks-mypy ${PROJECT_SOURCE_DIR}/runner/benchmarks)
add_python_test(benchmarks ${PROJECT_SOURCE_DIR}
  ${python} -m pytest --quiet -p no:cacheprovider runner/tests/test_benchmarks.py)
foreach(part manual files frameworks)
  add_python_test(python-${part} ${package}
    ${python} -m pytest --quiet -p no:cacheprovider tests/test_${part}.py)
endforeach()
add_adapter_test(numpy-quick numpy corpus --tier quick)
add_adapter_test(torch-quick torch corpus --tier quick)
# This mode compiles C++ for every call, so it takes a sample.
add_adapter_test(torch-compiled torch,mode=compiled,label=torch-compiled corpus/elementwise/fused.lua
  --tier quick --filter *cast-round-trip* --filter y=259 --timeout 300)
# It compiles every call and takes longest by far, so it starts first and in halves.
foreach(half 1 2)
  add_adapter_test(jax-quick-${half} jax corpus --tier quick --shard ${half}/2)
  set_tests_properties(jax-quick-${half} PROPERTIES COST 150)
endforeach()

foreach(adapter paddle onnxruntime)
  add_python_test(python-${adapter} ${package}
    ${python} -m pytest --quiet -p no:cacheprovider tests/test_${adapter}.py)
endforeach()
add_adapter_test(onnxruntime-quick onnxruntime corpus --tier quick)
# This case corrupts Paddle's heap, and so would crash whichever came later.
add_adapter_test(paddle-quick paddle corpus --tier quick
  --exclude linalg/matmul:shapes:dtype=i32,shapes=2x1x2x1x2x1x3x4+*)
