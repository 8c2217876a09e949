-- Threads are blocked, and no recording says why. With one that does, io-wait, lock-contention
-- and sleeping speak instead.
local run = not newest_run(waits.knows_causes) and newest_run("time.blocked.ns")
if not run then
  return
end

local rows = {}
for _, row in ipairs(waits.rows(run)) do
  rows[#rows + 1] = row.blocked > row.start_up_ns and row or nil
end

local findings = {}
for i, region in ipairs(group_by(rows, "path")) do
  local ns = sum_of(region, "blocked")
  findings[i] = {
    region = region.key,
    ns = ns,
    detail = ("%s, with %s"):format(format_duration(ns),
      format_count(sum_of(region, "switches"), "context switch", "context switches")),
  }
end

advise_on(run, findings, {
  class = "general",
  title = "Blocked, for a cause that was not measured",
  what = "blocked",
  min_percent = 10,
  try = "Record the system calls, which tell I/O from locks and sleep, and ask for advice again.",
  command = run:record_command("--counters syscalls,io"),
})
