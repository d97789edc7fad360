# Only CUDA's headers are needed, so this does not use FindCUDAToolkit, which insists on libraries that NVIDIA's pip
# packages lay out differently.
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
find_program(CUFAULT_NVCC nvcc HINTS ${cuda_roots} PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
if(CUFAULT_NVCC)
  file(REAL_PATH ${CUFAULT_NVCC} nvcc_file)
  cmake_path(GET nvcc_file PARENT_PATH nvcc_folder)
  list(APPEND cuda_roots ${nvcc_folder}/..)
endif()
find_path(CUFAULT_CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include nvidia/cu13/include)
if(NOT CUFAULT_CUDA_INCLUDE_DIR)
  message(FATAL_ERROR "cuda.h of CUDA 12 or 13 was not found. Set CUDAToolkit_ROOT, or run ./dev build, which fetches it.")
endif()

find_package(Threads REQUIRED)
find_package(SQLite3 3.31 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(Libunwind REQUIRED libunwind) # Only its header: it is opened at run time.
pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(Zstd REQUIRED IMPORTED_TARGET libzstd>=1.4)
find_path(CUFAULT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(CUFAULT_UTHASH_INCLUDE_DIR uthash.h REQUIRED)

# Statically if possible: a .deb made on Debian 12 would otherwise need newer versions than Ubuntu 22.04 has.
foreach(library Jansson Zstd)
  string(TOUPPER CUFAULT_${library}_ARCHIVE archive)
  string(TOLOWER lib${library}.a name)
  find_library(${archive} ${name} HINTS ${${library}_LIBDIR})
  if(${archive})
    set_target_properties(PkgConfig::${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${${archive}};Threads::Threads")
  endif()
endforeach()

# Statically, so that inside a program with a Lua of its own the two never meet.
find_program(CUFAULT_LUA NAMES lua5.4 lua54 lua REQUIRED)
find_path(CUFAULT_LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 lua54 REQUIRED)
find_library(CUFAULT_LUA_LIBRARY NAMES liblua5.4.a liblua54.a liblua.a REQUIRED)
add_library(lua INTERFACE)
target_include_directories(lua SYSTEM INTERFACE ${CUFAULT_LUA_INCLUDE_DIR})
target_link_libraries(lua INTERFACE ${CUFAULT_LUA_LIBRARY} m)
