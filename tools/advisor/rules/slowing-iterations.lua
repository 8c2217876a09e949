-- A loop's iterations take longer and longer, and not for want of a CPU.
local MIN_SPANS = 12
local MIN_GROWTH = 1.5 -- from the first quarter to the last
local MAX_DIP = 0.85 -- from one quarter to the next

local run = newest_run("iteration.series")
if not run then
  return
end

-- The median, which a few slow spans do not move.
local function typical_ns(spans, quarter)
  local means = {}
  for i = #spans * (quarter - 1) // 4 + 1, #spans * quarter // 4 do
    means[#means + 1] = spans[i].sum_ns / math.max(spans[i].count, 1)
  end
  table.sort(means)
  return means[(#means + 1) // 2]
end

local queued_ns = {}
for _, row in ipairs(run:query([[
  SELECT thread.index AS thread, path, inclusive_sum(time.runqueue.ns) AS ns
  WHERE path GROUP BY thread.index, path]])) do
  queued_ns[row.thread .. "/" .. row.path] = row.ns
end

local function growth_of(row)
  local spans, quarters = series(row.series), {}
  if #spans < MIN_SPANS then
    return nil
  end
  for quarter = 1, 4 do
    quarters[quarter] = typical_ns(spans, quarter)
    if quarter > 1 and quarters[quarter] < MAX_DIP * quarters[quarter - 1] then
      return nil
    end
  end
  local ns = sum_of(spans, "sum_ns") - quarters[1] * sum_of(spans, "count")
    - (queued_ns[row.thread .. "/" .. row.path] or 0)
  return ns > 0 and quarters[4] >= MIN_GROWTH * quarters[1] and {
    ns = ns,
    detail = ("over the quarters of %s iterations, one took %s, %s, %s and %s"):format(
      format_count(sum_of(spans, "count")), format_duration(quarters[1]),
      format_duration(quarters[2]), format_duration(quarters[3]), format_duration(quarters[4])),
  } or nil
end

local findings = {}
for _, loop in ipairs(group_by(run:query([[
  SELECT thread.index AS thread, path, iteration.series AS series
  WHERE path, iteration.series]]), "path")) do
  local threads = {}
  for _, row in ipairs(loop) do
    threads[#threads + 1] = growth_of(row)
  end
  if #threads > 0 then
    local worst = sort_by(threads, "ns")[1]
    findings[#findings + 1] = { region = loop.key, ns = sum_of(threads, "ns"), detail = worst.detail }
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
