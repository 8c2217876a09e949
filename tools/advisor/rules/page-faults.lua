-- Memory is given back to the kernel and faulted in again.
local MIN_FAULTS = 2000
local MIN_FAULTS_A_CPU_SECOND = 20000
local USUAL_PAGE_BYTES = 4096

local run = newest_run("page_faults", "time.cpu.ns", "memory.rss.max.bytes")
  or newest_run("page_faults", "time.cpu.ns")
if not run then
  lacks("page faults and CPU time", runs[1]:record_command("--counters memory"))
  return
end

local findings = {}
for _, row in ipairs(parallel.own_rows(run, run:query([[
  SELECT path, sum(page_faults) AS faults, sum(time.cpu.ns) AS cpu, sum(ticks.user) AS user,
    sum(ticks.system) AS system
  WHERE page_faults, time.cpu.ns GROUP BY path]]))) do
  if row.faults >= MIN_FAULTS and row.faults * 1e9 >= MIN_FAULTS_A_CPU_SECOND * 1.0 * row.cpu then
    findings[#findings + 1] = {
      region = row.path,
      ns = cpus.kernel_ns(row, row.faults),
      detail = ("%s faults in %s of CPU time"):format(format_count(row.faults), format_duration(row.cpu)),
    }
  end
end

local page_bytes = math.type(run.meta.page_bytes) and run.meta.page_bytes or USUAL_PAGE_BYTES
local faulted_bytes = run:sum("page_faults") * page_bytes
local resident_bytes = sum_of(run:query([[
  SELECT max(memory.rss.max.bytes) AS bytes GROUP BY process.index]]), "bytes")
-- Touching each page once is no churn.
if faulted_bytes < 2 * resident_bytes then
  return
end

advise_on(run, findings, {
  class = "memory",
  title = resident_bytes > 0 and "Page-fault churn" or "Many page faults, perhaps churn",
  what = "is an estimate of the kernel's time for page faults",
  note = resident_bytes > 0
      and ("At least %s MB were faulted in, but no more than %s MB were resident."):format(
        format_count(faulted_bytes / 1e6), format_count(resident_bytes / 1e6))
    or "Without the resident size, the first touch of a large array looks the same.",
  try = "Keep buffers and use them again, instead of freeing them. With glibc, raise "
    .. "MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_. Huge pages take fewer faults.",
  command = run:record_command("fprof --counters memory,syscalls"),
})
