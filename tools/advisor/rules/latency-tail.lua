-- A few visits or iterations take many times the usual, and not for want of a CPU.
local MIN_COUNT = 100
local SLOW = 10 -- times the median
local MIN_SLOW = 3
local MAX_SLOW_SHARE = 0.2
local MAX_EXPLAINED = 5
local MAX_CALLS_TOLD = 3
local LEAST_IN_BUCKET = 0.964 -- of its middle, so that rounding invents no time

local run = run_in_turn(function(run)
  return run:has("visit.histogram") or run:has("iteration.histogram")
end)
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

-- The system calls of the region, and of those below it, that are as slow as a slow visit.
local function slow_calls(finding)
  local counted = newest_run(function(candidate)
    return candidate:counted("syscalls")
  end)
  local calls, terms = {}, {}
  for attribute in pairs(counted and counted.attributes or {}) do
    local name = attribute:match("^syscall%.ns#([%w_]+)$")
    if name and counted:has("syscall.count#" .. name) then
      calls[#calls + 1] = { name = name, ns = 0, count = 0 }
      terms[#terms + 1] = ("sum(syscall.ns#@) AS ns.@, sum(syscall.count#@) AS n.@"):gsub("@", name)
    end
  end
  local query = ("SELECT path, %s WHERE path GROUP BY path"):format(table.concat(terms, ", "))
  for _, row in ipairs(#calls > 0 and counted:query(query) or {}) do
    for _, call in ipairs((row.path .. "/"):sub(1, #finding.region + 1) == finding.region .. "/" and calls or {}) do
      call.ns = call.ns + (row["ns." .. call.name] or 0)
      call.count = call.count + (row["n." .. call.name] or 0)
    end
  end
  local told = {}
  for _, call in ipairs(sort_by(calls, "ns")) do
    if #told < MAX_CALLS_TOLD and call.ns >= finding.ns / 20 and call.ns > finding.slow_ns * call.count then
      told[#told + 1] = ("%s, %s in %s"):format(call.name, format_duration(call.ns),
        format_count(call.count, "call", "calls"))
    end
  end
  return #told > 0 and (". Slow system calls there, in run %d: %s"):format(counted.number, table.concat(told, "; "))
    or ""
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
    slow_ns = SLOW * median_ns,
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

findings = sort_by(without_nesting(findings), "ns")
for i = 1, math.min(#findings, MAX_EXPLAINED) do
  findings[i].detail = findings[i].detail .. slow_calls(findings[i])
end

advise_on(run, findings, {
  class = "general",
  title = "A long latency tail",
  what = "beyond the median in the slow ones",
  min_percent = 10,
  try = "Find what the slow ones have in common, such as a resize, a flush, a cold cache or a "
    .. "large input. Spread that work out, or move it off this path.",
  command = run:record_command("--trace"),
})
