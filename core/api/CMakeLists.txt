set(out ${CMAKE_CURRENT_BINARY_DIR})
set(generated ${out}/api_ids.h ${out}/api_table.c ${out}/api_hooked_entries.c ${out}/api_all_entries.c
              ${out}/api_nvml_entries.c ${out}/api_fields.h ${out}/api_fields.c ${out}/api_checks.c ${out}/calls.md)
file(GLOB lua_files CONFIGURE_DEPENDS *.lua generator/*.lua)
add_custom_command(
  OUTPUT ${generated} ${out}/headers.i
  COMMAND ${CMAKE_C_COMPILER} -E -P -dD -I${CUFAULT_CUDA_INCLUDE_DIR} -x c
          ${CMAKE_CURRENT_SOURCE_DIR}/generator/headers.in -o headers.i
  COMMAND ${CUFAULT_LUA} ${CMAKE_CURRENT_SOURCE_DIR}/generator/main.lua headers.i ${generated}
  DEPENDS ${lua_files} generator/headers.in ${CUFAULT_CUDA_INCLUDE_DIR}/cuda.h
  VERBATIM)

add_library(api STATIC api.c call.c driver.c errors.c garbage.c pack.c selection.c ${out}/api_ids.h ${out}/api_table.c
                       ${out}/api_fields.c ${out}/api_checks.c)
target_include_directories(api PUBLIC ${out})
target_link_libraries(api PUBLIC common ${CMAKE_DL_LIBS})

foreach(entries hooked_entries all_entries nvml_entries)
  add_library(${entries} OBJECT ${out}/api_${entries}.c)
  target_link_libraries(${entries} PUBLIC api)
endforeach()

# The table once more, for a library that needs its rows as constants when it is linked.
add_library(api_table OBJECT EXCLUDE_FROM_ALL ${out}/api_table.c)
target_link_libraries(api_table PUBLIC api)

add_custom_target(reference COMMAND ${CMAKE_COMMAND} -E copy ${out}/calls.md ${PROJECT_SOURCE_DIR}/docs/calls.md
                  DEPENDS api)
