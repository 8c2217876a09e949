-- In a parallel region, some threads have more work than others, which wait at the barrier.
local run = run_in_turn(parallel.has_teams)
if not run then
  parallel.lacks("openmp", "the threads' work and waits in parallel regions")
  return
end

local n_ranks = parallel.job(run).ranks
local findings = {}
for i, row in ipairs(parallel.regions(run)) do
  findings[i] = {
    region = row.path,
    ns = (row.imbalance or 0) / n_ranks,
    detail = ("its %s worked for %s of their time"):format(format_count(row.threads or 1, "thread", "threads"),
      format_percent(row.work, math.max(row.ns or 0, row.work, 1))),
  }
end

parallel.advise(run, findings, {
  class = "cpu",
  title = "Imbalance in parallel regions",
  what = "would be saved by an even split",
  min_percent = 5,
  try = "Hand the work out as threads become free, with schedule(dynamic) or guided, or with tasks; "
    .. "collapse nested loops whose outer one is short. Check that each thread has a core.",
  command = run:read_command("report --efficiency"),
})
