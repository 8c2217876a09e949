-- For the shipped rules: which blocked time holds a program up, and what it waited for.
waits = {}

local MIN_SWITCHES = 5
local MIN_WAITS = 10
local MAX_CALLS_TOLD = 3
-- Threads with less of the CPU time than this, together, are helpers or an idle pool.
local MIN_SHARE_OF_WORK = 0.1
-- Before main, a program reads its libraries and waits for the recorder, for up to about this long.
local START_UP_NS = 250e6

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local CALLS = {
  sleep = set_of("nanosleep clock_nanosleep"),
  futex = set_of("futex futex_wait futex_waitv"),
  other = set_of([[wait4 waitid pause rt_sigsuspend rt_sigtimedwait vfork clone clone3
    flock fcntl ioctl semop semtimedop msgrcv mq_timedreceive]]),
  io = set_of([[read pread64 readv preadv preadv2 write pwrite64 writev pwritev pwritev2
    recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg sendfile splice copy_file_range
    fsync fdatasync msync sync syncfs sync_file_range open openat openat2 close fallocate
    stat lstat newfstatat statx getdents64 connect accept accept4 poll ppoll select pselect6
    epoll_wait epoll_pwait epoll_pwait2 io_getevents io_pgetevents io_uring_enter]]),
}

local function mentions(stack, words)
  for word in words:gmatch("%S+") do
    if stack:find(word, 1, true) then
      return true
    end
  end
  return false
end

-- The kernel's frames name the system call. Only the program's tell a lock from other futexes.
local function cause_of(stack)
  local named = stack .. (stack:find("do_futex", 1, true) and "/sys_futex" or "") -- a tail call
  for call in named:gmatch("sys_([%w_]+)") do
    if CALLS.futex[call] then
      local is_lock = mentions(stack, "mutex rwlock lll_lock GOMP_critical")
      local is_other = mentions(stack, "pthread_cond barrier join sem_wait GOMP_parallel")
      if is_lock or not is_other then
        return "futex"
      end
      return "other", not mentions(stack, "barrier GOMP_parallel") and "futex" or nil
    end
    for _, cause in ipairs({ "sleep", "io", "other" }) do
      if CALLS[cause][call] then
        return cause, call
      end
    end
  end
  return stack:find("io_schedule", 1, true) and "io" or "other"
end

-- The wait at a barrier is the work of the slowest thread, which thread-imbalance looks at.
local function is_barrier(path)
  return (path or ""):lower():find("barrier[^/]*$") ~= nil
end

-- Each thread's regions that blocked. A wait costs nothing while other threads do the work, as
-- when a main thread joins them or one thread does the I/O, unless several that do the work
-- wait in one region.
function waits.rows(run)
  local all = run:query([[
    SELECT mpi.rank AS rank, thread.index AS thread, thread.merged AS merged, path,
      process.id AS pid, thread.id AS tid,
      sum(time.duration.ns) AS ns, sum(time.blocked.ns) AS blocked,
      sum(time.cpu.ns) AS cpu, sum(context_switches) AS switches
    WHERE time.blocked.ns, time.duration.ns
    GROUP BY mpi.rank, process.id, thread.id, thread.index, thread.merged, path]])
  local was_started = run.meta.mode == "run" or run.meta.mode == "bench"
  -- MPI's and OpenMP's waits have rules of their own, and their threads idle outside the regions.
  local has_runtime = run:has("mpi.function") or run:has("omp.parallel")
  for _, row in ipairs(all) do
    row.is_idle = has_runtime and not row.path and row.tid ~= row.pid
    row.blocked = parallel.is_runtime(run, row.path) and 0 or row.blocked
  end
  local rows = {}
  for _, rank in ipairs(group_by(all, "rank")) do
    local threads, span_ns, cpu_ns = group_by(rank, "thread"), 0, sum_of(rank, "cpu")
    local cpu_of, blocked_of = {}, {}
    for _, thread in ipairs(threads) do
      cpu_of[thread.key] = sum_of(thread, "cpu")
      blocked_of[thread.key] = sum_of(thread, "blocked") / (thread[1].merged or 1)
      span_ns = math.max(span_ns, sum_of(thread, "ns") / (thread[1].merged or 1))
    end
    local idle_ns = span_ns - (sum_of(rank, "ns") - sum_of(rank, "blocked"))
    local idles = #threads == 1 or idle_ns > 0.1 * span_ns
    for _, region in ipairs(group_by(rank, "path")) do
      -- Every thread is outside the regions at times, so only those that wait there share that.
      local n_sharers, waiters_cpu_ns = 0, 0
      for _, row in ipairs(region) do
        row.recurs = row.blocked > row.ns / 20 and (row.switches or 0) >= MIN_SWITCHES
        n_sharers = n_sharers + ((row.path or row.recurs) and (row.merged or 1) or 0)
        waiters_cpu_ns = waiters_cpu_ns + (row.recurs and cpu_of[row.thread] or 0)
      end
      local stops_work = n_sharers > 1 and waiters_cpu_ns >= MIN_SHARE_OF_WORK * cpu_ns
      for _, row in ipairs(region) do
        row.shared = n_sharers > 1
        local costs = (idles or (stops_work and row.recurs)) and not (row.shared and is_barrier(row.path))
        -- Such as a join or a monitor, in a program that now and then waits for something else.
        row.mostly_beside_work = #threads > 1 and not stops_work and blocked_of[row.thread] > 2 * idle_ns
        row.start_up_ns = was_started and not row.path and row.tid == row.pid and START_UP_NS or 0
        if costs and row.blocked > 0 and not row.is_idle then
          rows[#rows + 1] = row
        end
      end
    end
  end
  return rows
end

local function key_of(row)
  return row.thread .. (row.path and "/" .. row.path or "")
end

local function add(sums, row, cause, ns, count, call)
  sums[key_of(row)] = sums[key_of(row)] or {}
  table.insert(sums[key_of(row)], { cause = cause, ns = ns, count = count or 0, call = call })
end

local function from_stacks(run)
  local sums = {}
  for _, row in ipairs(run:query([[
    SELECT thread.index AS thread, path, stack.function AS stack, sum(sample.weight) AS ns,
      sum(sample.count) AS waits
    WHERE sample.event=off-cpu GROUP BY thread.index, path, stack.function]])) do
    local cause, call = cause_of(row.stack)
    add(sums, row, cause, row.ns, row.waits, call)
  end
  return sums
end

local function from_calls(run)
  local sums, calls, terms = {}, {}, { "thread.index AS thread", "path" }
  for cause, names in pairs(CALLS) do
    for call in pairs(names) do
      if run:has("syscall.ns#" .. call, "syscall.count#" .. call) then
        calls[call] = cause
        terms[#terms + 1] = ("sum(syscall.ns#@) AS ns.@, sum(syscall.count#@) AS n.@"):gsub("@", call)
      end
      if run:has("syscall.sleep.ns#" .. call, "syscall.sleep.count#" .. call) then
        terms[#terms + 1] =
          ("sum(syscall.sleep.ns#@) AS sleep_ns.@, sum(syscall.sleep.count#@) AS sleeps.@"):gsub("@", call)
      end
    end
  end
  local query = "SELECT %s, count() WHERE time.blocked.ns > 0 GROUP BY thread.index, path"
  for _, row in ipairs(run:query(query:format(table.concat(terms, ", ")))) do
    for call, cause in pairs(calls) do
      -- A poll or select of no descriptors is a sleep.
      local sleep_ns, sleeps = row["sleep_ns." .. call], row["sleeps." .. call]
      if sleep_ns then
        add(sums, row, "sleep", sleep_ns, sleeps, call)
      end
      if row["ns." .. call] then
        add(sums, row, cause, row["ns." .. call] - (sleep_ns or 0), (row["n." .. call] or 0) - (sleeps or 0), call)
      end
    end
  end
  return sums
end

function waits.knows_causes(run)
  return run:has("time.blocked.ns") and (run:counted("syscalls") or run:has_samples("off-cpu"))
end

-- The run that tells why threads blocked. Without one it says so, unless they hardly did.
-- `by_calls` asks for counted calls where there are any: stacks cannot tell a poll from a sleep.
function waits.run(by_calls)
  local run = newest_run(waits.knows_causes)
  run = by_calls and run and newest_run(function(other)
    return waits.knows_causes(other) and other:counted("syscalls") and other.meta.command == run.meta.command
  end) or run
  local plain = not run and newest_run("time.blocked.ns", "time.duration.ns")
  if not run and (not plain or worth_telling(plain:sum("time.blocked.ns"), plain:sum("time.duration.ns"))) then
    local root = runs[1]:is_in_process() and ", which only root can count" or ""
    lacks("the system calls in which threads blocked" .. root, runs[1]:record_command("--counters syscalls,io"))
  end
  return run
end

-- The rows of waits.rows that had this cause, with its `ns`, `count` and slowest `call`. The cause
-- "other" is what the rest leave, in a call or not: a page fault can block too.
function waits.of(run, cause)
  local by_stack = run:has_samples("off-cpu") and (cause == "futex" or not run:counted("syscalls"))
  local sums = by_stack and from_stacks(run) or from_calls(run)
  local rows = {}
  for _, row in ipairs(waits.rows(run)) do
    local own, others_ns = {}, 0
    for _, part in ipairs(sums[key_of(row)] or {}) do
      if part.cause == cause and (part.call or cause ~= "other") then
        own[#own + 1] = part
      else
        others_ns = others_ns + part.ns
      end
    end
    -- A call's time is not all blocked, least of all that of I/O.
    local ns = math.min(sum_of(own, "ns"), row.blocked - (cause == "io" and others_ns or 0))
    if cause == "other" and not by_stack then
      ns = row.blocked - others_ns
    end
    -- The others may be waiting for a thread that does their I/O.
    local counts = cause == "io" or not row.mostly_beside_work
    if counts and ns > ((cause == "io" or cause == "other") and row.start_up_ns or 0) then
      local slowest = sort_by(own, "ns")[1]
      local call = slowest and (cause ~= "other" or slowest.ns >= ns / 2) and slowest.call or nil
      row.ns, row.count, row.call, row.calls = ns, sum_of(own, "count"), call, own
      rows[#rows + 1] = row
    end
  end
  return rows
end

-- Threads that block on a futex again and again. A few long waits are a join, or an idle worker.
function waits.is_contended(row)
  return row.shared and row.count >= MIN_WAITS
end

-- The calls that took most of the rows' time in calls, as text; nil if none is known.
function waits.main_calls(rows)
  local parts, names = {}, {}
  for _, row in ipairs(rows) do
    table.move(row.calls, 1, #row.calls, #parts + 1, parts)
  end
  local calls = group_by(parts, "call")
  for _, call in ipairs(calls) do
    call.ns = sum_of(call, "ns")
  end
  for i, call in ipairs(sort_by(calls, "ns")) do
    names[#names + 1] = i <= MAX_CALLS_TOLD and call.ns >= calls[1].ns / 5 and call.key or nil
  end
  return #names > 0 and table.concat(names, " and ") or nil
end

function waits.where_command(run)
  run = newest_run(function(other)
    return other:has_samples("off-cpu") and other.meta.command == run.meta.command
  end) or run
  return run:has_samples("off-cpu") and run:read_command("report --off-cpu")
    or run:record_command("fprof --off-cpu")
end
