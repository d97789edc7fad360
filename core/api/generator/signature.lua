-- C signatures in terms of widths alone, so that a build from any CUDA 12 or 13 header hooks every version.

local signature = {}

function signature.type_of(arg)
  if arg.passing == "BY_COPY" then return "ApiBytes" .. arg.width end
  return ("uint%d_t"):format(arg.passing and 64 or 8 * arg.width)
end

function signature.join(args, describe, when_empty)
  local parts = {}
  for position, arg in ipairs(args) do parts[position] = describe(arg, position - 1) end
  return #parts > 0 and table.concat(parts, ", ") or when_empty
end

-- An ApiInvoker, named invoke_SYMBOL.
function signature.emit_invoker(write, variant, call)
  local values = signature.join(variant.args, function(arg, index)
    local cast = arg.passing == "BY_COPY" and "*(const %s *)(uintptr_t)args[%d]" or "(%s)args[%d]"
    return cast:format(signature.type_of(arg), index)
  end, "")
  write("static inline CUresult invoke_%s(void *function, const uint64_t *args) {", variant.symbol)
  local result = ("((CUresult(*)(%s))function)(%s)"):format(signature.join(variant.args, signature.type_of, "void"),
    values)
  write("    (void)args;\n    return %s;\n}",
    call.library == "nvml" and ("(CUresult)error_from_code(LIBRARY_NVML, (int)%s)"):format(result) or result)
end

-- Iterates over (index from 0, variant, call).
function signature.variants(model)
  return coroutine.wrap(function()
    local index = 0
    for _, call in ipairs(model.calls) do
      for _, variant in ipairs(call.variants) do
        coroutine.yield(index, variant, call)
        index = index + 1
      end
    end
  end)
end

return signature
