# Targets: rooftrace::rooftrace (shared), rooftrace::static, and rooftrace::disabled, which compiles
# the calls away. rooftrace_PRELOAD_LIBRARY is the path of the preload library.
get_filename_component(_rooftrace_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rooftrace_prefix "${_rooftrace_prefix}/../../.." ABSOLUTE)
set(_rooftrace_lib "${_rooftrace_prefix}/lib")

if(EXISTS "${_rooftrace_lib}/librooftrace.so.1" AND NOT TARGET rooftrace::rooftrace)
    add_library(rooftrace::rooftrace SHARED IMPORTED)
    set_target_properties(rooftrace::rooftrace PROPERTIES
        IMPORTED_LOCATION "${_rooftrace_lib}/librooftrace.so.1"
        IMPORTED_SONAME librooftrace.so.1
        INTERFACE_INCLUDE_DIRECTORIES "${_rooftrace_prefix}/include")
endif()

# A plug-in that holds the archive must not export Rust's symbols, nor be unloaded under its threads.
if(EXISTS "${_rooftrace_lib}/librooftrace.a" AND NOT TARGET rooftrace::static)
    add_library(rooftrace::static STATIC IMPORTED)
    set_target_properties(rooftrace::static PROPERTIES
        IMPORTED_LOCATION "${_rooftrace_lib}/librooftrace.a"
        INTERFACE_INCLUDE_DIRECTORIES "${_rooftrace_prefix}/include"
        INTERFACE_LINK_LIBRARIES "pthread;dl;rt;m"
        INTERFACE_LINK_OPTIONS "LINKER:--exclude-libs=librooftrace.a;LINKER:-z,nodelete")
endif()

if(NOT TARGET rooftrace::disabled)
    add_library(rooftrace::disabled INTERFACE IMPORTED)
    set_target_properties(rooftrace::disabled PROPERTIES
        INTERFACE_COMPILE_DEFINITIONS ROOFTRACE_DISABLE
        INTERFACE_INCLUDE_DIRECTORIES "${_rooftrace_prefix}/include")
endif()

if(EXISTS "${_rooftrace_lib}/librooftrace_preload.so")
    set(rooftrace_PRELOAD_LIBRARY "${_rooftrace_lib}/librooftrace_preload.so")
endif()

unset(_rooftrace_prefix)
unset(_rooftrace_lib)
