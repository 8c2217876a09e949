-- The part of the rules' API that is written in Lua. docs/advice.md describes it.

local OUTSIDE = "(outside regions)"
local MAX_NAME_BYTES = 240
local MAX_FINDINGS_TOLD = 5
-- Less than either of these is noise.
local MIN_PERCENT = 3
local MIN_NS = 5e6

local Run = {}
for _, run in ipairs(runs) do
  setmetatable(run, { __index = Run })
end

function Run:has(...)
  for _, attribute in ipairs({ ... }) do
    if not self.attributes[attribute] then
      return false
    end
  end
  return true
end

function Run:has_samples(event)
  if not self.sample_events then
    self.sample_events = {}
    local events = "SELECT sample.event, count() WHERE sample.event GROUP BY sample.event"
    for _, row in ipairs(self:has("sample.event") and self:query(events) or {}) do
      self.sample_events[row["sample.event"]] = true
    end
  end
  return self.sample_events[event] == true
end

local function lists(words, word)
  return (" " .. (words or "") .. " "):find(" " .. word .. " ", 1, true) ~= nil
end

function Run:counted(name)
  return lists(self.meta.counters, name)
end

function Run:is_in_process()
  return self.meta.collector == "in-process"
end

function Run:could_not_count(name)
  return lists(self.meta.counters_missing, name)
end

function Run:sum(attribute)
  local rows = self:query(('SELECT sum("%s") AS sum GROUP BY process.index'):format(attribute))
  return #rows > 0 and sum_of(rows, "sum") or nil
end

function Run:sum_in_regions(attribute)
  local query = 'SELECT sum("%s") AS sum WHERE path GROUP BY process.index'
  return sum_of(self:query(query:format(attribute)), "sum")
end

function Run:record_command(words)
  local meta = self.meta
  local command, options = words:match("^(%S*)(.*)$")
  local is_option = command == "" or command:sub(1, 1) == "-"
  if is_option then
    options = command == "" and "" or " " .. words
  end
  -- Without root, a plain run would again measure no more than this one did.
  if words == "" and self:is_in_process() then
    options = " --collector bpf"
  end
  -- Without these, the next recording would have other regions than this one.
  for _, word in ipairs(self.region_options or {}) do
    options = options .. " " .. shell_word(word)
  end
  -- An attach finds its adapters loaded.
  if meta.with and meta.mode ~= "attach" then
    options = options .. " --with " .. shell_word(tostring(meta.with))
  end
  if meta.mode == "attach" and not options:find("--with ", 1, true) then
    local target = meta.cgroup and "--cgroup " .. shell_word(meta.cgroup)
      or meta.targets == "all" and "--all"
      or "-p " .. shell_word(tostring(meta.targets or meta.pid or "PID"))
    return ("cali-bpf %s%s %s -d 10"):format(is_option and "attach" or command, options, target)
  end
  local line = { "cali-bpf", (is_option and "run" or command) .. options, "--" }
  -- One rank's recorder saw the program's own command, without the launcher.
  if (meta.rank or meta.reduced_ranks) and math.type(meta.world_size) and meta.world_size > 1 then
    -- Around the launcher, it would see the ranks of one host only.
    table.insert(line, options:find("--with ", 1, true) and 1 or #line + 1, "mpirun -n " .. meta.world_size)
  end
  for _, word in ipairs(self.arguments or { "COMMAND" }) do
    line[#line + 1] = shell_word(word)
  end
  return table.concat(line, " ")
end

function Run:read_command(words)
  local line = { "cali-bpf", words }
  for _, recording in ipairs(self.recordings) do
    line[#line + 1] = shell_word((recording.file:gsub("^%-(.)", "./-%1")))
  end
  return table.concat(line, " ")
end

function newest_run(first, ...)
  for _, run in ipairs(runs) do
    local suits = type(first) == "function" and first or run.has
    if suits(run, first, ...) then
      return run
    end
  end
  return nil
end

local function describe(run, keys)
  local values = {}
  for key in keys:gmatch("%S+") do
    values[#values + 1] = tostring(run.meta[key])
  end
  return table.concat(values, "\n")
end

local SUBJECT = "command include exclude region_options affinity world_size"
local METHOD = "collector with counters sample_event sample_hz sample_period"
local turn, n_turns = 1, 0

-- A run replaces an older one that was measured in the same way: the user may have mended something.
-- One that only measures other things must not hide what the older showed.
function run_in_turn(first, ...)
  local suits = type(first) == "function" and first or Run.has
  local chosen, methods = {}, {}
  for _, run in ipairs(runs) do
    if not methods[describe(run, METHOD)] and describe(run, SUBJECT) == describe(chosen[1] or run, SUBJECT)
      and suits(run, first, ...) then
      methods[describe(run, METHOD)] = true
      chosen[#chosen + 1] = run
    end
  end
  n_turns = #chosen
  return chosen[turn]
end

function next_turn()
  turn = turn + 1
  return turn <= n_turns
end

function sum_of(rows, key)
  local sum = 0.0
  for _, row in ipairs(rows) do
    sum = sum + (row[key] or 0)
  end
  return sum
end

function group_by(rows, key)
  local groups, by_value = {}, {}
  for _, row in ipairs(rows) do
    local value = row[key] == nil and by_value or row[key]
    if not by_value[value] then
      by_value[value] = { key = row[key] }
      groups[#groups + 1] = by_value[value]
    end
    table.insert(by_value[value], row)
  end
  return groups
end

function sort_by(rows, key)
  local place = {}
  for i, row in ipairs(rows) do
    place[row] = i
  end
  table.sort(rows, function(a, b)
    if a[key] ~= b[key] then
      return a[key] > b[key]
    end
    return place[a] < place[b]
  end)
  return rows
end

function format_percent(part, whole)
  return ("%.1f%%"):format(100.0 * part / whole)
end

-- A histogram's buckets are described in docs/file-format.md.
function histogram(rows, key)
  local counts, buckets = {}, {}
  for _, row in ipairs(rows) do
    for bucket, count in (row[key] or ""):gmatch("(%d+):(%d+)") do
      counts[bucket] = (counts[bucket] or 0.0) + tonumber(count)
    end
  end
  for bucket, count in pairs(counts) do
    local power, step = tonumber(bucket) // 14, tonumber(bucket) % 14
    buckets[#buckets + 1] = { ns = 2 ^ power * (1 + (step + 0.5) / 14) - 1, count = count }
  end
  table.sort(buckets, function(a, b)
    return a.ns < b.ns
  end)
  return buckets
end

function percentile(buckets, percent)
  local left = sum_of(buckets, "count") * percent / 100
  for _, bucket in ipairs(buckets) do
    left = left - bucket.count
    if left <= 0 then
      return bucket.ns
    end
  end
  return nil
end

function series(text)
  local spans = {}
  for first, count, sum_ns, max_ns in text:gmatch(" (%-?%d+):(%d+):(%d+):(%d+)") do
    spans[#spans + 1] = {
      first = tonumber(first),
      count = tonumber(count),
      sum_ns = tonumber(sum_ns),
      max_ns = tonumber(max_ns),
    }
  end
  return spans
end

-- Of findings on inclusive time, those that do not contain each other. An inner region is the
-- better answer if it explains most of the outer one's.
function without_nesting(findings)
  local by_path, explained, kept, chosen = {}, {}, {}, {}
  local function each_ancestor(path, visit)
    for slash in path:gmatch("()/") do
      visit(path:sub(1, slash - 1))
    end
  end
  for _, finding in ipairs(findings) do
    by_path[finding.region] = finding
  end
  for _, finding in ipairs(findings) do
    each_ancestor(finding.region, function(outer)
      explained[outer] = by_path[outer] and (explained[outer] or finding.ns >= by_path[outer].ns / 2)
    end)
  end
  for _, finding in ipairs(findings) do
    chosen[finding.region] = not explained[finding.region]
  end
  for _, finding in ipairs(findings) do
    local keep = chosen[finding.region]
    each_ancestor(finding.region, function(outer)
      keep = keep and not chosen[outer]
    end)
    kept[#kept + 1] = keep and finding or nil
  end
  return kept
end

function short_name(name)
  if #name <= MAX_NAME_BYTES then
    return name
  end
  local head = name:sub(1, MAX_NAME_BYTES // 2):gsub("[\xc0-\xff][\x80-\xbf]*$", "")
  local tail = name:sub(-MAX_NAME_BYTES // 2):gsub("^[\x80-\xbf]*", "")
  return head .. "..." .. tail
end

function worth_telling(ns, of_ns, min_percent)
  return of_ns > 0 and ns >= MIN_NS and 100.0 * ns / of_ns >= (min_percent or MIN_PERCENT)
end

-- `whole` has the time `ns` that the findings are part of, the `queued_ns` in that, and its `name`.
local function tell(run, findings, piece, whole)
  local ns, of_ns = sum_of(findings, "ns"), piece.of_ns or whole.ns
  -- A busy machine lowers a fault's index, but must not hide it.
  local queued = piece.is_queueing and 0 or math.min(whole.queued_ns / math.max(whole.ns, 1), 0.99)
  if not worth_telling(ns, of_ns * (1 - queued), piece.min_percent) then
    return false
  end
  ns = math.min(ns, of_ns)
  local evidence = {
    ("%s %s: %s of %s %s."):format(format_duration(ns), piece.what, format_percent(ns, of_ns),
      format_duration(of_ns), piece.of or whole.name),
  }
  local regions, functions, untold_ns = {}, {}, sum_of(findings, "ns")
  sort_by(findings, "ns")
  for i, finding in ipairs(findings) do
    if i > MAX_FINDINGS_TOLD or finding.ns < findings[1].ns / 100 then
      if untold_ns >= ns / 100 then
        evidence[#evidence + 1] = ("And %s in %d more."):format(format_duration(untold_ns), #findings - i + 1)
      end
      break
    end
    untold_ns = untold_ns - finding.ns
    local name = short_name(finding.func or finding.region or OUTSIDE)
    evidence[#evidence + 1] = ("%s: %s."):format(name, finding.detail or format_duration(finding.ns))
    if finding.func or finding.region then
      table.insert(finding.func and functions or regions, name)
    end
  end
  for _, name in ipairs(piece.functions or {}) do
    functions[#functions + 1] = short_name(name)
  end
  evidence[#evidence + 1] = piece.note
  advise({
    run = run,
    index = 100.0 * ns / of_ns,
    class = piece.class,
    title = piece.title,
    evidence = evidence,
    regions = regions,
    functions = functions,
    try = piece.try,
    command = piece.command,
  })
  return true
end

-- Counters and samples bring in the time outside the regions, of idle threads too. What is found in
-- regions is weighed against the regions, so that it counts the same with those as without.
function advise_on(run, findings, piece)
  if sum_of(findings, "ns") < MIN_NS then
    return
  end
  local all = {
    ns = run:sum("time.duration.ns") or 0,
    queued_ns = run:sum("time.runqueue.ns") or 0,
    name = "summed over threads",
  }
  local regions = {
    ns = run:sum_in_regions("time.duration.ns"),
    queued_ns = run:sum_in_regions("time.runqueue.ns"),
    name = "in regions, summed over threads",
  }
  local inside, outside = {}, {}
  for _, finding in ipairs(findings) do
    table.insert(finding.region and inside or outside, finding)
  end
  local apart = not piece.of_ns and regions.ns < all.ns and tell(run, inside, piece, regions)
  tell(run, apart and outside or findings, piece, all)
end
