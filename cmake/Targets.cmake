# The build tree is laid out as an installation is, so cufault finds its parts the same way in both.

function(cufault_place target folder)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  install(TARGETS ${target} DESTINATION ${folder} ${ARGN})
endfunction()

# lib/cufault/deps is where a relocatable bundle keeps system libraries. DT_RPATH, unlike DT_RUNPATH, also finds theirs.
function(cufault_executable target folder)
  cufault_place(${target} ${folder} ${ARGN})
  file(RELATIVE_PATH deps /${folder} /lib/cufault/deps)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${deps}")
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

# A library that calls itself libcuda.so.1. It is bound at once, since binding lazily takes KiB of a caller's stack.
function(cufault_driver target folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/core/api/exports.map LINKER:-Bsymbolic
                                        LINKER:-z,nodelete,-z,now)
  cufault_place(${target} ${folder} ${ARGN})
endfunction()

# Adds `const char <symbol>[]` to a target, with the text of a file.
function(cufault_embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${symbol}.c CONTENT "const char ${symbol}[] = {${bytes}0};\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
endfunction()

# A driver-API program, for the tests' bundle. It links to the simulator only for the name libcuda.so.1.
function(cufault_cuda_program target folder)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE simulator Threads::Threads)
  target_compile_options(${target} PRIVATE -g)
  cufault_place(${target} ${folder} COMPONENT tests EXCLUDE_FROM_ALL)
endfunction()
