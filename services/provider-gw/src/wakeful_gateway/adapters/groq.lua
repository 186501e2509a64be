-- Groq.
local wire = require("wire")

local adapter = require("chat_completions")({
  base_url = "https://api.groq.com",
  asks_for_usage = false, -- it comes unasked, in x_groq
  efforts = { minimal = "low", xhigh = "high", max = "high" },
})

-- Groq's own client takes the bare host, and OpenAI's takes the whole path.
function adapter.base_path(path)
  if wire.ends_with(path, "/v1") or wire.ends_with(path, "/openai") then return wire.with_v1(path) end
  return path .. "/openai/v1"
end

local read_chunk = adapter.chunk
function adapter.chunk(chunk, state)
  local extra = type(chunk) == "table" and chunk.x_groq
  if extra then chunk.usage, chunk.error = chunk.usage or extra.usage, chunk.error or extra.error end
  return read_chunk(chunk, state)
end

return adapter
