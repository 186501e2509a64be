-- OpenAI's Chat Completions, which most vendors and local servers also serve.
-- Returns a function that makes an adapter from a table of what differs. docs/adapters.md lists the options.
local wire = require("wire")
local details = require("reasoning_details")

local ID_LIMIT = 40
local FAILED_FINISHES = { error = true, insufficient_system_resource = true }
local SPENT_QUOTAS = { insufficient_quota = true, exceeded_current_quota_error = true }

local function user_content(message)
  if not message.pictures[1] then return message.text end
  local parts = wire.has_words(message.text) and { { type = "text", text = message.text } } or {}
  for _, picture in ipairs(message.pictures) do
    parts[#parts + 1] = { type = "image_url", image_url = { url = picture.url } }
  end
  return parts
end

local function usage_of(usage)
  local cache = usage.prompt_tokens_details or {}
  return {
    input_tokens = usage.prompt_tokens,
    output_tokens = usage.completion_tokens,
    -- DeepSeek and Kimi each have their own name for it.
    cached_tokens = cache.cached_tokens or usage.prompt_cache_hit_tokens or usage.cached_tokens,
    cache_write_tokens = cache.cache_write_tokens,
    cost_usd = wire.cost_in(usage),
  }
end

local function fragment_of(call)
  local named = call["function"] or {}
  return { index = call.index, id = call.id, name = named.name, arguments = named.arguments }
end

local function model_of(model)
  local window = model.context_window -- Groq
    or model.max_context_length -- Mistral
    or model.context_length -- Kimi, OpenRouter
    or model.max_model_len -- vLLM
    or type(model.meta) == "table" and model.meta.n_ctx -- llama.cpp
  local retires_on = model.shutdown_date or model.expiration_date or model.deprecation -- OpenAI, OpenRouter, Mistral
  return {
    name = model.id,
    window_tokens = window and math.tointeger(window) or nil,
    created = tonumber(model.created),
    retires_on = type(retires_on) == "string" and retires_on or nil,
    is_for_chat = type(model.capabilities) ~= "table" or model.capabilities.completion_chat ~= false, -- Mistral
  }
end

-- OpenRouter answers 403 for a flagged input and for another provider's refusal, and 404 for a model that takes no
-- tools or no pictures. Neither the key nor the address is at fault.
local function is_refused_content(message, metadata, status)
  if status == 404 then return wire.mentions(message, "no endpoints found that support") end
  return status == 403 and (metadata.reasons or metadata.raw or metadata.error_type == "content_policy_violation")
end

return function(options)
  local adapter = {
    key_header = "Authorization",
    key_prefix = "Bearer ",
    json_fields = { "arguments" },
    alternates = true,
    binds_reasoning = true,
    efforts = {},
  }

  function adapter.call_id(id) return #id <= ID_LIMIT and id or "call_" .. wire.short_id(id) end

  local function call_of(call)
    local named = { name = call.name, arguments = call.arguments }
    return { id = adapter.call_id(call.id), type = "function", ["function"] = named }
  end

  function adapter.message(message)
    if message.role == "user" then return { { role = "user", content = user_content(message) } } end
    if message.role == "tool" then
      return { { role = "tool", tool_call_id = adapter.call_id(message.tool_call_id or ""), content = message.text } }
    end
    local turn = {
      role = "assistant",
      content = message.text == "" and raw_json("null") or message.text,
      tool_calls = wire.map(message.tool_calls, call_of),
      reasoning_details = details.to_send(message.reasoning),
    }
    if adapter.reasoning_field then
      turn[adapter.reasoning_field] = message.reasoning and message.reasoning.text or ""
    end
    return { turn }
  end

  adapter.tool = wire.function_tool

  -- No token limit: servers disagree on its name.
  function adapter.request(request)
    local messages = request.system ~= "" and { { role = "system", content = request.system } } or {}
    messages[#messages + 1] = request.messages
    local effort = adapter.efforts[request.effort] or request.effort
    local is_switched_off = effort == "none" and adapter.has_thinking_switch
    return {
      path = "/chat/completions",
      body = {
        model = request.model,
        messages = messages,
        tools = request.tools and { request.tools },
        temperature = request.temperature,
        reasoning_effort = not is_switched_off and effort or nil,
        thinking = is_switched_off and { type = "disabled" } or nil,
        stream = true,
        stream_options = adapter.asks_for_usage ~= false and { include_usage = true } or nil,
      },
    }
  end

  function adapter.chunk(chunk, state)
    state = state or {}
    if chunk == "[DONE]" then return { done = true, reasoning_blocks = details.take(state) } end
    if type(chunk) ~= "table" then return wire.stray(chunk) end
    if chunk.error or chunk.object == "error" then return { failure = adapter.failure(chunk) } end

    local choice = chunk.choices and chunk.choices[1] or {}
    if choice.error then return { failure = adapter.failure(choice) } end
    local delta, finish = choice.delta or choice.message or {}, choice.finish_reason
    if choice.message and chunk.object ~= "chat.completion.chunk" and not choice.delta then -- it was not streamed
      finish = finish or "stop"
      for position, call in ipairs(delta.tool_calls or {}) do call.index = position end
    end
    if type(delta.reasoning_details) == "table" then details.gather(state, delta.reasoning_details) end
    if FAILED_FINISHES[finish] then return { failure = { message = "it stopped with " .. finish } } end
    local usage = chunk.usage or choice.usage -- Kimi puts it in the choice
    return {
      text = delta.content or delta.refusal,
      reasoning = delta.reasoning_content or delta.reasoning,
      reasoning_blocks = finish and finish ~= "" and details.take(state) or nil,
      calls = delta.tool_calls and wire.map(delta.tool_calls, fragment_of),
      usage = usage and usage_of(usage),
      finish = finish,
    }
  end

  function adapter.failure(body, status)
    local message, problem = wire.problem(body)
    local metadata = type(problem.metadata) == "table" and problem.metadata or {}
    local failure = { message = message, status = wire.inner_status(problem, status) }
    if is_refused_content(message, metadata, failure.status or status) then failure.status = 400 end
    -- A spent quota, and a request over the whole allowance for a minute, come as rate limits. Waiting does not help.
    if SPENT_QUOTAS[problem.code] or SPENT_QUOTAS[problem.type] then
      failure.kind = "quota"
    elseif (metadata.error_type or problem.code) == "context_length_exceeded" or message:find("^Request too large for") then
      failure.kind = "too_long"
    elseif problem.type == "exceed_context_size_error" then -- llama.cpp
      failure.kind, failure.window_tokens = "too_long", problem.n_ctx
    elseif problem.code == "tool_use_failed" then -- Groq checks a model's calls itself
      failure.kind = "bad_call"
    elseif metadata.raw and wire.mentions(message, "signature", "encrypted content") then
      failure.kind = "bad_reasoning"
    end
    return failure
  end

  function adapter.models_request() return { path = "/models" } end

  function adapter.models(body) return { models = wire.map(body.data or body, model_of) } end

  for name, value in pairs(options) do adapter[name] = value end
  return adapter
end
