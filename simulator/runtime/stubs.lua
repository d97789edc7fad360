-- usage: lua stubs.lua cuda_runtime_api.h OUTPUT.c
-- Gives every function of the runtime, in each of its forms, a weak definition that says that it is not simulated.
-- See ../libraries/common/stubs.lua for who needs these.

-- Those of other headers, and of the other major version's.
local text = [[
  __cudaGetProcAddress( __cudaRegisterHostVar( __cudaRegisterUnifiedTable( cudaGLGetDevices(
  cudaGraphicsGLRegisterBuffer( cudaGraphicsGLRegisterImage( cudaLaunchCooperativeKernelMultiDevice( cudaThreadExit(
  cudaThreadSynchronize( cudaDeviceGetHostAtomicCapabilities( cudaDeviceGetP2PAtomicCapabilities( cudaLogsCurrent(
  cudaLogsDumpToFile( cudaLogsDumpToMemory( cudaLogsRegisterCallback( cudaLogsUnregisterCallback(
]]
local header = assert(io.open(arg[1]))
for declared in header:read("a"):gmatch("CUDARTAPI%s+(cuda[%w_]+%s*%()") do text = text .. declared end
header:close()

local output, seen = assert(io.open(arg[2], "w")), {}
output:write("int cufault_not_simulated(const char *name);\n")
for symbol in text:gmatch("([%w_]+)%s*%(") do
  local name = symbol:gsub("_pt..$", ""):gsub("_v%d$", "")
  if not seen[name] then
    seen[name] = true
    output:write(('static int stub_%s(void) { return cufault_not_simulated("%s"); }\n'):format(name, name))
    for _, suffix in ipairs { "", "_ptsz", "_ptds", "_v2", "_v2_ptsz", "_v3", "_v3_ptsz" } do
      output:write(('int %s%s(void) __attribute__((weak, visibility("default"), alias("stub_%s")));\n')
        :format(name, suffix, name))
    end
  end
end
assert(output:close())
