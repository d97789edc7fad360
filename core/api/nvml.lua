-- The calls of NVML, the second library: what frameworks ask before they use a card and when it is full, and
-- what monitors ask.
-- Traces store these rows too, so their arguments never change. The CUDA headers have no nvml.h to check them against;
-- they follow that of CUDA 13, and tests/e2e/both/test_nvml.py checks them against the real library.

local gpu, new_gpu = flags64 "gpu", out(flags64 "gpu")
local function versions(count, args)
  for version = 1, count do args["v" .. version] = 0 end
  return args
end

struct "nvmlMemory_t" { bytes "total", bytes "free", bytes "used" }
struct "nvmlMemory_v2_t" { flags "version", bytes "total", bytes "reserved", bytes "free", bytes "used" }
struct "nvmlProcessInfo_v1_t" { uint "pid", bytes "usedGpuMemory" }
struct "nvmlProcessInfo_v2_t" { uint "pid", bytes "usedGpuMemory", uint "gpuInstanceId", uint "computeInstanceId" }

nvml "nvmlInit" (versions(2, { errors = { "DRIVER_NOT_LOADED" } }))
nvml "nvmlInitWithFlags" (versions(1, { errors = { "DRIVER_NOT_LOADED" }, flags "flags" }))
nvml "nvmlShutdown" (versions(1, { errors = { "UNINITIALIZED" } }))

nvml "nvmlDeviceGetCount" (versions(2, { errors = { "UNKNOWN" }, out(uint "count") }))
nvml "nvmlDeviceGetHandleByIndex" (versions(2, { errors = { "NO_PERMISSION" }, uint "index", new_gpu }))
nvml "nvmlDeviceGetHandleByPciBusId" (versions(2, { errors = { "NOT_FOUND" }, text "bus_id", new_gpu }))
nvml "nvmlDeviceGetHandleByUUID" (versions(1, { errors = { "NOT_FOUND" }, text "uuid", new_gpu }))

local refusals = { "NOT_SUPPORTED", "NO_PERMISSION" }

nvml "nvmlDeviceGetMemoryInfo" { v1 = 0, errors = refusals, gpu, out(nvmlMemory_t "memory") }
also { v2 = 0, gpu, out(nvmlMemory_v2_t "memory") }

struct "nvmlUtilization_t" { uint "gpu", uint "memory" }
nvml "nvmlDeviceGetUtilizationRates" { v1 = 0, errors = refusals, gpu, out(nvmlUtilization_t "utilization") }
nvml "nvmlDeviceGetTemperature" { v1 = 0, errors = refusals, gpu, uint "sensor", out(uint "degrees") }
nvml "nvmlDeviceGetPowerUsage" { v1 = 0, errors = refusals, gpu, out(uint "milliwatts") }

-- The count also says how much room there is, but is recorded as it comes back.
for _, kind in ipairs { "Compute", "Graphics", "MPSCompute" } do
  nvml("nvmlDeviceGet" .. kind .. "RunningProcesses") { v1 = 0, errors = refusals,
    gpu, out(uint "count"), out(list(nvmlProcessInfo_v1_t "processes", "count")) }
  also { v2 = 0, v3 = 0, gpu, out(uint "count"), out(list(nvmlProcessInfo_v2_t "processes", "count")) }
end
