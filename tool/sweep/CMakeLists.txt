add_library(sweep STATIC accepted.c baseline.c capture.c cards.c case_text.c cases.c sweeper.c fingerprint.c last_words.c
                         merge.c pool.c preload.c program_files.c progress.c redact.c sites.c tracebacks.c trial.c unmet.c
                         verdict.c worker.c)
target_link_libraries(sweep PUBLIC analysis results runner store)

configure_file(preload.py ${PROJECT_BINARY_DIR}/lib/cufault/preload.py COPYONLY)
install(FILES preload.py DESTINATION lib/cufault)
