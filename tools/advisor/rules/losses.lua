-- Marks were lost or did not pair up, so some times are wrong. At stake is the time of the
-- regions concerned, or the share of the marks if that is more.
local MAX_PAIRS_TOLD = 5
local MIN_SHARE_OF_OTHERS = 0.01 -- losses that are not of marks

local function examine(run)
  local health = run.health
  local n_faults = (health.lost_marks or 0) + (health.mismatched_ends or 0)
  local n_marks = math.max((health.marks or 0) + (health.lost_marks or 0), 1)
  local n_lost = sum_of(health.losses, "count")
  if n_faults == 0 and n_lost < math.max(MIN_SHARE_OF_OTHERS * n_marks, 100) then
    return nil
  end

  local evidence, regions, concerned = {}, {}, {}
  for i, loss in ipairs(health.losses) do
    evidence[i] = loss.remark
  end
  if (health.mismatched_ends or 0) > 0 then
    evidence[#evidence + 1] = ("Ends that did not match: %s, of %s marks."):format(
      format_count(health.mismatched_ends), format_count(n_marks))
  end
  for i, pair in ipairs(health.mismatches) do
    for _, name in ipairs({ pair.ended, pair.open }) do
      regions[#regions + 1] = i <= MAX_PAIRS_TOLD and not concerned[name] and short_name(name) or nil
      concerned[name] = true
    end
    if i <= MAX_PAIRS_TOLD then
      evidence[#evidence + 1] = ('"%s" was ended while %s was open: %s.'):format(short_name(pair.ended),
        pair.open and '"' .. short_name(pair.open) .. '"' or "no region", format_count(pair.count))
    end
  end

  local ns, of_ns = 0, math.max(run:sum_in_regions("time.duration.ns"), 1)
  for _, row in ipairs(run:query([[
    LET leaf = leaf()
    SELECT leaf AS name, overflow, sum(time.duration.ns) AS ns
    WHERE path, time.duration.ns GROUP BY leaf, overflow]])) do
    ns = ns + ((row.overflow or concerned[row.name]) and row.ns or 0)
  end
  if ns > 0 then
    evidence[#evidence + 1] = ("%s is in those regions or past a limit: %s of %s."):format(
      format_duration(ns), format_percent(ns, of_ns), format_duration(of_ns))
  end
  if n_faults / n_marks > ns / of_ns then
    evidence[#evidence + 1] = ("Lost or mismatched: %s of the marks."):format(
      format_percent(math.min(n_faults, n_marks), n_marks))
  end
  return {
    run = run,
    index = 100 * math.min(math.max(ns / of_ns, n_faults / n_marks), 1),
    class = "general",
    title = "Losses or mismatched ends",
    evidence = evidence,
    regions = regions,
    try = "Mend this before trusting the other figures. Give each begin its end on every way out "
      .. "of the region, and follow the cure that each loss names.",
    command = run:read_command("report"),
  }
end

-- Any of the runs may be behind other advice, so the worst is told.
local pieces = {}
for _, run in ipairs(runs) do
  pieces[#pieces + 1] = examine(run)
end
if #pieces > 0 then
  advise(sort_by(pieces, "index")[1])
end
