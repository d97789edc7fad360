-- api_fields.h and api_fields.c: a name and a typed accessor for each argument, and for each member of one.

local signature = require "signature"

local TYPES = { INT = "int", DEVICE = "int" }

local function add_paths(paths, fields, prefix)
  for _, field in ipairs(fields) do
    local path, c_type = prefix .. field.name, TYPES[field.role] or "uint64_t"
    paths[path] = (paths[path] or c_type) == c_type and c_type or "uint64_t"
    if field.role == "STRUCT" then add_paths(paths, field.members, path .. ".") end
  end
end

local function fields_of(model)
  local paths, fields = {}, {}
  for _, variant in signature.variants(model) do add_paths(paths, variant.args, "") end
  for path, c_type in pairs(paths) do
    fields[#fields + 1] = { path = path, name = (path:gsub("%.", "_")), c_type = c_type }
  end
  table.sort(fields, function(a, b) return a.path < b.path end)
  return fields
end

local emit = {}

emit["api_fields.h"] = function(write, model)
  local fields = fields_of(model)
  write("#pragma once\ntypedef enum {")
  for _, field in ipairs(fields) do write("    FIELD_%s,", field.name) end
  write("    FIELD_COUNT\n} ApiFieldId;\nuint64_t call_value(const Call *call, ApiFieldId field);")
  for _, field in ipairs(fields) do
    write("static inline %s arg_%s(const Call *call) {\n    return (%s)call_value(call, FIELD_%s);\n}", field.c_type,
      field.name, field.c_type, field.name)
  end
end

emit["api_fields.c"] = function(write, model)
  write('#include "core/api/call.h"\nconst ApiFieldPath api_field_paths[FIELD_COUNT] = {')
  local numbers, count = {}, 0
  for _, field in ipairs(fields_of(model)) do
    local argument = field.path:match("^[^.]*")
    if not numbers[argument] then numbers[argument], count = count, count + 1 end
    write('    {"%s", %d, %s},', field.path, numbers[argument], argument ~= field.path)
  end
  write("};\nconst uint8_t api_arg_places[API_VARIANT_COUNT][API_MOST_ARG_NAMES] = {")
  for _, variant in signature.variants(model) do
    local places = signature.join(variant.args, function(arg, index)
      return ("[%d] = %d"):format(numbers[arg.name], index + 1)
    end, "0")
    write("    {%s},", places)
  end
  write("};")
end

return emit
