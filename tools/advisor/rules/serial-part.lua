-- A program that has worker threads runs for long on one thread alone.
local MIN_PARALLEL_SHARE = 0.05

local run = run_in_turn("time.cpu.ns", "time.duration.ns")
if not run then
  lacks("each thread's CPU time", runs[1]:record_command(""))
  return
end

local function advise_on_serial(findings, of_ns, of)
  advise_on(run, findings, {
    class = "cpu",
    title = "A long serial part",
    what = "on one thread while the others had nothing to do",
    of_ns = of_ns,
    of = of,
    min_percent = 25,
    try = "Share these regions among the threads, or overlap them with the parallel part: more CPUs "
      .. "cannot shorten them.",
    command = run:read_command(parallel.has_teams(run) and "report --efficiency" or "report --nest-threads"),
  })
end

-- With OpenMP's adapter, it is what the main threads compute outside parallel regions and MPI.
if parallel.has_teams(run) then
  local job, serial, findings = parallel.job(run), {}, {}
  for _, row in ipairs(parallel.own_rows(run, run:query([[
    SELECT path, process.id AS pid, thread.id AS tid, sum(time.cpu.ns) AS cpu
    WHERE time.cpu.ns, NOT omp.parallel GROUP BY path, process.id, thread.id]]))) do
    serial[#serial + 1] = row.pid == row.tid and row.pid ~= 0 and row or nil
  end
  for i, region in ipairs(job.threads > job.ranks and group_by(serial, "path") or {}) do
    findings[i] = { region = region.key, ns = sum_of(region, "cpu") / job.ranks }
  end
  return advise_on_serial(findings, job.elapsed_ns, "elapsed")
end

local n_cpus = cpus.allowed(run.meta) or math.huge
if n_cpus < 2 then
  return
end

local rows = run:query([[
  LET leaf = leaf(), busy = sum(time.cpu.ns, time.runqueue.ns)
  SELECT process.index AS process, thread.index AS thread, thread.merged AS merged, path,
    leaf AS name, comm.region AS comm, sum(time.duration.ns) AS ns, sum(time.cpu.ns) AS cpu,
    sum(busy) AS busy_ns, sum(time.blocked.ns) AS blocked
  WHERE time.cpu.ns, time.duration.ns GROUP BY process.index, thread.index, thread.merged, path, leaf]])

local findings, spans_ns = {}, 0
for _, process in ipairs(group_by(rows, "process")) do
  local threads = group_by(process, "thread")
  for _, thread in ipairs(threads) do
    thread.ns = sum_of(thread, "ns") / (thread[1].merged or 1)
    -- The longest may be one that only waits for the others, outside every region.
    thread.active_ns = thread.ns
    for _, row in ipairs(thread) do
      thread.active_ns = thread.active_ns - (not row.path and row.blocked or 0) / (row.merged or 1)
    end
  end
  local main = table.remove(sort_by(threads, "active_ns"), 1)
  spans_ns = spans_ns + main.ns

  -- The workers were busy for as long as the busiest, and for as long as their work takes.
  local shared, parallel_ns, work_ns, n_workers = {}, 0, 0, 0
  for _, thread in ipairs(threads) do
    n_workers = n_workers + (thread[1].merged or 1)
    work_ns = work_ns + sum_of(thread, "cpu")
    parallel_ns = math.max(parallel_ns, sum_of(thread, "busy_ns") / (thread[1].merged or 1))
    for _, row in ipairs(thread) do
      -- Any thread passes through the outside of the regions.
      shared[row.name or shared] = shared[row.name or shared] or row.cpu > main.ns / 100
    end
  end
  parallel_ns = math.max(parallel_ns, work_ns / math.max(math.min(n_cpus, n_workers), 1))

  local alone = {}
  for _, row in ipairs(main) do
    alone[#alone + 1] = not shared[row.name or shared] and not balance.is_waiting(row) and row or nil
  end
  local alone_ns = sum_of(alone, "busy_ns")
  if alone_ns > 0 and main.ns > parallel_ns and work_ns >= MIN_PARALLEL_SHARE * sum_of(main, "cpu") then
    local part = math.min((main.ns - parallel_ns) / alone_ns, 1)
    for _, row in ipairs(alone) do
      findings[#findings + 1] = { region = row.path, ns = part * row.cpu }
    end
  end
end

local by_region = {}
for i, region in ipairs(group_by(findings, "region")) do
  by_region[i] = { region = region.key, ns = sum_of(region, "ns") }
end

advise_on_serial(by_region, spans_ns, "in the longest thread of each process")
