-- OpenRouter. Its errors and reasoning details are in chat_completions, since it is often reached by its URL alone.
local wire = require("wire")

local adapter = require("chat_completions")({
  base_url = "https://openrouter.ai/api/v1",
  base_path = function(path) return wire.with_v1(path == "" and "/api" or path) end,
  needs_context = true,
  marks_replies = false,
})

local CACHE_MARKER = { type = "ephemeral" }

-- These cache only up to a marker, which OpenRouter puts in each vendor's form. Other models cache by themselves.
local function takes_markers(asked)
  return not asked.is_plain and (asked.model:find("^~?anthropic/") or wire.is_gpt_since(asked.model, 5, 6))
end

local function as_parts(turn, is_marked)
  if type(turn.content) == "string" then turn.content = { { type = "text", text = turn.content } } end
  local first = turn.content[1]
  if is_marked and first.type == "text" then first.cache_control = CACHE_MARKER end
end

local convert = adapter.message
function adapter.message(message)
  local turns = convert(message)
  if message.role ~= "assistant" and takes_markers(message) then
    as_parts(turns[1], message.is_cache_point or message.was_cache_point)
  end
  return turns
end

local make_request = adapter.request
function adapter.request(request)
  local http = make_request(request)
  if request.system ~= "" and takes_markers(request) then as_parts(http.body.messages[1], true) end
  return http
end

local read_failure = adapter.failure
function adapter.failure(body, status)
  local failure = read_failure(body, status)
  if wire.mentions(failure.message, "cache_control", "prompt_cache") then failure.kind = "bad_option" end
  return failure
end

return adapter
