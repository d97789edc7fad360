-- A Jetson: one memory for host and GPU, few addresses, no prefetching, memory IPC or NVML readings, and the guard.
-- --set memory=8G, address_space=16G
--       free=SIZE (the most that reads as free), pools=SIZE (the most that pools get)

-- Documented by NVIDIA: the GPU shares its memory with the host. The cap on addresses is modelled on a report that
-- reserving 32 GiB fails on an Orin (ggml-org/llama.cpp#29142), and its size is a guess.
limit { device = param("memory", 8 * GiB), includes = { "pinned", "managed" },
        address_space = param("address_space", 16 * GiB) }

-- Documented by NVIDIA, up to Orin.
require "platforms.parts.no_concurrent_access"
fail { call = { "cuIpcGetMemHandle", "cuIpcOpenMemHandle" }, error = "NOT_SUPPORTED", times = math.huge,
       optional = true }

local attributes = { [CU_DEVICE_ATTRIBUTE_INTEGRATED] = 1, [CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS] = 0 }
override { call = "cuDeviceGetAttribute", set = function(call)
  return attributes[call.attribute] and { value = attributes[call.attribute] }
end }

-- On an Orin, NVML starts and finds the card, but has none of its readings (ultralytics/ultralytics#20680,
-- crystian/ComfyUI-Crystools#141) or processes (pytorch/pytorch#185240).
fail { call = { "nvmlDeviceGetMemoryInfo", "nvmlDeviceGet*RunningProcesses", "nvmlDeviceGetUtilizationRates",
                "nvmlDeviceGetTemperature", "nvmlDeviceGetPowerUsage" },
       error = "NOT_SUPPORTED", times = math.huge, optional = true }

-- ollama/ollama#12283: what the page cache holds does not read as free, though an allocation would get it.
local most_free = param("free", -1)
if most_free >= 0 then
  override { call = "cuMemGetInfo", set = function(call) return { free = math.min(call.free or 0, most_free) } end }
end

-- unslothai/unsloth#3113: on an Orin with 64 GiB, cudaMallocAsync stops near 20 GiB while cudaMalloc goes on.
local for_pools = param("pools", -1)
if for_pools >= 0 then limit { pools = for_pools } end
