-- Threads are blocked in calls that read, write or wait for files, pipes and sockets.
local run = waits.run(true)
if not run then
  return
end

local findings = {}
for i, region in ipairs(group_by(waits.of(run, "io"), "path")) do
  local ns, call = sum_of(region, "ns"), waits.main_calls(region)
  findings[i] = {
    region = region.key,
    ns = ns,
    detail = ("%s in %s%s"):format(format_duration(ns), format_count(sum_of(region, "count"), "call", "calls"),
      call and ", most of it in " .. call or ""),
  }
end

advise_on(run, findings, {
  class = "io",
  title = "Blocked on I/O",
  what = "blocked on files, pipes or sockets",
  try = "Overlap the I/O with other work, in a thread of its own or asynchronously; read ahead, "
    .. "sync less often, or use faster storage. A server that waits for requests is only idle.",
  command = waits.where_command(run),
})
