add_library(model STATIC backlog.c budget.c captures.c card_watch.c cause.c context_stack.c demand.c graph_account.c history.c ledger.c order.c
                         pool_account.c ranges.c shared_memory.c timeline.c tracker.c vector_clock.c waits.c)
target_link_libraries(model PUBLIC api)
