-- Small things that most wire formats need.
local wire = {}

-- A new list of what `convert` makes of each item, or nil if that is empty: an empty table would be sent as {}.
function wire.map(items, convert)
  local converted = {}
  for position, item in ipairs(items or {}) do converted[#converted + 1] = convert(item, position) end
  return converted[1] and converted
end

-- What a provider says that it has billed, in US dollars, from a `usage` in either of OpenAI's formats.
function wire.cost_in(usage)
  local ticks = tonumber(usage.cost_in_usd_ticks) -- xAI
  if ticks then return ticks / 1e10 end
  if type(usage.cost) == "table" then return usage.cost.total_cost end -- Perplexity
  -- With the owner's own key at the vendor, OpenRouter's cost is only its fee.
  local details = usage.is_byok == true and type(usage.cost_details) == "table" and usage.cost_details
  local upstream = details and tonumber(details.upstream_inference_cost)
  return upstream and upstream + (tonumber(usage.cost) or 0) or usage.cost
end

function wire.has_words(text) return text:find("%S") ~= nil end

-- Whether the text holds any of these lower-case phrases, in any case.
function wire.mentions(text, ...)
  text = text:lower()
  for _, phrase in ipairs({ ... }) do
    if text:find(phrase, 1, true) then return true end
  end
  return false
end

function wire.ends_with(text, ending) return text:sub(-#ending) == ending end

function wire.with_v1(path) return wire.ends_with(path, "/v1") and path or path .. "/v1" end

-- For one part of a path or a query.
function wire.escape(text)
  return (text:gsub("[^%w._~-]", function(character) return ("%%%02X"):format(character:byte()) end))
end

local ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

-- Nine letters and digits that depend on the text alone (FNV-1a), so that a call and its result map alike.
function wire.short_id(text)
  local hash = 0xcbf29ce484222325
  for position = 1, #text do hash = (hash ~ text:byte(position)) * 0x100000001b3 end
  hash = hash >> 1
  local id = ""
  for _ = 1, 9 do
    local digit = hash % #ALPHABET + 1
    id, hash = id .. ALPHABET:sub(digit, digit), hash // #ALPHABET
  end
  return id
end

-- The same for requests that begin alike, which a vendor then sends to the machine that has them cached.
function wire.cache_key(request) return "wakeful-" .. wire.short_id(request.system:sub(1, 1000)) end

-- Whether the name is that of a GPT of this version or a later one.
function wire.is_gpt_since(model, major, minor)
  local its_major, its_minor = model:match("gpt%-(%d)%f[%D]%.?(%d*)")
  its_major, its_minor = tonumber(its_major) or 0, tonumber(its_minor) or 0
  return its_major > major or its_major == major and its_minor >= minor
end

-- The update for a chunk that is not a JSON object. Some proxies send words as keep-alives; broken JSON is a hole.
function wire.stray(chunk)
  return tostring(chunk):find("^%s*{") and { failure = { message = "part of it is not valid JSON" } } or {}
end

local ESCAPES = { n = " ", r = " ", t = " " }

local function unescaped(kind, digits)
  local code = kind == "u" and #digits == 4 and tonumber(digits, 16)
  if not code then return (ESCAPES[kind] or kind) .. digits end
  return code >= 0xD800 and code <= 0xDFFF and "" or utf8.char(code)
end

-- The "message" of an error that is quoted as JSON text, or else all of the text.
local function message_in(text)
  local _, start = text:find('"message"%s*:%s*"')
  local stop = start and text:gsub("\\.", "__"):find('"', start + 1, true)
  return stop and text:sub(start + 1, stop - 1):gsub("\\(.)(%x?%x?%x?%x?)", unescaped) or text
end

-- OpenRouter says only "Provider returned error", and quotes that provider's answer beside it.
local function upstream_cause(metadata)
  local raw = type(metadata) == "table" and metadata.raw
  local cause = type(raw) == "table" and wire.problem(raw) or type(raw) == "string" and message_in(raw) or ""
  if cause == "" then return nil end
  return type(metadata.provider_name) == "string" and metadata.provider_name .. ": " .. cause or cause
end

-- The words of an error body, and the object that holds them, from any of the usual shapes.
function wire.problem(body)
  if type(body) == "table" then body = body[1] or body end
  local problem = type(body) == "table" and body.error or body
  if type(problem) ~= "table" then return tostring(problem or ""), {} end
  local message = upstream_cause(problem.metadata) or problem.message or problem.detail
  if type(message) == "table" then -- validation errors, as FastAPI lists them
    local first = (type(message.detail) == "table" and message.detail or message)[1]
    message = type(first) == "table" and first.msg
  end
  return type(message) == "string" and message or "", problem
end

-- The HTTP status that an error names, if it came inside a stream or a 200.
function wire.inner_status(problem, status)
  local code = type(problem.code) == "number" and math.tointeger(problem.code) or 0
  return (status or 200) == 200 and code >= 400 and code <= 599 and code or nil
end

-- A tool as OpenAI declares it.
function wire.function_tool(tool)
  return {
    type = "function",
    ["function"] = { name = tool.name, description = tool.description, parameters = raw_json(tool.parameters) },
  }
end

return wire
