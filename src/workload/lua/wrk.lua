-- Completes the `wrk` table, and returns the functions through which throng calls a script.
local wrk, extra_path, extra_cpath = ...

local buffer = require "string.buffer"
local decode, next, tostring, type, stdout = buffer.decode, next, tostring, type, io.stdout
local out = buffer.new()

-- Garbage that is swept sooner is still in the processor's cache.
collectgarbage("setpause", 130)

package.path = package.path .. extra_path
package.cpath = package.cpath .. extra_cpath
package.loaded.wrk = wrk
_G.wrk = wrk

-- Scripts from the days of LuaSocket 2 expect a bare require to set the global.
local load_module = require
function require(name)
  local module = load_module(name)
  if name == "socket" and socket == nil then socket = module end
  return module
end

-- Lua's own print writes piece by piece, so the lines of two threads would mix.
local select, concat = select, table.concat
function print(...)
  local words = { ... }
  for index = 1, select("#", ...) do words[index] = tostring(words[index]) end
  stdout:write(concat(words, "\t") .. "\n")
end

local function default_host()
  local host = wrk.host:find(":", 1, true) and "[" .. wrk.host .. "]" or wrk.host
  return wrk.port and host .. ":" .. wrk.port or host
end

-- An object's __tostring may call wrk.format, which would overwrite the request so far.
local function text_of(value)
  if type(value) == "string" or type(value) == "number" then return value end
  local so_far = out:get()
  value = tostring(value)
  out:reset():put(so_far)
  return value
end

local function is_named(name, lower_case)
  return type(name) == "string" and #name == #lower_case and name:lower() == lower_case
end

-- Writes the headers, and says whether they ask for a chunked body.
-- It is a tail call, because LuaJIT gives up on compiling a function that reaches a loop.
local function put_headers(headers, body, is_chunked, name, value)
  if name == nil then return is_chunked end
  local is_replaced = name == "Content-Length" or (body and is_named(name, "content-length"))
    or (not value and (name == "Host" or name == "host"))
  if not is_replaced then
    value = text_of(value)
    out:put(text_of(name), ": ", value, "\r\n")
    is_chunked = is_chunked
      or is_named(name, "transfer-encoding") and string.lower(value):find("chunked%s*$")
  end
  return put_headers(headers, body, is_chunked, next(headers, name))
end

-- A body that starts with a chunk's size has been framed by the script.
local function in_chunks(body)
  if string.find(body, "^%x+\r\n") or string.find(body, "^%x+;[^\r\n]*\r\n") then return body end
  if body == "" then return "0\r\n\r\n" end
  return string.format("%x\r\n", string.len(body)) .. body .. "\r\n0\r\n\r\n"
end

function wrk.format(method, path, headers, body)
  method, path = method or wrk.method, path or wrk.path
  headers, body = headers or wrk.headers, body or wrk.body
  if type(method) ~= "string" or type(path) ~= "string" then
    method, path = buffer.new():put(method):get(), buffer.new():put(path):get()
  end
  local host = not (headers.Host or headers.host)
    and (wrk.headers.Host or wrk.headers.host or default_host())
  out:reset():put(method, " ", path, " HTTP/1.1\r\n")
  if host then out:put("Host: ", text_of(host), "\r\n") end
  local is_chunked = put_headers(headers, body, false, next(headers))
  if not body then return out:put("\r\n"):tostring() end
  if is_chunked then return out:put("\r\n", in_chunks(body)):tostring() end
  return out:put("Content-Length: ", string.len(body), "\r\n\r\n", body):tostring()
end

local default_request

-- Scripts for wrk 3 call this from their own init().
function wrk.init()
  if not wrk.headers.host then
    wrk.headers.Host = wrk.headers.Host or default_host()
  end
end

function wrk.resolve(host, service)
  local reachable = {}
  for _, address in ipairs(wrk.lookup(host, service)) do
    if wrk.connect(address) then reachable[#reachable + 1] = address end
  end
  wrk.addrs = reachable
end

function wrk.setup(thread)
  if type(setup) == "function" then setup(thread) end
end

-- A script's functions are looked up on each call, because it may swap them as it runs. None is a
-- tail call, so that an error's traceback keeps its frames.
local hooks = {}

function hooks.setup(thread)
  wrk.setup(thread)
end

function hooks.init(args)
  wrk.init()
  if type(init) == "function" then init(args) end
  default_request = wrk.format()
  function wrk.request() return default_request end
end

function hooks.request()
  if type(request) == "function" then return (request()) end
  return default_request
end

function hooks.delay()
  if type(delay) == "function" then return (delay()) end
end

function hooks.response(status, encoded_headers, body)
  if type(response) == "function" then response(status, decode(encoded_headers), body) end
end

function hooks.done(summary, latency, requests)
  if type(done) == "function" then done(summary, latency, requests) end
end

function hooks.flush()
  stdout:flush()
end

return hooks
