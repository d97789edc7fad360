add_library(model STATIC budget.c captures.c cause.c graph_account.c history.c ledger.c order.c tracker.c vector_clock.c
                         waits.c)
target_link_libraries(model PUBLIC api)
