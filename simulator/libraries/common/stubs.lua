-- usage: lua stubs.lua names.txt PREFIX OUTPUT.c
-- Gives each function of a library a weak definition that says that it is not simulated.
-- ../../loader/ does that for the names of the program's own copy. These are for a machine that has no copy, where a
-- program may link to the simulator's library, or look up every function that it knows as soon as it starts.
-- Braces in a name expand as they do in a shell.
local names, prefix, path = table.unpack(arg)
local output = assert(io.open(path, "w"))

local function define(name)
  local before, choices, after = name:match("^(.-){(.-)}(.*)$")
  if not before then
    output:write(('__attribute__((weak, visibility("default"))) int %s(void) { return cufault_not_simulated("%s"); }\n')
      :format(name, name))
    return
  end
  for choice in (choices .. ","):gmatch("(.-),") do define(before .. choice .. after) end
end

output:write("int cufault_not_simulated(const char *function);\n")
for line in io.lines(names) do
  for name in line:gsub("#.*", ""):gmatch("%S+") do define(prefix .. name) end
end
assert(output:close())
