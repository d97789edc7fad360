/* What scripts get besides rules: units, CUDA's constants, parameters, require, and chance that a seed repeats. */
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/common/text_file.h"
#include "injector/lua/script_private.h"

#include <unistd.h>

static const char asked_parameters[] = "cufault.parameters";

static int look_up_constant(lua_State *lua) {
    const char *name = lua_type(lua, 2) == LUA_TSTRING ? lua_tostring(lua, 2) : "";
    int64_t value;
    if (!text_starts_with(name, "CU_"))
        return 0;
    if (!api_find_constant(name, &value))
        script_error(lua, "%s is not a constant of any hooked call", name);
    lua_pushinteger(lua, value);
    lua_pushvalue(lua, -1);
    lua_setglobal(lua, name);
    return 1;
}

/* The value takes the type of the default. A number may be given as a size. */
static int parameter(lua_State *lua) {
    const char *name = luaL_checkstring(lua, 1);
    const char *text = plan_find(&script_of(lua)->plan, PLAN_PARAMETER, name);
    uint64_t size;
    lua_settop(lua, 2);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, asked_parameters);
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
    if (!text)
        return 1;
    if (lua_isboolean(lua, 2)) {
        if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
            script_error(lua, "--set %s must be true or false, not '%s'", name, text);
        lua_pushboolean(lua, !strcmp(text, "true"));
    } else if (lua_type(lua, 2) != LUA_TNUMBER) {
        lua_pushstring(lua, text);
    } else if (!lua_stringtonumber(lua, text)) {
        if (!parse_size(text, &size))
            script_error(lua, "--set %s must be a number or a size, not '%s'", name, text);
        lua_pushinteger(lua, (lua_Integer)size);
    }
    return 1;
}

bool script_check_parameters(Script *script, Problem *problem) {
    lua_State *lua = script->lua;
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, asked_parameters);
    const PlanItem *item = script->plan.items;
    for (; item < script->plan.items + script->plan.count; item++) {
        bool is_asked = lua_getfield(lua, -1, item->name) != LUA_TNIL;
        lua_pop(lua, 1);
        if (item->kind == PLAN_PARAMETER && !is_asked)
            break;
    }
    bool all_asked = item == script->plan.items + script->plan.count;
    if (!all_asked) {
        Suggestion suggestion = {.typed = item->name};
        for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
            suggestion_consider(&suggestion, lua_tostring(lua, -2));
        problem_describe(problem, "--set %s: no script has that parameter%s", item->name,
                         suggestion_phrase(&suggestion));
    }
    lua_pop(lua, 1);
    return all_asked;
}

/* Pushes the path of the module's file. */
static const char *find_module(lua_State *lua, const char *name) {
    const Plan *plan = &script_of(lua)->plan;
    const char *relative = luaL_gsub(lua, name, ".", "/");
    for (const PlanItem *item = plan->items; item < plan->items + plan->count; item++) {
        if (item->kind != PLAN_FOLDER)
            continue;
        const char *path = lua_pushfstring(lua, "%s/%s.lua", item->text, relative);
        if (access(path, F_OK) == 0)
            return path;
        lua_pop(lua, 1);
    }
    script_error(lua, "require: there is no %s.lua beside the scripts, or among those that cufault ships", relative);
}

static int require(lua_State *lua) {
    const char *name = luaL_checkstring(lua, 1);
    lua_settop(lua, 1);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(lua, 2, name) != LUA_TNIL)
        return 1;
    lua_pushboolean(lua, true); /* So that modules which require each other come to an end. */
    lua_setfield(lua, 2, name);
    const char *path = find_module(lua, name);
    Problem problem;
    OWNED char *text = text_file_read(path, "Lua script", &problem);
    if (!text)
        script_error(lua, "require: %s", problem.text);
    if (luaL_loadbufferx(lua, text, strlen(text), lua_pushfstring(lua, "@%s", path), "t") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 1);
    if (lua_isnil(lua, -1))
        lua_pushboolean(lua, true);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, 2, name);
    return 1;
}

static int random_number(lua_State *lua) {
    Script *script = script_of(lua);
    double chance = hash_chance(script->host.seed, 0, ++script->random_count);
    *script->host.used_chance = true;
    if (!lua_gettop(lua)) {
        lua_pushnumber(lua, chance);
        return 1;
    }
    lua_Integer low = lua_gettop(lua) > 1 ? luaL_checkinteger(lua, 1) : 1;
    lua_Integer high = luaL_checkinteger(lua, lua_gettop(lua) > 1 ? 2 : 1);
    luaL_argcheck(lua, low <= high, 1, "interval is empty");
    double width = (double)((lua_Unsigned)high - (lua_Unsigned)low) + 1;
    lua_pushinteger(lua, (lua_Integer)((lua_Unsigned)low + (lua_Unsigned)(chance * width)));
    return 1;
}

static int refuse_seed(lua_State *lua) {
    script_error(lua, "math.random is seeded by cufault; use --seed");
}

void lua_environment_open(lua_State *lua) {
    static const ApiConstant units[] = {{"KiB", KiB}, {"MiB", MiB}, {"GiB", GiB}};
    static const luaL_Reg chance[] = {{"random", random_number}, {"randomseed", refuse_seed}, {NULL, NULL}};
    static const luaL_Reg constants[] = {{"__index", look_up_constant}, {NULL, NULL}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        lua_pushinteger(lua, units[i].value);
        lua_setglobal(lua, units[i].name);
    }
    lua_register(lua, "param", parameter);
    lua_register(lua, "require", require);
    lua_getglobal(lua, "math");
    luaL_setfuncs(lua, chance, 0);
    lua_pushglobaltable(lua);
    luaL_newlib(lua, constants);
    lua_setmetatable(lua, -2);
    lua_pop(lua, 2);
}
