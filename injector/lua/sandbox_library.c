/* Lua's standard library, without the parts by which a script could disturb the program or the machine. */
#include "core/common/heap.h"
#include "injector/lua/script_private.h"

#include <lualib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* Standard output belongs to the program. */
static int print_to_stderr(lua_State *lua) {
    for (int i = 1, count = lua_gettop(lua); i <= count; i++)
        fprintf(stderr, "%s%s", i > 1 ? "\t" : "", luaL_tolstring(lua, i, NULL));
    fputc('\n', stderr);
    return 0;
}

static int refuse(lua_State *lua) {
    script_error(lua, "scripts may not use %s without --allow-unsafe", lua_tostring(lua, lua_upvalueindex(1)));
}

static int call_original(lua_State *lua) {
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

static int load_text_only(lua_State *lua) {
    if (lua_gettop(lua) < 3)
        lua_settop(lua, 3);
    lua_pushliteral(lua, "t");
    lua_replace(lua, 3);
    return call_original(lua);
}

/* What a script takes from a pipe or a terminal, the program does not get; and /dev/stdin is one by another name. */
static void refuse_stream(lua_State *lua, const char *path) {
    enum { MEMORY_DEVICES = 1 }; /* /dev/null, /dev/urandom and their like. */
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ||
        (S_ISCHR(status.st_mode) && major(status.st_rdev) != MEMORY_DEVICES))
        script_error(lua, "scripts may not read %s without --allow-unsafe: it is a pipe or a terminal, not a file",
                     path);
}

static int lines_of_a_file(lua_State *lua) {
    if (lua_isnoneornil(lua, 1))
        script_error(lua, "scripts may not use io.lines() without --allow-unsafe: standard input is the program's");
    refuse_stream(lua, luaL_checkstring(lua, 1));
    return call_original(lua);
}

static int open_for_reading_only(lua_State *lua) {
    refuse_stream(lua, luaL_checkstring(lua, 1));
    if (strpbrk(luaL_optstring(lua, 2, "r"), "wa+"))
        script_error(lua, "scripts may not write files without --allow-unsafe");
    return call_original(lua);
}

/* A finalizer runs with the step count switched off, so an endless loop in one could not be stopped. */
static int set_metatable_without_finalizer(lua_State *lua) {
    if (lua_istable(lua, 2)) {
        lua_pushliteral(lua, "__gc");
        if (lua_rawget(lua, 2) != LUA_TNIL)
            script_error(lua, "scripts may not use __gc");
        lua_pop(lua, 1);
    }
    return call_original(lua);
}

static void restrict_function(lua_State *lua, const char *library, const char *name, lua_CFunction replacement) {
    lua_getglobal(lua, library);
    if (replacement == refuse)
        lua_pushfstring(lua, "%s%s%s", strcmp(library, "_G") ? library : "", strcmp(library, "_G") ? "." : "", name);
    else
        lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, replacement, 1);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

static int write_to_stderr(lua_State *lua) {
    for (int i = 2, count = lua_gettop(lua); i <= count; i++)
        fputs(luaL_checkstring(lua, i), stderr);
    lua_settop(lua, 1);
    return 1;
}

static int return_self(lua_State *lua) {
    lua_settop(lua, 1);
    return 1;
}

/* The real ones share their buffers and offsets with the program. Of these, only standard error can be written to. */
static void replace_standard_files(lua_State *lua) {
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    static const luaL_Reg writing[] = {{"write", write_to_stderr}, {"flush", return_self}, {NULL, NULL}};
    lua_getglobal(lua, "io");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        lua_newtable(lua);
        if (!strcmp(names[i], "stderr"))
            luaL_setfuncs(lua, writing, 0);
        lua_createtable(lua, 0, 1);
        lua_pushfstring(lua, "the program's io.%s", names[i]);
        lua_pushcclosure(lua, refuse, 1);
        lua_setfield(lua, -2, "__index");
        lua_setmetatable(lua, -2);
        lua_setfield(lua, -2, names[i]);
    }
    lua_pop(lua, 1);
}

void sandbox_open_library(lua_State *lua) {
    static const luaL_Reg libraries[] = {
        {"_G", luaopen_base},   {"string", luaopen_string}, {"table", luaopen_table}, {"math", luaopen_math},
        {"utf8", luaopen_utf8}, {"os", luaopen_os},         {"io", luaopen_io},       {"coroutine", luaopen_coroutine}};
    static const char *const refused[][2] = {
        {"_G", "dofile"},    {"_G", "loadfile"}, {"string", "dump"}, {"os", "execute"},
        {"os", "exit"},      {"os", "remove"},   {"os", "rename"},   {"os", "tmpname"},
        {"os", "setlocale"}, {"io", "popen"},    {"io", "output"},   {"io", "write"},
        {"io", "tmpfile"},   {"io", "input"},    {"io", "read"},     {"io", "flush"}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
        lua_pop(lua, 1);
    }
    restrict_function(lua, "_G", "print", print_to_stderr);
    if (plan_find(&script_of(lua)->plan, PLAN_UNSAFE, ""))
        return;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        restrict_function(lua, refused[i][0], refused[i][1], refuse);
    restrict_function(lua, "_G", "load", load_text_only);
    restrict_function(lua, "_G", "setmetatable", set_metatable_without_finalizer);
    restrict_function(lua, "io", "open", open_for_reading_only);
    restrict_function(lua, "io", "lines", lines_of_a_file);
    replace_standard_files(lua);
}
