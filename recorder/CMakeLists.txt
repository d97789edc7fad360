# Inside the program.
add_library(recorder STATIC lane.c recorder.c)
target_link_libraries(recorder PUBLIC session stacks Threads::Threads)

# Outside it.
add_library(collector STATIC builder.c collector.c intake.c lane_reader.c merger.c overlap.c rewrite.c ticks.c)
target_link_libraries(collector PUBLIC ledger session store symbols)
