-- One thread of a process has more of a region's work than the others, which go idle.
local run = run_in_turn("time.duration.ns")
if not run then
  lacks("each thread's time", runs[1]:record_command(""))
  return
end

-- openmp-imbalance has the teams' own figures.
local of_teams = parallel.has_teams(run) and ", NOT omp.parallel" or ""
local of_workers = parallel.has_teams(run) and run:has("worker.origin.omp.parallel")
  and ", NOT worker.origin.omp.parallel" or ""

local rows = run:query(([[
  LET leaf = leaf()
  SELECT process.index AS process, thread.index AS member, thread.id AS tid, path, leaf AS name,
    comm.region AS comm, sum(time.duration.ns) AS ns, sum(time.cpu.ns) AS cpu,
    sum(time.runqueue.ns) AS runqueue
  WHERE time.duration.ns, path, NOT thread.merged%s%s
  GROUP BY process.index, thread.index, thread.id, path, leaf]]):format(of_teams, of_workers))

local function label(row)
  return "thread " .. row.tid
end

local all, spans_ns = {}, 0
for _, process in ipairs(group_by(rows, "process")) do
  local findings, span_ns = balance.findings(process, label, false)
  spans_ns = spans_ns + span_ns
  -- Threads that would fit end to end may never have run together.
  if sum_of(process, "ns") > (math.type(run.meta.duration_ns) and run.meta.duration_ns or 0) then
    table.move(findings, 1, #findings, #all + 1, all)
  end
end

advise_on(run, all, {
  class = "cpu",
  title = "Imbalance across threads",
  what = "would be saved by an even split",
  of_ns = spans_ns,
  of = "in the longest thread of each process",
  min_percent = 10,
  try = "Hand the work out in smaller pieces as threads become free (schedule(dynamic) or guided in "
    .. "OpenMP), or split it by cost instead of by count.",
  command = run:read_command("report --by thread --flat"),
})
