-- For the shipped rules: the processor's counters.
hardware = {}

-- Counts are shared out among regions by 1,000 samples a second, so less time says little.
local MIN_CPU_NS = 20e6
local MIN_SHARE_OF_CPU = 0.1
local MAX_FUNCTIONS = 3

-- The event's attribute, if the run counted it in both modes or in the user's alone.
function hardware.attribute(run, event)
  for _, attribute in ipairs({ "counter." .. event, "counter." .. event .. ":u" }) do
    if run:has(attribute, "time.cpu.ns") then
      return attribute
    end
  end
  return nil
end

function hardware.lacks(what, event, command)
  local is_missing = newest_run(function(run)
    return run:could_not_count(event)
  end)
  if is_missing then
    lacks(what .. ", which the machine of the recording could not count")
  else
    lacks(what, runs[1]:record_command(command))
  end
end

-- Each region's `cpu` time and `counts` of the attributes, and a note if those are estimates.
function hardware.regions(run, attributes)
  local terms, note = {}, nil
  for i, attribute in ipairs(attributes) do
    terms[i] = ('sum("%s") AS n%d'):format(attribute, i)
    local estimated = attribute:gsub("^counter%.", "counter.estimated#")
    if run:has(estimated) and run:sum(estimated) > 0 then
      note = "The counters took turns, so their counts are estimates."
    end
  end
  local regions = {}
  local query = "SELECT path, sum(time.cpu.ns) AS cpu, %s GROUP BY path"
  for _, row in ipairs(parallel.own_rows(run, run:query(query:format(table.concat(terms, ", "))))) do
    regions[#regions + 1] = row.n1 and (row.cpu or 0) >= MIN_CPU_NS and row or nil
  end
  return regions, note
end

local function functions_with(run, event)
  local names = {}
  for i, row in ipairs(run:has_samples(event) and run:query(([[
    SELECT sample.function AS name, sum(sample.weight) AS weight WHERE sample.event="%s"
    GROUP BY sample.function ORDER BY weight DESC]]):format(event)) or {}) do
    names[i] = i <= MAX_FUNCTIONS and row.name or nil
  end
  return names
end

local function miss_findings(run, kind)
  local misses = hardware.attribute(run, kind.event)
  local tries = hardware.attribute(run, kind.out_of)
  local regions, note = hardware.regions(run, { misses, tries })
  local findings = {}
  for _, row in ipairs(regions) do
    local ns = math.min(1.0 * row.n1 * kind.cost_ns, row.cpu)
    if ns >= MIN_SHARE_OF_CPU * row.cpu then
      local rate = (row.n2 or 0) >= row.n1 and (" (%s of %s)"):format(format_percent(row.n1, row.n2), kind.out_of)
      findings[#findings + 1] = {
        region = row.path,
        ns = ns,
        detail = ("%s %s%s in %s of CPU time"):format(format_count(row.n1), kind.event, rate or "",
          format_duration(row.cpu)),
      }
    end
  end
  return { run = run, kind = kind, findings = findings, note = note, ns = sum_of(findings, "ns") }
end

-- Advises on the costliest of several kinds of miss, each an `event`, what it is `out_of`, and the
-- `cost_ns` of one. `piece.measure` is the subcommand that counts them.
function hardware.advise_on_misses(kinds, piece)
  local worst = {}
  for _, kind in ipairs(kinds) do
    local run = newest_run(function(candidate)
      return hardware.attribute(candidate, kind.event)
    end)
    worst[#worst + 1] = run and miss_findings(run, kind)
  end
  local found = sort_by(worst, "ns")[1]
  if not found then
    hardware.lacks("the counter " .. kinds[1].event, kinds[1].event, piece.measure)
    return
  end
  local run, event = found.run, found.kind.event
  piece.what = ("is an estimate of their cost, at %g ns a miss"):format(found.kind.cost_ns)
  piece.note = found.note
  piece.functions = functions_with(run, event)
  piece.command = run:has_samples(event) and run:read_command("report --lines --event " .. event)
    or run:record_command(piece.locate)
  advise_on(run, found.findings, piece)
end
