-- A region is so short that its marks cost a good part of what it takes.
local MIN_COST = 0.5 -- of the region's own time
local MAX_EXCLUDED = 5

local run = run_in_turn("time.overhead.ns")
if not run then
  return
end

-- An adapter's regions are no marks of the program's. Left out, their time would pass for work.
local of_adapter = {}
for _, attribute in ipairs({ "mpi.function", "omp.parallel", "omp.sync", "omp.task" }) do
  local query = ("SELECT @ AS names, count() WHERE @ GROUP BY @"):gsub("@", attribute)
  for _, row in ipairs(run:has(attribute) and run:query(query) or {}) do
    of_adapter[row.names:match("[^/]*$")] = true
  end
end

-- By name, as --exclude goes.
local findings = {}
for _, row in ipairs(run:query([[
  LET leaf = leaf(), marked = sum(region.count, iteration.count)
  SELECT leaf AS name, sum(marked) AS visits, sum(time.inclusive.duration.ns) AS ns,
    sum(time.duration.ns) AS self_ns, sum(time.overhead.ns) AS overhead
  WHERE path, time.overhead.ns, NOT overflow GROUP BY leaf]])) do
  if (row.visits or 0) > 0 and row.overhead > MIN_COST * (row.ns or row.self_ns or 0) and not of_adapter[row.name] then
    findings[#findings + 1] = {
      region = row.name,
      ns = row.overhead,
      detail = ("%s visits of %s, whose marks cost %s each time"):format(format_count(row.visits),
        row.ns and format_duration(row.ns / row.visits) or "unknown time", format_duration(row.overhead / row.visits)),
    }
  end
end

local options = {}
for i, finding in ipairs(sort_by(findings, "ns")) do
  options[i] = i <= MAX_EXCLUDED and "--exclude " .. shell_word((finding.region:gsub("[*?[\\]", "\\%0"))) or nil
end

advise_on(run, findings, {
  class = "general",
  title = "A region is too small to mark",
  what = "in marks, while recording",
  of_ns = (run:sum_in_regions("time.duration.ns") or 0) + run:sum_in_regions("time.overhead.ns"),
  of = "in regions, with the profiler's own time",
  try = "Mark the loop around it instead, or leave it out when recording. Its times say little, "
    .. "and the marks disturb the code around it.",
  -- Probes that take their names from arguments trap whatever the name.
  command = not run.meta.probe_names and run:record_command(table.concat(options, " ")) or nil,
})
