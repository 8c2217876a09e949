-- Threads sleep for fixed times.
local run = waits.run(true)
if not run then
  return
end

local findings = {}
for i, region in ipairs(group_by(waits.of(run, "sleep"), "path")) do
  local ns = sum_of(region, "ns")
  findings[i] = {
    region = region.key,
    ns = ns,
    detail = ("%s in %s"):format(format_duration(ns), format_count(sum_of(region, "count"), "sleep", "sleeps")),
  }
end

advise_on(run, findings, {
  class = "general",
  title = "Sleeping",
  what = "asleep on a timer",
  try = "Wait for the event itself, with a condition variable, poll or inotify, instead of "
    .. "sleeping and looking again; or shorten the sleep.",
  command = waits.where_command(run),
})
