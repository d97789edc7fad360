add_library(cufault-loader SHARED bare.c elf_object.c hooks.c names.c search.c spares.c versions.c)
# See bare.h. The optimizer is needed for the tail call in hooks.c.
target_compile_options(cufault-loader PRIVATE -O2 -ffreestanding -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_libraries(cufault-loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# spares.c writes to the symbol table, which must share no page with code.
target_link_options(cufault-loader PRIVATE -fno-sanitize=all LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                           LINKER:--hash-style=gnu,-Bsymbolic,-z,nodelete,-z,now,-z,separate-code)
cufault_place(cufault-loader lib/cufault/sim)

# dlsym looks in a library and in what that depends on, so each simulated library depends on the spare symbols.
function(cufault_has_spare_symbols target)
  target_link_libraries(${target} PRIVATE -Wl,--push-state,--no-as-needed cufault-loader -Wl,--pop-state)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
endfunction()
