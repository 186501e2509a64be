-- Mistral.
local wire = require("wire")

local adapter = require("chat_completions")({
  base_url = "https://api.mistral.ai",
  base_path = wire.with_v1,
  needs_context = true,
  asks_for_usage = false, -- it refuses fields that it does not know, and sends usage unasked
  binds_reasoning = false, -- it wants its thinking back in later turns too
  efforts = { minimal = "none", low = "high", medium = "high", xhigh = "high", max = "high" }, -- most have only two
})

-- It takes only ids of nine letters or digits.
function adapter.call_id(id) return #id == 9 and not id:find("%W") and id or wire.short_id(id) end

local function content_with_thinking(message)
  local signed = message.reasoning.blocks[1] or {}
  local thinking = { { type = "text", text = message.reasoning.text } }
  local content = { { type = "thinking", thinking = thinking, signature = signed.signature } }
  if message.text ~= "" then content[2] = { type = "text", text = message.text } end
  return content
end

local convert = adapter.message
function adapter.message(message)
  local turns = convert(message)
  if message.role == "tool" then turns[1].name = message.tool_name end
  if message.reasoning and message.reasoning.text ~= "" then turns[1].content = content_with_thinking(message) end
  -- It refuses a user's turn straight after a tool's.
  if message.role == "user" and message.previous_role == "tool" then
    table.insert(turns, 1, { role = "assistant", content = "I have the results." })
  end
  return turns
end

local make_request = adapter.request
function adapter.request(request)
  local http = make_request(request)
  if not request.is_plain then http.body.prompt_cache_key = wire.cache_key(request) end
  return http
end

local function text_in(parts)
  return table.concat(wire.map(parts, function(part) return part.type == "text" and part.text or nil end) or {})
end

local read_chunk = adapter.chunk
function adapter.chunk(chunk, state)
  local update = read_chunk(chunk, state)
  if update.finish == "model_length" then update.finish = "length" end
  for _, call in ipairs(update.calls or {}) do
    if call.id == "null" then call.id = nil end -- how it writes a missing id
  end
  if type(update.text) == "table" then -- reasoning models send a list of parts
    local parts = update.text
    update.text = text_in(parts)
    for _, part in ipairs(parts) do
      if part.type == "thinking" then update.reasoning = (update.reasoning or "") .. text_in(part.thinking) end
      if part.signature then update.reasoning_blocks = { { signature = part.signature } } end
    end
  end
  return update
end

local read_failure = adapter.failure
function adapter.failure(body, status)
  local failure = read_failure(body, status)
  if wire.mentions(failure.message, "prompt_cache_key") then failure.kind = "bad_option" end
  -- After a change of model, the new one may not take the old one's thinking.
  if (status == 400 or status == 422) and wire.mentions(failure.message, "think", "reasoning") then
    failure.kind = failure.kind or "bad_reasoning"
  end
  return failure
end

return adapter
