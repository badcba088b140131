-- Logs in, then requests the URL with the token from the answer's {"token": "..."}.
-- Each thread has a token of its own, and gets a new one after a 401.
--
--   LOGIN='{"user":"ann","password":"..."}' throng -s login.lua URL /login

local login, authorised

function init(args)
  -- From the environment, since other users of a machine can read a command line.
  local body = assert(os.getenv("LOGIN"), "put the login's JSON body in the variable LOGIN")
  login = wrk.format("POST", args[1] or "/login", { ["Content-Type"] = "application/json" }, body)
end

function request()
  return authorised or login
end

function response(status, headers, body)
  if status == 401 then
    authorised = nil
  elseif not authorised then
    local token = body:match('"token"%s*:%s*"([^"]+)"')
    if token then
      wrk.headers.Authorization = "Bearer " .. token
      authorised = wrk.format()
    end
  end
end
