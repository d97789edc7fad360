# A source with a stub for each function of a library that is not written.
function(stubs_of folder prefix)
  set(source ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_command(OUTPUT ${folder}_stubs.c DEPENDS common/stubs.lua ${folder}/names.txt VERBATIM
                     COMMAND ${CUFAULT_LUA} ${source}/common/stubs.lua ${source}/${folder}/names.txt ${prefix}
                             ${folder}_stubs.c)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${folder}_stubs.c
                              PROPERTIES COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all")
endfunction()

stubs_of(nvml nvml)
add_library(nvml SHARED nvml_stubs.c nvml/about.c nvml/cards.c nvml/memory.c nvml/readings.c)
target_link_libraries(nvml PRIVATE session Threads::Threads)
set_target_properties(nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)
target_link_options(nvml PRIVATE LINKER:--exclude-libs,ALL,-Bsymbolic,-z,nodelete,-z,noseparate-code)
cufault_has_spare_symbols(nvml)
cufault_place(nvml lib/cufault/sim)

# A stack has to show the function that the program called, and a call to the driver has to return into the stand-in.
add_compile_options(-fno-optimize-sibling-calls)

add_library(simulated_library STATIC common/driver.c common/launch.c common/objects.c)
target_link_libraries(simulated_library PUBLIC session simulator Threads::Threads)

# The objects of a stand-in: its sources and its stubs.
function(simulated_library_code folder prefix)
  stubs_of(${folder} ${prefix})
  list(TRANSFORM ARGN PREPEND ${folder}/)
  add_library(${folder}_code OBJECT ${folder}_stubs.c ${ARGN})
  target_link_libraries(${folder}_code PUBLIC simulated_library)
endfunction()

# NVIDIA's symbols have the library's file name as their version, but for NCCL's, which have none.
function(simulated_library_library folder name major)
  set(target ${folder}${major})
  set(version lib${name}.so.${major})
  if(name STREQUAL nccl)
    set(version "")
  endif()
  add_library(${target} SHARED ${folder}/about.c)
  target_link_libraries(${target} PRIVATE ${ARGN})
  file(CONFIGURE OUTPUT ${target}.map CONTENT "${version} { global: ${name}[A-Z_]*; cufault_*; local: *; };\n")
  # Every process of a run loads these, and fewer segments are mapped sooner.
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map
                                        LINKER:-Bsymbolic LINKER:-z,nodelete,-z,noseparate-code)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major})
  cufault_has_spare_symbols(${target})
  cufault_place(${target} lib/cufault/sim)
endfunction()

add_library(cublas_shared STATIC cublas/statuses.c cublas/types.c)
target_link_libraries(cublas_shared PUBLIC simulated_library)
simulated_library_code(cublas cublas copies.c gemm.c handles.c shapes.c solvers.c vectors.c)
simulated_library_code(cublaslt cublasLt descriptors.c matmul.c)
foreach(major 12 13)
  simulated_library_library(cublas cublas ${major} cublas_code cublas_shared)
  simulated_library_library(cublaslt cublasLt ${major} cublaslt_code cublas_shared)
  target_compile_definitions(cublas${major} PRIVATE BLAS_MAJOR=${major})
  target_compile_definitions(cublaslt${major} PRIVATE BLAS_MAJOR=${major})
endforeach()

simulated_library_code(cudnn cudnn backend.c batch_norm.c convolution.c ctc_loss.c descriptors.c dropout.c engines.c
              execution.c handles.c layers.c legacy_convolution.c operations.c rnn_passes.c rnn_weights.c sampling.c
              tensors.c workspaces.c)
simulated_library_library(cudnn cudnn 9 cudnn_code)

simulated_library_code(nccl nccl collectives.c communicators.c exchange.c groups.c members.c memory.c numbers.c parcels.c
                       splits.c)
target_link_libraries(nccl_code PUBLIC m)
simulated_library_library(nccl nccl 2 nccl_code)

simulated_library_library(cupti cupti 13 session)
