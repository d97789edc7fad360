add_custom_command(OUTPUT stubs.c DEPENDS stubs.lua ${CUFAULT_CUDA_INCLUDE_DIR}/cuda_runtime_api.h VERBATIM
                   COMMAND ${CUFAULT_LUA} ${CMAKE_CURRENT_SOURCE_DIR}/stubs.lua
                           ${CUFAULT_CUDA_INCLUDE_DIR}/cuda_runtime_api.h stubs.c)
add_library(runtime_stubs OBJECT stubs.c)

# A program's references carry the runtime's file name as their version, so each finds its own although both are loaded.
foreach(major 12 13)
  add_library(runtime${major} SHARED arrays.c copies.c devices.c graphs.c launches.c memory.c modules.c ordering.c properties.c
                                     stale_reads.c state.c ../driver/error_text.c)
  target_compile_definitions(runtime${major} PRIVATE RUNTIME_MAJOR=${major})
  target_link_libraries(runtime${major} PRIVATE runtime_stubs session Threads::Threads)
  file(CONFIGURE OUTPUT ${major}.map CONTENT "libcudart.so.${major} { global: cuda[A-Z]*; __cuda[A-Z]*; cufault_*; local: *; };\n")
  target_link_options(runtime${major} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${major}.map
                                              LINKER:-Bsymbolic LINKER:-z,nodelete)
  set_target_properties(runtime${major} PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${major})
  cufault_has_spare_symbols(runtime${major})
  cufault_place(runtime${major} lib/cufault/sim)
endforeach()
