# What a package holds beside the programs, and how CPack makes one.
set(manual share/doc/cufault)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${manual})
install(DIRECTORY ../docs ../examples ../traces DESTINATION ${manual} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME cufault)

install(SCRIPT licence.cmake)
foreach(linked_in ${CUFAULT_LUA_LIBRARY} ${CUFAULT_JANSSON_ARCHIVE} ${CUFAULT_ZSTD_ARCHIVE}
                  ${CUFAULT_XXHASH_INCLUDE_DIR}/xxhash.h ${CUFAULT_UTHASH_INCLUDE_DIR}/uthash.h)
  if(linked_in)
    install(CODE "install_licence([[${linked_in}]])")
  endif()
endforeach()

if(NOT CUFAULT_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  add_custom_command(OUTPUT cufault.1 DEPENDS cufault man_page.lua cufault.1.in VERBATIM
                     COMMAND ${CUFAULT_LUA} ${CMAKE_CURRENT_SOURCE_DIR}/man_page.lua
                             ${CMAKE_CURRENT_SOURCE_DIR}/cufault.1.in cufault.1
                             ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:cufault>)
  add_custom_target(man_page ALL DEPENDS cufault.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cufault.1 DESTINATION share/man/man1)
endif()

find_file(CUFAULT_UNWINDER libunwind.so.8 HINTS ${Libunwind_LIBDIR} REQUIRED)
install(CODE "set(program [[$<TARGET_FILE:cufault>]])
              set(unwinder [[${CUFAULT_UNWINDER}]])
              set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])" SCRIPT libraries.cmake COMPONENT libraries EXCLUDE_FROM_ALL)

# manylinux.py compiles this itself. The target gives clang-tidy its options.
add_library(outside_run OBJECT EXCLUDE_FROM_ALL outside_run.c)

set(CPACK_GENERATOR TGZ)
find_program(CUFAULT_SHLIBDEPS dpkg-shlibdeps)
if(CUFAULT_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME cufault-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The cufault maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fault injection and record/replay for CUDA's memory APIs")
set(CPACK_PACKAGE_DESCRIPTION "Records an unmodified CUDA program's calls, replays them on another machine,
and injects errors from Lua, on a real GPU or a simulated one.")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/generators.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libunwind8)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/interposer ${PROJECT_BINARY_DIR}/lib/cufault/sim)
include(CPack)
