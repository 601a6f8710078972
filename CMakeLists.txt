cmake_minimum_required(VERSION 3.21)
file(STRINGS src/core/version.hpp version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(opcheck VERSION ${version} LANGUAGES CXX)

option(OPCHECK_TESTS "Build the tests, the test doubles and the benchmarks" OFF)
option(OPCHECK_WERROR "Treat warnings as errors" OFF)
set(OPCHECK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(OPCHECK_NVRTC "" CACHE PATH "An installation of NVRTC 12.0, to build packaged/opcheck, which carries PTX")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
# conda-forge has only the shared library after Boost 1.70, which brings in its own libstdc++ and not the system's.
find_library(BOOST_CONTEXT NAMES libboost_context.a boost_context NAMES_PER_DIR REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/context/fiber.hpp REQUIRED)
find_library(ZSTD NAMES libzstd.a zstd NAMES_PER_DIR REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# Generated inputs must have the same bits everywhere, so nothing may be fused behind the source's back.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options($<$<CONFIG:Release>:-fvect-cost-model=cheap>) # or -O2 leaves even loops that fill alone
endif()
if(OPCHECK_SANITIZE)
  add_compile_options(-fsanitize=${OPCHECK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${OPCHECK_SANITIZE})
endif()
# With the system's libstdc++ in the process, a newer HIP fails to load. For the same reason spdlog and fmt are used
# as headers only, and Boost.Context and zstd are linked statically.
add_link_options(-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*.cuh src/*.py src/*.in)
list(JOIN embedded "|" embedded_list)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_custom_command(
  OUTPUT embedded_files.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DFILES=${embedded_list} -DOUTPUT=embedded_files.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded} cmake/embed.cmake
  VERBATIM)

# An object library, because operators and kernels register themselves and nothing else refers to them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(opcheck_library OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
target_include_directories(opcheck_library PUBLIC src)
target_include_directories(opcheck_library SYSTEM PUBLIC ${BOOST_INCLUDE_DIR})
target_include_directories(opcheck_library SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${HIGHWAY_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR}
                           $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(src/system/log.cpp PROPERTIES COMPILE_DEFINITIONS "SPDLOG_FMT_EXTERNAL;FMT_HEADER_ONLY")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/core/hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
target_link_libraries(opcheck_library PUBLIC nlohmann_json::nlohmann_json ${BOOST_CONTEXT} ${ZSTD} Threads::Threads
                                             ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_library(opcheck_cli OBJECT ${cli_sources})
target_link_libraries(opcheck_cli PRIVATE opcheck_library CLI11::CLI11)
if(OPCHECK_WERROR)
  target_compile_options(opcheck_library PRIVATE -Werror)
  target_compile_options(opcheck_cli PRIVATE -Werror)
endif()
add_executable(opcheck)
target_link_libraries(opcheck PRIVATE opcheck_cli opcheck_library)
set(program opcheck)

# The same objects again, with the PTX that the first program compiles.
if(OPCHECK_NVRTC)
  add_custom_command(
    OUTPUT embedded_ptx.cpp
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:opcheck> -DNVRTC=${OPCHECK_NVRTC} -DOUTPUT=embedded_ptx.cpp
            -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/ptx -P ${PROJECT_SOURCE_DIR}/cmake/embed_ptx.cmake
    DEPENDS opcheck cmake/embed_ptx.cmake
    VERBATIM)
  add_executable(opcheck_packaged ${CMAKE_CURRENT_BINARY_DIR}/embedded_ptx.cpp)
  target_link_libraries(opcheck_packaged PRIVATE opcheck_cli opcheck_library)
  set_target_properties(opcheck_packaged PROPERTIES OUTPUT_NAME opcheck RUNTIME_OUTPUT_DIRECTORY packaged)
  set(program opcheck_packaged)
endif()
include(cmake/install.cmake)

if(OPCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(opcheck_parts benchmarks/parts.cpp)
  target_link_libraries(opcheck_parts PRIVATE opcheck_library)
endif()
