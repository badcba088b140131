-- Posts JSON with an id that no other request of the run has.
--
--   throng -s unique-json.lua -n 1000 URL

wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"

local threads, count = 0, 0

-- Each thread counts on its own, so its number is part of the id.
function setup(thread)
  threads = threads + 1
  thread:set("thread_number", threads)
end

function request()
  count = count + 1
  return wrk.format(nil, nil, nil, ('{"id":"%d-%d"}'):format(thread_number, count))
end
