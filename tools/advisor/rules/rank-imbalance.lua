-- One rank has more of a region's work than the others, which wait for it.
local piece = {
  class = "cpu",
  title = "Imbalance across ranks",
  what = "would be saved by an even split",
  min_percent = 10,
  try = "Partition by cost instead of by size, and again as the load moves. If the slowest rank's "
    .. "share is fair, look at its host.",
}

local run = run_in_turn(function(run)
  return run:has("ranks.lacks") or run:has("mpi.rank", "time.duration.ns")
    and #run:query("SELECT mpi.rank, count() WHERE mpi.rank GROUP BY mpi.rank") > 1
end)
if not run then
  local size = runs[1].meta.world_size
  if math.type(size) and size > 1 then
    lacks("the recordings of the job's other ranks", runs[1]:record_command(""))
  end
  return
end

piece.command = run:read_command("report --columns balance")

-- Caliper has reduced the ranks. Two regions may be longest in different ones, so their savings do
-- not add up.
if run:has("ranks.lacks") then
  local findings
  findings, piece.of_ns = balance.findings_of_spreads(run)
  local others = {}
  for i = 2, math.min(#findings, 4) do
    others[#others + 1] = worth_telling(findings[i].ns, piece.of_ns) and short_name(findings[i].region) or nil
  end
  piece.of = "in the mean rank"
  piece.note = "The file does not say which rank."
    .. (#others > 0 and (" Also uneven: %s."):format(table.concat(others, ", ")) or "")
  advise_on(run, { findings[1] }, piece)
  return
end

-- Then late-ranks knows better.
if parallel.has_waits(run) then
  return
end

local rows = run:query([[
  LET leaf = leaf()
  SELECT mpi.rank AS member, path, leaf AS name, comm.region AS comm, sum(time.duration.ns) AS ns,
    sum(time.cpu.ns) AS cpu, sum(time.runqueue.ns) AS runqueue
  WHERE time.duration.ns, path, mpi.rank GROUP BY mpi.rank, path, leaf]])

-- The ranks that were added up in the program take part as their mean, with their number.
for _, row in ipairs(run:has("process.ranks") and run:query([[
  LET leaf = leaf()
  SELECT process.index AS pool, process.ranks AS weight, path, leaf AS name, comm.region AS comm,
    sum(time.duration.ns) AS ns, sum(time.cpu.ns) AS cpu, sum(time.runqueue.ns) AS runqueue,
    sum(region.threads) AS threads
  WHERE time.duration.ns, path, process.ranks
  GROUP BY process.index, process.ranks, path, leaf]]) or {}) do
  row.member, row.weight = -1 - row.pool, math.max(math.min(row.weight, row.threads), 1)
  for _, key in ipairs { "ns", "cpu", "runqueue" } do
    row[key] = row[key] and row[key] / row.weight
  end
  rows[#rows + 1] = row
end

local findings
findings, piece.of_ns = balance.findings(rows, function(row)
  return row.weight and ("each of %d ranks"):format(row.weight) or "rank " .. row.member
end, true)
piece.of = "in the longest rank"
advise_on(run, findings, piece)
