-- Any server that is compatible with OpenAI's Chat Completions: llama.cpp, vLLM, LM Studio and others.
-- At OpenAI's own address, the gateway uses lib/responses.lua in its place.
return require("chat_completions")({
  base_url = "https://api.openai.com/v1",
  base_path = function(path) return path == "" and "/v1" or path end,
})
