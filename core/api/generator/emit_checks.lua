-- api_checks.c: compiles only if the table agrees with the CUDA headers in use.

local signature = require "signature"

local function emit_members(write, type_name, members, prefix, base)
  for _, member in ipairs(members) do
    local path = prefix .. member.name
    if not member.unchecked then
      write('_Static_assert(offsetof(%s, %s) == %d && sizeof(((%s *)0)->%s) == %d, "%s.%s");', type_name, path,
        base + member.offset, type_name, path, member.width, type_name, path)
      emit_members(write, type_name, member.members or {}, path .. ".", base + member.offset)
    end
  end
end

local function emit_argument(write, symbol, arg, parameter)
  local c_type = parameter:gsub("[%w_]+%s*$", "")
  local test = ("sizeof(%s) == %d"):format(c_type, arg.width)
  if arg.passing and arg.passing ~= "BY_COPY" then
    assert(c_type:find("%*"), symbol .. ": " .. arg.name .. " is not a pointer")
    if c_type:find("void%s*%*%s*$") then return end
    test = ("sizeof(*(%s)0) == %d"):format(c_type, arg.width)
  end
  write('_Static_assert(%s, "%s: %s");', test, symbol, arg.name)
end

return {
  ["api_checks.c"] = function(write, model, header)
    write("#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <stddef.h>")
    for _, struct in ipairs(model.structs) do
      if header:has_type(struct.type_name) then
        write('_Static_assert(sizeof(%s) == %d, "%s");', struct.type_name, struct.width, struct.type_name)
        emit_members(write, struct.type_name, struct.members, "", 0)
      end
    end
    local declared = {}
    for _, entry in ipairs(header:functions()) do declared[entry.symbol] = entry.parameters end
    for _, variant in signature.variants(model) do
      local parameters = declared[variant.symbol]
      if parameters then
        assert(#parameters == #variant.args, variant.symbol .. " has " .. #parameters .. " parameters in cuda.h")
        for position, arg in ipairs(variant.args) do emit_argument(write, variant.symbol, arg, parameters[position]) end
      end
    end
  end,
}
