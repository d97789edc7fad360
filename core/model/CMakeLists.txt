add_library(model STATIC activity.c budget.c cause.c downstream.c history.c ledger.c tracker.c)
target_link_libraries(model PUBLIC api)
