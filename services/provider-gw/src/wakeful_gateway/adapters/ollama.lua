-- Ollama's own API. Its OpenAI-compatible one cannot set the window, and silently cuts a prompt that is longer.
local wire = require("wire")

local adapter = {
  base_url = "http://localhost:11434",
  key_header = "Authorization",
  key_prefix = "Bearer ",
  needs_key = false,
  stream = "lines",
  json_fields = { "arguments" },
  needs_context = true,
  sets_window = true,
  alternates = true,
  tool = wire.function_tool,
}

local EFFORTS = { minimal = "low", xhigh = "high", max = "high" }

function adapter.base_path(path) return (path:gsub("/v1$", ""):gsub("/api$", "")) .. "/api" end

local function call_of(call)
  return { id = call.id, ["function"] = { name = call.name, arguments = raw_json(call.arguments) } }
end

function adapter.message(message)
  local thinking = message.reasoning and message.reasoning.text
  return {
    {
      role = message.role,
      content = message.text,
      thinking = thinking ~= "" and thinking or nil,
      images = wire.map(message.pictures, function(picture) return picture.data end),
      tool_calls = wire.map(message.tool_calls, call_of),
      tool_name = message.tool_name,
      tool_call_id = message.tool_call_id,
    },
  }
end

function adapter.request(request)
  local messages = request.system ~= "" and { { role = "system", content = request.system } } or {}
  messages[#messages + 1] = request.messages
  return {
    path = "/chat",
    body = {
      model = request.model,
      messages = messages,
      tools = request.tools and { request.tools },
      options = { num_ctx = request.window_tokens, temperature = request.temperature },
      think = request.effort ~= "none" and (EFFORTS[request.effort] or request.effort),
      truncate = false, -- refuse a prompt that does not fit, rather than drop its oldest messages
      stream = true,
    },
  }
end

function adapter.chunk(line, state)
  if type(line) ~= "table" then return wire.stray(line) end
  if line.error then return { failure = adapter.failure(line) } end
  local message = line.message or {}
  local update = { text = message.content, reasoning = message.thinking }
  -- Calls come whole, on any line, and older servers do not number them.
  update.calls = wire.map(message.tool_calls, function(call)
    state.calls = (state.calls or 0) + 1
    return { index = state.calls, id = call.id, name = call["function"].name, arguments = call["function"].arguments }
  end)
  if line.done then
    update.done, update.finish = true, line.done_reason
    update.usage = {
      input_tokens = line.prompt_eval_count,
      output_tokens = line.eval_count,
      cached_tokens = line.prompt_eval_cached_count,
    }
  end
  return update
end

function adapter.failure(body)
  local message = wire.problem(body)
  local failure = { message = message }
  if message:find("^model .* not found") then
    failure.advice = "get it with `ollama pull`, or correct WAKEFUL_MODEL"
  elseif wire.mentions(message, "more system memory") then
    failure.advice = "lower WAKEFUL_WINDOW_TOKENS, or choose a smaller model"
  elseif wire.mentions(message, "usage limit") then -- its cloud's quota comes as a rate limit
    failure.kind = "quota"
  elseif wire.mentions(message, "error parsing tool call") then
    failure.kind = "bad_call"
  end
  return failure
end

function adapter.models_request() return { path = "/tags" } end

function adapter.models(body)
  return { models = wire.map(body.models, function(model) return { name = model.model or model.name } end) }
end

-- It gives a model no more than the length that it was trained for, whatever is asked.
function adapter.window_request(model) return { path = "/show", body = { model = model } } end

function adapter.window(body)
  local facts = body.model_info or {}
  return facts[tostring(facts["general.architecture"]) .. ".context_length"]
end

return adapter
