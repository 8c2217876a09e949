-- For the shipped rules: the CPUs that a run could use, and how many it asked for.
cpus = {}

-- Of a list such as "0-3,8" or "0-14:2".
local function count_listed(list)
  local count = 0
  for first, last, step in (list or ""):gmatch("(%d+)%-?(%d*):?(%d*)") do
    count = count + ((tonumber(last) or first) - first) // math.max(tonumber(step) or 1, 1) + 1
  end
  return count > 0 and count or nil
end

local function count_masked(mask)
  local count = 0
  for digit in (mask or ""):gmatch("%x") do
    local bits = tonumber(digit, 16)
    count = count + (bits & 1) + (bits >> 1 & 1) + (bits >> 2 & 1) + (bits >> 3)
  end
  return count > 0 and count or nil
end

-- A recording has the affinity from before its command began, and these two then change it.
local function count_pinned(command)
  local program, rest = command:match("^%S-([^/%s]+) (.*)")
  if program == "taskset" then
    return count_listed(rest:match("^%-c ([%d,:-]+) ") or rest:match("^%-%-cpu%-list ([%d,:-]+) "))
      or count_masked(rest:match("^([%xx,]+) "))
  end
  while program == "numactl" and rest and rest:find("^%-[^ ]") do
    local list = rest:match("^%-C ?%+?([%d,-]+) ") or rest:match("^%-%-physcpubind[= ]%+?([%d,-]+) ")
    if list then
      return count_listed(list)
    end
    rest = rest:match("^%S+ %d%S* (.*)") or rest:match("^%S+ (.*)")
  end
  return nil
end

function cpus.allowed(meta)
  return count_pinned(tostring(meta.command)) or count_listed(tostring(meta.affinity))
    or math.type(meta.cpus) and meta.cpus or nil
end

-- Each thread's regions, in groups that had the same CPUs of one host. A group has `cpus`,
-- `threads`, and `runnable`: how many ran or were ready to, on average.
function cpus.pools(run)
  local rows = run:query([[
    SELECT mpi.rank AS rank, thread.index AS thread, thread.merged AS merged, path,
      sum(time.duration.ns) AS ns, sum(time.cpu.ns) AS cpu, sum(time.runqueue.ns) AS runqueue
    WHERE time.runqueue.ns GROUP BY mpi.rank, thread.index, thread.merged, path]])
  local meta_of, first_with = {}, {}
  for _, recording in ipairs(run.recordings) do
    local meta = recording.meta
    local place = ("%s %s %s"):format(meta.host, meta.affinity,
      count_pinned(tostring(meta.command)) and meta.command)
    first_with[place] = first_with[place] or meta
    meta_of[meta.rank or meta] = first_with[place]
  end
  for _, row in ipairs(rows) do
    row.meta = meta_of[row.rank] or run.recordings[1].meta
  end
  local pools = group_by(rows, "meta")
  for _, pool in ipairs(pools) do
    local span_ns = math.type(pool.key.duration_ns) and pool.key.duration_ns or 1
    pool.threads = 0
    for _, thread in ipairs(group_by(pool, "thread")) do
      pool.threads = pool.threads + (thread[1].merged or 1)
      span_ns = math.max(span_ns, sum_of(thread, "ns") / (thread[1].merged or 1))
    end
    -- A job's own file names no host if its ranks had several.
    pool.cpus = (pool.key.host or not pool.key.reduced_ranks) and cpus.allowed(pool.key) or nil
    pool.runnable = (sum_of(pool, "cpu") + sum_of(pool, "runqueue")) / math.max(span_ns, 1)
    pool.crowded = pool.cpus ~= nil and pool.threads > pool.cpus and pool.runnable > 1.1 * pool.cpus
  end
  return sort_by(pools, "runnable")
end

-- The time waiting for a CPU in the pools that are crowded, or in the others; and the fullest pool.
function cpus.waiting(run, crowded)
  local rows, findings, fullest = {}, {}, nil
  for _, pool in ipairs(cpus.pools(run)) do
    if pool.crowded == crowded then
      fullest = fullest or pool
      table.move(pool, 1, #pool, #rows + 1, rows)
    end
  end
  for _, region in ipairs(group_by(parallel.own_rows(run, rows), "path")) do
    local ns = sum_of(region, "runqueue")
    local detail = ("%s without a CPU, %s on one"):format(format_duration(ns), format_duration(sum_of(region, "cpu")))
    findings[#findings + 1] = ns > 0 and { region = region.key, ns = ns, detail = detail } or nil
  end
  return findings, fullest
end

function cpus.run()
  local run = run_in_turn("time.runqueue.ns", "time.cpu.ns")
  if not run then
    lacks("the time spent waiting for a CPU", runs[1]:record_command(""))
  end
  return run
end

-- The usual cost of a page fault or a small system call, and the most that one is blamed for.
local USUAL_NS, MOST_NS = 500, 5000
local MIN_TICKS = 10

-- What so many of those cost a region, which has its `cpu` time and perhaps `user` and `system` ticks.
function cpus.kernel_ns(row, count)
  local ticks = row.user and row.system and row.user + row.system or 0
  if ticks < MIN_TICKS then
    return math.min(row.cpu, 1.0 * count * USUAL_NS)
  end
  return math.min(row.cpu / ticks * row.system, 1.0 * count * MOST_NS)
end
