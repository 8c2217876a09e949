-- The data lies on more pages than the TLB can map.
hardware.advise_on_misses({
  { event = "dTLB-load-misses", out_of = "dTLB-loads", cost_ns = 10 },
}, {
  class = "memory",
  title = "TLB misses",
  try = "Use huge pages: madvise(MADV_HUGEPAGE) on the large arrays, or "
    .. "GLIBC_TUNABLES=glibc.malloc.hugetlb=1. Avoid strides of a page or more.",
  measure = "ecount",
  locate = "fprof --sample-event dTLB-load-misses",
})
