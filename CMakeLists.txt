cmake_minimum_required(VERSION 3.18...3.31)
project(structgen LANGUAGES CXX)

set(STRUCTGEN_SANITIZE "" CACHE STRING "Sanitizers to build the kernel with, such as address,undefined")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE structgen/constraints/kernel/native/module.cpp)
find_package(Threads REQUIRED)
target_link_libraries(_native PRIVATE Threads::Threads)
target_compile_features(_native PRIVATE cxx_std_20)
if(MSVC)
  target_compile_options(_native PRIVATE /utf-8 /bigobj /permissive-)
  # Without this, a std::mutex from Visual Studio 17.10 on crashes in a process that has loaded an older msvcp140.dll.
  target_compile_definitions(_native PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
endif()
if(STRUCTGEN_SANITIZE)
  target_compile_options(_native PRIVATE -fsanitize=${STRUCTGEN_SANITIZE} -fno-sanitize-recover=all -O1 -g -D_GLIBCXX_ASSERTIONS)
  target_link_options(_native PRIVATE -fsanitize=${STRUCTGEN_SANITIZE})
endif()
if(STRUCTGEN_SANITIZE MATCHES "address")
  target_compile_definitions(_native PRIVATE STRUCTGEN_ASAN)
endif()
if(STRUCTGEN_SANITIZE MATCHES "fuzzer")
  # The runtime in atheris lacks those two checks. The kernel compares ids, not input, so tracing that only costs time.
  target_compile_options(_native PRIVATE -fno-sanitize=function,vptr -fno-sanitize-coverage=trace-cmp)
endif()

install(TARGETS _native LIBRARY DESTINATION structgen/constraints/kernel)
install(DIRECTORY grammars schemas DESTINATION structgen/data)
