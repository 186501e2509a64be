-- Kimi Code, Moonshot's subscription. Its pay-as-you-go API has the same format under another URL.
local wire = require("wire")
local reduce_schema = require("gemini_schema")

local adapter = require("chat_completions")({
  base_url = "https://api.kimi.com/coding/v1",
  base_path = wire.with_v1,
  headers = { ["User-Agent"] = "Wakeful" }, -- it decides by this which clients to serve
  reasoning_field = "reasoning_content", -- a turn with tool calls is refused without it
  efforts = { minimal = "low", medium = "high", xhigh = "high" },
  has_thinking_switch = true,
})

-- It refuses a type beside anyOf or $ref, and one such tool fails every request. Gemini's subset has neither.
function adapter.tool(tool)
  local declared = wire.function_tool(tool)
  if wire.mentions(tool.parameters, '"anyof"', '"$ref"') then
    local schema = reduce_schema(tool.schema)
    declared["function"].parameters = schema.properties and schema or { type = "object", properties = {} }
  end
  return declared
end

-- A 403 from Kimi is seldom about the key, and a 429 may be a quota.
local read_failure = adapter.failure
function adapter.failure(body, status)
  local failure = read_failure(body, status)
  if wire.mentions(failure.message, "usage limit") then
    failure.kind = "quota"
  elseif wire.mentions(failure.message, "only available for coding agents") then
    failure.advice = "use a Moonshot platform key, and set KIMICODE_BASE_URL=https://api.moonshot.ai/v1"
  end
  return failure
end

return adapter
