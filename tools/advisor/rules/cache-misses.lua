-- Data comes from further away than the caches. The costs allow for misses that overlap.
hardware.advise_on_misses({
  { event = "cache-misses", out_of = "cache-references", cost_ns = 20 },
  { event = "LLC-load-misses", out_of = "LLC-loads", cost_ns = 20 },
  { event = "L1-dcache-load-misses", out_of = "L1-dcache-loads", cost_ns = 2 },
}, {
  class = "memory",
  title = "Cache misses",
  try = "Walk arrays in the order in which they lie, work on blocks that fit the cache, keep hot "
    .. "fields together, and replace linked structures with arrays.",
  measure = "ecount",
  locate = "dcache",
})
