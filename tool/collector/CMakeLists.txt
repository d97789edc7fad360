add_library(collector STATIC builder.c collector.c intake.c lane_reader.c merger.c overlap.c rewrite.c)
target_link_libraries(collector PUBLIC model session store symbols ticks)
