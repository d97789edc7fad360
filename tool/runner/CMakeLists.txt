add_library(runner STATIC child.c driver_link.c elf_file.c ending.c environment.c input.c inspect.c libraries.c loading.c
                          machine.c managed_fault.c playback.c program.c run.c runtime_facts.c server.c signals.c
                          stack_facts.c stuck_scripts.c tree.c unwritten.c)
target_link_libraries(runner PUBLIC collector injector PRIVATE PkgConfig::Libdw)

add_executable(cufault-probe probe.c)
target_link_libraries(cufault-probe PRIVATE api)
cufault_executable(cufault-probe lib/cufault)
