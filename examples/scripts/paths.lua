-- Cycles through the paths in a file, one a line.
--
--   throng -s paths.lua URL paths.txt

local requests, turn = {}, 0

function init(args)
  local file = assert(args[1], "give a file of paths after the URL")
  -- Formatted once, so that request() only picks.
  for line in io.lines(file) do
    local path = line:match("%S+")
    if path then requests[#requests + 1] = wrk.format(nil, path) end
  end
  assert(#requests > 0, file .. " holds no path")
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end
