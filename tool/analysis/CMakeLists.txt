add_library(analysis STATIC attempts.c card_ranges.c case_groups.c diff.c expectations.c full_card.c judgement.c
                            no_leaks.c own_doing.c pauses.c placement.c retry.c sequences.c site_names.c usage.c)
foreach(name answers check contexts ending fact_stacks findings growth host_pointers ignored leaks lifetimes managed
             mappings misuse null_pointers preconditions races retries rounds sharing shortage shutdown stale_error
             suppressions transient unchecked uses walk)
  target_sources(analysis PRIVATE check/${name}.c)
endforeach()
target_link_libraries(analysis PUBLIC model store)
