# Installs the shared libraries that `program` and `unwinder` need, but for those that every Linux has, with their
# licences.
include(${CMAKE_CURRENT_LIST_DIR}/licence.cmake)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} LIBRARIES ${unwinder} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")

foreach(library ${libraries} ${unwinder})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} content)
  file(INSTALL ${content} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/cufault/deps" RENAME ${name})
  install_licence(${library})
endforeach()
