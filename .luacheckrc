std = "lua54"

local names = { "fail", "defer", "delay", "stall", "override", "on", "limit", "guard_managed",
                "guard_registered", "memory", "param",
  "finish_work", "expect", "KiB", "MiB", "GiB" }
local script_api = { read_globals = names }
files["examples"] = script_api
files["scripts/scenarios"] = script_api
files["scripts/platforms"] = { read_globals = names, ignore = { "113/CU_.*" } }
files["scripts/types"] = { globals = names, unused_args = false }

-- The table's words come from core/api/generator/vocabulary.lua, which refuses any that it does not know.
files["core/api/calls.lua"] = { ignore = { "113" } }
files["core/api/structs.lua"] = { ignore = { "113" } }
files["core/api/nvml.lua"] = { ignore = { "113" } }
