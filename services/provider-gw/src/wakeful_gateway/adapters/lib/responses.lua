-- OpenAI's Responses API, the only one on which its current models take tools. Nothing is stored at the vendor.
-- Returns a function that makes an adapter from a table of what differs.
local wire = require("wire")
local chat = require("chat_completions")({}) -- call ids, errors and the list of models are the same

local BREAKPOINT = { mode = "explicit" }

local function takes_breakpoints(asked) return not asked.is_plain and wire.is_gpt_since(asked.model, 5, 6) end

local function input_parts(message)
  local parts = wire.has_words(message.text) and { { type = "input_text", text = message.text } } or {}
  for _, picture in ipairs(message.pictures) do
    parts[#parts + 1] = { type = "input_image", image_url = picture.url, detail = "auto" }
  end
  if (message.is_cache_point or message.was_cache_point) and takes_breakpoints(message) then
    parts[#parts].prompt_cache_breakpoint = BREAKPOINT
  end
  return parts
end

-- Encrypted reasoning is not bound to what came before it, so it goes back even if that has changed.
local function output_items(message)
  local items = wire.map(message.reasoning and message.reasoning.blocks, function(block)
    if not block.encrypted_content then return nil end -- it was made through Chat Completions
    return { type = "reasoning", id = block.id, summary = raw_json("[]"), encrypted_content = block.encrypted_content }
  end) or {}
  if wire.has_words(message.text) then
    -- Without its phase, a remark before a call reads as a final answer, and the model learns to stop early.
    local phase = message.tool_calls[1] and "commentary" or "final_answer"
    items[#items + 1] = { type = "message", role = "assistant", content = message.text, phase = phase }
  end
  for _, call in ipairs(message.tool_calls) do
    local id = chat.call_id(call.id)
    items[#items + 1] = { type = "function_call", call_id = id, name = call.name, arguments = call.arguments }
  end
  return items
end

local function usage_of(usage)
  local details = usage.input_tokens_details or {}
  return {
    input_tokens = usage.input_tokens,
    output_tokens = usage.output_tokens,
    cached_tokens = details.cached_tokens,
    cache_write_tokens = details.cache_write_tokens,
    cost_usd = wire.cost_in(usage),
  }
end

-- `state[index]` tells that some of that output item has been passed on.
local function text_update(index, text, state)
  if (text or "") == "" then return {} end
  if state.has_text and not state[index] then text = "\n\n" .. text end -- a second message
  state[index], state.has_text = true, true
  return { text = text }
end

-- What a finished item holds beyond its deltas, which some servers do not send.
local function rest_of(item, index, state)
  if item.type == "reasoning" then -- one with no content of its own would be looked for in the vendor's store
    local block = { id = item.id, encrypted_content = item.encrypted_content }
    return { reasoning_blocks = block.encrypted_content and { block } }
  elseif item.type == "function_call" then
    local arguments = not state[index] and item.arguments or nil
    return { calls = { { index = index, id = item.call_id, name = item.name, arguments = arguments } } }
  elseif item.type == "message" and not state[index] then
    local texts = wire.map(item.content, function(part) return part.text or part.refusal end)
    return text_update(index, table.concat(texts or {}), state)
  end
end

local events = {}

events["response.output_item.added"] = function(event)
  local item = event.item
  if item.type == "function_call" then
    return { calls = { { index = event.output_index, id = item.call_id, name = item.name } } }
  end
end

events["response.function_call_arguments.delta"] = function(event, state)
  local index = event.output_index or 0
  state[index] = state[index] or event.delta ~= ""
  return { calls = { { index = index, arguments = event.delta } } }
end

events["response.output_text.delta"] = function(event, state)
  return text_update(event.output_index or 0, event.delta, state)
end
events["response.refusal.delta"] = events["response.output_text.delta"]

events["response.reasoning_text.delta"] = function(event) return { reasoning = event.delta } end
events["response.reasoning_summary_text.delta"] = events["response.reasoning_text.delta"]

events["response.output_item.done"] = function(event, state)
  return rest_of(event.item, event.output_index or 0, state)
end

events["response.completed"] = function(event)
  local response = event.response or {}
  local is_cut = event.type == "response.incomplete" or response.status == "incomplete"
  local is_filtered = (response.incomplete_details or {}).reason == "content_filter" -- the other reasons are limits
  local finish = is_filtered and "content_filter" or is_cut and "length" or "stop"
  return { done = true, finish = finish, usage = response.usage and usage_of(response.usage) }
end
events["response.incomplete"] = events["response.completed"]

return function(options)
  local adapter = {
    key_header = "Authorization",
    key_prefix = "Bearer ",
    base_path = function(path) return path == "" and "/v1" or path end,
    needs_context = true,
    binds_reasoning = true,
    marks_replies = false,
    models_request = chat.models_request,
    models = chat.models,
  }

  function adapter.message(message)
    if message.role == "assistant" then return output_items(message) end
    if message.role == "user" then return { { type = "message", role = "user", content = input_parts(message) } } end
    local output = takes_breakpoints(message) and input_parts(message) or message.text
    return { { type = "function_call_output", call_id = chat.call_id(message.tool_call_id or ""), output = output } }
  end

  -- Unless told otherwise it makes a tool strict, and then the model fills in every optional argument.
  function adapter.tool(tool)
    local declared = wire.function_tool(tool)["function"]
    declared.type, declared.strict = "function", false
    return declared
  end

  function adapter.request(request)
    local input = {}
    if wire.has_words(request.system) then -- some models put `instructions` after the input, where no cache covers it
      local part = { type = "input_text", text = request.system }
      part.prompt_cache_breakpoint = takes_breakpoints(request) and BREAKPOINT or nil
      input[1] = { type = "message", role = "system", content = { part } }
    end
    input[#input + 1] = request.messages
    local body = {
      model = request.model,
      input = input,
      tools = request.tools and { request.tools },
      reasoning = request.effort and { effort = request.effort },
      temperature = request.temperature,
      store = false,
      stream = true,
    }
    if not request.is_plain then
      body.prompt_cache_key = wire.cache_key(request)
      local never_reasons = request.model:find("gpt%-[34]") -- and refuses to be asked for its reasoning
      body.include = not never_reasons and { "reasoning.encrypted_content" } or nil
    end
    return { path = "/responses", body = body }
  end

  function adapter.chunk(event, state)
    if type(event) ~= "table" then return wire.stray(event) end
    if event.type == "response.failed" then
      local response = event.response or {}
      return { failure = adapter.failure(response), usage = response.usage and usage_of(response.usage) }
    end
    if event.type == "error" or event.error then return { failure = adapter.failure(event) } end
    return events[event.type] and events[event.type](event, state)
  end

  function adapter.failure(body, status)
    local failure, _, problem = chat.failure(body, status), wire.problem(body)
    local about = failure.message .. " " .. tostring(problem.param)
    if problem.code == "invalid_encrypted_content" or wire.mentions(about, "'rs_", "type 'reasoning'") then
      failure.kind = "bad_reasoning"
    elseif problem.param == "include" or wire.mentions(about, "prompt_cache", "encrypted content is not supported") then
      failure.kind = "bad_option"
    end
    -- A stream's failure has no status, and asking again would not mend a refused prompt or picture.
    local code = type(problem.code) == "string" and problem.code or ""
    local is_lasting = problem.type == "invalid_request_error" or wire.mentions(code, "invalid", "image", "policy")
    if not status and is_lasting then failure.status = 400 end
    return failure
  end

  for name, value in pairs(options) do adapter[name] = value end
  return adapter
end
