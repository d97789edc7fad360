# Installs licences/NAME.txt for a file of others that a package holds: where its source is, and its licence. Both come
# from dpkg. The licences that Debian's text only points to are installed beside it.
function(install_licence file)
  cmake_path(GET file FILENAME name)
  file(REAL_PATH ${file} real)
  string(REGEX REPLACE "^/usr/" "/" before_usr_merge ${real})
  execute_process(COMMAND dpkg-query --search ${real} ${before_usr_merge} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX MATCH "\n(([^ :]+)[^ ]*): /" owner "\n${owners}")
  set(package "${CMAKE_MATCH_1}")
  set(copyright /usr/share/doc/${CMAKE_MATCH_2}/copyright)
  if(NOT owner OR NOT EXISTS ${copyright})
    message(WARNING "dpkg knows no licence for ${file}. Add it before you give this installation to others.")
    return()
  endif()

  cmake_host_system_information(RESULT system QUERY DISTRIB_PRETTY_NAME)
  execute_process(COMMAND dpkg-query --show --showformat [[
Package: ${Package} ${Version}
Source package: ${source:Package}=${source:Version}
Upstream: ${Homepage}
]] ${package} OUTPUT_VARIABLE origin COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${copyright} licence)
  file(REAL_PATH ${copyright} copyright)

  # Installed before it is written, so that it has its folder, its mode and its line in the manifest.
  set(folder "${CMAKE_INSTALL_PREFIX}/share/doc/cufault/licences")
  file(INSTALL ${copyright} DESTINATION "${folder}" RENAME ${name}.txt)
  file(WRITE "$ENV{DESTDIR}${folder}/${name}.txt" "${name} is from ${system}.\n\n${origin}
There, `apt-get source` with that source package fetches the exact source, with the distribution's patches.
The texts that are said below to be in /usr/share/common-licenses are in this folder.\n\n${licence}")

  string(REGEX MATCHALL "common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" texts "${licence}")
  if(texts MATCHES "/LGPL(-3)?(;|$)") # It is only a list of additions to the GPL.
    list(APPEND texts common-licenses/GPL-3)
  endif()
  foreach(text ${texts})
    cmake_path(GET text FILENAME text_name)
    file(REAL_PATH /usr/share/${text} content)
    file(INSTALL ${content} DESTINATION "${folder}" RENAME ${text_name})
  endforeach()
endfunction()
