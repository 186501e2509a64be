-- OpenRouter's `reasoning_details`: the signed or encrypted reasoning of the model behind it, streamed in fragments.
local wire = require("wire")

local details = {}

local TEXT_FIELDS = { ["reasoning.text"] = "text", ["reasoning.summary"] = "summary" }

local function is_signed(detail) return (detail.signature or "") ~= "" end

local function is_claudes(detail) return wire.mentions(tostring(detail.format), "anthropic") end

-- Encrypted ones come whole, and may share an index with others. A signature ends its text.
local function open_one(gathered, fragment)
  for position = #gathered, 1, -1 do
    local open = gathered[position]
    if open.detail.type == fragment.type and open.detail.index == fragment.index then
      return TEXT_FIELDS[fragment.type] and not is_signed(open.detail) and open
    end
  end
end

function details.gather(state, fragments)
  state.details = state.details or {}
  for _, fragment in ipairs(fragments) do
    local open = open_one(state.details, fragment)
    if not open then
      open = { detail = {}, texts = {} }
      table.insert(state.details, open)
    end
    for name, value in pairs(fragment) do
      if name == TEXT_FIELDS[fragment.type] then table.insert(open.texts, value) end
      if value ~= "" or open.detail[name] == nil then open.detail[name] = value end
    end
  end
end

-- Those gathered since the last call, each in one piece.
function details.take(state)
  local gathered = state.details
  state.details = nil
  return wire.map(gathered, function(open)
    if open.texts[1] then open.detail[TEXT_FIELDS[open.detail.type]] = table.concat(open.texts) end
    return open.detail
  end)
end

-- Claude refuses its thinking unsigned, or after a change to what came before. Gemini refuses a call without its own.
function details.to_send(reasoning)
  return wire.map(reasoning and reasoning.blocks, function(detail)
    if not tostring(detail.type):find("^reasoning%.") then return nil end
    local is_unsigned = detail.type == "reasoning.text" and not is_signed(detail)
    if is_claudes(detail) and (reasoning.is_stale or is_unsigned) then return nil end
    return detail
  end)
end

return details
