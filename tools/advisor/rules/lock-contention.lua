-- Threads block on a futex again and again.
local run = waits.run()
if not run then
  return
end

local repeated = {}
for _, row in ipairs(waits.of(run, "futex")) do
  repeated[#repeated + 1] = waits.is_contended(row) and row or nil
end

local findings = {}
for i, region in ipairs(group_by(repeated, "path")) do
  local ns = sum_of(region, "ns")
  findings[i] = {
    region = region.key,
    ns = ns,
    detail = ("%s in %s futex calls"):format(format_duration(ns), format_count(sum_of(region, "count"))),
  }
end

advise_on(run, findings, {
  class = "cpu",
  title = "Lock contention",
  what = "blocked on locks",
  note = not run:has_samples("off-cpu")
      and "Without stacks, a barrier or a condition variable looks like a lock." or nil,
  try = "Hold the lock for less time, split it, or give each thread its own data and merge at the end.",
  command = waits.where_command(run),
})
