add_library(stacks STATIC capture.c detours.c frame.c packed.c unwinder.c)
target_link_libraries(stacks PUBLIC common Threads::Threads ${CMAKE_DL_LIBS})

# Never inside the program. libstdc++ is for its demangler.
add_library(symbols STATIC symbols.c)
target_link_libraries(symbols PUBLIC stacks PRIVATE PkgConfig::Libdw -l:libstdc++.so.6)
