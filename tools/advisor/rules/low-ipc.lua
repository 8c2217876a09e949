-- The processor finishes few instructions a cycle. At stake is what it would save at 1.
local MAX_IPC = 0.7

local function attributes_of(run)
  for _, mode in ipairs({ "", ":u" }) do
    local pair = { "counter.cycles" .. mode, "counter.instructions" .. mode }
    if run:has("time.cpu.ns", table.unpack(pair)) then
      return pair
    end
  end
  return nil
end

local run = newest_run(attributes_of)
if not run then
  hardware.lacks("the counters cycles and instructions", "cycles", "ecount")
  return
end

local regions, note = hardware.regions(run, attributes_of(run))
local findings = {}
for _, row in ipairs(regions) do
  local cycles, instructions = row.n1, row.n2
  if instructions and instructions < MAX_IPC * cycles then
    findings[#findings + 1] = {
      region = row.path,
      ns = row.cpu * (1 - instructions / cycles),
      detail = ("%.2f instructions a cycle, over %s cycles"):format(instructions / cycles, format_count(cycles)),
    }
  end
end

advise_on(run, findings, {
  class = "cpu",
  title = "Few instructions a cycle",
  what = "would be saved at one instruction a cycle",
  note = note,
  try = "Look for cache and branch misses first. Without those, look for long chains of dependent "
    .. "operations, divisions, denormal numbers and atomics.",
  command = run:record_command("dcache"),
})
