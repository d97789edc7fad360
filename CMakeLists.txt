cmake_minimum_required(VERSION 3.25)
project(cufault VERSION 0.3.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(CUFAULT_WERROR "Treat compiler warnings as errors" OFF)
set(CUFAULT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Nothing built here may find the simulator by itself: cufault chooses the driver.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_compile_definitions(_GNU_SOURCE CUFAULT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> $<$<BOOL:${CUFAULT_WERROR}>:-Werror>
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
if(CUFAULT_SANITIZE)
  add_compile_options(-fsanitize=${CUFAULT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CUFAULT_SANITIZE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${CUFAULT_CUDA_INCLUDE_DIR})

foreach(folder core recorder injector playback interposer adapters simulator replayer tool scripts examples cmake/package packaging)
  add_subdirectory(${folder})
endforeach()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
