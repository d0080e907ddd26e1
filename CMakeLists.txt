cmake_minimum_required(VERSION 3.18...3.31)
project(structgen LANGUAGES CXX)

set(STRUCTGEN_SANITIZE "" CACHE STRING "Sanitizers to build the kernel with, such as address,undefined")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE structgen/kernel/native/module.cpp)
target_compile_features(_native PRIVATE cxx_std_20)
if(NOT MSVC)
  target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
endif()
if(STRUCTGEN_SANITIZE)
  target_compile_options(_native PRIVATE -fsanitize=${STRUCTGEN_SANITIZE} -fno-sanitize-recover=all -O1 -g -D_GLIBCXX_ASSERTIONS)
  target_link_options(_native PRIVATE -fsanitize=${STRUCTGEN_SANITIZE})
endif()

install(TARGETS _native LIBRARY DESTINATION structgen/kernel)
install(DIRECTORY grammars schemas DESTINATION structgen/data)
