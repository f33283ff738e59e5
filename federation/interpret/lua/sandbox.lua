-- Runs untrusted scripts. Each call gets fresh globals that hold only what is listed here.

local kube, note_line, on_clock, with_ordered_tables = ...

local SOURCE = "=script"
local GLOBALS = {
  "_VERSION", "assert", "error", "ipairs", "next", "select", "tonumber", "tostring", "type", "unpack",
}
-- No hook fires inside these, so the line is reported before one begins.
local UNHOOKED = {}
for _, name in ipairs({ "find", "match", "gmatch", "gsub", "rep" }) do UNHOOKED[string[name]] = true end

-- Strings lend the real library's functions as methods.
string.dump = nil

-- The sandbox's functions that raise errors. A tail call to one takes the script's line off the stack.
local RAISERS = {}

local deadline, noted, called_at

local function raiser(call)
  RAISERS[call] = true
  return call
end

-- Karmada's is Go's, where %s and %v take a value of any type.
local format = string.format
string.format = raiser(function(pattern, ...)
  local values, index = { ... }, 0
  local plain = string.gsub(pattern, "(%%[-+ #.%d]*)(.)", function(flags, verb)
    if verb == "%" then return end
    index = index + 1
    if verb ~= "s" and verb ~= "v" then return end
    values[index] = tostring(values[index])
    return flags .. "s"
  end)
  return (format(plain, unpack(values, 1, index)))
end)

local function copy(library)
  local fresh = {}
  for name, value in pairs(library) do fresh[name] = value end
  return fresh
end

-- For each table that a script made, its string keys in order of arrival, and as a set. See ordering.py.
local arrivals = setmetatable({}, { __mode = "k" })

local function note_key(holder, key)
  local keys = arrivals[holder] or {}
  if not keys[key] then keys[#keys + 1], keys[key], arrivals[holder] = key, true, keys end
end

local TRACKED = {
  __newindex = function(holder, key, value)
    rawset(holder, key, value)
    if value ~= nil and type(key) == "string" then note_key(holder, key) end
  end,
}

local function ordered(holder, written)
  for index = 1, #written do
    if holder[written[index]] ~= nil then note_key(holder, written[index]) end
  end
  return setmetatable(holder, TRACKED)
end

local function ordered_pairs(holder)
  local known = arrivals[holder]
  if not known then return pairs(holder) end
  local keys, index = {}, 0
  for key in next, holder do
    if type(key) ~= "string" or not known[key] then keys[#keys + 1] = key end
  end
  for position = 1, #known do keys[#keys + 1] = known[position] end
  return function()
    while index < #keys do
      index = index + 1
      local value = rawget(holder, keys[index])
      if value ~= nil then return keys[index], value end
    end
  end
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
    return
  end
  local called = debug.getinfo(2, "f").func
  if RAISERS[called] then
    called_at = line_of(coroutine.running())
  elseif UNHOOKED[called] then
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

local guarded_pcall = raiser(function(...) return unless_stopped(pcall(...)) end)

local guarded_xpcall = raiser(function(body, handler)
  -- A real handler would run inside the hook that raised the error, where no hook can stop it.
  local function finish(ok, ...)
    if ok then return true, ... end
    return false, (handler(...))
  end
  return finish(unless_stopped(pcall(body)))
end)

local modules
local guarded_require = raiser(function(name)
  return modules[name] or error("there is no module " .. tostring(name) .. "; the only one to require is kube", 0)
end)

local function reading_clock(read)
  return raiser(function(...)
    on_clock()
    return read(...)
  end)
end

-- Python's functions stay behind closures, and report failure by value, so that no Python object reaches a script.
local kube_library = {}
for name, call in pairs(kube) do
  kube_library[name] = raiser(function(...)
    local ok, result = call(...)
    if not ok then error("kube." .. name .. ": " .. result, 0) end
    return result
  end)
end
local os_library = { time = reading_clock(os.time), date = reading_clock(os.date) }

local function new_globals()
  local globals = { string = copy(string), table = copy(table), math = copy(math), os = copy(os_library) }
  modules = copy(globals)
  modules.kube = copy(kube_library)
  for _, name in ipairs(GLOBALS) do globals[name] = _G[name] end
  globals._G, globals.__ordered, globals.pairs = globals, ordered, ordered_pairs
  globals.print = function() end
  globals.pcall, globals.xpcall, globals.require = guarded_pcall, guarded_xpcall, guarded_require
  return globals
end

local function compile(source)
  if source:byte(1) == 27 then return nil, "compiled code is not accepted; give the source" end
  local chunk, problem = loadstring(source, SOURCE)
  return chunk and (loadstring(with_ordered_tables(source), SOURCE) or chunk), problem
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
  deadline, noted, called_at = os.clock() + seconds, nil, nil
  debug.sethook(thread, hook, "c", 10000)
  local ok, first, second = coroutine.resume(thread, ...)
  debug.sethook(thread)
  return thread, ok, first, second, os.clock() > deadline
end

return compile, run, function(thread) return line_of(thread) or called_at end
