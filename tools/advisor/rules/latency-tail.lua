-- A few visits or iterations take many times the usual, and not for want of a CPU.
local MIN_COUNT = 100
local SLOW = 10 -- times the median
local MIN_SLOW = 3
local MAX_SLOW_SHARE = 0.2
local LEAST_IN_BUCKET = 0.964 -- of its middle, so that rounding invents no time

local run = newest_run("visit.histogram") or newest_run("iteration.histogram")
if not run then
  if not newest_run("time.cpu.ns") then
    lacks("the time of each visit", runs[1]:record_command(""))
  end
  return
end

local queued_ns = {}
for _, row in ipairs(run:query([[
  SELECT path, inclusive_sum(time.runqueue.ns) AS ns WHERE path GROUP BY path]])) do
  queued_ns[row.path] = row.ns
end

-- `kind` is "visit" or "iteration".
local function tail_of(region, kind)
  local path, buckets, longest_ns = region.key, histogram(region, kind), 0
  for _, row in ipairs(region) do
    longest_ns = math.max(longest_ns, row[kind .. "_max"] or 0)
  end
  local count = sum_of(buckets, "count")
  if count < MIN_COUNT then
    return nil
  end
  local median_ns, n_slow, excess_ns = percentile(buckets, 50), 0, -(queued_ns[path] or 0)
  for _, bucket in ipairs(buckets) do
    if bucket.ns > SLOW * median_ns then
      n_slow = n_slow + bucket.count
      excess_ns = excess_ns + bucket.count * (LEAST_IN_BUCKET * bucket.ns - median_ns)
    end
  end
  return n_slow >= MIN_SLOW and n_slow <= MAX_SLOW_SHARE * count and excess_ns > 0 and {
    region = path,
    ns = excess_ns,
    detail = ("%s of %s %ss took over %d times the median of %s; p99 is %s, and the longest %s"):format(
      format_count(n_slow), format_count(count), kind, SLOW, format_duration(median_ns),
      format_duration(math.min(percentile(buckets, 99), longest_ns)), format_duration(longest_ns)),
  } or nil
end

local findings = {}
for _, region in ipairs(group_by(run:query([[
  LET leaf = leaf()
  SELECT path, leaf AS name, comm.region AS comm, visit.histogram AS visit,
    visit.max.ns AS visit_max, iteration.histogram AS iteration, iteration.max.ns AS iteration_max
  WHERE path, time.duration.ns]]), "path")) do
  if not balance.is_waiting(region[1]) then
    findings[#findings + 1] = tail_of(region, "iteration") or tail_of(region, "visit")
  end
end

advise_on(run, without_nesting(findings), {
  class = "general",
  title = "A long latency tail",
  what = "beyond the median in the slow ones",
  min_percent = 10,
  try = "Find what the slow ones have in common, such as a resize, a flush, a cold cache or a "
    .. "large input. Spread that work out, or move it off this path.",
  command = run:record_command("--trace"),
})
