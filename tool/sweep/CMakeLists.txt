add_library(sweep STATIC accepted.c capture.c cases.c fingerprint.c merge.c pool.c progress.c trial.c)
target_link_libraries(sweep PUBLIC analysis runner store)
