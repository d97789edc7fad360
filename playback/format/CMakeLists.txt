add_library(results STATIC digest.c matching.c results.c)
target_link_libraries(results PUBLIC common stacks)
