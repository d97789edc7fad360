-- api_ids.h and api_table.c: the model as the constant data that api.h declares.

local signature = require "signature"

local MEMORY_KINDS = { device = true, managed = true, pooled = true, pinned = true, registered = true,
  imported = true, global = true }
local NEVER_FOLLOWED = { OPAQUE = true, CALLBACK = true, OUTPUTS = true }

local function index_of(fields, name, required)
  for position, field in ipairs(fields) do
    if field.name == name then return position - 1 end
  end
  assert(not required, "no field is named " .. tostring(name))
  return -1
end

-- Where the value at a path such as "params.dptr" lies.
local function place_of(args, path)
  if not path then return "{-1, 0}" end
  local arg, fields, offset = nil, args, 0
  for name in path:gmatch("[^.]+") do
    local index = index_of(fields, name, true)
    local field = fields[index + 1]
    arg, fields, offset = arg or index, field.members, offset + (field.offset or 0)
  end
  return ("{%d, %d}"):format(arg, offset)
end

local function strings(list)
  local quoted = signature.join(list or {}, function(text) return '"' .. text .. '"' end)
  return ("(const char *const[]){%s}"):format(quoted and quoted .. ", NULL" or "NULL")
end

local function emit_constants(write, header, source, emitted)
  if not emitted[source] then
    write("static const ApiConstant constants_%s[] = {", source)
    for _, name in ipairs(header:constants(source)) do write('    {"%s", %s},', name, name) end
    write("    {NULL, 0}};")
    emitted[source] = "constants_" .. source
  end
  return emitted[source]
end

local function is_end(field, side)
  local is_memory = field.role == "ADDRESS" or field.role == "POINTER" or field.kind == "array"
  return is_memory and field.name:sub(1, #side) == side
end

local function emit_fields(write, header, fields, emitted)
  if #fields == 0 then return "NULL" end
  if emitted[fields] then return emitted[fields] end
  local rows = {}
  for position, field in ipairs(fields) do
    local mask = 0
    for _, value in ipairs(field.values or {}) do mask = mask | 1 << value end
    local governor = field.count or field.selector or field.condition
    rows[position] = ([[    {.name = "%s", .role = API_%s, .passing = API_%s, .kind = KIND_%s, .width = %d,
     .offset = %s, .cleared = %s, .is_list = %s, .governor = %d, .only_if = %d, .constants = %s,
     .members = %s, .member_count = %d, .type_name = %s,
     .is_source = %s, .is_destination = %s},]]):format(field.name, field.role, field.passing or "BY_VALUE",
      (field.kind or "none"):upper(), field.width, field.offset or 0, field.cleared or false, field.count ~= nil,
      index_of(fields, governor, governor), mask,
      field.constants and emit_constants(write, header, field.constants, emitted) or "NULL",
      emit_fields(write, header, field.members or {}, emitted), #(field.members or {}),
      field.type_name and '"' .. field.type_name .. '"' or "NULL", is_end(field, "src"), is_end(field, "dst"))
  end
  emitted.count = emitted.count + 1
  emitted[fields] = "fields_" .. emitted.count
  write("static const ApiField %s[] = {\n%s\n};", emitted[fields], table.concat(rows, "\n"))
  return emitted[fields]
end

local function effect_of(call)
  for _, effect in ipairs { "acquires", "retains", "releases", "unreferences" } do
    if call[effect] then return effect, call[effect][1], call[effect][2] end
  end
  return call.ends_context and "ends_context" or "no_effect", "none"
end

local function words_of(text)
  local words = {}
  for word in (text or ""):gmatch("%S+") do words[#words + 1] = word end
  return words
end

local function emit_call(write, call, first_variant)
  local effect, what = effect_of(call)
  local extent, factor = {}, 1
  for _, term in ipairs(call.extent or {}) do
    if type(term) == "number" then factor = term else extent[#extent + 1] = term end
  end
  write('    {.name = "%s", .id = API_%s, .hooked = %s, .call_class = CLASS_%s, .is_only_recorded = %s,', call.name,
    call.name, call.hooked, (call.class or "query"):upper(), call.only_recorded or false)
  write("     .library = LIBRARY_%s, .variants = &api_variants[%d], .variant_count = %d,", call.library:upper(),
    first_variant, #call.variants)
  write("     .runtime_names = %s, .looked_up_by = %s,", strings(words_of(call.runtime)),
    strings(words_of(call.looked_up_by)))
  write("     .errors = %s, .survives_fault = %s,", strings(call.errors), call.survives_fault or false)
  write("     .effect = API_%s, .kind = KIND_%s, .memory = MEMORY_%s,", effect:upper(),
    MEMORY_KINDS[what] and "MEMORY" or what:upper(), MEMORY_KINDS[what] and what:upper() or "NONE")
  write("     .frees = 0%s,", (table.concat(call.frees or {}, " "):upper():gsub("%S+", "| 1 << MEMORY_%0")))
  write("     .extent = %s, .extent_factor = %d,", strings(extent), factor)
  write("     .work = WORK_%s, .ordering = ORDERING_%s, .node = NODE_%s, .context_stack = CONTEXT_STACK_%s,",
    (call.work or "none"):upper(), (call.ordering or "none"):upper(), (call.node and call.node[1] or "none"):upper(),
    (call.context_stack or "stays"):upper())
  write("     .waits = KIND_%s, .waits_if = WAITS_IF_%s, .hides_fault = %s},", (call.waits or "none"):upper(),
    (call.waits_if or "called"):upper(), call.hides_fault or false)
end

-- `row` has the variant's index, its call and the C names of that, of its arguments and of its forms.
local function emit_variant(write, variant, row)
  local call = row.call
  local _, _, subject = effect_of(call)
  local indirect, opaque, exchanged = 0, 0, -1
  for position, arg in ipairs(variant.args) do
    if arg.passing then indirect = indirect | 1 << position - 1 end
    if not arg.passing and NEVER_FOLLOWED[arg.role] then opaque = opaque | 1 << position - 1 end
    if arg.passing == "IN_OUT" then exchanged = position - 1 end
  end
  write('    {.symbol = "%s", .call = &%s, .index = %d, .since = %d, .per_thread = %s, .invoke = invoke_%s,',
    variant.symbol, row.c_call, row.index, variant.since, variant.per_thread or false, variant.symbol)
  write("     .args = %s, .arg_count = %d, .indirect_args = %d, .opaque_args = %d,", row.c_args, #variant.args,
    indirect, opaque)
  write("     .size_arg = %d, .stream_arg = %d, .exchanged_arg = %d,", index_of(variant.args, "size"),
    index_of(variant.args, "stream"), exchanged)
  write("     .subject = %s, .node = %s,", place_of(variant.args, subject),
    place_of(variant.args, call.node and call.node[2]))
  write("     .forms = %s, .form_selector = %s, .form_value = %d},", row.c_forms or "NULL",
    place_of(variant.args, call.forms and call.forms.by), row.form_value or 0)
end

-- A form is a copy of the call and of its variant, with the same id and index, and with some properties changed.
local function emit_forms(write, variant, row, first_variant)
  local values, meanings = {}, {}
  for value, changes in pairs(row.call.forms) do
    if value ~= "by" then
      values[#values + 1], meanings[value] = value, setmetatable({}, { __index = row.call })
      for key, changed in pairs(changes) do meanings[value][key] = changed end
    end
  end
  table.sort(values)
  write("static const ApiCall meanings_%s[] = {", variant.symbol)
  for _, value in ipairs(values) do emit_call(write, meanings[value], first_variant) end
  write("};\nstatic const ApiVariant forms_%s[] = {", variant.symbol)
  for position, value in ipairs(values) do
    emit_variant(write, variant, { index = row.index, call = meanings[value], c_args = row.c_args, form_value = value,
      c_call = ("meanings_%s[%d]"):format(variant.symbol, position - 1) })
  end
  write("    {.symbol = NULL}};")
  return "forms_" .. variant.symbol
end

local emit = {}

emit["api_ids.h"] = function(write, model)
  local variant_count, most_args = 0, 0
  write("#pragma once\ntypedef enum {")
  for _, call in ipairs(model.calls) do write("    API_%s,", call.name) end
  for _, variant in signature.variants(model) do
    variant_count, most_args = variant_count + 1, math.max(most_args, #variant.args)
  end
  write("    API_CALL_COUNT\n} ApiCallId;")
  write("enum { API_VARIANT_COUNT = %d, API_MAX_ARGS = %d };", variant_count, most_args)
end

emit["api_table.c"] = function(write, model, header)
  local emitted, rows, first_variants = { count = 0 }, {}, {}
  write('#include "core/api/api.h"\n#include "core/api/errors.h"')
  for index, variant, call in signature.variants(model) do
    first_variants[call] = first_variants[call] or index
    local row = { index = index, call = call, c_call = "api_calls[API_" .. call.name .. "]",
      c_args = emit_fields(write, header, variant.args, emitted) }
    signature.emit_invoker(write, variant, call)
    row.c_forms = call.forms and emit_forms(write, variant, row, first_variants[call])
    rows[index] = row
  end
  write("const ApiCall api_calls[API_CALL_COUNT] = {")
  for _, call in ipairs(model.calls) do emit_call(write, call, first_variants[call]) end
  write("};\nconst ApiVariant api_variants[API_VARIANT_COUNT] = {")
  for index, variant in signature.variants(model) do emit_variant(write, variant, rows[index]) end
  write("};")
  write("const ApiConstant *const api_driver_errors = %s;", emit_constants(write, header, "CUresult", emitted))
  write("const ApiConstant *const api_device_attributes = %s;",
    emit_constants(write, header, "CUdevice_attribute", emitted))
  write("const ApiConstant *const api_array_formats = %s;", emit_constants(write, header, "CUarray_format", emitted))
  write("const ApiConstant *const api_runtime_errors = (const ApiConstant[]){")
  for _, runtime_error in ipairs(header:runtime_errors()) do
    write('    {"%s", %s},', runtime_error.name, runtime_error.value)
  end
  write("    {NULL, 0}};")
end

return emit
