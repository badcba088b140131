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

-- A tail call, because LuaJIT gives up on compiling a function that reaches a loop.
local function put_headers(headers, body, name, value)
  if name == nil then return end
  local is_replaced = name == "Content-Length" or (body and name == "content-length")
    or (not value and (name == "Host" or name == "host"))
  if not is_replaced then
    out:put(name, ": ", type(value) == "number" and value or tostring(value), "\r\n")
  end
  return put_headers(headers, body, next(headers, name))
end

function wrk.format(method, path, headers, body)
  headers = headers or wrk.headers
  body = body or wrk.body
  out:reset():put(method or wrk.method, " ", path or wrk.path, " HTTP/1.1\r\n")
  if not (headers.Host or headers.host) then
    out:put("Host: ", wrk.headers.Host or wrk.headers.host or default_host(), "\r\n")
  end
  put_headers(headers, body, next(headers))
  if body then
    return out:put("Content-Length: ", string.len(body), "\r\n\r\n", body):tostring()
  end
  return out:put("\r\n"):tostring()
end

local default_request

-- Scripts for wrk 3 call this from their own init().
function wrk.init()
  if not wrk.headers.host then
    wrk.headers.Host = wrk.headers.Host or default_host()
  end
end

function wrk.resolve(host, service)
  wrk.addrs = wrk.lookup(host, service)
end

function wrk.setup(thread)
  if setup then setup(thread) end
end

-- A script's functions are looked up on each call, because it may swap them as it runs. None is a
-- tail call, so that an error's traceback keeps its frames.
local hooks = {}

function hooks.init(args)
  wrk.init()
  if init then init(args) end
  default_request = wrk.format()
  function wrk.request() return default_request end
end

function hooks.request()
  if request then return (request()) end
  return default_request
end

function hooks.delay()
  if delay then return (delay()) end
end

function hooks.response(status, encoded_headers, body)
  if response then response(status, decode(encoded_headers), body) end
end

function hooks.done(summary, latency, requests)
  if done then done(summary, latency, requests) end
end

function hooks.flush()
  stdout:flush()
end

hooks.setup = wrk.setup
return hooks
