local count = 0

function request()
  count = count + 1
  return wrk.format("GET", "/?item=" .. count, { ["X-Request"] = count })
end
