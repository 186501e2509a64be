-- Google's Gemini API: generateContent.
local wire = require("wire")
local reduce_schema = require("gemini_schema")

local adapter = {
  base_url = "https://generativelanguage.googleapis.com",
  key_header = "x-goog-api-key",
  json_fields = { "args" },
  merge_field = "parts", -- all of a turn's results must be in the one turn after it
  needs_context = true,
}

local NO_SIGNATURE = "skip_thought_signature_validator" -- Google's placeholder for calls that Gemini did not make
local BAD_CALLS = { MALFORMED_FUNCTION_CALL = true, UNEXPECTED_TOOL_CALL = true }
local FAILED_FINISHES = { OTHER = true, MALFORMED_RESPONSE = true }
local FINISHES = { STOP = "stop", MAX_TOKENS = "length", CONTINUATION = "length", TOO_MANY_TOOL_CALLS = "length" }
local FILTERS =
  "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY ESCALATION PUP_LIMITED_DISABLED"
for reason in FILTERS:gmatch("%S+") do FINISHES[reason] = "content_filter" end

function adapter.base_path(path) return path:find("/v1%w*$") and path or path .. "/v1beta" end

local function parts_of(message)
  if message.role == "tool" then
    local name = message.tool_name or "unknown"
    return { { functionResponse = { id = message.tool_call_id, name = name, response = { output = message.text } } } }
  end
  local parts = {}
  if wire.has_words(message.text) then
    local signed = message.reasoning and message.reasoning.blocks[#message.reasoning.blocks] or {}
    parts[1] = { text = message.text, thoughtSignature = signed.thoughtSignature }
  end
  for _, picture in ipairs(message.pictures) do
    parts[#parts + 1] = { inlineData = { mimeType = picture.mime, data = picture.data } }
  end
  for position, call in ipairs(message.tool_calls) do
    parts[#parts + 1] = {
      functionCall = { id = call.id, name = call.name, args = raw_json(call.arguments) },
      thoughtSignature = call.signature or position == 1 and NO_SIGNATURE or nil, -- only a turn's first is signed
    }
  end
  return parts
end

function adapter.message(message)
  local turn = { role = message.role == "assistant" and "model" or "user", parts = parts_of(message) }
  if message.role == "tool" then turn.group = "results" end -- it refuses them in one turn with the user's words
  if turn.role == "model" and not message.previous_role then -- a call must follow a user's turn
    return { { role = "user", parts = { { text = "(The conversation begins.)" } } }, turn }
  end
  return { turn }
end

-- Every schema within a reduced one, itself included.
local function nodes_of(schema, nodes)
  nodes[#nodes + 1] = schema
  for _, children in ipairs({ schema.properties or {}, schema.anyOf or {}, { schema.items } }) do
    for _, child in pairs(children) do nodes_of(child, nodes) end
  end
  return nodes
end

local function is_free_form(schema) return schema.type == "object" and not schema.properties end

-- In `parameters` it refuses an object with no properties, at any depth. Only JSON Schema can say "any object".
function adapter.tool(tool)
  local declared, schema = { name = tool.name, description = tool.description }, reduce_schema(tool.schema)
  if not schema.properties then return declared end
  local nodes = nodes_of(schema, {})
  if not wire.map(nodes, function(node) return is_free_form(node) or nil end) then
    declared.parameters = schema
    return declared
  end
  for _, node in ipairs(nodes) do
    node.additionalProperties = is_free_form(node) or nil
    if node.nullable and node.anyOf then table.insert(node.anyOf, { type = "null" }) end
    if node.nullable and node.type then node.type = { node.type, "null" } end
    node.nullable = nil
  end
  declared.parametersJsonSchema = schema
  return declared
end

local function model_path(model) return "/models/" .. wire.escape((model:gsub("^models/", ""))) end

local function thinking_of(effort)
  if effort == "none" then return { thinkingBudget = 0 } end
  return effort and { thinkingLevel = effort == "max" and "XHIGH" or effort:upper() }
end

function adapter.request(request)
  local config = { temperature = request.temperature, thinkingConfig = thinking_of(request.effort) }
  return {
    path = model_path(request.model) .. ":streamGenerateContent?alt=sse",
    body = {
      systemInstruction = wire.has_words(request.system) and { parts = { { text = request.system } } } or nil,
      contents = { request.messages },
      tools = request.tools and { { functionDeclarations = { request.tools } } },
      generationConfig = next(config) and config,
    },
  }
end

local function usage_of(usage)
  return {
    input_tokens = usage.promptTokenCount,
    output_tokens = (tonumber(usage.candidatesTokenCount) or 0) + (tonumber(usage.thoughtsTokenCount) or 0),
    cached_tokens = usage.cachedContentTokenCount,
  }
end

local function add_part(update, part, state)
  local call, signature = part.functionCall, part.thoughtSignature
  if call then -- always whole, and with no index
    state.calls, update.calls = (state.calls or 0) + 1, update.calls or {}
    local whole = { index = state.calls, id = call.id, name = call.name, arguments = call.args, signature = signature }
    table.insert(update.calls, whole)
    return
  end
  local field = part.thought and "reasoning" or "text"
  update[field] = (update[field] or "") .. (part.text or "")
  if signature then update.reasoning_blocks = { { thoughtSignature = signature } } end
end

local function failure_in(candidate)
  local reason = candidate.finishReason
  if BAD_CALLS[reason] then return { kind = "bad_call", message = candidate.finishMessage or reason } end
  if reason == "MISSING_THOUGHT_SIGNATURE" then return { kind = "bad_reasoning", message = reason } end
  if FAILED_FINISHES[reason] then return { message = "it stopped with " .. reason } end
end

function adapter.chunk(chunk, state)
  if type(chunk) ~= "table" then return wire.stray(chunk) end
  if chunk.error then return { failure = adapter.failure(chunk) } end
  local blocked = chunk.promptFeedback and chunk.promptFeedback.blockReason
  if blocked then
    return { failure = { message = "the request was blocked (" .. blocked .. ")", advice = "ask in other words" } }
  end

  local candidate, usage = chunk.candidates and chunk.candidates[1] or {}, chunk.usageMetadata
  local update = {
    finish = FINISHES[candidate.finishReason] or candidate.finishReason,
    failure = failure_in(candidate),
    usage = usage and usage.promptTokenCount and usage_of(usage),
  }
  for _, part in ipairs(candidate.content and candidate.content.parts or {}) do add_part(update, part, state) end
  return update
end

-- A wrong key is a 400, and the time to wait is in the body.
function adapter.failure(body, status)
  local message, problem = wire.problem(body)
  local failure = { message = message, status = wire.inner_status(problem, status) }
  if wire.mentions(message, "thought signature", "thought_signature") then failure.kind = "bad_reasoning" end
  if wire.mentions(message, "api key not valid", "api key expired") then failure.kind = "bad_key" end
  for _, detail in ipairs(type(problem.details) == "table" and problem.details or {}) do
    if detail.reason == "API_KEY_INVALID" then failure.kind = "bad_key" end
    if detail.retryDelay then failure.retry_after_s = tonumber(detail.retryDelay:match("^[%d.]*")) end
    for _, violation in ipairs(detail.violations or {}) do
      if wire.mentions(violation.quotaId or "", "perday") then failure.kind = "quota" end
    end
  end
  return failure
end

function adapter.models_request(listing)
  return { path = "/models?pageSize=1000" .. (listing.cursor and "&pageToken=" .. wire.escape(listing.cursor) or "") }
end

local function model_of(model)
  local methods = model.supportedGenerationMethods
  if methods and not wire.mentions(table.concat(methods, " "), "generatecontent") then return nil end
  return { name = model.name:gsub("^models/", ""), window_tokens = model.inputTokenLimit }
end

function adapter.models(body) return { models = wire.map(body.models, model_of), cursor = body.nextPageToken } end

function adapter.window_request(model) return { path = model_path(model) } end

function adapter.window(body) return body.inputTokenLimit end

return adapter
