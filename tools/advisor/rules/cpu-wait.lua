-- Threads wait for a CPU, although on average the program asks for no more than it is allowed.
local run = cpus.run()
if not run then
  return
end

advise_on(run, cpus.waiting(run, false), {
  class = "system",
  title = "Waiting for a CPU",
  what = "ready to run but without a CPU",
  is_queueing = true,
  min_percent = 20,
  try = "Look for other work on the machine, a cgroup's CPU quota, threads pinned to the same CPU, "
    .. "or short bursts of many threads. Elapsed times of this run are longer for it.",
  command = run:read_command("report --by thread --columns counters"),
})
