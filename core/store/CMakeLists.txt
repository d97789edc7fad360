add_library(store STATIC batch.c database.c format.c handlers.c own_files.c reader.c routine.c
                         stored_results.c sweep.c sweep_file.c walker.c writer.c)
cufault_embed(store sweep_schema ${CMAKE_CURRENT_SOURCE_DIR}/sweep_schema.sql)
cufault_embed(store trace_schema ${CMAKE_CURRENT_SOURCE_DIR}/schema.sql)
target_link_libraries(store PUBLIC model results session stacks PRIVATE SQLite::SQLite3 PkgConfig::Zstd)
