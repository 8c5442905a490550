# Other people's libraries as back ends. Each is built only where its library is found.

add_subdirectory(cublas)
