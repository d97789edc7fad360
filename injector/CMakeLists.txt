add_library(injector STATIC deferral.c filters.c first_attempts.c guard.c guard_fault.c guard_regions.c injector.c late_rules.c limiter.c lua_call.c lua_environment.c lua_expect.c
                            lua_options.c lua_rules.c place.c plan.c poison.c runaway.c sandbox.c sandbox_library.c scenarios.c
                            scoreboard.c script.c turns.c watchdog.c)
target_link_libraries(injector PUBLIC ledger session stacks Threads::Threads PRIVATE lua)
