-- Even the busiest rank spends long in MPI, and no late rank is known to be the cause.
local run = run_in_turn(function(run)
  return run:has("mpi.function") and (parallel.job(run) or {}).communication
end)
if not run then
  return
end

local job, calls = parallel.job(run), run:mpi_calls()
local efficiency = (job.mpi or job).communication
local delays, unexplained_ns = run:delays()
local explained_ns = sum_of(delays or {}, "caused_wait_ns")
local explained = delays and explained_ns / math.max(explained_ns + unexplained_ns, 1) or 0

for _, call in ipairs(calls) do
  call.rest_ns = math.max(call.ns - explained * (call.wait_ns or 0), 0)
end
local rest_ns = sum_of(calls, "rest_ns")
local part = math.min((1 - efficiency) * job.elapsed_ns / math.max(rest_ns, 1), 1 / job.ranks)
local is_waiting = delays and (1 - explained) * sum_of(calls, "wait_ns") > rest_ns / 2

local findings = {}
for _, call in ipairs(calls) do
  local bytes = math.max(call.bytes_sent or 0, call.bytes_received or 0)
  findings[#findings + 1] = not call.name:find("^MPI_File_") and {
    region = call.path,
    ns = part * call.rest_ns,
    detail = ("%s in all ranks%s%s"):format(format_duration(call.ns),
      call.count and ", in " .. format_count(call.count, "call", "calls") or "",
      bytes > 0 and (" that moved %s bytes"):format(format_count(bytes)) or ""),
  } or nil
end

parallel.advise(run, findings, {
  class = "general",
  title = is_waiting and "Ranks wait, for a cause that was not found" or "Poor communication efficiency",
  what = delays and "is an estimate of the time in MPI that no late rank explains"
    or "in MPI, in even the busiest rank",
  min_percent = 10,
  note = ("The communication efficiency is %s."):format(format_percent(efficiency, 1))
    .. (delays and "" or " Ranks that take turns to be late look the same, until recorded with --with mpi."),
  try = is_waiting and "Most of this is waiting, not transfers. See that each rank has a core of its own, and "
      .. "look for ranks that can only work in turn, as in a pipeline. A slow network looks the same."
    or "Overlap the transfers with work by non-blocking calls, send less or less often, merge "
      .. "reductions, and keep the ranks that exchange most on one node. Fewer ranks may do as well.",
  command = run:read_command("report --mpi"),
})
