-- Anthropic's Messages API.
local wire = require("wire")

local adapter = {
  base_url = "https://api.anthropic.com",
  base_path = wire.with_v1,
  key_header = "x-api-key",
  headers = { ["anthropic-version"] = "2023-06-01" },
  json_fields = { "input" },
  merge_field = "content", -- all of a turn's results must be in the one turn after it
  needs_context = true,
  binds_reasoning = true,
}

local OUTPUT_LIMIT_TOKENS = 32000 -- a limit is required, and thinking counts towards it
local DEEP_OUTPUT_LIMIT_TOKENS = 64000 -- for the highest efforts; every current model allows it
local BUDGETS_TOKENS = { minimal = 1024, low = 2048, medium = 8192, high = 16384, xhigh = 32768, max = 49152 }
local CACHE_MARKER = { type = "ephemeral" }
local FINISHES = { max_tokens = "length", model_context_window_exceeded = "length", refusal = "content_filter" }

-- Other providers' ids may hold characters that it refuses.
local function call_id(id) return id:find("^[%w_-]+$") and id or "toolu_" .. wire.short_id(id) end

local function is_whole(block)
  if block.type == "redacted_thinking" then return (block.data or "") ~= "" end
  return block.type == "thinking" and block.thinking ~= nil and (block.signature or "") ~= ""
end

local function blocks_of(message)
  if message.role == "tool" then
    return { { type = "tool_result", tool_use_id = call_id(message.tool_call_id or ""), content = message.text } }
  end
  local blocks = {}
  for _, block in ipairs(message.reasoning and not message.reasoning.is_stale and message.reasoning.blocks or {}) do
    if is_whole(block) then blocks[#blocks + 1] = block end
  end
  for _, picture in ipairs(message.pictures) do
    local source = { type = "base64", media_type = picture.mime, data = picture.data }
    blocks[#blocks + 1] = { type = "image", source = source }
  end
  if wire.has_words(message.text) then blocks[#blocks + 1] = { type = "text", text = message.text } end
  for _, call in ipairs(message.tool_calls) do
    local input = raw_json(call.arguments)
    blocks[#blocks + 1] = { type = "tool_use", id = call_id(call.id), name = call.name, input = input }
  end
  return blocks
end

function adapter.message(message)
  local turn = { role = message.role == "assistant" and "assistant" or "user", content = blocks_of(message) }
  -- It looks back only 20 blocks from a marker, so after a long turn the cache is found at the old one.
  if message.is_cache_point or message.was_cache_point then turn.content[#turn.content].cache_control = CACHE_MARKER end
  if turn.role == "assistant" and not message.previous_role then -- the user must speak first
    return { { role = "user", content = { { type = "text", text = "(The conversation begins.)" } } }, turn }
  end
  return { turn }
end

function adapter.tool(tool)
  local schema = tool.parameters
  if not tool.schema.type then -- which it requires
    schema = '{"type":"object"' .. (schema == "{}" and "}" or "," .. schema:sub(2))
  end
  return { name = tool.name, description = tool.description, input_schema = raw_json(schema) }
end

local function add_effort(body, effort)
  if effort == "xhigh" or effort == "max" then body.max_tokens = DEEP_OUTPUT_LIMIT_TOKENS end
  if effort == "none" then
    body.thinking = { type = "disabled" }
  elseif body.model:find("^claude%-%a+%-4%-5") then -- the last generation without adaptive thinking
    body.thinking = { type = "enabled", budget_tokens = BUDGETS_TOKENS[effort] }
  else
    body.thinking, body.output_config = { type = "adaptive" }, { effort = effort == "minimal" and "low" or effort }
  end
end

function adapter.request(request)
  local body = {
    model = request.model,
    max_tokens = OUTPUT_LIMIT_TOKENS,
    messages = { request.messages },
    tools = request.tools and { request.tools },
    temperature = request.temperature,
    stream = true,
  }
  if wire.has_words(request.system) then
    -- The cached prefix runs tools, system, messages, so this marker covers the tools too.
    body.system = { { type = "text", text = request.system, cache_control = CACHE_MARKER } }
  end
  if request.effort then add_effort(body, request.effort) end
  return { path = "/messages", body = body }
end

-- Counts come at the start and again at the end, when some may be missing. Its input leaves out the cached tokens.
local function usage_of(usage, state)
  state.usage = state.usage or {}
  local counts = state.usage
  for name, count in pairs(usage or {}) do counts[name] = tonumber(count) or counts[name] end
  local read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
  return {
    input_tokens = (counts.input_tokens or 0) + read + written,
    output_tokens = counts.output_tokens,
    cached_tokens = read,
    cache_write_tokens = written,
  }
end

-- By type of event. `state[index]` is the block in progress.
local events = {}

function events.message_start(event, state) return { usage = usage_of(event.message.usage, state) } end

function events.content_block_start(event, state)
  local block = event.content_block
  state[event.index] = { start = block, thinking = { block.thinking }, signature = { block.signature } }
  if block.type == "tool_use" then return { calls = { { index = event.index, id = block.id, name = block.name } } } end
  return { text = block.text }
end

function events.content_block_delta(event, state)
  local delta, open = event.delta, state[event.index]
  if delta.type == "text_delta" then return { text = delta.text } end
  if not open then return {} end
  if delta.type == "thinking_delta" then table.insert(open.thinking, delta.thinking) end
  if delta.type == "signature_delta" then table.insert(open.signature, delta.signature) end
  if delta.type == "input_json_delta" and open.start.type == "tool_use" and delta.partial_json ~= "" then
    open.has_arguments = true
    return { calls = { { index = event.index, arguments = delta.partial_json } } }
  end
end

-- Thinking is kept only once its block has ended, so that no signature is stored cut.
function events.content_block_stop(event, state)
  local open = state[event.index] or { start = {} }
  local block = open.start
  state[event.index] = nil
  if block.type == "thinking" then
    block.thinking, block.signature = table.concat(open.thinking), table.concat(open.signature)
  end
  -- Blocks go back at the start of their turn, where one that followed text or a call would not be valid.
  if is_whole(block) then return { reasoning_blocks = not state.has_spoken and { block } or nil } end
  state.has_spoken = state.has_spoken or block.type == "text" or block.type == "tool_use"
  -- Some compatible servers send a call whole, at its start.
  if block.type == "tool_use" and not open.has_arguments and block.input ~= "{}" then
    return { calls = { { index = event.index, arguments = block.input } } }
  end
end

function events.message_delta(event, state)
  local reason = event.delta.stop_reason
  return { finish = FINISHES[reason] or reason, usage = usage_of(event.usage, state) }
end

function events.message_stop() return { done = true } end

function adapter.chunk(event, state)
  if type(event) ~= "table" then return wire.stray(event) end
  if event.error then return { failure = adapter.failure(event) } end
  return events[event.type] and events[event.type](event, state)
end

function adapter.failure(body, status)
  local message, problem = wire.problem(body)
  local failure = { message = message, status = not status and problem.type == "invalid_request_error" and 400 or nil }
  -- An empty balance comes as an invalid request.
  if problem.type == "billing_error" or wire.mentions(message, "credit balance", "usage limits") then
    failure.kind = "quota"
  elseif problem.type == "authentication_error" then
    failure.kind = "bad_key"
  elseif problem.type == "invalid_request_error" and wire.mentions(message, "thinking", "signature") then
    failure.kind = "bad_reasoning"
  end
  return failure
end

function adapter.models_request(listing)
  return { path = "/models?limit=1000" .. (listing.cursor and "&after_id=" .. wire.escape(listing.cursor) or "") }
end

local function model_of(model)
  if model.lifecycle == "retired" then return nil end
  return {
    name = model.id,
    window_tokens = model.max_input_tokens or model.meta and model.meta.n_ctx, -- llama.cpp
    retires_on = model.retires_at,
    is_deprecated = model.lifecycle == "deprecated",
  }
end

function adapter.models(body)
  return { models = wire.map(body.data, model_of), cursor = body.has_more and body.last_id or nil }
end

-- Aliases are not in the list, but this resolves them.
function adapter.window_request(model) return { path = "/models/" .. wire.escape(model) } end

function adapter.window(body) return body.max_input_tokens end

return adapter
