# llama.cpp's own project includes this. It takes out of llama-cpp-python's build what Python never loads.

# llama-cpp-python forces the library of llama.cpp's own programs on, so no flag can turn it off.
set(LLAMA_BUILD_COMMON OFF CACHE BOOL "" FORCE)
