-- Threads are blocked, and no recording says why; or one does, and the cause is none that io-wait,
-- lock-contention and sleeping speak of.
local explained = newest_run(waits.knows_causes)
local run = explained or newest_run("time.blocked.ns")
if not run then
  return
end

-- A wait for another thread counts in a region. Outside them it is a join, or an idle worker.
local rows = {}
for _, row in ipairs(explained and waits.of(run, "other") or {}) do
  rows[#rows + 1] = (row.path or row.call ~= "futex") and row or nil
end
for _, row in ipairs(explained and waits.of(run, "futex") or {}) do
  row.call = "futex"
  rows[#rows + 1] = row.path and not waits.is_contended(row) and row or nil
end
for _, row in ipairs(explained and {} or waits.rows(run)) do
  row.ns = row.blocked
  rows[#rows + 1] = row.blocked > row.start_up_ns and not row.mostly_beside_work and row or nil
end

local findings = {}
for i, region in ipairs(group_by(rows, "path")) do
  local ns, call = sum_of(region, "ns"), sort_by(region, "ns")[1].call
  findings[i] = {
    region = region.key,
    ns = ns,
    detail = ("%s, %s"):format(format_duration(ns), call and "most of it in " .. call
      or "with " .. format_count(sum_of(region, "switches"), "context switch", "context switches")),
  }
end

advise_on(run, findings, explained and {
  class = "general",
  title = "Blocked on something else",
  what = "blocked, but not on I/O, a contended lock or a timer",
  min_percent = 10,
  try = "Overlap the wait for another thread, a child process, a file lock or a device with other "
    .. "work. Where no call is named, look for page faults on mapped files or swap.",
  command = waits.where_command(run),
} or {
  class = "general",
  title = "Blocked, for a cause that was not measured",
  what = "blocked",
  min_percent = 10,
  try = run:is_in_process() and "See whether these regions read or write. If not, look in them for a lock or "
      .. "a sleep; as root, --counters syscalls tells which."
    or "Record the system calls, which tell I/O from locks and sleep, and ask for advice again.",
  command = not run:is_in_process() and run:record_command("--counters syscalls,io")
    or run:counted("io") and run:read_command("report --counts")
    or run:record_command("--counters io"),
})
