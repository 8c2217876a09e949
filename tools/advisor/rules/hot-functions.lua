-- A few functions take most of the CPU time. The kernel's are left to system-time. A name
-- in brackets with no offset stands for all the unnamed code of a module.
local MIN_SAMPLES = 20
local MAX_FUNCTIONS = 3
local MIN_SHARE_EACH = 0.15
local MIN_SHARE_TOGETHER = 0.6
local RUNTIMES = { "libmpi", "libopen-pal", "mca_", "libucp", "libuct", "libfabric", "libpsm2", "libgomp", "libomp",
  "libiomp" }

-- The second is that of Caliper's sampler.
local function event_of(run)
  return run:has_samples("cpu-clock") and "cpu-clock" or run:has_samples("wall-clock") and "wall-clock"
end

local run = run_in_turn(function(run)
  return event_of(run) and run:query(([[
    SELECT sum(sample.count) AS samples WHERE sample.event=%s GROUP BY sample.event
  ]]):format(event_of(run)))[1].samples >= MIN_SAMPLES
end)
if not run then
  lacks(("%d or more samples of its functions"):format(MIN_SAMPLES), runs[1]:record_command("fprof"))
  return
end

-- MPI and OpenMP wait by spinning, which is no work to speed up. Without their adapters, only the
-- stack or the library tells.
local function is_spinning(row)
  local library = (row.module or ""):match("[^/]*$")
  for _, name in ipairs(RUNTIMES) do
    if library:sub(1, #name) == name then
      return true
    end
  end
  return parallel.is_runtime(run, row.path) or ("/" .. (row.stack or "")):find("/P?MPI_%u") ~= nil
end

local stacks, own = run:query(([[
  SELECT path, stack.function AS stack, sample.function AS name, sample.module AS module,
    sum(sample.weight) AS ns, sum(sample.count) AS samples
  WHERE sample.event=%s GROUP BY path, stack.function, sample.function, sample.module]]):format(event_of(run))), {}
for _, row in ipairs(stacks) do
  row.id = ("%s\n%s"):format(row.name, row.module)
  own[#own + 1] = not is_spinning(row) and row or nil
end
local functions = group_by(own, "id")
for _, row in ipairs(functions) do
  row.name, row.module, row.ns, row.samples = row[1].name, row[1].module, sum_of(row, "ns"), sum_of(row, "samples")
end
sort_by(functions, "ns")
local sampled_ns, own_ns = sum_of(stacks, "ns"), sum_of(functions, "ns")
local cpu_ns = run:sum("time.cpu.ns")

local findings, hot_ns = {}, 0
for _, row in ipairs(functions) do
  if #findings < MAX_FUNCTIONS and row.ns > MIN_SHARE_EACH * own_ns
    and row.module ~= "[kernel]" and not row.name:find("^%[[^+]*%]$") then
    hot_ns = hot_ns + row.ns
    findings[#findings + 1] = {
      func = row.name,
      ns = row.ns / sampled_ns * (cpu_ns or sampled_ns),
      detail = ("%s of the %s time, by %s samples"):format(format_percent(row.ns, sampled_ns),
        event_of(run) == "cpu-clock" and "CPU" or "wall", format_count(row.samples)),
    }
  end
end

if hot_ns >= MIN_SHARE_TOGETHER * own_ns then
  -- MPI's own threads sleep throughout, and would make any function look small.
  local job = parallel.job(run)
  advise_on(run, findings, {
    class = "cpu",
    title = "A few functions dominate",
    what = "in " .. (#findings == 1 and "one function" or #findings .. " functions"),
    of_ns = job and math.max(1.0 * job.threads * job.elapsed_ns, sampled_ns) or not cpu_ns and sampled_ns or nil,
    of = job and "in the ranks and their threads" or nil,
    try = "Work on these first: call them less often, find a cheaper algorithm, and check that "
      .. "their inner loops are optimised and vectorised.",
    command = run:read_command("report --lines"),
  })
end
