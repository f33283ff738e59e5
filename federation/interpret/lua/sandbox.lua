-- Runs untrusted scripts. Each call gets fresh globals that hold only what is listed here.

local kube, note_line, on_clock = ...

local SOURCE = "=script"
local GLOBALS = {
  "_VERSION", "assert", "error", "ipairs", "next", "pairs", "select", "tonumber", "tostring", "type", "unpack",
}
-- No hook fires inside these, so the line is reported before one begins.
local PATTERN_MATCHERS = { [string.find] = true, [string.match] = true, [string.gmatch] = true, [string.gsub] = true }

-- Strings lend the real library's functions as methods.
string.dump = nil

local deadline, noted

local function copy(library)
  local fresh = {}
  for name, value in pairs(library) do fresh[name] = value end
  return fresh
end

-- The line that the script has reached in a thread, or died at.
local function line_of(thread)
  for level = 0, 200 do
    local frame = debug.getinfo(thread, level, "Sl")
    if not frame then return end
    if frame.source == SOURCE then return frame.currentline end
  end
end

local function hook(event)
  if event == "count" then
    if os.clock() > deadline then error("out of time", 0) end
  elseif PATTERN_MATCHERS[debug.getinfo(2, "f").func] then
    local line = line_of(coroutine.running())
    if line ~= noted then
      noted = line
      note_line(line)
    end
  end
end

-- A script may catch its own errors, but not the ones that stop it.
local function unless_stopped(ok, ...)
  if not ok and (os.clock() > deadline or ... == "not enough memory") then error(..., 0) end
  return ok, ...
end

local function reading_clock(read)
  return function(...)
    on_clock()
    return read(...)
  end
end

-- Python's functions stay behind closures, and report failure by value, so that no Python object reaches a script.
local kube_library = {}
for name, call in pairs(kube) do
  kube_library[name] = function(...)
    local ok, result = call(...)
    if not ok then error("kube." .. name .. ": " .. result, 0) end
    return result
  end
end
local os_library = { time = reading_clock(os.time), date = reading_clock(os.date) }

local function new_globals()
  local globals = { string = copy(string), table = copy(table), math = copy(math), os = copy(os_library) }
  local modules = copy(globals)
  modules.kube = copy(kube_library)
  for _, name in ipairs(GLOBALS) do globals[name] = _G[name] end
  globals._G = globals
  globals.print = function() end
  globals.pcall = function(...) return unless_stopped(pcall(...)) end
  globals.xpcall = function(body, handler)
    -- A real handler would run inside the hook that raised the error, where no hook can stop it.
    local function finish(ok, ...)
      if ok then return true, ... end
      return false, (handler(...))
    end
    return finish(globals.pcall(body))
  end
  globals.require = function(name)
    local module = modules[name]
    if not module then error("there is no module " .. tostring(name) .. "; the only one to require is kube", 0) end
    return module
  end
  return globals
end

local function compile(source)
  if source:byte(1) == 27 then return nil, "compiled code is not accepted; give the source" end
  local chunk, problem = loadstring(source, SOURCE)
  return chunk, problem
end

-- Calls the function that a script defines, or only looks for it. Returns the thread, then as coroutine.resume does.
local function run(chunk, name, seconds, only_look, ...)
  local globals = new_globals()
  local thread = coroutine.create(function(...)
    setfenv(chunk, globals)()
    if type(globals[name]) ~= "function" then error("the script defines no function " .. name, 0) end
    if only_look then return end
    local first, second = globals[name](...)
    return first, second
  end)
  deadline, noted = os.clock() + seconds, nil
  debug.sethook(thread, hook, "c", 10000)
  local ok, first, second = coroutine.resume(thread, ...)
  debug.sethook(thread)
  return thread, ok, first, second, os.clock() > deadline
end

return compile, run, line_of
