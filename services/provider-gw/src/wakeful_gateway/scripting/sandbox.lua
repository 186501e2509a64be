-- Loads an adapter with nothing but pure functions in reach, and calls it under a time limit.
local source, name, limit_s, module_sources = ...
local clock, getinfo, sethook = os.clock, debug.getinfo, debug.sethook
local create, resume, yield = coroutine.create, coroutine.resume, coroutine.yield

local function copy(library, names)
  local allowed = {}
  for key in names:gmatch("%S+") do allowed[key] = library[key] end
  return allowed
end

-- No pcall or coroutine, which could catch the time limit's error. No setmetatable: finalisers run without hooks.
local environment = copy(_G, "assert error ipairs next pairs select tonumber tostring type")
environment.math = copy(math, "abs ceil floor fmod huge max min tointeger type")
environment.string = copy(string, "byte char find format gmatch gsub len lower match rep reverse sub upper")
environment.table = copy(table, "concat insert move pack remove sort unpack")
environment.utf8 = copy(utf8, "char codepoint codes len offset")
getmetatable("").__index = copy(string, "byte find format gmatch gsub len lower match rep reverse sub upper")

-- Marks text that is JSON already. A Lua table cannot tell [] from {}, or hold a null.
function environment.raw_json(text) return { ["$json"] = text } end

local modules = {}
function environment.require(module)
  if modules[module] == nil then
    local text = module_sources[module] or error("there is no bundled module " .. tostring(module), 2)
    modules[module] = assert(load(text, "@bundled/" .. module .. ".lua", "t", environment))()
  end
  return modules[module]
end

local deadline
local function check_time()
  if clock() > deadline then error("ran for over " .. limit_s .. " s", 2) end
end

-- Lua gives no line for a lack of memory, and only the module's for an error in one. A dead thread keeps its stack.
local function located(thread, problem)
  problem = tostring(problem)
  if problem:sub(1, #name + 1) == name .. ":" then return problem end
  for level = 0, 100 do
    local frame = getinfo(thread, level, "Sl")
    if not frame then break end
    if frame.source == "@" .. name then return name .. ":" .. frame.currentline .. ": " .. problem end
  end
  return problem
end

local function serve(action, ...) return serve(yield((action(...)))) end

local thread -- lasts until a call fails
local reserve -- memory that is given up then, to make room for finding the line
local function limited(action, ...)
  if not thread then
    reserve, thread = string.rep(" ", 32768), create(serve)
    sethook(thread, check_time, "", 10000)
  end
  deadline = clock() + limit_s
  local ok, result = resume(thread, action, ...)
  if ok then return true, result end
  local dead = thread
  thread, reserve = nil, nil
  result, dead = located(dead, result), nil
  collectgarbage()
  return false, result
end

local chunk, problem = load(source, "@" .. name, "t", environment)
local ok, adapter = false, problem
if chunk then ok, adapter = limited(chunk) end
return ok, adapter, limited
