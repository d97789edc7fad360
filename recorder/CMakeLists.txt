add_library(recorder STATIC lane.c recorder.c)
target_link_libraries(recorder PUBLIC session stacks Threads::Threads)

# The half of the clock that only the collector needs.
add_library(ticks STATIC ticks.c)
target_link_libraries(ticks PUBLIC session)
