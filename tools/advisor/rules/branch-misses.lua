-- The processor guesses branches wrongly, and throws its work away.
hardware.advise_on_misses({
  { event = "branch-misses", out_of = "branches", cost_ns = 5 },
}, {
  class = "cpu",
  title = "Mispredicted branches",
  try = "Sort or partition the data so that branches go the same way, replace them with arithmetic "
    .. "or a table, or build with profile-guided optimisation.",
  measure = "ecount",
  locate = "fprof --sample-event branch-misses",
})
