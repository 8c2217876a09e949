-- Ranks wait in MPI for one that is late. An even split wins their waiting, over the ranks.
local MOST = 0.75 -- of a region's delays, for one rank to be the cause

local run = run_in_turn(parallel.has_waits)
if not run then
  parallel.lacks("mpi", "the waits in MPI calls")
  return
end

local function look_at_functions(rank)
  local sampled = newest_run(function(other)
    return other:has_samples("cpu-clock") and other.meta.command == run.meta.command
  end)
  return sampled and parallel.read_rank(sampled, rank, "report --lines") or run:record_command("--sample 199")
end

local PIECES = {
  computing = {
    class = "cpu",
    title = "Ranks wait for one that has more work",
    try = "Partition by cost instead of by size, and again as the load moves. If the late rank's "
      .. "share is fair, compare its samples with another's, and look at its host.",
    look = look_at_functions,
  },
  blocked = {
    class = "io",
    title = "Ranks wait for one that is blocked",
    try = "Take its I/O, sleep or lock off the others' path: share it out, overlap it with their "
      .. "work, or do it less often.",
    look = function(rank)
      if run.meta.collector ~= "in-process" then
        return waits.where_command(run)
      end
      return run:counted("io") and parallel.read_rank(run, rank, "report --counts")
        or run:record_command("--counters io")
    end,
  },
  ["waiting for its threads"] = {
    class = "cpu",
    title = "Ranks wait for one whose threads are late",
    try = "Even out the work among that rank's threads first, and then among the ranks.",
    look = function(rank)
      return parallel.read_rank(run, rank, "report --efficiency")
    end,
  },
  ["waiting for a CPU"] = {
    class = "system",
    title = "Ranks wait for one that has no CPU",
    try = "Give each rank and thread a core of its own (srun --cpu-bind=cores, mpirun --bind-to "
      .. "core), and look for other work on the late rank's host.",
    look = function()
      return run:read_command("report --by rank --columns counters")
    end,
  },
}
local UNMEASURED = { class = "general", title = "Ranks wait for a late one", try = PIECES.computing.try,
  look = look_at_functions }

local n_ranks = parallel.job(run).ranks
for _, cause in ipairs(group_by(run:delays(), "cause")) do
  local findings = {}
  for i, region in ipairs(group_by(cause, "path")) do
    local ns, worst = sum_of(region, "caused_wait_ns"), region[1]
    local who = worst.rank and "rank " .. worst.rank or "unnamed ranks"
    findings[i] = {
      region = region.key,
      ns = ns / n_ranks,
      rank = worst.rank,
      detail = worst.caused_wait_ns >= MOST * ns
          and ("%s made the others wait about %s in all"):format(who, format_duration(worst.caused_wait_ns))
        or ("%s ranks made others wait about %s in all; %s most, with %s"):format(format_count(#region),
          format_duration(ns), who, format_duration(worst.caused_wait_ns)),
    }
  end
  local piece = PIECES[cause.key] or UNMEASURED
  parallel.advise(run, findings, {
    class = piece.class,
    title = piece.title,
    what = "is an estimate of the mean rank's wait for late ones",
    min_percent = 5,
    try = piece.try,
    command = piece.look(sort_by(findings, "ns")[1].rank),
  })
end
