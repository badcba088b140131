good = 0

function response(status, headers, body)
  if status == 200 and body:find("World", 1, true) then
    good = good + 1
  end
end
