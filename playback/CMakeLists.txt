add_subdirectory(format)
add_library(playback STATIC follower.c graphs.c host_regions.c keeper.c kernels.c notes.c played_changes.c
                            played_copies.c player.c requests.c shadows.c thread_work.c transfers.c)
target_link_libraries(playback PUBLIC injector results signatures)
