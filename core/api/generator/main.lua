-- usage: lua main.lua PREPROCESSED_HEADER OUTPUT…    Each output's file name chooses what is written to it.

local generator_folder = arg[0]:match("^(.*)/") or "."
package.path = generator_folder .. "/?.lua"

local model = require("vocabulary")(generator_folder .. "/..")
local header = require("header")(arg[1])

local emitters = {}
for _, module in ipairs { "emit_table", "emit_fields", "emit_entries", "emit_checks", "emit_reference" } do
  for name, emit in pairs(require(module)) do emitters[name] = emit end
end

for position = 2, #arg do
  local path, lines = arg[position], {}
  local emit = assert(emitters[path:match("[^/]*$")], "nothing generates " .. path)
  emit(function(format, ...) lines[#lines + 1] = format:format(...) end, model, header)
  local file = assert(io.open(path, "w"))
  assert(file:write(table.concat(lines, "\n"), "\n"))
  assert(file:close())
end
