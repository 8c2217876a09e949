-- For the shipped rules: parallel jobs, and which of their time is MPI's or OpenMP's own.
parallel = {}

-- Whether the path ends in an MPI call or one of OpenMP's waits. These spin, yield or sleep as they
-- see fit, which says nothing of the program. MPI's calls on files do the program's I/O.
function parallel.is_runtime(run, path)
  if not run.runtime_paths then
    run.runtime_paths = {}
    for _, attribute in ipairs({ "mpi.function", "omp.sync" }) do
      local query = ("LET leaf = leaf() SELECT path, leaf, @ AS call, count() WHERE @ GROUP BY path, leaf")
        :gsub("@", attribute)
      for _, row in ipairs(run:has(attribute) and run:query(query) or {}) do
        run.runtime_paths[row.path] = row.call:sub(-#row.leaf) == row.leaf and not row.leaf:find("^MPI_File_")
      end
    end
  end
  return run.runtime_paths[path or ""] == true
end

-- The rows of a query whose `path` is the program's own.
function parallel.own_rows(run, rows)
  local own = {}
  for _, row in ipairs(rows) do
    own[#own + 1] = not parallel.is_runtime(run, row.path) and row or nil
  end
  return own
end

-- The whole job's row of run:efficiencies(), or nil.
function parallel.job(run)
  local first = run:efficiencies()[1]
  return first and not first.path and first or nil
end

function parallel.has_waits(run)
  return run:has("mpi.function") and parallel.job(run) ~= nil and run:delays() ~= nil
end

-- advise_on for findings whose times are the elapsed time to be won.
function parallel.advise(run, findings, piece)
  local job = parallel.job(run)
  piece.of_ns, piece.of = job.elapsed_ns, "elapsed"
  if job.estimated then
    piece.note = (piece.note and piece.note .. " " or "") .. "Some of the job's ranks are missing from this."
  end
  advise_on(run, findings, piece)
end

-- `cali-bpf WORDS` on that rank's file, if it has one to itself.
function parallel.read_rank(run, rank, words)
  for _, recording in ipairs(run.recordings) do
    if rank and recording.meta.rank == rank and not recording.meta.reduced_ranks then
      return run.read_command({ recordings = { recording } }, words)
    end
  end
  return run:read_command(words .. " --by rank")
end

-- Says that the adapter is missing, if the program had that library.
function parallel.lacks(adapter, what)
  local meta = runs[1].meta
  if (" " .. tostring(meta.adapters_unused):gsub(",", " ") .. " "):find(" " .. adapter .. " ", 1, true) then
    lacks(what, runs[1]:record_command("--with " .. shell_word(tostring(meta.adapters_unused))))
  end
end

-- Each parallel region's counters, summed over the ranks; `threads` is the largest team.
function parallel.regions(run)
  return run:query([[
    SELECT path, max(omp.threads) AS threads, sum(omp.time.ns) AS ns, sum(omp.work.ns) AS work,
      sum(omp.imbalance.ns) AS imbalance, sum(omp.critical.ns) AS critical, sum(omp.lock.ns) AS lock
    WHERE omp.work.ns, path GROUP BY path]])
end

function parallel.has_teams(run)
  return run:has("omp.work.ns") and parallel.job(run) ~= nil
end
