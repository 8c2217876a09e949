-- What a rule may use: the sandbox's part of Lua, and the API.
std = "lua54"
not_globals = { "io", "os", "debug", "package", "coroutine", "require", "load", "loadfile", "dofile",
  "print", "warn", "xpcall", "collectgarbage" }
max_line_length = 120

local from_c = { "runs", "advise", "lacks", "format_count", "format_duration", "shell_word" }
local from_library = { "advise_on", "format_percent", "group_by", "histogram", "newest_run",
  "next_turn", "run_in_turn",
  "percentile", "series", "short_name", "sort_by", "sum_of", "without_nesting", "worth_telling",
  "balance", "cpus", "hardware", "parallel", "waits" }

read_globals = from_c
files["**/rules"] = { read_globals = from_library }
files["**/library"] = { globals = from_library }
