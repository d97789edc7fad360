add_library(collector STATIC builder.c call_graph.c collector.c cores.c foundations.c intake.c lane_reader.c merger.c
  moments.c overlap.c repair.c results.c rewrite.c snapshot.c thinning.c)
target_link_libraries(collector PUBLIC model session store resolve spool ticks)
