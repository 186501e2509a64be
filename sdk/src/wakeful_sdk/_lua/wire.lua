-- Values on their way to and from Python, as a subset of MessagePack: only the widest form of each type, and extensions
-- for media, outside text, integers beyond 64 bits and functions. Only strings cross, so no Python object can be reached.
--
-- A table cannot say whether it is an empty list or an empty object, nor in what order its keys came. `shapes` remembers
-- that beside the table, so that what a script leaves alone comes back as it was.

local _ENV = ...

local pack, unpack, concat, sort = string.pack, string.unpack, table.concat, table.sort
local math_type, huge, utf8_len = math.type, math.huge, utf8.len

local DEPTH_LIMIT, VALUE_LIMIT = 100, 2000000
local NULL, FALSE, TRUE, BYTES, EXTENSION, FLOAT, INTEGER, TEXT, LIST, OBJECT =
  0xC0, 0xC2, 0xC3, 0xC6, 0xC9, 0xCB, 0xD3, 0xDB, 0xDD, 0xDF
local MEDIA, LONG_INTEGER, FUNCTION, UNTRUSTED = 1, 2, 3, 4

local wire = { functions = {} }
local shapes = setmetatable({}, { __mode = "k" }) -- "list", "media", "untrusted", "long integer", "null", or an object's keys

local function shaped(value, shape)
  shapes[value] = shape
  return value
end

local function opaque(text, shape)
  return shaped(setmetatable({}, { __tostring = function() return text end, __metatable = false }), shape)
end

local null = opaque("null", "null")
wire.null = null

function wire.list(items) return shaped(items or {}, "list") end

function wire.media(data, mime, name)
  return shaped({ data = data, mime = mime or "application/octet-stream", name = name }, "media")
end

function wire.untrusted(text) return opaque(text, "untrusted") end

local function read(data, at)
  local tag, size
  tag, at = unpack("B", data, at)
  if tag == BYTES then return unpack(">s4", data, at) end
  if tag == INTEGER then return unpack(">i8", data, at) end
  if tag == FLOAT then return unpack(">d", data, at) end
  if tag == NULL then return null, at end
  if tag == TRUE or tag == FALSE then return tag == TRUE, at end
  size, at = unpack(">I4", data, at)
  if tag == LIST then
    local list = {}
    for index = 1, size do list[index], at = read(data, at) end
    return shaped(list, "list"), at
  elseif tag == OBJECT then
    local object, keys = {}, {}
    for index = 1, size do
      keys[index], at = read(data, at)
      object[keys[index]], at = read(data, at)
    end
    return shaped(object, keys), at
  elseif unpack("B", data, at) == MEDIA then
    local fields, after = read(data, at + 1)
    return wire.media(fields[1], fields[2], fields[3] ~= null and fields[3] or nil), after
  end
  local digits, after = unpack("c" .. size, data, at + 1)
  return opaque(digits, "long integer"), after
end

function wire.unpack(data) return table.unpack((read(data, 1))) end

-- Holds what has been written, the tables that are open, and the keys that lead to the value in hand.
local Writer = {}
Writer.__index = Writer

function Writer:put(piece) self[#self + 1] = piece end

function Writer:extension(code, payload) self:put(pack(">BI4B", EXTENSION, #payload, code) .. payload) end

function Writer:refuse(problem)
  local place = self.what
  for depth = 1, math.min(#self.path, 8) do
    local key = self.path[depth]
    place = place .. (type(key) == "string" and "." .. key or "[" .. key .. "]")
  end
  error(place .. (#self.path > 8 and "... " or " ") .. problem, 0)
end

function Writer:text(text, problem)
  if not utf8_len(text) then self:refuse(problem) end
  self:put(pack(">Bs4", TEXT, text))
end

function Writer:media(media)
  if type(media.data) ~= "string" or type(media.mime) ~= "string" or type(media.name or "") ~= "string" then
    self:refuse("is media whose data, mime or name is not a string")
  end
  local name = media.name and pack(">Bs4", TEXT, media.name) or pack("B", NULL)
  self:extension(MEDIA, pack(">BI4Bs4Bs4", LIST, 3, BYTES, media.data, TEXT, media.mime) .. name)
end

-- An object's keys: those that it came with in their order, then the others sorted. Nil for a list.
function Writer:keys_of(value)
  local shape, names, length, highest = shapes[value], {}, 0, 0
  for key in next, value do
    if type(key) == "string" then
      names[key] = true
    elseif math_type(key) == "integer" and key > 0 then
      length, highest = length + 1, math.max(highest, key)
    else
      self:refuse("has the key " .. tostring(key) .. ", which is neither a string nor a place in a list")
    end
  end
  if length > 0 and next(names) then self:refuse("is both a list and a table of names") end
  if highest > length then self:refuse("is a list with holes; fill them with plugin.json.null") end
  if length > 0 or (shape == "list" and not next(names)) then return nil end

  local keys, added = {}, {}
  for _, key in ipairs(type(shape) == "table" and shape or {}) do
    if names[key] then keys[#keys + 1], names[key] = key, nil end
  end
  for key in next, names do added[#added + 1] = key end
  sort(added)
  return table.move(added, 1, #added, #keys + 1, keys)
end

function Writer:table(value)
  local depth = #self.path + 1
  if self.open[value] then self:refuse("is a table that contains itself") end
  if depth > DEPTH_LIMIT then self:refuse("is nested over " .. DEPTH_LIMIT .. " deep") end
  self.open[value] = true
  local keys = self:keys_of(value)
  local size = rawlen(keys or value)
  self:put(pack(">BI4", keys and OBJECT or LIST, size))
  for index = 1, size do
    local key = keys and keys[index] or index
    if keys then self:text(key, "has a key that is not UTF-8") end
    self.path[depth] = key
    self:value(rawget(value, key))
    self.path[depth] = nil
  end
  self.open[value] = nil
end

function Writer:value(value)
  local kind, shape = math_type(value) or type(value), shapes[value]
  self.count = self.count + 1
  if self.count > VALUE_LIMIT then self:refuse("is past the limit of " .. VALUE_LIMIT .. " values") end
  if kind == "string" then
    self:text(value, "is not UTF-8; bytes go in plugin.media")
  elseif kind == "integer" then
    self:put(pack(">Bi8", INTEGER, value))
  elseif kind == "float" then
    if not (-huge < value and value < huge) then self:refuse("is not a finite number") end
    self:put(pack(">Bd", FLOAT, value))
  elseif kind == "boolean" then
    self:put(pack("B", value and TRUE or FALSE))
  elseif kind == "nil" or shape == "null" then
    self:put(pack("B", NULL))
  elseif shape == "media" then
    self:media(value)
  elseif shape == "long integer" then
    self:extension(LONG_INTEGER, tostring(value))
  elseif shape == "untrusted" then
    if not utf8_len(tostring(value)) then self:refuse("is not UTF-8; bytes go in plugin.media") end
    self:extension(UNTRUSTED, tostring(value))
  elseif kind == "table" then
    self:table(value)
  elseif kind == "function" and self.takes_function then
    wire.functions[#wire.functions + 1] = value
    self:extension(FUNCTION, tostring(#wire.functions))
  else
    self:refuse("is a " .. kind .. ", which is not data")
  end
end

local function write(name_of, takes_functions, ...)
  local values = table.pack(...)
  local writer = setmetatable({ pack(">BI4", LIST, values.n), path = {}, open = {}, count = 0 }, Writer)
  for index = 1, values.n do
    writer.what = name_of(index)
    writer.takes_function = takes_functions and type(values[index]) == "function"
    writer:value(values[index])
  end
  return concat(writer)
end

-- These raise an error that gives the path to what cannot be packed.
function wire.pack_arguments(...) return write(function(index) return "argument#" .. index end, true, ...) end

function wire.pack_results(what, ...) return write(function() return what end, false, ...) end

return wire
