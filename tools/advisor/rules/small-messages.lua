-- A region sends so many small messages that their latency counts.
local MIN_MESSAGES_PER_RANK = 1000
local MAX_BYTES_PER_MESSAGE = 1024

local run = run_in_turn(function(run)
  return run:has("mpi.messages.sent") and parallel.job(run)
end)
if not run then
  return
end

local n_ranks = parallel.job(run).ranks
local findings = {}
for _, region in ipairs(group_by(run:mpi_calls(), "region")) do
  -- A Wait has the time of the messages that it completes, whichever call counted them.
  local small, large_bytes, waits_ns = {}, 0, 0
  for _, call in ipairs(region) do
    local messages = math.max(call.messages_sent or 0, call.messages_received or 0)
    local bytes = math.max(call.bytes_sent or 0, call.bytes_received or 0)
    -- A collective has bytes but no messages, so each call stands for one.
    if messages == 0 and bytes > 0 then
      messages, call.messages_sent, call.bytes_sent = call.count or 0, call.count or 0, bytes
    end
    call.messages_sent = call.messages_sent or 0
    call.rest_ns = math.max(call.ns - (call.wait_ns or 0), 0)
    if messages == 0 then
      waits_ns = waits_ns + (call.name:find("^MPI_Wait") and call.rest_ns or 0)
    elseif bytes / messages < MAX_BYTES_PER_MESSAGE and not call.name:find("^MPI_File_") then
      small[#small + 1] = call
    else
      large_bytes = large_bytes + bytes
    end
  end
  local messages = sum_of(small, "messages_sent")
  if messages >= MIN_MESSAGES_PER_RANK * n_ranks then
    findings[#findings + 1] = {
      region = region.key,
      ns = (sum_of(small, "rest_ns") + (large_bytes == 0 and waits_ns or 0)) / n_ranks,
      detail = ("%s messages of %.1f bytes on average, most by %s"):format(format_count(messages),
        sum_of(small, "bytes_sent") / messages, sort_by(small, "messages_sent")[1].name),
    }
  end
end

parallel.advise(run, findings, {
  class = "general",
  title = "Many small messages",
  what = "is an estimate of the mean rank's time for them, without waits",
  min_percent = 5,
  try = "Pack the messages for one rank into one, and reduce several values in one call. Persistent "
    .. "requests make those that remain cheaper.",
  command = run:read_command("report --mpi"),
})
