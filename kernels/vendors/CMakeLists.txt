# Other people's libraries as back ends. Each is built only where its library is found.

add_subdirectory(cublas)
add_subdirectory(onednn)

# The template is a project of its own. This puts its source under our warnings and lint.
add_library(template-objects OBJECT template/mine.c)
target_link_libraries(template-objects PRIVATE lprun-abi)
add_subdirectory(python)
