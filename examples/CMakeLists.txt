# cmake -S examples -B build -DCMAKE_PREFIX_PATH="PREFIX;/opt/rocm" && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(rooftrace-examples C CXX)

find_package(rooftrace 0.1 REQUIRED)

# HIPRTC compiles the kernels at run time, so the host's compiler is enough.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED)
find_library(HIP_LIBRARY amdhip64 REQUIRED)
find_library(HIPRTC_LIBRARY hiprtc REQUIRED)

file(READ common/kernels.hip kernels HEX)
string(REGEX REPLACE ".." "0x\\0," kernels "${kernels}")
file(CONFIGURE OUTPUT kernels.inc CONTENT "${kernels}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS common/kernels.hip)

add_library(layer STATIC common/layer.c)
target_compile_definitions(layer PUBLIC __HIP_PLATFORM_AMD__)
target_include_directories(layer PUBLIC common PRIVATE "${PROJECT_BINARY_DIR}")
target_include_directories(layer SYSTEM PUBLIC "${HIP_INCLUDE_DIR}")
target_link_libraries(layer PUBLIC "${HIP_LIBRARY}" "${HIPRTC_LIBRARY}")

function(example name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE layer ${ARGN})
endfunction()

example(plain preload/plain.c)
example(decode-c c/decode.c rooftrace::rooftrace)
example(decode-cpp cpp/decode.cpp rooftrace::rooftrace)

if(TARGET rooftrace::static)
    example(decode-c-static c/decode.c rooftrace::static)
    example(decode-cpp-static cpp/decode.cpp rooftrace::static)
    # On a HIP without rocprofiler-register, a static program needs this beside it.
    if(rooftrace_PRELOAD_LIBRARY)
        file(COPY "${rooftrace_PRELOAD_LIBRARY}" DESTINATION "${PROJECT_BINARY_DIR}")
    endif()
endif()
