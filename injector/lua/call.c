/* The `call` that callbacks get. Fields are looked up when asked for, so a callback pays only for those it reads. */
#include "core/api/pack.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "injector/lua/script_private.h"

const char *const lua_past_call_fields[] = {
    "seq",      "process",  "pid",         "thread",       "tid",         "name",       "symbol",
    "class",    "result",   "error",       "finished",     "failed",      "routine",    "injected",
    "size",     "start_ns", "duration_ns", "repeats",      "kernel_name", "driver_log", "stack",
    "function", "file",     "line",        "own_function", "own_file",    "own_line",   NULL};

static bool is_among(const ApiField *fields, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(fields[i].name, name))
            return true;
    return false;
}

static bool is_member_among(const ApiField *fields, size_t count, const char *name) {
    for (const ApiField *field = fields; field < fields + count; field++)
        if (field->members && ((field->role == API_STRUCT && is_among(field->members, field->member_count, name)) ||
                               is_member_among(field->members, field->member_count, name)))
            return true;
    return false;
}

/* A rule can match calls with different arguments, so a field that some call has is nil on the others. */
static bool some_call_has(const char *name, bool is_in_struct) {
    for (const ApiVariant *variant = api_variants; variant < api_variants + API_VARIANT_COUNT; variant++)
        if ((is_in_struct ? is_member_among : is_among)(variant->args, variant->arg_count, name))
            return true;
    return false;
}

static bool is_field_of_past_calls(const char *name) {
    for (const char *const *field = lua_past_call_fields; *field; field++)
        if (!strcmp(*field, name))
            return true;
    return false;
}

/* The __index of a call's table, or with its upvalue true, of a struct's. */
static int get_absent_field(lua_State *lua) {
    bool is_in_struct = lua_toboolean(lua, lua_upvalueindex(1));
    if (lua_type(lua, 2) != LUA_TSTRING)
        return 0;
    const char *name = lua_tostring(lua, 2);
    if ((!is_in_struct && is_field_of_past_calls(name)) || some_call_has(name, is_in_struct))
        return 0;
    Suggestion suggestion = {.typed = name};
    for (const char *const *field = lua_past_call_fields; *field && !is_in_struct; field++)
        suggestion_consider(&suggestion, *field);
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TSTRING)
            suggestion_consider(&suggestion, lua_tostring(lua, -2));
    script_error(lua, "no %s has a field '%s'%s", is_in_struct ? "struct" : "call", name,
                 suggestion_phrase(&suggestion));
}

/* For the table on top of the stack. Otherwise a mistyped field would be nil, and a test of it would pass. */
static void refuse_unknown_fields(lua_State *lua, bool is_struct) {
    if (luaL_newmetatable(lua, is_struct ? "struct" : "call")) {
        lua_pushboolean(lua, is_struct);
        lua_pushcclosure(lua, get_absent_field, 1);
        lua_setfield(lua, -2, "__index");
    }
    lua_setmetatable(lua, -2);
}

static void push_field(lua_State *lua, const ApiField *field, const char *at) {
    uint64_t value = field_load(field, at);
    if (field->role == API_STRUCT) {
        lua_createtable(lua, 0, field->member_count);
        for (const ApiField *member = field->members; member < field->members + field->member_count; member++) {
            if (member_in_use(field, member, at)) {
                push_field(lua, member, at + member->offset);
                lua_setfield(lua, -2, member->name);
            }
        }
        refuse_unknown_fields(lua, true);
    } else if (field->role == API_TEXT) {
        lua_pushstring(lua, at);
    } else if (field->role == API_RAW || field->role == API_TOKEN) {
        lua_pushlstring(lua, at, field->width);
    } else if (field->role == API_BYTES && value > INT64_MAX) {
        lua_pushnumber(lua, (lua_Number)value); /* As an integer it would be negative, and pass for small. */
    } else {
        lua_pushinteger(lua, (lua_Integer)value);
    }
}

static void push_argument(lua_State *lua, const Call *call, unsigned arg) {
    const ApiField *type = call_arg_type(call, arg);
    const char *at = call_arg_storage(call, arg);
    if (!type || !at) {
        lua_pushnil(lua);
    } else if (!call->variant->args[arg].is_list) {
        push_field(lua, type, at);
    } else {
        lua_newtable(lua);
        for (uint64_t i = 0; i < call_arg_length(call, arg); i++) {
            push_field(lua, type, at + i * type->width);
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
    }
}

/* A copy whose pointers are safe to follow: the driver has not yet seen the program's. It lives on the Lua stack. */
static const Call *safe_copy(lua_State *lua, const Call *call) {
    struct {
        Call call;
        uint64_t words[PACK_MAX_WORDS];
    } *copy = lua_newuserdatauv(lua, sizeof *copy, 0);
    call_unpack(call->variant, copy->words,
                call_pack(call, script_of(lua)->has_outputs ? PACK_ALL : PACK_INPUTS, copy->words), &copy->call);
    return &copy->call;
}

static void check_field_name(lua_State *lua, const char *name) {
    Suggestion suggestion = {.typed = name};
    if (some_call_has(name, false))
        return;
    const ApiVariant *variant = script_of(lua)->call->variant;
    suggestion_consider(&suggestion, "name");
    for (unsigned arg = 0; arg < variant->arg_count; arg++)
        suggestion_consider(&suggestion, variant->args[arg].name);
    script_error(lua, "%s has no field '%s'%s", variant->call->name, name, suggestion_phrase(&suggestion));
}

static void push_size(lua_State *lua, const Call *call) {
    uint64_t bytes;
    if (call_bytes(call, &bytes))
        push_field(lua, &(ApiField){.role = API_BYTES, .width = sizeof bytes}, (const char *)&bytes);
    else
        lua_pushnil(lua);
}

static int get_field(lua_State *lua) {
    const Call *call = script_of(lua)->call;
    const char *name = luaL_checkstring(lua, 2);
    if (!call)
        script_error(lua, "a call can be read only inside the callback that was given it");
    int arg = strchr(name, '.') ? -1 : call_find_named_arg(call, name);
    if (arg >= 0) {
        push_argument(lua, call->variant->indirect_args >> arg & 1 ? safe_copy(lua, call) : call, (unsigned)arg);
    } else if (!strcmp(name, "name")) {
        lua_pushstring(lua, call->variant->call->name);
    } else if (!strcmp(name, "thread")) {
        lua_pushinteger(lua, script_of(lua)->thread);
    } else if (!strcmp(name, "size")) {
        push_size(lua, safe_copy(lua, call));
    } else {
        check_field_name(lua, name);
        lua_pushnil(lua);
    }
    return 1;
}

static int set_field(lua_State *lua) {
    script_error(
        lua, "the fields of a call cannot be changed; to change outputs, use override { call = ..., set = { ... } }");
}

void lua_call_push(lua_State *lua) {
    static const luaL_Reg methods[] = {{"__index", get_field}, {"__newindex", set_field}, {NULL, NULL}};
    lua_newuserdatauv(lua, 0, 0);
    luaL_newlib(lua, methods);
    lua_setmetatable(lua, -2);
}

void lua_call_push_table(lua_State *lua, const Call *call) {
    lua_createtable(lua, 0, call->variant->arg_count + 24);
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++) {
        push_argument(lua, call, arg);
        lua_setfield(lua, -2, call->variant->args[arg].name);
    }
    push_size(lua, call);
    lua_setfield(lua, -2, "size");
    lua_pushstring(lua, call->variant->call->name);
    lua_setfield(lua, -2, "name");
    refuse_unknown_fields(lua, false);
}

static bool can_be_set(lua_State *lua, const ApiField *field) {
    bool takes_it = lua_istable(lua, -1) ? field->role == API_STRUCT : field->width <= sizeof(uint64_t);
    return takes_it && lua_type(lua, -2) == LUA_TSTRING && !strcmp(field->name, lua_tostring(lua, -2));
}

/* The output with the name of the key under the value on top of the stack, or -1. */
static int find_output(lua_State *lua, const ApiVariant *variant) {
    for (int arg = 0; arg < variant->arg_count; arg++)
        if (variant->args[arg].passing == API_OUT && can_be_set(lua, &variant->args[arg]))
            return arg;
    return -1;
}

static uint64_t output_value(lua_State *lua, const char *where) {
    uint64_t size;
    if (lua_isboolean(lua, -1))
        return (uint64_t)lua_toboolean(lua, -1);
    double number = lua_tonumber(lua, -1);
    if (lua_type(lua, -1) == LUA_TNUMBER && number > -0x1p63 && number < 0x1p63)
        return (uint64_t)(lua_isinteger(lua, -1) ? lua_tointeger(lua, -1) : (lua_Integer)number);
    if (lua_type(lua, -1) != LUA_TSTRING || !parse_size(lua_tostring(lua, -1), &size))
        script_error(lua, "%s: '%s' must be set to a number or a size", where, lua_tostring(lua, -2));
    return size;
}

/* From the value on top of the stack. With `at` NULL it only checks that. */
static void store_output(lua_State *lua, const ApiField *field, char *at, const char *where) {
    if (!lua_istable(lua, -1)) {
        uint64_t value = output_value(lua, where);
        if (at)
            field_store(field, at, value);
        return;
    }
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        const ApiField *member = field->members;
        while (member < field->members + field->member_count && !can_be_set(lua, member))
            member++;
        if (member == field->members + field->member_count)
            script_error(lua, "%s: '%s' is not a numeric field of %s", where, luaL_tolstring(lua, -2, NULL),
                         field->name);
        store_output(lua, member, at ? at + member->offset : NULL, where);
    }
}

void lua_call_check_outputs(lua_State *lua, const CallSet *calls) {
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        const ApiField *output = NULL;
        for (const ApiVariant *variant = api_variants; variant < api_variants + API_VARIANT_COUNT; variant++)
            if (calls->has[variant->call->id] && find_output(lua, variant) >= 0)
                output = &variant->args[find_output(lua, variant)];
        if (!output)
            script_error(lua, "override: '%s' is not a numeric output of that call", luaL_tolstring(lua, -2, NULL));
        store_output(lua, output, NULL, "override");
    }
}

bool lua_call_set_outputs(lua_State *lua, const char *where) {
    const Call *call = script_of(lua)->call;
    bool changed = false;
    if (!lua_istable(lua, -1))
        script_error(lua, "%s: the function of an override must return a table of outputs, or nothing", where);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        int arg = find_output(lua, call->variant);
        if (arg < 0)
            script_error(lua, "%s: '%s' is not a numeric output of %s", where, luaL_tolstring(lua, -2, NULL),
                         call->variant->call->name);
        const ApiField *type = call_arg_type(call, (unsigned)arg);
        for (uint64_t i = 0; type && call->args[arg] && i < call_arg_length(call, (unsigned)arg); i++) {
            store_output(lua, type, (char *)as_pointer(call->args[arg]) + i * type->width, where);
            changed = true;
        }
    }
    return changed;
}
