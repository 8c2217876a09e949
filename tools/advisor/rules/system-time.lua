-- Regions spend much of their CPU time in the kernel.
local MIN_SHARE = 0.3
local MIN_TICKS = 10

local run = newest_run(function(run)
  return run:has("time.system.ns") and run:counted("syscalls")
end) or newest_run("time.system.ns")
if not run then
  -- One that ended within a tick has no system time to speak of.
  if not newest_run("ticks.system") then
    local options = runs[1]:is_in_process() and "--cpu-times" or "--counters syscalls,io"
    lacks("user and system time", runs[1]:record_command(options))
  end
  return
end

local terms = {}
for attribute in pairs(run.attributes) do
  local call = attribute:match("^syscall%.count#([%w_]+)$")
  terms[#terms + 1] = call and (", sum(%s) AS call.%s"):format(attribute, call)
end

local function commonest_call(row)
  local name, most = nil, 0
  for title, count in pairs(row) do
    local call = title:match("^call%.(.*)")
    if call and (count > most or (count == most and name and call < name)) then
      name, most = call, count
    end
  end
  return name and ("; %s calls of %s"):format(format_count(most), name) or ""
end

local findings = {}
for _, row in ipairs(parallel.own_rows(run, run:query(([[
  SELECT path, sum(time.cpu.ns) AS cpu, sum(ticks.user) AS user, sum(ticks.system) AS system %s
  WHERE ticks.user, ticks.system, time.cpu.ns GROUP BY path]]):format(table.concat(terms))))) do
  local ticks = row.user + row.system
  if row.system >= MIN_TICKS and row.system >= MIN_SHARE * ticks then
    findings[#findings + 1] = {
      region = row.path,
      ns = row.cpu / ticks * row.system,
      detail = ("%s of %s of CPU time%s"):format(format_percent(row.system, ticks),
        format_duration(row.cpu), commonest_call(row)),
    }
  end
end

advise_on(run, findings, {
  class = "system",
  title = "High system time",
  what = "in the kernel",
  try = "Make fewer and larger system calls, and keep their results. If there are few calls, look "
    .. "for page faults.",
  command = run:has_samples("cpu-clock") and run:read_command("report --functions")
    or run:record_command("fprof --counters syscalls"),
})
