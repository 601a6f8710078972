cmake_minimum_required(VERSION 3.21)
file(STRINGS src/core/version.hpp version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(opcheck VERSION ${version} LANGUAGES CXX)

option(OPCHECK_TESTS "Build the tests, the test doubles and the benchmarks" OFF)
option(OPCHECK_WERROR "Treat warnings as errors" OFF)
set(OPCHECK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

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
# conda-forge has only the shared library, which brings in its own recent libstdc++ and not the system's.
find_library(BOOST_CONTEXT_ARCHIVE libboost_context.a)
if(BOOST_CONTEXT_ARCHIVE AND NOT EXISTS "${CMAKE_PREFIX_PATH}/conda-meta")
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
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
# as headers only, and Boost.Context is linked statically.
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
target_include_directories(opcheck_library SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${HIGHWAY_INCLUDE_DIR}
                           $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(src/system/log.cpp PROPERTIES COMPILE_DEFINITIONS "SPDLOG_FMT_EXTERNAL;FMT_HEADER_ONLY")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/core/hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
target_link_libraries(opcheck_library PUBLIC nlohmann_json::nlohmann_json Boost::context Threads::Threads
                                             ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(opcheck ${cli_sources})
target_link_libraries(opcheck PRIVATE opcheck_library CLI11::CLI11)
if(OPCHECK_WERROR)
  target_compile_options(opcheck_library PRIVATE -Werror)
  target_compile_options(opcheck PRIVATE -Werror)
endif()

include(GNUInstallDirs)
install(TARGETS opcheck)
install(DIRECTORY schemas examples DESTINATION ${CMAKE_INSTALL_DATADIR}/opcheck USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(OPCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(opcheck_parts benchmarks/parts.cpp)
  target_link_libraries(opcheck_parts PRIVATE opcheck_library)
endif()
