-- More of the program's threads are ready to run than it has CPUs.
local run = cpus.run()
if not run then
  return
end

local findings, pool = cpus.waiting(run, true)
if pool then
  advise_on(run, findings, {
    class = "system",
    title = "More threads than CPUs",
    what = "ready to run but without a CPU",
    is_queueing = true,
    min_percent = 10,
    note = ("Of %s threads, %.1f were ready on average. CPUs allowed: %s."):format(
      format_count(pool.threads), pool.runnable, format_count(pool.cpus)),
    try = ("Run no more than %s at once, threads and ranks together (OMP_NUM_THREADS, or the pool's "
      .. "size), or allow the program more CPUs."):format(format_count(pool.cpus)),
    command = run:read_command("report --by thread --columns counters"),
  })
end
