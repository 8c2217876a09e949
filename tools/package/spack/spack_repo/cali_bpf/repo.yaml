repo:
  namespace: cali_bpf
  api: v2.0
