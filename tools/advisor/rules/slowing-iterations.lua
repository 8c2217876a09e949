-- A loop's iterations take longer and longer, and not for want of a CPU.
local MIN_SPANS = 12
local MIN_GROWTH = 1.5 -- from the first quarter to the last
local MAX_DIP = 0.85 -- from one quarter to the next

local run = run_in_turn("iteration.series")
if not run then
  return
end

-- Its `typical_ns` is the median, which a few slow spans do not move.
local function quarter_of(spans, number)
  local own = table.move(spans, #spans * (number - 1) // 4 + 1, #spans * number // 4, 1, {})
  local means = {}
  for i, span in ipairs(own) do
    means[i] = span.sum_ns / math.max(span.count, 1)
  end
  table.sort(means)
  local count = sum_of(own, "count")
  return { typical_ns = means[(#means + 1) // 2], count = count, mean_ns = sum_of(own, "sum_ns") / math.max(count, 1) }
end

local queued_ns = {}
for _, row in ipairs(run:query([[
  SELECT thread.index AS thread, path, inclusive_sum(time.runqueue.ns) AS ns
  WHERE path, thread.index GROUP BY thread.index, path]])) do
  queued_ns[row.thread .. "/" .. row.path] = row.ns
end

local function growth_of(row)
  local spans, quarters = series(row.series), {}
  if #spans < MIN_SPANS then
    return nil
  end
  -- What recurs at the same rate throughout, such as a checkpoint, is no part of the slow-down.
  local typical_excess_ns, mean_excess_ns, paces = 0, 0, {}
  for i = 1, 4 do
    local quarter = quarter_of(spans, i)
    quarters[i], paces[i] = quarter, format_duration(quarter.typical_ns)
    if i > 1 and quarter.typical_ns < MAX_DIP * quarters[i - 1].typical_ns then
      return nil
    end
    typical_excess_ns = typical_excess_ns + (quarter.typical_ns - quarters[1].typical_ns) * quarter.count
    mean_excess_ns = mean_excess_ns + (quarter.mean_ns - quarters[1].mean_ns) * quarter.count
  end
  local ns = math.min(typical_excess_ns, mean_excess_ns - (queued_ns[row.thread .. "/" .. row.path] or 0))
  -- Caliper's series of a reduced job is one rank's, and its regions' times are those of all.
  ns = ns * (row.merged == 0 and row.ranks or 1)
  local first, last = quarters[1], quarters[4]
  return ns > 0 and last.typical_ns >= MIN_GROWTH * first.typical_ns and last.mean_ns > first.mean_ns and {
    ns = ns,
    detail = ("over the quarters of %s iterations, one took %s, %s, %s and %s"):format(
      format_count(sum_of(spans, "count")), table.unpack(paces)),
  } or nil
end

local findings = {}
for _, loop in ipairs(group_by(run:query([[
  SELECT thread.index AS thread, path, iteration.series AS series, process.merged AS merged,
    process.ranks AS ranks
  WHERE path, iteration.series]]), "path")) do
  local threads = {}
  for _, row in ipairs(loop) do
    threads[#threads + 1] = growth_of(row)
  end
  if #threads > 0 then
    local worst = sort_by(threads, "ns")[1]
    local detail = worst.detail .. (#threads > 1 and (", in the worst of %d threads"):format(#threads) or "")
    findings[#findings + 1] = { region = loop.key, ns = sum_of(threads, "ns"), detail = detail }
  end
end

advise_on(run, without_nesting(findings), {
  class = "general",
  title = "Iterations slow down",
  what = "beyond the pace of the first quarter",
  min_percent = 10,
  try = "Look for what grows from one iteration to the next: a list that is searched, a leak, a "
    .. "fragmented heap, or a solver that converges more slowly.",
  command = run:read_command("report --loops"),
})
