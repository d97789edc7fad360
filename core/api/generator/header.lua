-- Reads names out of cuda.h and driver_types.h after preprocessing (cc -E -P -dD). Values are left to the compiler.

local Header = {}
Header.__index = Header

local function enumerators(body)
  local names = {}
  for item in body:gmatch("[^,]+") do names[#names + 1] = item:match("^%s*([%a_][%w_]*)") end
  return names
end

-- The constants of an enum type, or the macros with a prefix. Empty if this CUDA version has neither.
function Header:constants(type_or_prefix)
  if type_or_prefix:sub(-1) ~= "_" then
    return enumerators(self.code:match("enum[%s%w_]*{([^}]*)}%s*" .. type_or_prefix .. "%s*;") or "")
  end
  local names = {}
  for name in self.text:gmatch("#define (" .. type_or_prefix .. "[%w_]+) 0x") do names[#names + 1] = name end
  return names
end

function Header:runtime_errors()
  local errors = {}
  for name, value in self.code:match("enum%s+cudaError%s*{([^}]*)}"):gmatch("([%w_]+)%s*=%s*(%d+)") do
    errors[#errors + 1] = { name = name, value = value }
  end
  return errors
end

function Header:has_type(name)
  return self.code:find("%f[%w_]" .. name .. "%s*;") ~= nil
end

-- Every driver function, in order: { symbol, parameters }.
function Header:functions()
  local functions, seen = {}, {}
  for symbol, list in self.code:gmatch("CUresult%s+(cu[%w_]+)%s*%(([^;]*)%)%s*;") do
    local parameters = {}
    for parameter in (list == "void" and "" or list):gmatch("[^,]+") do parameters[#parameters + 1] = parameter end
    if not seen[symbol] then functions[#functions + 1] = { symbol = symbol, parameters = parameters } end
    seen[symbol] = true
  end
  return functions
end

return function(path)
  local file = assert(io.open(path))
  local text = file:read("a")
  file:close()
  return setmetatable({ text = text, code = text:gsub("\n#[^\n]*", "") }, Header)
end
