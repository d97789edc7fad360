-- A GeForce card under WSL2: passing errors near the end of memory, little pinned memory, and both guards.
-- --set memory=16302M, near=memory/32 (what counts as near its end), pinned=1G
--       spill=0 (how far allocations may pass the card's size, into the host's memory)
--       not_ready=0.25, wait_oom=0.1 (chances near the end; 0 turns one off), persist=false (a wait's OOM stays)
--       exportable_quirk=false, rdma_quirk=false (faults of single driver versions)

-- Documented by NVIDIA: managed memory is neither concurrent nor oversubscribed, there is no prefetching, and pinned
-- memory is short. The sizes are from reports.
local card = param("memory", 16302 * MiB)
limit { device = card, pinned = param("pinned", GiB), includes = { "managed" } }
require "platforms.parts.no_concurrent_access"
override { call = "cuDeviceGetAttribute", set = { value = 0 }, when = function(call)
  return call.attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS
end }

-- Measured in sgl-project/sglang#40232: registered memory has another address on the device than on the host.
guard_registered()

-- Documented in nvml.h: Windows manages the memory, so a process's share reads NVML_VALUE_NOT_AVAILABLE.
override { call = "nvmlDeviceGet*RunningProcesses", set = { processes = { usedGpuMemory = -1 } } }

-- Everything below is modelled on reports. Its chances and counts are guesses.

-- microsoft/WSL#11050
local spill = param("spill", 0)
limit { spill = spill }

local near, free = param("near", card // 32), nil
local threads, last_chunk, chunk = 0, 0, 0

-- Asking for free memory at every launch would slow the program down.
on({ "@alloc", "@free", "@map" }, function(call)
  free, threads = nil, math.max(threads, call.thread)
  if call.name == "cuMemSetAccess" then chunk, last_chunk = math.min(call.size, last_chunk), call.size end
end)

-- A pool with large chunks is there as soon as another would not fit. A card that spills has no such end.
local function is_near_the_end()
  free = free or memory().free
  return spill == 0 and free < near + chunk
end

-- cuMemSetAccess gives NOT_READY up to three times in a row, and then sometimes OUT_OF_MEMORY. The first time always.
local not_ready, has_had_burst = param("not_ready", 0.25), false
local bursts = {} -- What is still to come for each thread, last first.

on("cuMemSetAccess", function(call)
  local burst = bursts[call.thread]
  if not burst and not_ready > 0 and is_near_the_end() and (not has_had_burst or math.random() < not_ready) then
    has_had_burst, burst = true, { math.random() < 0.15 and "OUT_OF_MEMORY" or nil }
    for _ = 1, math.random(3) do burst[#burst + 1] = "NOT_READY" end
  end
  local result = burst and table.remove(burst)
  bursts[call.thread] = result and burst
  return result
end)

-- A mapping or a launch succeeds, and a later wait is out of memory: a stream's often, an event's rarely. With several
-- threads that happens at least once. A thread's next wait gets through, unless it persists.
local wait_oom, persists = param("wait_oom", 0.1), param("persist", false)
local has_failed, waits, failed_wait = false, {}, {} -- The last two count each thread's waits.
local failing_waits = { "cuStreamSynchronize", "cuEventSynchronize" }

on(failing_waits, function(call) waits[call.thread] = (waits[call.thread] or 0) + 1 end)

defer { call = { "cuMemSetAccess", "@launch" }, error = "OUT_OF_MEMORY", times = math.huge, optional = true,
  when = function()
    return wait_oom > 0 and is_near_the_end() and ((threads > 1 and not has_failed) or math.random() < wait_oom)
  end,
  deliver = { call = failing_waits, when = function(call)
    local is_spared = failed_wait[call.thread] == waits[call.thread] - 1
    if is_spared or (call.name == "cuEventSynchronize" and math.random() >= 0.1) then return false end
    has_failed, failed_wait[call.thread] = true, waits[call.thread]
    return true
  end } }

if persists then
  local function is_stuck() return has_failed end
  fail { call = "@sync", error = "OUT_OF_MEMORY", times = math.huge, optional = true, wait = true, when = is_stuck }
  override { call = "cuMemGetInfo", set = { free = 0, total = 0 }, when = is_stuck }
end

-- openxla/xla#48979
if param("exportable_quirk", false) then
  on("cuMemCreate", function(call)
    if call.size >= 4 * GiB and call.prop and call.prop.requestedHandleTypes ~= 0 then return "OUT_OF_MEMORY" end
  end)
end

-- pytorch/pytorch#192330: the attribute promises RDMA, and granting access to such a handle then fails.
if param("rdma_quirk", false) then
  local rdma_handles, rdma_mappings = {}, {}
  override { call = "cuDeviceGetAttribute", set = { value = 1 }, when = function(call)
    return call.attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED
  end }
  override { call = "cuMemCreate", set = function(call)
    rdma_handles[call.handle] = call.prop.allocFlags.gpuDirectRDMACapable ~= 0 or nil
  end }
  override { call = "cuMemMap", set = function(call) rdma_mappings[call.ptr] = rdma_handles[call.handle] end }
  local function mappings_in(call)
    local found = {}
    for address in pairs(rdma_mappings) do
      if address >= call.ptr and address < call.ptr + call.size then found[#found + 1] = address end
    end
    return found
  end
  on("cuMemSetAccess", function(call) return mappings_in(call)[1] and "UNKNOWN" end)
  on("cuMemUnmap", function(call)
    for _, address in ipairs(mappings_in(call)) do rdma_mappings[address] = nil end
  end)
end
