-- The exported functions of the two libraries that call themselves libcuda.so.1, and of NVML's interposer.
-- See core/api/entry.h.

local signature = require "signature"

local function emit_entries(write, model, wanted, has_invokers)
  write('#include "core/api/entry.h"')
  local addresses = {}
  for index, variant, call in signature.variants(model) do
    if wanted(call) then
      if has_invokers then signature.emit_invoker(write, variant, call) end
      -- An assembler name, because cuda.h declares and renames many of these symbols.
      local head = ("CUresult entry_%s(%s)"):format(variant.symbol, signature.join(variant.args, function(arg, at)
        return signature.type_of(arg) .. " a" .. at
      end, "void"))
      write('API_ENTRY %s __asm__("%s");\n%s {', head, variant.symbol, head)
      -- The call's life ends with its block, so that the compiler can leave by a jump.
      write("    CUresult result;\n    {")
      write("    Call call;\n    call.variant = &api_variants[%d];\n    call.uncaptured = 0;", index)
      for position, arg in ipairs(variant.args) do
        write("    call.args[%d] = %sa%d;", position - 1, arg.passing == "BY_COPY" and "(uintptr_t)&" or "",
          position - 1)
      end
      if call.forms then write("    call_choose_form_carefully(&call);") end
      local enter = has_invokers and "api_enter_with(invoke_" .. variant.symbol .. ", " or "api_enter("
      write("    result = %s&call, __builtin_return_address(0)); }", enter)
      write("    return %s;\n}", has_invokers and "api_leave(result)" or "result")
      addresses[#addresses + 1] = ("    [%d] = (void *)entry_%s,"):format(index, variant.symbol)
    end
  end
  write("void *const api_entries[API_VARIANT_COUNT] = {\n%s\n};", table.concat(addresses, "\n"))
end

local emit = {}

emit["api_hooked_entries.c"] = function(write, model)
  emit_entries(write, model, function(call) return call.hooked and call.library == "driver" end, true)
end

emit["api_nvml_entries.c"] = function(write, model)
  emit_entries(write, model, function(call) return call.library == "nvml" end)
end

emit["api_all_entries.c"] = function(write, model, header)
  emit_entries(write, model, function(call) return call.library == "driver" end)
  local known = { cuGetProcAddress = true, cuGetProcAddress_v2 = true }
  for _, variant in signature.variants(model) do known[variant.symbol] = true end
  for _, declared in ipairs(header:functions()) do
    local symbol = declared.symbol
    if not known[symbol] then
      write('API_EXPORT CUresult entry_%s(void) __asm__("%s");', symbol, symbol)
      write('CUresult entry_%s(void) {\n    return api_enter_unlisted("%s", __builtin_return_address(0));\n}',
        symbol, symbol)
    end
  end
end

return emit
