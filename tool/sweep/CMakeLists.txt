file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sweep STATIC ${sources})
target_link_libraries(sweep PUBLIC analysis results runner store)

configure_file(preload.py ${PROJECT_BINARY_DIR}/lib/cufault/preload.py COPYONLY)
install(FILES preload.py DESTINATION lib/cufault)
