file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sweep STATIC ${sources})
target_link_libraries(sweep PUBLIC analysis results runner store)

foreach(script preload.py proxy.py)
  configure_file(${script} ${PROJECT_BINARY_DIR}/lib/cufault/${script} COPYONLY)
  install(FILES ${script} DESTINATION lib/cufault)
endforeach()
