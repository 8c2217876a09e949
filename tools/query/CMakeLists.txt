add_library(cali-bpf-query STATIC
  query.c scanner.c parser.c flags.c suggest.c check.c        # what is asked
  datum.c lookup.c globals.c                           # values in records
  engine.c let.c filter.c order.c                             # a record's way through a query
  aggregate.c groups.c operators.c accumulator.c open_visits.c # aggregation
  layout.c printer.c                                          # the answer
  formats/cali.c formats/csv.c formats/expand.c formats/template.c
  formats/json.c formats/json_split.c formats/json_parts.c
  formats/table.c formats/tree.c formats/sheet.c)
target_link_libraries(cali-bpf-query
  PUBLIC cali-bpf-cali
  PRIVATE cali-bpf-report PkgConfig::SMARTCOLS)
