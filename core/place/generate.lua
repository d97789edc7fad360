-- usage: lua generate.lua libraries.lua OUTPUT.c
-- Each word of the table becomes a name in C, so a misspelt one does not compile.
local formats = { origin = ".origin = ORIGIN_%s, ", keeps = ".keeps = KEEPS_%s, " }
local out = assert(io.open(arg[2], "w"))
local rows, roles = dofile(arg[1]), {}

out:write('#include "core/place/libraries.h"\n\nconst Library libraries[] = {\n')
for _, row in ipairs(rows) do
  local members = {}
  for key, value in pairs(row) do
    if key == "functions" then
      for role, globs in pairs(value) do
        for _, glob in ipairs(globs) do roles[#roles + 1] = ("{%q, ROLE_%s}"):format(glob, role:upper()) end
      end
    elseif key == "is" then
      for _, flag in ipairs(value) do members[#members + 1] = (".is_%s = true, "):format(flag) end
    elseif type(value) == "table" then
      members[#members + 1] = ('.%s = (const char *const[]){"%s", 0}, '):format(key, table.concat(value, '", "'))
    else
      members[#members + 1] = formats[key] and formats[key]:format(value:upper()) or (".%s = %q, "):format(key, value)
    end
  end
  table.sort(members)
  out:write("{", table.concat(members), "},\n")
end
table.sort(roles)
out:write("{0}};\n\nconst FunctionGlob function_globs[] = {", table.concat(roles, ",\n"), ", {0}};\n")
assert(out:close())
