-- Counts responses by the value of one header, such as a cache's verdict or a backend's name.
--
--   throng -s count-header.lua URL X-Cache

local threads, wanted = {}, nil

-- A global, so that done() can fetch it from each thread.
counts = {}

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  wanted = assert(args[1], "give a header's name after the URL"):lower()
end

function response(status, headers)
  local found = "(none)"
  for name, value in pairs(headers) do
    if name:lower() == wanted then found = value end
  end
  counts[found] = (counts[found] or 0) + 1
end

function done()
  local totals, values = {}, {}
  for _, thread in ipairs(threads) do
    for value, count in pairs(thread:get("counts")) do
      if not totals[value] then values[#values + 1] = value end
      totals[value] = (totals[value] or 0) + count
    end
  end
  table.sort(values)
  for _, value in ipairs(values) do
    -- The server wrote it, so it must not steer the terminal.
    print(("%10d  %s"):format(totals[value], (value:gsub("[^ -~]", "?"))))
  end
end
