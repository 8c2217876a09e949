-- For the shipped rules: how unevenly threads or ranks shared their work.
balance = {}

local MIN_RATIO = 1.2 -- of the slowest to the mean

-- Waiting mirrors the imbalance of the work, and may be done by spinning.
function balance.is_waiting(row)
  local name = (row.name or ""):lower()
  return row.comm ~= nil or name:find("wait") or name:find("barrier") or name:find("^p?mpi_")
    or name == "omp critical" or name == "omp lock"
end

local function most_of(shares, measure)
  local slowest = shares[1]
  for _, share in ipairs(shares) do
    slowest = share[measure] > slowest[measure] and share or slowest
  end
  return slowest
end

-- `spare` is how long each member did nothing; one that was kept busy elsewhere lost no time.
local function uneven_regions(regions, measure, spare, label)
  local findings = {}
  for _, region in ipairs(regions) do
    local slowest = most_of(region, measure)
    local count, mean_ns = 0, 0
    for _, share in ipairs(region) do
      count, mean_ns = count + (share.weight or 1), mean_ns + share[measure] * (share.weight or 1)
    end
    mean_ns = mean_ns / count
    if #region > 1 and slowest[measure] > MIN_RATIO * mean_ns then
      local lost_ns = 0
      for _, share in ipairs(region) do
        lost_ns = lost_ns
          + (share.weight or 1) * math.min(slowest[measure] - share[measure], spare[share.member])
      end
      findings[#findings + 1] = {
        region = slowest.path,
        ns = lost_ns / count,
        slowest = slowest.member,
        detail = ("%s took %s, and the mean of %d is %s"):format(label(slowest),
          format_duration(slowest[measure]), count, format_duration(mean_ns)),
      }
    end
  end
  -- Where another member is the slowest, it may only be waiting for this one.
  local kept = {}
  for _, finding in ipairs(sort_by(findings, "ns")) do
    kept[#kept + 1] = finding.slowest == findings[1].slowest and finding or nil
  end
  return kept
end

-- Rows have `member`, `name`, `path`, `ns`, and perhaps `cpu`, `runqueue`, `comm` and `weight`, the
-- number of members that one stands for. Regions are matched by name, since a worker's paths lack
-- the regions around the main thread's. Gives the findings, whose time is what an even split would
-- save, and the longest member's time.
function balance.findings(rows, label, may_spin)
  local shares, members, span_ns = {}, group_by(rows, "member"), 0
  for _, member in ipairs(members) do
    member.busy_ns, member.present_ns = 0, 0
    span_ns = math.max(span_ns, sum_of(member, "ns"))
    for _, region in ipairs(group_by(member, "name")) do
      local share = sort_by(region, "ns")[1]
      if not balance.is_waiting(share) then
        local ns, runqueue = sum_of(region, "ns"), sum_of(region, "runqueue")
        share.on_cpu = share.cpu and sum_of(region, "cpu") or ns
        share.not_queued = math.max(ns - runqueue, 0)
        member.busy_ns = member.busy_ns + share.on_cpu + runqueue
        member.present_ns = member.present_ns + ns
        shares[#shares + 1] = share
      end
    end
  end
  local idle, gone = {}, {}
  for _, member in ipairs(members) do
    idle[member.key] = may_spin and math.huge or math.max(span_ns - member.busy_ns, 0)
    gone[member.key] = span_ns - member.present_ns
  end
  -- CPU time is the same on a busy machine. Work that blocks shows only in who finishes last.
  local regions = group_by(shares, "name")
  local findings = uneven_regions(regions, "on_cpu", idle, label)
  local blocking = uneven_regions(regions, "not_queued", gone, label)
  return sum_of(blocking, "ns") > 2 * sum_of(findings, "ns") and blocking or findings, span_ns
end

-- The findings of one row of spreads: of its inclusive time, and of its self time if that is known.
local function uneven_times(row, self_ns)
  local findings = {}
  for _, time in ipairs { { row.most, row.sum, "" }, { row.most_self, self_ns, " of self time" } } do
    local most_ns, mean_ns = time[1], (time[2] or math.huge) / math.max(row.count, 1)
    findings[#findings + 1] = most_ns > MIN_RATIO * mean_ns and {
      region = row.path,
      ns = most_ns - mean_ns,
      is_inclusive = time[3] == "",
      detail = ("one rank took %s%s, and the mean is %s"):format(format_duration(most_ns), time[3],
        format_duration(mean_ns)),
    } or nil
  end
  return findings
end

-- The same for a profile that has only each path's mean and greatest over ranks: a finding for each
-- uneven path, the worst first, and the mean rank's time.
function balance.findings_of_spreads(run)
  local self_ns, n_ranks, total_ns = {}, 1, 0
  for _, row in ipairs(run:query([[
    SELECT path, sum(time.duration.ns) AS ns, max(process.ranks) AS ranks
    WHERE path, time.duration.ns GROUP BY path]])) do
    self_ns[row.path], n_ranks, total_ns = row.ns, math.max(n_ranks, row.ranks or 1), total_ns + row.ns
  end
  local all, waits_ns = {}, {}
  for _, row in ipairs(run:query([[
    LET leaf = leaf()
    SELECT path, leaf AS name, comm.region AS comm, ranks.count AS count, ranks.inclusive.sum.ns AS sum,
      ranks.inclusive.max.ns AS most, ranks.self.max.ns AS most_self
    WHERE path, ranks.lacks, ranks.by_name=0]])) do
    for _, finding in ipairs(uneven_times(row, self_ns[row.path])) do
      all[#all + 1] = not balance.is_waiting(row) and finding or nil
      for slash in (balance.is_waiting(row) and row.path or ""):gmatch("()/") do
        local outer = row.path:sub(1, slash - 1)
        waits_ns[outer] = math.max(waits_ns[outer] or 0, finding.ns)
      end
    end
  end
  -- An inclusive time may be uneven only for the waiting within it.
  local kept, seen = {}, {}
  for _, finding in ipairs(sort_by(all, "ns")) do
    if not seen[finding.region] and not (finding.is_inclusive and (waits_ns[finding.region] or 0) > finding.ns / 2) then
      kept[#kept + 1], seen[finding.region] = finding, true
    end
  end
  -- A region within the worst that accounts for nearly all of it is the better name for it.
  local worst_ns = kept[1] and kept[1].ns
  for i = 2, #kept do
    if kept[i].ns >= 0.9 * worst_ns and kept[i].region:sub(1, #kept[1].region + 1) == kept[1].region .. "/" then
      kept[1], kept[i] = kept[i], kept[1]
    end
  end
  return kept, total_ns / n_ranks
end
