add_library(lprun-kernels-common STATIC
  abi.c attributes.c codings.c formats.c fuse.c lower.c nest.c operators.c overlap.c plan.c
  quantization.c scaled_node.c scaled_product.c shapes.c)
target_include_directories(lprun-kernels-common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(lprun-kernels-common PUBLIC lprun-abi m)

add_library(lprun-delegate STATIC delegate.c)
target_include_directories(lprun-delegate PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(lprun-delegate PUBLIC lprun-abi ${CMAKE_DL_LIBS})
