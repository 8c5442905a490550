# share/doc/lprun/copyright: lprun's licence, and the notices of what its binaries embed.

file(STRINGS LICENSE holder LIMIT_COUNT 1)
file(READ ${RANDOM123_INCLUDE_DIR}/Random123/philox.h philox LIMIT 4096)
if(NOT philox MATCHES "(Copyright[^/]*Redistribution.*SUCH DAMAGE\\.)")
  message(FATAL_ERROR "Random123/philox.h does not begin with the licence that lprun must pass on")
endif()
set(notices "${holder}

lprun is licensed under the Apache License, Version 2.0. Its text is in the file
LICENSE, or on Debian and Ubuntu in /usr/share/common-licenses/Apache-2.0.

bin/lprun embeds macros of Sean Barrett's stb_ds, which is in the public domain,
and Random123, under these terms:

${CMAKE_MATCH_1}
")

if(TARGET cuda-plugin)
  string(APPEND notices "
lib/lprun/cuda.so and cublas.so embed the CUDA runtime, Copyright NVIDIA
Corporation, under the End User License Agreement of the CUDA Toolkit.
")
  # NVIDIA's installers, NVIDIA's wheels and Debian each have their own place for it.
  file(GLOB agreements ${CUDAToolkit_BIN_DIR}/../EULA.txt
    ${CUDAToolkit_BIN_DIR}/../*/nvidia_cuda_runtime*/licenses/License.txt
    /usr/share/doc/cuda-cudart-*/copyright /usr/share/doc/nvidia-cuda-dev/copyright)
  if(agreements)
    list(GET agreements 0 agreement)
    install(FILES ${agreement} DESTINATION share/doc/lprun RENAME cuda-eula.txt)
    string(APPEND notices "Its text is in cuda-eula.txt.\n")
  endif()
endif()

file(WRITE ${PROJECT_BINARY_DIR}/copyright "${notices}")
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION share/doc/lprun)
