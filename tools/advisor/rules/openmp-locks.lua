-- Threads queue for critical sections and OpenMP's locks, asleep or spinning.
local run = run_in_turn(parallel.has_teams)
if not run then
  return
end

local n_ranks = parallel.job(run).ranks
local findings = {}
for i, row in ipairs(parallel.regions(run)) do
  local critical_ns, lock_ns = row.critical or 0, row.lock or 0
  findings[i] = {
    region = row.path,
    ns = (critical_ns + lock_ns) / math.max(row.threads or 1, 1) / n_ranks,
    detail = ("its threads waited %s, most of it for %s"):format(format_duration(critical_ns + lock_ns),
      critical_ns >= lock_ns and "critical or ordered sections" or "locks"),
  }
end

parallel.advise(run, findings, {
  class = "cpu",
  title = "Threads queue for OpenMP's locks",
  what = "is the mean thread's wait",
  min_percent = 5,
  try = "Use a reduction or an atomic, give unrelated critical sections names of their own, or let "
    .. "each thread gather its results and merge them at the end.",
  command = run:read_command("report --efficiency"),
})
