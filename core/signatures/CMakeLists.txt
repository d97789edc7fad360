add_library(signatures STATIC mangled_names.c ptx_entries.c ptx_stores.c signature.c)
target_link_libraries(signatures PUBLIC api)
