-- Many calls each read or write only a few bytes.
local MIN_CALLS = 1000
local MAX_BYTES_A_CALL = 512

local run = run_in_turn(function(run)
  return run:has("time.cpu.ns") and (run:counted("io") or run:has("io.reads") or run:has("io.writes"))
end)
if not run then
  local options = runs[1]:is_in_process() and "--cpu-times --counters io" or "--counters syscalls,io"
  lacks("the number and size of reads and writes", runs[1]:record_command(options))
  return
end

local findings = {}
for _, row in ipairs(parallel.own_rows(run, run:query([[
  SELECT path, sum(time.cpu.ns) AS cpu, sum(ticks.user) AS user, sum(ticks.system) AS system,
    sum(io.reads) AS reads, sum(io.bytes.read) AS reads_bytes,
    sum(io.writes) AS writes, sum(io.bytes.written) AS writes_bytes
  WHERE time.cpu.ns GROUP BY path]]))) do
  local calls, details = 0.0, {}
  for _, kind in ipairs({ "reads", "writes" }) do
    local count, bytes = row[kind] or 0, row[kind .. "_bytes"] or 0
    if count >= MIN_CALLS and bytes / count < MAX_BYTES_A_CALL then
      calls = calls + count
      details[#details + 1] = ("%s %s of %.1f bytes on average"):format(format_count(count), kind, bytes / count)
    end
  end
  if calls > 0 then
    findings[#findings + 1] = {
      region = row.path,
      ns = cpus.kernel_ns(row, calls),
      detail = table.concat(details, ", and "),
    }
  end
end

advise_on(run, findings, {
  class = "io",
  title = "Many tiny reads or writes",
  what = "is an estimate of the kernel's time for them",
  try = "Buffer them, with stdio or setvbuf, flush less often (std::endl flushes), or gather them "
    .. "with readv and writev.",
  command = (run:counted("syscalls") or run:is_in_process()) and run:read_command("report --counts")
    or run:record_command("ecount --counters syscalls,io"),
})
