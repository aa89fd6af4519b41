# cmake -S examples/ggml -B build -DCMAKE_PREFIX_PATH="PREFIX;LLAMA_PREFIX" && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(rooftrace-ggml-example C)

find_package(rooftrace 0.1 REQUIRED)
find_path(LLAMA_INCLUDE_DIR llama.h REQUIRED)
find_library(LLAMA_LIBRARY llama REQUIRED)
find_library(GGML_LIBRARY ggml REQUIRED)
find_library(GGML_BASE_LIBRARY ggml-base REQUIRED)

add_executable(profile-gguf profile.c)
target_include_directories(profile-gguf SYSTEM PRIVATE "${LLAMA_INCLUDE_DIR}")
target_link_libraries(profile-gguf PRIVATE
    rooftrace::rooftrace "${LLAMA_LIBRARY}" "${GGML_LIBRARY}" "${GGML_BASE_LIBRARY}")
